"""A PDF page's lines, from where its characters stand: powers are marked, and a table's cells keep their columns."""

import ctypes
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pypdfium2 import raw

from agent.documents import marks, tables

_HYPHEN = "\x02"  # PDFium's, for one at the end of a line
_CELL_GAP = 0.8  # of a line's height
_MOST_WRAPPED = 4  # lines of one cell in a row, inside a table
_LEADER_DOTS = 5
_LIST_LABEL = re.compile(r"\W|\(?\w{1,3}[.)]|[\d.]+\.\d*")
_STRUCK = marks.opening("Struck out")

Stroke = tuple[float, float, float]  # a level line: its ends, and its height on the page


@dataclass
class Piece:
    """Words with no wide gap between them."""

    text: str
    left: float
    right: float


@dataclass
class Line:
    base: float
    height: float
    pieces: list[Piece]
    beside: list[str] = field(default_factory=list)  # notes and fields

    @property
    def is_a_row(self) -> bool:
        return len(self.pieces) > 2 or (len(self.pieces) == 2 and not _LIST_LABEL.fullmatch(self.pieces[0].text))


class _Glyph(NamedTuple):
    text: str
    before: str  # nothing, a space or a line's end
    left: float
    right: float
    base: float
    height: float


def _glyphs(page: Any, count: int) -> Iterator[_Glyph]:
    """Measured along the direction in which most of the page is written."""
    angles = sorted(round(raw.FPDFText_GetCharAngle(page, count * n // 9) / (math.pi / 2)) % 4 for n in range(9))
    quarter, before = angles[4], ""
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    for index in range(count):
        code = raw.FPDFText_GetUnicode(page, index)
        text = chr(code) if 0 < code < 0x110000 else "\ufffd"
        if text.isspace():
            before = "\n" if text in "\r\n" else before or " "
            continue
        raw.FPDFText_GetLooseCharBox(page, index, box)
        raw.FPDFText_GetCharOrigin(page, index, x, y)
        if quarter % 2:
            along, base, height = (box.bottom, box.top), x.value, box.right - box.left
        else:
            along, base, height = (box.left, box.right), y.value, box.top - box.bottom
        left, right = along if quarter in (0, 3) else (-along[1], -along[0])
        yield _Glyph("-" if text == _HYPHEN else text, before, left, right, base if quarter < 2 else -base, height)
        before = "\n" if text == _HYPHEN else ""


def _without_leaders(glyphs: Iterator[_Glyph]) -> Iterator[_Glyph]:
    """A row of dots from a name to its figure is a gap."""
    before = ""
    for are_dots, alike in itertools.groupby(glyphs, lambda glyph: glyph.text == "."):
        first, *rest = alike
        if are_dots and len(rest) >= _LEADER_DOTS:
            before = "\n" if first.before == "\n" else " "
        else:
            yield from (first._replace(before=first.before or before) if before else first, *rest)
            before = ""


def _struck_out(glyphs: list[_Glyph], strokes: list[Stroke]) -> list[_Glyph]:
    """That is how a redline shows its deletions. A chart's line through a label goes on beyond it."""
    by_base = defaultdict[int, list[int]](list)
    for index, glyph in enumerate(glyphs if strokes else ()):
        by_base[int(glyph.base)].append(index)
    for left, right, level in strokes:
        near = (index for base in range(int(level) - 15, int(level) + 1) for index in by_base.get(base, ()))
        crossed = {
            index: glyph
            for index in near
            if left < ((glyph := glyphs[index]).left + glyph.right) / 2 < right
            and 0.15 * glyph.height < level - glyph.base < 0.4 * glyph.height
        }
        if sum(glyph.right - glyph.left for glyph in crossed.values()) > 0.65 * (right - left):
            for index, glyph in crossed.items():
                if glyph.text.isalnum() or len(crossed) > 1:
                    glyphs[index] = glyph._replace(text=_STRUCK + glyph.text.removeprefix(_STRUCK)[0] + marks.CLOSE)
    return glyphs


def lines_of(page: Any, count: int, strokes: list[Stroke]) -> list[Line]:
    """In the order of the file, which keeps columns of prose apart."""
    lines: list[Line] = []
    for glyph in _struck_out(list(_without_leaders(_glyphs(page, count))), strokes) if count else ():
        piece = Piece(glyph.text, glyph.left, glyph.right)
        if not lines:
            lines.append(Line(glyph.base, glyph.height, [piece]))
            continue
        line, last = lines[-1], lines[-1].pieces[-1]
        height = line.height or 1
        gap, rise = (glyph.left - last.right) / height, (glyph.base - line.base) / height
        is_small = glyph.height < line.height * 0.9 and -0.6 < gap < 0.3
        if is_small and (0.15 < rise < 0.7 or -0.4 < rise < -0.08):
            last.text += marks.shifted(glyph.text, rise)
        elif (abs(rise) > 0.4 and (glyph.before or gap < -2)) or (glyph.before == "\n" and gap < -0.3):
            lines.append(Line(glyph.base, glyph.height, [piece]))
            continue
        else:
            line.base, line.height = glyph.base, glyph.height or line.height
            if gap > _CELL_GAP and glyph.before:
                line.pieces.append(piece)
                continue
            last.text += (" " if glyph.before == " " or (glyph.before and gap > 0.1) else "") + glyph.text
        last.left, last.right = min(last.left, glyph.left), max(last.right, glyph.right)
    return lines


def _overlapping(columns: list[Piece], piece: Piece) -> list[int]:
    return [n for n, column in enumerate(columns) if column.left <= piece.right and piece.left <= column.right]


def _columns(lines: list[Line]) -> list[Piece]:
    """Narrow pieces make them, so that a heading over two does not join them."""
    columns: list[Piece] = []
    for piece in sorted((p for line in lines if line.is_a_row for p in line.pieces), key=lambda p: p.right - p.left):
        if not (found := _overlapping(columns, piece)):
            columns.append(Piece("", piece.left, piece.right))
        elif len(found) == 1:
            column = columns[found[0]]
            column.left, column.right = min(column.left, piece.left), max(column.right, piece.right)
    return sorted(columns, key=lambda column: column.left)


def _row(line: Line, columns: list[Piece]) -> str:
    cells = [""] * len(columns)
    for piece in line.pieces:
        place = next(iter(_overlapping(columns, piece)), None)
        if place is None:
            place = min(range(len(columns)), key=lambda n: abs(columns[n].left - piece.left))
        cells[place] = f"{cells[place]} {piece.text}".lstrip()
    return tables.row_of(cells)


def _table_at(lines: list[Line], start: int) -> list[Line]:
    """A wrapped cell has lines of one piece. Prose, which crosses the columns, ends the table."""
    end = start + 1
    for index in range(start + 1, len(lines)):
        line, above = lines[index], lines[index - 1]
        is_far = abs(above.base - line.base) > 4 * max(line.height, above.height)
        crosses = not line.is_a_row and len(_overlapping(lines[end - 1].pieces, line.pieces[-1])) > 1
        if is_far or crosses or index - end > _MOST_WRAPPED:
            break
        if line.is_a_row:
            end = index + 1
    columns = _columns(lines[start:end])
    filled = Counter(
        n for line in lines[start:end] for piece in line.pieces[1:] for n in _overlapping(columns, piece)[:1]
    )
    if end == start + 1 or max(filled.values(), default=0) < 2:  # wide gaps in prose do not line up
        return []
    first_column_ends = columns[0].right
    while end < len(lines) and lines[end].pieces[0].left > first_column_ends:  # such as a total that stands alone
        if not 0 < lines[end - 1].base - lines[end].base < 2.5 * lines[end].height:
            break
        end += 1
    return lines[start:end]


def written(lines: list[Line]) -> str:
    out: list[str] = []
    at = 0
    while at < len(lines):
        table = _table_at(lines, at) if lines[at].is_a_row else []
        columns = _columns(table)
        for line in table or [lines[at]]:
            out += [_row(line, columns) if len(columns) > 1 else " ".join(p.text for p in line.pieces), *line.beside]
            at += 1
    text = "\n".join(out).replace(f"{marks.CLOSE} {_STRUCK}", " ")
    # Where PDFium counts in UTF-16, a character may come as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
