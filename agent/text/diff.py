"""Line differences in bounded time. Lines that are unique cut a text into stretches, and RapidFuzz compares those."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from agent.text.lines import each_line

_SMALL = 100_000_000  # old lines x new lines; the shortest diff takes a bit of memory for each
_MOST_WORK = 10_000_000_000  # lines x changes; about a second
_CONTEXT = 3
SECTION_LINES = 100_000  # of each side in memory at once; a longer insertion makes what follows count as replaced
_MOST_CHARS = 2_000_000  # of a difference that is written out

Change = tuple[int, int, int, int]  # old[a:b] becomes new[c:d]


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run, in order, of lines that occur exactly once on each side."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: j for j, line in enumerate(new) if in_new[line] == 1 and in_old[line] == 1}
    pairs = [(i, place[line]) for i, line in enumerate(old) if line in place]
    ends: list[int] = []
    before: list[int] = []
    for index, (_, j) in enumerate(pairs):
        length = bisect.bisect_left(ends, j, key=lambda end: pairs[end][1])
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    run, index = [], ends[-1] if ends else -1
    while index >= 0:
        run.append(pairs[index])
        index = before[index]
    return run[::-1]


def _between_anchors(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    """A long stretch with too many changes counts as replaced."""
    numbers: dict[str, int] = {}
    before, after = ([numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new))
    if len(old) * len(new) <= _SMALL:
        steps = Indel.opcodes(before, after)
    else:
        most = _MOST_WORK // max(len(old), len(new))
        if (distance := Levenshtein.distance(before, after, score_cutoff=most, score_hint=64)) > most:
            return [(0, len(old), 0, len(new))]
        steps = Levenshtein.opcodes(before, after, score_hint=distance)
    found: list[Change] = []
    for step in steps:
        if step.tag == "equal":
            continue
        start = (step.src_start, step.dest_start)
        if found and (found[-1][1], found[-1][3]) == start:  # a removal and an addition side by side are one change
            a, _, c, _ = found.pop()
            start = (a, c)
        found.append((start[0], step.src_end, start[1], step.dest_end))
    return found


def changes(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    a = c = 0
    for anchor_old, anchor_new in [*_anchors(old, new), (len(old), len(new))]:
        b, d = anchor_old, anchor_new
        while a < b and c < d and old[a] == new[c]:
            a, c = a + 1, c + 1
        while a < b and c < d and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if a < b and c < d:
            yield from ((a + i, a + j, c + k, c + m) for i, j, k, m in _between_anchors(old[a:b], new[c:d]))
        elif a < b or c < d:
            yield a, b, c, d
        a, c = anchor_old + 1, anchor_new + 1


class _Section(NamedTuple):
    old: list[str]
    new: list[str]
    changes: list[Change]
    old_start: int  # the number of lines before it
    new_start: int


def _sections(old_text: str, new_text: str) -> Iterator[_Section]:
    """What differs near the end of a section may only be cut off, so the next section takes that part again."""
    old_lines, new_lines = each_line(old_text), each_line(new_text)
    old: list[str] = []
    new: list[str] = []
    old_start = new_start = 0
    while True:
        old += itertools.islice(old_lines, SECTION_LINES - len(old))
        new += itertools.islice(new_lines, SECTION_LINES - len(new))
        found = [] if old == new else list(changes(old, new))
        if max(len(old), len(new)) < SECTION_LINES:
            yield _Section(old, new, found, old_start, new_start)
            return
        sure = SECTION_LINES * 3 // 4
        found = [change for change in found if max(change[0], change[2]) < sure]
        _, b, _, d = found[-1] if found else (0, 0, 0, 0)
        unchanged = max(sure - max(b, d), 0)
        yield _Section(old, new, found, old_start, new_start)
        old, new = old[b + unchanged :], new[d + unchanged :]
        old_start, new_start = old_start + b + unchanged, new_start + d + unchanged


def counts(old: str, new: str) -> tuple[int, int]:
    """Lines added and lines removed."""
    added = removed = 0
    for section in _sections(old, new):
        added += sum(d - c for _, _, c, d in section.changes)
        removed += sum(b - a for a, b, _, _ in section.changes)
    return added, removed


def _written(section: _Section) -> Iterator[str]:
    old, new, found, old_start, new_start = section
    hunks: list[list[Change]] = []
    for change in found:
        if hunks and change[0] - hunks[-1][-1][1] <= 2 * _CONTEXT:
            hunks[-1].append(change)
        else:
            hunks.append([change])
    for hunk in hunks:
        lead, tail = min(_CONTEXT, hunk[0][0]), min(_CONTEXT, len(old) - hunk[-1][1])
        at, start = hunk[0][0] - lead, hunk[0][2] - lead
        old_size, new_size = hunk[-1][1] + tail - at, hunk[-1][3] + tail - start
        yield f"@@ -{old_start + at + 1},{old_size} +{new_start + start + 1},{new_size} @@"
        for a, b, c, d in hunk:
            yield from (" " + line for line in old[at:a])
            yield from ("-" + line for line in old[a:b])
            yield from ("+" + line for line in new[c:d])
            at = b
        yield from (" " + line for line in old[at : at + tail])


def unified(old: str, new: str) -> str:
    lines, room = [], _MOST_CHARS
    for line in itertools.chain.from_iterable(map(_written, _sections(old, new))):
        lines.append(line[:room])
        if (room := room - len(line) - 1) <= 0:
            lines.append(f"(The difference is cut off here, at {_MOST_CHARS:,} characters.)")
            break
    return "\n".join(lines)
