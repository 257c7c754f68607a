"""Which model a turn is on: the first, or the fallback that stands in while the first is down."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from agent.context.budget import Budget
from agent.context.meter import Meter
from agent.errors import Blame, ModelFailed, Overflow
from agent.model.client import Model
from agent.model.failures import NoSuchModel
from agent.model.request import Watch
from agent.model.response import Response
from agent.model.vigil import watch_over

log = logging.getLogger(__name__)

T = TypeVar("T")

TAKEOVER_SECONDS = 10.0  # of outage
_GREETING_TOKENS = 30


@dataclass(eq=False)
class Seat:
    """A model, with what is fitted to it. All threads share it."""

    model: Model
    budget: Budget
    system: str = ""
    for_subagents: str = ""  # in place of `system`


@dataclass
class Lineup:
    """One turn's. Its subagents and summaries share it."""

    first: Seat
    fallback: Seat | None
    has_stood_in: bool = False  # the fallback has answered
    was_refused: bool = False  # the first model would not have the content, so no other is asked
    scale: float = 1.0  # the fallback's. The thread's state keeps the first model's
    due: dict[Seat, tuple[float, ModelFailed]] = field(default_factory=dict)  # of one that is down: when to try, why
    _chosen: Seat | None = None
    _is_rejected: bool = False  # the first model has taken nothing since it rejected a request
    _is_unfit: bool = False  # the fallback has failed in a way that waiting will not mend
    _is_measured: bool = False
    _is_missing: bool = False  # the first model's name is wrong, or it has been retired

    @property
    def choices(self) -> list[Seat]:
        may_stand_in = not (self.was_refused or self._is_rejected or self._is_unfit)
        return [self.first, self.fallback] if self.fallback and may_stand_in else [self.first]

    def choose(self, seat: Seat) -> None:
        self._chosen = seat

    async def seat(self) -> Seat:
        """Where the next call goes."""
        if self._chosen is self.first or self._chosen not in self.choices:
            return self.first
        if not self._is_measured:  # not at the start, when Ollama would drop the first model to load this one
            await self._chosen.budget.measure()
            self._is_measured = True
        return self._chosen

    def answered(self, seat: Seat, response: Response) -> None:
        if seat is not self.first:
            self.has_stood_in = True
        else:
            self.was_refused |= response.heard.is_filtered or response.heard.has_refused
            self._is_rejected = False

    def failed(self, seat: Seat, failure: ModelFailed) -> None:
        """Told of each failure, even one that a smaller request then mends. A 403 may be moderation."""
        if seat is self.first:
            self.was_refused |= failure.blame == Blame.POLICY or failure.status == 403
            self._is_rejected |= failure.blame == Blame.FORM
            self._is_missing = isinstance(failure, NoSuchModel)

    def watch(self, seat: Seat, meter: Meter) -> Watch | None:
        """For a call that may be given up, since there is another model to try."""
        if not (others := [other for other in self.choices if other is not seat]):
            return None
        return watch_over(seat.model, others[0].model, partial(meter.count, estimate=_GREETING_TOKENS))

    def rule_out(self, failure: ModelFailed) -> None:
        log.warning("The fallback model cannot take over (%s, status %s).", failure.blame.name, failure.status)
        self._is_unfit = True

    def explained(self, failure: ModelFailed) -> ModelFailed:
        """The first model's outage is the cause, whatever became of the fallback."""
        if not (self.fallback and self._is_unfit):
            return failure
        name = self.fallback.model.config.name
        more = f"{name} could not stand in, so ask whoever runs me to check THREADPAD_FALLBACK_MODEL with"
        return ModelFailed(
            f"{failure} {more} `threadpad doctor`.", failure.blame, failure.words, failure.status, failure.wait
        )

    @property
    def notice(self) -> str:
        assert self.fallback
        first, fallback = self.first.model.config.name, self.fallback.model.config.name
        if self._is_missing:
            advice = "Ask whoever runs me to check THREADPAD_MODEL."
            return f"{first} was not found or has been retired, so {fallback} stood in. {advice}"
        return f"{first} was unavailable, so {fallback} stood in."

    async def ask(self, seat: Seat, meter: Meter, system: str, text: str) -> str:
        """`Meter.ask`, but with a fallback it keeps trying the first model until it is time to give way."""
        ask = partial(meter.ask, seat.model, system, text, watch=self.watch(seat, meter))
        if seat is not self.first:
            return await ask(outage_seconds=TAKEOVER_SECONDS)
        if len(self.choices) == 1:
            return await ask()
        until = time.monotonic() + TAKEOVER_SECONDS
        while True:
            try:
                return await ask(outage_seconds=0)
            except ModelFailed as failure:
                pause = max(failure.wait or 0, TAKEOVER_SECONDS / 5)
                if failure.blame != Blame.OUTAGE or time.monotonic() + pause > until:
                    raise
            meter.calls -= 1
            await asyncio.sleep(pause)

    async def on_either(self, work: Callable[[Seat], Awaitable[T]]) -> T:
        """For `work` that uses `ask`. It begins again on the fallback, in pieces that fit there."""
        if (seat := await self.seat()) is self.first:
            try:
                return await work(seat)
            except ModelFailed as failure:
                self.failed(seat, failure)
                if not (failure.blame == Blame.OUTAGE or self._is_missing) or len(self.choices) == 1:
                    raise
            self.choose(self.choices[-1])
            seat = await self.seat()
        try:
            return await work(seat)
        except Overflow as overflow:
            if not await seat.budget.learn(overflow.context_size):
                raise
        return await work(seat)
