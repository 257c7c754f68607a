"""Whether spans are sent. Without an endpoint, no exporter is even imported.

A host may put these variables in every program's environment. So they are checked here, and not by each command.
"""

import contextlib
import logging

from agent.errors import needs_extra
from bot.chat.errors import SetupError
from bot.settings import Settings
from bot.settings.kinds import web_address

log = logging.getLogger(__name__)

_WAY_OUT = "To do without traces, take the setting out, or set OTEL_SDK_DISABLED=true."


def _is_wanted(settings: Settings) -> bool:
    exporters = settings.otel_traces_exporter.lower().replace(",", " ").split()
    if settings.otel_sdk_disabled.lower() == "true" or "otlp" not in exporters:
        return False
    if settings.otel_exporter_otlp_endpoint is None:
        if settings.otel_exporter_otlp_traces_endpoint:
            log.warning("No traces are sent. Only OTEL_EXPORTER_OTLP_ENDPOINT turns them on, so set that too.")
        return False
    if (settings.otel_exporter_otlp_traces_protocol or settings.otel_exporter_otlp_protocol).lower() == "grpc":
        log.warning(
            "No traces are sent, since gRPC is asked for. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, "
            "and name the collector's port for HTTP, usually 4318."
        )
        return False
    return True


def _check_address(name: str, address: str) -> None:
    try:
        web_address(address)
    except ValueError as error:
        raise SetupError(f"{name}: {error}. {_WAY_OUT}") from None


def tracing(settings: Settings) -> contextlib.AbstractAsyncContextManager[None]:
    if not _is_wanted(settings):
        return contextlib.nullcontext()
    if settings.otel_exporter_otlp_traces_endpoint:
        _check_address("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", settings.otel_exporter_otlp_traces_endpoint)
    else:
        _check_address("OTEL_EXPORTER_OTLP_ENDPOINT", settings.otel_exporter_otlp_endpoint or "")
    try:
        from bot.server.collector import sending_spans
    except ImportError:
        raise SetupError(f"{needs_extra('OTEL_EXPORTER_OTLP_ENDPOINT', 'otel')} {_WAY_OUT}") from None
    return sending_spans(settings)
