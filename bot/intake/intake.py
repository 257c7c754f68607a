"""Stores a message as the rules say, in one transaction, and only then acts on it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from agent.errors import StorageError
from agent.store.stores import Stores
from agent.store.transcript import Entry
from bot import metrics
from bot.attachments.receive import Receiver
from bot.background import Background
from bot.chat.access import Access
from bot.chat.budget import Rank, ranked
from bot.chat.errors import NotYet, Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Message, Origin
from bot.intake.screening import Screening
from bot.intake.storing import Effects, Storing
from bot.intake.workers import GetWorkers
from bot.store import erasure, inbox, loose_ends, threads, turns


class Intake:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        access: Access,
        screening: Screening,
        workers: GetWorkers,
        on_gap: Callable[[], None],
    ) -> None:
        self._adapter = adapter
        self._stores = stores
        self._access = access
        self._screening = screening
        self._workers = workers
        self.on_gap = on_gap
        self.listening_since = 0.0  # the end of the last gap: an earlier message may have replies that we never heard
        self._background = Background()
        self._storing: dict[Message, asyncio.Future[bool]] = {}

    async def receive(self, message: Message) -> None:
        """Returns once the message is stored."""
        if twin := self._storing.get(message):  # Slack sends a mention twice
            await asyncio.wait([twin])
            if twin.result():
                return
        is_stored = self._storing[message] = asyncio.get_running_loop().create_future()
        try:
            await self._store([message], None)
            is_stored.set_result(True)
        except StorageError:
            metrics.ERRORS.labels("database").inc()
            self.on_gap()
            raise
        finally:
            self._storing.pop(message, None)
            if not is_stored.done():
                is_stored.set_result(False)

    async def receive_missed(self, messages: Sequence[Message], answer_from: float) -> None:
        """They are of one thread. Those that were sent before `answer_from` are only remembered."""
        await self._store(messages, answer_from)

    async def _without_lost_files(self, edit: Message, known: Entry | None) -> Entry | None:
        """None if it has lost none."""
        if known is None or len(edit.attachments) >= len(known.attached):
            return None
        kept = await Receiver(self._adapter, self._stores).taken(edit, known.attached)
        return replace(known, attached=tuple(filter(None, kept)))

    async def _store(self, messages: Sequence[Message], answer_from: float | None) -> None:
        if not (messages := await self._screening.of(messages, answer_from)):
            return
        thread, effects = messages[0].thread, Effects()
        edited = [await self._stores.transcript.get(thread, m.id) for m in messages if m.origin == Origin.EDIT]
        taken = {entry.message_id: entry for entry in edited if entry}
        left = {m.id: kept for m in messages if (kept := await self._without_lost_files(m, taken.get(m.id)))}
        older = next((m for m in messages if m.channel and (answer_from is not None or m.origin == Origin.EDIT)), None)
        hides = older is not None and not await self._adapter.directory.shows_its_past(older.channel)
        while True:
            async with self._stores.database.transaction(thread, urgent=answer_from is None) as tx:
                erased = await erasure.find_erased(tx, thread)
                if erased is None or erased.clearing is None:
                    since = self.listening_since
                    storing = Storing(tx, self._stores, self._access, answer_from, since, effects, taken, left, hides)
                    await storing.store(messages, erased)
                    break
            if all(
                m.origin == Origin.DELETION or erased.covers(m, from_history=answer_from is not None) for m in messages
            ):
                return  # none would be kept
            await erasure.clear(self._stores, thread)
        for turn in effects.stopped:
            self._workers().interrupt(thread, turn)
        for message in effects.waiting:
            self._if_possible(self._mark(message))
        for message, refusal in effects.refused:
            self._if_possible(self._adapter.whisper(message, refusal))
        if effects.title is not None:
            self._if_possible(self._adapter.retitle(thread, effects.title))
        if effects.notice:
            self._if_possible(self._announce(effects.notice))
        for lane in effects.lanes:
            self._workers().wake(thread, lane)

    def _if_possible(self, courtesy: Awaitable[None]) -> None:
        async def attempt() -> None:
            with contextlib.suppress(Unavailable, Rejected, StorageError):
                await courtesy

        self._background.spawn(attempt())

    async def _announce(self, notice: Message) -> None:
        async with self._stores.database.transaction(notice.thread) as tx:
            if await threads.get(tx, notice.thread):
                await turns.announce(tx, notice)
        self._workers().wake(notice.thread, turns.NOTICES)

    async def _mark(self, message: Message) -> None:
        try:
            with ranked(Rank.PROGRESS):
                await self._adapter.mark(message.thread, message.id, waiting=True)
        except NotYet:
            return await inbox.was_not_marked(self._stores.database, message)
        if not await turns.still_waits(self._stores.database, message):  # its worker was quicker to take the mark off
            async with self._stores.database.transaction(message.thread) as tx:
                await loose_ends.add(tx, message.thread, [message.id])
            self._workers().wake(message.thread, loose_ends.LANE)

    async def close(self) -> None:
        await self._background.close()
