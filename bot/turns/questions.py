"""A turn that ends in a question to one person, and the next turn, which takes up the calls that waited."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from agent.db.database import Database, Transaction
from agent.errors import Refused
from agent.events import Decision, Proposal, Question
from agent.store.stores import Stores
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.answer import Answer, Asking
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import plain
from bot.chat.ports import Adapter
from bot.chat.records import Button, Draft, Message
from bot.chat.split import with_fence_closed
from bot.intake import awaited
from bot.routines.agenda import people_named
from bot.store import approvals, loose_ends, questions, turns
from bot.store.questions import CLOSED, TYPED, Awaited, Wait
from bot.store.turns import OpenTurn, Verdict
from bot.turns.approvals import asking_for_approval, decision_on_approval

_LABEL_BYTES = 120  # in UTF-16. Slack's 75 characters must also hold what defuses a ping
_THE_ASKER = ("", "me", "you", "user", "the user", "asker", "the asker")  # as models call them
_ONLY_BUTTONS = "There is no thread here, so only a click reaches me."


async def question_for(
    adapter: Adapter, stores: Stores, access: Access, asked: Message, name: str, has_choices: bool
) -> Question:
    """To the person of that name, or else to the asker. Raises Refused if their answer could not arrive."""
    question = Question(person=asked.speaker_id, name=asked.speaker)
    try:
        if name.removeprefix("@").casefold() not in (*_THE_ASKER, asked.speaker.casefold() if asked.direct else ""):
            (member,) = await people_named(adapter.directory, stores, asked, [name])
            question = Question(person=member.id, name=member.names[0])
            if access.refusal(member.id, asked.channel, asked.parent, await adapter.standing_of(member.id, asked)):
                raise Refused(f"{question.name} may not use me here, so nothing was asked. Ask another person.")
        if await adapter.has_a_thread(asked):
            return question
    except (Rejected, Unavailable) as error:
        raise Refused(f"That person cannot be looked up just now, so nothing was asked: {error}.") from None
    if not has_choices:
        raise Refused("There is no thread here, so only a click reaches you. Nothing was asked. Give choices.")
    return replace(question, why=_ONLY_BUTTONS)


def _label(number: int, choice: str) -> str:
    """The reply lists each choice whole, under the same number."""
    data = choice.encode("utf-16-le")
    return choice if len(data) <= _LABEL_BYTES else f"{number}. {data[:_LABEL_BYTES].decode('utf-16-le', 'ignore')}…"


def asking(turn: OpenTurn, proposals: Sequence[Proposal]) -> Answer:
    """A question goes before a call that needs approval, since the answer may change that call."""
    if (call := next((call for call in proposals if call.question.text), None)) is None:
        return asking_for_approval(turn, proposals)
    question = call.question
    choices = list(enumerate(question.choices, 1))
    listed = "\n".join(f"{number}. {plain(choice)}" for number, choice in choices)
    how = question.why or ("Choose, or reply here." if choices else "Reply here.")
    return Answer(
        "\n\n".join(filter(None, [with_fence_closed(question.text), listed])),
        asking=Asking(call.id, question.name, tuple(question.choices)),
        approver=question.person,
        ping=f"this question is for you. {how}",
        ping_buttons=tuple(Button(_label(n, choice), Action(Verb.CHOOSE, turn.id, n)) for n, choice in choices),
    )


def as_settled(wait: Wait) -> Draft:
    """What takes the place of the buttons."""
    words, footer = "no longer needs to answer.", ""
    if wait.decision == TYPED:
        words = "has answered."
    elif wait.decision and wait.decision != CLOSED:
        words, footer = "has chosen:", f"✓ {wait.choices[int(wait.decision) - 1]}"
    return Draft(words, mention=True, people=(wait.person,), footer=footer, only_edits=True)


async def take_decision(database: Database, turn: OpenTurn, tell: Callable[[str], None]) -> Decision | None:
    """On the calls at which the last turn stopped, if any. Whatever starts this turn, they wait no longer."""
    if (waiting := await questions.holding_up(database, turn.thread)) is None:
        return None
    if waiting.kind == Awaited.LOGIN:
        return Decision(waiting.calls, approved=turn.message.id == waiting.resumption_id)
    if waiting.kind == Awaited.APPROVAL:
        return await decision_on_approval(database, turn, tell)
    return Decision(waiting.calls, approved=bool(turn.message.resumes))


async def note_waits(tx: Transaction, turn: OpenTurn, answer: Answer) -> bool:
    """In the transaction that stores the answer. Returns whether a call had waited for approval."""
    earlier = await questions.holding_up(tx, turn.thread)
    if had_waited := bool(earlier and earlier.kind == Awaited.APPROVAL):
        await approvals.drop(tx, turn.thread)
    elif earlier:
        await questions.let_go(tx, earlier)
    asked = replace(turn.message.wordless(), sent_at=time.time(), placeholder="")
    if answer.calls:
        asked = replace(asked, speaker_id=answer.approver, speaker="", zone="") if answer.approver else asked
        await questions.add(tx, Wait(turn.id, Awaited.APPROVAL, asked, answer.calls, to_notify=turn.memo.to_notify))
    if question := answer.asking:
        for wait in await questions.unanswered(tx, turn.thread):
            if asked.run_of and (wait.asked.run_of, wait.person) == (asked.run_of, answer.approver):
                await awaited.settle(tx, wait, CLOSED)  # or a routine's questions would pile up
        wait = Wait(turn.id, Awaited.ANSWER, asked, (question.call,), person=answer.approver, name=question.name)
        decision = CLOSED if await turns.verdict_on(tx, turn) == Verdict.STOPPED else None
        await questions.add(tx, replace(wait, choices=question.choices, decision=decision))
    if login := answer.login:
        for wait in await questions.for_logins(tx, turn.thread):
            if (wait.asked.run_of, wait.person, wait.name) == (asked.run_of, asked.speaker_id, login.server):
                await questions.settle(tx, wait, CLOSED)  # or the thread would go on twice
        wait = Wait(turn.id, Awaited.LOGIN, asked, login.calls, person=asked.speaker_id, name=login.server)
        is_stopped = await turns.verdict_on(tx, turn) == Verdict.STOPPED
        await questions.add(tx, replace(wait, decision=CLOSED if is_stopped else None))
    for person in turn.memo.to_notify if answer.notifies else ():
        await questions.drop(tx, turn.thread, Awaited.REPLY, person)
        await questions.add(tx, Wait(turn.id, Awaited.REPLY, asked, person=person))
    return had_waited


async def note_post(tx: Transaction, turn: OpenTurn) -> None:
    """In the transaction that closes the turn. A question that never reached its person waits for nobody."""
    if (wait := await questions.asked_by(tx, turn.thread, turn.id)) is None:
        return
    await questions.note_post(tx, wait, turn.memo.ping)
    is_lost = bool(turn.memo.reply.slots) and not any(slot.id for slot in turn.memo.reply.slots)
    if is_lost and not wait.decided:
        await questions.settle(tx, wait, CLOSED)
    if is_lost or wait.decided:
        await loose_ends.add(tx, turn.thread, [loose_ends.of_a_question(turn.id)])
