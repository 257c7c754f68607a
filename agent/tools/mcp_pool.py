"""One MCP server's sessions. A server may keep state in a session, so no two threads or logins ever share one.

Their number is bounded: the one that has been idle longest makes room, and any that is idle for long is closed.
The tools are listed in a session that no thread has used, since other threads are shown the list.
"""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial

from mcp.types import CallToolResult

from agent.config import McpServer
from agent.errors import Refused
from agent.events import Question
from agent.logins.oauth import Login, NoLogin, OAuth
from agent.tools.mcp_failures import Failure, LoginUnusable, NeedsLogin, for_the_operator
from agent.tools.mcp_session import Listing, Request, Session
from agent.tools.spec import NotLoggedIn

MOST_PROCESSES, MOST_CONNECTIONS = 16, 128  # sessions with a stdio server, and with one over HTTP
IDLE_SECONDS = 900.0

_Seat = tuple[int, Login | None]  # with a thread's number


@dataclass
class _Held:
    session: Session
    calls: int = 0
    expiry: asyncio.TimerHandle | None = None


class Pool:
    """Wherever it takes a `person`, none stands for the team."""

    def __init__(self, server: McpServer, oauth: OAuth | None = None) -> None:
        self.server = server
        self.has_changed = asyncio.Event()  # its list of tools may have
        self.on_own_change: Callable[[str], None] = lambda person: None  # that person's list may have
        self._oauth = oauth
        self._spare: Session | None = None  # it has only listed the tools, so the next thread may have it
        self._held: dict[_Seat, _Held] = {}  # the least recently used first
        self._teams_login: Login | None = None  # that was last used
        self._had_one: set[tuple[int, str]] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._has_room = asyncio.Event()

    @contextlib.asynccontextmanager
    async def _logged_in(self, person: str) -> AsyncIterator[Login | None]:
        """Raises a Failure. A server with a login is never called without it."""
        if self._oauth is None:
            yield None
            return
        try:
            login = await self._oauth.login(self.server, person)
        except NoLogin as missing:
            raise NeedsLogin(why=missing.why) from None
        except Refused as refusal:
            raise LoginUnusable(str(refusal)) from None
        if not person:
            self._go_over_to(login)
        try:
            yield login
        except NeedsLogin as failure:
            if not await self._oauth.may_be_mended(self.server, login, failure.challenge):
                raise LoginUnusable("It lacks a permission, which was asked for and not granted") from None
            raise

    def _go_over_to(self, login: Login) -> None:
        """The operator may have logged in as another account, which has other tools."""
        if self._teams_login not in (None, login):
            self.has_changed.set()
            for seat, held in list(self._held.items()):
                if not held.calls:
                    self._drop(seat)
        self._teams_login = login

    def _new_session(self, login: Login | None) -> Session:
        on_change = partial(self.on_own_change, login.person) if login and login.person else self.has_changed.set
        return Session(self.server, on_change, login)

    def _take_spare(self, login: Login | None) -> Session:
        spare, self._spare = self._spare, None
        if spare and spare.login != login:
            self._close(spare)
        return spare if spare and spare.login == login else self._new_session(login)

    async def listing(self, person: str = "") -> Listing:
        """The team's, one at a time. Raises a Failure."""
        async with self._logged_in(person) as login:
            session = self._take_spare(login)
            try:
                return await session.listing()
            finally:
                if person:
                    self._close(session)
                else:
                    self._spare = session

    def asking_to_log_in(self, why: str) -> Question:
        return Question(login=self.server.name, why=why)

    def _refusal(self, failure: Failure, person: str) -> Refused:
        name = self.server.name
        if not isinstance(failure, NeedsLogin):
            return Refused(f"The server {name} {failure}. {failure.outcome}")
        if person:
            text = f"The server {name} needs your own login: `!connect {name}` gives it. {failure.outcome}"
            return NotLoggedIn(text, self.asking_to_log_in(failure.why))
        self.has_changed.set()  # so that `!status` learns of it
        return NotLoggedIn(f"{for_the_operator(name, failure)} {failure.outcome}")

    async def require_a_login(self, person: str) -> None:
        """Raises Refused, as the call would."""
        try:
            async with self._logged_in(person):
                pass
        except Failure as failure:
            raise self._refusal(failure, person) from None

    def has_served(self, thread: int) -> None:
        """The thread has had a session, perhaps with another process. It will be told if its next call opens one."""
        self._had_one.add((thread, ""))

    async def call(self, thread: int, send: Request, person: str = "") -> CallToolResult:
        """`thread` is its number, which a thread that begins again after an erasure does not share."""
        try:
            async with self._logged_in(person) as login:
                return await self._call((thread, login), send)
        except Failure as failure:
            raise self._refusal(failure, person) from None

    async def _call(self, seat: _Seat, send: Request) -> CallToolResult:
        held = await self._take(seat)
        held.calls += 1
        if held.expiry:
            held.expiry.cancel()
        try:
            return await held.session.call(send)
        finally:
            held.calls -= 1
            if not held.calls and self._held.get(seat) is not held:  # it was dropped, and may have opened again
                self._close(held.session)
            elif not held.calls:
                held.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, seat)
                self._has_room.set()

    async def _take(self, seat: _Seat) -> _Held:
        most = MOST_CONNECTIONS if self.server.url else MOST_PROCESSES
        while seat not in self._held and len(self._held) + len(self._closing) >= most:
            idle = next((other for other, held in self._held.items() if not held.calls), None)
            if idle is not None and not self._closing:
                self._drop(idle)
            self._has_room.clear()
            await self._has_room.wait()
        thread, login = seat
        whose = (thread, login.person if login else "")
        if (held := self._held.pop(seat, None)) is None:
            held = _Held(self._take_spare(login))
            held.session.follows_another = whose in self._had_one
        self._held[seat] = held
        self._had_one.add(whose)
        return held

    def _close(self, session: Session) -> None:
        def closed(task: asyncio.Task[None]) -> None:
            self._closing.discard(task)
            self._has_room.set()

        self._closing.add(task := asyncio.create_task(session.close(), context=contextvars.Context()))
        task.add_done_callback(closed)

    def _drop(self, seat: _Seat) -> None:
        if held := self._held.pop(seat, None):
            if held.expiry:
                held.expiry.cancel()
            self._close(held.session)

    async def close_those_of(self, person: str) -> None:
        for thread, login in list(self._held):
            if login and login.person == person:
                self._drop((thread, login))
        if self._closing:
            await asyncio.wait(self._closing)

    async def close(self) -> None:
        for seat in list(self._held):
            self._drop(seat)
        if self._spare:
            self._close(self._spare)
        await asyncio.gather(*self._closing)
