"""The agent's part of a turn: whatever happens to it, it ends in an answer."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.errors import ModelFailed, StorageError
from agent.events import Outcome, Turn
from agent.store.files import Author
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.text.lines import storable
from bot import metrics
from bot.chat.answer import FILES_BUTTON, Answer
from bot.chat.markdown import plain
from bot.chat.ports import Adapter
from bot.chat.records import Message
from bot.chat.split import with_fence_closed
from bot.intake.recorder import Recorder
from bot.replies.changes import changes_line
from bot.replies.presenter import Presenter
from bot.settings import NO_MODEL
from bot.store import approvals
from bot.store.inbox import SET_ASIDE, Inbox, OpenTurn

if TYPE_CHECKING:
    from agent.api import Agent

log = logging.getLogger(__name__)

LONG_SECONDS = 120  # after this long, the asker has probably walked away
WAS_STOPPED = "Stopped. The files are kept."
STOP_NOTE = "People stopped your work on the messages above. Take it up again only if they ask."
WAS_SET_ASIDE = (
    "I crashed each time I worked on this message, so I have set it aside. "
    "The files are kept, and the thread can go on."
)
BROKE = "Something went wrong on my side. Nothing is lost, so please ask again."


def _then(text: str, more: str) -> str:
    return f"{with_fence_closed(text)}\n\n{more}".lstrip("\n")


class AgentWork:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        agent: "Agent | None",
        inbox: Inbox,
        recorder: Recorder,
        schedule: Callable[[Message, float, str, str], Awaitable[int]],
    ) -> None:
        self._adapter = adapter
        self._stores = stores
        self._agent = agent
        self._inbox = inbox
        self._recorder = recorder
        self._schedule = schedule

    async def _for_agent(self, turn: OpenTurn, presenter: Presenter) -> Turn:
        asked = await self._adapter.describe(turn.message)

        async def collect(is_spent: bool) -> None:
            await self._recorder.record(asked.thread, turn, alone=is_spent)

        async def schedule(due_at: float, note: str, cause: str, by: Entry | None) -> int:
            theirs = by and replace(turn.message, speaker_id=by.speaker_id, speaker=by.speaker, zone=by.zone)
            return await self._schedule(theirs or turn.message, due_at, note, cause)

        async def progressed() -> None:
            if turn.crashes:
                await self._inbox.progressed(turn)

        author = Author(storable(asked.speaker), asked.id, asked.link, turn.id)
        return Turn(
            turn.id, asked.thread, author, asked.speaker_id, asked.zone, presenter.on, collect, progressed, schedule
        )

    async def answer(self, turn: OpenTurn, presenter: Presenter, running: AbstractAsyncContextManager[None]) -> Answer:
        if self._agent is None:
            await self._recorder.record(turn.message.thread, turn)
            return Answer(NO_MODEL, failed=True)
        work, sentence = await self._for_agent(turn, presenter), WAS_SET_ASIDE
        try:
            if turn.verdict != SET_ASIDE:
                turn.memo.data.setdefault("began_at", time.time())
                decision = await self._inbox.decision(work.thread)
                if decision and not decision.approved and turn.message.follow_up:
                    presenter.notices.append(approvals.LAPSED)
                async with running:
                    return _answer(turn, await self._agent.run(work, resume=turn.begun, decision=decision))
        except ModelFailed as failure:
            metrics.ERRORS.labels("model").inc()
            if failure.blames_content:
                await self._agent.set_aside(work, gently=True)
            return Answer(_then(presenter.text, str(failure)), failed=True)
        except StorageError:
            raise
        except Exception:
            metrics.ERRORS.labels("internal").inc()
            log.exception("Turn %s failed", turn.id)
            sentence = BROKE
        await self._recorder.record_bare(turn)
        await self._agent.set_aside(work)
        return Answer(_then(presenter.text, sentence), failed=True)

    async def stopped(self, turn: OpenTurn, presenter: Presenter) -> Answer:
        turn.memo.data.pop("began_at", None)  # somebody is there, so nobody needs a nudge
        at = math.nextafter(await self._inbox.last_asked(turn), math.inf)  # above whatever has been asked since
        note = Entry(f"stop:{turn.id}", Kind.NOTE, "Threadpad", STOP_NOTE, at)
        await self._stores.transcript.add(turn.message.thread, note)
        return Answer(_then(presenter.text, WAS_STOPPED), failed=True)

    async def completed(self, turn: OpenTurn, presenter: Presenter, answer: Answer) -> Answer:
        """With all that stands under the agent's own words."""
        notices = "\n\n".join(map(plain, [*turn.memo.data.get("notices", ()), *presenter.notices]))
        nudge = answer.nudge
        if turn.message.follow_up:
            nudge = nudge or "here is the follow-up that you asked for."
        elif time.time() - turn.memo.data.get("began_at", time.time()) > LONG_SECONDS:
            nudge = nudge or ("that did not go as planned." if answer.failed else "this is done.")
        return replace(
            answer,
            text=_then(answer.text, notices) if notices else answer.text,
            footer=await changes_line(self._stores.files, turn.message.thread, turn.id),
            buttons=(FILES_BUTTON,),
            plan=presenter.plan,
            nudge=nudge,
        )

    async def between_turns(self, thread: str) -> None:
        """Record what was not said to the agent, and take deleted messages out of its saved window."""
        await self._recorder.record(thread)
        if deletions := [row for row in await self._inbox.unrecorded(thread) if row.message.deleted]:
            if self._agent:
                await self._agent.drop_deleted(thread)
                await self._stores.database.prune(thread)
            async with self._stores.database.transaction(thread) as tx:
                await self._inbox.recorded(tx, deletions, None)

    async def tidy(self, turn: OpenTurn, presenter: Presenter) -> None:
        if self._agent:
            if turn.memo.data.get("untidy"):
                await self._agent.tidy(await self._for_agent(turn, presenter))
            await self._stores.database.prune(turn.message.thread)


def _answer(turn: OpenTurn, outcome: Outcome) -> Answer:
    turn.memo.data["untidy"] = outcome.untidy
    if not outcome.proposals:
        return Answer(outcome.text, uploads=outcome.shared)
    return Answer(
        _then(outcome.text, approvals.question(outcome.proposals)),
        uploads=outcome.shared,
        calls=tuple(proposal.id for proposal in outcome.proposals),
        nudge="may I go ahead?",
        nudge_buttons=approvals.buttons(turn.id),
    )
