"""A call that waits for a person's word. One that is approved then runs at most once.

A call may wait more than once, for a login and for approval, in either order. Each wait is a round with an id of its
own, and an answer counts only for its round. So a login never passes for an approval, and an approval is given once.
"""

import json
from dataclasses import asdict
from typing import Any

from langchain_core.messages import ToolCall
from langgraph.types import interrupt

from agent import prompts
from agent.errors import Refused
from agent.events import Proposal, Question
from agent.store import addresses, evidence
from agent.store.transcript import APPROVED, Entry, Kind
from agent.text.lines import as_visible_json
from agent.tools.once import interrupted
from agent.tools.spec import Call, Spec, cause

_NO_MORE = Question()  # nothing need be asked now, but what was asked must have its answer


class Denied(Refused):
    """Its person said no, or something else."""


def _shown(call: ToolCall) -> str:
    return as_visible_json(call["args"], indent=2)


def _earlier(runtime: Call, call: ToolCall) -> Proposal | None:
    proposed = [] if runtime.context.stepped else runtime.context.proposed
    same = (one for one in proposed if (one.tool, json.loads(one.arguments)) == (call["name"], call["args"]))
    return next((one for one in same if one.call_id in ("", call["id"])), None)


async def question_on(runtime: Call, spec: Spec, call: ToolCall) -> Question | None:
    """None if the call may simply run. Raises Refused if no approval would do.

    A call that was asked about goes by its answer, even if by now there would be no need to ask.
    """
    if spec.gate is None:
        return None
    earlier = _earlier(runtime, call)
    if earlier and earlier.question.text:  # it has been posted, whatever has become of its person since
        return earlier.question
    return await spec.gate(runtime, call["args"]) or (_NO_MORE if earlier else None)


def _ask(runtime: Call, call: ToolCall, question: Question, round: int, is_approved: bool) -> dict[str, Any]:
    """Returns only once this round has its answer."""
    if runtime.context.is_subagent:
        words = prompts.NO_LOGIN_FOR_A_SUBAGENT if question.login else prompts.NOT_FOR_A_SUBAGENT
        raise Refused(words.format(why=question.why, server=question.login))
    asked = {"tool": call["name"], "arguments": _shown(call), **asdict(question)}
    asked |= {"call_id": call["id"], "round": round, "is_approved": is_approved}
    answer: dict[str, Any] = interrupt(asked)
    while answer.get("round", 0) != round:  # LangGraph gives the earlier ones again
        answer = interrupt(asked)
    return answer


def _is_approved(answered: Proposal | None) -> bool:
    return bool(answered and (answered.is_approved or not answered.question.login))


def wait_for_a_login(runtime: Call, call: ToolCall, question: Question) -> None:
    """For a call that has not run, and whose earlier question, if any, had a yes. It begins again after the answer."""
    earlier = _earlier(runtime, call)
    _ask(runtime, call, question, earlier.round + 1 if earlier else 0, _is_approved(earlier))


async def wait_for_a_person(runtime: Call, call: ToolCall, question: Question) -> None:
    run, name, earlier = runtime.context, call["name"], _earlier(runtime, call)
    asked, round = (earlier.question, earlier.round) if earlier else (question, 0)
    answer = _ask(runtime, call, asked, round, bool(earlier and earlier.is_approved))
    if question.text:  # its answer is a message, and may be yet to come
        return
    if not run.stepped and any(proposal.question.text for proposal in run.proposed):
        raise Refused(prompts.PUT_OFF)
    if not answer["approved"]:
        declined = prompts.NO_LOGIN.format(server=asked.login) if asked.login else prompts.DENIED
        raise Denied(prompts.LAPSED if answer.get("has_lapsed") else declined)
    if not asked.login:
        evidence.current().approver = (run.turn.author.person, run.turn.author.name)
    # On the record before it runs. Finding it there means that a crash fell in the middle of the call.
    mark = f"{APPROVED}{cause(runtime)}" + (f":{round}" if round else "")
    if await run.stores.transcript.get(run.turn.thread, mark):
        raise interrupted(runtime, name)
    if question.login:
        wait_for_a_login(runtime, call, question)
    if asked.login and not _is_approved(earlier):
        if question is not _NO_MORE:
            _ask(runtime, call, question, round + 1, is_approved=False)
        return
    if answer.get("covers_the_site") and question.site:
        await addresses.add(run.stores.database, run.turn.thread, run.turn.author.message_id, [question.site])
    text = f"Approved by {run.turn.author.name}{' before they logged in' if asked.login else ''}: {_shown(call)}"
    await run.stores.transcript.add(run.turn.thread, Entry(mark, Kind.TOOL, name, text, link=run.turn.author.link))
