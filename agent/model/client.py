"""Calling the model until it answers, or until its failure is one that trying again will not mend."""

import asyncio
import contextlib
import logging
import random
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import openai
from langchain_core.messages import AIMessage
from pydantic import SecretStr

from agent.bounds.slots import Slots
from agent.config import ModelConfig
from agent.errors import Blame, ModelFailed, Overflow, StorageError
from agent.model import silence
from agent.model.calls import ModelCall, OnCall, Outcome
from agent.model.chat import Chat
from agent.model.dialect import Dialect
from agent.model.failures import NoAnswer, is_a_time_out, meaning_of, too_slow, words_of
from agent.model.ollama import FINGERPRINT, HIDDEN, Ollama, cannot_be_checked, may_be_ollama
from agent.model.ollama_chat import OllamaChat
from agent.model.request import Request, greeting
from agent.model.response import Response
from agent.model.stream import Heard

log = logging.getLogger(__name__)

TRIES = 4
TRIES_WHEN_ASKED = 10  # while the server names a time at which to come back
FIRST_PAUSE = 0.4
LONGEST_WAIT = 900.0  # in all, for one answer; and for a server that sends nothing but keep-alives


def listed_as(model: dict[str, Any]) -> str:
    """Gemini lists its models under a prefix that its requests do without."""
    return str(model.get("id")).removeprefix("models/")


def for_the_prompt(context_size: int) -> int:
    """The rest is room for the answer."""
    return context_size - min(context_size // 6, 8000)


class Model:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.dialect = Dialect(config)
        self._begins_in_thought = False
        self._has_ollamas_mark = False  # the last response had
        self._slots = Slots(config.concurrency)
        limits = type(openai.DEFAULT_CONNECTION_LIMITS)(max_connections=None, max_keepalive_connections=20)
        self._http = openai.DefaultAsyncHttpxClient(limits=limits)  # LangChain's default is shared, and never closed
        self.chat = Chat(
            dialect=self.dialect,
            http_async_client=self._http,
            model=config.name,
            base_url=config.base_url,
            api_key=SecretStr(config.api_key or "none"),
            use_responses_api=self.dialect.uses_responses,
            streaming=True,
            stream_usage=True,
            require_finish_signal=True,
            timeout=config.timeout,
            time_limits=openai.Timeout(config.timeout),
            max_retries=0,  # `respond` retries, since it must also take back streamed text
        )
        self.ollama = Ollama(config, self.chat.root_async_client)
        self.has_a_set_budget = False  # so the operator answers for an Ollama that cannot be kept from cutting
        self._knows_the_server = not may_be_ollama(config)

    async def __aenter__(self) -> "Model":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._http.aclose()

    async def respond(
        self,
        request: Request,
        on_call: OnCall,
        on_text: Callable[[str], None] = lambda text: None,
        *,
        tries: int = TRIES,
        outage_seconds: float | None = None,
    ) -> Response:
        """`on_call` is told of each call that it takes. Raises Overflow or ModelFailed.

        A caller that waits out an outage by itself gives `outage_seconds`, after which it is told of one.
        """
        failed: Counter[Blame] = Counter()  # apart, or an outage would use up the tries for a bad answer
        waited, began, was_slow = 0.0, time.monotonic(), False
        while True:
            quirks = self.dialect.quirks
            try:
                return await self._uncut(request, on_call, on_text)
            except StorageError:
                raise
            except Exception as error:
                on_text("")
                self.dialect.learn(words_of(error))
                if self.dialect.quirks != quirks:
                    self.chat.use_responses_api = self.dialect.uses_responses
                    continue
                failure = meaning_of(error, self.config)
                if isinstance(failure, Overflow):
                    await self.ollama.measure(load=True)
                    raise failure from error
                if self.ollama.is_here or self.ollama.obstacle:  # what comes back may be another version
                    self._knows_the_server = False
                log.warning("Model call failed: %s (%s, status %s)", failure, type(error).__name__, failure.status)
                if is_a_time_out(error):
                    was_long = isinstance(error, TimeoutError)  # and all that while, the server showed signs of life
                    is_up = (was_long and self._is_ollama) or await self._answers_a_greeting(on_call)
                    if is_up and (was_long or was_slow):
                        raise too_slow(self._longest_silence if was_long else self.config.timeout) from error
                    was_slow = is_up
                    if is_up:
                        continue
                failed[failure.blame] += 1
                asked, attempts = failure.wait, failed[failure.blame]
                pause = max(asked or 0, FIRST_PAUSE * 2 ** min(attempts - 1, 2) * random.uniform(0.8, 1.2))
                waited += pause
                allowed = tries if asked is None else TRIES_WHEN_ASKED
                if failure.blame not in (Blame.CHANCE, Blame.OUTAGE) or attempts >= allowed or waited > LONGEST_WAIT:
                    raise failure from error
                lasted = time.monotonic() + pause - began
                if failure.blame == Blame.OUTAGE and outage_seconds is not None and lasted > outage_seconds:
                    raise failure from error
            await asyncio.sleep(pause)

    async def _answers_a_greeting(self, on_call: OnCall) -> bool:
        """A provider's list of models is often served while its models are down, so that would not tell."""
        try:
            await self._once(greeting(), on_call, lambda text: None)
        except StorageError:
            raise
        except Exception as error:
            failure = meaning_of(error, self.config)
            return isinstance(failure, Overflow) or failure.blame != Blame.OUTAGE
        return True

    @property
    def _is_ollama(self) -> bool:
        """Over either of its APIs."""
        return self.ollama.is_here or bool(self.ollama.obstacle) or self._has_ollamas_mark

    @property
    def _longest_silence(self) -> float:
        """From a server that shows signs of life."""
        return max(self.config.timeout, silence.LONGEST_ON_OLLAMA if self._is_ollama else LONGEST_WAIT)

    async def _is_there(self) -> bool:
        try:
            await self.chat.root_async_client.get("/models", cast_to=bytes)
        except openai.APIError as error:
            return not isinstance(error, openai.APIConnectionError | openai.InternalServerError)
        return True

    async def _in_time(self, request: Request, heard: Heard) -> AIMessage:
        """`read` is the time between two bytes, so a keep-alive comment counts. Ollama sends none, and is watched."""
        seconds = self.config.timeout
        self.chat.time_limits = openai.Timeout(seconds, read=None if self._is_ollama else seconds)
        self.chat.stream_chunk_timeout = self._longest_silence
        async with silence.watched(heard, self._is_there, seconds) if self._is_ollama else contextlib.nullcontext():
            return await self.chat.answer(request, heard)

    async def _uncut(self, request: Request, on_call: OnCall, on_text: Callable[[str], None]) -> Response:
        """An answer that Ollama gave over `/v1` may be to a part of the prompt, and is not used."""
        if not self._knows_the_server:
            await self.look()
        self._refuse_for(self.ollama.obstacle)
        may_cut = may_be_ollama(self.config) and not self.ollama.is_here
        response = await self._once(request, on_call, on_text)
        if not may_cut:
            return response
        is_ollamas = response.heard.fingerprint == FINGERPRINT
        if is_ollamas or not self._knows_the_server:  # it may have come up, or been given the address, just now
            await self.look()
            self._knows_the_server = True
        if self.ollama.is_here:
            on_text("")
            return await self._once(request, on_call, on_text)
        self._refuse_for(self.ollama.obstacle or (HIDDEN if is_ollamas else ""))
        return response

    def _refuse_for(self, obstacle: str) -> None:
        if obstacle and not self.has_a_set_budget:
            raise ModelFailed(cannot_be_checked(obstacle))

    async def _once(self, request: Request, on_call: OnCall, on_text: Callable[[str], None]) -> Response:
        heard, began, has_ended = Heard(on_text, self._begins_in_thought), None, False

        async def tell(outcome: Outcome, blame: Blame | None = None) -> None:
            if began is None:  # it never had its slot
                return
            await on_call(
                ModelCall(
                    model=self.config.name,
                    provider="ollama" if self._is_ollama else "openai",
                    base_url=self.config.base_url,
                    began=began,
                    seconds=max(time.time() - began, 0),
                    outcome=outcome,
                    blame=blame,
                    finish=heard.finish,
                    tokens=heard.usage,
                    is_billed=has_ended or bool(heard.usage or heard.output),
                    output=heard.output,
                )
            )

        try:
            async with self._slots.one():
                began = time.time()
                response = Response(await self._in_time(request, heard), heard, self.dialect.name)
            has_ended = True
            await self._check(response)
        except BaseException as error:
            failure = meaning_of(error, self.config) if isinstance(error, Exception) else None
            with contextlib.nullcontext() if has_ended and failure else contextlib.suppress(StorageError):
                if isinstance(failure, ModelFailed):
                    await tell(Outcome.FAILED, failure.blame)
                else:
                    await tell(Outcome.OVERFLOWED if failure else Outcome.STOPPED)
            raise
        await tell(Outcome.ANSWERED)
        return response

    async def _check(self, response: Response) -> None:
        heard = response.heard
        self._begins_in_thought, self._has_ollamas_mark = heard.begins_in_thought, heard.fingerprint == FINGERPRINT
        await self.ollama.measure(load=False)
        is_empty = not (heard.text.strip() or response.calls_tools)
        if heard.finish == "length" and heard.usage and (window := self.ollama.window):
            had_too_little_room = is_empty or heard.usage.sent > for_the_prompt(window)
            if heard.usage.sent + heard.usage.received >= window and had_too_little_room:
                raise Overflow(None)
        if heard.finish == "error" or is_empty:
            raise NoAnswer("content_filter" if heard.is_filtered else heard.finish)

    async def listed(self) -> list[dict[str, Any]]:
        """The server's own list of models. Raises what the SDK raises."""
        page = await self.chat.root_async_client.models.list(timeout=min(5, self.config.timeout))
        return [model.to_dict(warnings=False) for model in page.data or []]

    async def look(self) -> list[dict[str, Any]]:
        """Find out whether the server is Ollama. Returns its list of models, if it has one."""
        try:
            models = await self.listed()
            if models and may_be_ollama(self.config):
                await self.ollama.recognize(models)
        except Exception as error:  # many servers have no such list, or one of their own shape
            self._knows_the_server |= not isinstance(error, openai.APIConnectionError | openai.InternalServerError)
            return []
        self._knows_the_server |= bool(models)
        client, self.dialect.is_ollamas = self.chat.root_async_client, self.ollama.is_here
        self.chat.async_client = OllamaChat(self.ollama.url, client) if self.ollama.is_here else client.chat.completions
        self.chat.use_responses_api = self.dialect.uses_responses
        return models

    async def advertised_context_size(self) -> int | None:
        if not self.config.base_url:
            return (self.chat.profile or {}).get("max_input_tokens")
        for model in (models := await self.look()):
            if listed_as(model) == self.config.name.removeprefix("models/") or len(models) == 1:
                sizes = (
                    (model.get("meta") or {}).get("n_ctx"),
                    model.get("max_model_len"),
                    model.get("context_length"),
                )
                return next((size for size in sizes if isinstance(size, int) and size > 0), None)
        return None
