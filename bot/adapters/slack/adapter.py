"""Slack, as the core sees it."""

import asyncio
import contextlib
import re
import time
import weakref
from collections.abc import AsyncIterator, Mapping
from typing import Any

from bot.adapters.slack import blocks, clips, content, files, history, posting, rereading
from bot.adapters.slack.api import SlackApi, SlackSaysNo
from bot.adapters.slack.directory import SlackDirectory
from bot.adapters.slack.limits import limit_of
from bot.adapters.slack.reply import SlackReply
from bot.adapters.slack.status import Rejections, Sessions, at_rest
from bot.adapters.slack.workspace import Workspace, place
from bot.chat.budget import Rank, rank, ranked
from bot.chat.errors import Unavailable
from bot.chat.history import History
from bot.chat.memo import ReplyMemo
from bot.chat.ports import IsRead, Reply
from bot.chat.records import Attachment, Message, Screen, Sender

PREVIEW_SECONDS = 2.5
_CHANNEL_NAME = re.compile(r"#(?!\d+\b)[\w-]+")
_TRIES = 4
_TRIES_IN_A_SCAN = 2  # which comes back to it later
_OLDER_POSTS = 5000  # of a channel, whose threads are looked at for new replies


def _tries() -> int:
    return _TRIES if rank() < Rank.ROUTINE else _TRIES_IN_A_SCAN


class SlackAdapter:
    platform = "slack"
    hears_all = False
    rest_seconds = 3.0

    def __init__(self, api: SlackApi, workspace: Workspace) -> None:
        self.installation = f"slack:{workspace.team}"
        self._api = api
        self._workspace = workspace
        self.directory = SlackDirectory(api, workspace)
        self._sessions, self._no_streams = Sessions(api), Rejections()
        self._marking: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._last_pong: float | None = None  # set in Socket Mode; over HTTP we hear for as long as we run

    @property
    def heard_at(self) -> float:
        return time.time() if self._last_pong is None else self._last_pong

    @property
    def has_reads_to_spare(self) -> bool:
        with ranked(Rank.ROUTINE):
            return not self._api.budget.wait_for(limit_of("conversations.replies"))

    def ponged(self, at: float) -> None:
        self._last_pong = at

    def serves(self, thread: str) -> bool:
        return thread.startswith(f"{self.installation}:")

    def reply(self, message: Message, memo: ReplyMemo) -> Reply:
        return SlackReply(self._sessions, self._workspace, message, memo, self._no_streams)

    async def why_not_in_channel(self, asked: Message) -> str:
        return await posting.why_not(self._api, self._workspace, asked)

    async def has_a_thread(self, asked: Message) -> bool:
        return True

    async def standing_of(self, person: str, asked: Message) -> Sender:
        return Sender.OUTSIDER if await self._workspace.is_outsider(person, None, True) else Sender.MEMBER

    async def describe(self, message: Message) -> Message:
        if content.awaits_a_preview(message):
            # Slack adds a linked message in an edit of its own. The recorder sees that, and reads this one again.
            await asyncio.sleep(min(message.sent_at + PREVIEW_SECONDS - time.time(), PREVIEW_SECONDS))
        message = await clips.with_transcripts(self._api, self._workspace, message)
        return await self._workspace.describe(message, self.directory.may_name)

    async def channel_name(self, message: Message) -> str:
        return await self._workspace.own_channel_name(message.channel)

    async def _messages(self, channel: str, events: list[dict[str, Any]]) -> list[Message]:
        messages = [await self._workspace.message(channel, event, may_be_shared=True) for event in events]
        return sorted(filter(None, messages), key=lambda message: message.sent_at)

    async def history(self, thread: str, after: float) -> list[Message]:
        events = await history.replies(self._api, *place(thread), after, tries=_tries())
        return await self._messages(place(thread)[0], events)

    async def reread(self, thread: str, home: str, held: Mapping[str, str]) -> History:
        channel, ts = place(thread)
        tries, events = _tries(), None
        try:
            events = await history.replies(self._api, channel, ts, 0, tries=tries)
        except SlackSaysNo as rejection:
            if rejection.code != "thread_not_found":
                raise
        once = list({event["ts"]: event for event in events or ()}.values())  # each page has the first message
        return History(
            await self._messages(channel, once),
            await rereading.own_replies(self._workspace, channel, once),
            await rereading.deleted(self._api, thread, events, held, tries=tries),
        )

    async def channels(self) -> dict[str, float]:
        listed = await history.channels(self._api, tries=_TRIES)
        await self._workspace.ids.look_for_moves(listed)
        return {self._workspace.ids.first(channel["id"]): 0 for channel in listed}

    async def missed(self, channel: str, after: float, is_read_anyway: IsRead) -> AsyncIterator[Message]:
        events = await history.posts(self._api, channel, after, tries=_TRIES_IN_A_SCAN)
        answered = {event["ts"] for event in events if event.get("reply_count")}
        failure = None
        for message in sorted(await self._messages(channel, events), key=lambda post: post.id in answered):
            if message.id in answered and await is_read_anyway(message.thread):
                continue
            try:  # a channel's history leaves out replies, and a mention may be among them
                thread = await self.history(message.thread, 0) if message.id in answered else []
            except SlackSaysNo:
                continue  # it has gone meanwhile
            except Unavailable as error:
                failure = error
                continue
            for found in thread or [message]:
                yield found
        if failure:
            raise failure

    async def missed_further_back(self, channel: str, after: float) -> AsyncIterator[Message]:
        latest, tries = f"{after:.6f}", _TRIES_IN_A_SCAN
        for post in await history.before(self._api, channel, latest, _OLDER_POSTS, tries=tries):
            found = await self._messages(channel, [post]) if float(post.get("edited", {}).get("ts", 0)) > after else []
            if float(post.get("latest_reply", 0)) > after:
                with contextlib.suppress(SlackSaysNo):  # it has gone meanwhile
                    found = await self.history(self._workspace.key(channel, post["ts"]), after)
            for message in found:
                yield message

    async def mark(self, thread: str, message_id: str, *, waiting: bool) -> None:
        async with self._marking.setdefault(message_id, asyncio.Lock()):  # never remove before it is added
            method = self._api.client.reactions_add if waiting else self._api.client.reactions_remove
            await self._api.call(method, channel=place(thread)[0], timestamp=message_id, name="eyes")

    async def end_status(self, thread: str, *, waits: bool) -> None:
        await self._sessions.set_status(thread, at_rest(waits=waits))

    async def retitle(self, thread: str, title: str) -> None:
        channel, ts = place(thread)
        title = _CHANNEL_NAME.sub("#channel", title)  # a guest may read it one day
        rename = self._api.client.agents_sessions_rename
        await self._api.call(rename, channel_id=channel, thread_ts=ts, title=blocks.session_title(title))

    async def download(self, attachment: Attachment, most: int) -> bytes:
        return await files.download(self._api, attachment, most)

    async def upload(self, asked: Message, name: str, data: bytes) -> None:
        await files.upload(self._api, *place(asked.thread), name, data)

    async def is_admin(self, message: Message) -> bool:
        person = await self._workspace.look_up(message.speaker_id)  # a remembered one may be stale
        return person.admin and not person.outsider

    async def _post_to_the_speaker(self, message: Message, **content: Any) -> None:
        channel, ts = place(message.thread)
        thread_ts = None if ts == message.id else ts  # in a thread that has no replies, nobody would see it
        post = self._api.client.chat_postEphemeral
        await self._api.call(post, channel=channel, thread_ts=thread_ts, user=message.speaker_id, **content)

    async def whisper(self, message: Message, text: str) -> None:
        await self._post_to_the_speaker(message, text=text)

    async def show(self, message: Message, screen: Screen) -> None:
        await self._post_to_the_speaker(message, text=screen.title, blocks=blocks.screen(screen))

    async def send_dm(self, person: str, text: str, link: str) -> str:
        try:
            direct = (await self._api.call(self._api.client.conversations_open, users=person))["channel"]["id"]
        except SlackSaysNo as rejection:
            if not rejection.lacks_a_permission:
                raise
            direct = person  # an app from an older manifest cannot open a DM, but can post to a person's id
        post, words = self._api.client.chat_postMessage, blocks.with_a_link(text, link)
        await self._api.call(post, patient=True, channel=direct, unfurl_links=False, unfurl_media=False, **words)
        return ""
