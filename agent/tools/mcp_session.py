"""One lasting session with an MCP server, which may keep state in it. A session that has ended is renewed."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp.types import METHOD_NOT_FOUND, CallToolResult, TextContent, Tool

from agent.config import McpServer
from agent.logins.oauth import Login
from agent.tools.mcp_connection import START_SECONDS, Connection
from agent.tools.mcp_failures import Down, Expired, Unanswered, Unlisted
from agent.tools.mcp_forms import Forms
from agent.tools.mcp_results import OURS

RESTART_PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds between a call's tries to reach a server that may be restarting
MOST_PAGES = 1000  # of a list of tools
_RENEWED = "(The session had ended and was opened again, so the server may have forgotten earlier calls.)"

Request = Callable[[Client], Awaitable[CallToolResult]]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Listing:
    tools: list[Tool]  # by name, whatever order they came in
    instructions: str
    has_resources: bool


async def _listing(client: Client) -> Listing | None:
    """None if its pages do not end."""
    tools: dict[str, Tool] = {}
    cursor = None
    try:
        for _ in range(MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        else:
            return None
    except MCPError as error:
        if error.code != METHOD_NOT_FOUND or client.server_capabilities.tools is not None:
            raise
    has_resources = client.server_capabilities.resources is not None
    return Listing([tools[name] for name in sorted(tools)], client.instructions or "", has_resources)


class Session:
    def __init__(self, server: McpServer, on_change: Callable[[], None], login: Login | None) -> None:
        self.server = server
        self.login = login
        self.follows_another = False  # and the model has yet to be told
        self._on_change = on_change
        self._has_served = False
        self._forms = Forms()
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _live(self) -> Connection:
        async with self._connecting:
            if self._connection and await self._connection.is_alive():
                return self._connection
            await self.close()
            auth = self.login.auth if self.login else None
            on_form = self._forms.answer if self.server.accepts_form_defaults else None
            self._connection = Connection(self.server, self._on_change, auth, on_form)
            await self._connection.open()
            if self._has_served:
                self.follows_another = True
                self._on_change()  # a server that has restarted may have other tools
            return self._connection

    async def _request(self, send: Callable[[Client], Awaitable[_T]]) -> _T:
        connection = await self._live()
        try:
            return await connection.request(send)
        except Expired:
            await connection.retire()
            return await (await self._live()).request(send)

    async def listing(self) -> Listing:
        """Raises a Failure."""

        async def in_time(client: Client) -> Listing | None:
            async with asyncio.timeout(START_SECONDS):
                return await _listing(client)

        try:
            listing = await self._request(in_time)
        except MCPError as error:
            raise Unlisted(f"error {error.code}") from None
        if listing is None:
            raise Unlisted("its pages do not end")
        return listing

    async def _patiently(self, send: Request) -> CallToolResult:
        for pause in RESTART_PAUSES:
            try:
                return await self._request(send)
            except Down as down:  # so nothing was sent
                if not down.may_be_restarting:
                    raise
            await asyncio.sleep(pause)
        return await self._request(send)

    async def call(self, send: Request) -> CallToolResult:
        """Raises a Failure."""
        with self._forms.during_a_call() as remarks:
            try:
                result = await self._patiently(send)
            except MCPError as error:
                result = CallToolResult(content=[TextContent(type="text", text=str(error))], is_error=True)
            except Unanswered as failure:
                failure.outcome = "\n".join([failure.outcome, *remarks])
                raise
        self._has_served = True
        if self.follows_another:
            self.follows_another = False
            remarks.append(_RENEWED)
        result.content += [TextContent(type="text", text=remark, _meta=OURS) for remark in remarks]
        return result
