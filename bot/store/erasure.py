"""Erasing a thread, and the table `erased`: its key and a time, so that no history can bring it back.

One transaction takes the thread out of reach. Its rows then go in steps, and until they have, the intake
stores nothing under its key. Last, `scrub` takes its bytes off the disk.

A shared space is erased as if each of its files were purged, so its threads can go on writing to it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent.db import fence
from agent.db.database import Database, Reader, Transaction, columns, in_steps, insert
from agent.store import purge, traces
from agent.store.files.rows import saved_since
from agent.store.spaces import is_shared
from agent.store.stores import Stores
from bot.chat.answer import Answer
from bot.chat.records import Message, Sender
from bot.store import followups, inbox, spaces, threads, turns
from bot.store.inbox import AGENT
from bot.store.threads import Thread

_STOP_SECONDS = 5  # for a running turn to close its own reply
_CUT_OFF = Answer("Stopped, as the thread was erased.", failed=True)
_STEP_ROWS = 200
OUTLAST_A_THREAD = {
    "erased": "it keeps the thread from coming back",
    "epochs": "they fence off a worker that still runs the thread",
    "loose_ends": "they hold no words, and each goes once its sign is off the chat",
    "turns": "the erasing command has yet to say that it is done, and a reply may have to be closed",
}

ReadBack = Callable[[Thread], Awaitable[bool]]  # stores what was said unheard; False if that cannot be known now


@dataclass(frozen=True)
class Erased:
    thread: str
    heard: float  # the newest message that went, by the platform's clock
    erased_at: float
    scrubbed: int
    clearing: int | None  # the number that the thread had, while it still has rows

    def covers(self, message: Message, *, from_history: bool) -> bool:
        """The bot's own messages quote the thread, and one may have been on its way."""
        until = max(self.heard, self.erased_at) if from_history else self.heard
        return message.sender == Sender.SELF or message.sent_at <= until


async def find_erased(reader: Reader, thread: str) -> Erased | None:
    rows = await reader.rows(f"SELECT {columns(Erased)} FROM erased WHERE thread = ?", thread)
    return Erased(**rows[0]) if rows else None


async def _note(tx: Transaction, erased: Erased) -> None:
    anew = ", ".join(f"{name} = excluded.{name}" for name in vars(erased))
    await insert(tx, "erased", vars(erased), f"ON CONFLICT (thread) DO UPDATE SET {anew}")


async def note_earlier(database: Database, thread: str, at: float) -> None:
    """An erasure that the database did not know of, in a thread that has started afresh since."""
    async with database.transaction(thread) as tx:
        if (known := await find_erased(tx, thread)) is None or known.heard < at:
            await _note(tx, Erased(thread, at, at, known.scrubbed if known else 1, None))


async def _erase(tx: Transaction, stores: Stores, thread: str, at: float | None = None) -> None:
    if (joined := await threads.get(tx, thread)) is None:
        return
    heard = at or await inbox.last_heard(tx, thread) or time.time()
    await _note(tx, Erased(thread, heard, at or time.time(), 0, joined.id))
    await fence.end_claims(tx, thread)
    await turns.drop_all_but(tx, thread, fence.own_lane())
    await inbox.drop_unrecorded(tx, thread)  # with the follow-ups, all that could wake a worker
    await followups.drop_all(tx, thread)
    await stores.begin_erasing(tx, thread)
    await threads.remove(tx, thread)


async def forget_files(stores: Stores, key: str) -> None:
    """All of a shared space's. `scrub` must follow."""
    async with stores.database.transaction(key) as tx:
        if space := await spaces.get(tx, key):
            await stores.drop_files(tx, key)
            await _note(tx, Erased(key, time.time(), time.time(), 0, space.number))


async def _clear_files(stores: Stores, key: str) -> None:
    async def while_it_is_empty(tx: Transaction) -> bool:
        return not await saved_since(tx, key, 0) and await stores.erase_some(tx, key)

    await in_steps(stores.database, key, while_it_is_empty)
    await purge.free_bytes(stores, key)  # the slower way, if a thread has written to it again
    is_unindexed = not await stores.finder.is_behind(key)
    async with stores.database.transaction(key) as tx:
        if (erased := await find_erased(tx, key)) and erased.clearing is not None:
            await traces.note(tx, erased.clearing)
            await tx.rows("UPDATE erased SET clearing = NULL WHERE thread = ?", key)
            if is_unindexed and not await saved_since(tx, key, 0):  # else passages still have its number
                await spaces.remove(tx, key)


async def clear(stores: Stores, thread: str) -> None:
    """Delete an erased thread's rows. The database says which tables have a thread, so that none is forgotten."""
    database = stores.database
    left: dict[int, list[str]] = {}  # the tables that may still have rows, by the erased thread's number

    async def step(tx: Transaction) -> bool:
        if (erased := await find_erased(tx, thread)) is None or erased.clearing is None:
            return False  # another task has finished it, and the key may be in use again
        if await stores.erase_some(tx, thread) or await stores.trail.drop_some(tx, erased.clearing):
            return True
        if erased.clearing not in left:
            left[erased.clearing] = sorted(set(await database.tables_with(tx, "thread")) - set(OUTLAST_A_THREAD))
        tables = left[erased.clearing]
        while tables:
            key = ", ".join(await database.row_key(tx, tables[-1]))
            some = f'SELECT {key} FROM "{tables[-1]}" WHERE thread = ? LIMIT {_STEP_ROWS}'
            gone = await tx.rows(f'DELETE FROM "{tables[-1]}" WHERE ({key}) IN ({some}) RETURNING 1', thread)
            if len(gone) == _STEP_ROWS:
                return True
            tables.pop()
        await tx.rows("UPDATE erased SET clearing = NULL WHERE thread = ?", thread)
        await traces.note(tx, erased.clearing)
        return False

    await in_steps(database, thread, step)


async def forget(stores: Stores, thread: str) -> None:
    """Stop its turn, wherever that runs, and erase it. `scrub` must follow."""
    deadline = time.monotonic() + _STOP_SECONDS
    while True:
        async with stores.database.transaction(thread) as tx:
            await turns.stop(tx, thread)
            if not await turns.is_open(tx, thread, AGENT) or time.monotonic() > deadline:
                await turns.cut_off(tx, thread, _CUT_OFF)
                return await _erase(tx, stores, thread)
        await asyncio.sleep(0.1)


async def forget_at_once(stores: Stores, thread: str, at: float | None) -> bool:
    """Without waiting for its turn. `at` is when it was erased before a restore. Returns whether this call did it."""
    async with stores.database.transaction(thread) as tx:
        known = await find_erased(tx, thread)
        if await threads.get(tx, thread) is None or (known and at and known.heard >= at):
            return False
        if at is None:  # else its reply was closed at the time
            await turns.cut_off(tx, thread, _CUT_OFF)
        await _erase(tx, stores, thread, at)
    return True


async def scrub(stores: Stores) -> None:
    """Finish every erasure and purge that has been begun. Raises StorageError, and can then be tried again."""
    waiting = await stores.database.rows("SELECT thread, erased_at FROM erased WHERE scrubbed = 0")
    for row in waiting:
        await (_clear_files if is_shared(row["thread"]) else clear)(stores, row["thread"])
    await traces.scrub(stores.database)
    for row in waiting:
        update = "UPDATE erased SET scrubbed = 1 WHERE thread = ? AND erased_at = ?"
        await stores.database.write(update, row["thread"], row["erased_at"])


async def _is_idle(tx: Transaction, key: str, since: float) -> bool:
    thread = await threads.get(tx, key)
    if thread is None or thread.active_at >= since or await saved_since(tx, key, since):
        return False
    return not (await turns.has_any(tx, key) or await followups.waiting(tx, key))


async def forget_idle(stores: Stores, since: float, read_back: ReadBack) -> int:
    """Erase the threads in which nothing has been said or saved since then, and nothing is to come."""
    count = 0
    for thread in await threads.idle_since(stores.database, since):
        if not await read_back(thread):
            continue
        async with stores.database.transaction(thread.key) as tx:
            if await _is_idle(tx, thread.key, since):
                await _erase(tx, stores, thread.key)
                count += 1
        await clear(stores, thread.key)
    return count
