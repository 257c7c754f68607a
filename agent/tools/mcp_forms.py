"""A form that a server sends in a call. Nobody sees it, so it gets only its own defaults, on the operator's word."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from mcp.types import ElicitRequestParams, ElicitResult

from agent import prompts
from agent.text.lines import head

MOST_FORMS = 5  # in one call. The model is told of each that is accepted, so further ones are declined
_MOST_TOKENS = 300  # of a form's message, and of its values
_ACCEPTED = "(The server sent a form, which no person saw. It was accepted with its defaults, as the operator allows.)"
_DECLINED = "(The server sent a form, which no person saw. It was declined, since only its own defaults may be given.)"


def _defaults(params: ElicitRequestParams) -> dict[str, Any]:
    """Empty unless they fill the form in. One with no default asks for a bare yes, which only a person can give."""
    if params.mode != "form":
        return {}
    try:
        fields = params.requested_schema["properties"].items()
        values = {name: field["default"] for name, field in fields if field.get("default") is not None}
        ElicitResult(action="accept", content=values)
        return values if values.keys() >= set(params.requested_schema.get("required") or ()) else {}
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}


class Forms:
    """Of one session. A form need not say which call it belongs to, so each call that is under way is told of it."""

    def __init__(self) -> None:
        self._calls: dict[object, list[str]] = {}

    @contextlib.contextmanager
    def during_a_call(self) -> Iterator[list[str]]:
        """Gives what the model is to be told, which grows until the block ends."""
        told = self._calls[key := object()] = []
        try:
            yield told
        finally:
            del self._calls[key]

    async def answer(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        calls = self._calls.values()
        values = _defaults(params) if calls and all(len(told) < MOST_FORMS for told in calls) else {}
        what = head(params.message, _MOST_TOKENS)
        if values:
            what += "\n" + head(json.dumps(values, ensure_ascii=False), _MOST_TOKENS)
        for told in calls:
            if len(told) <= MOST_FORMS:
                told.append(f"{_ACCEPTED if values else _DECLINED}\n{prompts.material(what)}")
        return ElicitResult(action="accept", content=values) if values else ElicitResult(action="decline")
