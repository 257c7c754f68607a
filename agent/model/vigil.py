"""Telling a model that hangs from one that thinks, long before the time-out, where another model could take over.

One that thinks still answers a greeting. So a call is given up only if its model answers none, and the other does:
a server that takes one request at a time keeps both greetings waiting.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from agent.errors import Blame, ModelFailed, Overflow
from agent.model.calls import OnCall
from agent.model.client import Model
from agent.model.request import Watch, greeting
from agent.model.stream import Heard

FIRST_SECONDS = 5.0  # of silence that raise a doubt, before the response has begun
LATER_SECONDS = 30.0  # and after, since a model may think without showing it


@asynccontextmanager
async def _watched(is_down: Callable[[], Awaitable[bool]], heard: Heard) -> AsyncIterator[None]:
    async def watch() -> None:
        seconds = FIRST_SECONDS
        while True:
            before = heard.pieces
            await asyncio.sleep(seconds)
            if heard.pieces == before and await is_down() and heard.pieces == before:
                deadline.reschedule(0)
                return
            seconds = LATER_SECONDS

    try:
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
                await asyncio.gather(watcher, return_exceptions=True)
    except TimeoutError:
        if not deadline.expired():
            raise
        sentence = "The model does not answer; nothing is lost, so please ask again in a moment."
        raise ModelFailed(sentence, Blame.OUTAGE) from None


async def _silence_is_enough() -> bool:
    return True


async def _greeted(model: Model, on_call: OnCall) -> ModelFailed | None:
    """Returns how it failed, if it did."""
    request = replace(greeting(), watch=partial(_watched, _silence_is_enough), needs_a_slot=False)
    try:
        await model.respond(request, on_call, tries=1, outage_seconds=0)
    except Overflow:
        return None
    except ModelFailed as failure:
        return failure
    return None


def watch_over(model: Model, other: Model, on_call: OnCall) -> Watch:
    async def is_down() -> bool:
        if model.provider.is_silent_at_work:  # which this very call may have found out
            return False
        failure = await _greeted(model, on_call)
        if failure is None or failure.blame != Blame.OUTAGE or failure.status == 429:  # the call itself was let in
            return False
        return await _greeted(other, on_call) is None

    return partial(_watched, is_down)
