"""`threadpad serve`: every platform that has tokens, in one process."""

import asyncio
import contextlib
import functools
import gc
import logging
import time
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Protocol

from aiohttp import web

from agent.store.stores import Stores
from bot.background import Background
from bot.chat.errors import SetupError
from bot.chat.ports import Adapter, Host
from bot.logs import loggable
from bot.server.health import health_routes, metrics_route
from bot.server.host import PlatformHost
from bot.server.housekeeping import keep_house
from bot.server.meaning import by_meaning
from bot.server.tracing import tracing
from bot.settings import NO_MODEL, Settings, check_awake, check_disk
from bot.store.opening import open_stores
from bot.store.threads import Thread

if TYPE_CHECKING:
    from agent.api import Agent

log = logging.getLogger(__name__)

GRACE_SECONDS = 5.0  # for running turns at shutdown; the rest resume at the next start
HTTP_PORT = 3000
_CONNECT_SECONDS = 60  # for which housekeeping waits, at start-up, for a platform


class Platform(Protocol):
    @property
    def online(self) -> bool: ...

    @property
    def routes(self) -> list[web.RouteDef]: ...

    async def run(self, host_for: Callable[[Adapter], Host]) -> None: ...

    async def close(self) -> None: ...


@functools.cache
def _freeze_once() -> None:
    """Or each full sweep would look over all that the libraries have loaded, and hold up the loop."""
    gc.freeze()


@contextlib.asynccontextmanager
async def open_agent(settings: Settings, stores: Stores) -> AsyncIterator["Agent | None"]:
    if not settings.has_model:
        yield None
        return
    config = settings.agent()
    gc.set_threshold(20_000)  # a turn makes many short-lived objects, and the default would sweep for each 700
    from agent.api import Agent
    from agent.model import prices

    _freeze_once()
    async with tracing(settings), Agent.open(config, stores) as agent, prices.loading(config.model):
        yield agent


@contextlib.asynccontextmanager
async def exclusively(stores: Stores, scope: str, refusal: str) -> AsyncIterator[None]:
    """For a process that dispatches by itself: another on the same threads would run each turn twice."""
    async with stores.database.exclusively(scope) as ours:
        if not ours:
            raise SetupError(refusal)
        yield


def check_platforms(settings: Settings) -> None:
    if not settings.has_platform:
        raise SetupError(
            "No chat platform is set up: run `threadpad init`, or set SLACK_BOT_TOKEN or DISCORD_BOT_TOKEN."
        )
    if settings.slack_app_token and not settings.slack_bot_token:
        raise SetupError("SLACK_BOT_TOKEN: it is needed beside SLACK_APP_TOKEN.")
    if settings.slack_bot_token and not (settings.slack_app_token or settings.slack_signing_secret):
        raise SetupError("SLACK_BOT_TOKEN also needs SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP).")


def _platforms(settings: Settings) -> dict[str, Platform]:
    platforms: dict[str, Platform] = {}
    if settings.slack_bot_token:
        from bot.adapters.slack.connection import Slack

        platforms["slack"] = Slack(
            settings.slack_api_url,
            settings.slack_bot_token,
            settings.slack_app_token,
            settings.slack_signing_secret,
        )
    if settings.discord_bot_token:
        from bot.adapters.discord.connection import Discord

        platforms["discord"] = Discord(
            settings.discord_bot_token,
            settings.discord_api_url,
            settings.discord_gateway_url,
            settings.threadpad_allowed_servers,
        )
    return platforms


@contextlib.asynccontextmanager
async def _listening(host: str, port: int, setting: str, routes: list[web.RouteDef]) -> AsyncIterator[None]:
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise SetupError(f"{setting}: cannot listen on {host}:{port}: {error.strerror}.") from None
        yield
    finally:
        await runner.cleanup()


async def serve(settings: Settings, stop: asyncio.Event, grace: float = GRACE_SECONDS) -> None:
    check_platforms(settings)
    for warning in filter(None, [check_disk(settings), check_awake(settings)]):
        log.warning(warning)
    if not settings.has_model:
        log.warning(NO_MODEL)
    hosts: dict[str, PlatformHost] = {}

    async def close_hosts() -> None:
        await asyncio.gather(*(host.close(grace) for host in hosts.values()))

    # Left in reverse: listening ends first, then the turns, then what the turns post with.
    async with contextlib.AsyncExitStack() as stack:
        stores = await stack.enter_async_context(open_stores(settings.database))
        platforms = _platforms(settings)
        for platform in platforms.values():
            stack.push_async_callback(platform.close)
        for name in () if settings.on_postgres else platforms:
            refusal = f"Another `threadpad serve` is already running {name} on {settings.database}. Stop it first."
            await stack.enter_async_context(exclusively(stores, name, refusal))
        await stack.enter_async_context(by_meaning(settings, stores))
        agent = await stack.enter_async_context(open_agent(settings, stores))
        stack.push_async_callback(close_hosts)

        def host_for(adapter: Adapter) -> Host:
            hosts[adapter.platform] = PlatformHost(
                adapter, stores, agent, settings.access, with_peers=settings.on_postgres
            )
            return hosts[adapter.platform]

        patient_until = time.monotonic() + _CONNECT_SECONDS

        async def read_back(thread: Thread) -> bool:
            if (platform := platforms.get(thread.platform)) is None:
                return True
            while not platform.online:
                if time.monotonic() > patient_until:
                    return False
                await asyncio.sleep(0.1)
            return await hosts[thread.platform].read_back(thread.key)

        routes = [route for platform in platforms.values() for route in platform.routes]
        if routes or settings.port is not None:
            port = HTTP_PORT if settings.port is None else settings.port
            health = health_routes(stores, lambda: {name: platform.online for name, platform in platforms.items()})
            await stack.enter_async_context(_listening(settings.host, port, "PORT", [*routes, *health]))
        if (own_port := settings.threadpad_metrics_port) is not None:
            await stack.enter_async_context(
                _listening(settings.host, own_port, "THREADPAD_METRICS_PORT", [metrics_route(stores)])
            )
        chores = Background()
        stack.push_async_callback(chores.close)
        chores.keep_running(lambda: keep_house(stores, settings.threadpad_retention_days, read_back), "Housekeeping")
        await _run_until(stop, [asyncio.create_task(platform.run(host_for)) for platform in platforms.values()])


async def _run_until(stop: asyncio.Event, running: list[asyncio.Task[None]]) -> None:
    """One platform's failure leaves the others running. Only the last one's ends the process."""
    stopping = asyncio.create_task(stop.wait())
    try:
        while not stopping.done():
            await asyncio.wait([stopping, *running], return_when=asyncio.FIRST_COMPLETED)
            for task in [task for task in running if task.done()]:
                running.remove(task)
                if not running:
                    return task.result()
                if error := task.exception():
                    log.error("A platform has stopped: %s", loggable(error))
    finally:
        for task in running:
            task.cancel()
        stopping.cancel()
        await asyncio.gather(*running, return_exceptions=True)
