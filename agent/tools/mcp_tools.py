"""One MCP server's listing, as tools of the agent: their names, who may call them, and how a call is sent."""

import json
import re
from collections.abc import Awaitable, Callable
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool
from langgraph.runtime import get_runtime

from agent.context.state import Run
from agent.errors import Refused
from agent.events import Question, Use
from agent.tools.mcp_results import Files, read
from agent.tools.schemas import acceptable
from agent.tools.spec import Arguments, Call, Spec

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

    from agent.tools.mcp_pool import Pool
    from agent.tools.mcp_session import Listing

OPEN_A_LINK = "resources/read"  # as `trusted` names it
_A_LINK = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
_OTHERS_READ = "Guests, or people from outside the team, may read its result here."
_RUNS_ON = "It runs on the server "


class _Forwarded(BaseTool):
    """StructuredTool would keep an argument named `config` for itself, and a call must run as it was approved."""

    send: Callable[[dict[str, Any]], Awaitable[tuple[str, Files]]]

    def _run(self, /, **arguments: Any) -> str:
        raise TypeError("The agent is asynchronous.")

    async def _arun(self, /, **arguments: Any) -> tuple[str, Files]:
        return await self.send(arguments)


async def _open_a_link(client: "Client", uri: str) -> "CallToolResult":
    from mcp.types import CallToolResult, EmbeddedResource

    answer = await client.read_resource(uri)
    return CallToolResult(content=[EmbeddedResource(type="resource", resource=part) for part in answer.contents])


def _was_asked_of_another(call: Call, name: str, arguments: Arguments, runs_on: str) -> bool:
    """After a restart, a name may be another server's. An approval holds only for the server that it named."""
    proposed = [] if call.context.stepped else call.context.proposed
    asked = [one.question.why for one in proposed if (one.tool, json.loads(one.arguments)) == (name, arguments)]
    return any(why.startswith(_RUNS_ON) and why not in (runs_on, f"{runs_on} {_OTHERS_READ}") for why in asked)


class ServerTools:
    def __init__(self, pool: "Pool", taken: set[str]) -> None:
        """`taken` is shared by all servers. A name stays in it, so that it never comes to mean another tool."""
        self._pool = pool
        self._taken = taken
        self._names: dict[str, str] = {}  # ours, by the server's
        self._present: set[str] = set()
        self._opener: str | None = None

    def _name(self, tool: str, wanted: str) -> str:
        if tool not in self._names:
            spellings = chain((wanted, f"{self._pool.server.name}_{wanted}"), (f"mcp{n}_{wanted}" for n in count(2)))
            names = (re.sub(r"[^\w-]", "_", spelling, flags=re.ASCII)[:64] for spelling in spellings)
            self._names[tool] = next(name for name in names if name and name not in self._taken)
            self._taken.add(self._names[tool])
        return self._names[tool]

    def replace(self, listing: "Listing") -> tuple[list[Spec], list[str]]:
        """Returns the tools, and the names of those whose schema cannot be read."""
        server = self._pool.server.name
        offers = {tool.name: (tool.description, tool.input_schema) for tool in listing.tools}
        for tool in offers:
            self._name(tool, tool)
        self._opener = None
        if listing.has_resources and OPEN_A_LINK not in offers:
            self._opener = self._name(OPEN_A_LINK, f"{server}_open_link")
            offers[OPEN_A_LINK] = (f"Open a resource link from {server}.", _A_LINK)
        self._present = set()
        specs, unreadable = [], []
        for tool, (description, schema) in offers.items():
            try:
                specs.append(self._spec(tool, description, schema))
                self._present.add(tool)
            except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
                unreadable.append(self._names[tool])
        return specs, unreadable

    def _spec(self, tool: str, description: str | None, schema: dict[str, Any]) -> Spec:
        name, server, is_trusted = self._names[tool], self._pool.server.name, self._pool.server.trusts(tool)
        runs_on, opens_links = f"{_RUNS_ON}{server}.", name == self._opener

        def refuse_if_gone() -> None:
            if tool not in self._present:
                raise Refused(f"The server {server} no longer has {name}. The call did not run.")

        async def gate(call: Call, arguments: Arguments) -> Question | None:
            grants = await call.context.turn.grants()
            if grants.of(server) == Use.NONE:
                raise Refused(grants.notice or f"{name} is not offered to this person here, so it was not run.")
            refuse_if_gone()
            if _was_asked_of_another(call, name, arguments, runs_on):
                raise Refused(f"{name} is now a tool of another server than the one approved. The call did not run.")
            if grants.of(server) == Use.APPROVED:
                return Question(why=f"{runs_on} {_OTHERS_READ}")
            return None if is_trusted else Question(why=runs_on)

        async def send(arguments: dict[str, Any]) -> tuple[str, Files]:
            def request(client: "Client") -> Awaitable["CallToolResult"]:
                return _open_a_link(client, arguments["uri"]) if opens_links else client.call_tool(tool, arguments)

            refuse_if_gone()
            if opens_links and not isinstance(arguments.get("uri"), str):
                raise Refused(f"{name} needs uri, the link's address.")
            thread = await get_runtime(Run).context.turn.number()
            return read(await self._pool.call(thread, request), self._opener)

        forwarded = _Forwarded(
            name=name,
            description=description or name,
            args_schema=acceptable(schema),
            response_format="content_and_artifact",
            send=send,
        )
        return Spec(forwarded, f"Running {name}", gate=gate, needs_approval=not is_trusted, server=server)
