"""Whether a message is kept and whether it is answered, decided in the transaction that stores it."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent.db.database import Row, Transaction
from agent.store.stores import Stores
from bot.chat.access import Access
from bot.chat.commands import Request, parse
from bot.chat.records import Message
from bot.intake import deletions
from bot.store import approvals
from bot.store.erasure import find_erased
from bot.store.inbox import AGENT, open_next, stop_turn
from bot.store.threads import Thread, find_thread

_LATE_SECONDS = 10  # a first message that took this long may have replies that we dropped


@dataclass
class Stored:
    """What to do, now that it is committed."""

    lanes: set[tuple[str, str]] = field(default_factory=set)
    stopped: set[tuple[str, int]] = field(default_factory=set)
    waiting: list[Message] = field(default_factory=list)  # to be marked as seen
    refused: list[tuple[Message, str]] = field(default_factory=list)


def _crowds(message: Message, thread: Thread) -> bool:
    if message.from_bot or message.direct or message.sent_at < thread.joined_at:
        return False
    return message.speaker_id != thread.starter or (message.mentions_other and not message.mentions_bot)


def _is_for_the_bot(message: Message, thread: Thread) -> bool:
    if message.mentions_bot:
        return True
    if message.sent_at < thread.joined_at and not message.direct:
        return False
    if thread.follow is not None:
        return bool(thread.follow)
    return not (thread.crowded or _crowds(message, thread))


async def _decides(tx: Transaction, request: Request, message: Message) -> bool:
    name, turn = request.command.name, request.argument if message.unseen else ""
    if name not in (approvals.APPROVE, approvals.DENY) or await approvals.refusal(
        tx, message.thread, message.speaker_id, turn, math.inf if turn else message.sent_at
    ):
        return False
    await approvals.settle(tx, message.thread, name)
    return True


async def _is_a_new_attempt(tx: Transaction, message: Message, thread: Thread | None) -> bool:
    """Whether a refused message was meant for the bot, and its speaker has not yet been told."""
    in_a_thread = thread is not None and (parse(message) is not None or _is_for_the_bot(message, thread))
    if message.unseen or not (message.mentions_bot or message.direct or in_a_thread):
        return False
    return bool(
        await tx.rows(
            "INSERT INTO refusals (person, sent_at) VALUES (?, ?) ON CONFLICT (person) "
            "DO UPDATE SET sent_at = excluded.sent_at WHERE refusals.sent_at < excluded.sent_at RETURNING person",
            *(message.speaker_id, message.sent_at),
        )
    )


class Intake:
    def __init__(self, stores: Stores, platform: str, access: Access) -> None:
        self._stores = stores
        self._platform = platform
        self._access = access

    async def store(self, messages: Sequence[Message], *, answer_from: float | None = None) -> Stored:
        """The messages are of one thread. From history, those sent before `answer_from` are only remembered."""
        stored, key = Stored(), messages[0].thread
        async with self._stores.database.transaction(key) as tx:
            erased = await find_erased(tx, key)
            for message in messages:
                thread = await find_thread(tx, key)
                if message.deleted:
                    await self._delete(tx, message, thread, stored)
                elif not (erased and erased.covers(message, from_history=answer_from is not None)):
                    await self._take(tx, message, thread, answer_from, stored)
        return stored

    async def _delete(self, tx: Transaction, deletion: Message, thread: Thread | None, stored: Stored) -> None:
        if thread:
            if turn := await deletions.delete(tx, self._stores, thread, deletion):
                stored.stopped.add((thread.key, turn))
            stored.lanes.add((thread.key, AGENT))

    async def _take(
        self, tx: Transaction, message: Message, thread: Thread | None, answer_from: float | None, stored: Stored
    ) -> None:
        is_event = answer_from is None
        refusal = self._access.refusal(message.speaker_id, message.channel, message.parent, outsider=message.outsider)
        if refusal and not message.from_bot:
            if is_event and await _is_a_new_attempt(tx, message, thread):
                stored.refused.append((message, refusal))
            message = replace(message, attachments=())  # its words are part of the conversation, and that is all
        if refusal and (message.unseen or not self._access.covers(message.channel, message.parent)):
            return
        live = not (refusal or message.from_bot) and message.sent_at >= (answer_from or 0)
        if thread is None and live and (message.mentions_bot or message.direct):
            thread = await self._join(tx, message)
        if thread is None and is_event and message.sent_at - message.thread_at < _LATE_SECONDS:
            await self._note_overtaking(tx, message)
        if thread is None or (message.from_self and message.sent_at >= thread.joined_at):
            return
        known = await tx.rows("SELECT * FROM inbox WHERE thread = ? AND message_id = ?", message.thread, message.id)
        if known:
            await self._again(tx, message, known[0], live, stored)
        else:
            await self._new(tx, message, thread, live, is_event, stored)

    async def _note_overtaking(self, tx: Transaction, reply: Message) -> None:
        """A reply can overtake the mention that it follows, which must then read the thread."""
        await tx.rows(
            "INSERT INTO overtaken (thread, sent_at) VALUES (?, ?) ON CONFLICT DO NOTHING", reply.thread, reply.sent_at
        )

    async def _join(self, tx: Transaction, message: Message) -> Thread:
        fresh = time.time() - message.sent_at < _LATE_SECONDS
        overtaken = await tx.rows("DELETE FROM overtaken WHERE thread = ? RETURNING thread", message.thread)
        complete = message.starts_thread and fresh and not overtaken
        (row,) = await tx.rows(
            "INSERT INTO threads (key, platform, channel, parent, starter, joined_at, active_at, behind_since) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
            *(message.thread, self._platform, message.channel, message.parent, message.speaker_id),
            *(message.edited_at or message.sent_at, message.sent_at, None if complete else 0),
        )
        return Thread(**row)

    async def _new(
        self, tx: Transaction, message: Message, thread: Thread, live: bool, is_event: bool, stored: Stored
    ) -> None:
        in_time = message.mentions_bot or message.direct or message.sent_at >= thread.joined_at
        request = parse(message) if live and in_time else None
        if request and await _decides(tx, request, message):
            # It goes to the agent, whose next turn takes up the waiting call.
            verb = "approved" if request.command.name == approvals.APPROVE else "denied"
            message, request = replace(message, text=f"(I have {verb} the call.)", mentions_bot=True), None
        lane = request.command.lane if request else AGENT
        addressed = bool(request) or (live and _is_for_the_bot(message, thread))
        done = request is not None and await self._at_once(tx, request, message, stored)
        waits = is_event and addressed and lane == AGENT and not message.unseen
        waits = waits and bool(await tx.rows("SELECT 1 FROM turns WHERE thread = ? AND lane = ?", thread.key, lane))
        await tx.rows(
            "INSERT INTO inbox (thread, message_id, speaker_id, sent_at, edited_at, mentioned, lane, addressed, "
            "marked, payload) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(message.thread, message.id, message.speaker_id, message.sent_at, message.edited_at),
            *(
                int(message.mentions_bot),
                lane,
                int(addressed),
                int(waits),
                None if done else message.to_json(),
            ),
        )
        await tx.rows(
            "UPDATE threads SET active_at = ?, crowded = ? WHERE key = ?",
            max(thread.active_at, message.sent_at),
            int(thread.crowded or (request is None and _crowds(message, thread))),
            thread.key,
        )
        if addressed:
            await open_next(tx, message.thread, lane)
        stored.lanes.add((message.thread, lane))
        stored.waiting += [message] if waits else []

    async def _at_once(self, tx: Transaction, request: Request, message: Message, stored: Stored) -> bool:
        """What cannot wait behind other commands. Returns whether nothing is left to say."""
        if request.command.name == "follow" and request.argument.lower() in ("on", "off"):
            follow = int(request.argument.lower() == "on")
            await tx.rows("UPDATE threads SET follow = ? WHERE key = ?", follow, message.thread)
        if request.command.name == "stop" and (turn := await stop_turn(tx, message.thread, message.sent_at)):
            stored.stopped.add((message.thread, turn))
            return True
        return False

    async def _again(self, tx: Transaction, message: Message, row: Row, live: bool, stored: Stored) -> None:
        """A twin, a retry or an edit. Only an edit changes anything."""
        if message.edited_at <= row["edited_at"] or row["lane"] != AGENT:
            return
        addressed = bool(row["addressed"] or (live and message.mentions_bot and not row["mentioned"]))
        await tx.rows(
            "UPDATE inbox SET payload = ?, edited_at = ?, addressed = ?, mentioned = ? WHERE id = ?",
            *(message.to_json(), message.edited_at, int(addressed)),
            *(int(row["mentioned"] or message.mentions_bot), row["id"]),
        )
        await open_next(tx, message.thread, AGENT)
        stored.lanes.add((message.thread, AGENT))
