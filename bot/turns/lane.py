"""Working through one lane of a thread, a turn at a time. A turn can be taken up again after any line."""

import asyncio
import contextlib
import itertools
import logging
import time
from dataclasses import replace

from agent.bounds.slots import NOBODY, is_awaited, working_for
from agent.db.fence import check_claim
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from bot import metrics
from bot.chat.answer import FILES_BUTTON, Answer
from bot.chat.budget import Errand, Rank, ranked
from bot.chat.errors import Rejected, Unavailable
from bot.chat.history import Receipt
from bot.chat.ports import Adapter, Reply
from bot.chat.records import Origin, Posted
from bot.commands.runner import Commands
from bot.intake.backfill import Backfill
from bot.intake.workers import GetWorkers
from bot.replies.deliver import send_files, send_reply
from bot.replies.presenter import Presenter
from bot.routines import runs
from bot.routines.timers import Timers
from bot.store import followups, inbox, loose_ends, turns
from bot.store.inbox import AGENT
from bot.store.turns import OpenTurn, Verdict
from bot.turns import held, questions
from bot.turns.agent_turn import BROKE, WAS_SET_ASIDE, AgentTurns
from bot.turns.fairness import Fairness
from bot.turns.faults import surviving
from bot.turns.signs import Signs
from bot.turns.suspects import Running, Suspects

log = logging.getLogger(__name__)

CANNOT_SHOW = "I have an answer, but a fault on my side keeps me from showing it. The files are kept."


def _rank_of(turn: OpenTurn) -> Rank:
    return Rank.ROUTINE if turn.message.can_wait else Rank.ANSWER


def _plainer(answer: Answer) -> list[Answer]:
    """Each leaves out more of what may be at fault."""
    bare = Answer(answer.text, buttons=(FILES_BUTTON,), failed=answer.failed)
    if answer.asking:  # its person can still type an answer
        bare = replace(bare, asking=answer.asking, approver=answer.approver, ping=answer.ping)
    in_channel = [replace(bare, in_channel=True)] if answer.in_channel else []
    return [*in_channel, bare, Answer(CANNOT_SHOW, buttons=(FILES_BUTTON,), failed=True)]


class Lanes:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        commands: Commands,
        agent: AgentTurns,
        timers: Timers,
        backfill: Backfill,
        workers: GetWorkers,
    ) -> None:
        self._workers = workers
        self._backfill = backfill
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._commands = commands
        self._agent = agent
        self._timers = timers
        self._working: dict[tuple[str, int], asyncio.Task[Answer]] = {}
        self._chores: dict[str, asyncio.Task[None]] = {}
        self._news: dict[str, asyncio.Event] = {}
        self._errands: dict[str, tuple[Errand, asyncio.Event]] = {}  # of the agent's last turn, and its `is_awaited`
        self._signs = Signs(adapter, stores.database)
        self._suspects = Suspects()
        self._fairness = Fairness()

    def interrupt(self, thread: str, turn: int) -> None:
        if (task := self._working.get((thread, turn))) and not task.cancelling():
            task.cancel()

    def notice_news(self, thread: str) -> None:
        """A worker that waits for a chore looks for a new turn."""
        if news := self._news.get(thread):
            news.set()

    def hurry(self, thread: str) -> None:
        """A person's request waits for the thread's last turn, or its chore. That may be a run's."""
        if thread in self._errands:
            errand, awaited = self._errands[thread]
            errand.rank = Rank.ANSWER
            awaited.set()

    async def drain(self, thread: str, lane: str) -> None:
        """Until the lane has nothing left."""
        if lane == followups.LANE:
            working_for.set(NOBODY)
            is_a_reminder = await self._timers.is_a_follow_up_due(thread)  # which is for a time that a person chose
            async with contextlib.nullcontext() if is_a_reminder else self._fairness.to_set_off():
                with ranked(Rank.ROUTINE):
                    await self._backfill.before_work(thread, None)
                    await self._timers.fire_due(thread)
        elif lane == loose_ends.LANE:
            await self._signs.tie_up(thread)
        elif lane == AGENT:
            await self._drain_the_agents(thread)
        else:
            while await self._take_the_next(thread, lane):
                pass

    async def _take_the_next(self, thread: str, lane: str) -> bool:
        """Returns whether there was one. After a gap, the chat may show that the open one is answered already."""
        if (turn := await turns.current(self._database, thread, lane)) is None:
            return False
        notices = list[str]()
        with ranked(_rank_of(turn)) as errand:
            if lane == AGENT:
                if not turn.message.can_wait:
                    self.hurry(thread)
                is_awaited.set(awaited := asyncio.Event())
                self._errands[thread] = errand, awaited
            if await self._backfill.before_work(thread, notices.append if lane == AGENT else None):
                turn = await turns.current(self._database, thread, lane)
                await check_claim(self._database)  # which an erasure has ended
                if turn is None:
                    return False
            errand.rank = _rank_of(turn)
            working_for.set(NOBODY if turn.message.can_wait else turn.message.speaker_id)
            turn.memo.notices += notices
            with contextlib.closing(self._adapter.reply(turn.message, turn.reply_memo)) as reply:
                await self._take(turn, reply)
        return True

    async def _drain_the_agents(self, thread: str) -> None:
        """A chore, such as compacting, runs between turns. A new turn shows that it has begun, and then waits."""
        finder, news = self._stores.finder, asyncio.Event()
        self._news[thread] = news
        try:
            for step in itertools.count():
                news.clear()
                if await self._take_the_next(thread, AGENT):
                    continue
                if thread in self._chores:
                    await self._wait_for_chore_or(news, thread)
                    continue
                rows = await inbox.unrecorded(self._database, thread)
                if any(row.message.origin == Origin.DELETION for row in rows):  # which may have closed a question
                    self._workers().wake(thread, loose_ends.LANE)
                if rows or (not step and await finder.is_behind(thread)):
                    self._chores[thread] = asyncio.create_task(self._agent.between_turns(thread))
                else:
                    return
        finally:
            del self._news[thread]
            self._errands.pop(thread, None)
            if chore := self._chores.pop(thread, None):
                chore.cancel()
                await asyncio.wait([chore])

    async def _wait_for_chore_or(self, news: asyncio.Event, thread: str) -> None:
        chore, hearing = self._chores[thread], asyncio.create_task(news.wait())
        try:
            await asyncio.wait([chore, hearing], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hearing.cancel()
        if chore.done():
            await self._finish_chore(thread)

    async def _finish_chore(self, thread: str) -> None:
        if chore := self._chores.pop(thread, None):
            await chore

    async def _take(self, turn: OpenTurn, reply: Reply) -> None:
        """Answer, deliver, close. Whatever fault of ours comes up in one of these, the turn ends."""
        presenter = Presenter(reply)
        if is_to_be_answered := turn.lane == AGENT and turn.answer is None:
            turn.memo.is_for_the_channel = await runs.is_for_the_channel(self._database, turn)
        # Slack shows a message in the channel only if it is posted so, and until the end it may prove a failure.
        shows_progress = is_to_be_answered and not (runs.may_stay_quiet(turn) or turn.memo.is_for_the_channel)
        async with presenter if shows_progress else contextlib.nullcontext():
            answer = turn.answer or await self._answer(turn, presenter)
            with surviving("Uploading"):
                if answer.uploads and turn.message.origin == Origin.ALERT:
                    with contextlib.suppress(Rejected, Unavailable):
                        await reply.begin()  # which opens the post's thread, where that must be done
                await send_files(self._adapter, self._stores, turn, answer)
        async with self._fairness.to_deliver(turn.message.channel):
            posted = await self._deliver(turn, answer, reply, presenter)
        await self._close(turn, answer, posted)
        if turn.lane == AGENT:
            log.info("Turn %s is done", turn.id)
            metrics.TURNS.labels(self._adapter.platform, "failed" if answer.failed else "answered").inc()
            metrics.TURN_SECONDS.labels(self._adapter.platform).observe(max(time.time() - turn.message.sent_at, 0))
            await self._finish_chore(turn.thread)
            self._chores[turn.thread] = asyncio.create_task(
                self._agent.tidy(turn, presenter, Running(self._suspects, turn))
            )

    async def _answer(self, turn: OpenTurn, presenter: Presenter) -> Answer:
        """Get the answer, and store it."""
        answer = Answer(BROKE, failed=True)
        with surviving(f"Turn {turn.id}"):
            if turn.lane == AGENT:
                answer = replace(await self._ask_the_agent(turn, presenter), buttons=(FILES_BUTTON,))
                answer = await self._agent.completed(turn, presenter, answer)  # if this fails, the bare one stands
            elif turn.lane == turns.NOTICES:
                answer = Answer(turn.message.text)
            else:
                answer = await self._run_the_command(turn)
        with surviving("Storing the answer"):
            async with self._database.transaction(turn.thread, small=True) as tx:
                answer = await runs.settled(tx, turn, answer)
                await turns.set_answer(tx, turn, answer)
                if turn.lane == AGENT:
                    had_waited = await questions.note_waits(tx, turn, answer)
                    turn.memo.reply.has_status |= had_waited or bool(answer.calls)  # the status says whether one waits
        return answer

    async def _run_the_command(self, turn: OpenTurn) -> Answer:
        if turn.verdict == Verdict.SET_ASIDE:
            return Answer(WAS_SET_ASIDE, failed=True)
        if (note := await held.on_a_command(self._stores, turn.message)) == held.NOT_RUN:
            return Answer(note, failed=True)
        async with self._fairness.to_start(turn.lane), Running(self._suspects, turn):
            answer = await self._commands.run(turn.message)
        return replace(answer, text=f"{answer.text}\n\n{note}") if note else answer

    async def _ask_the_agent(self, turn: OpenTurn, presenter: Presenter) -> Answer:
        """In a task of its own, which a stop cancels."""

        async def work() -> Answer:
            # Read again now that `interrupt` can reach us, so that no stop falls in between.
            now = await turns.current(self._database, turn.thread, AGENT) or turn
            if now.verdict == Verdict.STOPPED:
                raise asyncio.CancelledError
            await self._finish_chore(turn.thread)
            _, awaited = self._errands[turn.thread]
            presenter.notices += await held.before_the_agent(self._stores, self._workers, turn, awaited)
            async with self._fairness.to_start(turn.lane):
                return await self._agent.answer(turn, presenter, Running(self._suspects, turn))

        task = self._working[turn.thread, turn.id] = asyncio.create_task(work())
        try:
            return await task
        except asyncio.CancelledError:
            if (me := asyncio.current_task()) and me.cancelling():
                raise  # the process is shutting down, or has lost the thread
            return await self._agent.stopped(turn, presenter)
        finally:
            del self._working[turn.thread, turn.id]

    async def _deliver(self, turn: OpenTurn, answer: Answer, reply: Reply, presenter: Presenter) -> Posted | None:
        """The whole answer, or else its text alone, or else a sentence."""
        through = turn.message.sent_at
        if turn.lane == AGENT:
            through = await inbox.answered_through(self._database, turn.thread, turn.id)
        turn.memo.reply.receipt = Receipt(turn.message.id, through, answer.deed).encoded()
        with surviving("Delivering the answer"):
            return await send_reply(self._adapter, reply, turn, answer, presenter.activities)
        for plainer in _plainer(answer):
            if answer.in_channel and not plainer.in_channel:
                turn.memo.reply.why_not_in_channel = "there was a fault on my side"
            with surviving("Delivering a plainer answer"):
                return await send_reply(self._adapter, reply, turn, plainer)
        return None

    async def _close(self, turn: OpenTurn, answer: Answer, posted: Posted | None) -> None:
        left = await self._signs.take_off(turn)

        async def close(entry: Entry | None) -> None:
            async with self._database.transaction(turn.thread, small=True) as tx:
                if entry:
                    await self._stores.transcript.put(tx, turn.thread, entry)
                await runs.closed(tx, turn, answer, is_posted=posted is not None)
                await loose_ends.add(tx, turn.thread, left)
                if answer.asking:
                    await questions.note_post(tx, turn)
                if answer.for_the_agent and await turns.verdict_on(tx, turn) is None:
                    await turns.hand_to_the_agent(tx, turn.message, answer.for_the_agent)
                await turns.close(tx, turn)
            if answer.for_the_agent:
                self._workers().wake(turn.thread, AGENT)
            if left or answer.asking:
                self._workers().wake(turn.thread, loose_ends.LANE)

        if turn.lane == AGENT and not answer.is_quiet:
            known_as = posted or Posted(f"reply:{turn.id}")
            with surviving("Recording the reply"):
                return await close(
                    Entry(known_as.id, Kind.REPLY, "Threadpad", answer.text, link=known_as.link, turn=turn.id)
                )
        await close(None)
