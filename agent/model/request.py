"""What is asked of a model, whoever provides it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage

from agent import prompts
from agent.model.stream import Heard

Schema = dict[str, Any]  # of a tool: {"type": "function", "function": {"name", "description", "parameters"}}
Watch = Callable[[Heard], AbstractAsyncContextManager[None]]


@dataclass(frozen=True)
class Request:
    system: str  # the same in every thread, so that one cache serves all
    messages: Sequence[AnyMessage]
    tools: Sequence[Schema] = ()
    may_call: bool = True  # if not, the tools stay in the prompt, since past calls name them
    place: str = ""  # the end of the instructions, which is this thread's own
    cache_key: str = ""  # the same for requests that begin alike. Without one, none will follow that does
    watch: Watch | None = None  # entered around each call, which it may end with ModelFailed
    needs_a_slot: bool = True  # not if a call that holds one waits for it
    is_a_probe: bool = False  # it asks after the server, and is no step of anybody's work

    @property
    def instructions(self) -> str:
        return f"{self.system}\n\n{self.place}" if self.place else self.system


def greeting(tools: Sequence[Schema] = ()) -> Request:
    """The least that can be asked. It tells a fault of the server or of `tools` from one of a conversation."""
    return Request("Be brief.", [HumanMessage(prompts.GREETING)], tools, is_a_probe=True)


def for_the_prompt(context_size: int) -> int:
    """The rest is room for the answer."""
    return context_size - min(context_size // 6, 8000)
