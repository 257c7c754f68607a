"""LangChain's OpenAI client, with our dialect on the way out and our listener on the way back.

It has no public hook for either, so this is the one place that overrides its private methods.
"""

import asyncio
from contextvars import ContextVar
from typing import Any, cast

import openai
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, SystemMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from pydantic import Field

from agent.model.dialect import Dialect
from agent.model.request import Request
from agent.model.response import text_of
from agent.model.stamp import stamp_of
from agent.model.stream import Heard
from agent.model.wire import to_wire

_BATCH = 200
_AT_A_STRETCH = 20  # pieces; thousands can wait in the socket's buffer, and reading those never lets other tasks run

listener: ContextVar[Heard] = ContextVar("listener")


async def hear_the_headers(response: Any) -> None:
    """A hook for the HTTP client."""
    if heard := listener.get(None):
        heard.has_begun = True


def _for_the_model(message: AnyMessage, model: str) -> AnyMessage:
    """Another model's message goes without its reasoning, and without the ids that would be checked against that."""
    if message.type != "ai" or ((kept := stamp_of(message).reasoning) and kept["model"] == model):
        return message
    return message if isinstance(message.content, str) else message.model_copy(update={"content": text_of(message)})


class Chat(ChatOpenAI):
    dialect: Dialect = Field(exclude=True)
    time_limits: openai.Timeout = Field(exclude=True)  # the client's own is fixed before the server is known

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        if self.use_responses_api:
            items = [_for_the_model(message, self.dialect.name) for message in input_]
            payload = super()._get_request_payload(
                items, **kwargs, store=False, include=["reasoning.encrypted_content"]
            )
        else:
            system, *window = input_  # every prompt of ours has one system message, at its start
            payload = super()._get_request_payload([system], **kwargs)
            messages = [*payload["messages"], *(to_wire(message, self.dialect.name) for message in window)]
            payload["messages"] = self.dialect.spoken(messages)
        # The SDK walks its typed arguments field by field, which adds a sixth to a turn's CPU. Not so `extra_body`.
        bulk = {name: payload[name] for name in ("messages", "input", "tools") if name in payload}
        return {**payload, **{name: [] for name in bulk}, "extra_body": bulk, "timeout": self.time_limits}

    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        heard = listener.get()
        heard.fingerprint = chunk.get("system_fingerprint") or heard.fingerprint
        for choice in chunk.get("choices") or ():
            heard.hear_choice(choice)
        return super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)

    async def answer(self, request: Request, heard: Heard) -> AIMessage:
        """Not by `ainvoke`, whose callbacks, cache and binding of tools are paid for at each call and never used."""
        options: dict[str, Any] = {**self.dialect.cache_options(request)}
        if request.tools:
            options |= {"tools": [*request.tools]} | ({} if request.may_call else {"tool_choice": "none"})
        chunks: list[ChatGenerationChunk] = []
        system = SystemMessage(self.dialect.instructions(request))
        token, count = listener.set(heard), 0
        try:
            async for chunk in self._astream([system, *request.messages], **options):
                if isinstance(chunk.message, AIMessageChunk):
                    heard.hear(chunk.message)
                chunks.append(chunk)
                if (count := count + 1) % _AT_A_STRETCH == 0:
                    await asyncio.sleep(0.001)  # with 0 the loop never idles, and other threads starve for the GIL
                if count % _BATCH == 0:  # or all pieces would be added up at the end, in one stretch
                    chunks[-_BATCH:] = [chunks[-_BATCH] + chunks[1 - _BATCH :]]
        finally:
            listener.reset(token)
        if not heard.finish:
            raise EOFError("The stream ended before the answer did.")
        return cast(AIMessage, generate_from_stream(iter(chunks)).generations[0].message)
