"""A purged file of the channel leaves the windows and briefs of all its threads that may hold it."""

import math
import re
import uuid
from collections.abc import Sequence

from agent.db.fence import unclaimed
from agent.store import purge, spaces
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind, purge_id
from agent.text import paths
from bot.intake import deletions
from bot.store import inbox, threads, turns
from bot.store.inbox import AGENT
from bot.store.threads import Thread

_THE_FOLDER = re.compile(r"channel(/|\\\\|')")  # as a path begins, or as a whole argument
_A_TURNS_SECONDS = 86_400  # a run that stays quiet leaves only its beginning on the record


async def _may_hold_it(stores: Stores, thread: Thread, since: float) -> bool:
    """Whatever brings a channel's file into a window names its folder. What a brief holds cannot be known."""
    if await turns.is_open(stores.database, thread.key, AGENT):
        return True
    worked = (Kind.REQUEST, Kind.REPLY, Kind.TOOL)
    if not await stores.transcript.last_between(thread.key, since - _A_TURNS_SECONDS, math.inf, worked, 1):
        return False
    if await stores.files.latest(thread.key, paths.BRIEF):
        return True
    saved = await (await stores.database.saver()).aget_tuple({"configurable": {"thread_id": thread.key}})
    state = saved.checkpoint["channel_values"] if saved else {}
    return bool(saved and (state.get("brief") or _THE_FOLDER.search(repr((state, saved.pending_writes)))))


async def _tell(stores: Stores, thread: str, names: Sequence[str], since: float, cause: str) -> None:
    """The notes have no words, so a model that never saw the file hears nothing of it."""
    notes = [Entry(purge_id(cause, name), Kind.NOTE, "", "", amends=0, purges=name) for name in names]
    with unclaimed():
        async with stores.database.transaction(thread) as tx:
            if await threads.get(tx, thread):
                await purge.tell(tx, stores, thread, notes, since)
                await inbox.delete(tx, deletions.the_rest(thread, cause))


async def tell_the_threads(stores: Stores, space: str, names: Sequence[str], since: float, cause: str) -> list[str]:
    """Of the files that are gone, the first of which was saved at `since`. Returns the keys of those that were told.

    It may be run again. Wake their lanes AGENT afterwards.
    """
    told = []
    for thread in await threads.at_home_in(stores.database, *spaces.place_of(space)):
        if await _may_hold_it(stores, thread, since):
            if set(names) - set(await stores.transcript.purged_by(thread.key, cause)):
                await _tell(stores, thread.key, names, since, cause)
            told.append(thread.key)
    return told


async def tell_that_all_are_gone(stores: Stores, space: str) -> None:
    """Each thread is told of those that its agent has read or written, and of the folder, for its lookups and brief.

    No worker is woken, so a thread's window is cleaned when it next has work.
    """
    saver, cause = await stores.database.saver(), uuid.uuid4().hex
    for thread in await threads.at_home_in(stores.database, *spaces.place_of(space)):
        if saved := await saver.aget({"configurable": {"thread_id": thread.key}}):
            known = [path for path in saved["channel_values"].get("files", ()) if path.startswith(paths.CHANNEL)]
            await _tell(stores, thread.key, [paths.CHANNEL, *known], 0, cause)
