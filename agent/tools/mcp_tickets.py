"""Trades the tickets of `mcp_wire` for what they stand for."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp.types import CallToolResult

from agent.bounds import large_files
from agent.compute.parts import with_whole_characters
from agent.text.lines import size_label
from agent.tools import mcp_wire
from agent.tools.mcp_failures import Failure
from agent.tools.mcp_results import Held
from agent.tools.mcp_wire import TICKET, Shelf

_T = TypeVar("_T")


class TooLarge(Failure):
    outcome = "The call has run, and its result was not kept."

    def __init__(self) -> None:
        super().__init__(f"answered with more than the {size_label(mcp_wire.MOST_BYTES)} that one result can have")


def _taken(shelf: Shelf, ticket: str) -> Held:
    if (held := shelf.pop(ticket)) is None:
        raise TooLarge
    return held


def _parsed(held: Held) -> dict[str, Any]:
    """Other members of the message may follow it."""
    return dict(json.JSONDecoder().raw_decode(with_whole_characters(held.take()))[0])


def redeeming(shelf: Shelf) -> Callable[[Any, Callable[[Any], Awaitable[dict[str, Any]]]], Awaitable[dict[str, Any]]]:
    """The SDK's middleware. A tool's result passes the SDK's checks as an empty one, and `redeemed` fills it."""

    async def middleware(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        result = await send(message)
        if (ticket := result.get(TICKET, "")) not in shelf:
            return result
        if message.method == "tools/call":
            return {"resultType": "complete", "content": [], "_meta": result}
        with contextlib.closing(held := _taken(shelf, ticket)):
            async with large_files.holding(held.size):
                return await asyncio.to_thread(_parsed, held)

    return middleware


def redeemed(answer: _T, shelf: Shelf) -> _T:
    """`mcp_results.opened` reads what this puts in it."""
    if isinstance(answer, CallToolResult) and (ticket := (answer.meta or {}).get(TICKET, "")) in shelf:
        answer.structured_content = _taken(shelf, ticket)
    return answer
