"""Dispatch by asyncio tasks, for a process that has its threads to itself."""

import asyncio
import time

from agent.db.database import Database
from bot.chat.ports import Adapter
from bot.chat.retry import backoff
from bot.dispatch.base import Dispatcher
from bot.store import followups, turns
from bot.store.turns.crashes import count_crash
from bot.turns.lane import Lanes

LOOK_SECONDS = 30.0


class LocalDispatcher(Dispatcher):
    has_peers = False
    processes = 1

    def __init__(self, database: Database, lanes: Lanes, adapter: Adapter) -> None:
        super().__init__(database, lanes, adapter)
        self._workers: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._woken: set[tuple[str, str]] = set()
        self._closed = False

    async def all_keep_up(self) -> bool:
        return True

    async def start(self) -> None:
        async with self._database.transaction() as tx:
            lanes = [(thread, lane) for thread, lane in await turns.lanes_with_work(tx) if self._adapter.serves(thread)]
            await count_crash(tx, lanes)
        for thread, lane in lanes:
            self.wake(thread, lane)
        for follow_up in await followups.all_due(self._database):
            if self._adapter.serves(follow_up.thread):
                self.wake_at(follow_up.thread, followups.LANE, follow_up.due_at)

    def _find_a_worker(self, thread: str, lane: str) -> None:
        self._woken.add((thread, lane))
        if (thread, lane) not in self._workers and not self._closed:
            self._workers[thread, lane] = self._background.spawn(self._work(thread, lane))

    def wake_at(self, thread: str, lane: str, moment: float) -> None:
        async def wait() -> None:
            while (left := moment - time.time()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(min(left, LOOK_SECONDS))  # the loop's own clock stops while a laptop sleeps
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
                if not await self._claims.run(thread, lane):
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
