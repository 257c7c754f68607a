"""A provider takes a request, and gives our own pieces and faults. No type of its SDK goes further."""

from typing import Any, Protocol

from langchain_core.messages import AIMessage

from agent.model.ollama import NoOllama
from agent.model.request import Request
from agent.model.stream import Heard

Listed = dict[str, Any]  # a model's "id", any "shutdown_date", and whatever else its server says of it


def listed_as(model: Listed) -> str:
    """Gemini lists its models under a prefix that its requests do without."""
    return str(model.get("id")).removeprefix("models/")


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def api(self) -> str:
        """The one that is in use, as THREADPAD_MODEL_API names it."""

    @property
    def author(self) -> str:
        """Of the reasoning in its answers, which goes back to no other."""

    @property
    def ollama(self) -> NoOllama: ...

    @property
    def is_silent_at_work(self) -> bool:
        """A server that may answer nothing else while it reads a prompt, or drop one model to load another."""

    async def answer(self, request: Request, heard: Heard) -> AIMessage:
        """One call, whose pieces go to `heard`. Raises Fault or Again, or a failure that needs no sorting."""

    async def listed(self) -> list[Listed]:
        """The server's own list of models. Raises Fault."""

    async def context_size(self) -> int | None: ...

    async def close(self) -> None: ...
