"""Work that nobody waits for, and that therefore must not fail unheard."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from bot import metrics

log = logging.getLogger(__name__)

T = TypeVar("T")

RESTART_SECONDS = 5.0


def report(error: BaseException, what: str) -> None:
    """A fault of our own, which is worked around."""
    metrics.ERRORS.labels("internal").inc()
    log.error("%s failed", what, exc_info=error)


class Background:
    """None of its tasks works under the claim of the task that started it."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            report(error, "A background task")

    def keep_running(self, loop: Callable[[], Awaitable[None]], name: str) -> None:
        """Start it again whenever it fails."""

        async def run() -> None:
            while True:
                try:
                    return await loop()
                except Exception as error:
                    report(error, name)
                await asyncio.sleep(RESTART_SECONDS)

        self.spawn(run())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=8)
