"""A PowerPoint deck, whose titles and text are in the layout's own placeholders, so that a theme can restyle them."""

import copy
import io
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml.ns import qn
from pptx.util import Inches, Pt

from agent.compute import fonts
from agent.compute.blocks import Block, Document, Line, Span, plain, text_of, width_of
from agent.compute.export import deck, direction, look, maths
from agent.compute.export.deck import Area, Box, Paragraph, Slide
from agent.compute.export.look import Picture
from agent.compute.export.slide_template import Design, Holder, Layout, kind_of, place, xml
from agent.compute.export.template import remove

_ALIGNS = {"left": "l", "center": "ctr", "right": "r"}
_SLIDE_NUMBER = '<a:fld id="{B6F15528-21DE-4FAA-801E-634DDDAF4B2B}" type="slidenum"><a:t>%d</a:t></a:fld>'
_NO_TABLE_STYLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"
_TINT = '<a:solidFill><a:schemeClr val="accent1"><a:alpha val="%d"/></a:schemeClr></a:solidFill>'


def _solid(colour: str) -> Any:
    return xml(f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>')


def _typeset(line: Line) -> Line:
    """A formula that needs more than a line of text stands as its TeX."""
    typeset = (maths.on_one_line(s) or [replace(s, code=True, tex="")] if s.tex else [s] for s in line)
    return [span for spans in typeset for span in spans]


def _direct(paragraph: Any, from_right: bool, holder: Holder | None = None, level: int = 0) -> None:
    """Unlike Word's, PowerPoint's left is always the left."""
    was_from_right = holder is not None and holder.setting("", "rtl", level=level) in ("1", "true")
    if from_right or was_from_right:
        paragraph._p.get_or_add_pPr().set("rtl", str(int(from_right)))
    if from_right != was_from_right and (holder.setting("", "algn", "l", level) if holder else "l") != "ctr":
        paragraph._p.get_or_add_pPr().set("algn", "r" if from_right else "l")


class _Writer:
    def __init__(self, source: Document, pictures: dict[str, Picture], design: Design) -> None:
        self._design, self._pictures, self._count = design, pictures, 0
        self._east_asian = look.EAST_ASIAN.get(fonts.language_of(source.text))
        self._language, self._from_right = direction.language_of(source.text), direction.is_from_right(source.lines)
        assert design.with_text.body
        self._body = design.with_text.body

    def _run(self, run: Any, span: Span, from_right: bool, points: float | None, like: Any) -> None:
        font, letters = run.font, run._r.get_or_add_rPr()
        font.bold, font.italic, font.underline = span.bold or None, span.italic or None, span.underlined or None
        font.size = Pt(points) if points else None
        if span.struck:
            letters.set("strike", "sngStrike")
        if span.raised or span.lowered:
            letters.set("baseline", "30000" if span.raised else "-25000")
        letters.extend(copy.deepcopy(part) for part in like)
        if span.code:
            font.name = look.MONOSPACE
        if self._east_asian:
            letters.set("lang", self._east_asian[0])
            if self._design.is_ours:
                letters.append(xml(f'<a:ea typeface="{self._east_asian[1]}"/>'))
        if from_right:
            letters.set("lang", self._language)
        elif self._from_right and not self._east_asian:
            letters.set("lang", "en-US")
        if span.link:
            run.hyperlink.address = span.link

    def _fill(self, paragraph: Any, line: Line, from_right: bool, points: float | None, like: Any = ()) -> None:
        if points and not text_of(line):
            paragraph._p.get_or_add_endParaRPr().set("sz", str(round(points * 100)))
        for span, way in direction.runs(_typeset(line), from_right):
            apart = "\N{RIGHT-TO-LEFT MARK}" if span.note and way else ""  # from a number before it
            for number, text in enumerate((apart + span.text).split("\n")):
                if number:
                    paragraph.add_line_break()
                if text:
                    (run := paragraph.add_run()).text = text
                    self._run(run, span, way, points, like)

    def _like(self, holder: Holder | None = None) -> list[Any]:
        """The colour and the font of a placeholder's text, for text outside it. The background may be dark."""
        holder = holder or self._body
        found = holder.inherited("defRPr solidFill", "defRPr gradFill"), holder.inherited("defRPr latin")
        return [part for part in found if part is not None]

    def _text(self, frame: Any, paragraphs: list[Paragraph], points: float, holder: Holder | None, like: Any) -> None:
        frame.word_wrap, counting = True, dict[int, tuple[int, int]]()  # by depth: where it began, and the next number
        digits = max((len(str(item.marker)) for item in paragraphs), default=1)
        for number, item in enumerate(paragraphs):
            paragraph = frame.add_paragraph() if number else frame.paragraphs[0]
            paragraph.level = level = min(max(item.depth - 1, 0), 8)
            if item.points and (not number or item.points == paragraphs[number - 1].points):
                paragraph.space_before = paragraph.space_after = Pt(0)
            elif not holder:
                paragraph.space_before = Pt(self._design.room.spacing if number else 0)
            shape, marker = paragraph._p.get_or_add_pPr(), "<a:buNone/>"
            counting = {depth: run for depth, run in counting.items() if depth < item.depth + bool(item.marker)}
            if isinstance(item.marker, int):
                first, expected = counting.get(item.depth, (0, None))
                first = first if expected == item.marker else item.marker
                counting[item.depth] = (first, item.marker + 1)
                shape.append(xml('<a:buFont typeface="+mj-lt"/>'))
                marker = f'<a:buAutoNum type="arabicPeriod" startAt="{min(first, 32767)}"/>'
            elif item.marker and holder and not self._design.is_ours and holder.has_a_bullet(level):
                marker = ""
            elif item.marker:
                shape.append(xml('<a:buFont typeface="Arial"/>'))
                marker = f'<a:buChar char="{item.marker}"/>'
            if marker:
                ems = 0.8 + 0.6 * (digits if isinstance(item.marker, int) else 1)
                hanging = max(points * ems / 72, deck.INDENT) if item.marker else 0
                shape.set("marL", str(Inches(deck.INDENT * (min(item.depth, 9) - bool(item.marker)) + hanging)))
                shape.set("indent", str(-Inches(hanging)))
                shape.append(xml(marker))
            _direct(paragraph, item.from_right, holder, level)
            is_stated = holder and holder.setting("defRPr", "sz", level=level)  # if not, each program has its own size
            inherits = holder and is_stated and not item.points and holder.points(level) <= points
            self._fill(paragraph, item.spans, item.from_right, None if inherits else item.points or points, like)

    def _table(self, shapes: Any, box: Box, block: Block) -> None:
        table = shapes.add_table(len(block.rows), len(block.aligns), *map(Inches, box.area)).table
        properties, points = table._tbl.tblPr, deck.table_points(block, box.area.width)
        if box.from_right:
            properties.set("rtl", "1")
        if not self._design.is_ours:
            properties.find(qn("a:tableStyleId")).text = _NO_TABLE_STYLE
        for column, share in zip(table.columns, block.shares, strict=True):
            column.width = Inches(box.area.width * share)
        for number, (row, cells) in enumerate(zip(table.rows, block.rows, strict=True)):
            row._tr.set("h", str(Inches(deck.row_height(block, cells, box.area.width))))
            for cell, line, align in zip(row.cells, cells, block.aligns, strict=True):
                cell.vertical_anchor, paragraph = MSO_ANCHOR.MIDDLE, cell.text_frame.paragraphs[0]
                if self._design.is_ours:
                    fill = _solid(("FFFFFF" if number % 2 else look.SHADE) if number else look.ACCENT)
                    like = [] if number else [_solid("FFFFFF")]
                else:  # the background shows through, so the body's colour can be read on it
                    fill, like = xml(_TINT % ((5000 if number % 2 else 15000) if number else 40000)), self._like()
                cell._tc.get_or_add_tcPr().append(fill)
                from_right, side = direction.of_a_cell(line, align, box.from_right)
                paragraph._p.get_or_add_pPr().attrib.update({"algn": _ALIGNS[side], "rtl": str(int(from_right))})
                self._fill(paragraph, [replace(s, bold=s.bold or not number) for s in line], from_right, points, like)

    def _image(self, shapes: Any, box: Box, block: Block) -> None:
        assert box.picture
        picture = shapes.add_picture(str(self._pictures[block.text].file), *map(Inches, box.picture))
        next(picture.element.iter(qn("p:cNvPr"))).set("descr", plain(block.spans))
        if block.spans:
            below = box.area._replace(
                top=box.area.top + box.picture.height, height=box.area.height - box.picture.height
            )
            frame = shapes.add_textbox(*map(Inches, below)).text_frame
            frame.word_wrap = True
            frame.paragraphs[0]._p.get_or_add_pPr().attrib.update({"algn": "ctr", "rtl": str(int(box.from_right))})
            like = [_solid(look.QUIET)] if self._design.is_ours else self._like()
            self._fill(frame.paragraphs[0], block.spans, box.from_right, 12, like)

    def _placeholder(self, page: Any, holder: Holder) -> Any:
        page.shapes.clone_placeholder(holder.shape)
        return page.shapes[-1]

    def _heading(self, page: Any, holder: Holder | None, line: Line) -> None:
        """In its placeholder, in type small enough to stay there."""
        if not (holder and holder.area and line):
            return
        points, text = holder.points(), text_of(line)
        width = (holder.area.width - 0.2) / (1.2 if holder.setting("defRPr", "cap") == "all" else 1)
        word = min(max(map(width_of, text.split()), default=1), 20)
        while points > 10 and (
            deck.height_of(text, points, width) > max(holder.area.height, points * 1.3 / 72)
            or word * points * 0.6 / 72 > width
        ):
            points -= 1
        paragraph, from_right = (
            self._placeholder(page, holder).text_frame.paragraphs[0],
            direction.is_from_right([line], self._from_right),
        )
        if holder.has_a_bullet(0):
            paragraph._p.get_or_add_pPr().attrib.update({"marL": "0", "indent": "0"})
            paragraph._p.pPr.append(xml("<a:buNone/>"))
        _direct(paragraph, from_right, holder)
        self._fill(paragraph, line, from_right, points if points < holder.points() else None)

    def _edges(self, page: Any, layout: Layout) -> None:
        """A new slide gets neither its number nor its footer from the layout."""
        for edge in layout.edges:
            frame = self._placeholder(page, edge).text_frame
            if kind_of(edge.shape) == "sldNum":
                frame.paragraphs[0]._p.append(xml(_SLIDE_NUMBER % self._count))
                continue
            remove([frame.paragraphs[0]._p])
            frame._txBody.extend(map(copy.deepcopy, edge.written))
            remove(frame._txBody.iter(qn("a:hlinkClick"), qn("a:hlinkMouseOver")))  # their ids are the layout's

    def _box(self, page: Any, slide: Slide, box: Box, *, is_first_text: bool) -> None:
        if not isinstance(box.content, list):
            return (self._table if box.content.kind == "table" else self._image)(page.shapes, box, box.content)
        shape = self._placeholder(page, self._body) if is_first_text else page.shapes.add_textbox(0, 0, 0, 0)
        is_alone, room = len(slide.boxes) == 1 and not slide.footnotes, self._design.room.area
        if not (is_alone and room == self._body.area):
            place(shape, room if is_alone else box.area._replace(height=box.area.height + 0.1))
        if is_first_text:
            shape.text_frame.auto_size = MSO_AUTO_SIZE.TEXT_TO_FIT_SHAPE
        holder, like = (self._body, []) if is_first_text else (None, self._like())
        self._text(shape.text_frame, box.content, slide.points, holder, like)

    def _footnotes(self, page: Any, slide: Slide, holder: Holder | None) -> None:
        room, notes = self._design.room.area, [slide.footnotes[number] for number in sorted(slide.footnotes)]
        height = deck.footnotes_height(notes, room.width) - 0.05
        frame = page.shapes.add_textbox(
            *map(Inches, Area(room.left, room.top + room.height - height, room.width, height))
        ).text_frame
        frame.vertical_anchor = MSO_ANCHOR.BOTTOM
        self._text(frame, [line for note in notes for line in note], deck.NOTE_POINTS, None, self._like(holder))

    def _speakers_notes(self, page: Any, text: str) -> None:
        notes = page.notes_slide
        if notes.notes_text_frame is None:  # the template's master of notes has no place for them
            notes.shapes._spTree.add_placeholder(1000, "Notes", PP_PLACEHOLDER.BODY, "horz", "full", 1)
        notes.notes_text_frame.text = text
        for paragraph in notes.notes_text_frame.paragraphs:
            _direct(paragraph, direction.is_from_right([[Span(paragraph.text)]]))

    def add(self, slide: Slide) -> None:
        texts, design = [box for box in slide.boxes if isinstance(box.content, list)], self._design
        layout = design.cover if slide.subtitle is not None else design.with_text if texts else design.without_text
        page, self._count = design.presentation.slides.add_slide(layout.page), self._count + 1
        remove(shape.element for shape in page.placeholders)  # so that none is left empty
        self._heading(page, layout.title, slide.title)
        below = layout.subtitle or layout.body
        if slide.subtitle and not below and layout.title and (title := layout.title.area):
            frame = page.shapes.add_textbox(
                *map(Inches, title._replace(top=title.top + title.height, height=1))
            ).text_frame
            line = Paragraph(slide.subtitle, direction.is_from_right([slide.subtitle], self._from_right))
            self._text(frame, [line], 16, None, self._like(layout.title))
        self._heading(page, below, slide.subtitle or [])
        for box in slide.boxes:
            self._box(page, slide, box, is_first_text=bool(texts) and box is texts[0])
        if slide.footnotes:
            self._footnotes(page, slide, below if slide.subtitle is not None else None)
        if slide.subtitle is None:
            self._edges(page, layout)
        if any(slide.comments):
            self._speakers_notes(page, "\n".join(filter(None, slide.comments)))


def _list_the_notes_master(presentation: Any) -> None:
    """python-pptx adds one without listing it."""
    for key, link in presentation.part.rels.items():
        if link.reltype == RELATIONSHIP_TYPE.NOTES_MASTER:
            remove(presentation.element.findall(qn("p:notesMasterIdLst")))
            listed = xml("<p:notesMasterIdLst><p:notesMasterId/></p:notesMasterIdLst>")
            listed[0].set(qn("r:id"), key)
            presentation.element.find(qn("p:sldMasterIdLst")).addnext(listed)


def write(source: Document, pictures: dict[str, Picture], design: Design) -> bytes:
    writer, out = _Writer(source, pictures, design), io.BytesIO()
    for slide in deck.slides_of(source, pictures, design.room):
        writer.add(slide)
    _list_the_notes_master(design.presentation)
    about = design.presentation.core_properties
    about.title, about.author, about.last_modified_by, about.comments = source.title, "", "", ""
    about.created = about.modified = datetime.now(UTC)
    design.presentation.save(out)
    return out.getvalue()
