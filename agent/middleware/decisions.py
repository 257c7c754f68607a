"""The calls that wait, as the agent's caller sees them, and what its decision means for each."""

from collections.abc import Sequence
from typing import Any

from langgraph.types import Interrupt

from agent import prompts
from agent.context.steps import Step, calls_of
from agent.events import Decision, Proposal, Question
from agent.model.stamp import revised
from agent.tools.ask import ask


def proposal_of(waiting: Interrupt) -> Proposal:
    asked = dict(waiting.value)
    about = {
        name: asked.pop(name) for name in ("tool", "arguments", "call_id", "round", "is_approved") if name in asked
    }
    # An older LangGraph gives every round the same id.
    its_id = f"{waiting.id}:{about['round']}" if about.get("round") else waiting.id
    return Proposal(its_id, question=Question(**asked), **about)


def answers_to(decision: Decision, interrupts: Sequence[Interrupt]) -> dict[str, Any]:
    """A call that gets none asks again. So does one that is told of a login which is still missing."""
    waiting = {one.id: proposal_of(one) for one in interrupts}
    decided = [call.question for call in waiting.values() if call.id in decision.ids]
    goes_on = decision.approved and not any(question.text for question in decided)
    answers = {}
    for key, call in waiting.items():
        if call.id in decision.ids:
            answers[key] = {name: value for name, value in vars(decision).items() if name != "ids"}
        elif goes_on and call.question.login:
            answers[key] = {"approved": True}
        elif not (goes_on and all(question.login for question in decided)):
            answers[key] = {"approved": False}
    return {key: {**answer, "round": waiting[key].round} for key, answer in answers.items()}


def as_asked(step: Step) -> Step:
    """With the results that its calls would have got, had it been taken up."""
    results = [
        revised(result, prompts.ASKED if call["name"] == ask.name else prompts.PUT_OFF)
        if result.text == prompts.INTERRUPTED
        else result
        for call, result in zip(calls_of(step), step[1:], strict=True)
    ]
    return [step[0], *results]
