"""How many files may be in memory at once. The larger they are, the fewer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from agent.places import Places

_BY_SIZE = {16 << 20: Places(1), 1 << 20: Places(3), 100_000: Places(24)}  # for files of more than so many bytes

_is_holding = ContextVar("is_holding", default=False)


@asynccontextmanager
async def holding(size: int) -> AsyncIterator[None]:
    """Enter before loading a file. A block inside another waits for nothing, or the two could wait for each other."""
    places = next((places for least, places in _BY_SIZE.items() if size > least), None)
    if places is None or _is_holding.get():
        yield
        return
    async with places.one():
        token = _is_holding.set(True)
        try:
            yield
        finally:
            _is_holding.reset(token)
