"""What we know of a message in the window. It is saved with the message, and never sent to the model.

It is kept in the message's `response_metadata`, which no other module touches for our own data. A field's name is
its stored key, so to rename one takes a migration. Values are of built-in types, and a default is not stored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, Unpack

from langchain_core.messages import BaseMessage

M = TypeVar("M", bound=BaseMessage)
Picture = int | list[int]  # a version's id, or that and a page's number

_TOKENS = "tokens"


class Reasoning(TypedDict):
    model: str  # that wrote it
    message: dict[str, Any]  # fields of the message
    calls: dict[str, Any]  # signatures, by the call's id


@dataclass(frozen=True)
class Stamp:
    turn: int | None = None  # in which it entered the window. The brief and a tool's result have none
    images: Sequence[Picture] = ()  # shown with it, and fetched for each call
    shrunk: bool = False  # it has lost the bodies that can be had again. On a step's first message: the whole step has

    # Of a message from the record
    request: bool | None = None  # whether it was said to the agent. None on any message that nobody said
    starter: bool = False  # it started its turn

    # Of the model's message
    reasoning: Reasoning | None = None  # what its model wants back
    wrapped: bool = False  # it may be sent as a call to `call_tool`, which is larger
    unasked: bool = False  # its turn's request has been deleted, so no brief may tell of it

    # Of a tool's result
    path: str | None = None  # the file that holds its text, and whose purge takes it out
    recorded: bool = False  # it is on the record, where search finds it
    borrowed: bool = False  # it is from beyond the thread, so it lasts one turn and is kept nowhere else
    drew_on_channel: bool = False  # it is a subagent's report that may quote the channel's files
    warned: bool = False  # it ends with the warning that the window is nearly full
    gone: bool = False  # a deletion or a purge has left only a notice, which says why


class Changes(TypedDict, total=False):
    """Any of a stamp's fields, so that mypy checks their names and types where they are set."""

    turn: int | None
    images: Sequence[Picture]
    shrunk: bool
    request: bool
    starter: bool
    reasoning: Reasoning | None
    wrapped: bool
    unasked: bool
    path: str | None
    recorded: bool
    borrowed: bool
    drew_on_channel: bool
    warned: bool
    gone: bool


def stamp_of(message: BaseMessage) -> Stamp:
    # Each model call reads the window many times over, and a frozen dataclass's `__init__` is slow.
    stamp = object.__new__(Stamp)
    stamp.__dict__.update(message.response_metadata)
    return stamp


def revised(message: M, content: str | list[Any] | None = None, **changes: Unpack[Changes]) -> M:
    """A copy, to be measured anew, with these changes to its stamp and any new `content`. It stamps new ones too."""
    stored = {**message.response_metadata, **changes}
    stored.pop(_TOKENS, None)
    for name, value in changes.items():
        if value in (getattr(Stamp, name), []):
            del stored[name]
    content = message.content if content is None else content
    return message.model_copy(update={"content": content, "response_metadata": stored})


def measured_once(message: BaseMessage, measure: Callable[[BaseMessage], float]) -> float:
    """Its size in tokens, which is kept beside its stamp until it is revised."""
    stored = message.response_metadata
    if _TOKENS not in stored:
        stored[_TOKENS] = measure(message)
    return float(stored[_TOKENS])
