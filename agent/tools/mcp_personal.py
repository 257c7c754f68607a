"""The tools of a server with `login: person`. A list that was read with a person's login is theirs alone.

Nothing of it is stored: any worker reads it again with their login. Until they have one, a stand-in is offered.
"""

import asyncio
import contextvars
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from agent.errors import Refused
from agent.events import Question
from agent.tools.mcp_failures import Failure, NeedsLogin
from agent.tools.mcp_names import Names, OwnNames
from agent.tools.mcp_tools import ServerTools, granted, stand_in
from agent.tools.offer import Own
from agent.tools.spec import Arguments, Call, Spec

if TYPE_CHECKING:
    from agent.logins.oauth import OAuth
    from agent.tools.mcp_pool import Pool
    from agent.tools.mcp_session import Listing

MOST_PEOPLE, MOST_TOOLS = 200, 10_000  # whose lists are kept in memory, and in all of those
FRESH_SECONDS = 300.0
RETRY_SECONDS = 30.0  # so that a server which is down does not hold up each of their steps
AGAIN_SECONDS = 1.0  # the same for a call, whose tool is looked up several times


@dataclass
class _Kept:
    serial: str  # of the login that it was read with
    tools: ServerTools
    listing: "Listing | None" = None
    own: Own | None = None
    failure: Failure | None = None
    failed_at: float = 0
    due: float = 0
    reading: asyncio.Task[None] | None = None


class PersonalTools:
    stand_in: Spec
    unlisted: Spec

    def __init__(self, pool: "Pool", oauth: "OAuth", names: Names) -> None:
        self._pool = pool
        self._oauth = oauth
        self._names = names
        self._server = pool.server.name
        self._own_names = OwnNames(names, self._server)
        self._kept: dict[str, _Kept] = {}  # by person, the least recently used first
        self.prefix = self._own_names.prefix
        pool.on_own_change = self._is_stale

    async def open(self) -> None:
        async def gate(call: Call, arguments: Arguments) -> Question | None:
            return await self.question_for((await granted(call, self._pool.server, self.stand_in.name)).person)

        async def never_runs(call: Call, arguments: Arguments) -> Question:
            if question := await gate(call, arguments):
                return question
            raise Refused(f"The server {self._server} has listed its tools only now. The call did not run: repeat it.")

        about = f"Connect the asker's own {self._server} account. Its tools are offered only after that."
        done = f"Their {self._server} account is connected, and its tools are now offered."
        self.stand_in = await stand_in(self._names, self._server, about, gate, done)
        self.unlisted = replace(self.stand_in, gate=never_runs)

    async def question_for(self, person: str) -> Question | None:
        """None if their tools can be offered. Raises Refused if no login would mend that."""
        self._is_stale(person)
        kept = await self._current(person)
        if kept is None or isinstance(kept.failure, NeedsLogin):
            return self._pool.asking_to_log_in(await self._oauth.why_lost(self._pool.server, person))
        if kept.own is None:
            raise Refused(f"The server {self._server} {kept.failure}. The call did not run.")
        return None

    def _is_stale(self, person: str) -> None:
        if kept := self._kept.get(person):
            kept.due = 0

    async def of(self, person: str) -> Own | None:
        kept = await self._current(person)
        return kept.own if kept else None

    async def for_a_call(self, person: str) -> Own | None:
        """A call is not turned away for a failure that may be over."""
        if (kept := self._kept.get(person)) and kept.own is None and time.monotonic() - kept.failed_at >= AGAIN_SECONDS:
            kept.due = 0
        return await self.of(person)

    async def _current(self, person: str) -> _Kept | None:
        """Another worker may have disconnected them, or connected another account."""
        serial = await self._oauth.serial(self._pool.server, person)
        if (kept := self._kept.get(person)) and kept.serial != serial:
            await self.drop(person)
        if not serial:
            return None
        kept = self._kept.pop(person, None) or _Kept(serial, ServerTools(self._pool, self._own_names, person))
        self._kept[person] = kept
        if time.monotonic() >= kept.due:
            if kept.reading is None or kept.reading.done():
                kept.reading = asyncio.create_task(self._read(kept, person), context=contextvars.Context())
            await asyncio.shield(kept.reading)  # their other threads may wait for it too
        return kept

    async def _read(self, kept: _Kept, person: str) -> None:
        try:
            listing = await self._pool.listing(person)
        except Failure as failure:
            kept.failure, kept.failed_at, kept.due = failure, time.monotonic(), time.monotonic() + RETRY_SECONDS
        else:
            if listing != kept.listing:
                specs, _ = await kept.tools.replace(listing)
                kept.own = Own(self._server, {spec.name: spec for spec in specs}, listing.instructions)
            kept.listing, kept.failure, kept.due = listing, None, time.monotonic() + FRESH_SECONDS
        count = sum(len(one.own.specs) for one in self._kept.values() if one.own)
        while len(self._kept) > 1 and (len(self._kept) > MOST_PEOPLE or count > MOST_TOOLS):
            oldest = self._kept.pop(next(iter(self._kept)))
            count -= len(oldest.own.specs) if oldest.own else 0

    async def drop(self, person: str) -> None:
        self._kept.pop(person, None)
        await self._pool.close_those_of(person)

    async def close(self) -> None:
        reading = [kept.reading for kept in self._kept.values() if kept.reading]
        for task in reading:
            task.cancel()
        await asyncio.gather(*reading, return_exceptions=True)
