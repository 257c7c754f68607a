"""`ask`. It waits at its gate, as a call does for approval. The answer reaches the model as a message."""

import contextlib
import json
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator

from agent import prompts
from agent.errors import Refused
from agent.events import Question
from agent.text.lines import storable
from agent.tools.spec import Arguments, Call, Result, Unsaid, caller, result, tool

MOST_CHOICES = 100  # what one of Slack's menus holds
_LONGEST_QUESTION, _LONGEST_CHOICE = 3000, 500


def _choices(given: object) -> tuple[str, ...]:
    """Models give a year or an amount as a number, a list as its JSON, and none as anything empty."""
    if not given:
        return ()
    if isinstance(given, str):
        with contextlib.suppress(ValueError, RecursionError):
            given = json.loads(given)
    if not isinstance(given, list) or not all(isinstance(choice, (str, int, float)) for choice in given):
        raise Refused("choices must be a list of texts, so nothing was asked.")
    choices = tuple(dict.fromkeys(" ".join(storable(str(choice)).split()) for choice in given))
    if len(choices) > MOST_CHOICES or not all(0 < len(choice) <= _LONGEST_CHOICE for choice in choices):
        raise Refused(f"Give at most {MOST_CHOICES} choices of 1 to {_LONGEST_CHOICE} characters. Nothing was asked.")
    return choices


Choices = Annotated[list[str], BeforeValidator(_choices)]  # it is validated once answered, too late for a refusal


async def _gate(call: Call, arguments: Arguments) -> Question:
    if next(made["id"] for made in caller(call.state).tool_calls if made["name"] == ask.name) != call.tool_call_id:
        raise Refused("One question is put at a time, so this one was not. Ask it again if you still need to.")
    text, name = arguments.get("question"), arguments.get("person")
    if not (isinstance(text, str) and 0 < len(text.strip()) <= _LONGEST_QUESTION):
        raise Refused(f"question must be a text of at most {_LONGEST_QUESTION} characters, so nothing was asked.")
    if not isinstance(name, str | None):
        raise Refused("person must be one name, so nothing was asked.")
    choices = _choices(arguments.get("choices"))
    question = await call.context.turn.question_for((name or "").strip(), bool(choices))
    return replace(question, text=storable(text.strip()), choices=choices)


@tool(
    "Asking {person}",
    "Ask the asker, or a person by name, and wait for the answer.",
    gate=_gate,
    is_posted=True,
    recorded=False,
    for_subagents=False,
)
async def ask(runtime: Call, question: str, choices: Choices | Unsaid = None, person: str | Unsaid = None) -> Result:
    return result(runtime, prompts.ASKED)
