"""What every tool shares: how it is declared, and what it knows of its call."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Command
from pydantic import create_model

from agent import prompts
from agent.context.budget import Room
from agent.context.state import Run, ThreadState

Call = ToolRuntime[Run, ThreadState]
Result = Command[Any]


def tool(function: Callable[..., Awaitable[Result]]) -> BaseTool:
    """Its schema leaves out `runtime`, or pydantic would validate the whole state on every call."""
    name = function.__name__
    fields: dict[str, Any] = {
        argument.name: (argument.annotation, ... if argument.default is argument.empty else argument.default)
        for argument in inspect.signature(function).parameters.values()
        if argument.name != "runtime"
    }
    schema = create_model(name, **fields)
    return StructuredTool(name=name, coroutine=function, args_schema=schema, description=prompts.TOOLS[name])


def result(call: Call, text: str, notes: dict[str, Any] | None = None, **update: Any) -> Result:
    """`notes` stay with the message: `path` says which file holds its text, `images` what to show."""
    message = ToolMessage(text, tool_call_id=call.tool_call_id, response_metadata=notes or {})
    return Command(update={"messages": [message], **update})


def caller(state: Any) -> AIMessage:
    return next(m for m in reversed(state["messages"]) if isinstance(m, AIMessage))


def cause(call: Call) -> str:
    """The same for a call and for its repeat after a crash."""
    return f"{caller(call.state).id}:{call.tool_call_id}"


def room(call: Call) -> Room:
    return call.context.budget.room(call.state.get("scale", 1.0))
