"""A purged file of the channel leaves the windows and briefs of all its threads that may hold it.

The transaction that removes the file leaves a fact, which goes once they have all been told. So a crash loses nothing.
"""

import asyncio
import logging
import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from agent.db.database import Reader, Transaction
from agent.db.fence import unclaimed
from agent.errors import StorageError
from agent.store import facts, purge, spaces, traces
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind, purge_id
from agent.text import paths
from bot.background import Background
from bot.chat.retry import backoff
from bot.intake import deletions
from bot.intake.workers import GetWorkers
from bot.store import inbox, threads, turns
from bot.store import spaces as numbered
from bot.store.inbox import AGENT
from bot.store.scrubber import Scrubber
from bot.store.threads import Thread

log = logging.getLogger(__name__)

_UNFINISHED = "purge:"  # begins a fact's name
_A_TURNS_SECONDS = 86_400  # a run that stays quiet leaves only its beginning on the record


@dataclass(frozen=True)
class Purge:
    space: str
    names: Sequence[str]
    since: float  # when the first of their versions was saved
    cause: str

    @property
    def id(self) -> str:
        return purge_id(self.cause, self.names[0])


async def begin(tx: Transaction, gone: Purge) -> None:
    """`SharedPurges.finish` must follow."""
    await facts.put(tx, _UNFINISHED + gone.space + gone.id, asdict(gone))


async def _unfinished(reader: Reader) -> dict[str, Purge]:
    return {name: Purge(**value) for name, value in (await facts.under(reader, _UNFINISHED)).items()}


async def _may_hold_it(stores: Stores, thread: Thread, since: float) -> bool:
    if await turns.is_open(stores.database, thread.key, AGENT):
        return True
    worked = (Kind.REQUEST, Kind.REPLY, Kind.TOOL)
    if not await stores.transcript.last_between(thread.key, since - _A_TURNS_SECONDS, math.inf, worked, 1):
        return False
    return await has_drawn_on_the_channel(stores, thread.key, since)


async def has_drawn_on_the_channel(stores: Stores, thread: str, since: float) -> bool:
    """Whatever brings a channel's file into a window names its folder. What a brief holds cannot be known."""
    if await stores.files.latest(thread, paths.BRIEF):
        return True
    if (joined := await threads.get(stores.database, thread)) and await stores.trail.drew_on_the_channel(
        joined.id, since
    ):
        return True
    saved = await (await stores.database.saver()).aget_tuple({"configurable": {"thread_id": thread}})
    state = saved.checkpoint["channel_values"] if saved else {}
    if saved and (state.get("brief") or purge.names_the_folder((state, saved.pending_writes))):
        return True
    return any(await purge.reports_on_the_channel(stores.database, thread, since))


async def _tell(stores: Stores, thread: str, gone: Purge) -> None:
    """The notes have no words, so a model that never saw the file hears nothing of it."""
    if set(gone.names) <= set(await stores.transcript.purged_by(thread, gone.cause)):
        return
    notes = [Entry(purge_id(gone.cause, name), Kind.NOTE, "", "", amends=0, purges=name) for name in gone.names]
    with unclaimed():
        async with stores.database.transaction(thread) as tx:
            if await threads.get(tx, thread):
                await purge.tell_of_the_channels(tx, stores, thread, notes, gone.since)
                await inbox.delete(tx, deletions.the_rest(thread, gone.id))


async def tell_the_threads(stores: Stores, gone: Purge) -> list[str]:
    """Returns the keys of those that were told. It may be run again. Wake their lanes AGENT afterwards."""
    told = []
    for thread in await threads.at_home_in(stores.database, *spaces.place_of(gone.space)):
        if await _may_hold_it(stores, thread, gone.since):
            await _tell(stores, thread.key, gone)
            told.append(thread.key)
    return told


async def tell_before_a_turn(stores: Stores, thread: Thread) -> None:
    """Of the purges that have yet to reach it."""
    for gone in (await _unfinished(stores.database)).values():
        if gone.space == thread.channel_space:
            await _tell(stores, thread.key, gone)


async def tell_that_all_are_gone(stores: Stores, space: str) -> None:
    """Each thread is told of those that its agent has read or written, and of the folder, for its lookups and brief.

    No worker is woken, so a thread's window is cleaned when it next has work.
    """
    saver, cause = await stores.database.saver(), uuid.uuid4().hex
    for thread in await threads.at_home_in(stores.database, *spaces.place_of(space)):
        if saved := await saver.aget({"configurable": {"thread_id": thread.key}}):
            state = saved["channel_values"]
            calls = (call for message in state.get("messages", ()) for call in getattr(message, "tool_calls", ()))
            named = map(paths.given, [*state.get("files", ()), *(call["args"].get("file_path") for call in calls)])
            known = sorted({path for path in named if path.startswith(paths.CHANNEL)})
            await _tell(stores, thread.key, Purge(space, [paths.CHANNEL, *known], 0, cause))


class SharedPurges:
    """Finishes one platform's in the background, since a channel may have thousands of threads."""

    def __init__(
        self, stores: Stores, platform: str, serves: Callable[[str], bool], scrubber: Scrubber, workers: GetWorkers
    ) -> None:
        self._stores = stores
        self._platform = platform
        self._serves = serves
        self._scrubber = scrubber
        self._workers = workers
        self._background = Background()
        self._lock = asyncio.Lock()

    def finish(self) -> asyncio.Task[list[str]]:
        """All that have been begun. The task gives the threads whose workers have a window to clean."""
        return self._background.spawn(self._until_done())

    async def _until_done(self) -> list[str]:
        told, failures = list[str](), 0
        while True:
            try:
                async with self._lock:
                    for fact, gone in (await _unfinished(self._stores.database)).items():
                        if spaces.place_of(gone.space)[0] == self._platform:
                            told += await self._finish(fact, gone)
                return told
            except StorageError as error:
                log.warning("A purge has not reached every thread, so it is tried again. %s", error)
            await asyncio.sleep(backoff(failures := failures + 1))

    async def _finish(self, fact: str, gone: Purge) -> list[str]:
        told = await tell_the_threads(self._stores, gone)
        for key in filter(self._serves, told):
            self._workers().wake(key, AGENT)
        await purge.free_bytes(self._stores, gone.space)
        async with self._stores.database.transaction(gone.space) as tx:
            if space := await numbered.get(tx, gone.space):
                await traces.note(tx, space.number)
            await facts.drop(tx, fact)
        await self._scrubber.scrub(0)
        return told

    async def close(self) -> None:
        await self._background.close()
