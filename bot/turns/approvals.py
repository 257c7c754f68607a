"""Asking for approval, and what a decision does: it starts a new turn, which takes up the waiting calls."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from agent.db.database import Database
from agent.events import Decision, Proposal
from agent.model.wrapping import SAVE_AS
from agent.text import paths
from bot.chat.actions import Action, Verb
from bot.chat.answer import Answer
from bot.chat.markdown import code, fenced, plain
from bot.chat.records import Button, Origin
from bot.store import approvals
from bot.store.turns import OpenTurn

LAPSED = "The call that waited for approval has lapsed, as this follow-up came due. Ask again if you still want it."
PUSHED_ASIDE = "The call that waited for approval has lapsed, as I had to reread. Ask again if you still want it."
ANSWERED = "The call that waited for approval has lapsed, as a question was answered. Ask again if you still want it."
OVERTAKEN = "The call that waited for approval was not made, as this message was sent before I asked about it."


def _on_sharing(call: Proposal) -> str:
    if (path := paths.given(json.loads(call.arguments).get(SAVE_AS))).startswith(paths.CHANNEL):
        return f"Its result is saved as {code(path)}, which all of this channel's threads can read."
    return ""


def asking_for_approval(turn: OpenTurn, proposals: Sequence[Proposal]) -> Answer:
    """One person is asked at a time. A call that only another could approve is not shown, and so is denied."""

    def approver(call: Proposal) -> str:
        return call.question.person or turn.message.speaker_id

    first = proposals[0]
    calls = [call for call in proposals if approver(call) == approver(first)]
    parts = [f"I would like to run {code(call.tool)} with:\n{fenced(call.arguments, 'json')}" for call in calls]
    parts += filter(None, map(_on_sharing, calls))
    parts += [plain(why) for why in dict.fromkeys(call.question.why for call in calls) if why]
    how, buttons = "Reply `!approve` or `!deny`.", [Button("Approve", Action(Verb.APPROVE, turn.id))]
    if sites := dict.fromkeys(code(call.question.site) for call in calls if call.question.site):
        how += f" `!approve site` also allows any address at {', '.join(sites)} in this thread."
        buttons.append(Button("Allow the site", Action(Verb.APPROVE_SITE, turn.id)))
    return Answer(
        "\n\n".join([*parts, f"{how} Any other message counts as a denial."]),
        calls=tuple(call.id for call in calls),
        approver="" if approver(first) == turn.message.speaker_id else approver(first),
        ping="may I go ahead?",
        ping_buttons=(*buttons, Button("Deny", Action(Verb.DENY, turn.id))),
    )


async def decision_on_approval(database: Database, turn: OpenTurn, tell: Callable[[str], None]) -> Decision | None:
    """A turn that starts without one denies the calls."""
    async with database.transaction(turn.thread) as tx:
        if (waiting := await approvals.settle(tx, turn.thread, approved=False)) is None:
            return None
    if (decision := approvals.decision_on(waiting)).approved:
        turn.memo.to_notify = waiting.to_notify | turn.memo.to_notify
    elif turn.message.resumes not in ("", waiting.request):
        tell(ANSWERED)
    elif turn.message.origin == Origin.TIMER:
        tell(LAPSED)
    elif turn.message.origin == Origin.COMMAND:
        tell(PUSHED_ASIDE)
    elif turn.message.origin != Origin.CLICK and turn.message.sent_at < waiting.asked.sent_at:
        tell(OVERTAKEN)
        return replace(decision, has_lapsed=True)
    return decision
