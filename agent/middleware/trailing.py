"""A tool call's row on the trail, however the call ends: what it points to, and which of its words may be kept."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp

from agent import prompts
from agent.context.state import Run
from agent.errors import StorageError
from agent.model.stamp import stamp_of
from agent.store import evidence
from agent.store.evidence import Evidence
from agent.store.spaces import is_a_channels
from agent.store.trail import Ending, Pointers, TrailRow, Words, mark_of
from agent.text import paths
from agent.text.lines import storable
from agent.text.secrets import without_secrets
from agent.tools.spec import Call, Spec, caller, cause

_MOST_POINTERS = 500  # of each kind
_MOST_CHARS, _ERROR_CHARS, _NAME_CHARS = 20_000, 1000, 100
_UNKNOWN = "(no such tool)"  # a name that the model made up is its text
_NAME_A_PLACE = ("thread", "where")  # arguments of our own tools


@dataclass
class Trailed:
    """The caller sets how the call has ended."""

    ending: Ending = Ending.DONE
    update: dict[str, Any] = field(default_factory=dict)


def _begun(runtime: Call) -> Evidence:
    """A step's calls were all written before any of them ran. A subagent was told what its parent had read."""
    run, parent, step = runtime.context, evidence.of_the_call(), str(caller(runtime.state).id)
    if step not in run.after_borrowing:
        in_view = any(stamp_of(message).borrowed for message in runtime.state["messages"])
        run.after_borrowing[step] = run.has_borrowed or in_view or bool(parent and parent.is_after_borrowing)
    return Evidence(run.after_borrowing[step], parent.cursor if parent else runtime.state.get("cursor", 0))


@asynccontextmanager
async def trailed(runtime: Call, spec: Spec | None, call: ToolCall) -> AsyncIterator[Trailed]:
    run, found, end, at, began = runtime.context, _begun(runtime), Trailed(), time.time(), time.monotonic()

    async def write(ending: Ending) -> None:
        row = _row(runtime, spec, call, found, Trailed(ending, end.update), at, time.monotonic() - began)
        await run.stores.trail.add(run.turn.thread, row, found.cursor)

    try:
        with evidence.collected(found):
            yield end
    except GraphBubbleUp:
        await write(Ending.WAITING)
        raise
    except asyncio.CancelledError:
        with suppress(StorageError):  # which must not take the place of the stop
            await write(Ending.STOPPED)
        raise
    await write(Ending.FAILED if found.failure else end.ending)


async def note_the_malformed(run: Run, messages: Sequence[BaseMessage]) -> None:
    """A response's message and its errors. A call whose arguments cannot be read never gets as far as a tool."""
    made, *errors = messages
    for call_id in (error.tool_call_id for error in errors if isinstance(error, ToolMessage)):
        name = next(call["name"] for call in cast(AIMessage, made).tool_calls if call["id"] == call_id)
        pointers, mark = Pointers(is_of_a_subagent=run.is_subagent), mark_of(f"{made.id}:{call_id}")
        name = name if name in run.tools else _UNKNOWN
        row = TrailRow(run.turn.id, name, int(time.time()), 0, Ending.REFUSED, mark, pointers=pointers)
        await run.stores.trail.add(run.turn.thread, replace(row, words=Words(error=prompts.MALFORMED)))


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most:,} more characters were not kept.]"


def _arguments(spec: Spec | None, call: ToolCall, found: Evidence) -> dict[str, Any]:
    """Without those that a file or the reply holds, and those that are the path of a version which the row names."""
    if spec is None or spec.is_posted:
        return {}
    named = {version.path for version in (*found.read.values(), *found.wrote.values())}
    return {
        name: value
        for name, value in call["args"].items()
        if name not in spec.bodies and not (name == "file_path" and not spec.foreign and paths.given(value) in named)
    }


def _words(arguments: dict[str, Any], found: Evidence, error: str) -> Words:
    said = without_secrets([arguments, found.printed, error, found.pages[:_MOST_POINTERS]])
    arguments, room = {}, _MOST_CHARS
    for name, value in said[0].items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if room > 0:
            arguments[name[:_NAME_CHARS]] = value if len(text) <= room else _clipped(text, room)
        room -= len(name) + len(text)
    error = _clipped(storable(said[2]), _ERROR_CHARS)
    return Words(arguments=arguments, printed=said[1], error=error, pages=tuple(map(storable, said[3])))


def _row(
    runtime: Call, spec: Spec | None, call: ToolCall, found: Evidence, end: Trailed, at: float, seconds: float
) -> TrailRow:
    run, key = runtime.context, cause(runtime)
    result: ToolMessage = end.update["messages"][0] if end.update else ToolMessage("", tool_call_id="")
    stamp, turn = stamp_of(result), stamp_of(caller(runtime.state)).turn or run.turn.id
    shown = [image if isinstance(image, int) else image[0] for image in stamp.images]
    read = [
        one for one in dict.fromkeys([*found.read, *shown, *end.update.get("shared", ())]) if one not in found.wrote
    ]
    spaces = {version.space for version in (*found.read.values(), *found.wrote.values())}
    is_borrowed = stamp.borrowed or not spaces <= {run.turn.thread, run.turn.spaces.channel}
    names_a_place = bool(spec and not spec.foreign) and any(call["args"].get(name) for name in _NAME_A_PLACE)
    has_a_recipe = any(version.recipe == key for version in found.wrote.values())
    is_withheld = found.is_after_borrowing or names_a_place
    if is_borrowed:
        found.printed = ""
    error = (
        (found.failure or result.text.removeprefix("Error: ")) if result.status == "error" and not is_borrowed else ""
    )
    pointers = Pointers(
        is_of_a_subagent=run.is_subagent,
        server=spec.server if spec else "",
        is_personal=bool(spec and spec.is_personal),
        approver=found.approver,
        resumed_in=() if turn == run.turn.id else (run.turn.id,),
        entries=tuple(dict.fromkeys(found.entries)),
        messages=tuple(("" if its == run.turn.thread else its, n) for its, n in found.messages[:_MOST_POINTERS]),
        places=tuple(dict.fromkeys(found.places)),
        more_files=max(len(read) - _MOST_POINTERS, 0) + max(len(found.wrote) - _MOST_POINTERS, 0),
        has_a_recipe=has_a_recipe,
        is_borrowed=is_borrowed,
        is_withheld=is_withheld,
        drew_on_channel=any(map(is_a_channels, spaces)),
    )
    return TrailRow(
        turn,
        call["name"] if spec else _UNKNOWN,
        int(at),
        round(seconds * 1000),
        end.ending,
        mark=mark_of(key),
        read=read[:_MOST_POINTERS],
        wrote=[*found.wrote][:_MOST_POINTERS],
        pointers=pointers,
        words=Words() if is_withheld or has_a_recipe else _words(_arguments(spec, call, found), found, error),
    )
