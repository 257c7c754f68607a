"""LangChain's OpenAI client, with our dialect on the way out and our listener on the way back.

It has no public hook for either, so this is the one place that overrides its private methods.
"""

import asyncio
from contextvars import ContextVar
from typing import Any, cast

import openai
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, SystemMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from pydantic import Field

from agent.model.dialect import Dialect
from agent.model.request import Request
from agent.model.stream import Heard
from agent.model.wire import to_wire

_BATCH = 200
_AT_A_STRETCH = 20  # pieces; thousands can wait in the socket's buffer, and reading those never lets other tasks run

listener: ContextVar[Heard] = ContextVar("listener")


class Chat(ChatOpenAI):
    dialect: Dialect = Field(exclude=True)
    time_limits: openai.Timeout = Field(exclude=True)  # the client's own is fixed before the server is known

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        if not self.dialect.takes_a_cache_key:
            kwargs.pop("prompt_cache_key", None)
        if self.use_responses_api:
            payload = super()._get_request_payload(
                input_, **kwargs, store=False, include=["reasoning.encrypted_content"]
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
        options: dict[str, Any] = {"prompt_cache_key": request.cache_key} if request.cache_key else {}
        if request.tools:
            options |= {"tools": [*request.tools]} | ({} if request.may_call else {"tool_choice": "none"})
        chunks: list[ChatGenerationChunk] = []
        token, count = listener.set(heard), 0
        try:
            async for chunk in self._astream([SystemMessage(request.instructions), *request.messages], **options):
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
