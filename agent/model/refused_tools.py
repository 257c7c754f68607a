"""Which tools a server refuses, whatever its error says. They are sent with a greeting, which cannot be the cause."""

from collections.abc import Mapping
from typing import Any

from agent.errors import Blame, ModelFailed
from agent.model.calls import OnCall
from agent.model.client import Model
from agent.model.failures import NO_TOOLS, NOTHING_TAKEN
from agent.model.request import greeting

Schemas = Mapping[str, dict[str, Any]]  # by the tool's name

_PLAINEST = {
    "type": "function",
    "function": {
        "name": "echo",
        "description": "Repeat a text.",
        "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    },
}


async def refused_tools(model: Model, on_call: OnCall, tools: Schemas, failure: ModelFailed) -> list[str]:
    """Those of `tools` that brought on `failure`, if any. Raises ModelFailed where no choice of tools would do."""

    async def takes(*schemas: dict[str, Any]) -> bool:
        try:
            await model.respond(greeting(schemas), on_call, tries=2)
        except ModelFailed as error:
            if error.blame in (Blame.SETUP, Blame.OUTAGE):
                raise
            return not error.may_blame_a_tool
        return True

    async def with_most_of(names: list[str], kept: list[str]) -> list[str]:
        """By halves. Each is tried beside those that are kept, since a server may refuse tools only together."""
        if await takes(*(tools[name] for name in (*kept, *names))):
            return [*kept, *names]
        if (half := len(names) // 2) == 0:
            return kept
        return await with_most_of(names[half:], await with_most_of(names[:half], kept))

    if not failure.may_blame_a_tool:
        return []
    if await takes(_PLAINEST) and (kept := await with_most_of([*tools], [])):
        return [name for name in tools if name not in kept]
    sentence = NO_TOOLS if await takes() else NOTHING_TAKEN
    raise ModelFailed(sentence, Blame.SETUP, failure.words, failure.status)
