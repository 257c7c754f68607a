"""Discord's facts on channels and who can view them, and reading a channel.

The gateway keeps channels and roles up to date. It says nothing of members, so each is fetched when it is asked after.
"""

import asyncio
import contextlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import discord

from bot.adapters.discord.api import UNKNOWN_MEMBER, UNKNOWN_USER, DiscordSaysNo, id_of, key, sorted_errors
from bot.adapters.discord.readers import can_read, hides_its_past, is_for_adults, is_public
from bot.adapters.discord.reading import Reading
from bot.adapters.discord.servers import Servers, is_a_thread, scope
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Chat, Member, Place, Where

PRIVATE_THREADS = 20  # the most recently active; each costs a call
_LINK = re.compile(r"(?:.*/channels/(?:\d+|@me)/|discord:|<#)?(\d{15,20})(?:/(\d{15,20}))?(?:$|[>/?])")


class DiscordDirectory:
    def __init__(self, servers: Servers, is_online: Callable[[], bool]) -> None:
        self._servers = servers
        self._client = servers.client
        self._is_online = is_online

    async def places(self, here: str, stored: Mapping[str, str]) -> dict[str, Place]:
        """From a DM, those of every server."""
        if not self._is_online():
            raise Unavailable("Discord's gateway is not connected")
        guild = getattr(await self._servers.channel(int(here)), "guild", None) if here else None
        found = {
            str(channel.id): Place(str(channel.id), channel.name, is_public(channel))
            for server in ([guild] if guild else await self._servers.served())
            for channel in server.channels
            if not isinstance(channel, discord.CategoryChannel) and can_read(channel.permissions_for(server.me))
        }
        private = [
            Place(thread, parent=parent) for thread, parent in stored.items() if parent in found and thread != parent
        ]
        return found | {place.id: place for n, place in enumerate(private) if n < PRIVATE_THREADS or place.id == here}

    async def has_only_full_members(self, channel: str) -> bool:
        return True

    async def team_of(self, channel: str) -> str:
        guild = getattr(await self._servers.channel(int(channel)), "guild", None)
        return str(guild.id) if guild else ""

    async def teams_of(self, person: str) -> list[str]:
        served = sorted(await self._servers.served(), key=lambda guild: guild.id)
        return [str(guild.id) for guild in served if await self._servers.fresh_member(guild, int(person))]

    async def is_a_guest(self, person: str) -> bool:
        """A server has none."""
        return False

    async def has_left(self, person: str) -> bool:
        is_partial = any(guild.unavailable for guild in self._client.guilds)  # one may come back while we ask
        served = await self._servers.served()
        for guild in served:
            try:
                with sorted_errors():
                    await guild.fetch_member(int(person))
                return False
            except DiscordSaysNo as rejection:
                if rejection.code not in (UNKNOWN_MEMBER, UNKNOWN_USER):
                    raise
        if is_partial or not served:
            raise Unavailable("Discord does not show all of its servers")
        return True

    async def shows_its_past(self, channel: str) -> bool:
        try:
            found = await self._servers.channel(int(channel))
        except (DiscordSaysNo, Unavailable):
            return False
        holder = found.parent if isinstance(found, discord.Thread) else found
        return isinstance(found, discord.DMChannel) or (holder is not None and not hides_its_past(holder))

    async def opened_by(self, person: str, places: Mapping[str, Place]) -> set[str]:
        ids = set()
        for guild in self._client.guilds:
            ours = [channel for channel in guild.channels if str(channel.id) in places and not is_for_adults(channel)]
            if ours and (member := await self._servers.fresh_member(guild, int(person))):
                ids |= {str(channel.id) for channel in ours if can_read(channel.permissions_for(member))}
        threads = [place.id for place in places.values() if place.parent in ids]
        return ids | {thread for thread in threads if await self._is_in_a_private_thread(int(person), int(thread))}

    async def _is_in_a_private_thread(self, person: int, thread: int) -> bool:
        with contextlib.suppress(DiscordSaysNo), sorted_errors():
            return bool(await (await self._servers.channel(thread)).fetch_member(person))
        return False

    async def is_in(self, person: str, channel: str, as_of: float | None = None) -> bool:
        try:
            found = await self._servers.channel(int(channel))
        except DiscordSaysNo:
            return False
        if isinstance(found, discord.DMChannel):
            return any(user.id == int(person) for user in found.recipients)
        member = await self._servers.fresh_member(found.guild, int(person))
        if member is None or not can_read(found.permissions_for(member)):
            return False
        is_private = isinstance(found, discord.Thread) and found.is_private()
        return not is_private or await self._is_in_a_private_thread(int(person), found.id)

    async def members(self, channel: str, sought: Sequence[str], speakers: Sequence[str]) -> list[Member]:
        """Listing a server's members takes a privileged intent. Asking for those whose names begin so does not."""
        place = await self._servers.channel(int(channel))
        if isinstance(place, discord.DMChannel):
            return [Member(str(user.id), (user.display_name, user.name)) for user in place.recipients]
        ids = [*speakers, *(name for name in sought if re.fullmatch("[0-9]{17,19}", name))]
        found = [await self._servers.fresh_member(place.guild, int(person)) for person in ids]
        for name in filter(None, dict.fromkeys(name.strip().removeprefix("@") for name in sought)):
            with contextlib.suppress(TimeoutError):
                found += await asyncio.wait_for(place.guild.query_members(name, limit=25, cache=False), 5)
        people = {m.id: m for m in found if m and not m.bot and can_read(place.permissions_for(m))}
        if isinstance(place, discord.Thread) and place.is_private():
            people = {key: m for key, m in people.items() if await self._is_in_a_private_thread(key, place.id)}
        return [
            Member(str(m.id), tuple(filter(None, (m.display_name, m.global_name, m.name)))) for m in people.values()
        ]

    def forget(self, changed: Collection[str]) -> None:
        """Nothing is remembered here."""

    async def _thread_from(self, channel: Any, message_id: int) -> discord.Thread | None:
        """A thread has the id of the message that it hangs from."""
        with contextlib.suppress(DiscordSaysNo):
            thread = await self._servers.channel(message_id)
            if isinstance(thread, discord.Thread) and scope(thread) == str(channel.id):
                return thread
        return None

    async def locate(self, text: str) -> Where | None:
        if not (link := _LINK.match(text)):
            return None
        channel = await self._servers.channel(int(link[1]))
        if is_a_thread(channel):
            return Where(scope(channel), key(channel.id))
        if not link[2]:
            return Where(str(channel.id))
        if await self._thread_from(channel, int(link[2])):
            return Where(str(channel.id), key(int(link[2])))
        return Where(str(channel.id), at=discord.utils.snowflake_time(int(link[2])).timestamp())

    async def link_to(self, where: Where) -> str:
        try:
            return str(getattr(await self._servers.channel(id_of(where.thread or where.channel)), "jump_url", ""))
        except (Rejected, Unavailable):
            return ""

    async def read(self, where: Where, since: float, until: float, *, with_replies: bool = True) -> Chat:
        channel = await self._servers.channel(id_of(where.thread or where.channel))
        reading = Reading(self._servers, since, until)
        if is_a_thread(channel):
            return await reading.thread(channel)
        return await reading.channel(channel, with_replies=with_replies and not where.at)
