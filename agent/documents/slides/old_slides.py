"""PowerPoint's binary .ppt: each slide's shapes, notes and comments.

Its records are read here, since the libraries drop slides, bodies and list numbers, and run tables into lines.
"""

import bisect
import re
from collections.abc import Iterator
from typing import Any

from agent.documents import marks, tables
from agent.documents.drawings import EMBEDDED
from agent.documents.slides import old_text, records
from agent.documents.slides.old_text import Context, Text
from agent.documents.slides.records import Record
from agent.text.lines import one_line, shortened

_SLIDE, _ABOUT_SLIDE, _ENTRY, _SHOWING, _DRAWING, _LIST = 1006, 1007, 1011, 1017, 1036, 4080
_OBJECT, _PLACEHOLDER, _TEXT_BY_INDEX, _NUMBERING, _NUMBERINGS, _NUMBERING_FOR = 3009, 3011, 3998, 4012, 4014, 4015
_FONT, _LINK_ID, _LINK, _MARGINS, _MARGINS_SHOWN, _COMMENT = 4023, 4051, 4055, 4057, 4058, 12000
_SLIDE_NUMBER, _TODAY, _DATE, _HEADER, _FOOTER, _OTHER_TODAY = 4056, 4087, 4088, 4089, 4090, 4117
_GROUP, _SHAPE, _ABOUT_SHAPE, _TEXT_BOX, _PLACE, _SHAPE_DATA = 0xF003, 0xF004, 0xF00A, 0xF00D, 0xF00F, 0xF011
_OPTIONS = (0xF00B, 0xF122)
_WORD_ART, _PICTURE, _DESCRIPTION, _TABLE = 0xC0, 0x104, 0x381, 0x39F
_SLIDES, _MASTERS, _NOTES = range(3)  # the document's lists
_OF_SLIDES, _OF_NOTES = 3, 4  # the document's margins
_MARGIN_TEXTS = (("Date", _DATE, 0x05), ("Header", _HEADER, 0x10), ("Footer", _FOOTER, 0x20))  # shown if these bits are
_SWITCHES, _HIDDEN = 0x3BF, 0x20002  # a bit for the switch, and one that says that it is in use
_ROLE, _MARGIN_ROLES = 1056, {9: "Footer", 10: "Header"}
_FURNITURE = range(7, 11)  # the placeholders of the date, the number, the footer and the header


def _options(shape: Record) -> dict[int, memoryview]:
    found = {}
    for table in shape.children(*_OPTIONS):
        end = 6 * table.instance  # long values follow the table
        for at in range(0, min(end, len(table.body)), 6):
            key, value = table.number(at, 2), table.body[at + 2 : at + 6]
            if key >> 15:
                value, end = table.body[end : end + table.number(at + 2)], end + table.number(at + 2)
            found[key & 0x3FFF] = value
    return found


def _margins(margins: Record) -> Iterator[str]:
    shown = margins.child(_MARGINS_SHOWN).number(2, 2)
    for index, (label, _, bits) in enumerate(_MARGIN_TEXTS):
        if shown & bits == bits and (words := one_line(margins.string(index))):
            yield f"[{label}: {words}]"


class _Page:
    """A slide, its notes or a master."""

    def __init__(self, record: Record, outline: list[Text], context: Context) -> None:
        self.record = record
        self._outline = outline
        self._context = context

    def _text(self, shape: Record) -> Text:
        box = shape.child(_TEXT_BOX)
        if (index := box.child(_TEXT_BY_INDEX)).kind:
            return self._outline[index.number()] if index.number() < len(self._outline) else Text([])
        return Text(list(box.children()), next(shape.child(_SHAPE_DATA).under(_NUMBERING), Record()))

    def words(self, shape: Record) -> str:
        art = records.wide(_options(shape).get(_WORD_ART, memoryview(b"")))
        return old_text.words(self._text(shape), self._context) or art.strip()

    def _table(self, group: Record) -> str:
        """Its cells are shapes like any other, and its rules are shapes with no area."""
        placed = []
        for shape in group.children(_SHAPE):
            left, top, right, bottom = (shape.child(_PLACE).number(at) ^ 1 << 31 for at in range(0, 16, 4))  # signed
            if left < right and top < bottom and shape.child(_ABOUT_SHAPE).instance != 20:  # 20 is a line
                placed.append((top, left, bottom, right, self.words(shape)))
        tops, lefts = (sorted({cell[side] for cell in placed}) for side in (0, 1))
        rows: list[list[tables.Cell]] = [[] for _ in tops]
        for top, left, bottom, right, words in sorted(placed):
            row, column = bisect.bisect_left(tops, top), bisect.bisect_left(lefts, left)
            across, down = bisect.bisect_left(lefts, right) - column, bisect.bisect_left(tops, bottom) - row
            rows[row].append(tables.Cell(words, across, down))
        return "\n".join(tables.rows_of(tables.laid_out(rows)))

    def shapes(self, parent: Record | None = None) -> Iterator[Record]:
        """A table is one."""
        for child in (self.record.child(_DRAWING) if parent is None else parent).children():
            if child.kind == _SHAPE:
                if not child.child(_ABOUT_SHAPE).number(4) & 8:  # deleted
                    yield child
            elif child.kind == _GROUP and any(_options(child.child(_SHAPE)).get(_TABLE, b"")):
                yield child
            else:
                yield from self.shapes(child)

    def _lines(self, shape: Record) -> Iterator[str]:
        options = _options(shape)
        if shape.kind == _GROUP:
            yield self._table(shape)
        elif shape.child(_SHAPE_DATA).child(_OBJECT).kind:
            yield EMBEDDED
        elif _PICTURE in options:
            yield marks.image(records.wide(options.get(_DESCRIPTION, memoryview(b""))))
        if words := self.words(shape):
            is_hidden = int.from_bytes(options.get(_SWITCHES, b""), "little") & _HIDDEN == _HIDDEN
            yield "\n".join(marks.marked(marks.HIDDEN, line) for line in words.split("\n")) if is_hidden else words

    def lines(self) -> Iterator[str]:
        for shape in sorted(self.shapes(), key=lambda shape: not self._text(shape).is_a_title):
            yield from self._lines(shape)

    def notes(self) -> Iterator[str]:
        """From 2007 on, the page's date, number and margins are plain shapes, with a record of their role."""
        for shape in self.shapes():
            data, is_a_number = shape.child(_SHAPE_DATA), self._text(shape).record(_SLIDE_NUMBER).kind
            role = data.child(_ROLE).number() or data.child(_PLACEHOLDER).number(4, 1)
            for words in self._lines(shape):
                if data.child(_ROLE).number() in _MARGIN_ROLES:
                    yield f"[{_MARGIN_ROLES[role]} of the notes page: {one_line(words)}]"
                elif role not in _FURNITURE and not (is_a_number and words.isdigit()):
                    yield f"Notes: {words}"


class _Deck:
    def __init__(self, container: Any) -> None:
        self.document, self._by_id = records.current(container)
        self._fonts = {font.instance: records.wide(font.body[:64]) for font in self.document.under(_FONT)}
        self._links = {link.child(_LINK_ID).number(): link.string(1) for link in self.document.under(_LINK)}
        self._numberings = {}
        for holder in self.document.under(_NUMBERINGS):
            for owner, numbering in zip(holder.children(_NUMBERING_FOR), holder.children(_NUMBERING), strict=False):
                self._numberings[owner.number(), owner.instance] = numbering

    def margins(self, page: Record, kind: int) -> Record:
        return own if (own := page.child(_MARGINS)).kind else self.document.child(_MARGINS, kind)

    def pages(self, kind: int) -> Iterator[tuple[int, _Page]]:
        """Each with its id. The texts of its placeholders may be in the document's list, and not in the page."""
        entries: list[tuple[Record, list[Text]]] = []
        for record in self.document.child(_LIST, kind).children():
            if record.kind == _ENTRY:
                entries.append((record, []))
            elif entries:
                entry, texts = entries[-1]
                if record.kind == old_text.HEADER:
                    texts.append(Text([], self._numberings.get((entry.number(12), len(texts)), Record())))
                for text in texts[-1:]:
                    text.records.append(record)
        for number, (entry, texts) in enumerate(entries, 1):
            page = self._by_id.get(entry.number(), Record())
            margins = self.margins(page, _OF_NOTES if kind == _NOTES else _OF_SLIDES)
            fields = {field: margins.string(index) for index, (_, field, _) in enumerate(_MARGIN_TEXTS)}
            fields |= {_SLIDE_NUMBER: str(number)} | dict.fromkeys((_TODAY, _OTHER_TODAY), "[the day's date]")
            yield entry.number(12), _Page(page, texts, Context(self._fonts, self._links, fields))


def _on_masters(deck: _Deck) -> Iterator[str]:
    """Such as "Confidential". A placeholder's text there is only a prompt."""
    for _, master in deck.pages(_MASTERS):
        for shape in master.shapes():
            if not shape.child(_SHAPE_DATA).child(_PLACEHOLDER).kind and re.search(
                r"[^\W\d]", words := master.words(shape)
            ):
                yield f"“{shortened(words)}” on a layout"


def read(container: Any) -> str:
    deck = _Deck(container)
    notes, slides = dict(deck.pages(_NOTES)), []
    for number, (_, page) in enumerate(deck.pages(_SLIDES), 1):
        slide, lines = page.record, list(page.lines())
        state = " (missing)" if slide.kind != _SLIDE else " (hidden)" if slide.child(_SHOWING).number(10, 2) & 4 else ""
        lines += [m for m in _margins(deck.margins(slide, _OF_SLIDES)) if m.partition(": ")[2][:-1] not in lines]
        if spoken := notes.get(slide.child(_ABOUT_SLIDE).number(16)):
            lines += spoken.notes()
        lines += [marks.comment(comment.string(0), comment.string(1)) for comment in slide.under(_COMMENT)]
        slides.append("\n".join([f"[Slide {number}{state}]", *lines]))
    printed = " ".join(_margins(deck.document.child(_MARGINS, _OF_NOTES)))
    on_paper = printed and f"On notes pages and handouts: {printed}"
    return marks.paragraphs(*slides, on_paper, marks.left_out(_on_masters(deck))) or "[A deck with no slides]"
