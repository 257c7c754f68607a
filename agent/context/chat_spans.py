"""A span for each call of a model."""

from urllib.parse import urlsplit

from agent import spans
from agent.model.calls import ModelCall, Outcome
from agent.model.prices import address_of

_LONGEST_REASON = 40  # a server may send any words in its place


def report(call: ModelCall) -> None:
    if not spans.are_sent():
        return
    server = urlsplit(address_of(call.provider, call.base_url))
    attributes: dict[str, str | int | tuple[str, ...]] = {
        "gen_ai.provider.name": call.provider,
        "server.address": server.hostname or "",
        "server.port": server.port or (443 if server.scheme == "https" else 80),
    }
    if call.finish.isidentifier() and len(call.finish) <= _LONGEST_REASON:
        attributes["gen_ai.response.finish_reasons"] = (call.finish,)
    if used := call.tokens:
        attributes |= {
            "gen_ai.usage.input_tokens": used.sent,
            "gen_ai.usage.cache_read.input_tokens": used.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": used.cache_written,
            "gen_ai.usage.output_tokens": used.received,
        }
    error = ""
    if call.outcome == Outcome.STOPPED:
        attributes["threadpad.outcome"] = "stopped"
    elif call.outcome != Outcome.ANSWERED:
        error = call.blame.name.lower() if call.blame else call.outcome.value
    spans.chat(call.model, call.began, call.seconds, attributes, error)
