"""The workspace that the bot is installed in: its keys, links and people, and its messages as ours."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qs, urlsplit

from bot.adapters.slack import content
from bot.adapters.slack.api import SlackApi
from bot.adapters.slack.ids import Ids
from bot.adapters.slack.limits import limit_of
from bot.adapters.slack.remembered import Remembered
from bot.adapters.slack.text import CHANNEL, GROUP, USER, readable
from bot.chat.budget import Rank, at_most, ranked
from bot.chat.errors import Rejected, Unavailable
from bot.chat.records import Message, Origin, Quote, Sender

log = logging.getLogger(__name__)

_SPOKEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_SLACK_ITSELF = ("USLACK", "USLACKBOT")
_REMEMBER_SECONDS = 3600
_REMEMBER_CHANNEL_SECONDS = 60
_REMEMBER_NAME_SECONDS = 600
_MOST_LOOKUPS = 20  # of names in one message


MayName = Callable[[str, bool, Message], Awaitable[bool]]  # a channel, which may be private, to a message's readers


@dataclass(frozen=True)
class Person:
    name: str
    zone: str = ""
    outsider: bool = False
    admin: bool = False
    human: bool = False
    team: str = ""


def place(thread: str) -> tuple[str, str]:
    """A thread key's channel and `thread_ts`."""
    _, _, channel, ts = thread.split(":")
    return channel, ts


class Workspace:
    def __init__(self, api: SlackApi, identity: dict[str, Any]) -> None:
        self._api = api
        self.ids = Ids(api)
        self.team: str = identity["team_id"]
        self.user: str = identity["user_id"]
        self.bot: str | None = identity.get("bot_id")
        self._enterprise: str | None = identity.get("enterprise_id")
        self._url: str = identity.get("url", "https://slack.com/").rstrip("/")
        self._people = Remembered(self.look_up, _REMEMBER_SECONDS)
        self.listed: dict[str, Person] = {}  # as the roster has last read them
        self._teams: dict[str, str] = {}  # people's, as their messages have named them
        self._channels: dict[str, tuple[float, dict[str, Any]]] = {}
        self._names: dict[str, tuple[float, asyncio.Task[str]]] = {}

    def key(self, channel: str, ts: str) -> str:
        return f"slack:{self.team}:{self.ids.first(channel)}:{ts}"

    def key_in(self, text: str) -> str | None:
        """The thread that a pasted link points into."""
        match = re.search(r"/archives/(\w+)/p(\d+)(\d{6})[^\s|>]*", text.replace("&amp;", "&"))
        if not match:
            return None
        parent = parse_qs(urlsplit(match[0]).query).get("thread_ts", [f"{match[2]}.{match[3]}"])[0]
        return self.key(match[1], parent) if re.fullmatch(r"[\d.]+", parent) else None

    def channel_link(self, channel: str) -> str:
        return f"{self._url}/archives/{self.ids.newest(channel)}"

    def link(self, thread: str, ts: str) -> str:
        channel, parent = place(thread)
        channel = self.ids.newest(channel)
        link = f"{self._url}/archives/{channel}/p{(ts or parent).replace('.', '')}"
        return link if ts in ("", parent) else f"{link}?thread_ts={parent}&cid={channel}"

    async def person(self, user: str) -> Person | None:
        """None if Slack will not say just now."""
        if user in self.listed and not self._people.has(user):
            with at_most(Rank.ASKED):
                if self._api.budget.wait_for(limit_of("users.info")):
                    return self.listed[user]
        try:
            return await self._people.get(user)
        except Unavailable:
            return self.listed.get(user)

    def has_looked_up(self, user: str) -> bool:
        return self._people.has(user)

    async def look_up(self, user: str) -> Person:
        try:
            if user.startswith("B"):  # a bot without a user, such as an incoming webhook
                return Person((await self._api.call(self._api.client.bots_info, bot=user))["bot"].get("name") or user)
            return self.as_a_person(user, (await self._api.call(self._api.client.users_info, user=user))["user"])
        except Rejected as rejection:
            if rejection.lacks_a_permission:
                log.warning("People's names are unknown, and their posts through apps count as bots'. %s", rejection)
            return Person(user, outsider=True)

    def as_a_person(self, user: str, found: dict[str, Any]) -> Person:
        profile, team = found.get("profile", {}), found.get("team_id", self.team)
        name = profile.get("display_name") or profile.get("real_name") or found.get("real_name") or found.get("name")
        same_org = self._enterprise and found.get("enterprise_user", {}).get("enterprise_id") == self._enterprise
        outsider = found.get("is_stranger") or (team != self.team and not same_org)
        admin = found.get("is_admin") or found.get("is_owner")
        return Person(name or user, found.get("tz") or "", bool(outsider), bool(admin), not found.get("is_bot"), team)

    async def team_of(self, user: str) -> str | None:
        """None if Slack will not say."""
        return self._teams.get(user) or (person.team or None if (person := await self.person(user)) else None)

    def is_a_full_member(self, user: dict[str, Any]) -> bool:
        """Of this very workspace. One whose account is closed reads nothing, and so is no hindrance."""
        is_ours = user.get("team_id") == self.team or self.team in user.get("enterprise_user", {}).get("teams", ())
        is_limited = any(user.get(mark) for mark in ("is_restricted", "is_ultra_restricted", "is_stranger"))
        return bool(user.get("deleted")) or (is_ours and not is_limited)

    async def is_outsider(self, user: str, team: str | None, may_be_shared: bool) -> bool:
        if team in (self.team, self._enterprise or self.team) or (team is None and not may_be_shared):
            return False
        if team is not None and not self._enterprise:
            return True
        # A sister workspace has a team of its own, and a file post names none.
        return (await self._known_person(user)).outsider

    async def _known_person(self, user: str) -> Person:
        if (person := await self.person(user)) is None:
            raise Unavailable("Slack will not say who this is")  # guessing could drop a member's message
        return person

    def is_own(self, event: dict[str, Any]) -> bool:
        return event.get("user") == self.user or (self.bot is not None and event.get("bot_id") == self.bot)

    def unaddressed(self, text: str) -> str:
        """Without a leading mention of the bot, unless that is all of it."""
        return re.sub(rf"^\s*<@{self.user}(\|[^>]*)?>[\s,:]*", "", text) or text

    async def message(self, channel: str, event: dict[str, Any], *, may_be_shared: bool) -> Message | None:
        """None for what nobody said, such as a join."""
        if event.get("subtype") not in _SPOKEN or "ts" not in event:
            return None
        sender = await self._sender(event, may_be_shared)
        from_bot = sender in (Sender.BOT, Sender.SELF)
        text = content.words(event)
        mentioned = {*USER.findall(text), *USER.findall(event.get("text") or "")}
        speaker = event.get("user") or event.get("bot_id") or ""
        name = (event.get("username") or event.get("bot_profile", {}).get("name") or "") if from_bot else ""
        if sender == Sender.BOT and speaker and not name:  # a watch goes by it
            name = known.name if (known := await self.person(speaker)) else ""
        return Message(
            thread=self.key(channel, event.get("thread_ts") or event["ts"]),
            channel=channel,
            id=event["ts"],
            speaker_id=speaker,
            speaker=name,
            text=self.unaddressed(text),
            sent_at=float(event["ts"]),
            mentions_bot=self.user in mentioned,
            mentions_other=bool(mentioned - {self.user} or GROUP.search(text)),
            direct=event.get("channel_type") == "im" or channel.startswith("D"),
            starts_thread=event.get("thread_ts", event["ts"]) == event["ts"] and not event.get("reply_count"),
            thread_at=float(event.get("thread_ts", 0)),
            origin=Origin.EDIT if "edited" in event else Origin.POST,
            sender=sender,
            edited_at=float(event.get("edited", {}).get("ts", 0)),
            attachments=content.attachments(event),
            quotes=content.quotes(event),
        )

    async def _sender(self, event: dict[str, Any], may_be_shared: bool) -> Sender:
        user = event.get("user")
        if self.is_own(event):
            return Sender.SELF
        if not user or user in _SLACK_ITSELF or event.get("subtype") == "bot_message":
            return Sender.BOT
        if event.get("bot_id") and not (await self._known_person(user)).human:  # a person's post through an app has one
            return Sender.BOT
        if team := event.get("user_team") or event.get("team"):
            self._teams[user] = team
        return Sender.OUTSIDER if await self.is_outsider(user, team, may_be_shared) else Sender.MEMBER

    async def own_channel_name(self, channel: str) -> str:
        """Every turn asks, so one answer serves them all for a while, even if it is that Slack will not say."""

        async def look_up() -> str:
            try:
                with ranked(Rank.ROUTINE):  # the answer can do without it
                    about = await self._api.call(self._api.client.conversations_info, channel=channel)
            except (Rejected, Unavailable):
                return known
            return str(about["channel"].get("name") or "")

        at, lookup = self._names.get(channel, (0.0, None))
        known = lookup.result() if lookup and lookup.done() else ""
        if lookup is None or time.monotonic() - at > (_REMEMBER_NAME_SECONDS if known else _REMEMBER_CHANNEL_SECONDS):
            self._names[channel] = (time.monotonic(), lookup := asyncio.create_task(look_up()))
        return await asyncio.shield(lookup)

    async def _channel_name(self, channel: str, message: Message, may_name: MayName) -> str:
        at, about = self._channels.get(channel, (0.0, {}))
        try:
            if not about or time.monotonic() - at > _REMEMBER_CHANNEL_SECONDS:
                about = (await self._api.call(self._api.client.conversations_info, channel=channel))["channel"]
                self._channels[channel] = (time.monotonic(), about)
            known_as = self.ids.first(channel)
            if known_as != message.channel and not await may_name(known_as, bool(about.get("is_private")), message):
                return "private-channel"
        except (Rejected, Unavailable):
            return channel
        return str(about.get("name") or channel)

    async def readable(self, message: Message, may_name: MayName | None = None) -> Message:
        """With names in place of ids, and Markdown in place of Slack's markup."""
        if message.is_unattended:  # we wrote it, in Markdown
            return message
        markup = " ".join([message.text, *(f"{quote.author} {quote.text}" for quote in message.quotes)])
        users, channels = (list(dict.fromkeys(kind.findall(markup)))[:_MOST_LOOKUPS] for kind in (USER, CHANNEL))
        names = {user: person.name for user in users if (person := await self.person(user))}
        names |= {
            channel: await self._channel_name(channel, message, may_name) if may_name else "channel"
            for channel in channels
        }
        quotes = [Quote(readable(q.author, names), q.link, readable(q.text, names)) for q in message.quotes]
        return replace(message, text=readable(message.text, names), quotes=tuple(quotes))

    async def describe(self, message: Message, may_name: MayName) -> Message:
        person = None if message.speaker else await self.person(message.speaker_id)
        return replace(
            await self.readable(message, may_name),
            speaker=message.speaker or (person.name if person else message.speaker_id),
            zone=person.zone if person else message.zone,
            link=self.link(message.thread, message.id if message.is_in_chat else "") if message.thread else "",
        )
