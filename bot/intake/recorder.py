"""From the inbox to the record: names are looked up and attachments fetched here, after the acknowledgement."""

import asyncio
import logging
import weakref
from collections.abc import Sequence
from dataclasses import replace

from agent import prompts
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from bot.attachments.receive import Received, Receiver
from bot.chat.ports import Adapter
from bot.chat.records import Message
from bot.intake.backfill import Gaps
from bot.store.inbox import AGENT, Inbox, OpenTurn, Waiting
from bot.store.threads import title_of

log = logging.getLogger(__name__)

_BATCH = 100


class Recorder:
    def __init__(self, adapter: Adapter, stores: Stores, inbox: Inbox, gaps: Gaps) -> None:
        self._adapter = adapter
        self._stores = stores
        self._inbox = inbox
        self._gaps = gaps
        self._receiver = Receiver(adapter, stores.files)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def _waiting(self, thread: str) -> list[Waiting]:
        return [row for row in await self._inbox.unrecorded(thread) if not row.message.deleted]

    async def record(self, thread: str, turn: OpenTurn | None = None, *, alone: bool = False) -> None:
        """Record what waits. Requests are left, unless `turn` takes them: if `alone`, only its asker's."""
        while not await self._try_to_record(thread, turn, alone):
            pass

    async def _try_to_record(self, thread: str, turn: OpenTurn | None, alone: bool) -> bool:
        async with self._locks.setdefault(thread, asyncio.Lock()):
            # Read first: if a gap came before one of these rows, the check that follows sees it.
            rows = await self._waiting(thread)
            if await self._gaps.catch_up(
                thread, turn.memo.data.setdefault("notices", []).append if turn else log.warning
            ):
                rows = await self._waiting(thread)
            if turn and await self._gaps.fill_in([row.message for row in rows]):
                newest = rows[-1].message.sent_at  # what has come since may have overtaken another in its turn
                rows = [row for row in await self._waiting(thread) if row.message.sent_at <= newest]
            if turn is None:
                current = await self._inbox.current(thread, AGENT)
                theirs = (None, current.id if current else None)
                rows = [row for row in rows if not (row.addressed and row.turn in theirs)]
            else:  # a follow-up gets a turn of its own, whose reply mentions its asker
                rows = [row for row in rows if not row.message.follow_up or row.turn is not None]
                if alone:
                    rows = [r for r in rows if not r.addressed or r.message.speaker_id == turn.message.speaker_id]
            batches = [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
            return all([await self._write(thread, batch, turn) for batch in batches])

    async def record_bare(self, turn: OpenTurn) -> None:
        """Record a turn's own first message without touching its attachments, which may be what kills it."""
        thread = turn.message.thread
        rows = [row for row in await self._waiting(thread) if row.turn == turn.id]
        await self._write(thread, [replace(r, message=replace(r.message, attachments=())) for r in rows], turn)

    async def attach(self, message: Message) -> list[Received]:
        """The files that came with a command."""
        received = await self._receiver.receive(message)
        await self._stores.transcript.add(message.thread, _entry(replace(message, text=""), Kind.ASIDE, received))
        return received

    async def _write(self, thread: str, rows: Sequence[Waiting], turn: OpenTurn | None) -> bool:
        """Returns False if a row changed meanwhile, and was left to be read again."""
        entries = []
        for row in rows:
            message = await self._adapter.describe(row.message)
            received = await self._receiver.receive(message)
            if turn and (problems := [item.problem for item in received if item.problem]):
                turn.memo.data["notices"] = list(dict.fromkeys([*turn.memo.data.get("notices", []), *problems]))
                await turn.memo.save()
            entries.append(_entry(message, Kind.REQUEST if row.addressed else Kind.ASIDE, received))
        async with self._stores.database.transaction(thread) as tx:
            unchanged = await self._inbox.unchanged(tx, rows)
            entries = [entry for row, entry in zip(rows, entries, strict=True) if row.id in unchanged]
            for entry in entries:
                await self._stores.transcript.put(tx, thread, entry)
            await self._inbox.recorded(tx, [row for row in rows if row.id in unchanged], turn.id if turn else None)
            if asked := next((entry.text for entry in entries if entry.kind == Kind.REQUEST), None):
                await tx.rows("UPDATE threads SET title = ? WHERE key = ? AND title = ''", title_of(asked), thread)
        return len(entries) == len(rows)


def _entry(message: Message, kind: Kind, received: Sequence[Received]) -> Entry:
    quotes = [prompts.quotation(quote.author, quote.link, quote.text) for quote in message.quotes]
    return Entry(
        message_id=message.id,
        kind=kind,
        speaker=message.speaker,
        text="\n\n".join(filter(None, [message.text, *quotes])),
        sent_at=message.sent_at,
        speaker_id="" if message.follow_up else message.speaker_id,
        zone=message.zone,
        link=message.link,
        attached=tuple(item.version.id if item.version else item.problem for item in received),
    )
