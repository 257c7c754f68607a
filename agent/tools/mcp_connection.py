"""One connection to an MCP server, and what can be known of a request that fails on it."""

import asyncio
import contextlib
import contextvars
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, TypeVar

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.client.session import ElicitationFnT
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.types import ElicitationCapability, FormElicitationCapability, ToolListChangedNotification

from agent.config import McpServer
from agent.logins.causes import cause_of
from agent.tools import mcp_wire
from agent.tools.mcp_failures import Down, Expired, Failure, LoginRefused, LoginUnusable, NeedsLogin, Unanswered
from agent.tools.mcp_tickets import TooLarge, redeemed, redeeming

START_SECONDS = 30
CALL_SECONDS = 300
_PROBE_SECONDS = 5
_LISTEN_AGAIN_SECONDS = 30
_EVENT_BYTES = 64 << 20  # for one that `mcp_wire` passes on. The SDK's own limit is less than a screenshot

_NO_SESSION = re.compile("No valid session ID|Server not initialized")  # from servers that answer 400 and not 404
_LOST = "Server returned an error response"  # the SDK's words for an HTTP error that explains nothing
_UNREACHED = (httpx2.ConnectError, httpx2.ConnectTimeout)

# The SDK's errors hide the HTTP status. It sends a request in its caller's context, so a hook can note that here.
_statuses: contextvars.ContextVar[list[int]] = contextvars.ContextVar("statuses")
_T = TypeVar("_T")


async def _lenient_listing(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """The SDK would refuse a server's whole list for one schema that does not say that it is an object."""
    result = await send(message)
    if message.method == "tools/list":
        for tool in result.get("tools", ()):
            schema = tool.get("inputSchema") if isinstance(tool.get("inputSchema"), dict) else {}
            tool["inputSchema"] = {**{k: v for k, v in schema.items() if v is not None}, "type": "object"}
            tool.pop("outputSchema", None)
    return result


def _of_the_login(error: BaseException | None) -> NeedsLogin | LoginUnusable | None:
    while error and not isinstance(error, OAuthError):
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    if isinstance(error, AuthorizationRequiredError):
        return NeedsLogin(error.challenge)
    return LoginUnusable(cause_of(error)) if isinstance(error, OAuthError) else None


def _why_not_open(error: BaseException | None, status: int, wants_oauth: bool) -> Failure:
    """In our own words, since an error's may quote an address or a header."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if failure := _of_the_login(error):
        return failure
    if status in (401, 403):
        return LoginRefused(status, wants_oauth=wants_oauth)
    if isinstance(error, TimeoutError):
        return Down(f"it gave no answer in {START_SECONDS} seconds")
    if error and any(isinstance(one, _UNREACHED) for one in (error, error.__cause__)):
        return Down("no connection could be made", may_be_restarting=True)
    if status >= 400:
        return Down(f"it answered HTTP {status}", may_be_restarting=status in (502, 503))
    if isinstance(error, FileNotFoundError):
        return Down("its command or its cwd was not found")
    if isinstance(error, PermissionError):
        return Down("its command may not be run")
    if isinstance(error, ConnectionClosedError):
        return Down("it ended before it answered")
    return Down(f"it did not answer as an MCP server does: {type(error).__name__}")


class Connection:
    """The SDK's client must be entered and left by one task, so it gets its own."""

    def __init__(
        self, server: McpServer, on_change: Callable[[], None], auth: httpx2.Auth | None, on_form: ElicitationFnT | None
    ) -> None:
        self._server = server
        self._auth = auth
        self._on_form = on_form
        self._wants_oauth = False
        self._on_change = on_change  # of its list of tools
        self._opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._last_status = 0
        self._requests = 0  # under way
        self._is_idle = asyncio.Event()
        self._answers_probes = True
        self._shelf: mcp_wire.Shelf = {}
        self._task = asyncio.create_task(self._hold(), context=contextvars.Context())
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())  # a request reports it

    async def _note_a_new_try(self, request: httpx2.Request) -> None:
        """A request that was turned away is sent again with a new token, and may then run."""
        if self._auth and (statuses := _statuses.get([])) in ([401], [403]):
            statuses.clear()

    async def _note(self, response: httpx2.Response) -> None:
        mcp_wire.watch(response, self._shelf)
        challenge = Challenge.from_response(response, self._server.url)
        self._wants_oauth |= bool(challenge and challenge.resource_metadata_url and not self._auth)
        is_a_message = response.request.method == "POST"
        if is_a_message or self._server.sse:
            self._last_status = response.status_code
        if is_a_message and not response.is_redirect:
            _statuses.get([]).append(response.status_code)
            if self._server.sse and response.is_error and not (challenge and self._auth):
                self._end()  # the SDK would send no more, and leave the request waiting

    def _http(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
        hooks: dict[str, Any] = {"request": [self._note_a_new_try], "response": [self._note]}
        return httpx2.AsyncClient(headers=headers, timeout=timeout, auth=auth or self._auth, event_hooks=hooks)

    async def _hear(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._on_change()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        server = self._server
        if server.sse and server.url:
            transport = sse_client(
                server.url,
                dict(server.headers),
                sse_read_timeout=24 * 3600,
                httpx_client_factory=self._http,
                max_sse_event_size=_EVENT_BYTES,
            )
        elif server.url:
            http = self._http(server.headers, httpx2.Timeout(START_SECONDS, read=CALL_SECONDS))
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                server.url, http_client=http, max_sse_event_size=_EVENT_BYTES, keep_open_on_network_error=True
            )
        else:  # the SDK adds only a few plain variables, such as PATH and HOME, to `env`
            mcp_wire.shelf_of_the_process.set(self._shelf)
            process = StdioServerParameters(
                command=server.command, args=[*server.args], env=server.env, cwd=server.cwd, encoding=mcp_wire.ENCODING
            )
            nowhere = stack.enter_context(open(os.devnull, "w"))  # noqa: ASYNC230, SIM115
            transport = stdio_client(process, errlog=nowhere)  # its log may quote its secrets
        client = Client(
            transport,
            read_timeout_seconds=CALL_SECONDS,
            message_handler=self._hear,
            elicitation_callback=self._on_form,
            elicitation_capabilities=ElicitationCapability(form=FormElicitationCapability()),
            middleware=[_lenient_listing, redeeming(self._shelf)],
            validate_tool_results=False,  # a result that breaks its own schema is still that of a call that ran
            cache=None,
        )
        return await stack.enter_async_context(client)

    async def _listen(self, client: Client) -> None:
        """Since 2026-07-28, a server tells of changes only on a stream that is asked for."""
        while True:
            with contextlib.suppress(Exception):  # the list is also refreshed by age
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._on_change()
            await asyncio.sleep(_LISTEN_AGAIN_SECONDS)

    async def _hold(self) -> None:
        async with asyncio.timeout(START_SECONDS) as starting, AsyncExitStack() as stack:
            stack.callback(self._clear_the_shelf)
            client = await self._connect(stack)
            starting.reschedule(None)
            tools = client.server_capabilities.tools
            if client.session.discover_result and tools and tools.list_changed:
                stack.push_async_callback(asyncio.wait, [listening := asyncio.create_task(self._listen(client))])
                stack.callback(listening.cancel)
            self._opened.set_result(client)
            await self._closing.wait()

    async def _client(self) -> Client:
        either: list[asyncio.Future[Any]] = [self._opened, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._opened.done():
            error = None if self._task.cancelled() else self._task.exception()
            raise _why_not_open(error, self._last_status, self._wants_oauth)
        return self._opened.result()

    async def request(self, send: Callable[[Client], Awaitable[_T]]) -> _T:
        """Raises a Failure, or the MCPError that the server answered with."""
        client = await self._client()
        statuses: list[int] = []
        token = _statuses.set(statuses)
        self._requests += 1
        self._is_idle.clear()
        try:
            return redeemed(await send(client), self._shelf)
        except TooLarge:
            raise
        except Exception as error:
            status = statuses[0] if statuses else 0  # any later one is for a message that followed the request
            if status in (0, 401, 403) and (failure := _of_the_login(error)):
                raise failure from None
            if status in (401, 403):
                raise LoginRefused(status, wants_oauth=self._wants_oauth) from None
            if status == 404 and (isinstance(error, SessionNotFoundError) or self._server.sse):
                raise Expired from None
            if status == 400 and _NO_SESSION.search(str(error)):
                raise Expired from None
            if not status and isinstance(error.__cause__, _UNREACHED):
                raise Expired from None
            is_lost = isinstance(error, ConnectionClosedError | RequestTimeoutError | SessionNotFoundError)
            if isinstance(error, MCPError) and not is_lost and str(error) != _LOST:
                raise
            raise Unanswered(f"HTTP {status}" if status >= 400 else type(error).__name__) from None
        finally:
            self._requests -= 1
            if not self._requests:
                self._is_idle.set()
            self._clear_the_shelf()
            _statuses.reset(token)

    def _clear_the_shelf(self) -> None:
        """Of results that came for requests which had been given up."""
        while self._shelf and not self._requests:
            if held := self._shelf.popitem()[1]:
                held.close()

    async def is_alive(self) -> bool:
        """Once a call is sent, a server that had gone cannot be told from one that the call ended. So ask first."""

        async def probe(client: Client) -> None:
            if client.session.discover_result:
                await client.session.send_discover(client.protocol_version)
            else:
                await client.session.send_ping()

        if self._closing.is_set() or self._task.done():
            return False
        if self._requests or not self._answers_probes or not self._opened.done():  # a busy server may not answer
            return True
        try:
            self._last_status = 0
            async with asyncio.timeout(_PROBE_SECONDS):
                await self.request(probe)
        except Expired:
            return False
        except Unanswered:
            return self._last_status == 429
        except (LoginRefused, NeedsLogin, LoginUnusable):  # the call will find out whether that holds for it too
            return not self._closing.is_set()
        except TimeoutError:
            self._answers_probes = False
        except MCPError:  # an answer all the same, unless it is a refusal of the session
            return self._last_status != 400
        return True

    async def open(self) -> None:
        """A gateway may turn away every probe. One that a new session fails tells nothing, so no more are sent."""
        await self._client()
        if self._server.transport == "HTTP" and not await self.is_alive():
            self._answers_probes = False

    async def retire(self) -> None:
        """Closes it, once the other requests under way have learnt for themselves that the session is gone."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._is_idle.wait(), _PROBE_SECONDS)
        await self.close()

    def _end(self) -> None:
        self._closing.set()
        if not self._opened.done():
            self._task.cancel()

    async def close(self) -> None:
        self._end()
        await asyncio.wait([self._task], timeout=5)
