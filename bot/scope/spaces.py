"""Which shared files a thread sees. Like all of the scope, it is worked out at each use."""

import asyncio
import logging

from agent.store import spaces
from agent.store.skills import catalogue, guards
from agent.store.spaces import Spaces
from agent.store.stores import Stores
from bot.chat.budget import Rank, at_most
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Directory
from bot.scope import rule
from bot.store import restores
from bot.store.threads import Thread

log = logging.getLogger(__name__)


async def _teams_open_in(directory: Directory, thread: Thread) -> list[str]:
    """Those whose public channels are in scope there. A DM's one reader is whoever began its thread."""
    if team := await directory.team_of(thread.channel):
        return [team] if await directory.has_only_full_members(thread.channel) else []
    return await directory.teams_of(thread.starter)


async def teams_with_skills(stores: Stores, directory: Directory, thread: Thread) -> list[str]:
    """The spaces of those that are in scope there. The thread sees the first."""
    keys = [spaces.of_team(thread.platform, team) for team in await _teams_open_in(directory, thread)]
    return [key for key in keys if await catalogue.has_any(stores.database, key)]


async def _team(stores: Stores, directory: Directory, thread: Thread, scopes: rule.Scopes) -> str:
    """Until a skill is published, the platform is asked nothing."""
    if not await catalogue.any_is_published(stores.database, thread.platform):
        return ""
    await scopes.hear_of_changes()
    try:
        async with asyncio.timeout(rule.PATIENCE_SECONDS):
            with at_most(Rank.ASKED):
                return next(iter(await teams_with_skills(stores, directory, thread)), "")
    except (Rejected, Unavailable, TimeoutError) as error:
        log.warning("Who is a guest is not known, so the team's skills are left out: %s", error or "it took too long")
        return ""


async def seen_from(stores: Stores, directory: Directory, thread: Thread, scopes: rule.Scopes) -> Stores:
    """The channel's files come from its other threads, so all who read here must be able to look back at those."""
    channel = thread.channel_space
    if restores.hold_on(stores.database, channel) or not await directory.shows_its_past(thread.channel):
        channel = ""
    seen = Spaces(thread.key, channel, await _team(stores, directory, thread, scopes))
    return stores.seen_from(seen, guards.outside_a_turn)
