"""A call that waits for a person's word, and then runs at most once."""

import json
from collections.abc import Collection
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command, interrupt

from agent import prompts
from agent.context.state import Run, ThreadState
from agent.errors import Refused
from agent.events import Noticed
from agent.middleware.tool_calls import Handler
from agent.store.transcript import Entry, Kind
from agent.tools.spec import Call, cause


class Approval(AgentMiddleware[ThreadState, Run]):
    state_schema = ThreadState

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> ToolMessage | Command[Any]:
        name, runtime = request.tool_call["name"], cast(Call, request.runtime)
        if name not in self._names:
            return await handler(request)
        arguments = json.dumps(request.tool_call["args"], ensure_ascii=False, indent=2)
        if interrupt({"tool": name, "arguments": arguments}) != {"approved": True}:
            raise Refused(prompts.DENIED)
        # On the record before it runs. Finding it there means that a crash fell in the middle of the call.
        run, mark = runtime.context, f"approved:{cause(runtime)}"
        if await run.stores.transcript.get(run.turn.thread, mark):
            run.turn.emit(Noticed(f"I restarted during the call to {name}. It may have run, and I did not repeat it."))
            raise Refused(prompts.INTERRUPTED)
        entry = Entry(
            mark, Kind.TOOL, name, f"Approved by {run.turn.author.name}: {arguments}", link=run.turn.author.link
        )
        await run.stores.transcript.add(run.turn.thread, entry)
        return await handler(request)
