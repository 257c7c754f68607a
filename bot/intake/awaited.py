"""What a message does to a question that waits: it decides on a call, answers `ask`, or ends the wait.

Work that an answer resumes is still its asker's. So another person's answer goes on the record as their own
words, and asks for nothing. A message of ours, in the asker's name, takes the work up.
"""

import math
import re
from dataclasses import replace

from agent import prompts
from agent.db.database import Transaction
from agent.store import transcript
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from bot.chat.access import Access
from bot.chat.commands import Invocation
from bot.chat.records import Message, Origin
from bot.intake.rules import Fate, Ruling
from bot.store import approvals, inbox, loose_ends, questions, turns
from bot.store.questions import CLOSED, LOGGED_IN, TYPED, Awaited, Wait

_THE_SITE = re.compile(r"(the |this )?site(,? please)?[.!]?")
_HELD = "I have the {what}, and will go on with it once the call that waits has been approved or denied."
_NO_LOGIN = "The wait for a login to {name} has ended. Take that work up again only if asked."
_LOGGED_IN = "(The login to {name} is done. Go on with the work that waited for it.)"
_NUMBER = re.compile(r"#?(\d{1,3})[.)]?")


async def as_a_decision(tx: Transaction, invocation: Invocation, message: Message) -> Message | None:
    """A good `approve` or `deny` becomes a message to the agent, whose next turn takes up the waiting call."""
    if invocation.command.name not in ("approve", "deny"):
        return None
    turn, sent_at, words = 0, message.sent_at, invocation.argument.lower().split()
    if message.origin == Origin.CLICK and words and words[-1].isdecimal():  # a button names its turn
        turn, sent_at = int(words.pop()), math.inf
    if await approvals.refusal(tx, message.thread, message.speaker_id, turn, sent_at):
        return None
    approved = invocation.command.name == "approve"
    with_the_site = bool(_THE_SITE.fullmatch(" ".join(words)))
    waiting = await approvals.settle(tx, message.thread, approved=approved, with_the_site=with_the_site)
    assert waiting is not None
    return replace(
        message,
        text=prompts.WAS_APPROVED if approved else prompts.WAS_DENIED,
        mentions_bot=True,
        run_of=waiting.asked.run_of,
        resumes=waiting.request if approved else "",
        answerers=waiting.asked.answerers,
        is_for_unasked_work=not waiting.asked.is_a_persons_own,
        is_for_a_watch=waiting.asked.stems_from_a_watch,
    )


async def settle(tx: Transaction, wait: Wait, decision: str, answer: str = "") -> None:
    """Wake the lane of loose ends afterwards, which takes its buttons off."""
    await questions.settle(tx, wait, decision, answer)
    if wait.post:  # else the turn that asked sees to that, as it closes
        await loose_ends.add(tx, wait.asked.thread, [loose_ends.of_a_question(wait.turn)])


def _chosen(wait: Wait, message: Message) -> int | None:
    """The choice's number. What is typed may be a choice's very words, which go first, since they may be a number."""
    text, spelled = message.text.strip().casefold(), [choice.casefold() for choice in wait.choices]
    if message.origin != Origin.CLICK and text in spelled:
        return spelled.index(text) + 1
    number = _NUMBER.fullmatch(text)
    return int(number[1]) if number and 0 < int(number[1]) <= len(wait.choices) else None


def _resumed(wait: Wait, answer: Message, ruling: Ruling) -> list[tuple[Message, Ruling]]:
    asked = wait.asked
    if answer.speaker_id == asked.speaker_id and not asked.run_of:
        if answer.origin == Origin.CLICK:  # what they type is a request of their own
            answer = replace(answer, answerers=asked.answerers, is_for_unasked_work=not asked.is_a_persons_own)
        return [(replace(answer, resumes=wait.request), replace(ruling, fate=Fate.ANSWER))]
    ours = asked.standing_in(Origin.ANSWER, wait.resumption_id, prompts.ANSWERED.format(name=wait.name))
    ours = replace(
        ours,
        sent_at=math.nextafter(answer.sent_at, math.inf),  # so that a later stop holds, also when both are read back
        title=f"{wait.name} has answered.",
        run_of=asked.run_of,
        resumes=wait.request,
        answerers=tuple(sorted({*asked.answerers, answer.speaker_id} - {asked.speaker_id})),
        answer_id=answer.id,
        is_for_unasked_work=not asked.is_a_persons_own,
    )
    return [(answer, replace(ruling, fate=Fate.REMEMBER)), (ours, Ruling(Fate.ANSWER))]


async def heard(
    tx: Transaction, access: Access, message: Message, ruling: Ruling
) -> list[tuple[Message, Ruling]] | None:
    """What is to be stored in its place, or None if nothing waits for it. `message` is new."""
    if not ruling.may_answer:
        return None
    waits = await questions.open_to(tx, message.thread, message.speaker_id)
    if is_a_click := message.origin == Origin.CLICK:
        waits = [wait for wait in waits if wait.kind == Awaited.ANSWER and wait.click_id == message.id]
    else:
        waits = [wait for wait in waits if wait.hears_at(message.sent_at)]
        waits = [wait for wait in waits if ruling.may_ask or wait.kind == Awaited.ANSWER]  # a reply is a new request
    if not waits:
        return [] if is_a_click else None
    await questions.drop(tx, message.thread, Awaited.REPLY, message.speaker_id)
    if not (asks := [wait for wait in waits if wait.kind == Awaited.ANSWER]):
        return [(message, replace(ruling, fate=Fate.ANSWER))]
    wait, number = asks[-1], _chosen(asks[-1], message)
    if access.refusal(wait.asked.speaker_id, message.channel, message.parent):  # nothing more is done in their name
        await settle(tx, wait, CLOSED)
        return [] if is_a_click else [(message, replace(ruling, fate=Fate.ANSWER))]
    await settle(tx, wait, str(number or TYPED), message.id)
    for earlier in asks[:-1] if number is None else ():  # one message may well answer all that one asker wants to know
        if (earlier.asked.speaker_id, earlier.asked.run_of) == (wait.asked.speaker_id, wait.asked.run_of):
            await settle(tx, earlier, TYPED)
    if number:
        message = replace(message, text="" if is_a_click else message.text, choice=(number, wait.choices[number - 1]))
    if not wait.calls or await turns.is_open(tx, message.thread, inbox.AGENT):
        message = replace(message, question=wait.turn)
    instead = _resumed(wait, message, ruling)
    if instead[-1][0].only_resumes:
        await _say_if_held(tx, wait)
    return instead


async def _say_if_held(tx: Transaction, wait: Wait) -> None:
    if (call := await approvals.pending(tx, wait.asked.thread)) and not call.decided:
        notice = _HELD.format(what=wait.kind.value)
        await turns.announce(tx, wait.asked.standing_in(Origin.TIMER, f"held:{wait.turn}", notice))


async def logged_in(tx: Transaction, wait: Wait) -> None:
    """The work goes on as it was asked for. Wake the lanes of the agent and of notices afterwards."""
    asked = wait.asked
    await questions.settle(tx, wait, LOGGED_IN)
    origin = Origin.LOGIN if asked.is_a_persons_own else Origin.ANSWER
    ours = replace(
        asked.standing_in(origin, wait.resumption_id, _LOGGED_IN.format(name=wait.name)),
        title=f"The login to {wait.name} is done.",
        chain=asked.chain,
        run_of=asked.run_of,
        resumes=wait.request,
        is_for_unasked_work=not asked.is_a_persons_own,
    )
    await inbox.add(tx, ours, inbox.AGENT, addressed=True, marked=False)
    await turns.open_next(tx, asked.thread, inbox.AGENT)
    await _say_if_held(tx, wait)


async def close(tx: Transaction, stores: Stores, wait: Wait) -> None:
    if not wait.decided:
        await settle(tx, wait, CLOSED)
    words = _NO_LOGIN if wait.kind == Awaited.LOGIN else prompts.UNANSWERED
    note = Entry(f"unanswered:{wait.turn}", Kind.NOTE, "Threadpad", words.format(name=wait.name))
    await stores.transcript.put(tx, wait.asked.thread, note)


async def stop(tx: Transaction, stores: Stores, thread: str, before: float = math.inf) -> bool:
    """Returns whether a question was open, or its work held. Wake the lanes of notices and of loose ends afterwards."""
    held = await inbox.drop_held(tx, thread, before)
    waits = [
        wait
        for wait in await questions.with_work(tx, thread)
        if wait.asked.sent_at <= before and (not wait.decided or held & {wait.click_id, wait.resumption_id})
    ]
    for wait in waits:
        await close(tx, stores, wait)
    if waits:
        what = "a login" if waits[-1].kind == Awaited.LOGIN else "an answer"
        notice = f"Stopped. I no longer wait for {what}, and the files are kept."
        await turns.announce(tx, waits[-1].asked.standing_in(Origin.TIMER, f"unanswered:{waits[-1].turn}", notice))
    return bool(waits)


async def withdraw(tx: Transaction, stores: Stores, deletion: Message) -> None:
    """A question closes with its request, or with any message that shows it. Call before the deletion is stored."""
    thread = deletion.thread
    if not (waits := [wait for wait in await questions.with_work(tx, thread) if not wait.decided]):
        return
    seen, part_of = await inbox.seen(tx, deletion), await turns.of_a_part(tx, deletion)
    for wait in waits:
        its_messages = [wait.request, wait.asked.id, await transcript.reply_of(tx, thread, wait.turn)]
        its_messages += [slot.id for slot in wait.post.slots] if wait.post else []
        if deletion.id in its_messages or wait.turn in (part_of, seen and seen.turn):
            await close(tx, stores, wait)


async def going_with(tx: Transaction, deletion: Message) -> list[Message]:
    """The deletions of our own messages that carry on from this request, or from this answer."""
    waits = await questions.with_work(tx, deletion.thread)
    ours = [Message.deletion(deletion.thread, w.resumption_id) for w in waits if deletion.id in (w.request, w.answer)]
    return [message for message in ours if await inbox.seen(tx, message)]
