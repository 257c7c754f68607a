"""Subagents: a fresh context that shares the thread's files, and hands back one short result.

Each is a graph run with a checkpoint of its own, named after the call that started it. So it resumes
after a crash like a turn does, and nothing in its state, its `files` map included, reaches its parent's.
"""

import asyncio
import contextvars
from dataclasses import replace
from datetime import datetime
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables.config import var_child_runnable_config

from agent import prompts, spans
from agent.context.offload import preview
from agent.context.state import at
from agent.context.steps import turn_of
from agent.db.database import TASK_MARK
from agent.errors import ModelFailed, Refused
from agent.events import Event, StoodIn, ToolChanged
from agent.model.response import text_of
from agent.model.stamp import Changes, revised, stamp_of
from agent.store.purge import names_the_folder
from agent.store.skills import guards
from agent.store.transcript import zone_named
from agent.text.tokens import tokens
from agent.tools.spec import Call, Result, cause, result, room, tool


@tool(
    "Subagent: {description}",
    "Hand a self-contained task to a subagent that shares the files but sees only the request. Up to three run"
    " at once. You get a short result.",
    for_subagents=False,
)
async def task(runtime: Call, description: str) -> Result:
    if not description.strip() or tokens(description) > room(runtime).inline:
        raise Refused("Describe the task in a few paragraphs at most, and name the files that hold the rest.")
    context = contextvars.copy_context()
    context.run(var_child_runnable_config.set, None)  # or LangGraph would nest it in the parent's checkpoint
    try:
        async with runtime.context.subagents:
            end, has_borrowed = await asyncio.create_task(_delegate(runtime, description), context=context)
    except ModelFailed as failure:
        raise Refused(f"The subagent failed, and what it saved is kept. {failure}") from None
    stamp = Changes(borrowed=has_borrowed, drew_on_channel=names_the_folder(end))
    return result(runtime, text_of(end["messages"][-1]), stamp)


def _briefed(call: Call, description: str) -> str:
    turn = call.context.turn
    asked = [m.text for m in call.state["messages"] if turn_of([m]) == turn.id and stamp_of(m).request]
    today = f"{datetime.now(zone_named(turn.zone)):%A %Y-%m-%d}"
    request = preview("\n".join(asked), room(call).inline / 2) or "(it is no longer in view)"
    return prompts.TASK.format(description=description, today=today, request=request)


async def _delegate(call: Call, description: str) -> tuple[dict[str, Any], bool]:
    """Its last state, and whether it has read beyond the thread."""
    parent, graph = call.context, call.context.subagent

    def tools_only(event: Event) -> None:
        if isinstance(event, ToolChanged | StoodIn):
            parent.turn.emit(event)

    run = replace(
        parent,
        turn=replace(parent.turn, emit=tools_only),
        stores=guards.for_a_turn(parent.stores, parent.turn.spaces, is_a_persons_own=False),
        is_subagent=True,
        stepped=False,
        has_borrowed=False,
        overflows=0,
        outage_began=None,
        narrowed=None,
    )
    config = at(parent.turn.thread + TASK_MARK + cause(call))
    request = revised(HumanMessage(_briefed(call, description), id="task"), turn=parent.turn.id, request=True)
    start = {"messages": [request], "scale": call.state.get("scale", 1.0)}
    saved = (await graph.aget_state(config)).values
    begun = saved.get("messages")
    await run.go_on_from(saved)
    try:
        with spans.agent("subagent"):
            end = await graph.ainvoke(None if begun else start, config, context=run, durability="sync")
        return end, run.has_borrowed or any(stamp_of(message).borrowed for message in begun or ())
    finally:
        parent.outage_began = parent.outage_began or run.outage_began  # or it would wait as long again
