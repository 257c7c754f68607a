"""What a server wants beyond OpenAI's documented request: known from its name, or learned from a rejection."""

import re
from enum import Enum
from typing import Any

from agent.config import ModelConfig
from agent.model.caching import BREAKPOINT, Caching
from agent.model.failures import NEEDS_RESPONSES
from agent.model.request import Request
from agent.model.wire import Wire

_CACHE = {"type": "ephemeral"}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # for another model's call


class Quirk(Enum):
    """Each is known by the words with which a server refuses a request that ignores it."""

    RESPONSES_ONLY = NEEDS_RESPONSES
    ALTERNATES = re.compile("must alternate|Unexpected role|interleave the user|successive user or assistant")
    REASONING_ALWAYS = re.compile("reasoning_content.*(must be passed|is missing)|Missing .?reasoning_content")
    NO_CACHE_HINTS = re.compile("prompt_cache_key|cache_control")
    NO_BREAKPOINTS = re.compile("prompt_cache_breakpoint")
    SIGNATURES_ALWAYS = re.compile("missing a .?thought_signature")


class Dialect:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self.name = f"{config.base_url or ''} {config.name}"  # reasoning goes back only to the model that wrote it
        self.quirks = frozenset([Quirk.RESPONSES_ONLY] if config.api == "responses" else [])
        self._caching = Caching(config)
        self.is_ollamas = False  # which is Chat Completions, translated

    @property
    def uses_responses(self) -> bool:
        return Quirk.RESPONSES_ONLY in self.quirks and not self.is_ollamas

    @property
    def _takes_cache_hints(self) -> bool:
        """Other Chat Completions servers refuse a field that they do not know."""
        return (self.uses_responses or self._caching.is_openais_server) and Quirk.NO_CACHE_HINTS not in self.quirks

    def cache_options(self, request: Request) -> dict[str, str]:
        if not (request.cache_key and self._takes_cache_hints):
            return {}
        return {"prompt_cache_key": self._caching.key_for(request.cache_key)}

    def instructions(self, request: Request) -> str | list[str | dict[str, Any]]:
        """With a breakpoint at the end of what all threads share."""
        is_wanted = self._caching.wants_a_breakpoint and Quirk.NO_BREAKPOINTS not in self.quirks
        if not (request.cache_key and self._takes_cache_hints and is_wanted):
            return request.instructions
        own = request.instructions.removeprefix(request.system)
        return [{"type": "text", "text": request.system, **BREAKPOINT}, *_parts(own)]

    def learn(self, rejection: str) -> None:
        named = {quirk for quirk in Quirk if quirk.value.search(rejection)}
        self.quirks |= named if self._config.api_is_a_guess else named - {Quirk.RESPONSES_ONLY}

    def spoken(self, messages: list[Wire]) -> list[Wire]:
        messages = _merged(messages, "user")
        if Quirk.ALTERNATES in self.quirks:
            messages = _alternating(_merged(messages, "assistant"))
        if Quirk.REASONING_ALWAYS in self.quirks:
            messages = list(map(_reasoned, messages))
        if Quirk.SIGNATURES_ALWAYS in self.quirks:
            messages = list(map(_signed, messages))
        if "claude" in self._config.name.lower() and Quirk.NO_CACHE_HINTS not in self.quirks:
            marked = (0, len(messages) - 1)  # what all threads share, and all that this one has so far
            messages = [_cached(message) if place in marked else message for place, message in enumerate(messages)]
        return messages


def _parts(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _merged(messages: list[Wire], role: str) -> list[Wire]:
    merged: list[Wire] = []
    for message in messages:
        if not merged or message["role"] != role or merged[-1]["role"] != role:
            merged.append(message)
            continue
        first, second = merged[-1]["content"], message["content"]
        if isinstance(first, list) or isinstance(second, list):
            merged[-1] = {**message, "content": _parts(first) + _parts(second)}
        else:
            merged[-1] = {**message, "content": "\n\n".join(filter(None, [first, second]))}
    return merged


def _alternating(messages: list[Wire]) -> list[Wire]:
    """A person may speak straight after a tool's result, and a window may begin with the model."""
    filled: list[Wire] = []
    for message in messages:
        before = filled[-1]["role"] if filled else "system"
        if (before, message["role"]) == ("tool", "user"):
            filled.append({"role": "assistant", "content": "…"})
        elif (before, message["role"]) == ("system", "assistant"):
            filled.append({"role": "user", "content": "…"})
        filled.append(message)
    return filled


def _reasoned(message: Wire) -> Wire:
    """DeepSeek takes a space in place of reasoning that is gone, but not an empty text."""
    if message["role"] != "assistant" or message.get("reasoning_content"):
        return message
    return {**message, "reasoning_content": " "}


def _signed(message: Wire) -> Wire:
    """Gemini wants a signature on the first call of each step."""
    if not (calls := message.get("tool_calls")):
        return message
    return {**message, "tool_calls": [{"extra_content": _UNSIGNED, **calls[0]}, *calls[1:]]}


def _cached(message: Wire) -> Wire:
    """Claude caches a prompt only up to such a mark."""
    if not (parts := _parts(message["content"])):
        return message
    return {**message, "content": [*parts[:-1], {**parts[-1], "cache_control": _CACHE}]}
