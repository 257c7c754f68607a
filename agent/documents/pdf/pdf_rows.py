"""Brings together the cells of a row that has no rules, in whatever order the file draws them."""

import bisect
import functools
import itertools

from agent.documents.pdf.pdf_boxes import Box, area, inset, shared
from agent.documents.pdf.pdf_text import MOST_WRAPPED, Line

_MOST_BACK = 80  # lines
_FEW_WORDS, _SHORT = 3, 9  # the second in a line's heights
_PROSE_WORDS = 5  # in a line
_APART = 6  # points between two shapes
_LEVEL = 0.25  # of a line's height


def _is_short(line: Line) -> bool:
    return all(
        len(piece.text.split()) <= _FEW_WORDS and piece.right - piece.left < _SHORT * line.height
        for piece in line.pieces
    )


def _share_a_column(line: Line, other: Line) -> bool:
    return any(a.left < b.right and b.left < a.right for a in line.pieces for b in other.pieces)


def _loose(lines: list[Line]) -> set[Line]:
    """Those that are no part of a paragraph, which has a long line, or of a table of their own."""
    blocks = [[lines[0]]]
    for above, line in itertools.pairwise(lines):
        if 0 < above.base - line.base < 2 * line.height and _share_a_column(above, line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    short = (block for block in blocks if all(_is_short(line) and not line.cells for line in block))
    return {line for block in short if sum(one.is_a_row for one in block) < 3 for line in block}


def _are_cells(shape: Box, other: Box) -> bool:
    """Whether they touch side by side, as the shaded cells of a row do."""
    gap = min(abs(shape[2] - other[0]), abs(other[2] - shape[0]))
    return gap < _APART and abs(shape[1] - other[1]) < 1 and abs(shape[3] - other[3]) < 1


class _Layout:
    """What keeps two lines apart although they stand level."""

    def __init__(self, lines: list[Line], shapes: tuple[Box, ...]) -> None:
        pieces = (line.pieces[0] for line in lines if len(line.pieces) == 1 and not line.cells)
        self._prose = [piece for piece in pieces if len(piece.text.split()) > _PROSE_WORDS and piece.text[0].islower()]
        self._shapes, self._shape_of = sorted(shapes, key=area), functools.cache(self._smallest_around)
        self._with_figures = {self._shape_of(line) for line in lines if shapes and line.has_figures}

    def _smallest_around(self, line: Line) -> Box | None:
        left, right = line.pieces[0].left + 1, line.pieces[-1].right - 1
        shape = next((s for s in self._shapes if s[0] < left and right < s[2] and s[1] < line.base < s[3]), None)
        return None if shape and any(_are_cells(shape, other) for other in self._shapes) else shape

    def are_in_two_shapes(self, one: Line, other: Line) -> bool:
        """As in a flowchart. Figures may have a box of their own, beside that of their labels."""
        first, second = self._shape_of(one), self._shape_of(other)
        if not (first and second) or self._with_figures & {first, second}:
            return False
        return not area(shared(inset(first, -_APART), second))

    def _are_in_two_columns(self, one: Line, other: Line) -> bool:
        end, start = one.pieces[-1].right, other.pieces[0].left
        before = [piece.right for piece in self._prose if piece.left < end and piece.right < start]
        gutter = max([*before, end])
        return len(before) > 2 and sum(gutter < piece.left <= start + 1 for piece in self._prose) > 2

    def parts(self, one: Line, other: Line) -> bool:
        return self.are_in_two_shapes(one, other) or self._are_in_two_columns(one, other)


def _with_strays(lines: list[Line], layout: _Layout) -> list[Line]:
    """A file may give a figure after the wrapped cell beside it, or all values after all labels. They join them."""
    rows, loose = list[Line](), _loose(lines)
    for line in lines:
        is_the_rest = line.is_a_row and line.has_figures and not line.cells
        earlier = (
            rows[-_MOST_BACK:] if line in loose else [r for r in rows[-MOST_WRAPPED:] if is_the_rest and not r.is_a_row]
        )
        near = (row for row in earlier if abs(row.base - line.base) < (0.7 if line in loose else _LEVEL) * line.height)
        row = min(
            (r for r in near if not r.cells and not _share_a_column(r, line)),
            key=lambda r: abs(r.base - line.base),
            default=None,
        )
        if (
            row
            and (_is_short(row) or (line.has_figures and row in rows[-MOST_WRAPPED:]))
            and not layout.parts(row, line)
        ):
            row.pieces = sorted([*row.pieces, *line.pieces], key=lambda piece: piece.left)
        else:
            rows.append(line)
    return rows


def from_the_top(table: list[Line]) -> list[Line]:
    """A file may finish each wrapped cell before it begins the next."""
    rows: list[Line] = []
    for line in sorted(table, key=lambda line: -round(line.base)):
        if rows and abs(rows[-1].base - line.base) < _LEVEL * line.height and not _share_a_column(rows[-1], line):
            pieces = sorted([*rows[-1].pieces, *line.pieces], key=lambda piece: piece.left)
            rows[-1] = Line(line.base, line.height, pieces, [*rows[-1].beside, *line.beside])
        else:
            rows.append(line)
    return rows


def _strips(lines: list[Line]) -> list[list[Line]]:
    """A new one begins wherever the file goes back up the page."""
    strips = [[lines[0]]]
    for above, line in itertools.pairwise(lines):
        if line.base < above.base - _LEVEL * line.height and not (line.cells or above.cells):
            strips[-1].append(line)
        else:
            strips.append([line])
    return strips


def _level_pairs(rows: list[Line], strip: list[Line]) -> list[tuple[Line, Line]]:
    """Each line with the row that it stands beside, if that holds for nearly all where the two run side by side."""
    rising, pairs = sorted(rows, key=lambda row: row.base), []
    bases = [row.base for row in rising]
    for line in strip:
        at = bisect.bisect(bases, line.base - _LEVEL * line.height)
        if at < len(bases) and bases[at] < line.base + _LEVEL * line.height and not _share_a_column(rising[at], line):
            pairs.append((rising[at], line))
    top, bottom = min(bases[-1], strip[0].base) + 1, max(bases[0], strip[-1].base) - 1
    fewer = min(sum(bottom < line.base < top for line in side) for side in (rows, strip))
    return pairs if len(pairs) >= max(3, 0.9 * fewer) else []


def _is_prose(lines: list[Line]) -> bool:
    """Its lines are long, and run on from one to the next."""
    texts = [max((piece.text for piece in line.pieces), key=len) for line in lines]
    words = sum(len(text.split()) + sum(letter > "\u2e80" for letter in text) / 2 for text in texts)
    run_on = sum(text[0].islower() or not any(map(str.isupper, text)) for text in texts)
    return words > _PROSE_WORDS * len(texts) and run_on > len(texts) / 3


def _are_entries(lines: list[Line]) -> bool:
    """Each begins anew, with no bullet."""
    return all(len(line.pieces) == 1 and line.pieces[0].text[0].isupper() for line in lines)


def _is_a_table(group: list[list[Line]], sides: list[list[Line]]) -> bool:
    """`sides` has the lines of each strip that stand level with another's. Two whole tables stay two."""
    whole = sum(sum(line.is_a_row for line in side) > len(side) / 2 for side in sides)
    entries = ([line for line in side if _is_short(line) and not line.pieces[0].text[0].islower()] for side in sides)
    has_short = any(len(short) >= 0.8 * len(side) for short, side in zip(entries, sides, strict=True))
    prose = sum(map(_is_prose, sides))
    return len(group) > 1 and whole < 2 and has_short and (not prose or len(sides) - prose > max(prose, 1))


def _across(group: list[list[Line]], joins: list[list[tuple[Line, Line]]]) -> list[Line]:
    sides = [[row for row, _ in joins[0]], *([line for _, line in pairs] for pairs in joins)] if joins else []
    lines = [line for strip in group for line in strip]
    if not _is_a_table(group, sides):
        if sides and all(_are_entries(side) and len(side) > 3 for side in sides):
            sides[0][0].may_be_a_cell = True
        return lines
    for row, line in itertools.chain(*joins):
        row.pieces, line.pieces = sorted([*row.pieces, *line.pieces], key=lambda piece: piece.left), []
    return sorted((line for line in lines if line.pieces), key=lambda line: -line.base)


def in_rows(lines: list[Line], shapes: tuple[Box, ...]) -> list[Line]:
    """A table may be drawn a column at a time. Strips that stand level, line for line, are then read across."""
    layout = _Layout(lines, shapes)
    done, rows, group, joins = list[Line](), list[Line](), list[list[Line]](), list[list[tuple[Line, Line]]]()
    for strip in _strips(lines) if lines else ():
        pairs = _level_pairs(rows, strip) if rows else []
        if pairs := [] if all(layout.are_in_two_shapes(*pair) for pair in pairs) else pairs:
            joins.append(pairs)
        else:
            done += _across(group, joins)
            rows, group, joins = [], [], []
        group.append(strip)
        joined = {line for _, line in pairs}
        rows += [line for line in strip if line not in joined and not line.cells]
    return _with_strays([*done, *_across(group, joins)], layout) if lines else []
