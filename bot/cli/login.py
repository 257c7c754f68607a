"""`threadpad login`: the operator logs in to an MCP server for the whole team. A running bot picks that up."""

import asyncio
import contextlib
import sys
import threading
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from agent.config import McpServer
from agent.errors import Refused
from agent.logins.logins import TEAM, Logins
from agent.store.stores import Stores
from agent.text.callbacks import callbacks_in, state_of
from bot.settings import Settings

LINK_SECONDS = 1800


def _shared(servers: tuple[McpServer, ...], name: str) -> McpServer:
    server = next((server for server in servers if server.name == name), None)
    if server is None:
        names = ", ".join(server.name for server in servers if server.login == "shared")
        raise Refused(f"THREADPAD_MCP_CONFIG has no server {name}. Those with a shared login: {names or 'none'}.")
    if server.login == "person":
        raise Refused(f"Each person logs in to {name} for themselves, with `!connect {name}`.")
    if server.login is None:
        raise Refused(f'{name} has no login. Add "login": "shared" to it in THREADPAD_MCP_CONFIG.')
    return server


def _read_pastes(loop: asyncio.AbstractEventLoop, arrived: asyncio.Queue[str | None]) -> None:
    """Unbuffered, since Python cannot end while a thread holds the lock of stdin's buffer."""
    with contextlib.suppress(RuntimeError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            if found := callbacks_in(line.decode(errors="replace")):
                loop.call_soon_threadsafe(arrived.put_nowait, found[0])
                return
            if line.strip():
                print("That is not the address. It has /threadpad-login in it. Paste it again:", flush=True)
        loop.call_soon_threadsafe(arrived.put_nowait, None)


async def _listen(stack: contextlib.AsyncExitStack, link: str, arrived: asyncio.Queue[str | None]) -> bool:
    """For a browser on this machine. Returns whether it can."""

    async def catch(request: web.BaseRequest) -> web.Response:
        if state_of(request.raw_path) != state_of(link):
            return web.Response(status=404)
        arrived.put_nowait(request.raw_path)
        return web.Response(text="Threadpad has the answer. The terminal says how it went.")

    redirect = urlsplit(parse_qs(link.partition("?")[2])["redirect_uri"][0])
    if redirect.scheme != "http":
        return False
    runner = web.ServerRunner(web.Server(catch, access_log=None), shutdown_timeout=1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    with contextlib.suppress(OSError):
        await web.TCPSite(runner, "127.0.0.1", redirect.port or 80).start()
        return True
    return False


async def login(settings: Settings, stores: Stores, name: str) -> None:
    config = settings.agent()
    server, logins = _shared(config.mcp_servers, name), Logins(config, stores)
    link, arrived = await logins.start(name, TEAM), asyncio.Queue[str | None]()
    if server.oauth.client_id:
        print(f"Your app at {name} must allow the redirect address {await logins.oauth.redirect(server)}\n")
    async with contextlib.AsyncExitStack() as stack:
        is_listening = await _listen(stack, link, arrived)
        print(f"Open this link, and log in with the account that the whole team is to use:\n\n{link}\n")
        print("If the browser ends at a page that does not load, paste that page's address here:", flush=True)
        threading.Thread(target=_read_pastes, args=(asyncio.get_running_loop(), arrived), daemon=True).start()
        try:
            async with asyncio.timeout(LINK_SECONDS):
                address = await arrived.get()
                if address is None and is_listening:
                    print("Nothing can be pasted here, so only a browser on this machine can finish.", flush=True)
                    address = await arrived.get()
        except TimeoutError:
            address = None
    if address is None:
        raise Refused("No address came, so nothing was changed. Run this again in a terminal.")
    await logins.finish(address, TEAM)
    print(f"Logged in to {name}. A running bot uses it within a few seconds.")
