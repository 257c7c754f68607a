"""A PDF page's characters, each measured along the direction in which it is written. A covered one is never given."""

import ctypes
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import raw

from agent.documents import marks
from agent.documents.pdf.pdf_paths import address_of
from agent.documents.pdf.pdf_unseen import Hidden

_HYPHEN = "\x02"  # PDFium's, for one at the end of a line
_NO_SPACES = {0x0B, 0x0C, 0x1C, 0x1D, 0x1E, 0x1F}  # letters with no known code, which Python takes for spaces
_GUESS = "?"  # a space that PDFium has put in
_LEADER_DOTS = 5
_WORD_GAP = 0.14  # of a line's height
_SEAM_GAP = 0.06
_THOUSANDS_GAP = 0.4  # a narrower one between digits may be inside a number
_SIGN_FONTS = {"symbol": "symbol", "symbolmt": "symbol", "wingdings": "wingdings", "wingdings2": "wingdings 2"}
_TALL = 30  # points
_SKEW = 0.1  # of a quarter turn: a scan may lean so far
SLANTED = 4
EDGE = "\v"  # a space that may be the edge of a column


class Glyph(NamedTuple):
    text: str
    before: str  # nothing, a space, a line's end, a tab for a cell's end, or EDGE
    left: float
    right: float
    base: float
    height: float
    turn: int  # in quarters to the left, or SLANTED
    is_unseen: bool = False
    number: int = 0  # among the page's characters
    is_at_a_seam: bool = False  # it begins a string that is drawn by itself, close after another


def is_plain(text: str) -> bool:
    """Whether it is of a script that runs from the left, with spaces between its words."""
    return text < "\u0590" or "\u1e00" <= text < "\u2e80" or "\U0001d400" <= text < "\U0001d800"


def _in_its_font(page: Any, index: int, code: int) -> str:
    """Word gives the signs of Symbol and Wingdings private codes."""
    raw.FPDFText_GetFontInfo(page, index, name := ctypes.create_string_buffer(200), len(name), None)
    font = re.sub(r"^\w{6}\+|[-,].*| ", "", name.value.decode(errors="replace").lower())
    sign = marks.sign(_SIGN_FONTS.get(font, ""), code)
    return sign if len(sign) == 1 else chr(code)


def _characters(page: Any) -> Iterator[tuple[int, str]]:
    codes = [raw.FPDFText_GetUnicode(page, index) for index in range(raw.FPDFText_CountChars(page))]
    numbered = enumerate(codes)
    for index, code in numbered:
        if 0x20 <= code < 0xD800:
            yield index, chr(code)
        elif code >> 10 == 0x36 and index + 1 < len(codes) and codes[index + 1] >> 10 == 0x37:
            yield index, chr(0x10000 + ((code & 0x3FF) << 10 | next(numbered)[1] & 0x3FF))  # two halves in UTF-16
        elif 0xF020 <= code <= 0xF0FF:
            yield index, _in_its_font(page, index, code)
        else:
            is_known = 0 < code < 0x110000 and code >> 11 != 0x1B and code not in _NO_SPACES
            yield index, chr(code) if is_known else "\ufffd"


def _no_taller_than_its_font(page: Any, index: int, height: float) -> float:
    """Some fonts state a height of many lines."""
    raw.FPDFText_GetMatrix(page, index, matrix := raw.FS_MATRIX())
    size: float = raw.FPDFText_GetFontSize(page, index) * math.hypot(matrix.c, matrix.d)
    return size if 3 < size < height / 3 else height


def _placed(page: Any, hidden: Hidden) -> Iterator[Glyph]:
    box, matrix, x, y = raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    before, turn, across = "", 0, math.inf
    for index, text in _characters(page):
        if index in hidden.repeated:
            continue
        if text.isspace():
            is_a_guess = text == " " and not before and raw.FPDFText_IsGenerated(page, index) == 1
            before = "\n" if text in "\r\n" or before == "\n" else _GUESS if is_a_guess else " "
            continue
        raw.FPDFText_GetLooseCharBox(page, index, box)
        raw.FPDFText_GetCharOrigin(page, index, x, y)
        if (x.value if turn % 2 else y.value) != across:  # it has left the line, so it may run another way
            raw.FPDFText_GetMatrix(page, index, matrix)
            quarters = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
            turn = round(quarters) % 4 if abs(quarters - round(quarters)) < _SKEW else SLANTED
            across = x.value if turn % 2 else y.value
        if turn % 2:
            start, end, height = box.bottom, box.top, box.right - box.left
        else:
            start, end, height = box.left, box.right, box.top - box.bottom
        if height > _TALL:
            height = _no_taller_than_its_font(page, index, height)
        left, right = (start, end) if turn % 4 < 2 else (-end, -start)
        shown = marks.COVERED if index in hidden.covered else "-" if text == _HYPHEN else text
        yield Glyph(
            shown,
            before,
            left,
            right,
            across if turn not in (1, 2) else -across,
            height,
            turn,
            index in hidden.unseen,
            index,
        )
        before = "\n" if text == _HYPHEN else ""


def _is_over(glyph: Glyph, last: Glyph) -> bool:
    """Whether it begins a cell over the end of one that is too long. An accent goes back too, but is no letter."""
    pair = last.text + glyph.text
    return glyph.left < last.left - 0.1 * glyph.height and pair.isascii() and pair.isalnum()


def _edges(glyphs: list[Glyph]) -> set[float]:
    """Where words begin just after figures, line upon line. A spreadsheet sets two such columns close together."""
    pairs = ((a, b) for a, b in itertools.pairwise(glyphs) if b.before == _GUESS and a.text.isdigit())
    starts = Counter(
        round(b.left, 1)
        for a, b in pairs
        if b.text.isupper() or (b.text.isdigit() and b.left - a.right > _THOUSANDS_GAP * b.height)
    )
    return {left for left, count in starts.items() if count > 2}


def _with_seams(page: Any, glyphs: list[Glyph]) -> list[Glyph]:
    """A file that writes no spaces may draw each word by itself, or each letter, so there a seam tells nothing."""

    def string_of(at: int) -> int:
        return address_of(raw.FPDFText_GetTextObject(page, glyphs[at].number)) if 0 <= at < len(glyphs) else 0

    for at, (a, b) in enumerate(itertools.pairwise(glyphs) if any(g.before == " " for g in glyphs) else (), 1):
        least = -_SEAM_GAP if a.text.islower() and b.text.isupper() else _SEAM_GAP
        if b.before not in ("", _GUESS) or not least * b.height < b.left - a.right < b.height:
            continue
        is_a_number = a.text.isdigit() and b.text.isdigit() and b.left - a.right < _THOUSANDS_GAP * b.height
        is_between_words = (a.text.isalnum() or a.text in ")%") and b.text.isalnum() and is_plain(a.text + b.text)
        is_a_seam = is_between_words and not is_a_number and string_of(at - 1) != string_of(at)
        if is_a_seam and (b.before or string_of(at - 2) == string_of(at - 1) or string_of(at) == string_of(at + 1)):
            glyphs[at] = b._replace(is_at_a_seam=True)
    return glyphs


def _spaced(glyphs: list[Glyph]) -> list[Glyph]:
    """A space is a gap wider than those beside it. PDFium misses some, and sees others among letters set wide."""
    gaps = [
        math.inf
        if b.before not in ("", _GUESS) or a.base != b.base
        else (b.left - a.right) / (max(a.height, b.height) or math.inf)
        for a, b in itertools.pairwise(glyphs)
    ]
    edges = _edges(glyphs)
    for index, gap in enumerate(gaps):
        if (
            edges
            and glyphs[index + 1].before == _GUESS
            and round(glyphs[index + 1].left, 1) in edges
            and glyphs[index].text.isalnum()
        ):
            glyphs[index + 1] = glyphs[index + 1]._replace(before=EDGE)
        elif glyphs[index + 1].before == _GUESS:
            is_even = index > 0 and not glyphs[index].before and 0.03 < gaps[index - 1] < _WORD_GAP
            glyphs[index + 1] = glyphs[index + 1]._replace(
                before="" if is_even and abs(gap - gaps[index - 1]) < 0.01 else " "
            )
        elif _WORD_GAP < gap < math.inf and is_plain(glyphs[index].text) and is_plain(glyphs[index + 1].text):
            beside = [one for one in (*gaps[max(index - 1, 0) : index], *gaps[index + 1 : index + 2]) if one < math.inf]
            is_in_a_number = all(glyph.text in "0123456789.," for glyph in glyphs[index : index + 2])
            if gap - max(min(beside, default=_WORD_GAP), 0) > _WORD_GAP * (1 + is_in_a_number):
                glyphs[index + 1] = glyphs[index + 1]._replace(before=" ")
        elif gap < -0.5 and _is_over(glyphs[index + 1], glyphs[index]):
            glyphs[index + 1] = glyphs[index + 1]._replace(before="\t")
    return glyphs


def _without_leaders(glyphs: list[Glyph]) -> Iterator[Glyph]:
    """A row of dots from a name to its figure is a gap."""
    before = ""
    for are_dots, alike in itertools.groupby(glyphs, lambda glyph: glyph.text == "."):
        first, *rest = alike
        if are_dots and len(rest) >= _LEADER_DOTS:
            before = "\n" if first.before == "\n" else " "
        else:
            yield from (first._replace(before=first.before or before) if before else first, *rest)
            before = ""


def _with_one_mark(glyphs: list[Glyph]) -> list[Glyph]:
    """For each run of covered characters, so that not even their number is told."""
    kept: list[Glyph] = []
    for glyph in glyphs:
        last = kept[-1] if kept else None
        if not last or marks.COVERED not in (last.text, glyph.text):
            kept.append(glyph)
        elif last.text == glyph.text and max(abs(glyph.base - last.base) * 2, glyph.left - last.right) < last.height:
            kept[-1] = last._replace(right=max(last.right, glyph.right))
        else:
            kept.append(glyph._replace(before=glyph.before or " "))
    return kept


def glyphs_of(page: Any, hidden: Hidden) -> list[Glyph]:
    glyphs = _spaced(_with_seams(page, list(_placed(page, hidden))))
    glyphs = list(_without_leaders(_with_one_mark(glyphs) if hidden.covered else glyphs))
    return [g._replace(text=marks.marked(marks.HIDDEN, g.text)) if g.is_unseen else g for g in glyphs]
