"""Parts the cells that a spreadsheet prints so close together that they read as one.

Each cell is drawn by itself, which leaves a seam. A seam parts two cells if the rows around it are parted there too.
"""

import itertools
from collections.abc import Iterator

from agent.documents.pdf.pdf_text import Line, Piece, Seam

_NEAR_ROWS = 4  # on either side
_FEW_WORDS = 3
_SLACK = 0.5  # points


def _is_parted_at(row: Line, seam: Seam) -> bool | None:
    """False if a cell runs across the seam, and None if the row tells nothing."""
    for piece in row.pieces:
        if piece.left < seam.left and seam.right + _SLACK < piece.right:
            if any(other.left - _SLACK < seam.right and seam.left < other.right + _SLACK for other in piece.seams):
                return True
            return False if piece.right - seam.right > row.height else None  # a cell that is cut short juts out
    return True if row.pieces[0].left < seam.left and seam.right < row.pieces[-1].right else None


def _is_an_edge(seam: Seam, rows: list[Line]) -> bool:
    votes = [_is_parted_at(row, seam) for row in rows]
    return votes.count(True) > 1 + 3 * votes.count(False)


def _cells(piece: Piece) -> Iterator[Piece]:
    seams = [Seam(0, piece.left, piece.left), *piece.seams, Seam(len(piece.text), piece.right, piece.right)]
    return (Piece(piece.text[a.at : b.at].strip(), a.right, b.left) for a, b in itertools.pairwise(seams))


def parted(lines: list[Line]) -> list[Line]:
    """A line is parted at all its seams or at none, since in prose a few may line up by chance."""
    tight = []
    for index, line in enumerate(lines):
        if seams := [seam for piece in line.pieces for seam in piece.seams]:
            near = lines[max(index - _NEAR_ROWS, 0) : index + _NEAR_ROWS + 1]
            rows = [r for r in near if r.is_a_row and 0 < abs(r.base - line.base) < 2 * _NEAR_ROWS * line.height]
            is_a_table = sum(any(c.is_a_figure for p in row.pieces for c in _cells(p)) for row in rows) > len(rows) / 2
            is_short = all(len(cell.text.split()) <= _FEW_WORDS for cell in _cells(line.pieces[0]))
            if is_a_table and (line.is_a_row or is_short) and all(_is_an_edge(seam, rows) for seam in seams):
                tight.append(line)
    for line in tight:
        line.pieces = [cell for piece in line.pieces for cell in _cells(piece)]
    return lines
