"""Telling a model that hangs from one that thinks, long before the time-out, where another model could take over.

One that thinks still answers a greeting. So a call is given up only if its model answers none, and the other does:
a server that takes one request at a time keeps both greetings waiting.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from agent.errors import Blame, ModelFailed, Overflow
from agent.model.calls import OnCall
from agent.model.client import Model
from agent.model.request import Watch, greeting
from agent.model.silence import watched
from agent.model.stream import Heard

FIRST_SECONDS = 5.0  # of silence that raise a doubt, before the response has begun
LATER_SECONDS = 30.0  # and after, since a model may think without showing it


def _watched(signs: Callable[[], object], is_down: Callable[[], Awaitable[bool]]) -> AbstractAsyncContextManager[None]:
    sentence = "The model does not answer; nothing is lost, so please ask again in a moment."
    return watched(signs, is_down, FIRST_SECONDS, LATER_SECONDS, ModelFailed(sentence, Blame.OUTAGE))


async def _silence_is_enough() -> bool:
    return True


def _over_a_greeting(heard: Heard) -> AbstractAsyncContextManager[None]:
    """A model may think over that too, so the headers count as life."""
    return _watched(lambda: (heard.has_begun, heard.pieces), _silence_is_enough)


async def _greeted(model: Model, on_call: OnCall) -> ModelFailed | None:
    """Returns how it failed, if it did."""
    request = replace(greeting(), watch=_over_a_greeting, needs_a_slot=False)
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

    return lambda heard: _watched(lambda: heard.pieces, is_down)
