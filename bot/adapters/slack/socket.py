"""Socket Mode. The SDK reads the socket and pings it; replacing it is done here, so that each gap is known."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Awaitable, Callable

from slack_bolt.async_app import AsyncBoltRequest
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from bot.adapters.slack.api import SlackApi, SlackSaysNo
from bot.adapters.slack.listeners import Listeners
from bot.chat.errors import SetupError, Unavailable
from bot.chat.proxy import proxy_for
from bot.chat.retry import backoff
from bot.logs import loggable

log = logging.getLogger(__name__)

PING_SECONDS = 5.0  # a socket that has been silent for a few of these is replaced
_CONNECT_SECONDS = 15


class Socket(SocketModeClient):
    """One connection. It hears nothing until it is given a listener, and acknowledges nothing by itself."""

    def __init__(self, api: SlackApi, token: str) -> None:
        quiet = logging.getLogger("slack_sdk.socket_mode")
        quiet.setLevel(logging.CRITICAL)
        super().__init__(token, logger=quiet, web_client=api.client, ping_interval=PING_SECONDS)
        self.retiring = False
        self._api = api

    async def get_address(self) -> None:
        opened = await self._api.call(self._api.client.apps_connections_open, app_token=self.app_token)
        self.wss_uri, self.proxy = opened["url"], proxy_for(opened["url"])

    async def open(self) -> None:
        try:
            await asyncio.wait_for(self.connect(), _CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise Unavailable("Slack's socket cannot be reached") from None

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.retiring = True  # Slack has announced a refresh, or the socket is dead

    async def drop(self) -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self.disconnect(), 1)  # type: ignore[no-untyped-call]
        self.current_session = None
        await self.close()  # type: ignore[no-untyped-call]


class SocketMode:
    def __init__(
        self,
        api: SlackApi,
        token: str,
        listeners: Listeners,
        on_gap: Callable[[], Awaitable[None]],
        on_pong: Callable[[float], None],
    ) -> None:
        self._api = api
        self._token = token
        self._listeners = listeners
        self._on_gap = on_gap
        self._on_pong = on_pong
        self._socket: Socket | None = None
        self.online = False

    async def run(self) -> None:
        failures = 0
        try:
            while True:
                began, old = time.monotonic(), self._socket
                try:
                    socket = await self._replace()
                    while not socket.retiring and await socket.is_connected():
                        self._on_pong(socket.last_ping_pong_time or 0)
                        await asyncio.sleep(0.1)
                    self.online = await socket.is_connected()
                except SlackSaysNo as rejection:
                    raise SetupError(
                        f"SLACK_APP_TOKEN: {rejection}. Make an app-level token with connections:write, "
                        "and switch Socket Mode on."
                    ) from None
                except Exception as error:
                    self.online = bool(self._socket and await self._socket.is_connected())
                    log.warning("Cannot connect to Slack, and will try again: %s", loggable(error))
                    await asyncio.sleep(getattr(error, "retry_after", 0))
                failures = failures + 1 if time.monotonic() - began < 1 or self._socket is old else 0
                if failures > 1:
                    await asyncio.sleep(backoff(failures - 2, 15))
        finally:
            self.online = False
            if self._socket:
                await self._socket.drop()

    async def _handle(self, client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        response = await self._listeners.app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=request.payload))
        if response.status == 200:
            payload = json.loads(response.body) if response.body else None
            await client.send_socket_mode_response(SocketModeResponse(request.envelope_id, payload))

    async def _replace(self) -> Socket:
        """The new socket opens before the old one closes, so that a planned refresh leaves no gap."""
        old, new = self._socket, Socket(self._api, self._token)
        new.socket_mode_request_listeners.append(self._handle)
        try:
            await new.get_address()
            self._listeners.listening.clear()
            await new.open()
            if old is None or not await old.is_connected():
                await self._on_gap()
                log.info("Connected to Slack")
        except BaseException:
            await new.drop()
            if old and await old.is_connected():
                self._listeners.listening.set()
            raise
        self._socket, self.online = new, True
        self._listeners.listening.set()
        if old:
            await old.drop()
        return new
