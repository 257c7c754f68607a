"""A turn that a routine or a watch has started: whether it may run, and what becomes of its answer."""

import contextlib
import time
from dataclasses import replace

from agent.db.database import Reader, Transaction
from agent.errors import Refused
from agent.events import Outcome
from agent.store import reports
from agent.store.content import Content
from agent.store.stores import Stores
from agent.store.transcript import FOLLOW_UP
from agent.store.versions import Author
from agent.text.lines import storable
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.answer import Answer
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import plain
from bot.chat.ports import Adapter
from bot.chat.records import Button
from bot.routines.silence import report_in, unposted
from bot.scope.rule import Scopes
from bot.store import approvals, followups, threads, turns
from bot.store.turns import OpenTurn, Verdict

QUIET = Answer("", is_quiet=True)


def may_stay_quiet(turn: OpenTurn) -> bool:
    """Such a turn shows no progress, pings nobody, and takes in no person's request, which silence would not answer."""
    return turn.message.run_of is not None


def set_in(turn: OpenTurn) -> str:
    """The thread in which the turn's work was asked for. A watch works in other threads than its own."""
    return turn.message.run_of[0] if turn.message.run_of else turn.thread


async def is_for_the_channel(reader: Reader, turn: OpenTurn) -> bool:
    """Whether it does the work of a routine or a follow-up whose reports show there. After a denial it has none."""
    asked = turn.message
    if not (asked.is_unattended or asked.resumes):
        if not ((waiting := await approvals.pending(reader, turn.thread)) and approvals.decision_on(waiting).approved):
            return False
        asked = waiting.asked
    if (key := asked.run_of) is None:
        request = asked.resumes or asked.id
        if not (request.startswith(FOLLOW_UP) and (number := request.removeprefix(FOLLOW_UP)).isdecimal()):
            return False
        key = turn.thread, int(number)
    item = await followups.get(reader, key)
    return bool(item and item.in_channel)


class Runs:
    def __init__(self, adapter: Adapter, stores: Stores, access: Access, scopes: Scopes) -> None:
        self._scopes = scopes
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._access = access

    async def _has_access(self, turn: OpenTurn) -> bool:
        """If the platform will not say, it runs: it has only its place's scope, and the next run asks again."""
        owner = turn.message
        if self._access.refusal(owner.speaker_id, owner.channel, owner.parent):
            return False
        await self._scopes.hear_of_changes()
        with contextlib.suppress(Rejected, Unavailable):
            return await self._adapter.directory.is_in(owner.speaker_id, owner.channel, as_of=owner.sent_at)
        return True

    async def instead(self, turn: OpenTurn) -> Answer | None:
        """The answer, if the model is not to be asked."""
        if turn.message.run_of is None or turn.begun or not turn.message.is_unattended:
            return None
        item = await followups.get(self._database, turn.message.run_of)
        if item is None or (item.has_ended and not turn.message.resumes):  # a last run ends it as it asks
            return QUIET
        if await self._has_access(turn):
            return None
        await followups.close(self._database, *item.key)
        return Answer(f"{item.name} has ended, since {plain(turn.message.speaker)} can no longer use me here.")

    async def answer(self, turn: OpenTurn, outcome: Outcome) -> Answer | None:
        """None unless it is a run's report."""
        if turn.message.run_of is None or outcome.proposals:
            return None
        if outcome.is_cut_short:
            return Answer(outcome.text, uploads=outcome.uploads, failed=True)
        item = await followups.get(self._database, turn.message.run_of)
        if (text := report_in(outcome.text, outcome.last_words, item.note if item else "")) is None:
            said = storable(unposted(outcome.text, outcome.last_words))
            if said and not await self._adapter.directory.shows_its_past(turn.message.channel):
                said = "…"  # whoever lists the routines may not be allowed to read it
            return Answer("", uploads=outcome.uploads, is_quiet=not outcome.uploads, unposted=said)
        if set_in(turn) == turn.thread:
            path, author = reports.path_of(turn.message.run_of[1]), Author("Threadpad", turn.message.id)
            with contextlib.suppress(Refused):  # the chat has it, even if the disk has no room
                await self._stores.files.save(
                    turn.thread,
                    path,
                    Content(text.encode()),
                    author,
                    cause=reports.cause_of(turn.id),
                    action="reported",
                )
        return Answer(text, uploads=outcome.uploads)


async def settled(tx: Transaction, turn: OpenTurn, answer: Answer) -> Answer:
    """In the transaction that stores the answer, so that a failure counts once."""
    if turn.message.run_of is None or not answer.failed:
        return answer
    failed = await turns.verdict_on(tx, turn) != Verdict.STOPPED
    item = await followups.note_run(
        tx, turn.message.run_of, time.time(), "failed" if failed else "stopped", failed=failed
    )
    if item is None or not failed:
        return answer
    answer = replace(answer, text=f"{item.name} failed. {answer.text}")
    if item.failures != followups.MOST_FAILURES or (home := await threads.get(tx, item.thread)) is None:
        return answer
    ping = f"{item.name.lower()} has failed {item.failures} times in a row, so it is paused."
    return replace(answer, ping=ping, ping_buttons=(Button("Resume", Action(Verb.RESUME, home.id, item.number)),))


async def closed(tx: Transaction, turn: OpenTurn, answer: Answer, *, is_posted: bool) -> None:
    """In the transaction that closes the turn: any other run counts once it is known whether people got its answer."""
    if turn.message.run_of and not answer.failed:
        outcome = "nothing to report" if answer.is_quiet else "waits for approval" if answer.calls else "reported"
        outcome = "asked a question" if answer.asking else "waits for a login" if answer.login else outcome
        is_lost = not (is_posted or answer.is_quiet)
        outcome = "reported, but not in the channel" if turn.memo.reply.why_not_in_channel else outcome
        outcome = "could not be posted" if is_lost else outcome
        await followups.note_run(tx, turn.message.run_of, time.time(), outcome, failed=is_lost)
        if answer.unposted:
            await followups.note_unposted(tx, turn.message.run_of, answer.unposted, turn.thread)
