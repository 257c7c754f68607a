"""A lane's work under its claim, and a watch on what other processes do to it meanwhile."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from agent.db.database import Database, Transaction, marks
from agent.db.fence import Claim, held, raise_epoch
from agent.errors import StorageError, Superseded
from bot import metrics
from bot.background import Background
from bot.logs import current_thread, describe
from bot.store.inbox import AGENT, STOPPED
from bot.turns.lane import Turns

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.25


class Drains:
    def __init__(self, database: Database, work: Callable[[str, str], Awaitable[None]], turns: Turns) -> None:
        self._database = database
        self._work = work
        self._turns = turns
        self._running: dict[Claim, asyncio.Task[None]] = {}
        self._background = Background()
        self._watching = False

    async def run(self, thread: str, lane: str, check: Callable[[Transaction], Awaitable[None]] | None = None) -> bool:
        """Returns False if it failed, and should be tried again. `check` may raise Superseded."""
        current_thread.set(thread)
        try:
            async with self._database.transaction(thread) as tx:
                if check:
                    await check(tx)
                claim = await raise_epoch(tx, thread, lane)
            await self._under(claim)
        except Superseded as error:
            log.info("Work is dropped. %s", error)
        except Exception as error:
            is_ours = not isinstance(error, StorageError)
            metrics.ERRORS.labels("internal" if is_ours else "database").inc()
            log.error("Work is held up: %s", describe(error), exc_info=is_ours)
            return False
        return True

    async def _under(self, claim: Claim) -> None:
        async def work() -> None:
            held.set(claim)
            await self._work(claim.thread, claim.lane)

        earlier = [task for old, task in self._running.items() if (old.thread, old.lane) == (claim.thread, claim.lane)]
        for task in earlier:  # we were taken for dead, and have been given the same lane again
            await _end(task)
        task = self._running[claim] = asyncio.create_task(work())
        if not self._watching:
            self._watching = True
            self._background.spawn(self._watch())
        try:
            await asyncio.wait([task])
        finally:
            await _end(task)
            del self._running[claim]
        if task.cancelled():
            claim.insist(None)
        task.result()

    async def _watch(self) -> None:
        try:
            while self._running:
                await asyncio.sleep(_WATCH_SECONDS)
                with contextlib.suppress(StorageError):
                    await self._look(dict(self._running))
        finally:
            self._watching = False

    async def _look(self, running: dict[Claim, asyncio.Task[None]]) -> None:
        threads = [claim.thread for claim in running]
        rows = await self._database.rows(
            "SELECT thread, lane, epoch, id, verdict FROM epochs LEFT JOIN turns USING (thread, lane) "
            f"WHERE thread IN ({marks(threads)})",
            *threads,
        )
        standing = {Claim(row["thread"], row["lane"], row["epoch"]): row for row in rows}
        for claim, task in running.items():
            if (row := standing.get(claim)) is None:
                _cancel(task)
            elif claim.lane == AGENT and row["verdict"] == STOPPED:
                self._turns.interrupt(claim.thread, row["id"])
            elif claim.lane == AGENT and row["id"]:
                self._turns.nudge(claim.thread)

    async def close(self) -> None:
        await self._background.close()


def _cancel(task: asyncio.Task[None]) -> None:
    if not task.cancelling():  # a second cancel would cut its cleaning up short
        task.cancel()


async def _end(task: asyncio.Task[None]) -> None:
    if not task.done():
        _cancel(task)
        await asyncio.wait([task])
