"""Finishes erasures and purges in the background, so that nobody need wait for a large one."""

import asyncio
import logging

from agent.errors import StorageError
from agent.store.stores import Stores
from bot.background import Background
from bot.store import erasure, spaces, threads

log = logging.getLogger(__name__)

_FIRST_REST, _LONGEST_REST = 5, 3600


class Scrubber:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._background = Background()
        self._lock = asyncio.Lock()

    async def _until_done(self) -> None:
        rest = _FIRST_REST
        while True:
            try:
                async with self._lock:  # whoever comes next may then find nothing left to do
                    return await erasure.scrub(self._stores)
            except StorageError as error:
                log.warning("Erased text may still be on the disk, so this is tried again. %s", error)
            await asyncio.sleep(rest := min(rest * 2, _LONGEST_REST))

    async def scrub(self, seconds: float) -> bool:
        """Returns whether that was long enough. If not, it goes on."""
        task = self._background.spawn(self._until_done())
        await asyncio.wait([task], timeout=seconds)
        return task.done() and not task.cancelled() and task.exception() is None

    async def forget_if_joined(self, thread: str) -> None:
        """For a thread that was deleted in chat, where nobody is left to be told."""
        if await threads.get(self._stores.database, thread):
            await erasure.forget(self._stores, thread)
            await self.scrub(0)
        platform, _, channel = thread.partition(":")
        await self.forget_files_of(platform, channel)  # a private thread on Discord is a channel of its own

    async def forget_files_of(self, platform: str, channel: str) -> None:
        """For a channel that was deleted."""
        for space in await spaces.under(self._stores.database, platform, channel):
            await erasure.forget_files(self._stores, space.key)
            await self.scrub(0)

    async def close(self) -> None:
        await self._background.close()
