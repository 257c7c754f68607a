"""Ollama sends nothing while it reads a prompt or composes a tool call. So its silence is no sign that it is down."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from agent.model.stream import Heard

LONGEST = 900.0  # seconds, for a server that sends nothing but keep-alives
LONGEST_ON_OLLAMA = 3600.0  # seconds of silence, from one that is there


class Gone(Exception):
    """The server stopped answering in the middle of a call."""


@asynccontextmanager
async def watched(heard: Heard, is_there: Callable[[], Awaitable[bool]], seconds: float) -> AsyncIterator[None]:
    """Asks `is_there` after every `seconds` in which nothing was heard. If it is not, the call ends with Gone."""

    async def watch() -> None:
        while True:
            before = heard.output
            await asyncio.sleep(seconds)
            if heard.output == before and not await is_there() and heard.output == before:
                deadline.reschedule(0)
                return

    try:
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if deadline.expired():
            raise Gone from None
        raise
