"""The provider for Claude's own API. It needs the `anthropic` extra, so it is imported only when it is chosen."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import anthropic
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage
from langchain_core.messages.tool import tool_call_chunk

from agent.config import ModelConfig
from agent.errors import Overflow
from agent.model import silence
from agent.model.calls import Tokens
from agent.model.claude_prompt import Block, Prompt
from agent.model.faults import Fault, Kind, fault_from
from agent.model.ollama import OVER_MESSAGES, NoOllama, is_ollamas
from agent.model.provider import Listed
from agent.model.request import Request, for_the_prompt
from agent.model.stream import Heard

_ADDRESS = "https://api.anthropic.com"
_MOST_OUTPUT, _USUAL_OUTPUT = 64_000, 32_000  # tokens, with the thinking. The second, where the model's is not known
_AT_A_STRETCH = 20  # pieces, after which other tasks get to run
_STATUSES = {  # an error inside a stream has only its type
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_UNFINISHED = ("max_tokens", "model_context_window_exceeded", "pause_turn")

_listener: ContextVar[Heard] = ContextVar("listener")


def fault_of(error: Exception) -> Fault:
    if not isinstance(error, anthropic.APIStatusError):
        return fault_from(error, None, None, {}, is_unreachable=isinstance(error, anthropic.APIConnectionError))
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
    named = _STATUSES.get(str(body.get("type"))) if isinstance(body, dict) else None
    status = named if error.status_code == 200 else error.status_code
    return fault_from(error, body, status, error.response.headers, is_unreachable=False)


def _counted(usage: Any, before: Tokens) -> Tokens:
    """A stream's last count may leave out what its first one gave."""

    def count(name: str, earlier: int) -> int:
        return earlier if (given := getattr(usage, name, None)) is None else int(given)

    read = count("cache_read_input_tokens", before.cache_read)
    written = count("cache_creation_input_tokens", before.cache_written)
    rest = count("input_tokens", before.sent - before.cache_read - before.cache_written)
    return Tokens(rest + read + written, read, written, count("output_tokens", before.received))


class _Chat(ChatAnthropic):
    def _make_message_chunk_from_anthropic_event(self, event: Any, **kwargs: Any) -> Any:
        """LangChain drops the count that a stream begins with, which is all that a stopped call has."""
        heard = _listener.get()
        heard.has_begun = True
        if usage := getattr(event.message if event.type == "message_start" else event, "usage", None):
            heard.usage = _counted(usage, heard.usage or Tokens(0))
        kwargs |= {"stream_usage": False, "coerce_content_to_string": False}
        return super()._make_message_chunk_from_anthropic_event(event, **kwargs)


class _Blocks:
    """An answer's blocks, put together from their pieces."""

    def __init__(self) -> None:
        self._starts: dict[int, Block] = {}
        self._pieces: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add(self, chunk: AIMessageChunk) -> None:
        for piece in chunk.content:
            if isinstance(piece, dict):
                self._starts.setdefault(piece["index"], piece)
                for name in ("text", "thinking", "signature"):
                    if piece.get(name):
                        self._pieces[piece["index"]][name].append(piece[name])
        for call in chunk.tool_call_chunks:
            self._pieces[call["index"] or 0]["arguments"].append(call["args"] or "")

    def whole(self) -> list[Block]:
        return [
            {**start, **{name: "".join(pieces) for name, pieces in self._pieces[index].items()}}
            for index, start in self._starts.items()
        ]


class Claude:
    name = api = "anthropic"
    is_silent_at_work = False

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self.author = f"anthropic {config.base_url or ''} {config.name}"
        self.ollama = NoOllama()
        limits = type(anthropic.DEFAULT_CONNECTION_LIMITS)(max_connections=None, max_keepalive_connections=20)
        self._client = anthropic.AsyncAnthropic(
            api_key=config.api_key or "none",  # given, so that the SDK looks for no credentials of its own
            base_url=(config.base_url or _ADDRESS).rstrip("/").removesuffix("/v1"),
            timeout=config.timeout,
            max_retries=0,
            http_client=anthropic.DefaultAsyncHttpxClient(limits=limits),
        )
        self._chat = _Chat(
            model_name=config.name,
            async_client=self._client,
            timeout=config.timeout,
            stop=None,
            stream_chunk_timeout=max(config.timeout, silence.LONGEST),
        )
        profile = self._chat.profile or {}
        self._context_size, self._most_output = profile.get("max_input_tokens"), profile.get("max_output_tokens")
        self._knows_the_server = False

    async def close(self) -> None:
        await self._client.close()

    async def answer(self, request: Request, heard: Heard) -> AIMessage:
        if not self._knows_the_server:
            await self._look()
        self.ollama.refuse_for(self.ollama.obstacle)
        prompt = Prompt(request, self.author)
        blocks = await self._streamed(prompt, heard)
        stop = heard.finish
        heard.finish = "length" if stop in _UNFINISHED else stop
        if stop == "refusal":  # a classifier's, which would refuse each later turn too. What came before it is void
            raise Fault(Kind.EMPTY, "content_filter")
        used = heard.usage or Tokens(0)
        if stop == "model_context_window_exceeded" and used.sent > for_the_prompt(used.sent + used.received):
            raise Overflow(used.sent + used.received)
        calls = [
            tool_call_chunk(name=block["name"], args=block["arguments"], id=block["id"], index=place)
            for place, block in enumerate(blocks)
            if block["type"] == "tool_use"
        ]
        if stop in _UNFINISHED and calls and blocks[-1]["type"] == "tool_use" and not calls[-1]["args"]:
            calls[-1]["args"] = "?"  # it was cut off before its arguments, and must not run without them
        message = AIMessageChunk(content="", tool_call_chunks=calls)
        heard.reasoning = prompt.thinking_of(blocks, heard.text, message.tool_calls)
        return message

    async def _streamed(self, prompt: Prompt, heard: Heard) -> list[Block]:
        """The prompt goes as `extra_body`, which nothing rewrites: Claude's thinking holds only for the very same."""
        most = min(self._most_output or _USUAL_OUTPUT, _MOST_OUTPUT)
        stream: Any = self._chat._astream([HumanMessage("-")], max_tokens=most, extra_body=prompt.body)
        token, blocks, count = _listener.set(heard), _Blocks(), 0
        try:
            async with aclosing(stream):
                async for piece in stream:
                    heard.hear(piece.message)
                    blocks.add(piece.message)
                    if (count := count + 1) % _AT_A_STRETCH == 0:
                        await asyncio.sleep(0.001)
        except Exception as error:
            raise fault_of(error) from error
        finally:
            _listener.reset(token)
            if heard.usage and not heard.finish:  # the first count is from before the model wrote
                heard.usage = replace(heard.usage, received=max(heard.usage.received, heard.estimate))
        if not heard.finish:
            raise Fault(Kind.ERROR, "The stream ended before the answer did.")
        return blocks.whole()

    async def listed(self) -> list[Listed]:
        """An alias is in no list, and has to be asked for."""
        seconds, name = min(5, self._config.timeout), self._config.name
        try:
            page = await self._client.models.list(limit=1000, timeout=seconds)
            found = {model.id: model for model in page.data or ()}
            if name not in found:
                with suppress(anthropic.NotFoundError):
                    found[name] = await self._client.models.retrieve(name, timeout=seconds)
            return [_listed(listed, model) for listed, model in found.items()]
        except Exception as error:  # a gateway may have no such list, or one of its own shape
            raise fault_of(error) from error

    async def _look(self) -> None:
        try:
            models = await self.listed()
        except Fault as fault:  # only another address may yet turn out to be Ollama
            self._knows_the_server = fault.is_an_answer or not self._config.base_url
            return
        self._knows_the_server = True
        self.ollama.obstacle = OVER_MESSAGES if any(is_ollamas([model]) for model in models) else ""
        for model in models:
            if model["id"] == self._config.name:
                self._context_size = model.get("max_input_tokens") or self._context_size
                self._most_output = model.get("max_tokens") or self._most_output

    async def context_size(self) -> int | None:
        await self._look()
        return self._context_size


def _listed(name: str, model: anthropic.types.ModelInfo) -> Listed:
    """A model may be served past its date."""
    day = model.retires_at
    is_due = isinstance(day, datetime) and (model.lifecycle == "retired" or day.date() > datetime.now(UTC).date())
    return {**model.to_dict(warnings=False), "id": name, "shutdown_date": str(day) if is_due else None}
