"""A call's silence is no sign that its server is down: a model may think, and Ollama composes a tool call unheard."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

LONGEST = 900.0  # seconds, for a server that sends nothing but keep-alives
LONGEST_ON_OLLAMA = 3600.0  # seconds of silence, from one that is there


class Gone(Exception):
    """The server stopped answering in the middle of a call."""


@asynccontextmanager
async def watched(
    signs: Callable[[], object], is_down: Callable[[], Awaitable[bool]], first: float, later: float, error: Exception
) -> AsyncIterator[None]:
    """Asks `is_down` after each pause in which the `signs` of life stay the same. If so, the call ends with `error`.

    The pauses are `first` and then `later` seconds long.
    """

    async def watch() -> None:
        seconds = first
        while True:
            before = signs()
            await asyncio.sleep(seconds)
            if signs() == before and await is_down() and signs() == before:
                deadline.reschedule(0)
                return
            seconds = later

    try:
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
                await asyncio.gather(watcher, return_exceptions=True)
    except TimeoutError:
        if deadline.expired():
            raise error from None
        raise
