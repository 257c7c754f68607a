"""The table `threads`: those that the bot has joined."""

from collections.abc import Collection
from dataclasses import dataclass

from agent import prompts
from agent.db.database import Database, Reader, Transaction, columns, insert, parameters
from agent.store.files.rows import has_files
from agent.store.spaces import of_channel
from agent.store.transcript import first_request, holds
from agent.text.lines import storable
from bot.chat.records import Message
from bot.store import inbox

# A command alone brings the bot into a thread, but gives it nothing to list.
_HOLDS_SOMETHING = f"({first_request('threads.key')} IS NOT NULL OR {has_files('threads.key')})"


@dataclass(frozen=True)
class Thread:
    key: str
    platform: str
    channel: str
    parent: str
    starter: str  # who brought the bot in
    joined_at: float
    active_at: float
    crowded: int = 0  # a second person has spoken, or been spoken to
    follow: int | None = None  # set by the follow command, and then it decides
    behind_since: float | None = None  # messages since then may have been missed
    gaps: int = 0
    id: int = 0

    @property
    def home(self) -> str:
        """Whose notes it has. In the terminal each thread is a channel, and all are one person's."""
        return self.platform if self.platform == "terminal" else self.channel

    @property
    def channel_space(self) -> str:
        """The key of its channel's files, whether or not the scope lets it see them."""
        return of_channel(self.platform, self.home)

    @classmethod
    def begun_by(cls, message: Message) -> "Thread":
        platform, joined_at = message.thread.partition(":")[0], message.edited_at or message.sent_at
        return cls(
            message.thread, platform, message.channel, message.parent, message.speaker_id, joined_at, message.sent_at
        )


async def _select(reader: Reader, condition: str, *values: object) -> list[Thread]:
    return [Thread(**row) for row in await reader.rows(f"SELECT {columns(Thread)} FROM threads {condition}", *values)]


async def _titled(reader: Reader, condition: str, *values: object) -> dict[Thread, str]:
    """A title is never stored, so it follows each edit and deletion of the request that it comes from."""
    query = f"SELECT {columns(Thread)}, {first_request('threads.key')} AS request FROM threads {condition}"
    titled = {}
    for row in await reader.rows(query, *values):
        request = row.pop("request") or ""
        titled[Thread(**row)] = storable(prompts.for_people(request)[:100])
    return titled


async def get(reader: Reader, key: str) -> Thread | None:
    return next(iter(await _select(reader, "WHERE key = ?", key)), None)


async def by_id(reader: Reader, thread_id: int) -> Thread | None:
    return next(iter(await _select(reader, "WHERE id = ?", thread_id)), None)


async def holding(reader: Reader, channel: str, message_id: str) -> str | None:
    condition = f"WHERE channel = ? AND ({inbox.holds('threads.key')} OR {holds('threads.key')})"
    return next((thread.key for thread in await _select(reader, condition, channel, message_id, message_id)), None)


async def number_of(reader: Reader, key: str) -> int:
    if (thread := await get(reader, key)) is None:
        raise LookupError(f"There is no thread {key}.")
    return thread.id


async def title(reader: Reader, key: str) -> str:
    return next(iter((await _titled(reader, "WHERE key = ?", key)).values()), "")


async def all_titled(reader: Reader) -> dict[Thread, str]:
    return await _titled(reader, "ORDER BY active_at DESC")


async def titled_in(reader: Reader, channel: str, limit: int) -> dict[Thread, str]:
    condition = f"WHERE channel = ? AND {_HOLDS_SOMETHING} ORDER BY active_at DESC LIMIT ?"
    return await _titled(reader, condition, channel, limit)


async def latest_of(reader: Reader, speaker_id: str, channel: str) -> Thread | None:
    spoke_at = inbox.last_spoke("threads.key")
    condition = f"WHERE channel = ? AND {spoke_at} IS NOT NULL AND {_HOLDS_SOMETHING} ORDER BY {spoke_at} DESC LIMIT 1"
    return next(iter(await _select(reader, condition, channel, speaker_id, speaker_id)), None)


async def in_channels(reader: Reader, platform: str, channels: Collection[str]) -> dict[int, str]:
    """Each one's channel, by its number, the most recently active first."""
    query = f"SELECT id, channel FROM threads WHERE platform = ? AND channel IN ({parameters([*channels])})"
    return {r["id"]: r["channel"] for r in await reader.rows(f"{query} ORDER BY active_at DESC", platform, *channels)}


async def channels_of(reader: Reader, platform: str) -> dict[str, str]:
    """Each one's parent, the most recently active first."""
    query = (
        "SELECT channel, parent FROM threads WHERE platform = ? GROUP BY channel, parent ORDER BY MAX(active_at) DESC"
    )
    return {row["channel"]: row["parent"] for row in await reader.rows(query, platform)}


async def joined_by(
    reader: Reader, platform: str, speaker_id: str, channels: Collection[str], limit: int
) -> dict[Thread, str]:
    """Those in which this person has spoken, with their titles."""
    condition = (
        f"WHERE platform = ? AND channel IN ({parameters([*channels])}) AND {_HOLDS_SOMETHING} "
        f"AND {inbox.last_spoke('threads.key')} IS NOT NULL ORDER BY active_at DESC LIMIT ?"
    )
    return await _titled(reader, condition, platform, *channels, speaker_id, limit)


async def before(reader: Reader, thread: Thread, since: float) -> list[str]:
    """The keys of its channel's other threads that were active then, or later."""
    query = (
        "SELECT key FROM threads WHERE channel = ? AND active_at > ? AND joined_at < ? ORDER BY active_at DESC LIMIT 50"
    )
    return [row["key"] for row in await reader.rows(query, thread.channel, since, thread.joined_at)]


async def on_platform(reader: Reader, platform: str) -> list[Thread]:
    return await _select(reader, "WHERE platform = ?", platform)


async def idle_since(reader: Reader, moment: float) -> list[Thread]:
    return await _select(reader, "WHERE active_at < ?", moment)


async def behind(reader: Reader, platform: str, active_since: float) -> list[Thread]:
    """A thread that is a whole channel, such as a DM on Discord, counts however old it is."""
    condition = (
        "WHERE platform = ? AND behind_since IS NOT NULL "
        "AND (active_at > ? OR key = platform || ':' || channel) ORDER BY active_at DESC"
    )
    return await _select(reader, condition, platform, active_since)


async def behind_and_idle(reader: Reader, platform: str, since: float) -> list[Thread]:
    condition = "WHERE platform = ? AND behind_since IS NOT NULL AND active_at <= ? ORDER BY active_at DESC"
    return await _select(reader, condition, platform, since)


async def under(reader: Reader, platform: str, channel: str) -> list[Thread]:
    """A channel's threads, the most recently active first."""
    return await _select(
        reader, "WHERE platform = ? AND ? IN (channel, parent) ORDER BY active_at DESC", platform, channel
    )


async def at_home_in(reader: Reader, platform: str, home: str) -> list[Thread]:
    """Those that share one channel's files, the most recently active first."""
    if home == platform:  # the terminal
        return await _select(reader, "WHERE platform = ? ORDER BY active_at DESC", platform)
    return await _select(reader, "WHERE platform = ? AND channel = ? ORDER BY active_at DESC", platform, home)


async def channels_active_at(reader: Reader, platform: str) -> dict[str, float]:
    """Where threads are channels of their own, a thread counts for its parent too."""
    query = "SELECT channel, parent, MAX(active_at) AS at FROM threads WHERE platform = ? GROUP BY channel, parent"
    rows = sorted(await reader.rows(query, platform), key=lambda row: row["at"])
    return {row[name]: row["at"] for row in rows for name in ("channel", "parent")}


async def add(tx: Transaction, thread: Thread) -> Thread:
    given = {name: value for name, value in vars(thread).items() if name != "id"}
    (row,) = await insert(tx, "threads", given, f"RETURNING {columns(Thread)}")
    return Thread(**row)


async def note_message(tx: Transaction, thread: Thread, sent_at: float, *, crowds: bool) -> None:
    active_at, crowded = max(thread.active_at, sent_at), int(thread.crowded or crowds)
    if (active_at, crowded) != (thread.active_at, thread.crowded):
        await tx.rows("UPDATE threads SET active_at = ?, crowded = ? WHERE key = ?", active_at, crowded, thread.key)


async def set_follow(tx: Transaction, key: str, *, follow: bool) -> None:
    await tx.rows("UPDATE threads SET follow = ? WHERE key = ?", int(follow), key)


async def fell_behind(database: Database, platform: str, since: float) -> None:
    update = "UPDATE threads SET behind_since = COALESCE(behind_since, ?), gaps = gaps + 1 WHERE platform = ?"
    await database.write(update, since, platform)


async def was_read(database: Database, thread: Thread) -> None:
    """Has no effect if there was another gap while the thread was being read, or if it has started afresh."""
    await database.write("UPDATE threads SET behind_since = NULL WHERE id = ? AND gaps = ?", thread.id, thread.gaps)


async def remove(tx: Transaction, key: str) -> None:
    await tx.rows("DELETE FROM threads WHERE key = ?", key)
