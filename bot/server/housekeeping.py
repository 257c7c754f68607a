"""What a server does at its start and then every hour."""

import asyncio
import logging
import time

from agent.errors import StorageError
from agent.store.stores import Stores
from bot.store import erasure, unkept

log = logging.getLogger(__name__)

_HOUR, _DAY = 3600, 86_400


async def keep_house(stores: Stores, days: float | None, read_back: erasure.ReadBack) -> None:
    """`days` is the retention period."""
    while True:
        try:
            await erasure.scrub(stores)  # what a stop or a crash has left
            if days and (count := await erasure.forget_idle(stores, time.time() - days * _DAY, read_back)):
                log.info("Erased %s threads that were idle for %g days", count, days)
                await erasure.scrub(stores)
            await unkept.forget_overtaking(stores.database, time.time() - _HOUR)
        except StorageError as error:
            log.warning("Housekeeping failed, and runs again in an hour: %s", error)
        await asyncio.sleep(_HOUR)
