"""Which servers are served. While Public Bot is on, anybody can add the bot to one of their own.

Switching that off leaves the bot where it is, and Discord does not say who added it. So the rule holds then too.
"""

import logging
import time
from collections.abc import Collection

import discord

from bot.adapters.discord.api import UNKNOWN_MEMBER, UNKNOWN_USER, DiscordSaysNo, sorted_errors
from bot.chat.ports import Host

log = logging.getLogger(__name__)

ASK_AGAIN_SECONDS = 60.0  # about a server that is not served, which the owner may have joined since


async def has_an_owner(application: discord.AppInfo, guild: discord.Guild) -> bool:
    """The application's owner, or one of its team."""
    team = application.team.members if application.team else []
    ids = [person.id for person in team if person.membership_state == discord.TeamMembershipState.accepted]
    for person in ids or [application.owner.id]:
        try:
            with sorted_errors():
                await guild.fetch_member(person)
            return True
        except DiscordSaysNo as rejection:
            if rejection.code not in (UNKNOWN_MEMBER, UNKNOWN_USER):
                raise
    return False


class Admission:
    def __init__(self, client: discord.Client, host: Host, allowed: Collection[str]) -> None:
        self._client = client
        self._host = host
        self._served = set(map(int, allowed))
        self._refused_at: dict[int, float] = {}

    async def serves(self, guild_id: int) -> bool:
        """Raises Rejected or Unavailable if Discord will not say."""
        guild = self._client.get_guild(guild_id)
        if guild is None:  # a person can install an application's commands where its bot is not
            return False
        refused_at = self._refused_at.get(guild_id)
        if guild_id not in self._served and (refused_at is None or time.monotonic() - refused_at > ASK_AGAIN_SECONDS):
            if await self._is_the_teams(guild):
                self._served.add(guild_id)
            elif not guild.unavailable:  # or its channels, in which we may have threads, are not known yet
                self._turn_away(guild_id)
        return guild_id in self._served

    async def _is_the_teams(self, guild: discord.Guild) -> bool:
        if await self._host.has_threads_in({str(channel.id) for channel in guild.channels}):
            return True
        with sorted_errors():
            application = await self._client.application_info()
        return await has_an_owner(application, guild)

    def _turn_away(self, guild_id: int) -> None:
        if guild_id not in self._refused_at:
            log.warning(
                "The Discord server %s is not served, since the application's owner is not in it. "
                "If it is yours, add it to THREADPAD_ALLOWED_SERVERS.",
                guild_id,
            )
        self._refused_at[guild_id] = time.monotonic()
