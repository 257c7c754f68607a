"""A PDF page's annotations: comments, marked words, links, fields and attached files."""

import re
from typing import Any

from pypdf.generic import EmbeddedFile

from agent.documents import marks
from agent.documents.pdf import pdf_fields
from agent.documents.pdf.pdf_boxes import Box, area, shared, turned
from agent.documents.pdf.pdf_glyphs import Glyph
from agent.documents.pdf.pdf_text import Line, Piece
from agent.documents.reading import Member
from agent.text.lines import one_line

_BOX_POINTS = 25  # a wider field is not one to tick
_ON_TEXT = {
    "/Highlight": "Highlighted",
    "/Underline": "Underlined",
    "/Squiggly": "Underlined",
    "/StrikeOut": marks.DELETED,
    "/Redact": "To be redacted",
}
_DRAWN = {"/Ink": "Handwriting", "/Stamp": "Stamp", "/Line": "Line", "/Square": "Box", "/Circle": "Ring"}


def attached(note: Any) -> Member | None:
    """The file behind a paperclip, unless it is only a link to one."""
    if note.get("/Subtype") != "/FileAttachment" or not isinstance(spec := note["/FS"], dict) or "/EF" not in spec:
        return None
    file = EmbeddedFile("attachment", note["/FS"])
    return Member(str(file.alternative_name or file.name), file.content)


def _words_in(box: Box, glyphs: list[Glyph]) -> str:
    boxes, words = [turned(box, turn) for turn in range(4)], []
    for glyph in glyphs:
        left, bottom, right, top = boxes[glyph.turn % 4]
        if bottom < glyph.base + glyph.height / 4 < top and left < (glyph.left + glyph.right) / 2 < right:
            words.append(glyph.before + glyph.text)
    return "".join(words)


def _meets(box: Box, glyph: Glyph) -> bool:
    left, bottom, right, top = turned(box, glyph.turn)
    return bottom < glyph.base + glyph.height / 4 < top and left < glyph.right - 1 and glyph.left + 1 < right


def _note(note: Any, box: Box, glyphs: list[Glyph]) -> str:
    kind = note.get("/Subtype")
    if kind == "/Link":
        address = note["/A"].get("/URI") if "/A" in note else None
        if address and any(glyph.text == marks.COVERED and _meets(box, glyph) for glyph in glyphs):
            return ""  # the address mostly repeats the name
        return f"[Link: {address.get_object()}]" if address else ""
    if kind == "/Popup":
        return ""
    author, words = (str(note[key]) if key in note else "" for key in ("/T", "/Contents"))
    words = words or (re.sub("<[^>]*>", " ", str(note["/RC"])) if "/RC" in note else "")
    corners = [float(value) for value in note["/QuadPoints"]] if "/QuadPoints" in note else []
    quads = [(corners[at : at + 8 : 2], corners[at + 1 : at + 8 : 2]) for at in range(0, len(corners) - 7, 8)]
    about = one_line(" ".join(_words_in((min(x), min(y), max(x), max(y)), glyphs) for x, y in quads))
    if kind == "/FileAttachment" and (file := attached(note)):
        named = f"[Attached here: {one_line(file.name)}]"
        return named if words.strip() in ("", file.name) else f"{named} {marks.comment(author, words)}"
    if kind == "/Caret":
        return marks.marked(marks.INSERTED, one_line(words), author)
    said = [marks.marked(_ON_TEXT[kind], about, author)] if kind in _ON_TEXT else []
    if kind in _DRAWN:
        said.append(f"[{_DRAWN[kind]} drawn on the page]")
    return " ".join([*said, marks.comment(author, words)] if words.strip() else said)


def _away(piece: Piece, left: float, right: float, *, is_a_box: bool) -> float:
    """A box to tick mostly stands before its label, and any other field after or under it."""
    before, after = max(left - piece.right, 0), max(piece.left - right, 0)
    return before * 3 + after if is_a_box else before + after * 10


def place(note: Any, glyphs: list[Glyph], lines: list[Line], turn: int, redactions: list[Box]) -> None:
    """It goes after the line that is nearest. A field's label is seldom below it."""
    is_a_field = note.get("/Subtype") == "/Widget"
    xs, ys = ([float(value) for value in note["/Rect"][n::2]] if "/Rect" in note else [0] for n in (0, 1))
    left, bottom, right, top = turned(box := (min(xs), min(ys), max(xs), max(ys)), turn)

    def distance(line: Line) -> float:
        across = max(line.pieces[0].left - left, left - line.pieces[-1].right, 0)
        middle = (bottom + top) / 2 - line.height / 3
        below = 40 if is_a_field and line.base + line.height / 2 < bottom else 10
        return max((middle - line.base) * below, (line.base - line.depth - middle) * 10, 0) + across

    is_shown = note.get("/Subtype") in ("/Widget", "/FreeText")
    if is_shown and any(area(shared(box, other)) > min(area(box), area(other)) / 2 for other in redactions):
        said, nearest = marks.COVERED, min(lines, key=distance)
    elif is_a_field:
        nearest = min(lines, key=distance)
        piece = min(nearest.pieces, key=lambda piece: _away(piece, left, right, is_a_box=right - left < _BOX_POINTS))
        said = pdf_fields.described(note, piece.text if len(nearest.pieces) > 1 else "")
    elif said := _note(note, box, glyphs):
        nearest = min(lines, key=distance)
    if not said:
        return
    address = said.removeprefix("[Link: ").removesuffix("]").removeprefix("mailto:")
    is_written_out = said.startswith("[Link") and any(address in piece.text for piece in nearest.pieces)
    if said not in nearest.beside and not is_written_out:
        nearest.beside.append(said)
