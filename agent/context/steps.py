"""The window as steps. A step is one message, or a model's message with its tools' results.

Everything that cuts the window works on steps, so a call is never parted from its result.
What we know of a message lives in its `response_metadata`, which is never sent to the model.
Loops over the window test a message's `type`, since `isinstance` is slow on Pydantic's classes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from langchain_core.messages import AnyMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from agent import prompts

Step = list[AnyMessage]
M = TypeVar("M", bound=BaseMessage)


class KnownTool(Protocol):
    """What the window needs of a tool's declaration."""

    @property
    def writes(self) -> bool: ...

    @property
    def bodies(self) -> tuple[str, ...]: ...

    @property
    def fleeting(self) -> bool: ...

    @property
    def is_lean(self) -> bool: ...

    @property
    def quotes_messages(self) -> Callable[[Mapping[str, Any]], bool]: ...


KnownTools = Mapping[str, KnownTool]  # a call in the window may be to a tool that is no longer there


def steps_of(messages: Sequence[AnyMessage]) -> list[Step]:
    """Group and repair: a stop or a crash can leave a call without its result, which providers refuse."""
    steps: list[Step] = []
    for message in messages:
        if message.type != "tool":
            steps.append([message])
        elif steps:
            steps[-1].append(message)
    return [_repaired(step) for step in steps]


def _repaired(step: Step) -> Step:
    first = step[0]
    if first.type != "ai":
        return [first]
    results = {m.tool_call_id: m for m in step if m.type == "tool"}
    ids = [str(call["id"]) for call in first.tool_calls]
    return [
        first,
        *(results.get(i) or ToolMessage(prompts.INTERRUPTED, tool_call_id=i, id=f"{first.id}:{i}") for i in ids),
    ]


def flat(steps: Iterable[Step]) -> list[AnyMessage]:
    return [message for step in steps for message in step]


def entry_id(number: int) -> str:
    """The id of the message that an entry of the transcript becomes."""
    return f"entry:{number}"


def turn_of(step: Step) -> int | None:
    return step[0].response_metadata.get("turn")


def calls_of(step: Step) -> list[ToolCall]:
    return step[0].tool_calls if step[0].type == "ai" else []


def is_aside(step: Step) -> bool:
    """Said in the thread, but not to the agent."""
    return step[0].response_metadata.get("request") is False


def revised(message: M, content: Any, **metadata: Any) -> M:
    metadata = {**message.response_metadata, **metadata}
    metadata.pop("tokens", None)
    return message.model_copy(update={"content": content, "response_metadata": metadata})


def update_between(old: Sequence[AnyMessage], new: Sequence[AnyMessage]) -> Sequence[BaseMessage]:
    """The smallest update to the state's `messages` that turns `old` into `new`."""
    if [m.id for m in new[: len(old)]] == [m.id for m in old]:
        return [after for before, after in zip(old, new, strict=False) if after is not before] + [*new[len(old) :]]
    return [RemoveMessage(id=REMOVE_ALL_MESSAGES), *new]
