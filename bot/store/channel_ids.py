"""The later ids of channels that have been given a new one. All that is stored keeps a channel's first id."""

from agent.store.stores import Stores
from bot.store import spaces, threads

_FACT = "channel ids:"  # then the platform, and the first id
_SAMPLES = 3


class StoredChannelIds:
    def __init__(self, stores: Stores, platform: str) -> None:
        self.as_last_read: dict[str, list[str]] = {}
        self._stores = stores
        self._platform = platform
        self._prefix = f"{_FACT}{platform}:"

    async def later_ids(self) -> dict[str, list[str]]:
        facts = self._stores.facts
        known = {name.removeprefix(self._prefix): await facts.get(name) for name in await facts.names(self._prefix)}
        self.as_last_read.update(known)
        return known

    async def add(self, old: str, new: str) -> bool:
        known = await self.later_ids()
        first = next((first for first, later in known.items() if old in later), old)
        if new == first or new in known.get(first, ()):
            return True
        database = self._stores.database
        if await threads.under(database, self._platform, new) or await spaces.under(database, self._platform, new):
            return False
        await self._stores.facts.set(self._prefix + first, [*known.get(first, ()), new])
        return True

    async def channels(self) -> list[str]:
        return [*await spaces.channels_of(self._stores.database, self._platform)]

    async def some_threads(self, channel: str) -> list[str]:
        found = await threads.under(self._stores.database, self._platform, channel)
        return [thread.key for thread in found[:_SAMPLES]]
