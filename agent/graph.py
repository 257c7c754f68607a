"""The agent's graph. The middleware's order reads here."""

from collections.abc import Awaitable, Callable
from contextvars import Context
from typing import Any, NoReturn

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langsmith import configure, set_runtime_overrides

from agent.context.state import Graph, Run, ThreadState
from agent.middleware.fallback import Fallback
from agent.middleware.model_calls import ModelCalls
from agent.middleware.tool_calls import ToolCalls
from agent.middleware.window import Window
from agent.tools.toolbox import Toolbox


class _NoModel(BaseChatModel):
    """`create_agent` wants a model, but ModelCalls never hands a call on to it: it asks the run's own."""

    @property
    def _llm_type(self) -> str:
        return "none"

    def _generate(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError


async def _inline(
    in_a_thread: Callable[..., Awaitable[Any]], context: Context, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """LangSmith hands each middleware call to a thread twice, even when it traces nothing."""
    return context.run(work, *args, **kwargs)


def build_graph(toolbox: Toolbox, saver: BaseCheckpointSaver[str], *, has_a_fallback: bool) -> Graph:
    configure(enabled=False)  # or another program's LANGSMITH_TRACING would send every message away
    set_runtime_overrides(aio_to_thread=_inline)
    middleware: list[AgentMiddleware[Any, Run]] = [
        Window(toolbox),
        *([Fallback(toolbox)] if has_a_fallback else []),
        ModelCalls(toolbox),
        ToolCalls(toolbox),
    ]
    return create_agent(
        _NoModel(),
        [spec.tool for spec in toolbox.specs.values() if not spec.foreign],  # a server's are looked up at each call
        middleware=middleware,
        state_schema=ThreadState,
        context_schema=Run,
        checkpointer=saver,
    )
