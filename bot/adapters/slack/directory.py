"""Slack's facts on channels and who is in them, and reading a channel."""

import asyncio
import contextlib
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bot.adapters.slack import history
from bot.adapters.slack.api import SlackApi, SlackSaysNo
from bot.adapters.slack.reading import Reading
from bot.adapters.slack.remembered import Remembered
from bot.adapters.slack.roster import FEW, Roster, is_a_guest
from bot.adapters.slack.workspace import Workspace, place
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import THE_CHANNELS, Chat, Member, Place, Where
from bot.chat.records import Message, Sender

_SHARED = ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared")
_KEY = re.compile(r"slack:\w+:\w+:\d+\.\d+")
_CHANNEL = re.compile(r"(?:.*/archives/|<#|^)([CGD][A-Z0-9]+)(?:$|[|>/?])")
_TRIES = 2
_TOO_MANY = "too many are from other workspaces. Give a whole name, or have the person mentioned in this thread first"


def _place(about: dict[str, Any]) -> Place:
    is_a_dm = about.get("is_im") or about.get("is_mpim")
    return Place(
        about["id"], "" if is_a_dm else about.get("name", ""), about.get("is_private") is False and not is_a_dm
    )


class SlackDirectory:
    def __init__(self, api: SlackApi, workspace: Workspace) -> None:
        self._api = api
        self._workspace = workspace
        self._roster = Roster(api, workspace)
        self._ours = Remembered(lambda _: self._channels_of(None))
        self._theirs = Remembered(self._channels_of)
        self._members = Remembered(lambda channel: history.members(api, channel, tries=_TRIES))
        self._first_members = Remembered(lambda channel: history.first_members(api, channel, tries=_TRIES))
        self.read_ahead = self._roster.read_ahead

    async def _channels_of(self, user: str | None) -> dict[str, dict[str, Any]]:
        return {about["id"]: about for about in await history.channels_of(self._api, user, tries=_TRIES)}

    async def places(self, here: str, stored: Mapping[str, str]) -> dict[str, Place]:
        return {channel: _place(about) for channel, about in (await self._ours.get(THE_CHANNELS)).items()}

    async def has_only_full_members(self, channel: str) -> bool:
        about = (await self._ours.get(THE_CHANNELS)).get(channel)
        if about is None or any(about.get(mark) for mark in _SHARED):
            return False
        members = set(await self._members.get(channel)) - {self._workspace.user}
        return await self._roster.are_full_members(members)

    async def may_name(self, channel: str, is_private: bool, message: Message) -> bool:
        """Slack hides a channel's name from those who cannot open it, and so must a reply."""
        if not message.direct:
            return not is_private and await self.has_only_full_members(message.channel)
        if not is_private and await self._roster.are_full_members([message.speaker_id]):
            return True
        return await self.is_in(message.speaker_id, channel)

    async def team_of(self, channel: str) -> str:
        return "" if channel.startswith("D") else self._workspace.team

    async def teams_of(self, person: str) -> list[str]:
        return [self._workspace.team] if await self._roster.are_full_members([person]) else []

    async def is_a_guest(self, person: str) -> bool:
        return (await self._roster.of([person]))[person].is_a_guest

    async def has_left(self, person: str) -> bool:
        about = (await self._api.call(self._api.client.users_info, user=person))["user"]
        return bool(about.get("deleted")) or is_a_guest(about) or self._workspace.as_a_person(person, about).outsider

    async def shows_its_past(self, channel: str) -> bool:
        return True

    async def opened_by(self, person: str, places: Mapping[str, Place]) -> set[str]:
        theirs = await self._theirs.get(person)
        ids = {channel for channel, about in theirs.items() if channel in places or about.get("is_im")}
        is_full = await self._roster.are_full_members([person])
        return ids | {place.id for place in places.values() if place.is_public and is_full}

    async def is_in(self, person: str, channel: str, as_of: float | None = None) -> bool:
        """A large channel takes many calls to list, and a person's own channels take one."""
        age = 0 if as_of is None else max(time.time() - as_of, 0)
        try:
            members, has_more = await self._first_members.get(channel, age)
            return person in members or (has_more and channel in await self._theirs.get(person, age))
        except SlackSaysNo as rejection:
            if rejection.lacks_a_permission:
                raise
            return False

    async def members(self, channel: str, sought: Sequence[str], speakers: Sequence[str]) -> list[Member]:
        everybody = set(await self._members.get(channel)) - {self._workspace.user}
        likely = {*sought, *speakers, *filter(self._workspace.has_looked_up, everybody)}
        people = await self._roster.as_many_as_can_be(everybody, likely)
        members = [Member(user, about.names) for user, about in sorted(people.items()) if about.names]
        if len(people) < len(everybody):  # a part of a name could well be the whole name of somebody unseen
            sure = {name.casefold() for member in members for name in (member.id, *member.names)}
            sure |= {word.casefold() for m in members if m.id in speakers for name in m.names for word in name.split()}
            if not sure.issuperset(name.strip().removeprefix("@").casefold() for name in sought):
                raise Unavailable(_TOO_MANY)
        return members

    def _remembered(self) -> tuple[Remembered[Any], ...]:
        return self._ours, self._theirs, self._members, self._first_members

    def forget(self, changed: Collection[str]) -> None:
        self._roster.forget(changed)
        for known in self._remembered():
            known.forget(changed)

    async def locate(self, text: str) -> Where | None:
        key = text if _KEY.fullmatch(text) else self._workspace.key_in(text)
        if key and key == self._workspace.key(*place(key)):
            return Where(place(key)[0], key)
        return Where(channel[1]) if (channel := _CHANNEL.match(text)) else None

    async def link_to(self, where: Where) -> str:
        return self._workspace.link(where.thread, "") if where.thread else self._workspace.channel_link(where.channel)

    async def _named(self, chat: Chat) -> Chat:
        """Many names come from the list, since turns need the calls that look up one person."""
        people = {}
        with contextlib.suppress(Rejected, Unavailable, TimeoutError):
            speakers = {said.speaker_id for thread in chat.threads for said in thread if said.sender == Sender.MEMBER}
            people = await asyncio.wait_for(self._roster.of(speakers), 10) if len(speakers) > FEW else {}
        for thread in chat.threads:
            for number, said in enumerate(thread):
                names = people[said.speaker_id].names if said.speaker_id in people else ()
                named = replace(said, speaker=next(iter(names), said.speaker))
                thread[number] = await self._workspace.describe(named, self.may_name)
        return chat

    async def read(self, where: Where, since: float, until: float, *, with_replies: bool = True) -> Chat:
        reading = Reading(self._api, self._workspace, where.channel, until)
        if where.thread:
            return await self._named(await reading.thread(place(where.thread)[1], since))
        return await self._named(await reading.channel(since, with_replies=with_replies))

    def close(self) -> None:
        self._roster.close()
        for known in self._remembered():
            known.close()
