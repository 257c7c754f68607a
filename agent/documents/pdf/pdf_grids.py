"""A PDF's ruled tables. The rules say which cell a word is in, however it is aligned and whenever it is drawn."""

import bisect
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agent.documents import tables
from agent.documents.pdf.pdf_paths import Drawn, Rule
from agent.documents.pdf.pdf_text import Line, Piece

_NEAR = 3  # in points: rules this close meet, or are one double rule
_HEADING_ROWS = 3
_YEAR = re.compile(r"\D*(19|20)\d\d\D*|Q\d")
_MOST_CROSSINGS = 200_000  # more is a map or a chart


class _Word(NamedTuple):
    piece: Piece
    line: Line


class _Cell(NamedTuple):
    """By the numbers of the rules around it."""

    top: int
    bottom: int
    left: int
    right: int


_Record = dict[_Cell, list[_Word]]


def _joined(rules: list[Rule]) -> list[Rule]:
    """A rule is often drawn a cell at a time."""
    in_line: list[list[Rule]] = []
    for rule in sorted(rules, key=lambda rule: rule.at):
        if in_line and rule.at - in_line[-1][0].at < _NEAR:
            in_line[-1].append(rule)
        else:
            in_line.append([rule])
    joined: list[Rule] = []
    for alike in in_line:
        at = alike[len(alike) // 2].at
        for start, end, _ in sorted(alike):
            if joined and joined[-1].at == at and start < joined[-1].end + _NEAR:
                joined[-1] = Rule(joined[-1].start, max(joined[-1].end, end), at)
            else:
                joined.append(Rule(start, end, at))
    return joined


def _nets(level: list[Rule], upright: list[Rule]) -> list[tuple[set[Rule], set[Rule]]]:
    """Each set of level and upright rules that touch one another."""
    nets: list[tuple[set[Rule], set[Rule]]] = []
    for rule in level if len(level) * len(upright) < _MOST_CROSSINGS else ():
        crossed = {
            post
            for post in upright
            if rule.start - _NEAR < post.at < rule.end + _NEAR and post.start - _NEAR < rule.at < post.end + _NEAR
        }
        if crossed:
            met = [net for net in nets if not crossed.isdisjoint(net[1])]
            nets = [net for net in nets if crossed.isdisjoint(net[1])]
            nets.append(({rule}.union(*(net[0] for net in met)), crossed.union(*(net[1] for net in met))))
    return nets


class _Axis:
    """The places of the rules that run one way. A table without a frame ends where the other rules do."""

    def __init__(self, rules: Iterable[Rule], others: set[Rule]) -> None:
        self._rules = defaultdict[float, list[Rule]](list)
        for rule in rules:
            self._rules[rule.at].append(rule)
        first, last = min(rule.start for rule in others), max(rule.end for rule in others)
        inner = sorted(self._rules)
        self.places = [first] * (first < inner[0] - _NEAR) + inner + [last] * (last > inner[-1] + _NEAR)

    def holds(self, at: float) -> bool:
        return self.places[0] < at < self.places[-1]

    def step(self, at: float) -> int:
        return bisect.bisect_left(self.places, at) - 1

    def around(self, at: float, along: float) -> tuple[int, int]:
        """The numbers of the nearest rules on either side that reach so far along."""

        def reaches(number: int) -> bool:
            return any(rule.start <= along <= rule.end for rule in self._rules[self.places[number]])

        step, last = self.step(at), len(self.places) - 1
        return next(filter(reaches, range(step, 0, -1)), 0), next(filter(reaches, range(step + 1, last)), last)


def _middle(word: _Word) -> tuple[float, float]:
    """Down the page counts upward, so that rows are numbered from the top."""
    return (word.piece.left + word.piece.right) / 2, -word.line.base - word.line.height / 4


def _by_line(words: Iterable[_Word]) -> list[list[_Word]]:
    lines: list[list[_Word]] = []
    for word in sorted(words, key=lambda word: -word.line.base):
        if lines and lines[-1][0].line.base - word.line.base < 0.4 * word.line.height:
            lines[-1].append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda word: word.piece.left) for line in lines]


def _text(words: Iterable[_Word]) -> str:
    """A figure keeps its own line, or two would read as one."""
    lines = [Piece(" ".join(word.piece.text for word in line), 0, 0) for line in _by_line(words)]
    joints = ("\n" if a.text[-1].isdigit() and b.text[0].isdigit() else " " for a, b in itertools.pairwise(lines))
    return "".join(joint + line.text for joint, line in zip(["", *joints], lines, strict=False))


def _may_be_a_heading(word: _Word) -> bool:
    return bool(_YEAR.fullmatch(word.piece.text)) or not word.piece.is_a_figure


def _is_a_list(words: list[_Word], width: float) -> bool:
    """Whether a line ends where the next word would have fitted, which a wrapped text's never does."""
    for above, below in itertools.pairwise(_by_line(words)):
        first = below[0].piece
        word = (first.right - first.left) * (len(first.text.partition(" ")[0]) + 1) / len(first.text)
        if above[-1].piece.right - above[0].piece.left + word < width - 1.5 * below[0].line.height:
            return True
    return False


class _Grid:
    def __init__(self, level: set[Rule], upright: set[Rule], lines: list[Line]) -> None:
        level = {Rule(start, end, -at) for start, end, at in level}
        upright = {Rule(-end, -start, at) for start, end, at in upright}
        self._across, self._down = _Axis(upright, level), _Axis(level, upright)
        self.cells = defaultdict[_Cell, list[_Word]](list)
        near = (line for line in lines if not line.cells and self._down.holds(-line.base - line.height / 4))
        for word in (_Word(piece, line) for line in near for piece in line.pieces):
            x, y = _middle(word)
            x = x if word.piece.is_a_figure else min(x, word.piece.left + word.line.height)  # it may run over its rule
            if self._across.holds(x):
                self.cells[_Cell(*self._down.around(y, x), *self._across.around(x, y))].append(word)
        for cell in [cell for cell in self.cells if cell.right > cell.left + 1]:
            if any(len(line) > 1 for line in _by_line(self.cells[cell])) and self._fits(self.cells[cell]):
                self._take_apart(cell.top, cell.bottom, self.cells.pop(cell))
        top = self._down.places[0]
        over = [_Word(p, line) for line in lines if 0 < top + line.base < 1.5 * line.height for p in line.pieces]
        if [len(line) > 1 for line in _by_line(over)] == [True] and self._fits(over) and not over[0].line.cells:
            self._take_apart(-1, 0, over)

    def _fits(self, words: list[_Word]) -> bool:
        """Whether each stands within a column of its own, though no rules part them, as in a row of headings."""
        steps = [
            [(self._across.step(w.piece.left + 1), self._across.step(w.piece.right - 1)) for w in line]
            for line in _by_line(words)
        ]
        inside = range(len(self._across.places) - 1)
        return all(len(set(line)) == len(line) and all(a == b and a in inside for a, b in line) for line in steps)

    def _take_apart(self, top: int, bottom: int, words: list[_Word]) -> None:
        for word in words:
            step = self._across.step(_middle(word)[0])
            self.cells[_Cell(top, bottom, step, step + 1)].append(word)

    @property
    def is_a_table(self) -> bool:
        """Not a chart, a frame around columns of prose, or a table whose rules part only some of its columns."""
        lines = [line for words in self.cells.values() for line in _by_line(words)]
        parted = [
            line for line in lines if sum(len(word.piece.text) > 1 or word.piece.is_a_figure for word in line) > 1
        ]
        tops = [cell.top for cell in self.cells]
        if len(tops) < len(set(tops)) + 2 or len(parted) > 0.1 * len(lines):
            return False
        if any(sum(word.piece.is_a_figure for word in line) > 1 for line in parted):
            return False
        taken = [(y, x) for cell in self.cells for y in range(*cell[:2]) for x in range(*cell[2:])]
        alone = sum(count == 1 for count in Counter(tops).values())
        if len(set(taken)) < len(taken) or alone > 0.6 * len(set(tops)):  # the boxes and arrows of a diagram
            return False
        return len(set(tops)) > 2 or any(word.piece.is_a_figure for line in lines for word in line)

    def _banded(self) -> dict[int, _Record]:
        """By the rule above them. A tall cell that has an entry beside each row is not one merged cell."""
        bands = defaultdict[int, _Record](dict)
        for cell, words in self.cells.items():
            steps = [self._down.step(_middle(word)[1]) for word in words]
            figures = {step for step, word in zip(steps, words, strict=True) if word.piece.is_a_figure}
            if len(figures) > 1 or (len(set(steps)) > 1 and _is_a_list(words, self._width(cell))):
                for step, word in zip(steps, words, strict=True):
                    bands[step].setdefault(cell._replace(top=step, bottom=step + 1), []).append(word)
            else:
                bands[cell.top][cell] = words
        return dict(sorted(bands.items()))

    def _width(self, cell: _Cell) -> float:
        return self._across.places[cell.right] - self._across.places[cell.left]

    def _has_several_rows(self, band: _Record) -> bool:
        """As where there are no rules between the rows."""
        tall = {cell: words for cell, words in band.items() if len(words) > 1}
        if len(band) > 1 and any(sum(word.piece.is_a_figure for word in words) > 1 for words in tall.values()):
            return True
        lists = sum(_is_a_list(words, self._width(cell)) for cell, words in tall.items())
        return lists > 1 or (len(self._down.places) < 4 and sum(len(words) > 2 for words in tall.values()) > 1)

    def _records(self, band: _Record) -> list[_Record]:
        """A label that stands halfway down several rows is for all of them."""
        if not self._has_several_rows(band):
            return [band]
        first = min(band, key=lambda cell: cell.left)
        bases, others = ([w.line.base for cell in band if (cell == first) == own for w in band[cell]] for own in (1, 0))
        margins = max(others) - max(bases), min(bases) - min(others)
        is_shared = min(margins) > _NEAR > abs(margins[0] - margins[1]) and len(bases) < 3
        cell_of = {id(word): cell for cell, words in band.items() for word in words}
        records: list[_Record] = []
        for line in _by_line(word for cell in band if not (is_shared and cell == first) for word in band[cell]):
            records.append({})
            for word in line:
                cell = cell_of[id(word)]
                records[-1].setdefault(cell._replace(bottom=cell.top), []).append(word)
        if is_shared:
            records[0][first] = band[first]
        return records

    def _column(self, cell: _Cell, words: list[_Word], starts: list[int]) -> int:
        """In a row that lacks some rules, a figure belongs to the column that it stands in."""
        if len(words) > 1 or _may_be_a_heading(words[0]):
            return cell.left
        step = self._across.step(_middle(words[0])[0])
        return max(start for start in starts if start <= max(step, cell.left))

    def _starts(self, cells: list[_Cell]) -> list[int]:
        """The rules at which the columns begin. A wide one counts even if it is empty."""
        last = len(self._across.places) - 1
        filled = {n for cell in cells if (cell.left, cell.right) != (0, last) for n in range(cell.left, cell.right)}
        empty = {n for n in range(last) if n not in filled and self._width(_Cell(0, 0, n, n + 1)) > 4 * _NEAR}
        return sorted({cell.left for cell in cells} | empty)

    def rows(self) -> Iterator[Line]:
        """A tall cell is named again in each of its rows, and a wide heading over each of its columns."""
        bands, whole = self._banded(), (0, len(self._across.places) - 1)
        starts = self._starts([cell for band in bands.values() for cell in band])
        above: dict[_Cell, str] = {}
        for number, (top, record) in enumerate((t, r) for t, band in bands.items() for r in self._records(band)):
            above = {cell: mark for cell, mark in above.items() if cell.bottom > top}
            words = sorted((word for words in record.values() for word in words), key=lambda word: word.piece.left)
            is_a_heading = number < _HEADING_ROWS and all(map(_may_be_a_heading, words))
            places, texts = {cell.left: mark for cell, mark in above.items()}, defaultdict[int, list[str]](list)
            for cell, own in record.items():
                texts[self._column(cell, own, starts)].append(text := _text(own))
                above[cell] = tables.merged(text)
                if is_a_heading:
                    places |= dict.fromkeys(range(cell.left, cell.right), tables.merged(text))
            places |= {start: " ".join(parts) for start, parts in texts.items()}
            is_a_title = [(cell.left, cell.right) for cell in record] == [whole] and [*texts] == [0]
            row = [places[0]] if is_a_title else [places.get(start, "") for start in starts]
            first, lowest = max((w.line for w in words), key=lambda line: line.base), min(w.line.base for w in words)
            yield Line(first.base, first.height, [word.piece for word in words], cells=row, depth=first.base - lowest)


def with_tables(lines: list[Line], drawn: Drawn) -> list[Line]:
    """Each table's rows stand where the first of its words stood."""
    nets = _nets(_joined(drawn.level), _joined(drawn.upright))
    for level, upright in sorted(nets, key=lambda net: max(rule.end - rule.start for rule in net[0])):
        if len(level) + len(upright) < 4 or not (grid := _Grid(level, upright, lines)).is_a_table:
            continue
        rows = list(grid.rows())
        taken = {id(piece) for row in rows for piece in row.pieces}
        at = next(n for n, line in enumerate(lines) if any(id(piece) in taken for piece in line.pieces))
        for line in lines:
            line.pieces = [piece for piece in line.pieces if id(piece) not in taken]
        lines = [line for line in (*lines[:at], *rows, *lines[at:]) if line.pieces]
    return lines
