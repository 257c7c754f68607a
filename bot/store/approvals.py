"""The question that asks for approval: a thread's calls that wait for a decision."""

import math

from agent.db.database import Reader, Transaction
from agent.events import Decision
from bot.store import inbox, questions, turns
from bot.store.questions import DENIED, Awaited, Wait

_APPROVED, _WITH_THE_SITE = "approve", "approve site"


async def pending(reader: Reader, thread: str) -> Wait | None:
    """It stays until the turn that carries out the decision has its answer."""
    return next(iter(await questions.of_kind(reader, thread, Awaited.APPROVAL)), None)


def decision_on(waiting: Wait) -> Decision:
    """A denial, until it is approved."""
    with_the_site = waiting.decision == _WITH_THE_SITE
    return Decision(waiting.calls, with_the_site or waiting.decision == _APPROVED, with_the_site)


async def refusal(reader: Reader, thread: str, person: str, turn: int = 0, sent_at: float = math.inf) -> str | None:
    """Why this person cannot decide now. A button names its turn, so that an old one approves nothing new."""
    waiting = await pending(reader, thread)
    if waiting is None or waiting.decided or turn not in (0, waiting.turn):
        return "Nothing is waiting for that any more."
    if sent_at < waiting.asked.sent_at:
        return "You sent that before I asked about the call that now waits."
    return None if waiting.asked.speaker_id == person else "Only the person who asked for it can decide."


async def drop(tx: Transaction, thread: str) -> None:
    await questions.drop(tx, thread, Awaited.APPROVAL)
    if await inbox.release(tx, thread):
        await turns.open_next(tx, thread, inbox.AGENT)


async def settle(tx: Transaction, thread: str, *, approved: bool, with_the_site: bool = False) -> Wait | None:
    """Unless that has been done. Returns it as it is now."""
    if (waiting := await pending(tx, thread)) and not waiting.decided:
        await questions.settle(tx, waiting, DENIED if not approved else _WITH_THE_SITE if with_the_site else _APPROVED)
    return await pending(tx, thread)
