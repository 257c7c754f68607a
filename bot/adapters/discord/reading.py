"""Reading a channel or a thread, in a bounded number of calls. Whatever is left out is stated.

A private thread is a place of its own, so reading its channel neither opens nor counts it.
"""

import contextlib
from typing import Any

import discord

from bot.adapters.discord.api import DiscordSaysNo, snowflake, sorted_errors
from bot.adapters.discord.servers import Servers
from bot.chat import places
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Chat, Mark
from bot.chat.records import Message

ARCHIVED_THREADS = 99  # Discord lists a hundred in one call


def _emoji(reaction: discord.Reaction) -> str:
    return reaction.emoji if isinstance(reaction.emoji, str) else f":{reaction.emoji.name}:"


def _may_have_news(thread: discord.Thread, since: float) -> bool:
    last = thread.last_message_id
    return last is None or discord.utils.snowflake_time(last).timestamp() >= since


class Reading:
    def __init__(self, servers: Servers, since: float, until: float) -> None:
        self._servers = servers
        self._since = since
        self._until = until
        self._chat = Chat()

    async def _newest(self, channel: Any, most: int, cut: str) -> list[discord.Message]:
        """Oldest first."""
        found = []
        with sorted_errors():
            async for said in channel.history(limit=most + 1, before=snowflake(self._until)):
                if said.created_at.timestamp() < self._since:
                    break
                found.append(said)
        self._chat.cuts += [cut] if found[most:] else []
        return found[:most][::-1]

    async def _said(self, found: list[discord.Message]) -> list[Message]:
        for said in found:
            counts = {_emoji(reaction): reaction.count - reaction.me for reaction in said.reactions}
            self._chat.marks[str(said.id)] = places.reactions(counts)
        return [message for said in found if (message := await self._servers.message(said))]

    async def _replies(self, thread: Any) -> list[Message]:
        return await self._said(await self._newest(thread, places.MOST_REPLIES, places.NEWEST_REPLIES))

    async def _opening(self, thread: Any) -> list[Message]:
        """The message that a thread hangs from, if any. A forum's post is the first message inside its thread."""
        with contextlib.suppress(DiscordSaysNo), sorted_errors():
            parent = await self._servers.channel(thread.parent_id) if isinstance(thread, discord.Thread) else None
            if isinstance(parent, discord.TextChannel):
                return await self._said([await parent.fetch_message(thread.id)])
            if isinstance(parent, discord.ForumChannel) and self._began_earlier(thread):
                return await self._said([await thread.fetch_message(thread.id)])
        return []

    def _began_earlier(self, thread: Any) -> bool:
        return discord.utils.snowflake_time(thread.id).timestamp() < self._since

    async def thread(self, thread: Any) -> Chat:
        self._chat.threads.append([*await self._opening(thread), *await self._replies(thread)])
        return self._chat

    async def _archived(self, channel: discord.TextChannel | discord.ForumChannel) -> list[discord.Thread]:
        """A thread may be back in the archive an hour after its last message."""
        found = []
        try:
            with sorted_errors():
                async for thread in channel.archived_threads(limit=ARCHIVED_THREADS + 1):  # the last one comes first
                    if thread.archive_timestamp.timestamp() < self._since:
                        break
                    found.append(thread)
        except (Rejected, Unavailable):
            self._chat.cuts.append("Archived threads could not be listed, so their new messages may be missing.")
        if found[ARCHIVED_THREADS:]:
            oldest = found[ARCHIVED_THREADS - 1].archive_timestamp
            self._chat.cuts.append(f"Threads that were archived before {oldest:%Y-%m-%d %H:%M} UTC were not checked.")
        return found[:ARCHIVED_THREADS]

    async def _active(self, channel: Any) -> dict[int, discord.Thread]:
        if not isinstance(channel, (discord.TextChannel, discord.ForumChannel)):
            return {}
        listed = [*await self._archived(channel), *channel.threads]
        return {each.id: each for each in listed if not each.is_private() and _may_have_news(each, self._since)}

    async def _add_by_itself(self, thread: discord.Thread) -> None:
        """It hangs from an older post, or from none."""
        if replies := await self._replies(thread):
            self._chat.threads.append(said := [*await self._opening(thread), *replies])
            self._chat.mark(said[0].id, Mark("In the thread {}", (thread.name,)))
            if self._began_earlier(thread):
                self._chat.mark(said[0].id, places.OLDER)

    async def channel(self, channel: Any, *, with_replies: bool) -> Chat:
        chat, is_a_forum = self._chat, isinstance(channel, discord.ForumChannel)
        posts = [] if is_a_forum else await self._newest(channel, places.MOST_POSTS, places.NEWEST_POSTS)
        active = await self._active(channel) if with_replies or is_a_forum else {}
        last = {post.id: post.id for post in posts if post.flags.has_thread or post.thread}
        last |= {thread.id: thread.last_message_id or thread.id for thread in active.values()}
        most = places.MOST_THREADS if with_replies or is_a_forum else 0
        opened = sorted(last, key=last.__getitem__, reverse=True)[:most]
        for post in posts:
            said = await self._said([post])
            if post.id in opened:
                with contextlib.suppress(DiscordSaysNo):  # it has gone meanwhile
                    said += await self._replies(active.get(post.id) or await self._servers.channel(post.id))
            elif post.id in last:
                chat.mark(str(post.id), places.UNREAD)
            chat.threads.append(said)
        for thread_id in set(opened) - {post.id for post in posts}:
            await self._add_by_itself(active[thread_id])
        chat.threads = sorted(filter(None, chat.threads), key=lambda thread: thread[0].sent_at)
        chat.cuts += places.unread_threads(len(last) - len(opened))
        return chat
