"""What went wrong with one call, as a provider tells it. `failures` says what it means."""

import email.utils
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto

_ECHOES = ("failed_generation", "flagged_input", "input")  # a person's or the model's text, which may say anything
_OUR_OWN = (TypeError, AttributeError, LookupError)


class Kind(Enum):
    ERROR = auto()  # the server gave one, or broke off
    UNREACHABLE = auto()
    SILENT = auto()  # not a byte came in time
    STALLED = auto()  # only keep-alives came, for very long
    EMPTY = auto()  # it ended well, and held nothing. The words are how it ended
    UNREADABLE = auto()  # so waiting would not help


class Fault(Exception):
    def __init__(self, kind: Kind, words: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(kind.name)  # not the words, which can quote the prompt or the key
        self.kind = kind
        self.words = words
        self.status = status
        self.wait = wait  # seconds, from the response's headers

    @property
    def is_an_answer(self) -> bool:
        """The server is up, and would say the same again."""
        return self.kind not in (Kind.UNREACHABLE, Kind.SILENT, Kind.STALLED) and (self.status or 0) < 500


class Again(Exception):
    """The provider has learned how this server must be asked, and the call is to be made again at once."""


def _fields(body: object, name: str = "") -> Iterator[str]:
    if isinstance(body, dict):
        for key, value in body.items():
            if key not in _ECHOES:
                yield from _fields(value, key)
    elif isinstance(body, list):
        for value in body:
            yield from _fields(value, name)
    elif body not in (None, ""):
        yield str(body) if name in ("", "message") else f"{name}: {body}"


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError):
        return max(email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return None


def fault_from(
    error: Exception, body: object, status: int | None, headers: Mapping[str, str], *, is_unreachable: bool
) -> Fault:
    """From what a provider could read of its SDK's `error`."""
    if isinstance(error, TimeoutError):
        kind = Kind.STALLED
    elif "Timeout" in type(error).__name__:  # inside a stream it is the HTTP library's, and else the SDK's
        kind = Kind.SILENT
    elif is_unreachable:
        kind = Kind.UNREACHABLE
    else:
        kind = Kind.UNREADABLE if isinstance(error, _OUR_OWN) else Kind.ERROR
    return Fault(kind, ", ".join(_fields(body)) or str(error) or type(error).__name__, status, _asked_wait(headers))
