"""Finding lines. A pattern can take for ever, so all but plain text is matched in a child process."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import regex

from agent.errors import Refused
from agent.text.lines import blocks, line_count, lines_of

SECONDS, SECONDS_A_BYTE = 5.0, 0.5e-6  # of processor time, for one search
_WIDTH = 300
_SPECIAL = frozenset(r".^$*+?{}[]\|()")

Search = Callable[[str], Any]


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


def _across(search: Search, line: str, following: str) -> tuple[str, int] | None:
    """A match that begins in one line and ends in the next. A hyphen between them may or may not be the word's own."""
    line, following = line.rstrip(), following.lstrip()
    starts = [line + " "]
    if line.endswith("-") or not line[-1:].isascii():  # Chinese and Japanese wrap without a space
        starts += [line, line.removesuffix("-")]
    for start in starts if line and following else ():
        if (match := search(start + following)) and match.start() < len(start.rstrip()) and len(start) < match.end():
            return start + following, match.start()
    return None


def matching(text: str, pattern: str, *, as_plain_text: bool, most: int, is_wrapped: bool = False) -> Matches:
    """`is_wrapped` if its lines end where the page did, and not where the writer chose."""
    search = regex.compile(regex.escape(pattern) if as_plain_text else pattern).search
    first: list[tuple[int, str]] = []
    total, before, began = 0, 0, time.thread_time()
    for block in [text] if is_wrapped else blocks(text):
        lines = lines_of(block) if not as_plain_text or is_wrapped or pattern in block else []
        for index, line in enumerate(lines):
            found = (line, match.start()) if (match := search(line)) else None
            if is_wrapped and not found:
                following = lines[index + 1 : index + 4]
                is_a_new_page = len(following) == 3 and not following[0] and following[1].startswith("[Page ")
                found = _across(search, line, "".join(following[2:] if is_a_new_page else following[:1]))
            if found:
                total += 1
                if total <= most:
                    first.append((before + index, _around(*found)))
        before += line_count(block)
    return Matches(first, total, time.thread_time() - began)
