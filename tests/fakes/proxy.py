"""A forward proxy, which alone knows that every name under .test is this machine."""

import asyncio
import contextlib
import re


class Proxy:
    def __init__(self):
        self.requests = []  # each connection's first line

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *error):
        self._server.close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            self.requests.append(line := head.partition(b"\r\n")[0].decode())
            answers, onward = await asyncio.open_connection("127.0.0.1", int(re.search(r"\.test:(\d+)", line)[1]))
            if line.startswith("CONNECT"):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                onward.write(head)
            await asyncio.gather(self._pipe(reader, onward), self._pipe(answers, writer))

    async def _pipe(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
