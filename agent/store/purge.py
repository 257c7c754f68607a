"""Removing versions for good, for `!purge` and for a deleted message alike.

`remove` takes them out of reach in its caller's transaction. `free_bytes` follows, in steps. Whatever another file
shares with them stays.
"""

import re
from collections.abc import Sequence
from functools import partial

from agent.bounds import large_files, processes
from agent.db.database import Reader, Transaction, in_steps
from agent.store import blobs, transcript
from agent.store.content import repacked
from agent.store.files import removing, rows
from agent.store.files.rows import HASHES_IN_USE
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind, purge_id
from agent.store.versions import Version
from agent.text import paths
from agent.text.echoes import repeats

DREW_ON_CHANNEL = "drew-on-channel:"  # begins the id, or the file's cause, of a result that is stamped so
_THE_FOLDER = re.compile(r"""channel[/\\'"]""")  # as a path begins, or as a whole argument or string


def names_the_folder(state: object) -> bool:
    """Whether a graph's state may hold something of the channel's files."""
    return bool(_THE_FOLDER.search(repr(state)))


async def reports_on_the_channel(reader: Reader, thread: str, since: float) -> tuple[list[int], list[Version]]:
    """Those subagents' reports: the numbers of the ones on the record, and the files of the long ones."""
    saved = await rows.with_a_cause_under(reader, thread, DREW_ON_CHANNEL)
    numbers = await transcript.results_under(reader, thread, DREW_ON_CHANNEL, since)
    return numbers, [version for version in saved if version.saved_at >= since]


async def remove(
    tx: Transaction, stores: Stores, thread: str, versions: Sequence[Version], notes: Sequence[Entry]
) -> None:
    """Each of `notes` `purges` a path, and so tells the window."""
    await stores.files.drop(tx, thread, versions)
    since = min((version.saved_at for version in versions), default=None)
    ids = {version.id for version in versions}
    echoes = await _echoes(tx, stores, thread, since, ids) if since is not None and notes else []
    await tell(tx, stores, thread, notes, since)
    for number in echoes:
        await stores.transcript.drop(tx, thread, number)


async def _echoes(tx: Transaction, stores: Stores, thread: str, since: float, ids: set[int] | None) -> list[int]:
    """The results that may quote the file, in the turns that used it. The window sees to those of later turns.

    An approval stays, as the only account of what was done outside.
    """
    found = []
    for number, arguments in (await stores.trail.results_after(tx, thread, since, ids)).items():
        text = await transcript.result_text(tx, thread, number)
        if text is not None and (arguments is None or repeats(text, arguments)):
            found.append(number)
    return found


async def tell(tx: Transaction, stores: Stores, thread: str, notes: Sequence[Entry], since: float | None) -> None:
    """For a thread that may have read what is gone. The first of that was saved at `since`."""
    for note in notes:
        await stores.transcript.put(tx, thread, note)
    await stores.recipes.after_a_purge(tx, thread)
    if since is not None:
        await withhold_the_brief(tx, stores, thread, since)
        await stores.trail.take_words_back(tx, thread, since)


async def tell_of_the_channels(
    tx: Transaction, stores: Stores, thread: str, notes: Sequence[Entry], since: float
) -> None:
    """As `tell`, for a file of the thread's channel."""
    numbers, saved = await reports_on_the_channel(tx, thread, since)
    if saved:
        await stores.files.drop(tx, thread, saved)
    gone = [Entry(purge_id(v.cause, v.path), Kind.NOTE, "", "", amends=0, purges=v.path) for v in saved]
    echoes = await _echoes(tx, stores, thread, since, None)
    await tell(tx, stores, thread, [*notes, *gone], since)
    for number in {*numbers, *echoes}:
        await stores.transcript.drop(tx, thread, number)


async def withhold_the_brief(tx: Transaction, stores: Stores, thread: str, since: float) -> None:
    """Its file goes if it was written since then. The window knows what is in it, and puts it back or makes it anew."""
    if any(version.saved_at >= since for version in await rows.of_paths(tx, thread, [paths.BRIEF], latest=True)):
        await stores.files.drop_versions(tx, thread, paths.BRIEF)


async def _part_from_its_base(stores: Stores, thread: str, digest: str) -> None:
    size = await blobs.size(stores.database, thread, digest) or 0
    async with large_files.holding(size):
        if chain := await blobs.chain(stores.database, thread, digest):
            link = await processes.run_if_heavy(partial(repacked, chain), size)
            async with stores.database.transaction(thread) as tx:
                await blobs.stand_alone(tx, thread, digest, link)


async def free_bytes(stores: Stores, thread: str) -> bool:
    """It may be run again. Returns whether there were any."""
    were_any = False

    async def step(tx: Transaction) -> bool:
        nonlocal were_any
        if await blobs.drop_unused(tx, thread, HASHES_IN_USE):
            were_any = True
            return True
        await removing.recount(tx, thread)
        return False

    await stores.finder.finish_indexing(thread)
    await in_steps(stores.database, thread, step)
    while digest := await blobs.on_an_unused_base(stores.database, thread, HASHES_IN_USE):
        await _part_from_its_base(stores, thread, digest)
        await in_steps(stores.database, thread, step)
    return were_any
