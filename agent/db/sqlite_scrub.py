"""Taking what was deleted out of a SQLite file's bytes, in steps that hold up no other writer for long.

`secure_delete` has zeroed the rows as they went. Their words are still in the word index, older copies of
their pages are in the WAL, and a few may be in the gaps of other pages.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from agent import child
from agent.db import sqlite_gaps, sqlite_words
from agent.db.database import Database, Transaction, in_steps
from agent.errors import StorageError

PATIENCE_SECONDS = 30  # with another program that reads, such as a backup
_STRETCH_BYTES = 256 << 20  # that are read at a time
_STEP_PAGES = 500


async def _merge(database: Database, index: str) -> None:
    is_first = True

    async def step(tx: Transaction) -> bool:
        nonlocal is_first
        did_some, is_first = await sqlite_words.merge_some(tx, index, is_first=is_first), False
        return did_some

    await in_steps(database, "", step)


async def _persist(attempt: Callable[[], Awaitable[bool]]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not await attempt():
        if time.monotonic() > deadline:
            raise StorageError(
                "The database is very busy, or another program is reading it, so its WAL cannot be emptied."
            )
        await asyncio.sleep(0.25)


async def _clear_gaps(path: Path) -> None:
    async def clear(offsets: list[int]) -> bool:
        return await child.run(partial(sqlite_gaps.clear, path, offsets), size=0)

    for start in range(0, (await asyncio.to_thread(path.stat)).st_size, _STRETCH_BYTES):
        stale = await child.run(partial(sqlite_gaps.find, path, start, _STRETCH_BYTES), size=0)
        if stale is None:
            raise StorageError("The file is too large, or has auto_vacuum on. Stop the bot and run VACUUM on it.")
        for at in range(0, len(stale), _STEP_PAGES):
            await _persist(partial(clear, stale[at : at + _STEP_PAGES]))
            await asyncio.sleep(0.1)


async def scrub(
    database: Database, path: Path, threads: Sequence[int], empty_the_wal: Callable[[], Awaitable[bool]]
) -> None:
    for index in await sqlite_words.indexes_of(database, threads):
        await _merge(database, index)
    await _persist(empty_the_wal)
    try:
        await _clear_gaps(path)
    except (child.ChildFailed, TimeoutError) as error:
        raise StorageError(f"The database's file could not be gone over ({error}).") from None
