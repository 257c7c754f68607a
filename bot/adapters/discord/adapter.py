"""Discord, as the core sees it."""

import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

import discord

from bot.adapters.discord import copies, rereading, views
from bot.adapters.discord.api import UNKNOWN_CHANNEL, DiscordSaysNo, as_file, id_of, missing, snowflake, sorted_errors
from bot.adapters.discord.directory import DiscordDirectory
from bot.adapters.discord.reply import DiscordReply
from bot.adapters.discord.servers import Servers
from bot.chat.errors import Rejected, Unavailable
from bot.chat.history import History
from bot.chat.memo import ReplyMemo
from bot.chat.ports import IsRead, Reply
from bot.chat.records import Attachment, Message, Origin, Screen, Sender

_MESSAGE_CHARS = 2000
_OLDER_POSTS = 100  # of a channel, which are looked at for edits


class DiscordAdapter:
    platform = installation = "discord"
    hears_all = has_reads_to_spare = True
    rest_seconds = 0.2

    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self.online = False
        self.directory = DiscordDirectory(servers, lambda: self.online)
        self._heard = self._asked_at = self._latency = 0.0

    @property
    def heard_at(self) -> float:
        # The latency changes with each heartbeat, so a change means that one came since we last looked.
        if self.online and self._servers.client.latency != self._latency:
            self._heard, self._latency = self._asked_at, self._servers.client.latency
        self._asked_at = time.time()
        return self._heard

    def serves(self, thread: str) -> bool:
        return thread.startswith("discord:")

    def reply(self, message: Message, memo: ReplyMemo) -> Reply:
        return DiscordReply(self._servers, message, memo)

    async def why_not_in_channel(self, asked: Message) -> str:
        return await copies.why_not(self._servers, asked)

    async def has_a_thread(self, asked: Message) -> bool:
        """One that does not exist yet is opened for the reply to its first message, where that is allowed."""
        if await self._servers.place_of(asked) == id_of(asked.thread):
            return True
        if not (asked.is_top_level or asked.origin == Origin.ALERT):
            return False
        channel = await self._servers.channel(int(asked.channel))
        return not missing(
            channel.permissions_for(channel.guild.me), "create_public_threads", "send_messages_in_threads"
        )

    async def standing_of(self, person: str, asked: Message) -> Sender:
        """The directory finds only members who can read the thread's past."""
        return Sender.MEMBER

    async def describe(self, message: Message) -> Message:
        if message.speaker:
            return message
        name, home = message.speaker_id, "@me"
        with contextlib.suppress(DiscordSaysNo), sorted_errors():
            guild = getattr(await self._servers.channel(int(message.channel)), "guild", None)
            member = guild and await self._servers.member(guild, int(name))
            name = (member or await self._servers.client.fetch_user(int(name))).display_name
            home = guild.id if guild else home
        link = f"https://discord.com/channels/{home}/{id_of(message.thread)}" if message.thread else ""
        return replace(message, speaker=name, link=link)

    async def channel_name(self, message: Message) -> str:
        with contextlib.suppress(DiscordSaysNo, Unavailable):
            channel = await self._servers.channel(int(message.channel))
            return str(getattr(getattr(channel, "parent", None) or channel, "name", ""))
        return ""

    async def _read(self, channel: Any, after: float) -> list[Message]:
        with sorted_errors():
            found = [said async for said in channel.history(after=snowflake(after), limit=None)]
        return [message for said in found if (message := await self._servers.message(said))]

    async def history(self, thread: str, after: float) -> list[Message]:
        try:
            channel = await self._servers.channel(id_of(thread))
        except DiscordSaysNo as rejection:
            if rejection.code == UNKNOWN_CHANNEL:
                return []  # it has not been opened yet
            raise
        return [*([] if after else await self._servers.first_of(channel)), *await self._read(channel, after)]

    async def reread(self, thread: str, home: str, held: Mapping[str, str]) -> History:
        history = await rereading.reread(self._servers, thread, home, held)
        await copies.delete_those_of(self._servers, id_of(thread), [*map(int, history.deleted)])
        if history.is_gone:
            await copies.delete_all_of(self._servers, id_of(thread), int(home))
        return history

    async def channels(self) -> dict[str, float]:
        found = {}
        for guild in await self._servers.served():
            channels: list[discord.TextChannel | discord.ForumChannel | discord.Thread]
            channels = [*guild.text_channels, *guild.forums, *guild.threads]
            for channel in channels:
                last = (
                    discord.utils.snowflake_time(channel.last_message_id).timestamp() if channel.last_message_id else 0
                )
                if channel.permissions_for(guild.me).read_message_history:
                    found[str(channel.id)] = last
        return found

    async def _served_channel(self, channel: str) -> Any:
        """Its server may have been shut out since the channel was listed."""
        place = await self._servers.channel(int(channel))
        if not await self._servers.admission.serves(place.guild.id):
            raise Rejected("its server is not served")
        return place

    async def missed(self, channel: str, after: float, is_read_anyway: IsRead) -> AsyncIterator[Message]:
        place = await self._served_channel(channel)
        for message in [] if isinstance(place, discord.ForumChannel) else await self._read(place, after):
            yield message

    async def _archived_since(self, channel: Any, after: float) -> list[discord.Thread]:
        """A message opens a thread again, but an hour later it may be back in the archive."""
        found = []
        with sorted_errors():
            async for thread in channel.archived_threads(limit=None):  # the last to be archived comes first
                if thread.archive_timestamp.timestamp() < after:
                    break
                found.append(thread)
            if isinstance(channel, discord.TextChannel) and not channel.is_news():
                private = channel.archived_threads(limit=None, private=True, joined=True)  # in the order of their ids
                found += [thread async for thread in private if thread.archive_timestamp.timestamp() >= after]
        return found

    async def missed_further_back(self, channel: str, after: float) -> AsyncIterator[Message]:
        place = await self._served_channel(channel)
        if not isinstance(place, discord.ForumChannel):
            with sorted_errors():
                older = [said async for said in place.history(limit=_OLDER_POSTS, before=snowflake(after))]
            for said in (said for said in older if said.edited_at and said.edited_at.timestamp() > after):
                if edit := await self._servers.message(said):
                    yield edit
        for thread in [] if isinstance(place, discord.Thread) else await self._archived_since(place, after):
            for message in await self._read(thread, after):
                yield message

    async def mark(self, thread: str, message_id: str, *, waiting: bool) -> None:
        client = self._servers.client
        said = client.get_partial_messageable(id_of(thread)).get_partial_message(int(message_id))
        with sorted_errors():
            if waiting:
                await said.add_reaction("👀")
            elif client.user:
                await said.remove_reaction("👀", client.user)

    async def end_status(self, thread: str, *, waits: bool) -> None:
        """The sign that the bot is typing ends by itself."""

    async def retitle(self, thread: str, title: str) -> None:
        """A thread's name is its members' to change."""

    async def download(self, attachment: Attachment, most: int) -> bytes:
        with sorted_errors():  # Discord states each size beforehand, and the caller has checked it
            return await self._servers.client.http.get_from_cdn(attachment.source)

    async def upload(self, asked: Message, name: str, data: bytes) -> None:
        channel = self._servers.client.get_partial_messageable(await self._servers.place_of(asked))
        try:
            with sorted_errors():
                await channel.send(file=as_file(name, data))
        except Unavailable as error:  # another try could post it twice
            raise Rejected(f"{error}, so it may still appear") from None

    async def is_admin(self, message: Message) -> bool:
        guild = getattr(await self._servers.channel(int(message.channel)), "guild", None)
        member = guild and await self._servers.member(guild, int(message.speaker_id))
        return bool(member and member.guild_permissions.manage_guild)  # which owners and administrators have

    async def _send_to_the_speaker(self, message: Message, text: str, **more: Any) -> None:
        """Only an interaction can be answered privately where it happened."""
        with sorted_errors():
            direct = await self._servers.client.create_dm(discord.Object(int(message.speaker_id)))
            await direct.send(text, suppress_embeds=True, **more)

    async def whisper(self, message: Message, text: str) -> None:
        await self._send_to_the_speaker(message, text)

    async def show(self, message: Message, screen: Screen) -> None:
        text, view = views.drawn(screen)
        await self._send_to_the_speaker(message, text, view=view)

    async def send_dm(self, person: str, text: str, link: str) -> str:
        """Between angle brackets, no mark in an address is taken for Markdown."""
        parts = [views.plain(text, _MESSAGE_CHARS), *([f"<{link}>"] if link else [])]
        if len(parts[-1]) > _MESSAGE_CHARS:
            raise Rejected("the link is longer than a message may be")
        with sorted_errors():
            direct = await self._servers.client.create_dm(discord.Object(int(person)))
            for part in [whole] if len(whole := "\n".join(parts)) <= _MESSAGE_CHARS else parts:
                await direct.send(part, suppress_embeds=True)
        return str(direct.id)
