"""The window as steps. A step is one message, or a model's message with its tools' results.

Everything that cuts the window works on steps, so a call is never parted from its result.
What we know of a message is in its `Stamp`.
Loops over the window test a message's `type`, since `isinstance` is slow on Pydantic's classes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from langchain_core.messages import AnyMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from agent import prompts
from agent.model.stamp import stamp_of

Step = list[AnyMessage]

_ENTRY = "entry:"


class KnownTool(Protocol):
    """What the window needs of a tool's declaration."""

    @property
    def writes(self) -> bool: ...

    @property
    def bodies(self) -> tuple[str, ...]: ...

    @property
    def is_posted(self) -> bool: ...

    @property
    def foreign(self) -> bool: ...

    @property
    def fleeting(self) -> bool: ...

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
    return f"{_ENTRY}{number}"


def entry_number(message: AnyMessage) -> int | None:
    """Of the entry that it was made from, if any."""
    own_id = message.id or ""
    return int(own_id.removeprefix(_ENTRY)) if own_id.startswith(_ENTRY) else None


def set_aside_id(turn: int | None) -> str:
    """The id of the note that stands for a turn which was set aside."""
    return f"aside:{turn}"


def was_set_aside(step: Step) -> bool:
    return step[0].id == set_aside_id(turn_of(step))


def turn_of(step: Step) -> int | None:
    return stamp_of(step[0]).turn


def calls_of(step: Step) -> list[ToolCall]:
    return step[0].tool_calls if step[0].type == "ai" else []


def is_aside(step: Step) -> bool:
    """Said in the thread, but not to the agent."""
    return stamp_of(step[0]).request is False


def update_between(old: Sequence[AnyMessage], new: Sequence[AnyMessage]) -> Sequence[BaseMessage]:
    """The smallest update to the state's `messages` that turns `old` into `new`."""
    if [m.id for m in new[: len(old)]] == [m.id for m in old]:
        return [after for before, after in zip(old, new, strict=False) if after is not before] + [*new[len(old) :]]
    return [RemoveMessage(id=REMOVE_ALL_MESSAGES), *new]
