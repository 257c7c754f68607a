"""Asking for approval, and what a decision does: it starts a new turn, which takes up the waiting calls."""

from collections.abc import Sequence

from agent.db.database import Database
from agent.events import Decision, Proposal
from bot.chat.actions import Action, Verb
from bot.chat.markdown import code, fenced
from bot.chat.records import Button
from bot.store import approvals
from bot.store.turns import OpenTurn

LAPSED = "The call that waited for approval has lapsed, as this follow-up came due. Ask again if you still want it."


def question(proposals: Sequence[Proposal]) -> str:
    calls = [f"I would like to run {code(call.tool)} with:\n{fenced(call.arguments, 'json')}" for call in proposals]
    return "\n\n".join([*calls, "Reply `!approve` or `!deny`. Any other message counts as a denial."])


def decision_buttons(turn: int) -> tuple[Button, ...]:
    return Button("Approve", Action(Verb.APPROVE, turn)), Button("Deny", Action(Verb.DENY, turn))


async def take_decision(database: Database, turn: OpenTurn) -> Decision | None:
    """On the calls that the last turn proposed, if any. A turn that starts without one denies them."""
    thread = turn.thread
    if (waiting := await approvals.pending(database, thread)) and not waiting.decided:
        async with database.transaction(thread) as tx:
            await approvals.settle(tx, thread, approved=False)
            waiting = await approvals.pending(tx, thread)
    if waiting and waiting.decision.approved:
        turn.memo.to_notify = waiting.to_notify | turn.memo.to_notify
    return waiting.decision if waiting else None
