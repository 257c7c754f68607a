"""A thread is a channel of its own, so a report shows in the channel around it as a copy.

Each message of a copy ends with a link to its original, by which it is found when that is deleted.
"""

import contextlib
from collections.abc import Collection

import discord

from bot.adapters.discord.api import missing, sorted_errors
from bot.adapters.discord.servers import Servers
from bot.chat.errors import Rejected, Unavailable
from bot.chat.records import Message

_NEXT_POSTS = 100  # of the channel, among which a copy is looked for
_NEWEST_POSTS = 5000


def source_line(link: str) -> str:
    return f"-# From {link}"


async def why_not(servers: Servers, asked: Message) -> str:
    """Why a report of this thread may not be in its channel, in the name of this speaker. Nothing if it may."""
    channel = await servers.channel(int(asked.channel))
    if isinstance(channel, discord.Thread):  # only a private one is its own scope
        return "this thread is private"
    if isinstance(channel, discord.ForumChannel):
        return "a forum has no messages outside its posts"
    if lacking := missing(channel.permissions_for(channel.guild.me), "view_channel", "send_messages"):
        return f"I need the {' and '.join(lacking)} permission there"
    owner = await servers.fresh_member(channel.guild, int(asked.speaker_id))
    if not (owner and channel.permissions_for(owner).send_messages):
        return "the person who asked for it may not post there"
    return ""


async def delete_all_of(servers: Servers, thread_id: int, parent_id: int) -> None:
    """The thread is gone, and its messages with it. Its copies are looked for among the channel's newest posts."""
    with contextlib.suppress(Rejected, Unavailable), sorted_errors():
        parent = await servers.channel(parent_id)
        if not isinstance(parent, discord.TextChannel):
            return
        start = source_line(f"https://discord.com/channels/{parent.guild.id}/{thread_id}/")
        posts = parent.history(limit=_NEWEST_POSTS, after=discord.Object(thread_id), oldest_first=False)
        for said in [said async for said in posts]:
            if said.author == servers.client.user and said.content.rpartition("\n")[2].startswith(start):
                await said.delete()


async def delete_those_of(servers: Servers, thread_id: int, deleted: Collection[int]) -> None:
    """One page of the channel may serve for many, as after a bulk deletion."""
    with contextlib.suppress(Rejected, Unavailable), sorted_errors():
        thread = await servers.channel(thread_id) if deleted else None
        if not (isinstance(thread, discord.Thread) and isinstance(thread.parent, discord.TextChannel)):
            return
        lines, read_to = {source_line(f"{thread.jump_url}/{original}") for original in deleted}, 0
        for original in sorted(deleted):
            if original < read_to:
                continue
            posts = [said async for said in thread.parent.history(limit=_NEXT_POSTS, after=discord.Object(original))]
            for said in posts:
                if said.author == servers.client.user and said.content.rpartition("\n")[2] in lines:
                    await said.delete()
            if len(posts) < _NEXT_POSTS:
                return
            read_to = posts[_NEXT_POSTS // 2].id
