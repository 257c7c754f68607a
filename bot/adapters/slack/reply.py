"""A reply in Slack. Its first message is a stream where Slack allows one, and the rest are posts.

A stream can only grow. Whenever we cannot be sure that it holds a start of the right text (it
expired, a response was lost, the model began again, we restarted), it is stopped and rewritten.
So is one that is about to expire, or to get a link: Slack would fetch that for a preview, as it does for no edit.

Progress begins a message only while it can hold the calls that the answer will need to finish it.
"""

import contextlib
import math
import time
from dataclasses import replace
from typing import Any

from bot.adapters.slack import blocks, posting
from bot.adapters.slack.api import Method, SlackSaysNo
from bot.adapters.slack.card import Card, ending_of
from bot.adapters.slack.history import replies
from bot.adapters.slack.limits import limit_of
from bot.adapters.slack.links import has_a_link
from bot.adapters.slack.status import WORKING, Rejections, Sessions, Status, at_rest
from bot.adapters.slack.text import defuse, settled
from bot.adapters.slack.workspace import Workspace, place
from bot.chat.budget import Rank, rank, ranked
from bot.chat.errors import NotYet, Unavailable
from bot.chat.memo import ReplyMemo
from bot.chat.parts import Gone, Part, PartedReply
from bot.chat.records import Draft, Message, Posted

_TAG = "threadpad_reply"
_NO_WAY_IN = {
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "thread_not_found",
    "cannot_reply_to_message",
}
_NOT_AS_MARKDOWN = {"invalid_blocks", "msg_blocks_too_long", "msg_blocks_too_many", "msg_too_long"}
STREAM_SECONDS = 240.0  # Slack ends a stream after about five minutes, and draws that as an error
_STREAM_BYTES = 10_000  # it loses what goes much beyond
_CLOCK_SECONDS = 60
_START, _STOP, _UPDATE = map(limit_of, ("chat.startStream", "chat.stopStream", "chat.update"))


def _suits_a_stream(text: str) -> bool:
    return len(text.encode(errors="replace")) <= _STREAM_BYTES and not has_a_link(text)


class SlackReply(PartedReply):
    limit = 11_000
    least_interval = 0.7

    def __init__(
        self, sessions: Sessions, workspace: Workspace, message: Message, memo: ReplyMemo, no_streams: Rejections
    ) -> None:
        super().__init__(memo)
        self._api = sessions.api
        self._budget = sessions.api.budget
        self._workspace = workspace
        self._message = message
        self._channel, self._thread_ts = place(message.thread)
        self._no_streams = no_streams
        self._slack = sessions.api.client
        self._status = Status(sessions, workspace, message, memo)
        self._state = WORKING  # what the session should be left in
        self._team: str | None = None  # the recipient's
        self._will_stream = False
        self._streamed: str | None = None  # what the stream holds, if we are sure
        self._stream_ends = math.inf
        self._card = Card()

    def _written(self, draft: Draft) -> str:
        return defuse(draft.text)

    async def _call(self, method: Method, **arguments: Any) -> dict[str, Any]:
        return await self._api.call(method, patient=True, check=self._memo.check, **arguments)

    async def begin(self) -> None:
        self._progress.may_stream = True  # a command's reply never streams
        await self._status.keep_showing()
        self._team = await self._workspace.team_of(self._message.speaker_id)

    async def show(self, draft: Draft) -> None:
        await self._status.keep_showing()
        draft = replace(draft, text=settled(draft.text))
        if time.monotonic() > self._stream_ends:
            self._streamed = None  # so it is stopped, and goes on as a message that is edited
            self._shown.pop(0, None)
        elif draft == Draft() and (self._status.is_shown or self._slots):
            return
        await self._put(draft, final=False)

    async def finish(self, draft: Draft) -> Posted:
        self._state = at_rest(waits=draft.waits)
        if draft.in_channel and not self._progress.why_not_in_channel:
            self._progress.why_not_in_channel = await posting.why_not(self._api, self._workspace, self._message)
        try:
            first, *_ = await self._put(self._kept_to_the_thread(draft), final=True)
        except SlackSaysNo as rejection:
            if not (draft.in_channel and rejection.code.startswith("restricted_action")):
                raise
            self._progress.why_not_in_channel = "its settings do not let me post there"
            first, *_ = await self._put(self._kept_to_the_thread(draft), final=True)
        await self._status.end(self._state)
        return Posted(first, self._workspace.link(self._message.thread, first))

    def close(self) -> None:
        self._status.close()
        for limit in (_STOP, _UPDATE):
            self._budget.release(limit, self)

    def _afford(self, part: Part, *, is_new: bool) -> None:
        if not is_new:
            return
        if part.number == 0:
            self._will_stream = not part.complete and self._can_hold_a_stream(part)
        try:
            if part.number or not self._will_stream:
                self._budget.check(limit_of("chat.postMessage", self._channel))
            if not part.complete:
                self._budget.hold(_UPDATE, self)  # a stream may have to be rewritten
        except NotYet:
            if part.number == 0:
                self._budget.release(_STOP, self)
            raise

    def _can_hold_a_stream(self, part: Part) -> bool:
        if self._team and self._channel not in self._no_streams and _suits_a_stream(part.draft.text):
            with contextlib.suppress(NotYet):
                self._budget.check(_START)
                self._budget.hold(_STOP, self)
                return True
        self._budget.release(_STOP, self)
        return False

    def _metadata(self, number: int) -> dict[str, Any]:
        receipt = {"receipt": self._progress.receipt} if self._progress.receipt else {}
        return {"event_type": _TAG, "event_payload": {"reply": self._memo.tag, "part": number, **receipt}}

    def _news(self, part: Part) -> tuple[list[dict[str, Any]], Card]:
        """The chunks that bring the stream up to `part`, and the card that it will then show."""
        card = self._card.showing(part.draft)
        if part.complete:
            card = card.closed(self._ending(part.draft))
        chunks = card.since(self._card)
        if text := part.draft.text[len(self._streamed or "") :]:
            chunks.append({"type": "markdown_text", "text": text})
        return chunks, card

    def _ending(self, draft: Draft) -> str:
        return "Still working" if self._state == WORKING else ending_of(draft)

    async def _stop_stream(self, message_id: str, chunks: list[dict[str, Any]], ending: list[blocks.Block]) -> None:
        ends_the_status = self._state != WORKING and not self._status.is_on_its_way
        with ranked(Rank.ANSWER):  # it was held
            await self._call(
                self._slack.chat_stopStream,
                channel=self._channel,
                ts=message_id,
                chunks=chunks or None,
                blocks=ending or None,
                metadata=self._metadata(0),
                # Slack's own choice is "active", which takes the stop button away.
                session_status=self._state if self._progress.has_status else None,
            )
        self._budget.release(_STOP, self)
        if ends_the_status:
            self._status.ended()

    async def _post(self, part: Part) -> str:
        if part.number == 0 and not part.complete and self._will_stream and _suits_a_stream(part.draft.text):
            try:
                return await self._start_stream(part)
            except SlackSaysNo as rejection:
                if rejection.code in _NO_WAY_IN:
                    raise
                self._no_streams.add(self._channel)
        if part.number == 0:
            self._budget.release(_STOP, self)
            self._progress.is_posted = True
        posted = await self._send(
            self._slack.chat_postMessage,
            part,
            thread_ts=self._thread_ts,
            reply_broadcast=part.draft.in_channel or None,
            unfurl_links=False,
            unfurl_media=False,
        )
        return str(posted["ts"])

    async def _start_stream(self, part: Part) -> str:
        self._streamed, self._card = None, Card()
        self._progress.is_posted = False
        chunks, card = self._news(part)
        started = await self._call(
            self._slack.chat_startStream,
            channel=self._channel,
            thread_ts=self._thread_ts,
            recipient_user_id=self._message.speaker_id,
            recipient_team_id=self._team,
            task_display_mode="plan",
            chunks=chunks,
        )
        self._streamed, self._card = part.draft.text, card
        self._stream_ends = time.monotonic() + STREAM_SECONDS
        return str(started["ts"])

    async def _send(self, method: Method, part: Part, **arguments: Any) -> dict[str, Any]:
        arguments.update(channel=self._channel, metadata=self._metadata(part.number))
        if part.draft.mention:
            return await self._call(method, **blocks.mentioning(self._message.speaker_id, part.draft), **arguments)
        try:
            return await self._call(method, **blocks.message(part.draft, complete=part.complete), **arguments)
        except SlackSaysNo as rejection:
            if rejection.code not in _NOT_AS_MARKDOWN:
                raise
        plain = blocks.message(part.draft, complete=part.complete, as_markdown=False)
        return await self._call(method, **plain, **arguments)

    async def _edit(self, message_id: str, part: Part) -> None:
        if part.number == 0 and not self._progress.is_posted:
            if (
                self._streamed is not None
                and part.draft.text.startswith(self._streamed)
                and _suits_a_stream(part.draft.text)
            ):
                with contextlib.suppress(SlackSaysNo):
                    return await self._extend_stream(message_id, part)
            elif self._streamed is not None and not part.complete and self._streamed.startswith(part.draft.text):
                return None  # the model began again, and may well say the same
            self._streamed = None
            with contextlib.suppress(SlackSaysNo):  # it has ended already
                await self._stop_stream(message_id, self._card.closed(self._ending(part.draft)).since(self._card), [])
            self._budget.release(_STOP, self)
            self._progress.is_posted, self._stream_ends = True, math.inf
        try:
            await self._send(self._slack.chat_update, part, ts=message_id)
        except SlackSaysNo as rejection:
            if rejection.code == "streaming_state_conflict":
                self._progress.is_posted = False
                raise Unavailable("the stream is still open") from rejection
            if rejection.code in _NO_WAY_IN or rank() == Rank.PROGRESS:
                raise
            await self._delete(message_id)  # whatever stops us from mending it, the answer must arrive
            raise Gone(str(rejection)) from None

    async def _extend_stream(self, message_id: str, part: Part) -> None:
        chunks, card = self._news(part)
        try:
            if part.complete:
                await self._stop_stream(message_id, chunks, blocks.ending(part.draft))
                self._progress.is_posted, self._stream_ends = True, math.inf
            elif chunks:
                append = self._slack.chat_appendStream
                await self._call(append, channel=self._channel, ts=message_id, chunks=chunks)
        except Unavailable as error:
            if error.unsure:  # so the card may hold the new tasks, which must be closed too
                self._streamed, self._card = None, self._card.showing(part.draft)
            raise
        self._streamed, self._card = part.draft.text, card

    async def _delete(self, message_id: str) -> None:
        with contextlib.suppress(SlackSaysNo):
            await self._call(self._slack.chat_delete, channel=self._channel, ts=message_id)

    async def _find(self, number: int, since: float) -> str | None:
        try:
            tries = 1 if rank() == Rank.PROGRESS else 2
            thread = await replies(self._api, self._channel, self._thread_ts, self._message.sent_at, tries=tries)
        except SlackSaysNo as rejection:
            if rejection.code in _NO_WAY_IN:
                raise
            return None  # we may not look, and twice is better than never
        own = [message for message in thread if self._workspace.is_own(message)]
        for message in own:
            tag = message.get("metadata", {}).get("event_payload") or {}
            if (tag.get("reply"), tag.get("part")) == (self._memo.tag, number):
                return str(message["ts"])
        # A stream has no tag until it is stopped. All our other messages have one, or a file, or buttons.
        for message in reversed(own if number == 0 and self._progress.may_stream else ()):
            finished = any(block.get("type") == "actions" for block in message.get("blocks") or ())
            tagged = message.get("metadata") or message.get("files")
            if not (tagged or finished) and float(message["ts"]) > since - _CLOCK_SECONDS:
                self._progress.is_posted = False
                return str(message["ts"])
        return None
