"""Around each tool call: file calls keep their order, an error becomes text, and a large result a file."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from agent.context.budget import tokens
from agent.context.offload import offload
from agent.context.state import Run, ThreadState, file_reducer
from agent.context.steps import revised
from agent.documents.extract import extract
from agent.errors import Refused, StorageError
from agent.events import ToolChanged
from agent.store.files import IMAGE
from agent.store.transcript import Entry, Kind
from agent.text import paths
from agent.text.lines import storable
from agent.tools.spec import Call, caller, cause, room

log = logging.getLogger(__name__)

Handler = Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
Update = dict[str, Any]

_LABELS = {
    "ls": "Listing files",
    "read_file": "Reading {file_path}",
    "write_file": "Writing {file_path}",
    "edit_file": "Editing {file_path}",
    "delete_file": "Deleting {file_path}",
    "grep": "Searching the files for {pattern}",
    "share_file": "Attaching {file_path}",
    "search_history": "Searching this thread for {query}",
    "web_search": "Searching the web for {query}",
    "fetch_url": "Reading {url}",
    "write_todos": "Updating the plan",
    "task": "Subagent: {description}",
    "schedule": "Setting a follow-up for {when}",
}


def label(call: ToolCall) -> str:
    text = re.sub(r"\{(\w+)\}", lambda m: str(call["args"].get(m[1], "")), _LABELS.get(call["name"], ""))
    return " ".join((text or f"Running {call['name']}").split())[:120]


def _result_path(call: Call, tool: str, ending: str) -> str:
    tag = hashlib.sha256(cause(call).encode()).hexdigest()[:8]
    return f"{paths.CONTEXT}{re.sub(r'[^A-Za-z0-9_-]', '_', tool)[:60]}-{tag}{ending}"


async def _with_files_saved(call: Call, tool: str, message: ToolMessage) -> ToolMessage:
    """The images and documents in a result become files, which read like attachments."""
    turn, lines, images = call.context.turn, [str(message.text)], []
    for number, (suffix, data) in enumerate(message.artifact, 1):
        path = _result_path(call, tool, f"-{number}{suffix}")
        content, author = await extract(path, data), replace(turn.author, turn=None)
        files = call.context.stores.files
        version = await files.save(turn.thread, path, content, author, cause=f"{cause(call)}:{number}", action="saved")
        lines.append(f"[It gave a file, which is saved in {path}.]")
        if version.form == IMAGE:
            images.append(version.id)
    return revised(message.model_copy(update={"artifact": None}), "\n".join(lines), images=images[: room(call).images])


class ToolCalls(AgentMiddleware[ThreadState, Run]):
    state_schema = ThreadState

    def __init__(self, ordered: Collection[str], paged: Collection[str]) -> None:
        self._ordered = ordered
        self._paged = paged  # these keep to a page by themselves, and show only what is stored already

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Command[Any]:
        run, call = cast(Call, request.runtime).context, request.tool_call
        step_id = cause(cast(Call, request.runtime))
        run.turn.emit(ToolChanged(step_id, label(call), "in_progress"))
        try:
            update = await (self._in_order if call["name"] in self._ordered else self._run)(request, handler)
        except GraphBubbleUp:  # it waits for approval
            run.turn.emit(ToolChanged(step_id, label(call), "pending"))
            raise
        failed = update["messages"][0].status == "error"
        run.turn.emit(ToolChanged(step_id, label(call), "error" if failed else "complete"))
        return Command(update=update)

    async def _in_order(self, request: ToolCallRequest, handler: Handler) -> Update:
        """LangGraph starts a step's calls in any order, and after a crash only some of them.

        So no call waits for another: each runs whichever earlier ones have not run yet. Saves are
        keyed by their call, which makes it harmless to run one again.
        """
        runtime = cast(Call, request.runtime)
        message, files = caller(request.state), request.state.get("files", {})
        lock, done = runtime.context.file_calls.setdefault(str(message.id), (asyncio.Lock(), {}))
        tools = {tool.name: tool for tool in runtime.tools}
        async with lock:
            for call in (call for call in message.tool_calls if call["name"] in self._ordered):
                call_id = str(call["id"])
                if call_id not in done:
                    state = cast(ThreadState, {**request.state, "files": files})
                    theirs = cast(Any, replace(runtime, tool_call_id=call_id, state=state))
                    done[call_id] = await self._run(ToolCallRequest(call, tools[call["name"]], state, theirs), handler)
                if call_id == request.tool_call["id"]:
                    break
                if call["name"] != "read_file":  # the model has yet to see what that returned
                    files = file_reducer(files, done[call_id].get("files"))
        return done[str(request.tool_call["id"])]

    async def _run(self, request: ToolCallRequest, handler: Handler) -> Update:
        call = request.tool_call
        try:
            outcome = await handler(request)
            update = dict(cast(Update, outcome.update)) if isinstance(outcome, Command) else {"messages": [outcome]}
            return {**update, "messages": [await self._kept(request, update["messages"][0])]}
        except (StorageError, GraphBubbleUp):
            raise
        except Refused as refusal:
            text = f"Error: {refusal}"
        except Exception as error:
            log.exception("The tool %s failed", call["name"])
            text = f"Error: {call['name']} failed ({type(error).__name__}). Try another way."
        return {"messages": [ToolMessage(text, tool_call_id=call["id"], status="error")]}

    async def _kept(self, request: ToolCallRequest, message: ToolMessage) -> ToolMessage:
        """Put a result where it can be found again, and return what stays in the window."""
        runtime, name = cast(Call, request.runtime), request.tool_call["name"]
        if message.artifact:
            message = await _with_files_saved(runtime, name, message)
        run, text = runtime.context, storable(message.text)
        if message.status != "error" and (name in self._paged or message.response_metadata.get("path")):
            return revised(message, text)
        if tokens(text) > room(runtime).inline:
            path = _result_path(runtime, name, ".txt")
            return revised(message, await offload(run, path, text, room(runtime), cause=cause(runtime)), path=path)
        if message.status == "error":
            return revised(message, text)
        entry = Entry(cause(runtime), Kind.TOOL, name, text, link=run.turn.author.link)
        await run.stores.transcript.add(run.turn.thread, entry)
        return revised(message, text, recorded=True)
