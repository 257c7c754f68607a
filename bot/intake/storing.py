"""What a message changes in its thread, within the transaction that stores it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent.db.database import Transaction
from agent.store.stores import Stores
from agent.store.transcript import Entry
from bot.chat.access import Access
from bot.chat.commands import Invocation
from bot.chat.records import Message, Origin
from bot.intake import awaited, deletions
from bot.intake.rules import Fate, Ruling, rule
from bot.intake.stopping import stop
from bot.routines import alerts
from bot.store import erasure, inbox, loose_ends, threads, turns, unkept
from bot.store.inbox import AGENT, Seen
from bot.store.threads import Thread

_LATE_SECONDS = 10  # a first message that took this long may have replies that we dropped
_A_MOMENT = 0.001


@dataclass
class Effects:
    """What to do in the thread, once its messages are committed."""

    lanes: set[str] = field(default_factory=set)  # that have something new
    stopped: set[int] = field(default_factory=set)  # turns
    waiting: list[Message] = field(default_factory=list)  # to be marked as seen
    refused: list[tuple[Message, str]] = field(default_factory=list)
    title: str | None = None  # if it has changed
    notice: Message | None = None  # for another thread


@dataclass(frozen=True)
class Storing:
    """One transaction on one thread."""

    tx: Transaction
    stores: Stores
    access: Access
    answer_from: float | None  # None for an event, and a time for what is read from history
    listening_since: float
    effects: Effects
    taken: dict[str, Entry]  # for each edit: its message on the record
    left: dict[str, Entry]  # for each that has lost a file: the same, without that
    hides_its_past: bool  # somebody here may not read what was said before the bot was brought in

    @property
    def is_live(self) -> bool:
        return self.answer_from is None

    async def store(self, messages: Sequence[Message], erased: erasure.Erased | None) -> None:
        for message in messages:
            thread = await threads.get(self.tx, message.thread)
            if message.origin == Origin.DELETION:
                if thread:
                    await self._delete(message)
            elif not (erased and erased.covers(message, from_history=not self.is_live)):
                await self._take(message, thread)

    async def _delete(self, deletion: Message) -> None:
        before = await threads.title(self.tx, deletion.thread)
        for gone in (deletion, *await awaited.going_with(self.tx, deletion)):
            if turn := await deletions.delete(self.tx, self.stores, gone):
                self.effects.stopped.add(turn)
        if (title := await threads.title(self.tx, deletion.thread)) != before:
            self.effects.title = title
        self.effects.lanes.add(AGENT)

    async def _take(self, message: Message, thread: Thread | None) -> None:
        taken = len(self.taken[message.id].attached) if message.id in self.taken else 0
        has_lost_a_file = message.id in self.left
        if message.origin == Origin.EDIT and not (message.edited_at or has_lost_a_file):
            return
        ruling = rule(message, thread, self.access, self.answer_from or 0)
        if ruling.refusal:
            if ruling.tried and self.is_live and await unkept.note_refusal(self.tx, message):
                self.effects.refused.append((message, ruling.refusal))
            message = replace(message, attachments=message.attachments[:taken])  # none is fetched, and none is lost
        if ruling.joins:
            thread = await self._join(message)
        if thread is None and alerts.may_be_one(message, is_live=self.is_live):
            await self._take_an_alert(message)
        elif thread is None:
            await self._note_if_it_overtook(message)
        elif ruling.fate == Fate.DROP:
            return
        elif seen := await inbox.seen(self.tx, message):
            await self._take_again(self._as_newest(message, seen) if has_lost_a_file else message, seen, ruling)
        elif not (self.hides_its_past and ruling.fate == Fate.REMEMBER and message.sent_at < thread.joined_at):
            await self._take_new(message, thread, ruling)

    async def _take_an_alert(self, post: Message) -> None:
        if post.sent_at < (self.answer_from or 0) or not self.access.covers(post.channel, post.parent):
            return
        request, notice = await alerts.set_off(self.tx, post)
        if request:
            thread = await self._join(replace(request, sent_at=post.sent_at))
            await self._take_new(post, thread, Ruling(Fate.REMEMBER))
            await self._take_new(request, thread, Ruling(Fate.ANSWER, crowds=True))  # the thread is not its owner's
        self.effects.notice = notice or self.effects.notice

    async def _note_if_it_overtook(self, reply: Message) -> None:
        """A reply can arrive before the mention that it follows, which must then read the thread."""
        is_early = reply.sent_at - reply.thread_at < _LATE_SECONDS
        if is_early and self.is_live and self.access.covers(reply.channel, reply.parent):
            await unkept.note_overtaking(self.tx, reply)

    async def _join(self, message: Message) -> Thread:
        is_fresh = message.sent_at > max(time.time() - _LATE_SECONDS, self.listening_since)
        was_overtaken = await unkept.was_overtaken(self.tx, message.thread)
        is_all_there_is = message.starts_thread and is_fresh and not was_overtaken
        return await threads.add(
            self.tx, replace(Thread.begun_by(message), behind_since=None if is_all_there_is else 0)
        )

    def _as_newest(self, edit: Message, seen: Seen) -> Message:
        """The removal of a file leaves the time of a message's last edit as it was."""
        is_a_late_copy = self.is_live and 0 < edit.edited_at < seen.edited_at - _A_MOMENT * 100
        if is_a_late_copy or edit.edited_at > seen.edited_at:
            return edit
        return replace(edit, edited_at=max(seen.edited_at, edit.sent_at) + _A_MOMENT)

    async def _take_again(self, message: Message, seen: Seen, ruling: Ruling) -> None:
        """A message that is in the inbox already. Only an edit changes it, and asks if it adds the first mention."""
        if message.edited_at <= seen.edited_at:
            return
        if seen.lane != AGENT:  # a command stays as it was given, but for its files
            if left := self.left.get(message.id):
                await self.stores.transcript.put(self.tx, message.thread, left)
                await deletions.edited(self.tx, self.stores, message, self.taken[message.id], left)
                self.effects.lanes.add(AGENT)
            return
        asks = ruling.may_ask and message.mentions_bot and not seen.mentioned
        await inbox.edit(self.tx, seen, message, addressed=bool(seen.addressed or asks))
        await turns.open_next(self.tx, message.thread, AGENT)
        self.effects.lanes.add(AGENT)

    async def _take_new(self, message: Message, thread: Thread, ruling: Ruling) -> None:
        if ruling.invocation and (decision := await awaited.as_a_decision(self.tx, ruling.invocation, message)):
            await self._add(decision, thread, rule(decision, thread, self.access))
        elif (instead := await awaited.heard(self.tx, self.access, message, ruling)) is None:
            await self._add(message, thread, ruling)
        else:
            for said, its_ruling in instead:
                await self._add(said, thread, its_ruling)
            self.effects.lanes |= {loose_ends.LANE, turns.NOTICES}

    async def _add(self, message: Message, thread: Thread, ruling: Ruling) -> None:
        lane = ruling.invocation.command.lane if ruling.invocation else AGENT
        await threads.note_message(self.tx, thread, message.sent_at, crowds=ruling.crowds)
        if ruling.late and ruling.late.command.name == "stop":  # or the work that it was to end would go on
            await self._do_at_once(ruling.late, message)
        if ruling.invocation and await self._do_at_once(ruling.invocation, message):
            return await inbox.add_as_done(self.tx, message, lane)
        may_wait = ruling.fate == Fate.ANSWER and self.is_live and message.is_in_chat and not ruling.joins
        waits = may_wait and await turns.is_open(self.tx, thread.key, AGENT)
        await inbox.add(self.tx, message, lane, addressed=ruling.fate != Fate.REMEMBER, marked=waits)
        if waits:
            self.effects.waiting.append(message)
        elif ruling.fate != Fate.REMEMBER:
            await turns.open_next(self.tx, thread.key, lane)
        self.effects.lanes.add(lane)

    async def _do_at_once(self, invocation: Invocation, message: Message) -> bool:
        """What cannot wait behind other commands. Returns whether nothing is left to say."""
        name, argument = invocation.command.name, invocation.argument.lower()
        if name == "follow" and argument in ("on", "off"):
            await threads.set_follow(self.tx, message.thread, follow=argument == "on")
        if name != "stop":
            return False
        stopped = await stop(self.tx, self.stores, message.thread, message.sent_at)
        self.effects.stopped |= {stopped.turn} if stopped.turn else set()
        self.effects.lanes.update(stopped.lanes)
        return stopped.anything
