"""One turn, from its stored message to its delivered reply. It can be taken up again after any line."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator

from agent.errors import StorageError
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from bot import metrics
from bot.chat.answer import Answer
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Posted
from bot.commands.runner import Commands
from bot.intake.recorder import Recorder
from bot.replies.deliver import deliver
from bot.replies.presenter import Presenter
from bot.store.inbox import AGENT, SET_ASIDE, STOPPED, TRIES, Inbox, OpenTurn
from bot.turns.agent_turn import WAS_SET_ASIDE, AgentWork
from bot.turns.fairness import Shares

log = logging.getLogger(__name__)


class Turns:
    def __init__(
        self, adapter: Adapter, stores: Stores, inbox: Inbox, recorder: Recorder, commands: Commands, work: AgentWork
    ) -> None:
        self._adapter = adapter
        self._stores = stores
        self._inbox = inbox
        self._recorder = recorder
        self._commands = commands
        self._work = work
        self._working: dict[tuple[str, int], asyncio.Task[Answer]] = {}
        self._chores: dict[str, asyncio.Task[object]] = {}
        self._news: dict[str, asyncio.Event] = {}
        self._last_try = asyncio.Lock()
        self._shares = Shares()

    def interrupt(self, thread: str, turn: int) -> None:
        if (task := self._working.get((thread, turn))) and not task.cancelling():
            task.cancel()

    def nudge(self, thread: str) -> None:
        if news := self._news.get(thread):
            news.set()

    async def drain(self, thread: str, lane: str) -> None:
        if lane != AGENT:
            while turn := await self._inbox.current(thread, lane):
                await self._take(turn)
            return
        self._news[thread] = asyncio.Event()
        try:
            while await self._next(thread):
                pass
        finally:
            del self._news[thread]
            if chore := self._chores.pop(thread, None):
                chore.cancel()
                await asyncio.wait([chore])

    async def _next(self, thread: str) -> bool:
        """A chore, such as compacting, runs between turns. A new turn shows that it has begun, then waits."""
        self._news[thread].clear()
        if turn := await self._inbox.current(thread, AGENT):
            await self._take(turn)
        elif chore := self._chores.get(thread):
            news = asyncio.create_task(self._news[thread].wait())
            try:
                await asyncio.wait([chore, news], return_when=asyncio.FIRST_COMPLETED)
            finally:
                news.cancel()
            if chore.done():
                await self._finish_chore(thread)
        elif await self._inbox.unrecorded(thread):
            self._chores[thread] = asyncio.create_task(self._work.between_turns(thread))
        else:
            return False
        return True

    async def _finish_chore(self, thread: str) -> None:
        if chore := self._chores.pop(thread, None):
            await chore

    async def _take(self, turn: OpenTurn) -> None:
        reply = self._adapter.reply(turn.message, turn.memo)
        presenter, answer = Presenter(reply), turn.answer
        if answer is None:
            answer = await self._answer(turn, presenter)
            await self._inbox.answered(turn, answer)
        async with self._shares.to_deliver(turn.message.speaker_id, turn.message.channel):
            files = self._stores.files
            posted = await deliver(answer, turn.message, reply, turn.memo, self._adapter, files, presenter.activities)
        await self._close(turn, answer, posted)
        if turn.lane == AGENT:
            log.info("Turn %s is done", turn.id)
            metrics.TURNS.labels(self._adapter.platform, "failed" if answer.failed else "answered").inc()
            metrics.TURN_SECONDS.labels(self._adapter.platform).observe(max(time.time() - turn.message.sent_at, 0))
            await self._finish_chore(turn.message.thread)
            self._chores[turn.message.thread] = asyncio.create_task(self._work.tidy(turn, presenter))

    async def _answer(self, turn: OpenTurn, presenter: Presenter) -> Answer:
        if turn.lane == AGENT:
            async with presenter:
                return await self._work.completed(turn, presenter, await self._stoppably(turn, presenter))
        if turn.verdict == SET_ASIDE:
            return Answer(WAS_SET_ASIDE, failed=True)
        async with self._shares.to_start(turn.message.speaker_id, turn.lane), self._running(turn):
            return await self._commands.run(turn.message)

    async def _close(self, turn: OpenTurn, answer: Answer, posted: Posted | None) -> None:
        thread = turn.message.thread
        for message_id in await self._inbox.marked(turn):
            with contextlib.suppress(Unavailable, Rejected):
                await self._adapter.mark(thread, message_id, waiting=False)
        async with self._stores.database.transaction(thread) as tx:
            if turn.lane == AGENT:
                posted = posted or Posted(f"reply:{turn.id}")
                entry = Entry(posted.id, Kind.REPLY, "Threadpad", answer.text, link=posted.link, turn=turn.id)
                await self._stores.transcript.put(tx, thread, entry)
            await self._inbox.close(tx, turn)

    @contextlib.asynccontextmanager
    async def _running(self, turn: OpenTurn) -> AsyncIterator[None]:
        """Turns on their last try run one at a time, so that the next crash names its cause."""
        async with self._last_try if turn.crashes >= TRIES - 1 else contextlib.nullcontext():
            await self._inbox.began(turn)
            try:
                yield
            except BaseException:
                with contextlib.suppress(StorageError):
                    await self._inbox.paused(turn)
                raise

    async def _stoppably(self, turn: OpenTurn, presenter: Presenter) -> Answer:
        thread = turn.message.thread

        async def work() -> Answer:
            # Read again now that `interrupt` can reach us, so that no stop falls in between.
            if (await self._inbox.current(thread, AGENT) or turn).verdict == STOPPED:
                raise asyncio.CancelledError
            await self._finish_chore(thread)
            async with self._shares.to_start(turn.message.speaker_id, turn.lane):
                return await self._work.answer(turn, presenter, self._running(turn))

        task = self._working[thread, turn.id] = asyncio.create_task(work())
        try:
            return await task
        except asyncio.CancelledError:
            if (me := asyncio.current_task()) and me.cancelling():
                raise  # the process is shutting down, or has lost the thread
            return await self._work.stopped(turn, presenter)
        finally:
            del self._working[thread, turn.id]
