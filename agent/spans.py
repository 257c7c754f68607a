"""Spans, by OpenTelemetry's conventions for generative AI. They hold names, counts and times, and nobody's words.

The tracer and the current span are kept here, and not in OpenTelemetry's globals. There, a library would add spans
of its own, with its errors' words, and the MCP SDK would pass our trace's id to every server.
"""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

Attributes = Mapping[str, str | int | bool | tuple[str, ...]]

_A_SERVERS_ID = re.compile(r"(call|tool|toolu|chatcmpl-tool)[-_][\w-]{1,64}", re.ASCII)  # some models write their own

_tracer: "Tracer | None" = None
_provider = ""
_current: ContextVar["tuple[Span, str] | None"] = ContextVar("span", default=None)  # and its thread


def send_to(tracer: "Tracer | None", provider: str = "") -> None:
    global _tracer, _provider
    _tracer, _provider = tracer, provider


def are_sent() -> bool:
    return _tracer is not None


def _conversation(thread: str) -> str:
    """A platform's key is made of ids. In the terminal it is a name that somebody chose."""
    platform, _, name = thread.partition(":")
    if platform != "terminal":
        return thread
    return f"{platform}:{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:16]}"


def _start(operation: str, subject: str, attributes: Attributes, thread: str = "", at: int | None = None) -> "Span":
    """Given a `thread`, it begins a trace."""
    from opentelemetry.context import Context
    from opentelemetry.trace import SpanKind, set_span_in_context

    assert _tracer is not None
    context = Context()
    if not thread and (current := _current.get()):
        context, thread = set_span_in_context(current[0], context), current[1]
    kind = SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL
    attributes = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": _conversation(thread), **attributes}
    return _tracer.start_span(f"{operation} {subject}".strip(), context, kind, attributes, start_time=at)


def _fail(span: "Span", kind: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


@contextlib.contextmanager
def _within(
    operation: str, subject: str, attributes: Attributes, thread: str = "", pause: type[Exception] | None = None
) -> Iterator[None]:
    if _tracer is None:
        yield
        return
    span, outer = _start(operation, subject, attributes, thread), _current.get()
    token = _current.set((span, thread or (outer[1] if outer else "")))
    try:
        yield
    except asyncio.CancelledError:
        span.set_attribute("threadpad.outcome", "stopped")
        raise
    except Exception as error:
        if pause and isinstance(error, pause):
            span.set_attribute("threadpad.outcome", "waiting")
        else:
            _fail(span, type(error).__name__)
        raise
    finally:
        _current.reset(token)
        span.end()


def agent(name: str, thread: str = "") -> contextlib.AbstractContextManager[None]:
    """Without a `thread`, it is a part of the work in hand."""
    return _within("invoke_agent", name, {"gen_ai.agent.name": name, "gen_ai.provider.name": _provider}, thread)


def tool(name: str, call_id: str, pause: type[Exception]) -> contextlib.AbstractContextManager[None]:
    """`pause` is what a call raises to wait for a person."""
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
    if _A_SERVERS_ID.fullmatch(call_id):
        attributes["gen_ai.tool.call.id"] = call_id
    return _within("execute_tool", name, attributes, pause=pause)


def failed(kind: str) -> None:
    """The work in hand, though nothing is raised."""
    if current := _current.get():
        _fail(current[0], kind)


def chat(model: str, began_at: float, seconds: float, attributes: Attributes, error: str = "") -> None:
    """An attempt at a model call that has ended."""
    span = _start("chat", model, {"gen_ai.request.model": model, **attributes}, at=int(began_at * 1e9))
    if error:
        _fail(span, error)
    span.end(int((began_at + seconds) * 1e9))
