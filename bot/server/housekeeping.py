"""What a server does at its start and then every hour."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator

from agent.errors import StorageError
from agent.store import logins
from agent.store.stores import Stores
from bot.store import changes, erasure, spaces, unkept

log = logging.getLogger(__name__)

_HOUR, _DAY = 3600, 86_400


@contextlib.contextmanager
def _until_next_time() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        log.warning("Housekeeping failed, and runs again in an hour: %s", error)


async def keep_house(stores: Stores, days: float | None, read_back: erasure.ReadBack) -> None:
    """`days` is the retention period."""
    while True:
        with _until_next_time():
            await erasure.scrub(stores)  # what a stop or a crash has left
        with _until_next_time():
            await unkept.forget_overtaking(stores.database, time.time() - _HOUR)
            await changes.drop_old(stores.database)
            await logins.drop_stale(stores.database)
            if days and (count := await erasure.forget_idle(stores, time.time() - days * _DAY, read_back)):
                log.info("Erased %s threads that were idle for %g days", count, days)
                await erasure.scrub(stores)
        with _until_next_time():
            await stores.finder.finish_all([space.key for space in await spaces.every(stores.database)])
        await asyncio.sleep(_HOUR)
