"""Discord, put together. discord.py resumes a dropped gateway by itself; a fresh session is a gap."""

import asyncio
import contextlib
import logging
import weakref
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import replace

import aiohttp
import discord
from aiohttp import web

from bot.adapters.discord import copies, views
from bot.adapters.discord.adapter import DiscordAdapter
from bot.adapters.discord.admission import Admission
from bot.adapters.discord.api import client_options, intents, key, point_at, sorted_errors
from bot.adapters.discord.interactions import Interactions
from bot.adapters.discord.omitted import fill_events
from bot.adapters.discord.servers import Servers
from bot.chat.errors import Rejected, SetupError, Unavailable
from bot.chat.ports import Adapter, Host
from bot.chat.records import Message, Origin
from bot.chat.retry import backoff, persist
from bot.logs import loggable

log = logging.getLogger(__name__)

_NEXT_POSTS = 100  # one page
NO_INTENT = (
    "Discord will not let me read messages that do not mention me, so follow-ups need a mention. "
    "Switch on Message Content Intent under Bot in the developer portal."
)
BAD_TOKEN = "DISCORD_BOT_TOKEN: Discord refused it. Reset the token under Bot in the developer portal."


class _Client(discord.Client):
    def __init__(self, *, reads_all: bool) -> None:
        super().__init__(intents=intents(reads_all=reads_all), **client_options())
        fill_events(self)
        self.servers = Servers(self)
        self.adapter = DiscordAdapter(self.servers)
        self._listening = asyncio.Event()  # clear while a gap has yet to be noted
        self._locks: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()
        self._synced = False

    def serve(self, host: Host, allowed_servers: Collection[str]) -> None:
        self._host = self.servers.host = host
        self.servers.budget.processes = host.processes
        self.servers.admission = Admission(self, host, allowed_servers)
        self._interactions = Interactions(self.servers, host)

    async def on_connect(self) -> None:
        self._listening.clear()

    async def on_ready(self) -> None:
        failures = 0
        while True:
            try:
                await self._host.connected()
                break
            except Exception as error:
                log.error("Cannot start listening to Discord: %s", loggable(error))
                await asyncio.sleep(backoff(failures := failures + 1))
        self._listening.set()
        if not self._synced:
            try:
                await self._interactions.tree.sync()
                self._synced = True
            except (discord.HTTPException, aiohttp.ClientError, OSError) as error:
                log.warning("The slash commands could not be registered, but !commands work: %s", error)
        self.adapter.online = True
        log.info("Connected to Discord")
        for guild in self.guilds:
            await self.on_guild_join(guild)

    async def on_guild_join(self, guild: discord.Guild) -> None:
        """It is judged now, while Public Bot is as it was when the bot was added."""
        with contextlib.suppress(Rejected, Unavailable):
            await self.servers.admission.serves(guild.id)

    async def on_resumed(self) -> None:
        self.adapter.online = self._listening.is_set()

    async def on_disconnect(self) -> None:
        self.adapter.online = False

    @contextlib.asynccontextmanager
    async def _in_order(self, channel_id: int, message_id: int) -> AsyncIterator[None]:
        """No message overtakes an earlier one of its channel, or the one whose id its thread has."""
        async with contextlib.AsyncExitStack() as locks:
            for name in dict.fromkeys((message_id, channel_id)):  # a forum's post is its own thread
                await locks.enter_async_context(self._locks.setdefault(name, asyncio.Lock()))
            await self._listening.wait()
            yield

    async def on_message(self, said: discord.Message) -> None:
        if said.author == self.user:
            return
        async with self._in_order(said.channel.id, said.id):
            try:
                return await self._pass_on(said)
            except (Rejected, Unavailable) as error:
                log.warning("A message cannot be read just now: %s", error)
                self._host.missed()  # so its thread is read back, in order, before a later message is answered
        with contextlib.suppress(Rejected):  # no history shows a first DM, so it is also tried until it is through
            await persist(lambda: self._pass_on(said))

    async def _pass_on(self, said: discord.Message) -> None:
        if message := await self.servers.message(said):
            await self._host.receive(message)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        if event.message.edited_at:  # a link preview is an update too
            await self.on_message(event.message)
        elif event.message.author != self.user:  # and so is the removal of a file, which need not count as an edit
            with contextlib.suppress(Rejected, Unavailable):
                await self._pass_on_as_an_edit(event.message)
        may_have_lost_a_file = not event.message.embeds and event.message.author != self.user
        if may_have_lost_a_file and self.intents.message_content:  # without which every file seems to be gone
            await self._look_at_the_replies(event.channel_id, {event.message_id})

    async def _look_at_the_replies(self, channel_id: int, posts: Collection[int]) -> None:
        """A thread that began with a reply to a post holds that post's files, and Discord reports no change of it."""
        channel = self.get_channel(channel_id)
        await self._listening.wait()
        if isinstance(channel, discord.TextChannel) and await self._host.has_threads_in([str(channel_id)]):
            with contextlib.suppress(Rejected, Unavailable), sorted_errors():
                async for said in channel.history(limit=_NEXT_POSTS, after=discord.Object(min(posts))):
                    if said.reference and said.reference.message_id in posts:
                        await self._pass_on_as_an_edit(said)

    async def _pass_on_as_an_edit(self, said: discord.Message) -> None:
        async with self._in_order(said.channel.id, said.id):
            is_held = await self._host.has_joined(key(said.channel.id)) or await self._host.has_joined(key(said.id))
            if is_held and (message := await self.servers.message(said)):
                await self._host.receive(replace(message, origin=Origin.EDIT))

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._deleted(event.channel_id, event.message_id)
        await self._delete_the_copies(event.channel_id, {event.message_id})
        await self._look_at_the_replies(event.channel_id, {event.message_id})

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        for message_id in event.message_ids:
            await self._deleted(event.channel_id, message_id)
        await self._delete_the_copies(event.channel_id, event.message_ids)
        await self._look_at_the_replies(event.channel_id, event.message_ids)

    async def _delete_the_copies(self, channel_id: int, deleted: Collection[int]) -> None:
        if await self._host.has_joined(key(channel_id)):
            await copies.delete_those_of(self.servers, channel_id, deleted)

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await self._listening.wait()
        had_joined = await self._host.has_joined(key(event.thread_id))
        await self._host.gone(key(event.thread_id))
        if had_joined:
            await copies.delete_all_of(self.servers, event.thread_id, event.parent_id)

    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await self._listening.wait()
        await self._host.channel_gone(str(channel.id))

    async def _deleted(self, channel_id: int, message_id: int) -> None:
        async with self._in_order(channel_id, message_id):
            for thread_id in (channel_id, message_id):  # it was in a thread, or a thread hangs from it
                await self._host.receive(Message.deletion(key(thread_id), str(message_id)))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        views.drop_receipt(interaction)
        await self._interactions.on_click(interaction)


class Discord:
    def __init__(self, token: str, api_url: str, gateway_url: str, allowed_servers: Collection[str]) -> None:
        point_at(api_url, gateway_url)
        self._allowed_servers = allowed_servers
        self._token = token
        self._client = _Client(reads_all=True)
        self.routes: list[web.RouteDef] = []

    @property
    def online(self) -> bool:
        return self._client.adapter.online

    async def _log_in(self) -> None:
        failures = 0
        while True:
            try:
                return await self._client.login(self._token)
            except discord.LoginFailure:
                raise SetupError(BAD_TOKEN) from None
            except (discord.HTTPException, aiohttp.ClientError, OSError) as error:
                log.warning("Cannot reach Discord, and will try again: %s", type(error).__name__)
                await self._client.http.close()
                self._client = _Client(reads_all=self._client.intents.message_content)
                await asyncio.sleep(backoff(failures := failures + 1, 30))

    async def run(self, host_for: Callable[[Adapter], Host]) -> None:
        failures = 0
        await self._log_in()
        self._client.serve(host_for(self._client.adapter), self._allowed_servers)
        while True:
            try:
                return await self._client.connect()
            except discord.PrivilegedIntentsRequired:
                log.warning(NO_INTENT)
                self._client = _Client(reads_all=False)
                await self._log_in()
                self._client.serve(host_for(self._client.adapter), self._allowed_servers)
            except AttributeError:  # how discord.py fails when its very first connection does
                if self._client.ws is not None:
                    raise
                log.warning("Cannot reach Discord's gateway, and will try again")
                await asyncio.sleep(backoff(failures := failures + 1, 30))

    async def close(self) -> None:
        await self._client.close()
