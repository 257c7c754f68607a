"""A restore can bring back a channel's file that was purged, and the purge's notice may be in any of its threads.

So a channel that has files is *held* from when a copy is first served until its threads have been read back.
"""

from collections.abc import Collection

from agent.db.database import Database, Reader
from agent.errors import Refused
from agent.store import facts
from agent.store.facts import Facts
from agent.store.spaces import is_a_channels
from bot.store import spaces
from bot.store.spaces import SharedSpace

IS_HELD = "My data was restored from a backup, so a channel's files are out of reach until I have reread its threads."
_SERVED = "served from:"  # begins a fact's name, for each platform: the database's identity at its last start
_HELD = "held:"  # the same, for each space


async def held(reader: Reader) -> set[str]:
    """The keys of the spaces."""
    return {name.removeprefix(_HELD) for name in await facts.under(reader, _HELD)}


async def _is_a_copy(database: Database, platform: str) -> bool:
    return await Facts(database).get(_SERVED + platform) not in (None, await database.identity())


async def hold_if_a_copy(database: Database, platform: str) -> None:
    """As the platform is first heard by a process."""
    if await _is_a_copy(database, platform):
        for space in await spaces.every(database):
            if space.platform == platform and is_a_channels(space.key):
                await Facts(database).set(_HELD + space.key, True)
    await _note_served(database, platform)


async def in_reach(reader: Reader, platform: str, channels: Collection[str]) -> tuple[list[SharedSpace], str]:
    """The spaces of these channels, but for those that are held, and what to say if any is."""
    found, keys = await spaces.in_channels(reader, platform, channels), await held(reader)
    free = [space for space in found if space.key not in keys]
    return free, "" if free == found else IS_HELD


async def require_free(reader: Reader, key: str) -> None:
    if key in await held(reader):
        raise Refused(IS_HELD)


async def release(database: Database, key: str) -> None:
    async with database.transaction() as tx:
        await facts.drop(tx, _HELD + key)


async def _note_served(database: Database, platform: str) -> None:
    await Facts(database).set(_SERVED + platform, await database.identity())


async def mark_as_a_copy(database: Database) -> None:
    """It may be written over the original, whose identity it would then have."""
    for name in await Facts(database).names(_SERVED):
        await Facts(database).set(name, "")


async def carry_over(old: Database, new: Database) -> None:
    """A move is no restore, unless what was moved is a copy."""
    for name in await Facts(old).names(_SERVED):
        if not await _is_a_copy(old, platform := name.removeprefix(_SERVED)):
            await _note_served(new, platform)
