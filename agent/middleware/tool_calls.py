"""Around each tool call: file calls keep their order, an error becomes text, and a large result a file."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from agent import prompts, spans
from agent.context.offload import not_kept, offload, preview
from agent.context.state import Run, ThreadState, file_reducer
from agent.documents.extract import extract
from agent.errors import Refused, StorageError
from agent.events import Question, ToolChanged
from agent.middleware.approval import Denied, question_on, wait_for_a_login, wait_for_a_person
from agent.middleware.trailing import trailed
from agent.model.stamp import revised, stamp_of
from agent.model.wrapping import SAVE_AS, for_the_tool
from agent.store import evidence
from agent.store.content import IMAGE
from agent.store.purge import DREW_ON_CHANNEL
from agent.store.trail import Ending
from agent.store.transcript import Entry, Kind
from agent.store.versions import Act
from agent.text.lines import storable
from agent.text.tokens import tokens
from agent.tools.once import at_most_once
from agent.tools.saving import Saving, result_path, saved_before
from agent.tools.spec import Call, Interrupted, NotLoggedIn, Spec, caller, cause, room
from agent.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

Handler = Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
Update = dict[str, Any]

_ENDINGS = {Denied: Ending.DENIED, Interrupted: Ending.INTERRUPTED}


async def _with_files_saved(call: Call, tool: str, message: ToolMessage) -> ToolMessage:
    """The images and documents in a result become files, which read like attachments."""
    turn, lines, images = call.context.turn, [str(message.text)], []
    for number, (suffix, data) in enumerate(message.artifact, 1):
        path = result_path(call, tool, f"-{number}{suffix}")
        content, author = await extract(path, data), replace(turn.author, turn=None)
        files = call.context.stores.files
        try:
            version = await files.save(
                turn.thread, path, content, author, cause=f"{cause(call)}:{number}", action="saved", act=Act.KEPT
            )
        except Refused as refusal:  # the call has had its effect, so an error would invite a second one
            lines.append(f"[It gave a file. {not_kept(refusal)}]")
            continue
        lines.append(f"[It gave a file, which is saved in {path}.]")
        if version.form == IMAGE:
            images.append(version.id)
    return revised(message.model_copy(update={"artifact": None}), "\n".join(lines), images=images[: room(call).images])


class _QuotesTheirOwn(Refused):
    """It quotes a schema that is one person's, and the thread's next turn may be a colleague's."""


async def _checked(runtime: Call, spec: Spec, call: ToolCall) -> Question | None:
    """A server's gate goes first, so that a turn with no grant learns nothing of the tool's arguments."""
    if not spec.foreign:
        spec.check(for_the_tool(call["args"]))
    question = await question_on(runtime, spec, call)
    try:
        if spec.foreign:
            spec.check(for_the_tool(call["args"]))
    except Refused as refusal:
        raise _QuotesTheirOwn(str(refusal)) if spec.is_personal else refusal from None
    return question


def _error(call: ToolCall, text: str, *, is_borrowed: bool = False) -> Update:
    is_borrowed |= bool(call["args"].get("thread"))  # it may name that thread's files
    message = ToolMessage(f"Error: {text}", tool_call_id=call["id"], status="error")
    return {"messages": [revised(message, borrowed=is_borrowed)]}


class ToolCalls(AgentMiddleware[ThreadState, Run]):
    state_schema = ThreadState

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._specs = toolbox.specs

    async def _waits(self, runtime: Call, call: ToolCall) -> bool | None:
        """Whether a call on files waits for a person. None for any other call, and for one that is refused."""
        saves = SAVE_AS in call["args"]
        spec = await self._toolbox.named(call["name"], runtime.context) if saves else self._specs.get(call["name"])
        if not (spec and (spec.ordered or saves)):
            return None
        try:
            return await question_on(runtime, spec, call) is not None
        except Refused:
            return None

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Command[Any]:
        runtime, call = cast(Call, request.runtime), request.tool_call
        spec = await self._toolbox.named(call["name"], runtime.context)  # the model may have made the name up
        label = spec.label_for(call["args"]) if spec else "Trying a tool that does not exist"

        context = runtime.context  # a question that the turn before has put is no work of this one
        was_put = bool(spec and spec.is_posted and context.proposed and not context.stepped)

        def show(status: str) -> None:
            if not was_put:
                context.turn.emit(ToolChanged(cause(runtime), label, status))

        show("in_progress")
        try:
            run = self._in_order if await self._waits(runtime, call) is False else self._run
            update = await run(request, handler)
        except GraphBubbleUp:  # it waits for a person
            show("pending")
            raise
        show("error" if update["messages"][0].status == "error" else "complete")
        return Command(update=update)

    async def _in_order(self, request: ToolCallRequest, handler: Handler) -> Update:
        """LangGraph starts a step's calls in any order, and after a crash only some of them.

        So no call waits for another: each runs whichever earlier ones have not run yet. Saves are
        keyed by their call, which makes it harmless to run one again.

        One that waits for a person stands outside the order, so that no other call asks in its place. If it is to
        save a file, those after it are not run, since they might work on that file's old data.
        """
        runtime = cast(Call, request.runtime)
        message, files = caller(request.state), request.state.get("files", {})
        lock, done = runtime.context.file_calls.setdefault(str(message.id), (asyncio.Lock(), {}))
        async with lock:
            for call in message.tool_calls:
                call_id = str(call["id"])
                if call_id not in done:
                    if call_id != request.tool_call["id"] and (waits := await self._waits(runtime, call)) is not False:
                        if waits and SAVE_AS in call["args"]:
                            return await self._put_off(request)
                        continue
                    state = cast(ThreadState, {**request.state, "files": files})
                    theirs = cast(Any, replace(runtime, tool_call_id=call_id, state=state))
                    try:
                        done[call_id] = await self._run(ToolCallRequest(call, None, state, theirs), handler)
                    except GraphBubbleUp:  # it has found only now that it must wait, and will ask by itself
                        if call_id == request.tool_call["id"]:
                            raise
                        return await self._put_off(request)
                if call_id == request.tool_call["id"]:
                    break
                if (
                    SAVE_AS in call["args"] or self._specs[call["name"]].writes
                ):  # what a read returned, the model has yet to see
                    files = file_reducer(files, done[call_id].get("files"))
        return done[str(request.tool_call["id"])]

    async def _put_off(self, request: ToolCallRequest) -> Update:
        runtime, call = cast(Call, request.runtime), request.tool_call
        async with trailed(runtime, await self._toolbox.named(call["name"], runtime.context), call) as end:
            end.ending, end.update = Ending.REFUSED, _error(call, prompts.AFTER_A_WAITING_CALL)
        return end.update

    async def _run(self, request: ToolCallRequest, handler: Handler) -> Update:
        runtime, call = cast(Call, request.runtime), request.tool_call
        spec = await self._toolbox.named(call["name"], runtime.context)
        if not spans.are_sent():
            return await self._result(request, handler, spec)
        # A made-up name is the model's text, and a personal tool's tells of somebody's account.
        name = "unknown" if spec is None else spec.server if spec.is_personal else spec.name
        with spans.tool(name, str(call["id"]), GraphBubbleUp):
            update = await self._result(request, handler, spec)
            if update["messages"][0].status == "error":
                spans.failed("tool_error")
            return update

    async def _result(self, request: ToolCallRequest, handler: Handler, spec: Spec | None) -> Update:
        call = request.tool_call
        async with trailed(cast(Call, request.runtime), spec, call) as end:
            try:
                end.update = await self._called(request, handler, spec)
                end.ending = Ending.FAILED if end.update["messages"][0].status == "error" else Ending.DONE
            except (StorageError, GraphBubbleUp):
                raise
            except Refused as refusal:
                end.ending = _ENDINGS.get(type(refusal), Ending.REFUSED)
                end.update = _error(call, str(refusal), is_borrowed=isinstance(refusal, _QuotesTheirOwn))
            except Exception as error:
                log.exception("The tool %s failed", call["name"])
                end.ending = Ending.FAILED
                end.update = _error(call, f"{call['name']} failed ({type(error).__name__}). Try another way.")
        return end.update | cast(Call, request.runtime).context.unsaved(request.state)  # also of a subagent that failed

    async def _called(self, request: ToolCallRequest, handler: Handler, spec: Spec | None) -> Update:
        runtime, call = cast(Call, request.runtime), request.tool_call
        if spec is None:
            raise Refused(f"{call['name']} is not a valid tool, so nothing was done. Use one that you are offered.")
        if runtime.context.is_subagent and not spec.for_subagents:
            raise Refused(f"A subagent has no {spec.name}.")
        saves = SAVE_AS in call["args"] and (spec.remote or not spec.foreign)  # a stand-in only asks for a login
        if saves and (earlier := await saved_before(runtime)):
            return cast(Update, earlier.update)
        question = await _checked(runtime, spec, call)
        saving = await Saving.checked(runtime, spec, call["args"][SAVE_AS]) if saves else None
        if question:
            await wait_for_a_person(runtime, call, question)
        try:
            if saving:
                outcome = await saving.run(for_the_tool(call["args"]))
            else:
                async with at_most_once(runtime, spec):
                    outcome = await handler(request.override(tool=spec.tool))
        except NotLoggedIn as refusal:
            if refusal.question:
                wait_for_a_login(runtime, call, refusal.question)
            raise
        except Refused as refusal:
            if spec.gate and not isinstance(refusal, Interrupted):  # past its gate, it may have reached the outside
                evidence.current().failure = str(refusal)
            raise
        if saving and isinstance(outcome, Command):  # a file holds it, so the record need not
            return cast(Update, outcome.update)
        update = dict(cast(Update, outcome.update)) if isinstance(outcome, Command) else {"messages": [outcome]}
        return {**update, "messages": [await self._kept(request, spec, update["messages"][0])]}

    async def _kept(self, request: ToolCallRequest, called: Spec, message: ToolMessage) -> ToolMessage:
        """Put a result where it can be found again, and return what stays in the window."""
        runtime, name = cast(Call, request.runtime), request.tool_call["name"]
        if message.artifact:
            message = await _with_files_saved(runtime, name, message)
        run, text = runtime.context, storable(message.text)
        spec = called if message.status != "error" else None
        if stamp_of(message).borrowed and not (spec and spec.paged):  # it is kept nowhere
            return revised(message, preview(text, room(runtime).page))
        kept_as = (DREW_ON_CHANNEL if stamp_of(message).drew_on_channel else "") + cause(runtime)
        if not (spec and spec.paged) and tokens(text) > room(runtime).inline:
            wanted = result_path(runtime, name, ".txt")
            text, path = await offload(run, wanted, text, room(runtime), cause=kept_as)
            if path:
                return revised(message, text, path=path)
        if not (spec and spec.recorded):
            return revised(message, text)
        entry = Entry(kept_as, Kind.TOOL, name, text, link=run.turn.author.link)
        await run.stores.transcript.add(run.turn.thread, entry)
        return revised(message, text, recorded=True)
