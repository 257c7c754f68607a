"""An answer's events, sent as its step of the script says: held, kept alive or broken off."""

import asyncio
import contextlib

from aiohttp import web

from tests.fakes.serving import hang_up


async def streamed(http, step, events, middle):
    """`middle` gives the number of events that come before a wait or a break, from the number of all."""
    if step.wait and not step.midway:
        await step.wait.wait()
    events = list(events)
    response, half = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), middle(len(events))
    with contextlib.suppress(ConnectionError):
        await response.prepare(http)
        for _ in range(step.keep_alive):
            await response.write(b": OPENROUTER PROCESSING\n\n")
            await asyncio.sleep(0.2)
        await response.write("".join(events[:half]).encode())
        if step.wait and step.midway:
            await step.wait.wait()
        if step.cut == "abort":
            return hang_up(http)
        if not step.cut:
            await response.write("".join(events[half:]).encode())
    return response
