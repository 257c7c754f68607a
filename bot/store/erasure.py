"""Erasing a thread. All that stays is its key and a time, so that the platform's history cannot bring it back."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent.db.database import Reader, Transaction
from agent.db.fence import held
from agent.errors import Refused, StorageError
from agent.store.stores import Stores
from bot.chat.records import Message
from bot.store.inbox import AGENT, stop_turn
from bot.store.threads import Thread, Threads

_STOP_SECONDS = 5  # for a running turn to close its reply

ReadBack = Callable[[Thread], Awaitable[bool]]  # stores what was said unheard; False if that cannot be known now


@dataclass(frozen=True)
class Erased:
    thread: str
    heard: float  # the newest message that went, by the platform's clock
    erased_at: float
    scrubbed: int

    def covers(self, message: Message, *, from_history: bool) -> bool:
        """The bot's own messages quote the thread, and one may have been on its way."""
        return message.from_self or message.sent_at <= (max(self.heard, self.erased_at) if from_history else self.heard)


async def find_erased(reader: Reader, thread: str) -> Erased | None:
    rows = await reader.rows("SELECT * FROM erased WHERE thread = ?", thread)
    return Erased(**rows[0]) if rows else None


async def _erase(tx: Transaction, stores: Stores, thread: str) -> None:
    """A command that erases its own thread keeps its turn, to say that it is done."""
    own_lane = claim.lane if (claim := held.get()) else ""
    (newest,) = await tx.rows("SELECT MAX(sent_at) AS at FROM inbox WHERE thread = ? AND speaker_id <> ''", thread)
    await tx.rows(
        "INSERT INTO erased (thread, heard, erased_at, scrubbed) VALUES (?, ?, ?, 0) ON CONFLICT (thread) "
        "DO UPDATE SET heard = excluded.heard, erased_at = excluded.erased_at, scrubbed = 0",
        *(thread, newest["at"] or time.time(), time.time()),
    )
    await tx.rows("UPDATE epochs SET epoch = epoch + 1 WHERE thread = ? AND lane <> ?", thread, own_lane)
    await tx.rows("DELETE FROM turns WHERE thread = ? AND lane <> ?", thread, own_lane)
    for table in ("inbox", "approvals", "follow_ups", "overtaken"):
        await tx.rows(f"DELETE FROM {table} WHERE thread = ?", thread)
    await stores.erase(tx, thread)
    await tx.rows("DELETE FROM threads WHERE key = ?", thread)


async def forget(stores: Stores, thread: str) -> None:
    """Stop its turn, wherever that runs, and erase it. `scrub` must follow."""
    deadline = time.monotonic() + _STOP_SECONDS
    while True:
        async with stores.database.transaction(thread) as tx:
            await stop_turn(tx, thread)
            running = await tx.rows("SELECT 1 FROM turns WHERE thread = ? AND lane = ?", thread, AGENT)
            if not running or time.monotonic() > deadline:
                return await _erase(tx, stores, thread)
        await asyncio.sleep(0.1)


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


async def forget_idle(stores: Stores, since: float, read_back: ReadBack) -> int:
    """Erase the threads in which nothing has been said or saved since then, and nothing is to come."""
    count = 0
    for thread in await Threads(stores.database).idle_since(since):
        if not await read_back(thread):
            continue
        async with stores.database.transaction(thread.key) as tx:
            if await tx.rows(
                "SELECT 1 FROM threads WHERE key = ? AND active_at < ? "
                "AND NOT EXISTS (SELECT 1 FROM turns WHERE thread = key) "
                "AND NOT EXISTS (SELECT 1 FROM follow_ups WHERE thread = key AND done = 0) "
                "AND NOT EXISTS (SELECT 1 FROM versions WHERE thread = key AND saved_at >= ?)",
                *(thread.key, since, since),
            ):
                await _erase(tx, stores, thread.key)
                count += 1
    return count
