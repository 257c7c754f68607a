"""The threads that the bot has joined."""

import re
from dataclasses import dataclass

from agent.db.database import Database, Reader
from agent.text.lines import storable


@dataclass(frozen=True)
class Thread:
    id: int
    key: str
    platform: str
    channel: str
    parent: str
    title: str
    starter: str  # who brought the bot in
    joined_at: float
    active_at: float
    crowded: int  # a second person has spoken, or been spoken to
    follow: int | None  # set by the follow command, and then it decides
    behind_since: float | None  # messages since then may have been missed
    gaps: int


def title_of(request: str) -> str:
    return storable(" ".join(re.sub("</?material>", "", request[:400]).split())[:100])


async def find_thread(reader: Reader, key: str) -> Thread | None:
    rows = await reader.rows("SELECT * FROM threads WHERE key = ?", key)
    return Thread(**rows[0]) if rows else None


class Threads:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _select(self, condition: str, *values: object) -> list[Thread]:
        return [Thread(**row) for row in await self._database.rows(f"SELECT * FROM threads {condition}", *values)]

    async def get(self, key: str) -> Thread | None:
        return await find_thread(self._database, key)

    async def by_id(self, thread_id: int) -> Thread | None:
        return next(iter(await self._select("WHERE id = ?", thread_id)), None)

    async def all(self) -> list[Thread]:
        return await self._select("ORDER BY active_at DESC")

    async def in_channel(self, channel: str, limit: int) -> list[Thread]:
        return await self._select("WHERE channel = ? ORDER BY active_at DESC LIMIT ?", channel, limit)

    async def latest_of(self, speaker_id: str, channel: str) -> Thread | None:
        spoke = "(SELECT MAX(sent_at) FROM inbox WHERE thread = threads.key AND speaker_id = ?)"
        found = await self._select(
            f"WHERE channel = ? AND {spoke} IS NOT NULL ORDER BY title = '', {spoke} DESC LIMIT 1",
            channel,
            speaker_id,
            speaker_id,
        )
        return next(iter(found), None)

    async def idle_since(self, moment: float) -> list[Thread]:
        return await self._select("WHERE active_at < ?", moment)

    async def behind(self, platform: str, active_since: float) -> list[Thread]:
        """A thread that is a whole channel, such as a DM on Discord, counts however old it is."""
        return await self._select(
            "WHERE platform = ? AND behind_since IS NOT NULL "
            "AND (active_at > ? OR key = platform || ':' || channel) ORDER BY active_at DESC",
            *(platform, active_since),
        )

    async def fell_behind(self, platform: str, since: float) -> None:
        await self._database.write(
            "UPDATE threads SET behind_since = COALESCE(behind_since, ?), gaps = gaps + 1 WHERE platform = ?",
            *(since, platform),
        )

    async def caught_up(self, thread: Thread) -> None:
        """Has no effect if there was another gap while the thread was being read."""
        await self._database.write(
            "UPDATE threads SET behind_since = NULL WHERE key = ? AND gaps = ?", thread.key, thread.gaps
        )
