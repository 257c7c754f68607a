"""Each person's share of a process, so that one person's flood leaves room for the others."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator

AT_ONCE = 20
START_SECONDS = 2.0  # after which a turn is mostly waiting for the model, and may do so for hours


class Shares:
    def __init__(self) -> None:
        self._places: weakref.WeakValueDictionary[tuple[str, ...], asyncio.Semaphore] = weakref.WeakValueDictionary()

    def _of(self, *key: str) -> asyncio.Semaphore:
        return self._places.setdefault(key, asyncio.Semaphore(AT_ONCE))

    @contextlib.asynccontextmanager
    async def to_start(self, person: str, lane: str) -> AsyncIterator[None]:
        with contextlib.ExitStack() as place:
            await (places := self._of("start", person, lane)).acquire()
            place.callback(places.release)
            place.callback(asyncio.get_running_loop().call_later(START_SECONDS, place.close).cancel)
            yield

    def to_deliver(self, person: str, channel: str) -> asyncio.Semaphore:
        """A channel takes only so many posts a second, and those that wait for it get through by chance."""
        return self._of("deliver", person, channel)
