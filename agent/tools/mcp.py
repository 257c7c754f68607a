"""The team's own tools, from MCP servers. Each list is kept fresh; a server that fails is reported, and tried again."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from agent.config import McpServer
from agent.errors import Refused, StorageError
from agent.logins.logins import NEEDS_THE_EXTRA, TEAM, Logins
from agent.store.facts import Facts
from agent.text.lines import counted
from agent.tools.mcp_failures import Failure, LoginRefused, LoginUnusable, NeedsLogin, for_the_operator
from agent.tools.mcp_names import Names
from agent.tools.mcp_personal import PersonalTools
from agent.tools.mcp_tools import OPEN_A_LINK, ServerTools, granted, stand_in, told
from agent.tools.spec import Arguments, Call, NotLoggedIn
from agent.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from agent.tools.mcp_pool import Pool
    from agent.tools.mcp_session import Listing

log = logging.getLogger(__name__)

FRESH_SECONDS = 300.0  # for which a list is kept
RETRY_SECONDS = 5.0  # after a failure; it doubles, up to FRESH_SECONDS
LOOK_SECONDS = 2.0  # between two looks for a login that is needed
PAUSE_SECONDS = 1.0  # between two refreshes, however often a server tells of changes


def _new_pool(server: McpServer, logins: Logins | None) -> "Pool":
    if not find_spec("mcp"):
        raise Refused(NEEDS_THE_EXTRA)
    from agent.tools.mcp_pool import Pool

    return Pool(server, logins.oauth if logins and server.login else None)


class _Follower:
    """Keeps one server's tools in the toolbox."""

    def __init__(self, server: McpServer, toolbox: Toolbox, names: Names, logins: Logins | None) -> None:
        self.pool = _new_pool(server, logins)
        self._logins = logins if server.login else None
        self._serial = ""  # of the login that it last asked with
        self._names = names
        self._name = server.name
        self._toolbox = toolbox
        self._tools = ServerTools(self.pool, names)
        self._listing: Listing | None = None
        self._failure = ""
        self._wait = FRESH_SECONDS
        self._unreadable: list[str] = []

    async def _login_now(self) -> str:
        return await self._logins.oauth.serial(self.pool.server, TEAM) if self._logins else ""

    async def ask(self) -> "Listing | Failure":
        self.pool.has_changed.clear()
        self._serial = await self._login_now()
        try:
            return await self.pool.listing()
        except Failure as failure:
            return failure

    async def take(self, answer: "Listing | Failure") -> None:
        if isinstance(answer, Failure):
            if str(answer) != self._failure:
                so = "its last list of tools is kept" if self._listing else "its tools are left out for now"
                log.warning("The MCP server %s %s, so %s.", self._name, answer, so)
            if isinstance(answer, NeedsLogin) and self._listing is None:
                await self._offer_a_stand_in()
            self._wait = min(self._wait * 2 if self._failure else RETRY_SECONDS, FRESH_SECONDS)
            self._failure = str(answer)
        else:
            self._failure, self._wait = "", FRESH_SECONDS
            if answer != self._listing:
                await self._offer(answer)
        self._report(answer)

    def _report(self, answer: "Listing | Failure") -> None:
        down, left_out, everything = self._toolbox.servers_down, self._toolbox.left_out, f"all of {self._name}'s"
        down[:] = [name for name in down if name != self._name]
        left_out.pop(everything, None)
        self._toolbox.logins_needed.pop(self._name, None)
        if isinstance(answer, NeedsLogin):
            self._toolbox.logins_needed[self._name] = for_the_operator(self._name, answer)
        elif self._listing is None and isinstance(answer, LoginRefused | LoginUnusable):
            left_out[everything] = f"the MCP server {answer}"
        elif self._listing is None:
            down.append(self._name)

    async def _offer_a_stand_in(self) -> None:
        async def gate(call: Call, arguments: Arguments) -> None:
            await granted(call, self.pool.server, spec.name)
            self.pool.has_changed.set()
            if needed := self._toolbox.logins_needed.get(self._name):
                raise told(call.context, NotLoggedIn(f"{needed} Nothing was run there."))
            raise Refused(f"The server {self._name} {self._failure or 'has its own tools now'}. Nothing was run there.")

        about = f"{self._name}'s tools wait for a login. Call this if they are needed."
        spec = await stand_in(self._names, self._name, about, gate, "")
        if spec.name not in self._toolbox.specs:
            self._toolbox.set_server(self._name, [spec])

    async def _offer(self, listing: "Listing") -> None:
        specs, unreadable = await self._tools.replace(listing)
        for name in self._unreadable:
            self._toolbox.left_out.pop(name, None)
        self._unreadable = unreadable
        self._toolbox.set_server(self._name, specs, listing.instructions)
        for name in self._unreadable:
            self._toolbox.leave_out(name, "its schema cannot be read")
        self._listing = listing

    async def _until_due(self) -> None:
        """`threadpad login` runs in another process, so a login that is needed is looked for."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._wait):
                while self._name in self._toolbox.logins_needed and not self.pool.has_changed.is_set():
                    await asyncio.sleep(LOOK_SECONDS)
                    with contextlib.suppress(StorageError):
                        if await self._login_now() != self._serial:
                            return
                await self.pool.has_changed.wait()

    async def follow(self) -> None:
        while True:
            await self._until_due()
            try:
                await self.take(await self.ask())
            except Exception:
                log.exception("The tools of the MCP server %s could not be refreshed", self._name)
            await asyncio.sleep(PAUSE_SECONDS)


Accounts = dict[str, Callable[[], str]]  # by server: each says what it offered at the start, or raises Refused


@asynccontextmanager
async def open_servers(
    servers: Sequence[McpServer], toolbox: Toolbox, facts: Facts, logins: Logins | None = None
) -> AsyncIterator[Accounts]:
    """Puts their tools into `toolbox`, and keeps them fresh."""
    names = Names(
        facts,
        [server.name for server in servers],
        {*toolbox.specs, *toolbox.missing},
        logins.personal if logins else (),
    )
    async with AsyncExitStack() as stack:
        for server in servers:
            if logins and server.login == "person":
                stack.push_async_callback((pool := _new_pool(server, logins)).close)
                toolbox.personal[server.name] = personal = PersonalTools(pool, logins.oauth, names)
                stack.push_async_callback(personal.close)
                logins.on_disconnect[server.name] = personal.drop
                await personal.open()
                toolbox.set_server(server.name, [personal.stand_in])
        servers = [server for server in servers if server.login != "person"]
        followers = [_Follower(server, toolbox, names, logins) for server in servers]
        for follower in followers:
            stack.push_async_callback(follower.pool.close)
        answers = await asyncio.gather(*(follower.ask() for follower in followers))
        for follower, answer in zip(followers, answers, strict=True):  # in the file's order, which settles new names
            await follower.take(answer)
            following = asyncio.create_task(follower.follow(), context=contextvars.Context())
            stack.push_async_callback(asyncio.wait, [following])
            stack.callback(following.cancel)
        yield {one.name: partial(_account, one, answer) for one, answer in zip(servers, answers, strict=True)}


async def check(server: McpServer, logins: Logins | None = None) -> str:
    """Says what the server offers, or raises Refused with the cause. No person's login is used for it."""
    pool = _new_pool(server, logins)
    try:
        if logins and server.login == "person":
            return f"{server.transport}, each person connects their own account; {await logins.oauth.check(server)}"
        return _account(server, await pool.listing())
    except Failure as failure:
        return _account(server, failure)
    finally:
        await pool.close()


def _account(server: McpServer, answer: "Listing | Failure") -> str:
    if isinstance(answer, NeedsLogin):
        raise Refused(for_the_operator(server.name, answer)) from None
    if isinstance(answer, Failure):
        its_login = "oauth" if server.login else "headers"
        fields = (
            its_login
            if isinstance(answer, LoginRefused | LoginUnusable)
            else "url"
            if server.url
            else "command, args and env"
        )
        raise Refused(f"{server.transport}, {answer}. Check its {fields} in THREADPAD_MCP_CONFIG.") from None
    names = [tool.name for tool in answer.tools]
    line = f"{server.transport}, answered, {counted(len(names), 'tool')}, {sum(map(server.trusts, names))} trusted"
    if answer.has_resources:
        line += "; its links open " + ("without approval" if server.trusts(OPEN_A_LINK) else "after approval")
    return line
