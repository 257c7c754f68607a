"""`call_tool` exists only on the way to and from the model. What is stored, and so run, is the call that it holds.

Its `save_as` is stored among that call's arguments, under a key that is no argument's name. So it goes wherever they
go: to the checkpoint, to the person who approves, and out with a deletion.
"""

import json
import re
from collections.abc import Container, Mapping
from typing import Any

from langchain_core.messages import ToolCall

CALL_TOOL = "call_tool"
SAVE_AS = "(save the result as)"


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
    if isinstance(given, dict) and arguments.keys() <= {"name", "arguments", "save_as"}:
        inner, given = unwrapped(inner, given)
        saves = inner != CALL_TOOL and arguments.get("save_as") not in (None, "")
        return inner, {**given, SAVE_AS: arguments["save_as"]} if saves else given
    return name, {"name": inner, "arguments": ""}


def for_the_tool(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name != SAVE_AS}


def wrapped(call: ToolCall, offered: Container[str]) -> ToolCall:
    """So the model sees its past calls as it must make the next, and no provider meets a name that it was not given."""
    is_direct = call["name"] in offered and SAVE_AS not in call["args"]
    return call if is_direct or CALL_TOOL not in offered else in_call_tool(call)


def in_call_tool(call: ToolCall) -> ToolCall:
    arguments = {"name": call["name"], "arguments": json.dumps(for_the_tool(call["args"]), ensure_ascii=False)}
    if SAVE_AS in call["args"]:
        arguments["save_as"] = call["args"][SAVE_AS]
    return {**call, "name": CALL_TOOL, "args": arguments}
