"""A PDF page's lines, from where its characters stand: with powers and strokes marked, and gaps kept."""

import bisect
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from agent.documents import marks
from agent.documents.pdf.pdf_boxes import turned
from agent.documents.pdf.pdf_glyphs import EDGE, SLANTED, Glyph, is_plain
from agent.documents.pdf.pdf_paths import Drawn, Rule

_CELL_GAP = 0.8  # of a line's height
_SPREAD_GAP = 2.5  # Chinese and Japanese spread a word's characters to fill its cell
MOST_WRAPPED = 12  # lines of one cell
_LABEL_CHARS = 50
_FIGURE = re.compile(r"[(+−-]?\D{0,4}\d[\d\s.,'/:-]*\D{0,4}")  # or a date
_LIST_LABEL = re.compile(r"\W|\(?\w{1,3}[.)]|[\d.]+\.\d*")


class Seam(NamedTuple):
    """A narrow gap between two strings that are drawn one by one."""

    at: int  # in its piece's text
    left: float
    right: float


@dataclass
class Piece:
    """Words with no wide gap between them."""

    text: str
    left: float
    right: float
    seams: list[Seam] = field(default_factory=list)

    @property
    def is_a_figure(self) -> bool:
        return bool(_FIGURE.fullmatch(self.text))


@dataclass(eq=False)
class Line:
    base: float
    height: float
    pieces: list[Piece]
    beside: list[str] = field(default_factory=list)  # notes and fields
    cells: list[str] = field(default_factory=list)  # if it is a row of a ruled table
    depth: float = 0  # from such a row's first line to its last
    may_be_a_cell: bool = False  # it stands level with another line, and they may or may not be one row

    @property
    def has_figures(self) -> bool:
        return any(piece.is_a_figure for piece in self.pieces)

    @property
    def is_a_row(self) -> bool:
        if len(self.pieces) != 2:
            return len(self.pieces) > 2
        return not _LIST_LABEL.fullmatch(self.pieces[0].text) or self.pieces[1].is_a_figure


def _struck_out(glyphs: list[Glyph], strokes: list[Rule]) -> list[Glyph]:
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
                if (glyph.text.isalnum() or len(crossed) > 1) and not glyph.text.startswith(marks.OPEN):
                    glyphs[index] = glyph._replace(text=marks.marked("Struck out", glyph.text))
    return glyphs


def _is_ruled_off(before: Piece, glyph: Glyph, upright: list[Rule], places: list[float]) -> bool:
    between = upright[bisect.bisect(places, before.right - 1) : bisect.bisect(places, glyph.left + 1)]
    return any(rule.start < glyph.base < rule.end for rule in between)


def _begins_a_line(glyph: Glyph, line: Line, gap: float, rise: float) -> bool:
    last, is_clear = line.pieces[-1], abs(glyph.base - line.base) > 0.8 * max(glyph.height, line.height)
    if abs(rise) > 0.4 and (glyph.before or gap < -2 or (is_clear and is_plain(glyph.text))):
        return True
    if gap > -0.3:
        return False
    return glyph.before == "\n" or (gap < -2 and glyph.right < last.left and all(map(is_plain, last.text + glyph.text)))


def _lines(glyphs: list[Glyph], drawn: Drawn) -> list[Line]:
    """Within one string PDFium sees no gap and no new line, however far its characters stand apart."""
    lines: list[Line] = []
    upright = sorted(drawn.upright, key=lambda rule: rule.at)
    places = [rule.at for rule in upright]
    for glyph in _struck_out(glyphs, drawn.level):
        if not lines:
            lines.append(Line(glyph.base, glyph.height, [Piece(glyph.text, glyph.left, glyph.right)]))
            continue
        line, last = lines[-1], lines[-1].pieces[-1]
        height = line.height or 1
        gap, rise = (glyph.left - last.right) / height, (glyph.base - line.base) / height
        is_small = glyph.height < line.height * 0.9 and -0.6 < gap < 0.3
        if is_small and (0.15 < rise < 0.7 or -0.4 < rise < -0.08):
            last.text += marks.shifted(glyph.text, rise)
        elif _begins_a_line(glyph, line, gap, rise):
            lines.append(Line(glyph.base, glyph.height, [Piece(glyph.text, glyph.left, glyph.right)]))
            continue
        else:
            line.base, line.height = glyph.base, glyph.height or line.height
            if (glyph.before or glyph.is_at_a_seam or (gap > 0.2 and height > 1)) and (
                gap > (_CELL_GAP if glyph.before or is_plain(glyph.text) else _SPREAD_GAP)
                or glyph.before == "\t"
                or (glyph.before == EDGE and len(line.pieces) > 1)
                or _is_ruled_off(last, glyph, upright, places)
            ):
                line.pieces.append(Piece(glyph.text, glyph.left, glyph.right))
                continue
            if glyph.is_at_a_seam:
                last.seams.append(Seam(len(last.text), last.right, glyph.left))
            last.text += (" " if glyph.before in (" ", EDGE) or (glyph.before and gap > 0.1) else "") + glyph.text
        last.left, last.right = min(last.left, glyph.left), max(last.right, glyph.right)
    return lines


def _as_a_glyph(label: Line, quarters: int) -> Glyph:
    (piece,) = label.pieces
    box = piece.left, label.base - label.height / 5, piece.right, label.base + label.height * 0.8
    left, bottom, right, _ = turned(box, quarters)
    return Glyph(piece.text, " ", left, right, bottom, label.height, 0)


def lines_of(glyphs: list[Glyph], drawn: Drawn, main: int) -> dict[int, list[Line]]:
    """By their direction, the main one first, and in the order of the file, which keeps columns of prose apart.

    A short label that is turned, such as a narrow column's heading, keeps its place among the main lines.
    """
    ways: dict[int, list[Glyph]] = {main: []}
    slanted: list[str] = []  # such as a watermark
    for turn, alike in itertools.groupby(glyphs, lambda glyph: glyph.turn):
        run = list(alike)
        if turn == SLANTED:
            slanted += "".join(glyph.before + glyph.text for glyph in run).replace(EDGE, " ").strip().split("\n")
            continue
        labels = _lines(run, Drawn([], [], has_more=False)) if turn != main else []
        if labels and all(len(line.pieces) == 1 and len(line.pieces[0].text) < _LABEL_CHARS for line in labels):
            ways[main] += [_as_a_glyph(line, main - turn) for line in labels]
        else:
            ways.setdefault(turn, []).extend([run[0]._replace(before=run[0].before or " "), *run[1:]])
    lines = {turn: _lines(way, drawn.turned(turn)) for turn, way in ways.items()}
    return lines | ({SLANTED: [Line(0, 0, [Piece(text, 0, 0)]) for text in slanted]} if slanted else {})
