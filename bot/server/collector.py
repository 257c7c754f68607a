"""Sending spans to a collector, from a thread of their own. One that is down loses spans, and holds up nothing."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.util.re import parse_env_headers

from agent import spans
from bot.chat.errors import SetupError
from bot.settings import Settings

log = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0
_QUIET_SECONDS = 3600  # after a warning


class _Exporter(OTLPSpanExporter):
    _warned_at = -math.inf

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        if result != SpanExportResult.SUCCESS and time.monotonic() - self._warned_at > _QUIET_SECONDS:
            self._warned_at = time.monotonic()
            log.warning(
                "The collector did not take some spans, and they are lost. Check OTEL_EXPORTER_OTLP_HEADERS, and that "
                "OTEL_EXPORTER_OTLP_ENDPOINT is its port for HTTP, usually 4318. This is said once an hour at most."
            )
        return result


def _headers(text: str) -> dict[str, str]:
    if not all(parse_env_headers(pair, liberal=True) for pair in text.split(",") if pair.strip()):
        raise SetupError("OTEL_EXPORTER_OTLP_HEADERS: must be NAME=VALUE pairs with commas between them.")
    return dict(parse_env_headers(text, liberal=True))


def _resource(name: str | None) -> Resource:
    """Without the command line, which a detector may add, and which holds the message of `threadpad chat`."""
    found = Resource.create().attributes  # with OTEL_RESOURCE_ATTRIBUTES, which may name the service too
    attributes = {key: value for key, value in found.items() if not key.startswith("process.command")}
    if name or str(found[SERVICE_NAME]).startswith("unknown_service"):
        attributes[SERVICE_NAME] = name or "threadpad"
    return Resource(attributes)


@contextlib.asynccontextmanager
async def sending_spans(settings: Settings) -> AsyncIterator[None]:
    logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # it would log each try, and each dropped span
    address = f"{settings.otel_exporter_otlp_endpoint}".rstrip("/") + "/v1/traces"
    headers = _headers(settings.otel_exporter_otlp_traces_headers or settings.otel_exporter_otlp_headers or "")
    exporter = _Exporter(settings.otel_exporter_otlp_traces_endpoint or address, headers=headers)
    provider = TracerProvider(resource=_resource(settings.otel_service_name), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    spans.send_to(provider.get_tracer("threadpad"), "anthropic" if settings.model.api == "anthropic" else "openai")
    try:
        yield
    finally:
        spans.send_to(None)
        flushing = threading.Thread(target=provider.shutdown, daemon=True)  # which would wait half a minute
        flushing.start()
        await asyncio.to_thread(flushing.join, FLUSH_SECONDS)
        if flushing.is_alive():
            log.warning("The collector did not take the last spans in time, so they are lost.")
