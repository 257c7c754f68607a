"""Whether spans are sent. Without an endpoint, no exporter is even imported."""

import contextlib

from agent.errors import needs_extra
from bot.chat.errors import SetupError
from bot.settings import Settings


def tracing(settings: Settings) -> contextlib.AbstractAsyncContextManager[None]:
    if settings.otel_exporter_otlp_endpoint is None:
        return contextlib.nullcontext()
    try:
        from bot.server.collector import sending_spans
    except ImportError:
        raise SetupError(needs_extra("OTEL_EXPORTER_OTLP_ENDPOINT", "otel") + " Or take the setting out.") from None
    return sending_spans(settings)
