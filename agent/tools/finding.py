"""`find_tools` and `call_tool`, which reach the tools that are not sent with the prompt."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from agent import prompts
from agent.context.state import Run
from agent.errors import Refused
from agent.text.lines import head
from agent.text.tokens import tokens
from agent.tools.elsewhere import borrowed
from agent.tools.offer import Offer, instructions_within
from agent.tools.spec import Call, Result, Spec, Unsaid, result, room, tool

_UNSOUND = (
    "Nothing was done. Give name, a tool's exact name, and arguments, one complete JSON object with all of that "
    "tool's arguments. What you gave was not that, and is no longer shown."
)
_NO_ROOM = "No room for the arguments of these. Find one by its name: "


def _entry(spec: Spec, most: float) -> str:
    function = spec.schema["function"]
    arguments = json.dumps(function["parameters"], ensure_ascii=False, separators=(",", ":"))
    text = f"{spec.name}: {head(function['description'], most)}\nArguments: {arguments}"
    return prompts.material(text) if spec.foreign else text


def described(found: Sequence[Spec], space: float) -> str:
    """The first is always given. If it alone is too large, the result is saved to a file like any other."""
    first, *others = found
    entries, named = [_entry(first, space / 2)], []
    left = space - tokens(entries[0] + _NO_ROOM + " ".join(spec.name for spec in others)) - 2
    for spec in others:
        if (needed := tokens(entry := _entry(spec, space / 8)) + 2) <= left:
            entries.append(entry)
            left -= needed
        else:
            named.append(spec.name)
    return "\n\n".join([*entries, _NO_ROOM + " ".join(named)] if named else entries)


def finder(offer_to: Callable[[Run], Awaitable[Offer]]) -> Spec:
    @tool(
        "Finding tools for {query}",
        "Get the arguments of more tools, by name or a few English key words.",
        recorded=False,
        fleeting=True,
        reaches_others=True,
    )
    async def find_tools(runtime: Call, query: str) -> Result:
        offer, space = await offer_to(runtime.context), room(runtime).inline
        index = await asyncio.to_thread(lambda: offer.index)  # the first use builds it
        if not (found := index.find(query)):
            return result(runtime, "No tool matches. Try other words, or a tool's name.")
        best = found[0].server
        said = instructions_within({best: offer.untold[best]}, space / 4) if best in offer.untold else ""
        text = f"{described(found, space - tokens(said) - 2)}\n\n{said}".rstrip()
        # The thread's next turn may be a colleague's.
        return borrowed(runtime, text) if any(spec.is_personal for spec in found) else result(runtime, text)

    return find_tools


# A sound call is unwrapped before it is stored, so only the others come here. `arguments` is a text because
# some providers refuse an object with no properties, or let the model write only an empty one.
@tool("Trying a tool", "Run a tool from find_tools. arguments is a JSON object.", reaches_others=True)
async def call_tool(runtime: Call, name: str, arguments: str) -> Result:
    raise Refused(_UNSOUND)


@tool(
    "Trying a tool",
    "Run any tool by name. arguments is a JSON object. With save_as, a path, a server's result goes to that file "
    "and not to you: use it for data that code will read.",
    reaches_others=True,
)
async def _saving(runtime: Call, name: str, arguments: str, save_as: str | Unsaid = None) -> Result:
    raise Refused(_UNSOUND)


# As it is offered beside a server's tools. Nobody else pays for the words on save_as.
call_tool_that_saves = replace(_saving, tool=_saving.tool.model_copy(update={"name": call_tool.name}))
