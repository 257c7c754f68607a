"""The table `spaces`: the shared ones that have held a file. Each has a number for the search index and for buttons."""

from collections.abc import Collection
from dataclasses import dataclass

from agent.db.database import Reader, Transaction, columns, insert, parameters
from agent.store import spaces
from bot.store import threads

_FIRST = 1 << 30  # above any thread's


@dataclass(frozen=True)
class SharedSpace:
    id: int
    key: str
    platform: str
    channel: str  # empty for a team's
    parent: str

    @property
    def number(self) -> int:
        return _FIRST + self.id


async def _select(reader: Reader, condition: str, *values: object) -> list[SharedSpace]:
    rows = await reader.rows(f"SELECT {columns(SharedSpace)} FROM spaces {condition} ORDER BY id", *values)
    return [SharedSpace(**row) for row in rows]


async def get(reader: Reader, key: str) -> SharedSpace | None:
    return next(iter(await _select(reader, "WHERE key = ?", key)), None)


async def by_number(reader: Reader, number: int) -> SharedSpace | None:
    return next(iter(await _select(reader, "WHERE id = ?", number - _FIRST)), None)


async def every(reader: Reader) -> list[SharedSpace]:
    return await _select(reader, "")


async def in_channels(reader: Reader, platform: str, channels: Collection[str]) -> list[SharedSpace]:
    condition = f"WHERE platform = ? AND channel <> '' AND channel IN ({parameters([*channels])})"
    return await _select(reader, condition, platform, *channels)


async def under(reader: Reader, platform: str, channel: str) -> list[SharedSpace]:
    """A channel's, and those of its private threads, which are channels of their own."""
    return await _select(reader, "WHERE platform = ? AND channel <> '' AND ? IN (channel, parent)", platform, channel)


async def channels_of(reader: Reader, platform: str) -> dict[str, str]:
    """The parent of each that has threads or files. Those that have threads come first."""
    with_files = await _select(reader, "WHERE platform = ? AND channel <> ''", platform)
    return await threads.channels_of(reader, platform) | {space.channel: space.parent for space in with_files}


async def number_of(tx: Transaction, key: str) -> int:
    """Of any space. A shared one is entered when it is first asked for."""
    if not spaces.is_shared(key):
        return await threads.number_of(tx, key)
    if known := await get(tx, key):
        return known.number
    platform, place = spaces.place_of(key)
    channel = place if spaces.is_a_channels(key) else ""
    parent = (await threads.channels_of(tx, platform)).get(channel, "")
    row = {"key": key, "platform": platform, "channel": channel, "parent": parent}
    return SharedSpace(**(await insert(tx, "spaces", row, f"RETURNING {columns(SharedSpace)}"))[0]).number


async def remove(tx: Transaction, key: str) -> None:
    await tx.rows("DELETE FROM spaces WHERE key = ?", key)
