"""Around each model call: stream its text, try again when it fails, and store only a sound message."""

import hashlib
import uuid
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, RemoveMessage
from langgraph.types import Command

from agent import prompts
from agent.context.background import background_tokens, with_background
from agent.context.budget import window_tokens
from agent.context.meter import is_repeating
from agent.context.pictures import with_images
from agent.context.state import MOST_SUBAGENTS, Run, ThreadState
from agent.errors import Blame, ModelFailed, Overflow
from agent.events import Noticed, TextChanged
from agent.middleware import outages
from agent.middleware.rejections import Attempt, respond_somehow
from agent.middleware.trailing import note_the_malformed
from agent.model.refused_tools import refused_tools
from agent.model.request import Request
from agent.model.response import Response, with_calls
from agent.model.stamp import revised
from agent.model.wrapping import wrapped
from agent.tools.offer import Offer
from agent.tools.toolbox import Toolbox

Handler = Callable[[ModelRequest[Run]], Awaitable[ModelResponse[Any]]]

MOST_OVERFLOWS = 5
_DRIFT = 1.02  # the next prompt is another mix of text, which the provider may count higher still
EARLIER_WAS_REJECTED = (
    "The model refused something earlier in this thread, so I answered without some of the earlier messages. "
    "The files are kept, and search still finds every message."
)


class ModelCalls(AgentMiddleware[ThreadState, Run]):
    state_schema = ThreadState

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def awrap_model_call(self, request: ModelRequest[Run], handler: Handler) -> ExtendedModelResponse[Any]:
        run, state = request.runtime.context, cast(ThreadState, request.state)
        said, scale = state.get("said", ""), run.scale(state)
        sent = run.budget.fixed + background_tokens(run) + window_tokens(request.messages)
        if refusal := await run.meter.daily_refusal():
            if run.turn.has_anothers_answer:  # who would take it for their own limit
                refusal = f"{run.turn.author.name}, this work is yours. {refusal}"
            return _without_the_model(run, said, refusal)
        if run.is_subagent and run.meter.steps_left <= 1:
            return _without_the_model(run, said, "The turn ran out of steps. What was saved is in the files.")
        halt = _reason_to_halt(run, request.messages)
        run.meter.calls += 1
        offer = await self._toolbox.offer_to(run)
        first = Attempt(request.messages, {spec.name: spec.schema for spec in offer.direct})
        send, run.failing_since = partial(_send, run, offer, said, halt), None
        find_refused = partial(refused_tools, run.model, partial(run.meter.count, estimate=run.budget.fixed))
        was_refused = run.lineup.was_refused
        try:
            response, taken = await respond_somehow(
                send, first, run.turn.id, find_refused, in_an_outage=run.outage_began is not None
            )
        except ModelFailed as failure:
            run.meter.calls -= 1
            is_news = run.lineup.was_refused and not was_refused and run.lineup.fallback
            if not (is_news and failure.blame == Blame.OUTAGE):  # a refusal is saved before any wait
                await outages.wait_out(run, failure)
            return _once_more({})
        except Overflow as overflow:
            run.overflows, run.meter.calls = run.overflows + 1, run.meter.calls - 1
            try:
                if run.overflows > MOST_OVERFLOWS:
                    raise ModelFailed(run.budget.too_small) from overflow
                scale = await run.budget.overflowed(sent, overflow.context_size, scale, again=run.overflows > 1)
            except ModelFailed as failure:
                await outages.wait_out(run, failure)
                return _once_more({})
            return _once_more(_with_scale(run, scale))
        run.lineup.answered(run.seat, response)
        outages.end(run)
        run.stepped, run.overflows, run.is_cut_short = True, 0, halt is not None
        run.budget.largest_taken = max(run.budget.largest_taken, sent)
        said = _joined(_joined(said, response.heard.text), _ending(response, halt))
        run.turn.emit(TextChanged(said))
        room = run.budget.room(scale).inline
        messages = [_own(run, response.heard.text or "(stopped)")] if halt else response.to_store(run.turn.id, room)
        await note_the_malformed(run, messages)
        counted = response.heard.usage.sent if response.heard.usage else 0
        update = {"said": said, **_with_scale(run, max(1.0, counted / sent * _DRIFT, scale * 0.98))}
        return ExtendedModelResponse(
            ModelResponse([*self._given_up(run, offer, first, taken), *messages]), Command(update=update)
        )

    def _given_up(self, run: Run, offer: Offer, first: Attempt, taken: Attempt) -> list[BaseMessage]:
        """What had to go for the model to answer stays out. Returns the changes to the window."""
        if taken is first:
            return []
        self._toolbox.layout_for(run).refuse((name for name in first.tools if name not in taken.tools), offer.own)
        before, after = ({str(message.id): message for message in attempt.messages} for attempt in (first, taken))
        if gone := before.keys() - after.keys():
            run.turn.emit(Noticed(EARLIER_WAS_REJECTED))
        changed = [message for key, message in after.items() if message is not before.get(key)]
        return [*changed, *(RemoveMessage(id=key) for key in gone)]


def _once_more(update: dict[str, Any]) -> ExtendedModelResponse[Any]:
    return ExtendedModelResponse(ModelResponse([]), Command(update={**update, "jump_to": "model"}))


def _with_scale(run: Run, scale: float) -> dict[str, Any]:
    """Keeps the fallback's, and returns the update that keeps the first model's."""
    if run.is_on_the_fallback:
        run.lineup.scale = scale
        return {}
    return {"scale": scale}


async def _send(run: Run, offer: Offer, said: str, halt: str | None, attempt: Attempt) -> Response:
    messages = await with_images(run, with_background(run, attempt.messages))
    messages = [_as_offered(message, attempt) for message in messages]
    if offer.instructions:
        messages.insert(0, HumanMessage(offer.instructions))
    if halt:
        messages.append(HumanMessage(prompts.LAST_STEP.format(reason=halt)))
    asked = Request(
        system=(run.seat.for_subagents if run.is_subagent else run.seat.system) + offer.names,
        messages=messages,
        tools=[*attempt.tools.values()],
        may_call=not halt,
        place="" if run.is_subagent else run.turn.place,
        cache_key=hashlib.sha256(run.turn.thread.encode()).hexdigest()[:32],
        watch=run.lineup.watch(run.seat, run.meter),
    )
    try:
        return await run.model.respond(
            asked,
            partial(run.meter.count, estimate=run.budget.fixed + window_tokens(attempt.messages)),
            lambda text: run.turn.emit(TextChanged(_joined(said, text))),
            outage_seconds=outages.quiet_seconds(run),
        )
    except ModelFailed as failure:
        run.lineup.failed(run.seat, failure)
        run.failing_since = run.failing_since or failure.since
        raise


def _as_offered(message: AnyMessage, attempt: Attempt) -> AnyMessage:
    if message.type != "ai":
        return message
    calls = [wrapped(call, attempt.tools) for call in message.tool_calls]
    return message if calls == message.tool_calls else with_calls(message, calls)


def _ending(response: Response, halt: str | None) -> str:
    if halt:
        return f"I stopped because {halt}. Say “continue” and I will carry on."
    if response.heard.is_filtered:
        return "(The provider's content filter cut the answer off here.)"
    if response.heard.finish == "length" and not response.calls_tools:
        return "(The model reached its length limit here. Say “continue” for the rest.)"
    return ""


def _joined(said: str, text: str) -> str:
    return "\n\n".join(part for part in (said, text.lstrip("\n").rstrip()) if part)


def _reason_to_halt(run: Run, messages: Sequence[AnyMessage]) -> str | None:
    # Subagents stop early enough for each of them, and then their parent, to say where they stand.
    reserved = 1 + MOST_SUBAGENTS if run.is_subagent else 1
    if run.meter.steps_left <= reserved:
        return f"this turn has reached its limit of {run.config.max_steps} steps"
    return "I kept making the same call" if is_repeating(messages, run.turn.id) else None


def _own(run: Run, text: str) -> BaseMessage:
    return revised(AIMessage(text, id=uuid.uuid4().hex), turn=run.turn.id)


def _without_the_model(run: Run, said: str, sentence: str) -> ExtendedModelResponse[Any]:
    run.is_cut_short = True
    run.turn.emit(TextChanged(said := _joined(said, sentence)))
    return ExtendedModelResponse(ModelResponse([_own(run, sentence)]), Command(update={"said": said}))
