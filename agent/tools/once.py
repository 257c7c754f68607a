"""A step's calls may run again after a crash. So a server's call that may have effects leaves a mark, and runs once."""

import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent import prompts
from agent.events import Noticed
from agent.store import evidence
from agent.store.transcript import Entry, Kind
from agent.tools.spec import Call, Interrupted, NotLoggedIn, Spec, cause


def interrupted(call: Call, tool: str) -> Interrupted:
    """Tells people too."""
    call.context.turn.emit(Noticed(f"I restarted during the call to {tool}. It may have run, and I did not repeat it."))
    return Interrupted(prompts.INTERRUPTED)


@asynccontextmanager
async def at_most_once(call: Call, spec: Spec) -> AsyncIterator[None]:
    """A call that was approved has its mark already: the entry that says who approved it."""
    if spec.remote is None or spec.remote.is_repeatable or evidence.current().approver:
        yield
        return
    turn, record = call.context.turn, call.context.stores.transcript

    async def note(mark: str, words: str) -> None:
        await record.add(turn.thread, Entry(mark, Kind.TOOL, spec.name, words, link=turn.author.link))

    for attempt in itertools.count():
        key = f"{cause(call)}:{attempt}"
        if not await record.get(turn.thread, f"unsent:{key}"):
            break
    if await record.get(turn.thread, f"begun:{key}"):
        raise interrupted(call, spec.name)
    await note(f"begun:{key}", "Called.")
    try:
        yield
    except NotLoggedIn:  # it may begin again after a login
        await note(f"unsent:{key}", "It did not run, for want of a login.")
        raise
