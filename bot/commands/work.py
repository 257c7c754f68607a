"""The work that ended in an answer: its turns, who or what began it, and the questions that it put."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent import prompts
from agent.store.trail import Ending, TrailRow
from agent.store.transcript import Entry
from agent.text.lines import shortened
from bot.chat.markdown import linked
from bot.commands.call import CommandCall
from bot.commands.sources import named
from bot.commands.trail import Asker, askers_of, visible
from bot.store import questions
from bot.store.questions import Awaited, Wait

ASK = "ask"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Work:
    turns: list[int]
    askers: list[Asker]
    questions: list[Wait]
    answers: dict[int, Entry | None]  # that it went on from, by the turn that asked. None has been deleted

    @property
    def messages(self) -> list[Entry]:
        found = [*(asker.request for asker in self.askers), *self.answers.values()]
        return list({entry.number: entry for entry in found if entry}.values())


def _brings_new_work(asker: Asker) -> bool:
    decisions = (prompts.WAS_APPROVED, prompts.WAS_DENIED)
    return asker.request.text not in decisions if asker.request else bool(asker.command)


async def work_of(call: CommandCall, turn: int, earlier: Sequence[TrailRow]) -> Work:
    """The turn, after those that it carries on from.

    Whichever turn comes next takes up a call of `ask`, so only its answer says which one carries on from it.
    Nor does new work carry on from the calls that it denies.
    """
    waits = await questions.with_work(call.database, call.thread)
    resumed_by = {its: wait for wait in waits for its in (wait.answer, wait.resumption_id)}
    taken_up = [row for row in earlier if row.pointers.resumed_in and (row.name != ASK or row.pointers.server)]
    askers, answers, pending = dict[int, list[Asker]](), dict[int, Entry | None](), {turn}
    while pending:
        one = pending.pop()
        askers[one] = await askers_of(call.stores, call.thread, one)
        for wait in filter(None, (resumed_by.get(asker.message_id) for asker in askers[one])):
            pending.add(wait.turn)
            if wait.answer:
                answers[wait.turn] = await call.stores.transcript.get(call.thread, wait.answer)
        its = [row for row in taken_up if one in row.pointers.resumed_in]
        if any(row.ending == Ending.DENIED for row in its) and any(map(_brings_new_work, askers[one][:1])):
            its = []
        for row in its:
            pending |= {row.turn, *(other for other in row.pointers.resumed_in if other < turn)}
        pending -= askers.keys()
    turns = sorted(askers)
    put = [wait for wait in waits if wait.kind == Awaited.ANSWER and wait.turn in askers]
    return Work(turns, [asker for one in turns for asker in askers[one]], put, answers)


def asked_by(call: CommandCall, work: Work) -> str:
    """Whoever approves a call of a run, or answers its question, has not asked for it."""
    askers, sentences = work.askers, []
    if began := next((asker for asker in askers if asker.started_by), None):
        what = call.spelled(began.started_by) if began.command else began.started_by
        post = f", on {linked('this post', began.request.link)}" if began.is_a_watch and began.request else ""
        sentences.append(f"Started by {what}{post}{f', for {named(began.name)}' if began.name else ''}.")
        askers = [asker for asker in askers if asker.request and asker.request.speaker_id]
    first = dict[str, Asker]()
    for asker in (asker for asker in askers if asker.name):
        first.setdefault(asker.id, asker)
    names = [
        linked(visible(shortened(one.name, 60)), one.request.link if one.request else "") for one in first.values()
    ]
    sentences += [f"Asked by {', '.join(names[:_MOST_NAMED])}."] if names else []
    return " ".join(sentences)


def questions_put(work: Work) -> list[str]:
    lines = []
    for wait in work.questions:
        line = f"Asked {named(wait.name)}"
        if wait.turn in work.answers:
            answer = work.answers[wait.turn]
            if answer is None:
                line += ", and went on from an answer that has been deleted"
            elif wait.answer == wait.click_id:
                line += f", and went on from their click on choice {wait.decision}"
            else:
                line += f", and went on from {linked('their answer', answer.link)}"
        lines.append(line)
    return lines
