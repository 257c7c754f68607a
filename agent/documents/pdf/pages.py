"""PDF. PDFium gives the text and draws the pages, and pypdf gives forms, notes and attached files."""

import contextlib
import io
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pypdf
import pypdfium2
from pypdfium2 import raw

from agent.documents import images, marks
from agent.documents.pdf import (
    pdf_covers,
    pdf_glyphs,
    pdf_grids,
    pdf_notes,
    pdf_paths,
    pdf_rows,
    pdf_seams,
    pdf_tables,
    pdf_text,
    pdf_unseen,
)
from agent.documents.pdf.pdf_glyphs import Glyph
from agent.documents.pdf.pdf_text import Line
from agent.documents.reading import LOCKED, Member, Reading
from agent.errors import Refused

PAGE_PIXELS = 1600  # along the longer side
DRAWING_SECONDS = 30.0  # of the time to read a file. Later pages are not drawn to see what they hide
_STAMP_CHARS = 200  # a scanner's name or a page number does not make a scan text
_UNDRAWN = (
    "for lack of time, the full check of what is hidden from page {} on. There, covered text may in fact show, and "
    "words that are blotted out in a scan may be quoted; read_file(page=N) shows a page"
)
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u06ff\ufb1d-\ufdcf\ufe70-\ufefc]")
_ARABIC_NUMBER = re.compile("[\u0660-\u0669\u06f0-\u06f9]+")


def _from_its_header(data: bytes) -> bytes:
    return data[max(data.find(b"%PDF-"), 0) :]


def _opened(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:  # pypdf mends some files, and opens those whose owner set no password
        if error.err_code == raw.FPDF_ERR_SECURITY:
            raise Refused("is locked with a certificate or by rights management; attach an unlocked copy") from error
        reader = pypdf.PdfReader(io.BytesIO(data))
        if reader.is_encrypted and not reader.decrypt(""):
            raise Refused(LOCKED) from error
        pypdf.PdfWriter(clone_from=reader).write(mended := io.BytesIO())
        return pypdfium2.PdfDocument(mended.getvalue())


def picture(data: bytes, number: int) -> bytes:
    document = _opened(_from_its_header(data))
    if not 0 < number <= len(document):
        raise Refused(f"has no page {number}: its pages are 1 to {len(document)}")
    document.init_forms()
    page = document[number - 1]
    return images.jpeg(pdf_covers.black_out(page, page.render(PAGE_PIXELS / max(page.get_size()))))


def _is_garbled(text: Any, words: str) -> bool:
    count = text.count_chars()
    sample = range(0, count, count // 50 + 1)
    unmapped = sum(raw.FPDFText_HasUnicodeMapError(text, index) == 1 for index in sample) / (len(sample) or 1)
    return bool(unmapped > 0.3 or len(_UNREADABLE.findall(words)) > len(words) * 0.2)


def _from_the_right(twin: Any, words: str) -> str:
    """PDFium swaps some Arabic letters, and pypdf the digits of some numbers."""
    text: str = twin.extract_text().strip()
    numbers = set(_ARABIC_NUMBER.findall(words))
    return _ARABIC_NUMBER.sub(lambda n: n[0][::-1] if n[0] not in numbers and n[0][::-1] in numbers else n[0], text)


def _in_rows(lines: list[Line], drawn: pdf_paths.Drawn) -> list[Line]:
    return pdf_rows.in_rows(pdf_grids.with_tables(pdf_seams.parted(lines), drawn), drawn.shapes)


@dataclass
class _Reader:
    """For the pages of one document, in order."""

    members: list[Member] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    writer: pdf_tables.Writer = field(default_factory=pdf_tables.Writer)

    def twins(self, data: bytes, document: Any) -> list[Any]:
        """The same pages in pypdf. A file that is too broken for it is given to it as PDFium has mended it."""
        for is_mended in (False, True):
            try:
                if is_mended:
                    document.save(out := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
                    data = out.getvalue()
                if len((reader := pypdf.PdfReader(io.BytesIO(data))).pages) == len(document):
                    self._take_files(reader)
                    return list(reader.pages)
            except Exception:
                continue
        self.lost.append("notes, form fields and attached files that could not be read, if any")
        return [None] * len(document)

    def _take_files(self, reader: Any) -> None:
        try:
            if "/XFA" in reader.root_object.get("/AcroForm", pypdf.generic.DictionaryObject()).get_object():
                self.lost.append("whatever only its XFA form holds")
            self.members += (
                Member(item.alternative_name or item.name, item.content) for item in reader.attachment_list
            )
        except Exception:
            self.lost.append("attached files that could not be read, if any")

    def _take_notes(self, page: Any, twin: Any, glyphs: list[Glyph], lines: list[Line], turn: int) -> None:
        notes = twin["/Annots"] if twin is not None and "/Annots" in twin else None
        redactions = pdf_covers.redactions(page)
        for item in notes if isinstance(notes, list) else ():
            try:
                if isinstance(note := item.get_object(), dict):
                    pdf_notes.place(note, glyphs, lines, turn, redactions)
                    if (file := pdf_notes.attached(note)) and file not in self.members:
                        self.members.append(file)
            except Exception:
                self.lost.append("notes or form fields that could not be read")

    def page(self, page: Any, twin: Any, *, may_draw: bool) -> list[str]:
        drawings = pdf_paths.drawings_of(page)
        drawn, covers = pdf_paths.drawn(drawings), pdf_covers.Covers(page, drawings)
        characters = page.get_textpage()
        hidden = pdf_unseen.hidden(page, characters, covers, may_draw=may_draw)
        glyphs = pdf_glyphs.glyphs_of(characters, hidden)
        turns = Counter(glyph.turn for glyph in glyphs if glyph.turn != pdf_glyphs.SLANTED)
        main = max(turns, key=turns.__getitem__, default=0)
        ways = {
            turn: _in_rows(lines, drawn.turned(turn)) for turn, lines in pdf_text.lines_of(glyphs, drawn, main).items()
        }
        ways[main] = ways[main] or [Line(0, 0, [pdf_text.Piece("", 0, 0)])]
        self._take_notes(page, twin, glyphs, ways[main], main)
        texts, doubts = zip(*map(self.writer.written, ways.values()), strict=True)
        text = _UNREADABLE.sub(lambda sign: sign[0] if sign[0] >= "\ue000" else "\ufffd", "\n".join(texts))
        words, is_doubtful = "".join(glyph.text for glyph in glyphs if not glyph.is_unseen), any(doubts)
        if len(_RIGHT_TO_LEFT.findall(words)) > len(words) / 5:
            is_doubtful = sum(line.is_a_row and line.has_figures for line in ways[main]) > 2
            if not (hidden.covered or hidden.unseen):  # pypdf would quote it
                with contextlib.suppress(Exception):
                    text = "\n".join([_from_the_right(twin, text), *(x for line in ways[main] for x in line.beside)])
        share = pdf_paths.share_in_pictures(page, drawings)
        if (len(words) < _STAMP_CHARS and share > 0.5) or (drawings and not words):
            return [marks.SCANNED, text]
        if _is_garbled(characters, words):
            return [marks.GARBLED, text]
        shown = marks.image("this page has a picture" if share else "this page has a drawing or a tick")
        return [marks.DOUBTFUL * is_doubtful, shown * bool(share or drawn.has_more), text]


def read(data: bytes) -> Reading:
    document, reader, pages = _opened(data := _from_its_header(data)), _Reader(), []
    deadline, undrawn = time.monotonic() + DRAWING_SECONDS, 0
    for index, twin in enumerate(reader.twins(data, document)):
        try:
            page = document[index]
        except pypdfium2.PdfiumError:
            pages.append(f"[Page {index + 1}]\n{marks.left_out(['this page, which is corrupt'])}")
            continue
        if not undrawn and time.monotonic() >= deadline:
            undrawn = index + 1
            reader.lost.append(_UNDRAWN.format(undrawn))
        text = "\n".join(filter(None, reader.page(page, twin, may_draw=not undrawn)))
        pages.append(f"[Page {index + 1}]\n{text.strip() or '(blank)'}")
        page.close()
    return Reading(marks.paragraphs(*pages, marks.left_out(reader.lost)), tuple(reader.members))
