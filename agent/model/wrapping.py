"""`call_tool` exists only on the way to and from the model. What is stored, and so run, is the call that it holds."""

import json
import re
from collections.abc import Container
from typing import Any

from langchain_core.messages import ToolCall

CALL_TOOL = "call_tool"


def unwrapped(name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """One that holds no sound call stays, and `call_tool` itself then says why.

    It loses its arguments, since neither ageing nor a purge could tell which file they quote.
    """
    if name != CALL_TOOL:
        return name, arguments
    inner, given = arguments.get("name"), arguments.get("arguments")
    if not (isinstance(inner, str) and re.fullmatch(r"[\w-]{1,64}", inner, re.ASCII)):
        return name, {"name": "", "arguments": ""}
    try:
        given = {} if given in (None, "") else json.loads(given, strict=False) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict) and arguments.keys() <= {"name", "arguments"}:
        return unwrapped(inner, given)
    return name, {"name": inner, "arguments": ""}


def wrapped(call: ToolCall, offered: Container[str]) -> ToolCall:
    """So the model sees its past calls as it must make the next, and no provider meets a name that it was not given."""
    return call if call["name"] in offered or CALL_TOOL not in offered else in_call_tool(call)


def in_call_tool(call: ToolCall) -> ToolCall:
    arguments = {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
    return {**call, "name": CALL_TOOL, "args": arguments}
