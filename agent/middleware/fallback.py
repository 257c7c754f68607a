"""Around each model call where there is a fallback: show it a window of its own, and save where the turn stands.

What is cut so that the fallback can take the window is cut from a copy, which lasts as long as the run.
The thread's own window is as whole afterwards as if the first model had answered.
"""

from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from langgraph.types import Command

from agent.context.background import beside_the_background
from agent.context.budget import window_tokens
from agent.context.crowding import crowded
from agent.context.state import Narrowed, Run, ThreadState
from agent.context.steps import flat, steps_of
from agent.events import StoodIn
from agent.middleware.model_calls import Handler
from agent.middleware.window import fitted, is_in_a_turn, measured_as_sent
from agent.model.stamp import stamp_of
from agent.tools.toolbox import Toolbox


class Fallback(AgentMiddleware[ThreadState, Run]):
    state_schema = ThreadState

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def awrap_model_call(self, request: ModelRequest[Run], handler: Handler) -> ExtendedModelResponse[Any]:
        run, state = request.runtime.context, cast(ThreadState, request.state)
        if unsaved := run.unsaved(state):  # by a subagent or a summary
            return ExtendedModelResponse(ModelResponse([]), Command(update={**unsaved, "jump_to": "model"}))
        run.seat = await run.lineup.seat()
        if run.is_on_the_fallback:
            response = await self._in_its_own_window(request, handler)
        else:
            response = await handler(request)
        if run.lineup.has_stood_in:
            run.turn.emit(StoodIn(run.lineup.notice))
        return ExtendedModelResponse(response, Command(update=run.unsaved(state)))

    async def _in_its_own_window(self, request: ModelRequest[Run], handler: Handler) -> ModelResponse[Any]:
        run = request.runtime.context
        shown, brief = await self._narrowed(run, cast(ThreadState, request.state), request.messages)
        result = (await handler(request.override(messages=shown))).result
        known = {message.id for message in shown}
        given_up = [message for message in result if message.id in known]  # such as images, which it cannot see
        shown = cast(list[AnyMessage], add_messages(cast(Any, shown), cast(Any, given_up)))
        run.narrowed = Narrowed(request.messages, shown, brief)
        return ModelResponse([message for message in result if message.id not in known])

    async def _narrowed(self, run: Run, state: ThreadState, window: list[AnyMessage]) -> tuple[list[AnyMessage], str]:
        brief = state.get("brief", "")
        if (last := run.narrowed) and _gist(window[: len(last.whole)]) == _gist(last.whole):  # nothing is taken back
            window, brief = [*last.shown, *window[len(last.whole) :]], last.brief
        steps = measured_as_sent(steps_of(window), self._toolbox.fallback_layout)
        in_a_turn = is_in_a_turn(run, steps)
        room = beside_the_background(run, run.budget.room(run.lineup.scale, in_a_turn=in_a_turn))
        if in_a_turn:
            steps = crowded(steps, run.turn.id, room, run.tools)
        if window_tokens(flat(steps)) > room.window:
            steps, update = await fitted(run, cast(ThreadState, {**state, "brief": brief}), steps, room)
            brief = update.get("brief", brief)
        return flat(steps), brief


def _gist(messages: list[AnyMessage]) -> list[object]:
    return [(m.id, m.content, getattr(m, "tool_calls", None), stamp_of(m).reasoning) for m in messages]
