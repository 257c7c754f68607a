"""Erasing a thread, and the table `erased`: its key and a time, so that no history can bring it back."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent.db import fence
from agent.db.database import Reader, Transaction, columns, insert
from agent.errors import Refused, StorageError
from agent.store.files import saved_since
from agent.store.stores import Stores
from bot.chat.records import Message, Sender
from bot.store import followups, inbox, threads, turns
from bot.store.inbox import AGENT
from bot.store.threads import Thread

_STOP_SECONDS = 5  # for a running turn to close its reply
OUTLAST_A_THREAD = {
    "erased": "it keeps the thread from coming back",
    "epochs": "they fence off a worker that still runs the thread",
    "turns": "a command that erases its own thread keeps its turn, to say that it is done",
}

ReadBack = Callable[[Thread], Awaitable[bool]]  # stores what was said unheard; False if that cannot be known now


@dataclass(frozen=True)
class Erased:
    thread: str
    heard: float  # the newest message that went, by the platform's clock
    erased_at: float
    scrubbed: int

    def covers(self, message: Message, *, from_history: bool) -> bool:
        """The bot's own messages quote the thread, and one may have been on its way."""
        until = max(self.heard, self.erased_at) if from_history else self.heard
        return message.sender == Sender.SELF or message.sent_at <= until


async def find_erased(reader: Reader, thread: str) -> Erased | None:
    rows = await reader.rows(f"SELECT {columns(Erased)} FROM erased WHERE thread = ?", thread)
    return Erased(**rows[0]) if rows else None


async def _erase(tx: Transaction, stores: Stores, thread: str) -> None:
    """The database says which tables have a thread, so a new table cannot be forgotten here."""
    erased = Erased(thread, await inbox.last_heard(tx, thread) or time.time(), time.time(), scrubbed=0)
    again = "ON CONFLICT (thread) DO UPDATE SET heard = excluded.heard, erased_at = excluded.erased_at, scrubbed = 0"
    await insert(tx, "erased", vars(erased), again)
    await fence.end_claims(tx, thread)
    await turns.drop_all_but(tx, thread, fence.own_lane())
    await stores.begin_erasing(tx, thread)
    for table in await stores.database.tables_with(tx, "thread"):
        if table not in OUTLAST_A_THREAD:
            await tx.rows(f'DELETE FROM "{table}" WHERE thread = ?', thread)
    await threads.remove(tx, thread)


async def forget(stores: Stores, thread: str) -> None:
    """Stop its turn, wherever that runs, and erase it. `scrub` must follow."""
    deadline = time.monotonic() + _STOP_SECONDS
    while True:
        async with stores.database.transaction(thread) as tx:
            await turns.stop(tx, thread)
            if not await turns.is_open(tx, thread, AGENT) or time.monotonic() > deadline:
                return await _erase(tx, stores, thread)
        await asyncio.sleep(0.1)


async def forget_if_joined(stores: Stores, thread: str) -> None:
    """For a thread that was deleted in chat, where nobody is left to tell of a failure."""
    if await threads.get(stores.database, thread):
        await forget(stores, thread)
        with contextlib.suppress(Refused):  # housekeeping tries again
            await scrub(stores)


async def scrub(stores: Stores) -> None:
    """Clear the disk of every thread that has been erased since the last time."""
    if waiting := await stores.database.rows("SELECT thread, erased_at FROM erased WHERE scrubbed = 0"):
        try:
            await stores.database.scrub()
        except StorageError as error:
            raise Refused(
                f"The thread is erased, but traces of it may still be on the disk. {error} "
                "A running server tries again every hour."
            ) from None
        async with stores.database.transaction() as tx:
            await tx.many(
                "UPDATE erased SET scrubbed = 1 WHERE thread = ? AND erased_at = ?",
                [(row["thread"], row["erased_at"]) for row in waiting],
            )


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
    return count
