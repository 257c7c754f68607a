"""The one rule on what a turn may do with the team's own systems: no more than its asker may, where they ask.

A guest gets none of them. Where a guest or an outsider reads, a member approves each call, unless the operator
has named that place. Like the scope, it is worked out at each use. What the platform will not say counts against it.

A person's own login serves only their own request. What it returns is theirs, so outside their DM
they approve each call.
"""

import asyncio
import logging
from collections.abc import Awaitable
from dataclasses import dataclass, replace

from agent.config import AgentConfig, McpServer
from agent.events import Grants, Use
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Directory
from bot.chat.records import Message, Origin
from bot.scope import rule

log = logging.getLogger(__name__)

UNSURE = "The platform will not say just now whether you are a guest, so I left the team's own tools alone."


@dataclass(frozen=True)
class Standing:
    """Of one person, in one place."""

    place: frozenset[str]  # the channel by each id that it has had, and the one that holds it
    is_a_member: bool | None  # and no guest. None if that is not known
    only_members_read: bool
    is_alone: bool = False  # with the bot, in their DM or the terminal
    login: str = ""  # the name that their logins are kept under, if the request is their own


def _use(standing: Standing, channels: frozenset[str] | None) -> Use:
    if not standing.is_a_member:
        return Use.NONE
    if channels is not None:
        return Use.TRUSTED if channels & standing.place else Use.NONE
    return Use.TRUSTED if standing.only_members_read else Use.APPROVED


def _use_of(standing: Standing, server: McpServer) -> Use:
    use = _use(standing, server.channels)
    if server.login != "person" or use == Use.NONE:
        return use
    if not standing.login:
        return Use.NONE
    return Use.TRUSTED if standing.is_alone else Use.APPROVED


def holder(platform: str, person: str) -> str:
    """The name that a person's logins are kept under."""
    return f"{platform}:{person}"


def login_of(asked: Message) -> str:
    """Nobody's, for work that an app's post or another person's answer has a say in."""
    if asked.answerers or asked.stems_from_a_watch:
        return ""
    return holder(asked.thread.partition(":")[0], asked.speaker_id)


def grants(standing: Standing, servers: tuple[McpServer, ...]) -> Grants:
    uses = {server.name: _use_of(standing, server) for server in servers}
    is_personal = any(server.login == "person" and uses[server.name] != Use.NONE for server in servers)
    return Grants(
        servers=uses,
        person=standing.login if is_personal else "",
        private_hosts=_use(standing, None),
        notice=UNSURE if standing.is_a_member is None else "",
    )


async def _if_known(fact: Awaitable[bool]) -> bool | None:
    try:
        async with asyncio.timeout(rule.PATIENCE_SECONDS):
            return await fact
    except (Rejected, Unavailable, TimeoutError) as error:
        log.warning("Who is a guest is not known, so less is granted: %s", str(error) or "it took too long")
        return None


class Granting:
    def __init__(self, directory: Directory, scopes: rule.Scopes, config: AgentConfig) -> None:
        self._directory = directory
        self._scopes = scopes
        self._config = config

    async def to(self, asked: Message) -> Grants:
        if not (self._config.mcp_servers or self._config.fetch_allow):
            return Grants()
        await self._scopes.hear_of_changes()
        people = (asked.speaker_id, *asked.answerers)  # so that none of them lends another their grants
        are_guests = [await _if_known(self._directory.is_a_guest(person)) for person in people]
        is_a_member = None if None in are_guests else not any(are_guests)
        only_members_read = is_a_member and (
            asked.direct or await _if_known(self._directory.has_only_full_members(asked.channel))
        )
        place = self._scopes.ids_of(asked.channel, asked.parent)
        standing = Standing(place, is_a_member, bool(only_members_read), asked.direct, login_of(asked))
        return grants(standing, self._config.mcp_servers)

    async def may_join(self, running: Message, person: str) -> bool:
        """Whether another person's request may enter the turn of `running`, or must wait for its own.

        A turn has one person's grants and logins, and spends one person's tokens.
        """
        if self._config.daily_tokens is not None:
            return False
        theirs = replace(running, speaker_id=person, answerers=(), origin=Origin.POST, is_for_a_watch=False)
        return await self.to(theirs) == await self.to(running)
