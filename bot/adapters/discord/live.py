"""`doctor --live` in Discord: each kind of call that a reply makes, in a thread of its own."""

import asyncio
import contextlib
import re
import uuid

import discord

from bot.adapters.discord import views
from bot.adapters.discord.api import as_file, sorted_errors
from bot.adapters.discord.checks import logged_in
from bot.adapters.discord.connection import NO_INTENT
from bot.chat.answer import FILES_BUTTON
from bot.chat.errors import Rejected, SetupError
from bot.chat.ports import Check, RunCheck
from bot.chat.trial import EDITED, FILE_NAME, HELLO, Trial

_CONNECT_SECONDS = 30


class _Trial(Trial):
    def __init__(self, client: discord.Client, channel: str) -> None:
        self._client = client
        self._named = channel
        self._posted: list[discord.Message] = []  # the thread's first message, and then its replies
        self._thread: discord.Thread | None = None
        self._gateway: asyncio.Task[None] | None = None

    async def connect(self) -> str:
        self._gateway = asyncio.create_task(self._client.connect(reconnect=False))
        ready = asyncio.create_task(self._client.wait_until_ready())
        await asyncio.wait([self._gateway, ready], timeout=_CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        ready.cancel()
        if self._client.is_ready():
            return "the gateway is open"
        error = self._gateway.exception() if self._gateway.done() else None
        if isinstance(error, discord.PrivilegedIntentsRequired):
            raise SetupError(NO_INTENT)
        raise SetupError(f"The gateway did not open: {error or 'it gave no answer'}")

    async def disconnect(self) -> None:
        await self._client.close()
        if self._gateway:
            self._gateway.cancel()
            await asyncio.gather(self._gateway, return_exceptions=True)

    async def find_channel(self) -> str:
        if given := re.search(r"(?:^|/)(\d{15,})/?$", self._named):
            found: object = self._client.get_channel(int(given[1])) or await self._client.fetch_channel(int(given[1]))
        else:
            channels = [channel for server in self._client.guilds for channel in server.text_channels]
            found = discord.utils.get(channels, name=self._named.removeprefix("#"))
        if not isinstance(found, discord.TextChannel):
            raise Rejected(f"{self._named} is no text channel that the bot can see")
        self._channel = found
        return f"#{found.name} in {found.guild.name}"

    async def post(self) -> str:
        self._posted.append(await self._channel.send(HELLO))
        return self._posted[0].jump_url

    async def open_thread(self) -> str:
        self._thread = await self._posted[0].create_thread(name="Set-up check")
        return self._thread.name

    async def stream(self) -> str:
        assert self._thread is not None
        await self._thread.typing()
        self._posted.append(await self._thread.send("Hello", nonce=uuid.uuid4().hex[:25], suppress_embeds=True))
        await self._posted[-1].edit(content="Hello there.")
        return "a reply was posted, and has grown"

    async def edit(self) -> str:
        await self._posted[-1].edit(content=EDITED, view=views.view([FILES_BUTTON]))
        return "a reply was rewritten, with a button"

    async def react(self) -> str:
        assert self._client.user is not None
        await self._posted[-1].add_reaction("👀")
        await self._posted[-1].remove_reaction("👀", self._client.user)
        return "added and removed"

    async def upload(self, data: bytes) -> None:
        assert self._thread is not None
        self._posted.append(await self._thread.send(file=as_file(FILE_NAME, data)))

    async def download(self) -> bytes:
        return await self._posted[-1].attachments[0].read()

    async def read_back(self) -> str:
        assert self._thread is not None
        found = {message.id async for message in self._thread.history()}
        if not found >= {message.id for message in self._posted[1:]}:
            raise Rejected("The thread's history does not show what was posted. Grant Read Message History")
        return f"{len(self._posted) - 1} messages"

    async def clear_up(self) -> str:
        for message in reversed(self._posted):
            await message.delete()
        if self._thread:
            try:
                await self._thread.delete()
            except discord.Forbidden:
                await self._thread.edit(archived=True)
                return "the messages are deleted. The empty thread is archived, since deleting it takes Manage Threads"
        return "the thread is deleted"


async def try_live(token: str, channel: str, run: RunCheck) -> None:
    async def check(name: str, step: Check) -> bool:
        async def with_sorted_errors() -> str:
            with sorted_errors():
                return await step()

        return await run(name, with_sorted_errors)

    async with logged_in(token) as client, contextlib.AsyncExitStack() as ending:
        trial = _Trial(client, channel)
        ending.push_async_callback(trial.disconnect)
        for name, step in (("connect", trial.connect), ("channel", trial.find_channel), ("post", trial.post)):
            if not await check(name, step):
                return
        ending.push_async_callback(check, "clear up", trial.clear_up)
        if await check("thread", trial.open_thread):
            await trial.try_replying(check)
