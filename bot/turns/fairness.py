"""Each person's share of a process, so that one person's flood leaves room for the others."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator

AT_ONCE = 20
START_SECONDS = 2.0  # after which a turn is mostly waiting for the model, and may do so for hours


class Fairness:
    def __init__(self) -> None:
        self._places: weakref.WeakValueDictionary[tuple[str, ...], asyncio.Semaphore] = weakref.WeakValueDictionary()

    def _of(self, *key: str) -> asyncio.Semaphore:
        return self._places.setdefault(key, asyncio.Semaphore(AT_ONCE))

    @contextlib.asynccontextmanager
    async def to_start(self, person: str, lane: str) -> AsyncIterator[None]:
        """The place is given back when the block ends, or after START_SECONDS, whichever comes first."""
        places = self._of("start", person, lane)
        await places.acquire()
        with contextlib.ExitStack() as place:
            place.callback(places.release)
            timer = asyncio.get_running_loop().call_later(START_SECONDS, place.close)
            place.callback(timer.cancel)
            yield

    def to_deliver(self, person: str, channel: str) -> asyncio.Semaphore:
        """A channel takes only so many posts a second, and those that wait for it get through by chance."""
        return self._of("deliver", person, channel)
