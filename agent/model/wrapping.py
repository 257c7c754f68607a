"""`call_tool` exists only on the way to and from the model. What is stored, and so run, is the call that it holds."""

import json
import re
from collections.abc import Container
from typing import Any

from langchain_core.messages import ToolCall

CALL_TOOL = "call_tool"


def unwrapped(name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """One that holds no sound call stays as it is, and `call_tool` itself then says why."""
    if name != CALL_TOOL or not arguments.keys() <= {"name", "arguments"}:
        return name, arguments
    inner, given = arguments.get("name"), arguments.get("arguments")
    try:
        given = {} if given in (None, "") else json.loads(given, strict=False) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return name, arguments
    if isinstance(inner, str) and re.fullmatch(r"[\w-]{1,64}", inner, re.ASCII) and isinstance(given, dict):
        return unwrapped(inner, given)
    return name, arguments


def wrapped(call: ToolCall, offered: Container[str]) -> ToolCall:
    """So the model sees its past calls as it must make the next, and no provider meets a name that it was not given."""
    if call["name"] in offered or CALL_TOOL not in offered:
        return call
    arguments = {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
    return {**call, "name": CALL_TOOL, "args": arguments}
