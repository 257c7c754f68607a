"""Loopback servers on free ports, and waiting for conditions."""

import asyncio
import inspect
import socket
import time

from aiohttp import web

PATIENCE = 150  # seconds. It only ends a test that hangs: on a busy machine, a turn of real work takes a minute


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def until(condition, seconds=PATIENCE, what=None):
    deadline, pause = time.monotonic() + seconds, 0.005
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, what() if what else f"never came true: {inspect.getsource(condition)}"
        await asyncio.sleep(pause := min(pause * 1.2, 0.05))


class Server:
    def routes(self):
        raise AssertionError("a server needs routes")

    async def __aenter__(self):
        app = web.Application(client_max_size=1 << 28)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=False)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()


def hang_up(request):
    if request.transport:
        request.transport.abort()
    return web.Response()
