"""A person's logins go with their access. A platform that will not say removes nothing."""

import asyncio
import logging
from collections.abc import Collection
from typing import TYPE_CHECKING

from agent.db.fence import unclaimed
from bot.chat.access import Access
from bot.chat.budget import Rank, ranked
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.retry import persist
from bot.scope.grants import holder
from bot.store.scrubber import Scrubber

if TYPE_CHECKING:
    from agent.logins.logins import Logins

log = logging.getLogger(__name__)

SWEEP_SECONDS = 3600.0


class Leavers:
    def __init__(self, adapter: Adapter, logins: "Logins", access: Access, scrubber: Scrubber) -> None:
        self._adapter = adapter
        self._logins = logins
        self._access = access
        self._scrubber = scrubber
        self._gap = asyncio.Event()

    async def has_access(self, person: str, tries: int = 1) -> bool:
        """If they certainly have none, their logins are removed."""
        try:
            is_listed = not self._access.refusal(person, "", "")
            if is_listed and not await persist(lambda: self._adapter.directory.has_left(person), tries):
                return True
        except (Rejected, Unavailable) as error:
            log.info("Whether %s is still a member is not known, so their logins stay: %s", person, error)
            return True
        with unclaimed():
            await self._logins.forget(holder(self._adapter.platform, person))
        await self._scrubber.scrub(0)
        return False

    async def sweep(self, only: Collection[str] | None = None) -> None:
        ours = holder(self._adapter.platform, "")
        people = [name.removeprefix(ours) for name in await self._logins.people() if name.startswith(ours)]
        with ranked(Rank.ROUTINE):
            for person in people:
                if (only is None or person in only) and not await self.has_access(person, tries=6):
                    log.info("Removed the logins of %s, who may no longer use them", person)

    def after_a_gap(self) -> None:
        self._gap.set()

    async def keep_sweeping(self) -> None:
        """Discord reports nobody's leaving, and Slack's report may be lost."""
        while True:
            self._gap.clear()
            await self.sweep()
            try:
                await asyncio.wait_for(self._gap.wait(), SWEEP_SECONDS)
            except TimeoutError:
                continue
