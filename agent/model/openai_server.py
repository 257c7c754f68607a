"""The provider for any server with OpenAI's Chat Completions or Responses API, Ollama among them."""

import contextlib
import re

import openai
from langchain_core.messages import AIMessage
from pydantic import SecretStr

from agent.config import ModelConfig
from agent.errors import Overflow
from agent.model import silence
from agent.model.chat import Chat, hear_the_headers
from agent.model.dialect import Dialect
from agent.model.failures import meaning_of, too_slow
from agent.model.faults import Again, Fault, Kind, fault_from
from agent.model.ollama import FINGERPRINT, HIDDEN, Ollama, may_be_ollama
from agent.model.ollama_chat import OllamaChat
from agent.model.provider import Listed, listed_as
from agent.model.request import Request, for_the_prompt
from agent.model.stream import Heard

_OF_ONE_MACHINE = (
    "llamacpp",
    "llama-swap",
    "organization_owner",
)  # owners in a list of models. The last is LM Studio's


def fault_of(error: Exception) -> Fault:
    body = getattr(error, "body", None)
    if isinstance(error, openai.APIStatusError):
        return fault_from(error, body, error.status_code, error.response.headers, is_unreachable=False)
    code = str(getattr(error, "code", ""))  # inside a stream, some servers give the status there
    status = int(code) if re.fullmatch(r"[45]\d\d", code) else None
    is_unreachable = isinstance(error, openai.APIConnectionError | silence.Gone)
    return fault_from(error, body, status, {}, is_unreachable=is_unreachable)


class OpenAIServer:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._dialect = Dialect(config)
        limits = type(openai.DEFAULT_CONNECTION_LIMITS)(max_connections=None, max_keepalive_connections=20)
        # LangChain's default is shared, and never closed.
        self._http = openai.DefaultAsyncHttpxClient(limits=limits, event_hooks={"response": [hear_the_headers]})
        self._chat = Chat(
            dialect=self._dialect,
            http_async_client=self._http,
            model=config.name,
            base_url=config.base_url,
            api_key=SecretStr(config.api_key or "none"),
            use_responses_api=self._dialect.uses_responses,
            streaming=True,
            stream_usage=True,
            require_finish_signal=True,
            timeout=config.timeout,
            time_limits=openai.Timeout(config.timeout),
            max_retries=0,  # `Model.respond` retries, since it must also take back streamed text
        )
        self.author = self._dialect.name
        self.ollama = Ollama(config, self._chat.root_async_client)
        self._has_ollamas_mark = False  # the last response had
        self._is_one_machine = False
        self._knows_the_server = not may_be_ollama(config)

    async def close(self) -> None:
        await self._http.aclose()

    @property
    def name(self) -> str:
        return "ollama" if self._is_ollama else "openai"

    @property
    def api(self) -> str:
        return "responses" if self._dialect.uses_responses else "chat"

    @property
    def _is_ollama(self) -> bool:
        """Over either of its APIs."""
        return self.ollama.is_here or bool(self.ollama.obstacle) or self._has_ollamas_mark

    @property
    def is_silent_at_work(self) -> bool:
        return self._is_ollama or self._is_one_machine

    async def answer(self, request: Request, heard: Heard) -> AIMessage:
        try:
            return await self._uncut(request, heard)
        except Again:
            raise
        except Exception as error:
            if isinstance(meaning_of(error, self._config), Overflow):
                await self.ollama.measure(load=True)
            elif self.ollama.is_here or self.ollama.obstacle:  # what comes back may be another version
                self._knows_the_server = False
            raise

    async def _uncut(self, request: Request, heard: Heard) -> AIMessage:
        """An answer that Ollama gave over `/v1` may be to a part of the prompt, and is not used."""
        if not self._knows_the_server:
            await self._look()
        self.ollama.refuse_for(self.ollama.obstacle)
        may_cut = may_be_ollama(self._config) and not self.ollama.is_here
        message = await self._in_time(request, heard)
        self._has_ollamas_mark = is_ollamas = heard.fingerprint == FINGERPRINT
        await self.ollama.measure(load=False)
        if heard.finish == "length" and (used := heard.usage) and (window := self.ollama.window):
            is_empty = not (heard.text.strip() or message.tool_calls or message.invalid_tool_calls)
            if used.sent + used.received >= window and (is_empty or used.sent > for_the_prompt(window)):
                raise Overflow(None)
        if may_cut:
            if is_ollamas or not self._knows_the_server:  # it may have come up, or been given the address, just now
                await self._look()
                self._knows_the_server = True
            if self.ollama.is_here:
                raise Again
            self.ollama.refuse_for(self.ollama.obstacle or (HIDDEN if is_ollamas else ""))
        return message

    async def _in_time(self, request: Request, heard: Heard) -> AIMessage:
        """`read` is the time between two bytes, so a keep-alive comment counts. Ollama sends none, and is watched."""
        seconds, is_ollama, quirks = self._config.timeout, self._is_ollama, self._dialect.quirks
        longest = max(seconds, silence.LONGEST_ON_OLLAMA if is_ollama else silence.LONGEST)
        self._chat.time_limits = openai.Timeout(seconds, read=None if is_ollama else seconds)
        self._chat.stream_chunk_timeout = longest
        try:
            async with (
                silence.watched(lambda: heard.pieces, self._is_down, seconds, seconds, silence.Gone())
                if is_ollama
                else contextlib.nullcontext()
            ):
                return await self._chat.answer(request, heard)
        except Exception as error:
            fault = fault_of(error)
            self._dialect.learn(fault.words)
            if self._dialect.quirks != quirks:
                self._chat.use_responses_api = self._dialect.uses_responses
                raise Again from error
            raise (too_slow(longest) if is_ollama and fault.kind == Kind.STALLED else fault) from error

    async def _is_down(self) -> bool:
        try:
            await self._chat.root_async_client.get("/models", cast_to=bytes)
        except openai.APIError as error:
            return not fault_of(error).is_an_answer
        return False

    async def listed(self) -> list[Listed]:
        try:
            page = await self._chat.root_async_client.models.list(timeout=min(5, self._config.timeout))
            return [model.to_dict(warnings=False) for model in page.data or []]
        except Exception as error:  # many servers have no such list, or one of their own shape
            raise fault_of(error) from error

    async def _look(self) -> list[Listed]:
        """Find out whether the server is Ollama. Returns its list of models, if it has one."""
        try:
            models = await self.listed()
            if models and may_be_ollama(self._config):
                await self.ollama.recognize(models)
        except Exception as error:
            self._knows_the_server |= (error if isinstance(error, Fault) else fault_of(error)).is_an_answer
            return []
        self._knows_the_server |= bool(models)
        self._is_one_machine = any(model.get("owned_by") in _OF_ONE_MACHINE for model in models)
        client, is_here = self._chat.root_async_client, self.ollama.is_here
        self._dialect.is_ollamas = is_here
        self._chat.async_client = OllamaChat(self.ollama.url, client) if is_here else client.chat.completions
        self._chat.use_responses_api = self._dialect.uses_responses
        return models

    async def context_size(self) -> int | None:
        if not self._config.base_url:
            return (self._chat.profile or {}).get("max_input_tokens")
        for model in (models := await self._look()):
            if listed_as(model) == self._config.name.removeprefix("models/") or len(models) == 1:
                sizes = (
                    (model.get("meta") or {}).get("n_ctx"),
                    model.get("max_model_len"),
                    model.get("context_length"),
                )
                return next((size for size in sizes if isinstance(size, int) and size > 0), None)
        return None
