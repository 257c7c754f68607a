"""One lasting session with an MCP server, which may keep state in it. A session that has ended is renewed."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastmcp import Client
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.types import CallToolResult, TextContent, Tool

from agent.config import McpServer
from agent.errors import Refused

START_SECONDS = 30
CALL_SECONDS = 300

_NO_SESSION = re.compile("No valid session ID|Server not initialized")  # from servers that answer 400 and not 404
_LOST = ("Connection closed", "Server returned an error response")  # the client's own words, in a plain MCPError
_RENEWED = "(The session had ended and was opened again, so the server may have forgotten earlier calls.)"


def _new_client(server: McpServer) -> Client[Any]:
    if server.url:
        over_http = SSETransport if server.sse else StreamableHttpTransport
        return Client(over_http(server.url, headers=dict(server.headers)), timeout=CALL_SECONDS)
    # The SDK adds only a few plain variables, such as PATH and HOME, to `env`. A server's log may quote its own.
    process = StdioTransport(server.command, list(server.args), dict(server.env), server.cwd, log_file=Path(os.devnull))
    return Client(process, timeout=CALL_SECONDS)


def _has_expired(error: Exception) -> bool:
    return isinstance(error, SessionNotFoundError) or (
        isinstance(error, MCPError) and bool(_NO_SESSION.search(str(error)))
    )


class Session:
    def __init__(self, server: McpServer) -> None:
        self.server = server
        self._client: Client[Any] | None = None
        self._opening = asyncio.Lock()

    async def _open(self) -> Client[Any]:
        async with self._opening:
            if self._client is None or not self._client.is_connected():
                await self.close()
                self._client = _new_client(self.server)
                async with asyncio.timeout(START_SECONDS):
                    await self._client.__aenter__()  # type: ignore[no-untyped-call]
            return self._client

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(Exception):
                await client.close()  # type: ignore[no-untyped-call]

    async def _drop(self, client: Client[Any]) -> None:
        if self._client is client:  # else another thread's call has renewed it
            await self.close()

    async def tools(self) -> list[Tool]:
        async with asyncio.timeout(START_SECONDS):
            return list(await (await self._open()).list_tools())

    async def call(self, name: str, arguments: dict[str, Any], *, is_a_retry: bool = False) -> CallToolResult:
        try:
            client = await self._open()
        except Exception as error:
            raise Refused(
                f"The server {self.server.name} is down ({type(error).__name__}). The call did not run."
            ) from None
        try:
            answer = await client.call_tool_mcp(name, arguments)
        except Exception as error:
            if _has_expired(error) and not is_a_retry:  # so the call has not run
                await self._drop(client)
                return await self.call(name, arguments, is_a_retry=True)
            is_lost = isinstance(error, ConnectionClosedError) or str(error) in _LOST
            if isinstance(error, MCPError) and not (is_lost or isinstance(error, RequestTimeoutError)):
                return CallToolResult(content=[TextContent(type="text", text=str(error))], is_error=True)
            if is_lost:
                await self._drop(client)
            raise Refused(
                f"The server {self.server.name} gave no answer ({type(error).__name__}). "
                "The call may or may not have run."
            ) from None
        if is_a_retry:
            answer.content.append(TextContent(type="text", text=_RENEWED))
        return answer
