"""The one rule on who may hear what: an answer draws only on places that all its readers could open for themselves.

It is applied when reading, to the platform's own facts. If the platform will not say, the channel stands alone.
"""

import asyncio
import logging
import time
from dataclasses import dataclass

from agent.db.database import Database
from bot.chat.access import Access
from bot.chat.budget import Rank, at_most
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Place
from bot.chat.ports import Adapter
from bot.store import changes, spaces
from bot.store.spaces import SharedSpace
from bot.store.threads import Thread

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15
_CLOCK_SECONDS = 30  # by which the processes' clocks and commits may lag


@dataclass(frozen=True)
class Scope:
    places: dict[str, Place]
    is_unsure: bool = False  # the platform would not say, so it is the channel alone

    def label(self, channel: str) -> str:
        return f"#{name}" if (name := self.places[channel].name) else ""


class Scopes:
    def __init__(self, adapter: Adapter, database: Database, access: Access) -> None:
        self._adapter = adapter
        self._database = database
        self._access = access
        self.ids_of = access.ids_of
        self._heard: dict[int, str] = {}
        self._heard_at = time.time()

    async def hear_of_changes(self) -> None:
        now = time.time()
        recent = await changes.since(self._database, self._heard_at - _CLOCK_SECONDS)
        self._adapter.directory.forget({subject for key, subject in recent.items() if key not in self._heard})
        self._heard, self._heard_at = recent, now

    async def _open_to_all(self, here: str, person: str | None) -> dict[str, Place]:
        directory = self._adapter.directory
        places = await directory.places(here, await spaces.channels_of(self._database, self._adapter.platform))
        if person is not None:
            ids = await directory.opened_by(person, places)
        elif here in places and await directory.has_only_full_members(here):
            ids = {place.id for place in places.values() if place.is_public}
        else:
            ids = set()
        if here in places and await directory.shows_its_past(here):
            ids.add(here)
        return {channel: places.get(channel, Place(channel)) for channel in ids}

    async def of(self, here: str, parent: str = "", *, alone: str | None = None) -> Scope:
        """For what is shown in the channel `here`, if any. `alone` is its one reader, if it has only one."""
        await self.hear_of_changes()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                with at_most(Rank.ASKED):
                    places, is_unsure = await self._open_to_all(here, alone), False
        except (Rejected, Unavailable, TimeoutError) as error:
            log.warning("Who may see what is not known, so a channel stands alone: %s", error or "it took too long")
            places, is_unsure = {}, True
        if here and here not in places and await self._adapter.directory.shows_its_past(here):
            places[here] = Place(here, parent=parent)
        return Scope({key: p for key, p in places.items() if self._access.covers(key, p.parent)}, is_unsure)

    def _is_served(self, owner: Thread | SharedSpace) -> bool:
        if isinstance(owner, Thread):
            return self._adapter.serves(owner.key)
        return owner.platform == self._adapter.platform and bool(owner.channel)

    async def may_change(self, person: str, here: str, owner: Thread | SharedSpace) -> bool:
        """That takes being in its channel. Raises Rejected or Unavailable."""
        if not (self._is_served(owner) and self._access.covers(owner.channel, owner.parent)):
            return False
        if owner.channel == here:
            return (isinstance(owner, Thread) and owner.starter == person) or await self.may_look_back(person, here)
        return await self._adapter.directory.is_in(person, owner.channel)

    async def may_look_back(self, person: str, here: str) -> bool:
        """In the channel where they are. Raises Rejected or Unavailable."""
        directory = self._adapter.directory
        return await directory.shows_its_past(here) or await directory.is_in(person, here)

    async def may_open(self, person: str, here: str, owner: Thread | SharedSpace) -> bool:
        if owner.channel != here and self._is_served(owner):
            place = (await self.of(here, alone=person)).places.get(owner.channel)
            if place and place.is_public:
                return True
        return await self.may_change(person, here, owner)
