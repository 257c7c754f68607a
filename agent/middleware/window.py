"""Before each model call: take in new messages, then make the window fit the budget.

This wraps the call, and its changes are saved with the answer. A `before_model` hook would be a graph
node with a checkpoint of its own, at a quarter of a turn's CPU.
"""

from collections.abc import Container
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph.message import add_messages
from langgraph.types import Command

from agent.context import cleaning, compaction
from agent.context.ageing import aged, at_their_smallest
from agent.context.arrivals import take_in, with_word_of_changes
from agent.context.background import beside_the_background
from agent.context.budget import Room, message_tokens, window_tokens
from agent.context.crowding import clipped, crowded
from agent.context.offload import preview, shrunk, shrunk_results
from agent.context.reasoning import without_void_thinking
from agent.context.state import Run, ThreadState
from agent.context.steps import Step, calls_of, entry_number, flat, steps_of, turn_of, update_between
from agent.middleware.model_calls import Handler
from agent.model.stamp import revised, stamp_of
from agent.text.lines import head
from agent.text.tokens import tokens
from agent.tools.layout import Layout
from agent.tools.toolbox import Toolbox

# Each message costs CPU at every checkpoint, whatever its size, so their number is bounded too.
MOST_MESSAGES = 100


class Window(AgentMiddleware[ThreadState, Run]):
    state_schema = ThreadState

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def awrap_model_call(self, request: ModelRequest[Run], handler: Handler) -> ExtendedModelResponse[Any]:
        run, state = request.runtime.context, cast(ThreadState, request.state)
        if run.stepped:
            await run.turn.progressed()
        if not run.is_subagent:
            await run.turn.collect()
        run.seat = await run.lineup.seat()
        room = _room(run, state, in_a_turn=False)
        entries = [] if run.is_subagent else await run.stores.transcript.after(run.turn.thread, state.get("cursor", 0))
        steps = measured_as_sent(steps_of(state["messages"]), self._toolbox.layout)
        steps, update = await cleaning.cleaned(run.stores, run.turn.thread, state, steps, entries, room, run.tools)
        steps, remade = await cleaning.with_the_brief_made_again(run, _after(state, update), steps, room)
        skipped = set(state.get("skipped", ()))
        arrivals = [entry for entry in entries if entry.number not in skipped]
        steps = await with_word_of_changes(run, await take_in(run, steps, arrivals, room), state.get("files", {}))
        steps = aged(steps, run.turn.id, room, run.tools)
        update |= remade | ({"cursor": entries[-1].number, "skipped": []} if entries else {})
        if is_in_a_turn(run, steps):
            room = _room(run, state, in_a_turn=True)
            steps = without_void_thinking(steps, crowded(steps, run.turn.id, room, run.tools))
        if window_tokens(flat(steps)) > room.window:
            steps, made = await fitted(run, _after(state, update), steps, room)
            update |= made
            if made and not run.is_subagent:
                seen = _after(state, update).get("cursor", 0)
                await compaction.publish(run.stores, run.turn.thread, made["brief"], run.turn.author, seen)
        window = flat(steps)
        if update.get("brief", state.get("brief", "")) != state.get("brief", ""):
            update["jump_to"] = "model"  # save the summary first, so that a crash cannot cost it twice
        else:
            response = await handler(request.override(messages=window, state=_after(state, update)))
            window = cast(list[AnyMessage], add_messages(cast(Any, window), cast(Any, response.result)))
            if not any(message.id == compaction.BRIEF_ID for message in window) and state.get("brief"):
                update["brief"] = ""  # the model would not answer until it was dropped
        changes = [*update_between(state["messages"], window)]
        return ExtendedModelResponse(ModelResponse(changes), Command(update=update))


def _room(run: Run, state: ThreadState, *, in_a_turn: bool) -> Room:
    """The first model's, unless the fallback is at work and has more. One that has less is shown a copy."""
    rooms = [run.lineup.first.budget.room(state.get("scale", 1.0), in_a_turn=in_a_turn)]
    if run.is_on_the_fallback:
        rooms.append(run.budget.room(run.lineup.scale, in_a_turn=in_a_turn))
    return beside_the_background(run, max(rooms, key=lambda room: room.window))


def is_in_a_turn(run: Run, steps: list[Step]) -> bool:
    return any(turn_of(step) == run.turn.id and calls_of(step) for step in reversed(steps))


def measured_as_sent(steps: list[Step], layout: Layout) -> list[Step]:
    direct = {spec.name for spec in layout.offer(()).direct}
    return [_measured_as_sent(step, direct) for step in steps]


def _measured_as_sent(step: Step, direct: Container[str]) -> Step:
    """Which tools are hidden changes with the budget. A server's may be hidden in any turn, so none is in `direct`."""
    if not (calls := calls_of(step)):
        return step
    is_wrapped = any(call["name"] not in direct for call in calls)
    return step if is_wrapped == stamp_of(step[0]).wrapped else [revised(step[0], wrapped=is_wrapped), *step[1:]]


def _after(state: ThreadState, update: dict[str, Any]) -> ThreadState:
    return cast(ThreadState, {**state, **update})


async def fitted(run: Run, state: ThreadState, steps: list[Step], room: Room) -> tuple[list[Step], dict[str, Any]]:
    turn, brief, whole = run.turn.id, state.get("brief", ""), steps
    # Shrinking is free, so it comes first. It must win real room, or it would be back at the next step.
    steps = [*(shrunk_results(s) if turn_of(s) == turn else shrunk(s, run.tools) for s in steps[:-1]), *steps[-1:]]
    steps = without_void_thinking(whole, steps)
    if window_tokens(flat(steps)) <= room.window * 0.7:
        return steps, {}
    steps = [step for step in steps if step[0].id != compaction.BRIEF_ID]
    free = room.window - room.brief - message_tokens(compaction.brief_message("", state.get("todos", [])))
    steps = [_within(step, free / 2) for step in steps]
    pins = free / 6
    _, pinned = compaction.cut(steps, turn, 0, 0, pins)
    free -= window_tokens(flat(pinned))
    steps[-1] = clipped(steps[-1], free)
    keep = min(free, max(room.window / 4, window_tokens(steps[-1])))
    going, staying = compaction.cut(steps, turn, keep, MOST_MESSAGES, pins)
    brief = head(brief, room.brief)
    if going:
        brief = await compaction.summarize(run, brief, steps, going, room) or compaction.without_a_model(
            brief, going, room
        )
    if brief:
        staying.insert(0, [compaction.brief_message(brief, state.get("todos", []))])
    return without_void_thinking(whole, staying), {
        "brief": brief,
        "briefed": compaction.briefed_after(state, steps, going),
    }


def _within(step: Step, size: float) -> Step:
    """A person's message that was taken in under a larger budget than the model turned out to have."""
    first = step[0]
    if isinstance(first, AIMessage) or message_tokens(first) <= size:
        return step
    if tokens(first.text) + 10 <= size:
        return [revised(first, images=[])]
    number = entry_number(first)
    note = f"\n[Shortened. All of it is in context/history/{number}.]" if number else "\n[Shortened.]"
    return [revised(first, preview(first.text, size - tokens(note) - 20) + note, images=[])]


def is_half_full(run: Run, state: ThreadState) -> bool:
    room = run.lineup.first.budget.room(state.get("scale", 1.0))
    enough = max(room.total / 2 - room.fixed, room.window * 0.4)
    if len(state["messages"]) > MOST_MESSAGES:
        return True
    return window_tokens(state["messages"]) > enough and window_tokens(flat(_smallest(run, state))) > enough


def _smallest(run: Run, state: ThreadState) -> list[Step]:
    return at_their_smallest(steps_of(state["messages"]), run.tools)


async def tidied(run: Run, state: ThreadState) -> dict[str, Any] | None:
    """Between turns, compact, so that the next turn need not wait for it."""
    unseen = await run.stores.transcript.after(run.turn.thread, seen := state.get("cursor", 0))
    if any(entry.takes_back for entry in unseen):  # the window may still have its words, and a later turn can compact
        return None
    room = run.lineup.first.budget.room(state.get("scale", 1.0))
    steps = [step for step in _smallest(run, state) if step[0].id != compaction.BRIEF_ID]
    going, staying = compaction.cut(steps, run.turn.id, room.window / 6, MOST_MESSAGES // 4, room.window / 8)
    staying = at_their_smallest(staying, run.tools, last_too=True)
    old = state.get("brief", "")
    if not going or (brief := await compaction.summarize(run, old, steps, going, room, can_wait=True)) is None:
        return None
    await compaction.publish(run.stores, run.turn.thread, brief, run.turn.author, seen)
    staying.insert(0, [compaction.brief_message(brief, state.get("todos", []))])
    messages = flat(without_void_thinking(steps_of(state["messages"]), staying))
    briefed = compaction.briefed_after(state, steps, going)
    return {"brief": brief, "briefed": briefed, "messages": update_between(state["messages"], messages)}
