"""Whether one text takes up another's words. A tool's result can quote a file only by way of the call's arguments."""

import re
from typing import Any


def words_of(value: Any) -> set[str]:
    """Of a text, or of JSON's values, in lower case."""
    if isinstance(value, dict | list | tuple):
        return set().union(*map(words_of, value.values() if isinstance(value, dict) else value))
    return set(re.findall(r"[^\W_]+", str(value).lower()))


def repeats(result: str, arguments: Any) -> bool:
    """It errs towards yes. JSON may spell other letters than ASCII's as escapes."""
    text, has_escapes = result.lower(), "\\u" in result
    return any(word in text or (has_escapes and not word.isascii()) for word in words_of(arguments))
