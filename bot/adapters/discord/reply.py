"""A reply in Discord: messages of up to 2,000 characters, streamed by editing them.

A message cannot be tagged. A repeated post is made harmless by its nonce for a few minutes, and
after that it is recognised by its text and by the message that it answers.
"""

import contextlib
import hashlib
import math
import time
from dataclasses import replace
from typing import Any

import discord

from bot.adapters.discord import copies, views
from bot.adapters.discord.api import (
    GLOBAL_LIMIT,
    HAS_A_THREAD,
    UNKNOWN_CHANNEL,
    UNKNOWN_MESSAGE,
    DiscordSaysNo,
    fill_in,
    id_of,
    missing,
    snowflake,
    sorted_errors,
)
from bot.adapters.discord.servers import Servers
from bot.adapters.discord.tables import legible
from bot.chat.budget import Rank, at_most, ranked
from bot.chat.errors import Rejected, Unavailable
from bot.chat.memo import Progress, ReplyMemo
from bot.chat.parts import Gone, Part, PartedReply
from bot.chat.records import Draft, Message, Origin, Posted

_MOST = 2000
_TYPING_SECONDS = 8  # Discord shows it for ten
_CLOCK_SECONDS = 60


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:25]


def _gist(post: discord.Message) -> str:
    titles = [embed.title for embed in post.embeds if embed.title]
    return next(filter(str.strip, [post.clean_content, *titles, post.author.display_name]), "")


class DiscordReply(PartedReply):
    limit = 1650  # the rest is for the lines under it
    least_interval = 1.2  # a channel takes five edits in five seconds

    def __init__(self, servers: Servers, message: Message, memo: ReplyMemo) -> None:
        super().__init__(memo)
        self._servers = servers
        self._message = message
        self._typed_at = -math.inf

    @property
    def _channel(self) -> discord.PartialMessageable:
        assert self._progress.channel is not None
        return self._servers.client.get_partial_messageable(self._progress.channel)

    def _written(self, draft: Draft) -> str:
        plan = "\n".join(views.plain(item.line, 200) for item in draft.plan)
        return "\n\n".join(filter(None, [plan, legible(draft.text)]))

    async def _find_a_place(self) -> None:
        """The thread, opened if need be. Where that is not allowed, the channel, with a note on why."""
        if self._progress.channel is not None:
            return
        place = id_of(self._message.thread)
        is_first = self._message.is_top_level or self._message.origin == Origin.ALERT
        if not is_first and not self._message.is_in_chat:
            place = await self._servers.place_of(self._message)
        elif is_first and not self._message.parent and (problem := await self._open_the_thread()):
            place = int(self._message.channel)
            self._progress.why_no_thread = f"I cannot open a thread, so each mention starts afresh: {problem}."
        self._progress.channel = place

    async def _open_the_thread(self) -> str:
        """Returns why that cannot be done, and else nothing."""
        channel = await self._servers.channel(int(self._message.channel))
        permissions = channel.permissions_for(channel.guild.me)
        if lacking := missing(permissions, "create_public_threads", "send_messages_in_threads"):
            return f"I need the {' and '.join(lacking)} permission here"
        first = channel.get_partial_message(id_of(self._message.thread))
        try:
            with sorted_errors():
                words = _gist(await first.fetch()) if self._message.origin == Origin.ALERT else self._message.text
                await first.create_thread(name=" ".join(words.split())[:95] or "Files")
        except DiscordSaysNo as rejection:
            if rejection.code == UNKNOWN_MESSAGE and self._message.origin == Origin.ALERT:
                raise  # its app has taken it back
            return "" if rejection.code == HAS_A_THREAD else str(rejection)
        return ""

    async def begin(self) -> None:
        with at_most(Rank.ASKED):  # the answer needs it, but not yet
            await self._find_a_place()

    async def show(self, draft: Draft) -> None:
        await self.begin()
        if draft != Draft() or self._slots:
            await self._put(draft, final=False)
            return
        if time.monotonic() - self._typed_at > _TYPING_SECONDS:
            with ranked(Rank.PROGRESS), sorted_errors():
                self._servers.budget.check(GLOBAL_LIMIT)
                self._typed_at = time.monotonic()
                await self._channel.typing()
        raise Unavailable("there is nothing to show yet")  # so that we are asked again, and keep typing

    def close(self) -> None:
        """It holds no call, since Discord's limit is free again in a second."""

    def _afford(self, part: Part, *, is_new: bool) -> None:
        self._servers.budget.check(GLOBAL_LIMIT)

    async def finish(self, draft: Draft) -> Posted:
        await self._find_a_place()
        draft = replace(draft, text="\n\n".join(filter(None, [draft.text, self._progress.why_no_thread])))
        ids = await self._put(self._kept_to_the_thread(draft), final=True)
        is_in_a_thread = self._channel.id == id_of(self._message.thread) and not self._message.direct
        if draft.in_channel and is_in_a_thread and not self._progress.why_not_in_channel:
            self._progress.why_not_in_channel = await self._copy(draft, ids)
            await self._put(self._kept_to_the_thread(draft), final=True)
        home = self._message.link.rsplit("/", 2)[0]
        return Posted(ids[0], f"{home}/{self._channel.id}/{ids[0]}")

    async def _copy(self, draft: Draft, ids: list[str]) -> str:
        """To the thread's channel. Returns why that cannot be done, and else nothing."""
        try:
            if why := await copies.why_not(self._servers, self._message):
                return why
            thread = await self._servers.channel(self._channel.id)
            self._progress.copy = self._progress.copy or Progress(channel=int(self._message.channel))
            memo = replace(self._memo, tag=f"{self._memo.tag}-copy", progress=self._progress.copy)
            copy = _Copy(self._servers, self._message, memo, [f"{thread.jump_url}/{original}" for original in ids])
            await copy._put(Draft(draft.text, plan=draft.plan, footer=draft.footer), final=True)
        except Rejected as rejection:
            return str(rejection)
        return ""

    def _mentioned(self, draft: Draft) -> tuple[str, ...]:
        return (draft.people or (self._message.speaker_id,)) if draft.mention else ()

    def _content(self, part: Part) -> str:
        under = [part.draft.footer] if part.complete else [activity.line for activity in part.draft.activities[-3:]]
        lines = [f"-# {views.plain(line, 330 // len(under) - 5)}" for line in under if line]
        asker = "".join(f"<@{person}> " for person in self._mentioned(part.draft))
        return "\n".join([asker + part.draft.text.rstrip(), *lines]).strip()[:_MOST] or "…"

    def _fields(self, part: Part) -> dict[str, Any]:
        draft = part.draft
        view = views.view(draft.buttons, self._progress.receipt, open_a_file=draft.choices)
        return {"content": self._content(part), "view": view}

    def _answers(self, number: int) -> int | None:
        """The message that this part is a reply to. The first message of a thread is not in it."""
        in_the_thread = self._message.id != str(self._channel.id) and self._message.is_in_chat
        return int(self._message.id) if number == 0 and in_the_thread else None

    async def _post(self, part: Part) -> str:
        fields = self._fields(part)
        self._slots[part.number].digests.append(_digest(fields["content"]))
        await self._memo.save()
        await self._memo.check()
        if part.number == 0 and self._message.placeholder:  # a slash command's "thinking…", which lasts 15 minutes
            application, thinking, token = self._message.placeholder.split(":", 2)
            with contextlib.suppress(DiscordSaysNo), sorted_errors():
                return await fill_in(self._servers.client, int(application), token, thinking, **fields)
        if answered := self._answers(part.number):
            fields["reference"] = discord.MessageReference(
                message_id=answered, channel_id=self._channel.id, fail_if_not_exists=False
            )
        if part.draft.mention:
            people = [discord.Object(int(person)) for person in self._mentioned(part.draft)]
            fields["allowed_mentions"] = discord.AllowedMentions(users=people)
        nonce = _digest(f"{self._memo.tag}:{part.number}:{self._progress.deletions}")
        with sorted_errors():
            posted = await self._channel.send(**fields, nonce=nonce, suppress_embeds=True)
            if _digest(posted.content) != _digest(fields["content"]):  # the nonce brought back an earlier try
                await posted.edit(**self._fields(part), suppress=True)
        return str(posted.id)

    async def _edit(self, message_id: str, part: Part) -> None:
        await self._memo.check()
        try:
            with sorted_errors():
                await self._channel.get_partial_message(int(message_id)).edit(**self._fields(part))
        except DiscordSaysNo as rejection:
            if rejection.code == UNKNOWN_CHANNEL:
                raise
            if rejection.code != UNKNOWN_MESSAGE:  # such as a thread that was archived during a long turn
                await self._delete(message_id)
            self._progress.deletions += 1
            raise Gone(str(rejection)) from None

    async def _delete(self, message_id: str) -> None:
        await self._memo.check()
        with contextlib.suppress(DiscordSaysNo), sorted_errors():
            await self._channel.get_partial_message(int(message_id)).delete()

    async def _find(self, number: int, since: float) -> str | None:
        after = max(snowflake(since - _CLOCK_SECONDS).id, int(self._message.id) if self._message.is_in_chat else 0)
        taken = {slot.id for slot in self._slots}
        with contextlib.suppress(DiscordSaysNo), sorted_errors():
            async for said in self._channel.history(after=discord.Object(after), limit=None):
                answers = said.reference.message_id if said.reference else None
                ours = said.author == self._servers.client.user and answers in (self._answers(number), None)
                if ours and str(said.id) not in taken and _digest(said.content) in self._slots[number].digests:
                    return str(said.id)
        return None


class _Copy(DiscordReply):
    """The same parts, without the buttons, which act on the thread that they are in."""

    def __init__(self, servers: Servers, message: Message, memo: ReplyMemo, originals: list[str]) -> None:
        super().__init__(servers, replace(message, placeholder=""), memo)
        self._originals = originals

    def _content(self, part: Part) -> str:
        source = copies.source_line(self._originals[part.number])
        return f"{super()._content(part)[: _MOST - len(source) - 1]}\n{source}"

    def _answers(self, number: int) -> int | None:
        return None
