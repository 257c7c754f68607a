"""A PDF's lines as text, in which each cell of a table keeps its column, from page to page too."""

import itertools
import re
from collections import Counter

from agent.documents import marks, tables
from agent.documents.pdf.pdf_rows import from_the_top
from agent.documents.pdf.pdf_text import MOST_WRAPPED, Line, Piece

Columns = list[Piece]

_HEADING_LINES = 6
# The mark on a word's last letter, where the next word has it too.
_MARKED_TWICE = re.compile(f"(({marks.OPEN}[^{marks.SAYS}]*{marks.SAYS})[^{marks.CLOSE}]*){marks.CLOSE} (?=\\2)")
_TWO_FIGURES = re.compile(r"\d\S* +\S?\d")


def _overlapping(columns: Columns, piece: Piece) -> list[int]:
    return [n for n, column in enumerate(columns) if column.left <= piece.right and piece.left <= column.right]


def _joined(columns: Columns, seconds: set[int]) -> Columns:
    """Each of those numbers joins the column before it."""
    joined: Columns = []
    for number, column in enumerate(columns):
        if number in seconds:
            joined[-1].right = column.right
        else:
            joined.append(column)
    return joined


def _kinds(columns: Columns, rows: list[Line]) -> str:
    """A letter for each column: it has a Heading only, Cells only, or Both."""
    body = next((n for n, row in enumerate(rows[:_HEADING_LINES]) if row.has_figures), 1)
    headed, filled = (
        {n for row in part for p in row.pieces for n in _overlapping(columns, p)} for part in (rows[:body], rows[body:])
    )
    return "".join("C" if n not in headed else "B" if n in filled else "H" for n in range(len(columns)))


def _under_their_headings(columns: Columns, rows: list[Line]) -> Columns:
    """A heading may stand to the left or the right of all its cells. Where those pair off, they are one column."""
    starts = Counter(
        n for row in rows for p in row.pieces for n in _overlapping(columns, p) if p.left > columns[n].left + 1
    )
    # Only cells that are set from the left, as l, can stand to the left of their heading.
    kinds = "".join("l" if kind == "C" and not starts[n] else kind for n, kind in enumerate(_kinds(columns, rows)))
    seconds: set[int] = set()
    for run in re.finditer("[HCl]+", kinds):
        pair = "H[Cl]|lH" if re.fullmatch("(H[Cl]|lH)+", run[0]) else "H[Cl]"
        seconds |= {run.start() + found.end() - 1 for found in re.finditer(pair, run[0])}
    return _joined(columns, seconds)


def _without_halves(columns: Columns, rows: list[Line]) -> Columns:
    """Two that no row fills apart are one, if a figure stands across them, or anything does and they nearly touch."""
    across, apart = set[int](), set[int]()
    touching = {n for n, (a, b) in enumerate(itertools.pairwise(columns), 1) if b.left - a.right < 3}
    for row in rows:
        places = [_overlapping(columns, piece) for piece in row.pieces]
        pairs = ((at[1], piece) for at, piece in zip(places, row.pieces, strict=True) if len(at) == 2)
        across |= {second for second, piece in pairs if piece.is_a_figure or second in touching}
        apart |= {b[0] for a, b in itertools.pairwise(places) if a and b and a[-1] + 1 == b[0]}
    return _joined(columns, across - apart)


def _columns(lines: list[Line]) -> Columns:
    """Narrow pieces make them, so that a heading over two does not join them."""
    columns, rows = Columns(), [line for line in lines if line.is_a_row]
    for piece in sorted((piece for row in rows for piece in row.pieces), key=lambda piece: piece.right - piece.left):
        if not (found := _overlapping(columns, piece)):
            columns.append(Piece("", piece.left, piece.right))
        elif len(found) == 1:
            column = columns[found[0]]
            column.left, column.right = min(column.left, piece.left), max(column.right, piece.right)
    columns = _without_halves(sorted(columns, key=lambda column: column.left), rows)
    return _under_their_headings(columns, rows) if rows and not rows[0].has_figures else columns


def _place(piece: Piece, columns: Columns) -> int:
    """What stands between two columns belongs to the left one, whose heading may be shorter than its cells."""
    return next(iter(_overlapping(columns, piece)), max(sum(column.left < piece.left for column in columns) - 1, 0))


def _goes_on(earlier: Columns, columns: Columns) -> bool:
    """Whether these are some of the earlier table's columns, the others being empty here."""
    places = {_place(column, earlier) for column in columns}
    strays = sum(len(_overlapping(earlier, column)) != 1 for column in columns)
    return 1 < len(places) == len(columns) < len(earlier) and strays <= (len(columns) > 2)


def _row(line: Line, columns: Columns) -> str:
    cells = [""] * len(columns)
    for piece in line.pieces:
        place = _place(piece, columns)
        cells[place] = f"{cells[place]} {piece.text}".lstrip()
    return tables.row_of(cells)


def _table_at(lines: list[Line], start: int) -> list[Line]:
    """A wrapped cell has lines of one piece. Prose, which crosses the columns, ends the table."""
    end = start + 1
    for index in range(start + 1, len(lines)):
        line, above = lines[index], lines[index - 1]
        is_far = abs(above.base - line.base) > 4 * max(line.height, above.height)
        crosses = not line.is_a_row and len(_overlapping(lines[end - 1].pieces, line.pieces[-1])) > 1
        if line.cells or is_far or crosses or index - end > MOST_WRAPPED:
            break
        if line.is_a_row:
            end = index + 1
    columns = _columns(lines[start:end])
    filled = Counter(_place(piece, columns) for line in lines[start:end] for piece in line.pieces[1:])
    if end == start + 1 or max(filled.values(), default=0) < 2:  # wide gaps in prose do not line up
        return []
    while end < len(lines) and lines[end].pieces[0].left > columns[0].right:  # such as a total that stands alone
        if lines[end].cells or not 0 < lines[end - 1].base - lines[end].base < 2.5 * lines[end].height:
            break
        end += 1
    return lines[start:end]


def _is_doubtful(table: list[Line], columns: Columns) -> bool:
    """Whether a figure may have been put in the wrong column, or under the wrong heading."""
    rows = [line for line in table if line.is_a_row]
    with_figures = [row for row in rows if row.has_figures]
    if len(with_figures) < 3 or len(columns) < 3:
        return False
    for row in with_figures:
        places = [_place(piece, columns) for piece in row.pieces if piece.is_a_figure]
        astride = (p for p in row.pieces if p.is_a_figure and len(_overlapping(columns, p)) > 1)
        if len(set(places)) < len(places) or any(_TWO_FIGURES.search(piece.text) for piece in astride):
            return True
    kinds = "" if rows[0].has_figures else _kinds(columns, rows)
    is_sparse = len(columns) > 4 and sum(len(row.pieces) for row in rows) < 0.4 * len(rows) * len(columns)
    return is_sparse or ("H" in kinds and "C" in kinds)


class Writer:
    """For the pages of one document, in order."""

    def __init__(self) -> None:
        self._last: Columns = []

    def _columns_at(self, lines: list[Line], at: int) -> tuple[list[Line], Columns]:
        table = _table_at(lines, at) if lines[at].is_a_row else []
        stretch = table or [lines[at]]
        columns = _columns(stretch)
        if lines[at].has_figures and _goes_on(self._last, columns):  # without figures, it is a new heading
            return stretch, self._last
        if table:
            self._last = columns
        return stretch, columns if table else []

    def written(self, lines: list[Line]) -> tuple[str, bool]:
        """With whether the layout of a table among them is in doubt."""
        out: list[str] = []
        at, is_doubtful = 0, any(line.may_be_a_cell for line in lines)
        while at < len(lines):
            stretch, columns = ([lines[at]], []) if lines[at].cells else self._columns_at(lines, at)
            is_doubtful = is_doubtful or _is_doubtful(stretch, columns)
            for line in from_the_top(stretch):
                if line.cells:
                    out.append(tables.row_of(line.cells) if len(line.cells) > 1 else line.cells[0])
                else:
                    out.append(_row(line, columns) if len(columns) > 1 else " ".join(p.text for p in line.pieces))
                out += line.beside
            at += len(stretch)
        kept = (text for above, text in itertools.pairwise(["", *out]) if not text == above == marks.COVERED)
        return _MARKED_TWICE.sub(rf"\1 {marks.CLOSE}", "\n".join(kept)), is_doubtful
