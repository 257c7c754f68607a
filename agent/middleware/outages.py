"""Waiting for a model that is down. Each try is a pass through the graph, and so takes in what has been said since."""

import asyncio
import random
import time

from agent.context.state import Run
from agent.errors import Blame, ModelFailed
from agent.events import ToolChanged

QUIET_SECONDS = 5.0  # of trouble, before anybody is told
LONGEST_PAUSE = 30.0
_ACTIVITY = "outage"


def quiet_seconds(run: Run) -> float | None:
    """For `Model.respond`."""
    if not run.turn.patience:
        return None
    return QUIET_SECONDS if run.outage_began is None else 0


async def wait_out(run: Run, failure: ModelFailed, called_at: float) -> None:
    """Returns when it is time for another try. Raises `failure` if there is to be none."""
    if failure.blame != Blame.OUTAGE or not run.turn.patience:
        raise failure
    run.outage_began = run.outage_began or called_at
    lasted = time.monotonic() - run.outage_began
    left = run.turn.patience - lasted
    if left <= (failure.wait or 0):
        raise failure
    label = f"Waiting for the model, for up to {run.turn.patience / 60:.0f} minutes. !stop ends this"
    run.turn.emit(ToolChanged(_ACTIVITY, label, "in_progress"))
    pause = min(1 + lasted / 5, LONGEST_PAUSE) * random.uniform(0.8, 1.2)
    async with run.turn.resting():
        await asyncio.sleep(max(failure.wait or 0, min(pause, left)))


def end(run: Run) -> None:
    if run.outage_began is not None:
        run.outage_began = None
        run.turn.emit(ToolChanged(_ACTIVITY, "Waited for the model", "complete"))
