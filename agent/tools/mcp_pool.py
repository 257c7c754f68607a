"""One MCP server's sessions. A server may keep state in a session, so no two threads ever share one.

Their number is bounded: the one that has been idle longest makes room, and any that is idle for long is closed.
The tools are listed in a session that no thread has used, since all threads are shown the list.
"""

import asyncio
import contextvars
from dataclasses import dataclass

from mcp.types import CallToolResult

from agent.config import McpServer
from agent.tools.mcp_session import Listing, Request, Session

MOST_PROCESSES, MOST_CONNECTIONS = 16, 128  # sessions with a stdio server, and with one over HTTP
IDLE_SECONDS = 900.0


@dataclass
class _Held:
    session: Session
    calls: int = 0
    expiry: asyncio.TimerHandle | None = None


class Pool:
    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.has_changed = asyncio.Event()  # its list of tools may have
        self._spare: Session | None = None  # it has only listed the tools, so the next thread may have it
        self._held: dict[int, _Held] = {}  # by thread, the least recently used first
        self._had_one: set[int] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._has_room = asyncio.Event()

    def _take_spare(self) -> Session:
        spare, self._spare = self._spare, None
        return spare or Session(self.server, self.has_changed.set)

    async def listing(self) -> Listing:
        """One at a time. Raises a Failure."""
        session = self._take_spare()
        try:
            return await session.listing()
        finally:
            self._spare = session

    def has_served(self, thread: int) -> None:
        """The thread has had a session, perhaps with another process. It will be told if its next call opens one."""
        self._had_one.add(thread)

    async def call(self, thread: int, send: Request) -> CallToolResult:
        """`thread` is its number, which a thread that begins again after an erasure does not share."""
        held = await self._take(thread)
        held.calls += 1
        if held.expiry:
            held.expiry.cancel()
        try:
            return await held.session.call(send)
        finally:
            held.calls -= 1
            if not held.calls:
                held.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, thread)
                self._has_room.set()

    async def _take(self, thread: int) -> _Held:
        most = MOST_CONNECTIONS if self.server.url else MOST_PROCESSES
        while thread not in self._held and len(self._held) + len(self._closing) >= most:
            idle = next((number for number, held in self._held.items() if not held.calls), None)
            if idle is not None and not self._closing:
                self._drop(idle)
            self._has_room.clear()
            await self._has_room.wait()
        if (held := self._held.pop(thread, None)) is None:
            held = _Held(self._take_spare())
            held.session.follows_another = thread in self._had_one
        self._held[thread] = held
        self._had_one.add(thread)
        return held

    def _drop(self, thread: int) -> None:
        def closed(task: asyncio.Task[None]) -> None:
            self._closing.discard(task)
            self._has_room.set()

        if held := self._held.pop(thread, None):
            if held.expiry:
                held.expiry.cancel()
            self._closing.add(task := asyncio.create_task(held.session.close(), context=contextvars.Context()))
            task.add_done_callback(closed)

    async def close(self) -> None:
        for thread in list(self._held):
            self._drop(thread)
        await asyncio.gather(self._take_spare().close(), *self._closing)
