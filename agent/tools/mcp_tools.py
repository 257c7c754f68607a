"""One MCP server's listing, as tools of the agent: their names, who may call them, and how a call is sent."""

import json
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool
from langgraph.runtime import get_runtime

from agent.config import McpServer
from agent.context.state import Run
from agent.errors import Refused
from agent.events import Grants, Noticed, Question, Use
from agent.tools.mcp_names import Names, OwnNames
from agent.tools.mcp_results import Files, read
from agent.tools.schemas import acceptable
from agent.tools.spec import Arguments, Call, Gate, NotLoggedIn, Remote, Spec

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

    from agent.tools.mcp_pool import Pool
    from agent.tools.mcp_session import Listing

OPEN_A_LINK = "resources/read"  # as `trusted` names it
_A_LINK = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
_OTHERS_READ = "Guests, or people from outside the team, may read its result here."
_OWN_LOGIN, _CHANNEL_SEES = "It uses your own login.", "Everybody who reads this channel will see the result."
_STAND_IN = "threadpad/connect"  # as if the server called it so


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


def _reasons_given(call: Call, name: str, arguments: Arguments) -> list[str]:
    """What people were told when they were asked to approve this call."""
    proposed = [] if call.context.stepped else call.context.proposed
    its = (one.question for one in proposed if (one.tool, json.loads(one.arguments)) == (name, arguments))
    return [question.why for question in its if not question.login]


def _has_a_result(call: Call, names: Collection[str]) -> bool:
    """Whether the model's window shows that one of these tools has run."""
    messages = call.state["messages"]
    ran = {one.tool_call_id for one in messages if one.type == "tool" and one.status != "error"}
    calls = (made for one in messages if one.type == "ai" for made in one.tool_calls)
    return any(made["id"] in ran and made["name"] in names for made in calls)


def _require(grants: Grants, server: McpServer, name: str, owner: str) -> None:
    lacks_its_person = server.login == "person" and (not grants.person or owner not in ("", grants.person))
    if grants.of(server.name) == Use.NONE or lacks_its_person:
        raise Refused(grants.notice or f"{name} is not offered to this person here, so it was not run.")


async def granted(call: Call, server: McpServer, name: str, owner: str = "") -> Grants:
    """Raises Refused unless they reach that tool. `owner` is the person whose own it is."""
    _require(grants := await call.context.turn.grants(), server, name, owner)
    return grants


async def stand_in(names: Names, server: str, description: str, gate: Gate, done: str) -> Spec:
    """Offered while a server's tools cannot be listed for want of a login, so that the model knows of the server."""

    async def send(arguments: dict[str, Any]) -> tuple[str, Files]:
        return done, []

    name = (await names.give(server, {_STAND_IN: f"connect_{server}"}))[_STAND_IN]
    schema = acceptable({"type": "object"})
    tool = _Forwarded(
        name=name, description=description, args_schema=schema, response_format="content_and_artifact", send=send
    )
    return Spec(tool, f"Connecting to {server}", recorded=False, gate=gate, server=server)


def told(run: Run, refusal: NotLoggedIn) -> NotLoggedIn:
    """Only the operator can mend the team's login, so people hear of it whatever the model says."""
    if refusal.question is None:
        run.turn.emit(Noticed(str(refusal)))
    return refusal


class ServerTools:
    def __init__(self, pool: "Pool", names: Names | OwnNames, person: str = "") -> None:
        self._pool = pool
        self._person = person  # whose own tools these are
        self._all_names = names
        self._names: dict[str, str] = {}  # ours, by the server's
        self._present: set[str] = set()
        self._opener: str | None = None

    async def replace(self, listing: "Listing") -> tuple[list[Spec], list[str]]:
        """Returns the tools, and the names of those whose schema cannot be read."""
        server = self._pool.server.name
        offers = {tool.name: (tool.description, tool.input_schema) for tool in listing.tools}
        wanted = {tool: tool for tool in offers}
        if opens_links := listing.has_resources and OPEN_A_LINK not in offers:
            wanted[OPEN_A_LINK] = f"{server}_open_link"
            offers[OPEN_A_LINK] = (f"Open a resource link from {server}.", _A_LINK)
        self._names = await self._all_names.give(server, wanted)
        self._opener = self._names[OPEN_A_LINK] if opens_links else None
        reading = {tool.name for tool in listing.tools if tool.annotations and tool.annotations.read_only_hint}
        reading |= {OPEN_A_LINK} if opens_links else set()
        self._present = set()
        specs, unreadable = [], []
        for tool, (description, schema) in offers.items():
            try:
                specs.append(self._spec(tool, description, schema, only_reads=tool in reading))
                self._present.add(tool)
            except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
                unreadable.append(self._names[tool])
        return specs, unreadable

    def _spec(self, tool: str, description: str | None, schema: dict[str, Any], *, only_reads: bool) -> Spec:
        name, server, is_trusted = self._names[tool], self._pool.server.name, self._pool.server.trusts(tool)
        runs_on, opens_links = f"It runs on the server {server}.", name == self._opener
        person, among_others = self._person, f"{runs_on} {_OTHERS_READ}"
        if person:
            runs_on, among_others = f"{runs_on} {_OWN_LOGIN}", f"{runs_on} {_OWN_LOGIN} {_CHANNEL_SEES}"
        reasons = {runs_on, among_others}
        if (
            len(self._all_names.servers) == 1 and not person
        ):  # an approval that an earlier release stored names no server
            reasons.add("")

        def refuse_if_gone() -> None:
            if tool not in self._present:
                raise Refused(f"The server {server} no longer has {name}. The call did not run.")

        async def gate(call: Call, arguments: Arguments) -> Question | None:
            grants = await granted(call, self._pool.server, name, person)
            refuse_if_gone()
            if not reasons.issuperset(_reasons_given(call, name, arguments)):
                raise Refused(f"{name} runs on the server {server}, which the approval did not name. It did not run.")
            try:
                await self._pool.require_a_login(person)
            except NotLoggedIn as refusal:
                if refusal.question is None:
                    raise told(call.context, refusal) from None
                return refusal.question
            if not person and _has_a_result(call, self._names.values()):  # or the result may be a colleague's
                self._pool.has_served(await call.context.turn.number())
            if grants.of(server) == Use.APPROVED:
                return Question(why=among_others)
            return None if is_trusted else Question(why=runs_on)

        async def send(thread: int, grants: Grants, arguments: Arguments) -> "CallToolResult":
            def request(client: "Client") -> Awaitable["CallToolResult"]:
                return _open_a_link(client, arguments["uri"]) if opens_links else client.call_tool(tool, {**arguments})

            if person:
                _require(grants, self._pool.server, name, person)
            refuse_if_gone()
            if opens_links and not isinstance(arguments.get("uri"), str):
                raise Refused(f"{name} needs uri, the link's address.")
            return await self._pool.call(thread, request, person)

        async def for_the_model(arguments: dict[str, Any]) -> tuple[str, Files]:
            run = get_runtime(Run).context
            try:
                return await read(await send(await run.turn.number(), await run.turn.grants(), arguments), self._opener)
            except NotLoggedIn as refusal:
                raise told(run, refusal) from None

        forwarded = _Forwarded(
            name=name,
            description=description or name,
            args_schema=acceptable(schema),
            response_format="content_and_artifact",
            send=for_the_model,
        )
        remote = Remote(tool, is_trusted and only_reads, send)
        return Spec(
            forwarded,
            f"Running {name}",
            gate=gate,
            needs_approval=not is_trusted,
            server=server,
            remote=remote,
            is_personal=bool(person),
        )
