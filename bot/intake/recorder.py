"""From the inbox to the record: names are looked up and attachments fetched here, after the acknowledgement."""

import asyncio
import contextlib
import logging
import weakref
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from agent import prompts
from agent.db.database import Reader
from agent.store import transcript
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.text import paths
from bot.attachments.receive import Item, Overtaken, Received, Receiver, Void
from bot.background import report
from bot.chat.access import Access
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Message, Origin, Sender
from bot.intake import clips, deletions
from bot.intake.backfill import Backfill
from bot.routines.runs import may_stay_quiet
from bot.store import inbox, threads, turns
from bot.store.inbox import AGENT, Waiting
from bot.store.turns import OpenTurn

log = logging.getLogger(__name__)

_BATCH = 100

MayJoin = Callable[[str], Awaitable[bool]]  # whether another person's request may join the turn


class Recorder:
    def __init__(self, adapter: Adapter, stores: Stores, backfill: Backfill, access: Access, void: Void | None) -> None:
        self._access = access
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._backfill = backfill
        self._receiver = Receiver(adapter, stores, void)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def record(self, thread: str, turn: OpenTurn | None = None, may_join: MayJoin | None = None) -> None:
        """Record what waits. Requests are left, unless `turn` takes them: its asker's, and those that `may_join`."""
        is_recorded = False
        while not is_recorded:  # a message may be edited while it is being read
            async with self._locks.setdefault(thread, asyncio.Lock()):
                rows = await self._in_order(thread, turn)
                taken = await (_taken_by(turn, rows, may_join) if turn else self._without_requests(thread, rows))
                rows = _without_later_answers(taken, rows)
                batches = [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
                is_recorded = all([await self._write(thread, batch, turn) for batch in batches])

    async def record_bare(self, turn: OpenTurn) -> None:
        """Record a turn's own first message without touching its attachments, which may be what kills it."""
        rows = [row for row in await self._waiting(turn.thread) if row.turn == turn.id]
        await self._write(turn.thread, rows, turn, is_bare=True)

    async def attach(self, message: Message) -> list[Received]:
        """The files that came with a command."""
        with contextlib.suppress(Overtaken):
            check = partial(_check, message)
            received = [await self._receiver.receive(message, file, check) for file in message.attachments]
            entry = _entry(message.wordless(), Kind.ASIDE, [each.item for each in received])
            async with self._database.transaction(message.thread) as tx:
                await check(tx)
                await self._stores.transcript.put(tx, message.thread, entry)
            return received
        return []

    async def _waiting(self, thread: str) -> list[Waiting]:
        return [row for row in await inbox.unrecorded(self._database, thread) if row.message.origin != Origin.DELETION]

    async def _in_order(self, thread: str, turn: OpenTurn | None) -> list[Waiting]:
        """What waits, with whatever was missed before it."""
        rows = await self._waiting(thread)  # first: if a gap came before one of these, the check that follows sees it
        if await self._backfill.read_missed(thread, turn.memo.notices.append if turn else log.warning):
            rows = await self._waiting(thread)
        if turn and await self._backfill.read_overtaken([row.message for row in rows]):
            newest = rows[-1].message.sent_at  # what has come since may have overtaken another in its turn
            rows = [row for row in await self._waiting(thread) if row.message.sent_at <= newest]
        return rows

    async def _without_requests(self, thread: str, rows: list[Waiting]) -> list[Waiting]:
        """A request is left for the turn that is open, or for the next. One whose turn has ended is not."""
        current = await turns.current(self._database, thread, AGENT)
        yet_to_be_answered = (None, inbox.CALLED_OFF, current.id if current else None)
        return [row for row in rows if not (row.addressed and row.turn in yet_to_be_answered)]

    async def described(self, message: Message) -> Message:
        try:
            return await self._adapter.describe(message)
        except Exception as error:  # or it would stand in the way of every later message
            report(error, "Reading a message")
            return replace(message, speaker=message.speaker or message.speaker_id)

    async def _attached(self, message: Message, known: Sequence[Item], turn: OpenTurn | None) -> list[Item]:
        items, problems = list[Item](), list[str]()
        for file, item in zip(message.attachments, await self._receiver.taken(message, known), strict=True):
            if item is None:
                if self._is_refused(message):  # an edit of theirs keeps what was taken while they were allowed
                    continue
                received = await self._receiver.receive(message, file, partial(_check, message))
                item, problems = received.item, [*problems, *filter(None, [received.problem])]
            items.append(item)
        if turn and problems:
            await _check(message, self._database)  # a download fails when its message is deleted, which needs no notice
            turn.memo.notices += problems
            await turn.save_memo()
        return items

    async def _question_of(self, answer: Message) -> Entry | None:
        reply = await transcript.reply_of(self._database, answer.thread, answer.question) if answer.question else None
        return await self._stores.transcript.get(answer.thread, reply) if reply else None

    def _is_refused(self, message: Message) -> bool:
        refusal = self._access.refusal(message.speaker_id, message.channel, message.parent, message.sender)
        return bool(refusal) and not message.is_from_a_bot

    async def _write(
        self, thread: str, rows: Sequence[Waiting], turn: OpenTurn | None, *, is_bare: bool = False
    ) -> bool:
        """Returns False if a row changed meanwhile, and was left to be read again."""
        entries: dict[int, tuple[Entry | None, Entry]] = {}  # as each is on the record, and as it is to be
        for row in rows:
            if not is_bare and clips.is_waited_for(row, rows, turn):
                message = await clips.heard(row.message, self.described, self._database)
            else:
                message = await self.described(row.message)
            may_be_known = message.attachments or message.edited_at
            known = await self._stores.transcript.get(thread, message.id) if may_be_known else None
            attached: Sequence[Item] = known.attached if known else ()
            with contextlib.suppress(Overtaken):
                if not is_bare:
                    attached = await self._attached(message, attached, turn)
                kind = Kind.REQUEST if row.addressed else Kind.ASIDE
                entries[row.id] = known, _entry(message, kind, attached, await self._question_of(message))
        has_edits = any(row.message.origin == Origin.EDIT for row in rows)
        title = await threads.title(self._database, thread) if has_edits else ""
        async with self._database.transaction(thread, small=len(rows) == 1 and not has_edits) as tx:
            ids = await inbox.unchanged(tx, rows)
            unchanged = [row for row in rows if row.id in ids]
            for row in unchanged:
                known, entry = entries[row.id]
                await self._stores.transcript.put(tx, thread, entry)
                if row.message.edited_at:
                    await deletions.edited(tx, self._stores, row.message, known, entry)
            await inbox.recorded(tx, unchanged, turn.id if turn else None)
        if title and (new_title := await threads.title(self._database, thread)) != title:
            with contextlib.suppress(Rejected, Unavailable):
                await self._adapter.retitle(thread, new_title)
        return len(unchanged) == len(rows)


async def _taken_by(turn: OpenTurn, rows: list[Waiting], may_join: MayJoin | None) -> list[Waiting]:
    # A follow-up gets a turn of its own, whose reply mentions its asker.
    rows = [row for row in clips.without_later_clips(rows) if not row.message.is_unattended or row.turn is not None]
    rows = [row for row in rows if not (row.addressed and row.message.only_resumes) or row.turn is not None]
    if may_stay_quiet(turn):
        return [row for row in rows if not row.addressed or row.turn is not None]
    others = {row.message.speaker_id for row in rows if row.addressed} - {turn.message.speaker_id}
    waiting = {person for person in others if not (may_join and await may_join(person))}
    return [row for row in rows if not row.addressed or row.turn is not None or row.message.speaker_id not in waiting]


def _without_later_answers(taken: list[Waiting], rows: list[Waiting]) -> list[Waiting]:
    """An answer is left for the turn that it resumes, and so is what its speaker has added to it."""
    ids, speakers, kept = {row.id for row in taken}, set(), []
    answers = {row.message.answer_id for row in rows if row.id not in ids}
    for row in taken:
        if row.message.id in answers:
            speakers.add(row.message.speaker_id)
        if row.addressed or row.message.speaker_id not in speakers:
            kept.append(row)
    return kept


async def _check(message: Message, reader: Reader) -> None:
    if await deletions.is_overtaken(reader, message):
        raise Overtaken


def _entry(message: Message, kind: Kind, attached: Sequence[Item], question: Entry | None = None) -> Entry:
    quotes = [prompts.quotation(quote.author, quote.link, quote.text) for quote in message.quotes]
    if message.choice:  # the model's own words, so an address in them is none that a person wrote
        quotes.append(prompts.CHOSEN.format(number=message.choice[0], choice=prompts.material(message.choice[1])))
    if question:  # which may have left the window, or be one of several. Its words would outlast its deletion
        quotes.append(f"(This answers your earlier question in {paths.history_path(question.number)}.)")
    is_an_alert = message.sender == Sender.BOT and message.is_top_level and message.text
    return Entry(
        message_id=message.id,
        kind=kind,
        speaker=message.speaker,
        text="\n\n".join(filter(None, [prompts.material(message.text) if is_an_alert else message.text, *quotes])),
        sent_at=message.sent_at,
        speaker_id=message.speaker_id if message.is_a_persons_own else "",
        zone=message.zone,
        link=message.link,
        attached=tuple(attached),
        title=message.title,
    )
