"""Waiting for a model that is down. Each try is a pass through the graph, and so takes in what has been said since."""

import asyncio
import math
import random
import time

from agent.context import lineup as lineups
from agent.context.lineup import Seat
from agent.context.state import Run
from agent.errors import Blame, ModelFailed
from agent.events import ToolChanged
from agent.model.client import LONGEST_WAIT
from agent.model.failures import NoSuchModel

QUIET_SECONDS = 5.0  # of trouble, before anybody is told
LONGEST_PAUSE = 30.0
_ACTIVITY = "outage"


def quiet_seconds(run: Run) -> float | None:
    """For `Model.respond`."""
    if not run.turn.patience and len(run.lineup.choices) == 1:
        return None
    return QUIET_SECONDS if run.outage_began is None else 0


async def wait_out(run: Run, failure: ModelFailed) -> None:
    """Returns when it is time for another try, on the model that it has chosen. Raises if there is to be none."""
    lineup, now = run.lineup, time.monotonic()
    if run.is_on_the_fallback and failure.blame not in (Blame.OUTAGE, Blame.POLICY):
        lineup.rule_out(failure)
        if not run.turn.patience:  # the first model gets the tries that it would have had alone
            lineup.due.pop(lineup.first, None)
    elif isinstance(failure, NoSuchModel) and len(lineup.choices) > 1:
        lineup.due[lineup.first] = (math.inf, failure)
    elif failure.blame != Blame.OUTAGE:
        raise failure
    run.outage_began = began = run.outage_began or run.failing_since or now
    if failure.blame == Blame.OUTAGE:
        pause = min(1 + (now - began) / 5, LONGEST_PAUSE) * random.uniform(0.8, 1.2)
        lineup.due[run.seat] = (now + max(failure.wait or 0, min(pause, _patience(run) - (now - began))), failure)
    seat, at = _next_try(run, began, now)
    if seat is not run.seat:
        lineup.choose(seat)
        run.overflows = 0
    if at > now:
        if run.turn.patience:
            label = f"Waiting for the model, for up to {run.turn.patience / 60:.0f} minutes. !stop ends this"
            run.turn.emit(ToolChanged(_ACTIVITY, label, "in_progress"))
        async with run.turn.resting():
            await asyncio.sleep(at - now)


def _patience(run: Run, failure: ModelFailed | None = None) -> float:
    """The terminal waits only while there is a fallback to try, or for a time that the server has named."""
    if run.turn.patience or len(run.lineup.choices) == 1:
        return run.turn.patience
    return LONGEST_WAIT if failure and failure.wait else 2 * lineups.TAKEOVER_SECONDS


def _next_try(run: Run, began: float, now: float) -> tuple[Seat, float]:
    """The same model until it is time for the other to take over, and from then on whichever is due first."""
    lineup, takeover = run.lineup, began + lineups.TAKEOVER_SECONDS
    tries: dict[Seat, float] = {}
    for seat in lineup.choices:
        at, failure = lineup.due.get(seat, (now, None))
        if failure is None or (now < (end := began + _patience(run, failure)) and at <= end + 0.001):
            tries[seat] = at
    if not tries:
        raise lineup.explained(lineup.due[lineup.first][1])
    is_alone_down = len(tries) > 1 and lineup.due.keys() == {run.seat}
    if is_alone_down and now + (lineup.due[run.seat][1].wait or 0) < takeover:
        return run.seat, min(tries[run.seat], takeover)
    return min(tries.items(), key=lambda item: item[1])


def end(run: Run) -> None:
    run.lineup.due.clear()
    if run.outage_began is not None:
        run.outage_began = None
        run.turn.emit(ToolChanged(_ACTIVITY, "Waited for the model", "complete"))
