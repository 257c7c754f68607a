"""Answers of Slack's that are kept for a short while, so that many turns cost one call."""

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")

FRESH_SECONDS = 40.0  # from when it was asked, so that no answer is a minute old when it is used


class Remembered(Generic[T]):
    def __init__(self, look_up: Callable[[str], Coroutine[Any, Any, T]]) -> None:
        self._look_up = look_up
        self._known: dict[str, tuple[float, asyncio.Task[T]]] = {}  # oldest first

    def _drop_old(self) -> None:
        while self._known and time.monotonic() - self._known[key := next(iter(self._known))][0] > FRESH_SECONDS:
            del self._known[key]

    def has(self, key: str) -> bool:
        self._drop_old()
        task = self._known[key][1] if key in self._known else None
        return task is not None and not (task.done() and (task.cancelled() or task.exception()))

    async def get(self, key: str) -> T:
        if not self.has(key):
            self._known.pop(key, None)
            self._known[key] = (time.monotonic(), task := asyncio.create_task(self._look_up(key)))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its askers may all have left
        return await asyncio.shield(self._known[key][1])

    def forget(self, keys: Collection[str]) -> None:
        for key in keys:
            self._known.pop(key, None)
