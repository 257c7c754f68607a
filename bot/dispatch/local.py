"""Dispatch by asyncio tasks, for a process that has its threads to itself."""

import asyncio
import time
from collections.abc import Callable

from agent.db.database import Database
from bot.background import Background
from bot.chat.retry import backoff
from bot.dispatch.claims import Drains
from bot.store import followups
from bot.store.inbox import LANES_WITH_WORK, count_crash


class LocalDispatcher:
    has_peers = False
    processes = 1

    def __init__(self, database: Database, drains: Drains, serves: Callable[[str], bool]) -> None:
        self._database = database
        self._drains = drains
        self._serves = serves
        self._workers: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._woken: set[tuple[str, str]] = set()
        self._background = Background()
        self._closed = False

    async def start(self) -> None:
        async with self._database.transaction() as tx:
            rows = await tx.rows(LANES_WITH_WORK)
            lanes = [(row["thread"], row["lane"]) for row in rows if self._serves(row["thread"])]
            await count_crash(tx, lanes)
        for thread, lane in lanes:
            self.wake(thread, lane)
        for follow_up in await followups.FollowUps(self._database).waiting():
            if self._serves(follow_up.thread):
                self.wake_at(follow_up.thread, followups.LANE, follow_up.due_at)

    def wake(self, thread: str, lane: str) -> None:
        self._woken.add((thread, lane))
        if (thread, lane) not in self._workers and not self._closed:
            self._workers[thread, lane] = self._background.spawn(self._work(thread, lane))

    def wake_at(self, thread: str, lane: str, moment: float) -> None:
        async def wait() -> None:
            while (left := moment - time.time()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(min(left, 30))  # the loop's own clock stops while a laptop sleeps
            self.wake(thread, lane)

        if moment <= time.time():
            self.wake(thread, lane)
        else:
            self._background.spawn(wait())

    async def _work(self, thread: str, lane: str) -> None:
        failures = 0
        try:
            while (thread, lane) in self._woken and not self._closed:
                self._woken.discard((thread, lane))
                if not await self._drains.run(thread, lane):
                    failures += 1
                    self._woken.add((thread, lane))
                    await asyncio.sleep(backoff(failures, 30))
        finally:
            del self._workers[thread, lane]

    async def idle(self) -> None:
        while self._workers:
            await asyncio.wait(list(self._workers.values()))

    async def close(self, grace: float) -> None:
        self._closed = True
        if self._workers and grace:
            await asyncio.wait(list(self._workers.values()), timeout=grace)
        await self._background.close()
