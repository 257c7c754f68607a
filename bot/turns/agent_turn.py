"""The agent's part of a turn: whatever happens to it, it ends in an answer."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from agent import prompts, spans
from agent.errors import ModelFailed, StorageError
from agent.events import Outcome, Turn
from agent.store import spaces
from agent.store.notes import in_force
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author
from agent.text.lines import storable
from bot import metrics
from bot.background import report
from bot.chat.access import Access
from bot.chat.answer import REBUILD_BUTTON, Answer
from bot.chat.commands import in_terminal
from bot.chat.markdown import plain
from bot.chat.ports import Adapter
from bot.chat.records import Origin
from bot.chat.split import with_fence_closed
from bot.intake.deletions import Aftermath
from bot.intake.recorder import Recorder
from bot.replies.changes import changes_line
from bot.replies.linked_files import with_linked_files
from bot.replies.presenter import Presenter
from bot.replies.taught import what_was_taught
from bot.routines.agenda import TurnAgenda
from bot.routines.nearby import described, described_from_afar, in_other_threads
from bot.routines.runs import Runs, may_stay_quiet, set_in
from bot.routines.timers import Timers
from bot.scope.accounts import account_of
from bot.scope.grants import Granting
from bot.scope.reach import ThreadReach
from bot.scope.rule import Scopes
from bot.scope.spaces import seen_from
from bot.settings import NO_MODEL
from bot.store import followups, inbox, threads
from bot.store.threads import Thread
from bot.store.turns import OpenTurn, Verdict
from bot.turns.faults import surviving
from bot.turns.logins import MOVED_ON, TurnLogins
from bot.turns.questions import asking, question_for, take_decision
from bot.turns.suspects import Running

if TYPE_CHECKING:
    from agent.api import Agent

OUTAGE_SECONDS = 900.0  # for which a turn in chat waits for a model that is down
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


class AgentTurns:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        agent: "Agent | None",
        recorder: Recorder,
        aftermath: Aftermath,
        timers: Timers,
        scopes: Scopes,
        runs: Runs,
        access: Access,
        logins: TurnLogins,
    ) -> None:
        self._logins = logins
        self._access = access
        self._runs = runs
        self._scopes = scopes
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._agent = agent
        self._recorder = recorder
        self._aftermath = aftermath
        self._timers = timers

    async def _seen(self, turn: OpenTurn) -> Stores:
        return await seen_from(self._stores, self._adapter.directory, Thread.begun_by(turn.message), self._scopes)

    async def _as_it_was_seen(self, turn: OpenTurn) -> Stores:
        """What a turn did to the channel's files is shown, even if they have left the scope since."""
        stores = await self._seen(turn)
        if stores.files.spaces.channel:
            return stores
        wider = stores.seen_from(replace(stores.files.spaces, channel=Thread.begun_by(turn.message).channel_space))
        made = await wider.files.of_turn(turn.thread, turn.id)
        return wider if any(spaces.is_shared(version.space) for version in made) else stores

    async def _for_agent(self, turn: OpenTurn, presenter: Presenter, running: Running) -> Turn:
        asked = await self._recorder.described(turn.message)
        assert self._agent is not None
        granting = Granting(self._adapter.directory, self._scopes, self._agent.config)
        owner = replace(turn.message, speaker=asked.speaker, zone=asked.zone)
        author = Author(storable(asked.speaker), asked.id, asked.link, turn.id, asked.speaker_id)
        channel = "" if asked.direct else await self._adapter.channel_name(asked)
        reach, home = ThreadReach(self._adapter, self._stores, self._scopes, asked), Thread.begun_by(asked).home
        may_join = partial(granting.may_join, asked)
        nearby = await in_other_threads(self._database, self._adapter.directory, asked)
        return Turn(
            id=turn.id,
            thread=turn.thread,
            number=partial(threads.number_of, self._database, turn.thread),
            set_in=set_in(turn),
            author=author,
            asker=asked.speaker_id,
            account=await account_of(self._database, asked, channel),
            zone=asked.zone,
            place=prompts.place(self._adapter.platform, channel, is_direct=asked.direct),
            reach=reach,
            grants=partial(granting.to, asked),
            may_join=may_join,
            question_for=partial(question_for, self._adapter, self._stores, self._access, asked),
            has_anothers_answer=bool(asked.answerers),
            answer_id=asked.answer_id,
            spaces=(await self._seen(turn)).files.spaces,
            is_a_persons_own=turn.message.is_a_persons_own,
            channel=home,
            notes=in_force(await self._stores.notes.of_channel(home)),
            earlier=await reach.earlier(),
            emit=presenter.on,
            collect=partial(self._recorder.record, turn.thread, turn, may_join),
            progressed=running.progressed,
            patience=0 if in_terminal(asked) else OUTAGE_SECONDS,
            resting=running.resting,
            agenda=TurnAgenda(self._adapter, self._stores, self._timers, turn, owner),
            scheduled=[(item.turn, described(item)) for item in await followups.waiting(self._database, turn.thread)],
            scheduled_nearby=[(item.turn, described_from_afar(item)) for item in nearby],
        )

    async def answer(self, turn: OpenTurn, presenter: Presenter, running: Running) -> Answer:
        turn.memo.began_at = turn.memo.began_at or time.time()
        if self._agent is None:
            await self._recorder.record(turn.thread, turn)
            return Answer(NO_MODEL, failed=True)
        if instead := await self._runs.instead(turn):
            await self._recorder.record(turn.thread, turn)
            await self._agent.set_aside(await self._for_agent(turn, presenter, running), gently=True)
            return instead
        for_agent, sentence = await self._for_agent(turn, presenter, running), WAS_SET_ASIDE
        try:
            if turn.verdict != Verdict.SET_ASIDE:
                decision = await take_decision(self._database, turn, presenter.notices.append)
                start = await self._logins.before(turn)
                async with running:
                    with spans.agent("threadpad", turn.thread):
                        outcome = await self._agent.run(for_agent, resume=turn.begun, decision=decision)
                turn.memo.untidy = outcome.untidy
                answer = await self._runs.answer(turn, outcome) or _answer(turn, outcome)
                if not (outcome.proposals or outcome.is_cut_short or answer.is_quiet):
                    answer = replace(answer, in_channel=turn.memo.is_for_the_channel)
                answer = await with_linked_files(self._stores.seen_from(for_agent.spaces), turn.message, answer)
                for_a_login = await self._logins.asking(turn, outcome.proposals, start)
                if start.has_moved_on and not for_a_login:
                    presenter.notices.append(MOVED_ON)
                return _asking(turn, outcome, answer, for_a_login)
        except ModelFailed as failure:
            metrics.ERRORS.labels("model").inc()
            if failure.blames_content:
                await self._agent.set_aside(for_agent, gently=True)
            return Answer(_then(presenter.text, str(failure)), failed=True)
        except StorageError:
            raise
        except Exception as error:
            report(error, f"Turn {turn.id}")
            sentence = BROKE
        await self._recorder.record_bare(turn)
        await self._agent.set_aside(for_agent)
        return Answer(_then(presenter.text, sentence), failed=True)

    async def stopped(self, turn: OpenTurn, presenter: Presenter) -> Answer:
        turn.memo.began_at = None  # somebody is there, so nobody needs a ping
        last_asked = await inbox.last_asked(self._database, turn.thread, turn.id) or turn.message.sent_at
        at = math.nextafter(last_asked, math.inf)  # after the stopped requests, and before any that came since
        await self._stores.transcript.add(turn.thread, Entry(f"stop:{turn.id}", Kind.NOTE, "Threadpad", STOP_NOTE, at))
        return Answer(_then(presenter.text, WAS_STOPPED), failed=True)

    async def completed(self, turn: OpenTurn, presenter: Presenter, answer: Answer) -> Answer:
        """With all that stands under the agent's own words."""
        notices = "\n\n".join(map(plain, dict.fromkeys([*turn.memo.notices, *presenter.notices])))
        stores = await self._as_it_was_seen(turn)
        taught, undo = await what_was_taught(stores, turn.message, turn.id)
        stood_in = "" if answer.is_quiet and not (notices or taught) else plain(presenter.stood_in)
        notices = "\n\n".join(filter(None, [notices, taught, stood_in]))
        footer, can_rebuild = await changes_line(stores, turn.id, turn.message)
        return replace(
            answer,
            text=_then(answer.text, notices) if notices else answer.text,
            footer=footer,
            buttons=(*answer.buttons, *([REBUILD_BUTTON] if can_rebuild else []), *undo),
            plan=presenter.plan,
            is_quiet=answer.is_quiet and not notices,
            ping=answer.ping or _ping(turn, failed=answer.failed),
        )

    async def between_turns(self, thread: str) -> None:
        """Record what was not said to the agent, and finish what deletions and purges have begun."""

        async def clean_the_window(a_call_waits: bool) -> None:
            if self._agent:
                with surviving("Cleaning the saved window"):  # the next model call cleans it too
                    await self._agent.drop_deleted(thread, a_call_waits=a_call_waits)
                await self._database.prune(thread)

        await self._recorder.record(thread)
        await self._aftermath.finish(thread, clean_the_window)
        with surviving("Indexing"):  # other threads search this one too
            await self._stores.finder.finish_indexing(thread)

    async def tidy(self, turn: OpenTurn, presenter: Presenter, running: Running) -> None:
        await self._logins.after(turn)
        if self._agent:
            if turn.memo.untidy:
                with surviving("Compacting"), spans.agent("tidying", turn.thread):
                    await self._agent.tidy(await self._for_agent(turn, presenter, running))
            await self._database.prune(turn.thread)
        with surviving("Indexing"):
            await self._stores.finder.finish_all([turn.thread, Thread.begun_by(turn.message).channel_space])


def _ping(turn: OpenTurn, *, failed: bool) -> str:
    if may_stay_quiet(turn):
        return ""
    if turn.message.origin == Origin.TIMER and turn.memo.began_at:
        return "the follow-up that you asked for failed." if failed else "here is the follow-up that you asked for."
    if turn.memo.began_at and time.time() - turn.memo.began_at > LONG_SECONDS:
        return "that did not go as planned." if failed else "this is done."
    return ""


def _answer(turn: OpenTurn, outcome: Outcome) -> Answer:
    answer = Answer(outcome.text, uploads=outcome.uploads)
    return replace(answer, ping=_ping(turn, failed=True)) if outcome.is_cut_short else answer


def _asking(turn: OpenTurn, outcome: Outcome, answer: Answer, for_a_login: Answer | None) -> Answer:
    if not outcome.proposals:
        return answer
    question = for_a_login or asking(turn, outcome.proposals)
    return replace(question, text=_then(answer.text, question.text), uploads=answer.uploads)
