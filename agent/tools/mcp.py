"""The team's own tools, from MCP servers. A server or a tool that cannot be used is reported, and left out."""

import asyncio
import base64
import json
import logging
import mimetypes
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool
from langgraph.runtime import get_runtime

from agent import prompts
from agent.config import McpServer
from agent.context.state import Run
from agent.errors import Refused
from agent.events import Question, Use
from agent.tools.schemas import acceptable
from agent.tools.spec import Arguments, Call, Spec
from agent.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

    from agent.tools.mcp_pool import Pool

log = logging.getLogger(__name__)

_OTHERS_READ = "Guests, or people from outside the team, may read its result here."

Files = list[tuple[str, bytes]]  # each one's suffix and bytes


class _Forwarded(BaseTool):
    """StructuredTool would keep an argument named `config` for itself, and a call must run as it was approved."""

    send: Callable[[dict[str, Any]], Awaitable[tuple[str, Files]]]

    def _run(self, /, **arguments: Any) -> str:
        raise TypeError("The agent is asynchronous.")

    async def _arun(self, /, **arguments: Any) -> tuple[str, Files]:
        return await self.send(arguments)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Servers are asked to give a structured result as text too, and some wrap a plain one as {"result": …}."""
    values = [*map(_parsed, texts), *texts, texts, list(map(_parsed, texts))]
    return bool(texts) and any(structured in (value, {"result": value}) for value in values)


def _read(answer: "CallToolResult") -> tuple[str, Files]:
    texts: list[str] = []
    files: Files = []
    for part in answer.content:
        held: Any = getattr(part, "resource", part)
        if part.type == "resource_link":
            texts.append(f"[{held.title or held.name}]({held.uri}) {held.description or ''}".rstrip())
        elif hasattr(held, "text"):
            texts.append(f"{held.uri}:\n{held.text}" if part.type == "resource" else held.text)
        else:
            data = base64.b64decode(held.blob if part.type == "resource" else held.data)
            files.append((mimetypes.guess_extension(held.mime_type or "") or ".bin", data))
    if answer.structured_content is not None and not _repeats(answer.structured_content, texts):
        texts.append(json.dumps(answer.structured_content, ensure_ascii=False))
    text = prompts.material("\n".join(texts)) if texts else "The call gave no text."
    return f"Error:\n{text}" if answer.is_error else text, files


def _tool(name: str, pool: "Pool", offered: "Tool") -> Spec:
    server, is_trusted = pool.server.name, pool.server.trusts(offered.name)

    async def gate(call: Call, arguments: Arguments) -> Question | None:
        grants = await call.context.turn.grants()
        if grants.of(server) == Use.NONE:
            raise Refused(grants.notice or f"{name} is not offered to this person here, so it was not run.")
        if grants.of(server) == Use.APPROVED:
            return Question(why=_OTHERS_READ)
        return None if is_trusted else Question()

    async def send(arguments: dict[str, Any]) -> tuple[str, Files]:
        thread = await get_runtime(Run).context.turn.number()
        return _read(await pool.call(thread, offered.name, arguments))

    forwarded = _Forwarded(
        name=name,
        description=offered.description or name,
        args_schema=acceptable(offered.input_schema),
        response_format="content_and_artifact",
        send=send,
    )
    return Spec(forwarded, f"Running {name}", gate=gate, needs_approval=not is_trusted, server=server)


async def _offered(pool: "Pool") -> list["Tool"] | None:
    try:
        return await pool.tools()
    except Exception as error:
        name = pool.server.name
        log.warning("The MCP server %s is down (%s), so its tools are left out.", name, type(error).__name__)
        return None


def _free_name(server: str, tool: str, taken: Collection[str]) -> str:
    spellings = (tool, f"{server}_{tool}", f"mcp{len(taken)}_{tool}")
    names = (re.sub(r"[^\w-]", "_", spelling, flags=re.ASCII)[:64] for spelling in spellings)
    return next(name for name in names if name not in taken)


def _new_pool(server: McpServer) -> "Pool":
    if not find_spec("mcp"):
        raise Refused("THREADPAD_MCP_CONFIG needs the mcp extra: pip install '.[mcp]' in the clone.")
    from agent.tools.mcp_pool import Pool

    return Pool(server)


@asynccontextmanager
async def open_servers(servers: Sequence[McpServer], toolbox: Toolbox) -> AsyncIterator[None]:
    """Puts their tools into `toolbox`."""
    async with AsyncExitStack() as stack:
        pools = [_new_pool(server) for server in servers]
        for pool in pools:
            stack.push_async_callback(pool.close)
        for pool, offers in zip(pools, await asyncio.gather(*map(_offered, pools)), strict=True):
            if offers is None:
                toolbox.servers_down.append(pool.server.name)
            for offered in offers or ():
                name = _free_name(pool.server.name, offered.name, {*toolbox.specs, *toolbox.left_out})
                try:
                    toolbox.specs[name] = _tool(name, pool, offered)
                except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
                    toolbox.leave_out(name, "its schema cannot be read")
        yield
