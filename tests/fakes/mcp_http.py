"""An MCP server over HTTP, from the protocol's specification of 2025-06-18: with sessions, and any schema."""

import asyncio
import contextlib
import itertools
import json

from aiohttp import web

from tests.fakes.serving import Server, hang_up


def _error(asked, code, message):
    return web.json_response({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": code, "message": message}})


class FakeMcp(Server):
    def __init__(self):
        self.schemas = {"count": {"type": "object"}}
        self.results = {}  # by tool; any other counts its session's calls
        self.more = {}  # fields of every tool
        self.sessions = {}
        self.most_sessions = 0  # at once
        self.calls = []
        self.wait = None  # an Event, for which each call is held
        self.instructions = None
        self.resources = None  # contents, by address; with None it has no such capability
        self.page_size = 1000
        self.listings = 0  # requests for a first page
        self.failing = {}  # an HTTP status, by method or "*"; 0 hangs up once the call has run
        self.turned_away = 0
        self.errors = {}  # a JSON-RPC error's message, by tool
        self.streams = []  # of notifications: a queue for each client that listens
        self._ids = itertools.count(1)

    def routes(self):
        return [web.post("/mcp", self._post), web.delete("/mcp", self._end), web.get("/mcp", self._stream)]

    async def _stream(self, http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        self.streams.append(queue := asyncio.Queue())
        with contextlib.suppress(ConnectionError):
            while True:
                await response.write(f"data: {json.dumps(await queue.get())}\n\n".encode())
        return response

    def announce(self):
        for queue in self.streams:
            queue.put_nowait({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})

    def offered(self, http):
        return self.schemas, self.instructions

    def result_of(self, http, tool):
        return self.results.get(tool)

    def _page(self, http, cursor):
        start = int(cursor or 0)
        tools = [{"name": name, "inputSchema": schema, **self.more} for name, schema in self.offered(http)[0].items()]
        more = {"nextCursor": str(start + self.page_size)} if start + self.page_size < len(tools) else {}
        return {"tools": tools[start : start + self.page_size], **more}

    def configure(self, world, **servers):
        """Each of `servers` is this one, with those fields."""
        entries = {name: {"url": f"{self.url}/mcp", **fields} for name, fields in servers.items()}
        (world.folder / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
        world.env["THREADPAD_MCP_CONFIG"] = str(world.folder / "mcp.json")

    async def _end(self, http):
        return web.Response(status=404 if self.sessions.pop(http.headers.get("Mcp-Session-Id"), None) is None else 200)

    async def _post(self, http):
        asked, session = await http.json(), http.headers.get("Mcp-Session-Id")
        params = asked.get("params") or {}
        self.listings += asked["method"] == "tools/list" and not params.get("cursor")
        if status := self.failing.get(asked["method"], self.failing.get("*")):
            self.turned_away += 1
            return web.Response(status=status)
        if asked["method"] == "initialize":
            self.sessions[session := f"s{next(self._ids)}"] = 0
            self.most_sessions = max(self.most_sessions, len(self.sessions))
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1"}}
            about["capabilities"] |= {} if self.resources is None else {"resources": {}}
            about |= {"instructions": said} if (said := self.offered(http)[1]) else {}
            result = {"protocolVersion": "2025-06-18", **about}
        elif session not in self.sessions:
            return web.Response(status=404 if session else 400)
        elif "id" not in asked:
            return web.Response(status=202)
        elif asked["method"] == "tools/list":
            result = self._page(http, params.get("cursor"))
        elif asked["method"] == "ping":
            result = {}
        elif asked["method"] == "resources/read":
            self.calls.append(("resources/read", uri := params["uri"]))
            if uri not in self.resources:
                return _error(asked, -32002, "Resource not found")
            result = {"contents": [{"uri": uri, **self.resources[uri]}]}
        else:
            self.calls.append((name := asked["params"]["name"], asked["params"].get("arguments")))
            if status == 0:
                return hang_up(http)
            if name in self.errors:
                return _error(asked, -32000, self.errors[name])
            if self.wait:
                await self.wait.wait()
            self.sessions[session] += 1
            counted = {"content": [{"type": "text", "text": f"call {self.sessions[session]}"}]}
            result = self.result_of(http, name) or counted
        answer = {"jsonrpc": "2.0", "id": asked["id"], "result": result}
        return web.json_response(answer, headers={"Mcp-Session-Id": session})


class LockedSse(Server):
    """A server on the SSE transport of 2024-11-05, whose login runs out just before the first call."""

    result = None  # with one, the login holds

    def routes(self):
        self._answers = asyncio.Queue()
        return [web.get("/sse", self._stream), web.post("/messages", self._post)]

    async def _stream(self, http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        await response.write(b"event: endpoint\ndata: /messages\n\n")
        while True:
            await response.write(f"data: {json.dumps(await self._answers.get())}\n\n".encode())

    async def _post(self, http):
        asked = await http.json()
        if asked["method"] == "tools/call" and not self.result:
            return web.Response(status=401)
        about = {"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": {"name": "old", "version": "1"}}
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        if "id" in asked:
            result = {"initialize": about, "tools/call": self.result}.get(asked["method"])
            answer = {"result": result} if result else unknown
            self._answers.put_nowait({"jsonrpc": "2.0", "id": asked["id"], **answer})
        return web.Response(status=202)
