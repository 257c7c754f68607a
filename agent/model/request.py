"""What is asked of a model, whoever provides it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage

from agent import prompts

Schema = dict[str, Any]  # of a tool: {"type": "function", "function": {"name", "description", "parameters"}}


@dataclass(frozen=True)
class Request:
    system: str  # the same in every thread, so that one cache serves all
    messages: Sequence[AnyMessage]
    tools: Sequence[Schema] = ()
    may_call: bool = True  # if not, the tools stay in the prompt, since past calls name them
    place: str = ""  # the end of the instructions, which is this thread's own
    cache_key: str = ""  # the same for requests that begin alike. Without one, none will follow that does

    @property
    def instructions(self) -> str:
        return f"{self.system}\n\n{self.place}" if self.place else self.system


def greeting(tools: Sequence[Schema] = ()) -> Request:
    """The least that can be asked. It tells a fault of the server or of `tools` from one of a conversation."""
    return Request("Be brief.", [HumanMessage(prompts.GREETING)], tools)


def for_the_prompt(context_size: int) -> int:
    """The rest is room for the answer."""
    return context_size - min(context_size // 6, 8000)
