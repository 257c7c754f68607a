"""An MCP server over HTTP, from the protocol's specification of 2025-06-18: with sessions, and any schema."""

import itertools

from aiohttp import web

from tests.fakes.serving import Server


class FakeMcp(Server):
    def __init__(self):
        self.schemas = {"count": {"type": "object"}}
        self.results = {}  # by tool; any other counts its session's calls
        self.more = {}  # fields of every tool
        self.sessions = {}
        self.calls = []
        self._ids = itertools.count(1)

    def routes(self):
        return [web.post("/mcp", self._post)]

    async def _post(self, http):
        asked, session = await http.json(), http.headers.get("Mcp-Session-Id")
        if asked["method"] == "initialize":
            self.sessions[session := f"s{next(self._ids)}"] = 0
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1"}}
            result = {"protocolVersion": "2025-06-18", **about}
        elif session not in self.sessions:
            return web.Response(status=404 if session else 400)
        elif "id" not in asked:
            return web.Response(status=202)
        elif asked["method"] == "tools/list":
            result = {
                "tools": [{"name": name, "inputSchema": schema, **self.more} for name, schema in self.schemas.items()]
            }
        else:
            self.calls.append((name := asked["params"]["name"], asked["params"].get("arguments")))
            self.sessions[session] += 1
            result = self.results.get(name) or {"content": [{"type": "text", "text": f"call {self.sessions[session]}"}]}
        answer = {"jsonrpc": "2.0", "id": asked["id"], "result": result}
        return web.json_response(answer, headers={"Mcp-Session-Id": session})
