"""Who is a full member, and their names.

Slack answers 100 questions a minute on one person, and 20 on a page of the whole list. So a few people are asked after
one by one. For many there is the list, which a large workspace cannot read anew each minute: there it is read ahead, at
the start and then now and again, and whoever it lacks, or an event has named, is asked after.
"""

import asyncio
import contextlib
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from bot.adapters.slack import history, remembered
from bot.adapters.slack.api import SlackApi, SlackSaysNo
from bot.adapters.slack.remembered import Remembered
from bot.adapters.slack.workspace import Workspace
from bot.chat.budget import Rank, at_most, ranked
from bot.chat.errors import NotYet, Unavailable

FEW = 12
SMALL = 4000  # people
_WILL_NOT_SHOW = ("user_not_visible", "user_not_found")
_MOST_STRANGERS = 40  # who are asked after in one go
LARGE_SECONDS = 600.0  # between two readings of a larger list, which is used for up to twice that


class Listed(NamedTuple):
    is_full: bool  # of this very workspace
    is_a_guest: bool
    names: tuple[str, ...]  # none for a bot, or a closed account


_UNSEEN = Listed(False, True, ())  # somebody whom Slack will not show is no member of ours


def is_a_guest(user: dict[str, Any]) -> bool:
    return any(user.get(mark) for mark in ("is_restricted", "is_ultra_restricted", "is_stranger"))


class Roster:
    def __init__(self, api: SlackApi, workspace: Workspace) -> None:
        self._api = api
        self._workspace = workspace
        self._one = Remembered(self._look_up)
        self._listed: dict[str, Listed] = {}
        self._listed_at = -LARGE_SECONDS * 9
        self._pages: dict[str, Listed] = {}  # of the reading that is under way
        self._strangers: set[str] = set()  # whom a new reading would lack too
        self._named: dict[str, float] = {}  # when an event last did
        self._reading: asyncio.Task[None] | None = None
        self._keeping: asyncio.Task[None] | None = None

    def _listing(self, user: dict[str, Any]) -> Listed:
        profile = user.get("profile", {})
        names = (profile.get("display_name"), profile.get("real_name"), user.get("real_name"), user.get("name"))
        is_a_person = not (user.get("is_bot") or user.get("deleted") or user.get("id") == "USLACKBOT")
        shown = tuple(filter(None, names)) if is_a_person else ()
        return Listed(self._workspace.is_a_full_member(user), is_a_guest(user), shown)

    async def _look_up(self, user: str) -> Listed:
        try:
            with at_most(Rank.ASKED):
                return self._listing((await self._api.call(self._api.client.users_info, user=user))["user"])
        except SlackSaysNo as rejection:
            if rejection.code not in _WILL_NOT_SHOW:
                raise
            return _UNSEEN

    async def _read(self) -> None:
        began, self._pages = time.monotonic(), {}
        try:
            with ranked(Rank.ASKED):  # people's searches wait for it, and nothing else needs its limit
                async for page in history.people(self._api):
                    self._pages |= {user["id"]: self._listing(user) for user in page}
                    self._workspace.listed |= {u["id"]: self._workspace.as_a_person(u["id"], u) for u in page}
            self._listed, self._listed_at = self._pages, began
        finally:
            self._pages = {}
        self._named = {user: at for user, at in self._named.items() if at >= began}
        if len(self._listed) > SMALL and self._keeping is None:
            self._keeping = asyncio.create_task(self._keep_reading())

    def read_ahead(self) -> asyncio.Task[None]:
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read())
            self._reading.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._reading

    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(LARGE_SECONDS)
            await asyncio.wait([self.read_ahead()])

    def forget(self, users: Collection[str]) -> None:
        self._one.forget(users)
        self._named |= {user: time.monotonic() for user in users if user in self._listed or self._reading}

    async def _one_by_one(self, users: Collection[str]) -> dict[str, Listed]:
        return {user: await self._one.get(user) for user in users}

    async def _on_the_list(self, users: Collection[str]) -> dict[str, Listed]:
        """A reading that has found all but a few of them is not waited for."""

        def found_in(listed: dict[str, Listed]) -> dict[str, Listed]:
            return {user: listed[user] for user in users if user in listed and user not in self._named}

        asked_at = time.monotonic()
        while self._listed_at < asked_at and self._is_outdated(users):
            reading = self.read_ahead()
            while not reading.done():
                if (found := found_in(self._pages)) and len(users) - len(found) <= FEW:
                    return found
                await asyncio.wait([reading], timeout=0.2)
            reading.result()
        if self._listed_at >= asked_at:
            self._strangers |= {user for user in users if user not in self._listed}
        return found_in(self._listed)

    def _is_outdated(self, users: Collection[str]) -> bool:
        age = time.monotonic() - self._listed_at
        if len(self._listed) > SMALL:
            return age > LARGE_SECONDS * 2
        newcomers = sum(user not in self._listed and user not in self._strangers for user in users)
        return age > remembered.FRESH_SECONDS or newcomers > FEW

    async def _if_few(self, users: Collection[str]) -> dict[str, Listed] | None:
        if sum(not self._one.has(user) for user in users) <= FEW:
            with contextlib.suppress(NotYet):
                return await self._one_by_one(users)
        return None

    async def of(self, users: Collection[str]) -> dict[str, Listed]:
        known = await self._if_few(users) or (await self._on_the_list(users) if users else {})
        return known | await self._one_by_one([user for user in users if user not in known])

    async def as_many_as_can_be(self, users: Collection[str], likely: Collection[str]) -> dict[str, Listed]:
        """The list has nobody from another workspace, and a shared channel may have too many of those to ask after."""
        known = await self._if_few(users) or await self._on_the_list(users)
        known |= await self._one_by_one([user for user in users if user not in known and self._one.has(user)])
        others = sorted((user for user in users if user not in known), key=lambda user: (user not in likely, user))
        with contextlib.suppress(Unavailable):
            for user in others[:_MOST_STRANGERS]:
                known[user] = await self._one.get(user)
        return known

    async def are_full_members(self, users: Collection[str]) -> bool:
        return all(about.is_full for about in (await self.of(users)).values())

    def close(self) -> None:
        for task in filter(None, (self._reading, self._keeping)):
            task.cancel()
