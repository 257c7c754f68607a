"""Pattern matching that always ends: patterns are checked before compiling, and matching has a deadline."""

import math
import time
from collections.abc import Sequence
from typing import Any

import regex

from agent.errors import Refused

SECONDS = 5.0
_WIDTH = 300


def compile_pattern(pattern: str) -> tuple[Any, bool]:
    """The compiled pattern, and whether it had to be taken as plain text."""
    if not pattern or len(pattern) > 1000 or "\n" in pattern:
        raise Refused("The pattern must be one line of 1 to 1000 characters.")
    # Compiling unrolls counted repeats, and no time-out covers that.
    repeats = regex.findall(r"\{(\d+)", "".join(pattern.split()))
    if math.prod(max(int(count), 1) for count in repeats) > 100_000:
        raise Refused("The pattern's repeat counts are too large. Use + or * instead of {n}.")
    try:
        return regex.compile(pattern), False
    except Exception:  # the parser raises several kinds, RecursionError among them
        return regex.compile(regex.escape(pattern)), True


def _search(pattern: Any, line: str, seconds: float) -> Any:
    """Only a slow match lets go of the interpreter: in a busy process, getting it back costs more than most take."""
    try:
        return pattern.search(line, timeout=0.005, concurrent=False)
    except TimeoutError:
        return pattern.search(line, timeout=seconds, concurrent=True)


def matching(pattern: Any, lines: Sequence[str], most: int, deadline: float) -> list[tuple[int, str]]:
    """Up to `most` matching lines, by index. Raises TimeoutError at the deadline. Call it in a thread."""
    found = []
    for index, line in enumerate(lines):
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if match := _search(pattern, line, left):
            start = max(0, match.start() - _WIDTH // 3) if len(line) > _WIDTH else 0
            lead = f"[column {start}] …" if start else ""
            found.append((index, lead + line[start : start + _WIDTH] + ("…" if start + _WIDTH < len(line) else "")))
            if len(found) >= most:
                break
    return found
