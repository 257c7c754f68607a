"""A thread's calls that wait for approval. No worker waits with them: the decision starts a new turn."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from agent.db.database import Reader, Transaction
from agent.events import Decision, Proposal
from bot.chat.markdown import code, fenced
from bot.chat.records import Button, Message

APPROVE, DENY = "approve", "deny"
LAPSED = "The call that waited for approval has lapsed, as this follow-up came due. Ask again if you still want it."


@dataclass(frozen=True)
class Pending:
    turn: int
    asked: Message  # only its speaker may decide, and only after its time, which is the question's
    decided: bool
    decision: Decision  # a denial, until it is approved


async def pending(reader: Reader, thread: str) -> Pending | None:
    for row in await reader.rows("SELECT * FROM approvals WHERE thread = ?", thread):
        decision = Decision(tuple(json.loads(row["calls"])), row["decision"] == APPROVE)
        return Pending(row["turn"], Message.from_json(row["message"]), row["decision"] is not None, decision)
    return None


async def thread_of(reader: Reader, turn: str) -> str:
    rows = await reader.rows("SELECT thread FROM approvals WHERE CAST(turn AS TEXT) = ?", turn)
    return rows[0]["thread"] if rows else ""


async def replace_with(tx: Transaction, turn: int, asked: Message, calls: Sequence[str]) -> None:
    await tx.rows("DELETE FROM approvals WHERE thread = ?", asked.thread)
    if calls:
        await tx.rows(
            "INSERT INTO approvals (thread, turn, message, calls) VALUES (?, ?, ?, ?)",
            *(asked.thread, turn, asked.to_json(), json.dumps(calls)),
        )


async def settle(tx: Transaction, thread: str, decision: str) -> None:
    await tx.rows("UPDATE approvals SET decision = ? WHERE thread = ? AND decision IS NULL", decision, thread)


async def refusal(reader: Reader, thread: str, person: str, turn: str = "", sent_at: float = math.inf) -> str | None:
    """Why this person cannot decide now. A button names its turn, so that an old one approves nothing new."""
    waiting = await pending(reader, thread)
    if waiting is None or waiting.decided or turn not in ("", str(waiting.turn)):
        return "Nothing is waiting for that any more."
    if sent_at < waiting.asked.sent_at:
        return "You sent that before I asked about the call that now waits."
    return None if waiting.asked.speaker_id == person else "Only the person who asked can decide."


def question(proposals: Sequence[Proposal]) -> str:
    calls = [f"I would like to run {code(call.tool)} with:\n{fenced(call.arguments, 'json')}" for call in proposals]
    return "\n\n".join([*calls, "Reply `!approve` or `!deny`. Any other message counts as a denial."])


def buttons(turn: int) -> tuple[Button, ...]:
    return Button("Approve", f"{APPROVE}:{turn}"), Button("Deny", f"{DENY}:{turn}")
