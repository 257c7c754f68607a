"""How a tool is declared, once, with all that the rest of the agent must know of it. And what it knows of its call."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command
from pydantic import create_model
from pydantic.json_schema import SkipJsonSchema

from agent import prompts
from agent.context.budget import Room
from agent.context.state import Run, ThreadState
from agent.errors import Refused
from agent.events import Grants, Question
from agent.model.stamp import Changes, revised

if TYPE_CHECKING:
    from mcp.types import CallToolResult

Call = ToolRuntime[Run, ThreadState]
Result = Command[Any]
Function = Callable[..., Awaitable[Result]]
Arguments = Mapping[str, Any]
Gate = Callable[[Call, Arguments], Awaitable[Question | None]]  # what to ask before a call. It may raise Refused
Unsaid = SkipJsonSchema[None]  # null is taken for an argument that is left out, and is not offered

ON_FILES = {"ordered": True, "paged": True, "recorded": False}  # the traits that the tools on files share
_OPEN_ENDED = {"patternProperties", "allOf", "anyOf", "oneOf", "$ref", "unevaluatedProperties", "if"}


class NotLoggedIn(Refused):
    """The call surely did not run. With a `question`, the asker's own login would mend that."""

    def __init__(self, text: str, question: Question | None = None) -> None:
        super().__init__(text)
        self.question = question


class Interrupted(Refused):
    """A crash fell in the middle of the call, so it may have run."""


@dataclass(frozen=True)
class Remote:
    """A server's tool, as it is called with no model and no gate."""

    tool: str  # the server's own name for it
    is_repeatable: bool  # the operator trusts it, and it declares that it only reads
    send: Callable[[int, Grants, Arguments], Awaitable["CallToolResult"]]  # given the thread's number. May refuse


@dataclass(frozen=True)
class Spec:
    tool: BaseTool  # its name, its description for the model, its arguments and its code
    label: str  # what people see while it runs; {name} stands for an argument
    ordered: bool = False  # in one step, such calls run in the order given, and see each other's writes
    paged: bool = False  # it keeps its result to a page by itself; any other large result is saved to a file
    recorded: bool = True  # its result goes on the record, which is needless for what is stored already
    writes: bool = False  # it changes files
    bodies: tuple[str, ...] = ()  # arguments that its file then holds, so that they can leave the window
    is_posted: bool = False  # its arguments are a part of the reply, and go when that is deleted
    fleeting: bool = False  # its result is soon out of date, so an old call leaves the window altogether
    quotes_messages: Callable[[Arguments], bool] = lambda arguments: False  # then a deletion takes its result out
    for_subagents: bool = True
    gate: Gate | None = None
    needs_approval: bool = False  # whoever asks, and wherever
    reaches_others: bool = False  # it is offered only where some tools are hidden
    server: str = ""  # the name of the MCP server that has it
    remote: Remote | None = None
    is_personal: bool = False  # it is known only from one person's login

    @property
    def foreign(self) -> bool:
        """It is offered only where it is granted."""
        return bool(self.server)

    @property
    def name(self) -> str:
        return self.tool.name

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = convert_to_openai_tool(self.tool)
        for argument in () if self.foreign else schema["function"]["parameters"]["properties"].values():
            if not argument.get("default", True):  # it goes without saying, and is paid for in every call
                del argument["default"]
        return schema

    def check(self, arguments: Arguments) -> None:
        """An argument that was ignored would let the model believe that it had an effect."""
        schema = self.schema["function"]["parameters"]
        known = schema.get("properties")
        takes_others = schema.get("additionalProperties", False) is not False or not _OPEN_ENDED.isdisjoint(schema)
        if known and not takes_others and (unknown := [name for name in arguments if name not in known]):
            raise Refused(
                f"{self.name} has no argument {' or '.join(unknown)}, so nothing was done. It takes {', '.join(known)}."
            )
        if self.foreign:  # pydantic checks ours
            from agent.tools.checking import faults

            if found := "\n".join(faults(schema, arguments)):
                raise Refused(f"The arguments do not suit {self.name}, so nothing was done.\n{prompts.material(found)}")

    def label_for(self, arguments: Arguments) -> str:
        filled = re.sub(r"\{(\w+)\}", lambda name: str(arguments.get(name[1], "")), self.label)
        return " ".join(filled.split())[:120]


def tool(label: str, description: str, **traits: Any) -> Callable[[Function], Spec]:
    """`traits` are fields of `Spec`.

    The schema leaves out `runtime`, or pydantic would validate the whole state on every call.
    """

    def declare(function: Function) -> Spec:
        fields: dict[str, Any] = {
            argument.name: (argument.annotation, ... if argument.default is argument.empty else argument.default)
            for argument in inspect.signature(function).parameters.values()
            if argument.name != "runtime"
        }
        name = function.__name__
        schema = create_model(name, **fields)
        made = StructuredTool(name=name, coroutine=function, args_schema=schema, description=description)
        return Spec(made, label, **traits)

    return declare


def result(call: Call, text: str, stamp: Changes | None = None, **update: Any) -> Result:
    """`stamp` stays with the message, and `update` goes to the state."""
    message = revised(ToolMessage(text, tool_call_id=call.tool_call_id), **(stamp or {}))
    return Command(update={"messages": [message], **update})


def caller(state: Any) -> AIMessage:
    return next(m for m in reversed(state["messages"]) if isinstance(m, AIMessage))


def cause(call: Call) -> str:
    """The same for a call and for its repeat after a crash."""
    return f"{caller(call.state).id}:{call.tool_call_id}"


def room(call: Call) -> Room:
    return call.context.budget.room(call.context.scale(call.state))
