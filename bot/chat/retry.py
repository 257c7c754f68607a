"""Trying a platform again, as late as it asks."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot import metrics
from bot.chat.errors import NotYet, Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")


def backoff(attempt: int, longest: float = 60) -> float:
    return float(min(0.25 * 2 ** min(attempt, 10), longest))


async def persist(call: Callable[[], Awaitable[T]], tries: int | None = None) -> T:
    """Repeat `call` while the platform is unavailable: `tries` times, or for as long as it takes."""
    attempt = 0
    while True:
        try:
            return await call()
        except Unavailable as error:
            if not isinstance(error, NotYet):
                metrics.ERRORS.labels("platform").inc()
            attempt += 1
            if attempt == tries:
                raise
            log.info("Will try again: %s", error)
            await asyncio.sleep(error.retry_after or backoff(attempt))
