"""A line of a reading, or of one of its cells, with the label that Word or PowerPoint puts before it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from rapidfuzz import fuzz

from agent.compute.editing import markup
from agent.compute.editing.document import above
from agent.compute.editing.new_markup import kinds_after
from agent.compute.editing.places import Places
from agent.compute.editing.records import Atom
from agent.documents.numbering import in_words
from agent.errors import Refused
from agent.text import diff

_LABEL = re.compile(r"(?:\[\^\d+\]:|[^\0\[$]*?)(?:(?<![*~])\s+|^)(?=[*~^_\\]*[\0\[$]|$)")
_IN_WORDS = "|".join(
    sorted({in_words(n, is_ordinal=way).capitalize() for n in range(100) for way in (False, True)}, reverse=True)
)
_COUNTERS = (
    r"\d+",
    rf"\b(?:{_IN_WORDS})\b",
    r"\b(?:[a-z]|[ivxlc]+)\b",
    r"\b(?:[A-Z]|[IVXLC]+)\b",
    r"[^\W\d\x00-\xff]+",
)
_COUNTER = re.compile("|".join(f"({counter})" for counter in _COUNTERS))
TYPED_LABEL = re.compile(r" *(?:#+|[->•]|\(?(?:\d+|[A-Za-z]|[ivxlc]+)(?:[.)]|(?:\.\d+)+\.?))\s")
_CELL = re.compile(r"(?<=\|)[^|]*(?=\|)")
_MOST_PAIRS = 40_000


def shape_of(label: str) -> str:
    """A pattern for the labels of the same list."""
    pieces, at = list[str](), 0
    for counter in _COUNTER.finditer(label):
        pieces += [re.escape(label[at : counter.start()]), _COUNTERS[(counter.lastindex or 1) - 1]]
        at = counter.end()
    return "".join(pieces) + re.escape(label[at:])


def cells_in(row: str) -> list[tuple[int, int]]:
    """Where each cell's text is, without the spaces around it."""
    found = []
    for cell in _CELL.finditer(row.replace("\\|", "__")):
        start = cell.start() + min(len(cell[0]) - len(cell[0].lstrip(" ")), 1)
        found.append((start, max(start, cell.start() + len(cell[0].rstrip(" ")))))
    return found


def is_a_row(text: str) -> bool:
    return text.lstrip().startswith("|") and text.rstrip().endswith("|")


class Line:
    def __init__(self, places: Places, start: int, end: int) -> None:
        self._places, self.start, self.end = places, start, end
        self.text = places.reading[start:end]

    @cached_property
    def _own(self) -> list[list[Atom] | None]:
        return self._places.between(self.start, self.end)

    @cached_property
    def atoms(self) -> list[Atom]:
        found = [atom for atoms in self._own for atom in atoms or ()]
        return found or ([empty] if (empty := self._places.empty_cell(self.start, self.end)) else [])

    @cached_property
    def is_a_row(self) -> bool:
        return is_a_row(self.text) and is_a_row(markup.only_marks(self.text, self._own))

    @cached_property
    def label(self) -> str:
        """Such as a clause's number, a bullet, a heading's # or an indent."""
        found = _LABEL.match(markup.only_marks(self.text, self._own))
        return found[0] if found and self.atoms and not self.is_a_row else ""

    def label_in(self, new: str) -> str | None:
        """The label that a new line starts with, if that is of the same list."""
        found = re.match(shape_of(self.label), new + " ")
        return found[0] if found else None

    @cached_property
    def _kinds(self) -> list[markup.Kind]:
        return markup.kinds_of(self.text[len(self.label) :], self._own[len(self.label) :])

    @cached_property
    def units(self) -> list[markup.Unit]:
        """After its label."""
        return markup.units_of(self.text[len(self.label) :], self._kinds, self._own[len(self.label) :])

    def units_after(self, new: str) -> list[markup.Unit]:
        is_in_a_cell = above(self.atoms[0].paragraph, "tc") is not None
        old = self.text[len(self.label) :]
        return markup.units_of(new, kinds_after(old, self._kinds, new, is_in_a_cell=is_in_a_cell))

    def cells(self) -> list["Line"]:
        return [Line(self._places, self.start + a, self.start + b) for a, b in cells_in(self.text)]

    def split(self, divider: str) -> list["Line"]:
        """Without the blank ones."""
        found, at = [], self.start
        for text in self.text.split(divider):
            if text.strip():
                found.append(Line(self._places, at, at + len(text)))
            at += len(text) + len(divider)
        return found


Pair = tuple[int | None, int | None]


def _likeliest(old: range, new: range, score: Callable[[int, int], float]) -> list[Pair]:
    if len(old) * len(new) > _MOST_PAIRS:
        raise Refused("That changes too many lines at once. Change at most 200 in one edit.")
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + score(old[i], new[j]))
    pairs, i, j = list[Pair](), 0, 0
    while i < len(old) or j < len(new):
        has_both = i < len(old) and j < len(new)
        if has_both and (worth := score(old[i], new[j])) > 0 and best[i][j] == best[i + 1][j + 1] + worth:
            pairs.append((old[i], new[j]))
        elif j == len(new) or (has_both and best[i][j] == best[i + 1][j]):
            pairs.append((old[i], None))
        else:
            pairs.append((None, new[j]))
        i, j = i + (pairs[-1][0] is not None), j + (pairs[-1][1] is not None)
    return pairs


def paired(old: Sequence[Line], new: Sequence[str]) -> Iterator[Pair]:
    """Which new line each old one becomes, by their numbers, in order. One without a partner goes, or is new."""

    def score(i: int, j: int) -> float:
        label = old[i].label_in(new[j])
        words = old[i].text[len(old[i].label) :]
        is_relabelled = label is None and new[j].endswith(f" {words}")
        likeness = 100 if is_relabelled else fuzz.ratio(words, new[j][len(label or "") :])
        is_akin = label is not None and old[i].is_a_row == is_a_row(new[j])
        if not old[i].label and bool(TYPED_LABEL.match(new[j])) != bool(TYPED_LABEL.match(old[i].text)):
            is_akin = False
        return 1 + likeness**2 if is_akin or likeness > 60 else -1

    if len(old) == len(new) == 1:
        yield 0, 0
        return
    i = j = 0
    for a, b, c, d in diff.changes([line.text for line in old], new):
        yield from zip(range(i, a), range(j, c), strict=True)
        yield from _likeliest(range(a, b), range(c, d), score)
        i, j = b, d
    yield from zip(range(i, len(old)), range(j, len(new)), strict=True)
