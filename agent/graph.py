"""The agent's graph. The middleware's order reads here."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import Context
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langsmith import set_runtime_overrides
from langsmith.utils import tracing_is_enabled

from agent import prompts
from agent.config import AgentConfig
from agent.context.budget import schema_tokens, tokens
from agent.context.state import Graph, Run, ThreadState
from agent.middleware.approval import Approval
from agent.middleware.model_calls import ModelCalls
from agent.middleware.tool_calls import ToolCalls
from agent.middleware.window import Window
from agent.model.client import Model
from agent.tools import files, history, web
from agent.tools.mcp import McpTools
from agent.tools.schedule import schedule
from agent.tools.subagent import task_tool
from agent.tools.todos import write_todos

MOST_TOOLS = 128  # in one request to OpenAI, and to several others
LEAST_WINDOW = 1000  # tokens
_FILE_TOOLS = {tool.name for tool in files.TOOLS}


async def _inline_unless_tracing(
    in_a_thread: Callable[..., Awaitable[Any]], context: Context, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """LangSmith hands each middleware call to a thread twice, even when it traces nothing."""
    if tracing_is_enabled():
        return await in_a_thread(context, work, *args, **kwargs)
    return context.run(work, *args, **kwargs)


@dataclass(frozen=True)
class Built:
    graph: Graph
    system: str
    schemas: list[dict[str, Any]]


def fixed_tokens(system: str, schemas: Iterable[dict[str, Any]]) -> float:
    """What every call spends before its first message."""
    return tokens(system + prompts.LAST_STEP) + sum(map(schema_tokens, schemas)) + 50


def _fit(mcp: McpTools, system: str, own: Sequence[BaseTool], budget: int) -> None:
    """Where the team's tools leave no room to talk, they are cut down to half of the budget."""
    fixed = fixed_tokens(system, map(convert_to_openai_tool, own))
    wanted = sum(schema_tokens(convert_to_openai_tool(tool)) for tool in mcp.tools)
    room = wanted + 1 if fixed + wanted + LEAST_WINDOW <= budget else budget / 2 - fixed
    mcp.keep_within(MOST_TOOLS - len(own), room)


def build_graph(
    config: AgentConfig, model: Model, saver: BaseCheckpointSaver[str], mcp: McpTools, budget: int
) -> Built:
    set_runtime_overrides(aio_to_thread=_inline_unless_tracing)
    team = prompts.TEAM_INSTRUCTIONS.format(instructions=config.instructions) if config.instructions else ""

    def build(system: str, tools: Sequence[BaseTool]) -> Built:
        schemas = {tool.name: convert_to_openai_tool(tool) for tool in tools}
        middleware: list[AgentMiddleware[Any, Run]] = [
            Window(),
            ModelCalls(schemas, mcp),
            ToolCalls(ordered=_FILE_TOOLS, paged={*_FILE_TOOLS, "search_history", "write_todos"}),
            *([Approval(mcp.need_approval)] if any(tool.name in mcp.need_approval for tool in tools) else []),
        ]
        graph = create_agent(
            model.chat,
            tools,
            system_prompt=system + team,
            middleware=middleware,
            state_schema=ThreadState,
            context_schema=Run,
            checkpointer=saver,
        )
        return Built(graph, system + team, list(schemas.values()))

    common = [*files.TOOLS, history.search_history, web.web_search, web.fetch_url]
    own = [*common, write_todos, task_tool(lambda: subagent.graph), schedule]
    _fit(mcp, prompts.SYSTEM + team, own, budget)
    # A subagent cannot start another, speak to people, or wait for them.
    quiet = [tool for tool in (*common, *mcp.tools) if tool.name not in {"share_file", *mcp.need_approval}]
    subagent: Built = build(prompts.SUBAGENT, quiet)
    return build(prompts.SYSTEM, [*own, *mcp.tools])
