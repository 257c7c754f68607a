"""The far end of SearXNG (GET) and Tavily (POST)."""

from aiohttp import web

from tests.fakes.serving import Server

MCP = {
    "title": "Model Context Protocol",
    "url": "https://example.org/mcp",
    "content": "MCP is an open protocol that connects models to tools. " + "It has servers and clients. " * 60 + "TAIL",
}


class FakeSearch(Server):
    def __init__(self):
        self.results = [MCP]
        self.status = 200
        self.unresponsive = []
        self.wait = None
        self.queries = []
        self.headers = None

    def routes(self):
        return [web.get("/search", self._search), web.post("/search", self._search)]

    async def _search(self, http):
        self.headers = http.headers
        if http.method == "GET":
            assert http.query["format"] == "json"
            self.queries.append(http.query["q"])
        else:
            if "Authorization" not in http.headers and http.headers.get("X-Tavily-Access-Mode") != "keyless":
                return web.json_response({"detail": "no key"}, status=401)
            self.queries.append((await http.json())["query"])
        if self.wait:
            await self.wait.wait()
        return web.json_response(
            {"results": self.results, "unresponsive_engines": self.unresponsive}, status=self.status
        )
