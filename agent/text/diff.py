"""Line differences in about n log n time. difflib alone is quadratic, which a large log cannot afford."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

_SMALL = 250_000  # old lines x new lines that difflib is trusted with
_CONTEXT = 3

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


def changes(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    a = c = 0
    for anchor_old, anchor_new in [*_anchors(old, new), (len(old), len(new))]:
        b, d = anchor_old, anchor_new
        while a < b and c < d and old[a] == new[c]:
            a, c = a + 1, c + 1
        while a < b and c < d and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if 0 < (b - a) * (d - c) <= _SMALL:
            for tag, i, j, k, m in difflib.SequenceMatcher(None, old[a:b], new[c:d]).get_opcodes():
                if tag != "equal":
                    yield a + i, a + j, c + k, c + m
        elif a < b or c < d:
            yield a, b, c, d
        a, c = anchor_old + 1, anchor_new + 1


def counts(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """Lines added and lines removed."""
    found = list(changes(old, new))
    return sum(d - c for _, _, c, d in found), sum(b - a for a, b, _, _ in found)


def unified(old: Sequence[str], new: Sequence[str]) -> list[str]:
    hunks: list[list[Change]] = []
    for change in changes(old, new):
        if hunks and change[0] - hunks[-1][-1][1] <= 2 * _CONTEXT:
            hunks[-1].append(change)
        else:
            hunks.append([change])
    lines = []
    for hunk in hunks:
        lead, tail = min(_CONTEXT, hunk[0][0]), min(_CONTEXT, len(old) - hunk[-1][1])
        at, start = hunk[0][0] - lead, hunk[0][2] - lead
        lines.append(f"@@ -{at + 1},{hunk[-1][1] + tail - at} +{start + 1},{hunk[-1][3] + tail - start} @@")
        for a, b, c, d in hunk:
            lines += [" " + line for line in old[at:a]]
            lines += ["-" + line for line in old[a:b]]
            lines += ["+" + line for line in new[c:d]]
            at = b
        lines += [" " + line for line in old[at : at + tail]]
    return lines
