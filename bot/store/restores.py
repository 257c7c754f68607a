"""A restore can bring back a channel's file that was purged, and the purge's notice may be in any of its threads.

So a channel's files are *held* from when a copy is first served until its threads have been read back. A process
reads the holds as it starts and ends them itself, so it costs no query to ask about one.
"""

import asyncio
import weakref
from collections.abc import Collection

from agent.db.database import Database
from agent.errors import Refused
from agent.store import facts, logins
from agent.store.facts import Facts
from agent.store.spaces import is_a_channels
from bot.store import spaces
from bot.store.spaces import SharedSpace

IS_HELD = "My data was restored from a backup, so a channel's files are out of reach until I have reread its threads."
_SERVED = "served from:"  # begins a fact's name, for each installation: the database's identity at its last start

_holds: weakref.WeakKeyDictionary[Database, dict[str, asyncio.Event]] = weakref.WeakKeyDictionary()


def _held_by(installation: str) -> str:
    """Begins a fact's name, for each space. An installation can read back only its own threads."""
    return f"held:{installation}:"


def hold_on(database: Database, key: str) -> asyncio.Event | None:
    """None unless that space is held. The event is set when it is free."""
    return _holds.get(database, {}).get(key)


async def _is_a_copy(database: Database, installation: str) -> bool:
    identity = await database.identity()
    return await Facts(database).get(_SERVED + installation) not in (None, identity)


async def hold_if_a_copy(database: Database, platform: str, installation: str) -> list[str]:
    """As a process first hears the platform. Returns the keys that it must `release`, an earlier start's too."""
    prefix, is_a_copy = _held_by(installation), await _is_a_copy(database, installation)
    if is_a_copy:
        async with database.transaction() as tx:
            for space in await spaces.every(tx):
                if space.platform == platform and is_a_channels(space.key):
                    await facts.put(tx, prefix + space.key, True)
    await _note_served(database, installation)
    keys = [name.removeprefix(prefix) for name in await facts.under(database, prefix)]
    new = {key: asyncio.Event() for key in keys if not hold_on(database, key)}
    _holds.setdefault(database, {}).update(new)
    return [*new]


async def in_reach(database: Database, platform: str, channels: Collection[str]) -> tuple[list[SharedSpace], str]:
    """The spaces of these channels, but for those that are held, and what to say if any is."""
    found = await spaces.in_channels(database, platform, channels)
    free = [space for space in found if not hold_on(database, space.key)]
    return free, "" if free == found else IS_HELD


def require_free(database: Database, key: str) -> None:
    if hold_on(database, key):
        raise Refused(IS_HELD)


async def release(database: Database, installation: str, key: str) -> None:
    async with database.transaction() as tx:
        await facts.drop(tx, _held_by(installation) + key)
    _holds[database].pop(key).set()


async def _note_served(database: Database, installation: str) -> None:
    await Facts(database).set(_SERVED + installation, await database.identity())


async def mark_as_a_copy(database: Database) -> None:
    """It may be written over the original, whose identity it would then have."""
    await logins.void_all(database)  # any of them may be disconnected before the copy is served
    for name in await Facts(database).names(_SERVED):
        await Facts(database).set(name, "")


async def carry_over(old: Database, new: Database) -> None:
    """A move is no restore, unless what was moved is a copy."""
    await logins.carry_over(old, new)
    for name in await Facts(old).names(_SERVED):
        if not await _is_a_copy(old, installation := name.removeprefix(_SERVED)):
            await _note_served(new, installation)
