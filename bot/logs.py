"""The log. Each line names its thread. No secret gets through, and no error that could quote a message."""

import logging
import re
import traceback
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

current_thread: ContextVar[str] = ContextVar("thread", default="-")

_TOKENS = (
    r"\b(?:xox[a-z]|xapp|sk|tvly)-[\w-]{8,}|(?<=ticket=)[\w-]+|(?<=password=)[^\s&]+|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)"
)


def redact(text: str, secrets: Iterable[str]) -> str:
    known = sorted((secret for secret in secrets if len(secret) >= 6), key=len, reverse=True)
    return re.sub("|".join([*map(re.escape, known), _TOKENS]), "[secret]", text)


def loggable(error: BaseException) -> str:
    """We write our own errors to be logged. A library's may quote whatever it was given."""
    is_safe = type(error).__module__.startswith(("bot.", "agent.")) or isinstance(error, ConnectionError)
    return (is_safe and str(error)) or type(error).__name__


class _Formatter(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s [%(thread_key)s] %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        changes: dict[str, Any] = {"thread_key": current_thread.get(), "exc_text": None}
        if record.name.partition(".")[0] not in ("bot", "agent"):  # a library's values are left out
            changes |= {"msg": f"{record.name}: {_gist(record.msg)}", "args": None}
        if record.name.startswith("mcp."):  # a server that fails is no fault in this program
            changes["exc_info"] = None
        return redact(super().format(logging.makeLogRecord(vars(record) | changes)), self._secrets)

    def formatException(self, exc_info: Any) -> str:
        error = exc_info[1]
        parts: list[str] = []
        while error and len(parts) < 5:
            parts.append("".join(traceback.format_tb(error.__traceback__)) + loggable(error))
            error = error.__cause__
        return "Traceback:\n" + "\nwhich came from:\n".join(parts)


def _gist(template: object) -> str:
    """Up to where a value may have been written into it."""
    if not isinstance(template, str):
        return type(template).__name__
    return re.split(r"""[\n:'"`({\[%]""", template, maxsplit=1)[0][:80].strip()


def start_logging(secrets: list[str], level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(secrets))
    # Libraries log requests and payloads below this level.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)  # they quote values too
    for ours in ("bot", "agent"):
        logging.getLogger(ours).setLevel(level)
