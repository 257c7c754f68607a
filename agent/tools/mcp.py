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

from agent import prompts
from agent.config import McpServer
from agent.errors import Refused
from agent.tools.schemas import acceptable
from agent.tools.spec import Spec
from agent.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

    from agent.tools.mcp_session import Session

log = logging.getLogger(__name__)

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


def _tool(name: str, session: "Session", offered: "Tool") -> Spec:
    async def send(arguments: dict[str, Any]) -> tuple[str, Files]:
        return _read(await session.call(offered.name, arguments))

    forwarded = _Forwarded(
        name=name,
        description=offered.description or name,
        args_schema=acceptable(offered.input_schema),
        response_format="content_and_artifact",
        send=send,
    )
    return Spec(
        forwarded, f"Running {name}", needs_approval=not session.server.trusts(offered.name), core=False, foreign=True
    )


async def _offered(session: "Session") -> list["Tool"] | None:
    try:
        return await session.tools()
    except Exception as error:
        name = session.server.name
        log.warning("The MCP server %s is down (%s), so its tools are left out.", name, type(error).__name__)
        return None


def _free_name(server: str, tool: str, taken: Collection[str]) -> str:
    spellings = (tool, f"{server}_{tool}", f"mcp{len(taken)}_{tool}")
    names = (re.sub(r"[^\w-]", "_", spelling, flags=re.ASCII)[:64] for spelling in spellings)
    return next(name for name in names if name not in taken)


def _new_session(server: McpServer) -> "Session":
    if not find_spec("mcp"):
        raise Refused("THREADPAD_MCP_CONFIG needs the mcp extra: pip install '.[mcp]' in the clone.")
    from agent.tools.mcp_session import Session

    return Session(server)


@asynccontextmanager
async def open_servers(servers: Sequence[McpServer], toolbox: Toolbox) -> AsyncIterator[None]:
    """Puts their tools into `toolbox`."""
    async with AsyncExitStack() as stack:
        sessions = [_new_session(server) for server in servers]
        for session in sessions:
            stack.push_async_callback(session.close)
        for session, offers in zip(sessions, await asyncio.gather(*map(_offered, sessions)), strict=True):
            if offers is None:
                toolbox.servers_down.append(session.server.name)
            for offered in offers or ():
                name = _free_name(session.server.name, offered.name, {*toolbox.specs, *toolbox.left_out})
                try:
                    toolbox.specs[name] = _tool(name, session, offered)
                except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
                    toolbox.leave_out(name, "its schema cannot be read")
        yield
