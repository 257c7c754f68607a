"""Calling the model until it answers, or until its failure is one that trying again will not mend."""

import asyncio
import contextlib
import logging
import random
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from agent.bounds.slots import Slots
from agent.config import ModelConfig
from agent.errors import Blame, ModelFailed, Overflow, Refused, StorageError, needs_extra
from agent.model import silence
from agent.model.calls import ModelCall, OnCall, Outcome
from agent.model.cuts import Cuts
from agent.model.failures import meaning_of, too_slow
from agent.model.faults import Again, Fault, Kind
from agent.model.openai_server import OpenAIServer
from agent.model.provider import Provider
from agent.model.request import Request, for_the_prompt, greeting
from agent.model.response import Response
from agent.model.stream import Heard

__all__ = ["Model", "for_the_prompt"]

log = logging.getLogger(__name__)

TRIES = 4
TRIES_WHEN_ASKED = 10  # while the server names a time at which to come back
FIRST_PAUSE = 0.4
LONGEST_WAIT = 900.0  # in all, for one answer


def _provider_for(config: ModelConfig) -> Provider:
    if config.api != "anthropic":
        return OpenAIServer(config)
    if not find_spec("langchain_anthropic"):
        raise Refused(needs_extra("THREADPAD_MODEL_API=anthropic", "anthropic"))
    from agent.model.claude import Claude

    return Claude(config)


class Model:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.provider = _provider_for(config)
        self.ollama = self.provider.ollama
        self._begins_in_thought = False
        self._slots = Slots(config.concurrency)
        self._cuts = Cuts()

    async def __aenter__(self) -> "Model":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.provider.close()

    @property
    def has_a_set_budget(self) -> bool:
        return self.ollama.may_go_unchecked

    @has_a_set_budget.setter
    def has_a_set_budget(self, has_one: bool) -> None:
        self.ollama.may_go_unchecked = has_one

    async def advertised_context_size(self) -> int | None:
        return await self.provider.context_size()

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
        ask = partial(self._persistently, on_call=on_call, tries=tries, outage_seconds=outage_seconds)
        response = await ask(request, on_text=on_text)
        if self.config.base_url and not self.ollama.is_here:
            try:
                await self._cuts.refuse(request, response.heard.usage, partial(ask, on_text=lambda text: None, tries=2))
            except ModelFailed:
                on_text("")
                raise
        return response

    async def _persistently(
        self,
        request: Request,
        on_call: OnCall,
        on_text: Callable[[str], None],
        tries: int,
        outage_seconds: float | None,
    ) -> Response:
        failed: Counter[Blame] = Counter()  # apart, or an outage would use up the tries for a bad answer
        waited, since, was_slow = 0.0, None, False
        while True:
            heard = Heard(on_text, self._begins_in_thought)
            try:
                return await self._once(request, on_call, heard)
            except StorageError:
                raise
            except Exception as error:
                on_text("")
                if isinstance(error, Again):
                    continue
                failure = meaning_of(error, self.config)
                if isinstance(failure, Overflow):
                    raise failure from error
                failure.since = since = since or heard.at
                cause = type(error.__cause__ or error).__name__
                log.warning("Model call failed: %s (%s, status %s)", failure, cause, failure.status)
                if isinstance(error, Fault) and error.kind in (Kind.SILENT, Kind.STALLED):
                    is_up, was_long = await self._answers_a_greeting(on_call), error.kind == Kind.STALLED
                    if is_up and (was_long or was_slow):
                        raise too_slow(max(self.config.timeout, silence.LONGEST if was_long else 0)) from error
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
                lasted = time.monotonic() + pause - since
                if failure.blame == Blame.OUTAGE and outage_seconds is not None and lasted > outage_seconds:
                    raise failure from error
            await asyncio.sleep(pause)

    async def _answers_a_greeting(self, on_call: OnCall) -> bool:
        """A provider's list of models is often served while its models are down, so that would not tell."""
        try:
            await self._once(greeting(), on_call, Heard(begins_in_thought=self._begins_in_thought))
        except StorageError:
            raise
        except Exception as error:
            failure = meaning_of(error, self.config)
            return isinstance(failure, Overflow) or failure.blame != Blame.OUTAGE
        return True

    async def _once(self, request: Request, on_call: OnCall, heard: Heard) -> Response:
        began, has_ended = None, False

        async def tell(outcome: Outcome, blame: Blame | None = None) -> None:
            if began is None:  # it never had its slot
                return
            await on_call(
                ModelCall(
                    model=self.config.name,
                    provider=self.provider.name,
                    base_url=self.config.base_url,
                    began=began,
                    seconds=max(time.time() - began, 0),
                    outcome=outcome,
                    blame=blame,
                    finish=heard.finish,
                    tokens=heard.usage,
                    is_billed=has_ended or bool(heard.usage or heard.output),
                    output=heard.output,
                    is_a_probe=request.is_a_probe,
                )
            )

        try:
            async with (
                self._slots.one() if request.needs_a_slot else contextlib.nullcontext(),
                request.watch(heard) if request.watch else contextlib.nullcontext(),
            ):
                began, heard.at = time.time(), time.monotonic()
                response = Response(await self.provider.answer(request, heard), heard, self.provider.author)
            has_ended = True
            self._begins_in_thought = heard.begins_in_thought
            if heard.finish == "error" or not (heard.text.strip() or response.calls_tools):
                raise Fault(Kind.EMPTY, "content_filter" if heard.is_filtered else heard.finish)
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
