"""Finding lines. A pattern can take for ever, so all but plain text is matched in a child process."""

import math
import time
from typing import NamedTuple

import regex

from agent.errors import Refused
from agent.text.lines import blocks, line_count, lines_of

SECONDS, SECONDS_A_BYTE = 5.0, 0.5e-6  # of processor time, for one search
_WIDTH = 300
_SPECIAL = frozenset(r".^$*+?{}[]\|()")


class Matches(NamedTuple):
    first: list[tuple[int, str]]  # each line's index, and the part of it around the match
    total: int
    seconds: float


def is_plain(pattern: str) -> bool:
    return _SPECIAL.isdisjoint(pattern)


def is_valid(pattern: str) -> bool:
    """Whether it is a regular expression. Raises Refused if it cannot be matched as plain text either."""
    if not pattern or len(pattern) > 1000 or "\n" in pattern:
        raise Refused("The pattern must be one line of 1 to 1000 characters.")
    # Compiling unrolls counted repeats, and no time-out covers that.
    repeats = regex.findall(r"\{(\d+)", "".join(pattern.split()))
    if math.prod(max(int(count), 1) for count in repeats) > 100_000:
        raise Refused("The pattern's repeat counts are too large. Use + or * instead of {n}.")
    try:
        regex.compile(pattern)
    except Exception:  # the parser raises several kinds, RecursionError among them
        return False
    return True


def _around(line: str, at: int) -> str:
    start = max(0, at - _WIDTH // 3) if len(line) > _WIDTH else 0
    lead = f"[column {start}] …" if start else ""
    return lead + line[start : start + _WIDTH] + ("…" if start + _WIDTH < len(line) else "")


def matching(text: str, pattern: str, *, as_plain_text: bool, most: int) -> Matches:
    search = regex.compile(regex.escape(pattern) if as_plain_text else pattern).search
    first: list[tuple[int, str]] = []
    total, before, began = 0, 0, time.thread_time()
    for block in blocks(text):
        for index, line in enumerate(lines_of(block) if not as_plain_text or pattern in block else (), before):
            if match := search(line):
                total += 1
                if total <= most:
                    first.append((index, _around(line, match.start())))
        before += line_count(block)
    return Matches(first, total, time.thread_time() - began)
