"""A Word document, with real styles, numbering, links, footnotes and equations, so that people can go on editing it."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import XmlPart
from docx.oxml.ns import qn
from docx.shared import Inches

from agent.compute import fonts
from agent.compute.blocks import Block, Document, Line, Span, lines_of, plain
from agent.compute.export import direction, look, maths, word_maths, word_styles, word_template
from agent.compute.export.look import Picture
from agent.compute.export.paper import Paper
from agent.compute.export.template import remove
from agent.compute.export.word_styles import INDENT, Lists, Styles
from agent.compute.export.word_xml import element, every, found, is_on, text, twips, value

_NUMBERED = re.compile(r"\d{1,2}(?:[.)]|(?:\.\d+)+\.?)\s")
_BREAKS = {"\n": "w:br", "\t": "w:tab"}
_AFTER_FOOTNOTES = (  # in the settings
    *("endnotePr", "compat", "docVars", "rsids", "mathPr", "attachedSchema", "themeFontLang", "clrSchemeMapping"),
    *("doNotIncludeSubdocsInStats", "doNotAutoCompressPictures", "forceUpgrade", "captions", "readModeInkLockDown"),
    *("smartTagType", "schemaLibrary", "shapeDefaults", "doNotEmbedSmartTags", "decimalSymbol", "listSeparator"),
)


def _room(page: Any) -> tuple[float, float]:
    """A column's width and height, in inches."""
    width = (twips(page, "pgSz", "w") / 1440 or 8) - twips(page, "pgMar", "left", "right", "gutter") / 1440
    height = (twips(page, "pgSz", "h") / 1440 or 11) - twips(page, "pgMar", "top", "bottom") / 1440
    columns = max(int(value(page, "cols", "num") or 1), 1)
    return max((width - 0.5 * (columns - 1)) / columns, 1), max(height, 2)


class _Writer:
    def __init__(self, blank: word_template.Blank, source: Document, pictures: dict[str, Picture], *, is_a_teams: bool):
        self.document, self._source, self._pictures = blank.document, source, pictures
        self._styles = Styles(self.document, blank.used)
        self._lists = Lists(self.document, self._styles, is_a_teams=is_a_teams)
        self._page = self.document.element.body[-1]
        self._width, self._height = _room(self._page)
        self._part = self.document.part  # that is being written, and so holds the links
        self._links: dict[tuple[Any, str], str] = {}
        self._ids = itertools.count(1_000_000)  # past those of the template's own pictures and bookmarks
        self._cited_again = {span.note for line in source.lines for span in line if not span.is_anchor}
        self._language = direction.language_of(source.text) if direction.has_any(source.text) else ""
        self._follows_a_table = False

    def _run(self, span: Span, from_right: bool, *content: Any, points: float | None = None) -> Any:
        style = "footnote reference" if span.note else "Hyperlink" if span.link else ""
        marks = {"b": span.bold, "bCs": span.bold, "i": span.italic, "iCs": span.italic, "strike": span.struck}
        properties = element(
            "w:rPr",
            bool(style) and element("w:rStyle", val=self._styles[style]),
            span.code and element("w:rFonts", ascii=look.MONOSPACE, hAnsi=look.MONOSPACE),
            *(element(f"w:{name}") for name, is_set in marks.items() if is_set),
            *(element(name, val=round(points * 2)) for name in ("w:sz", "w:szCs") if points),
            span.underlined and element("w:u", val="single"),
            (span.raised or span.lowered) and element("w:vertAlign", val="superscript" if span.raised else "subscript"),
            *([element("w:rtl"), element("w:lang", bidi=self._language)] if from_right else []),
        )
        pieces = filter(None, re.split("([\n\t])", span.text))
        words = content or [element(_BREAKS[piece]) if piece in _BREAKS else text("w:t", piece) for piece in pieces]
        return element("w:r", properties if len(properties) else None, *words)

    def _citation(self, span: Span, from_right: bool) -> list[Any]:
        name = f"_RefNote{span.note}"
        if not span.is_anchor:
            return [element("w:fldSimple", self._run(span, from_right), instr=f"NOTEREF {name} \\f \\h")]
        run = self._run(span, from_right, element("w:footnoteReference", id=span.note))
        if span.note not in self._cited_again:
            return [run]
        return [
            element("w:bookmarkStart", id=(key := next(self._ids)), name=name),
            run,
            element("w:bookmarkEnd", id=key),
        ]

    def _linked(self, run: Any, address: str) -> Any:
        if (self._part, address) not in self._links:  # relate_to would look through all the others each time
            self._links[self._part, address] = key = f"rIdLink{len(self._links)}"
            self._part.load_rel(RELATIONSHIP_TYPE.HYPERLINK, address, key, is_external=True)
        link = element("w:hyperlink", run)
        link.set(qn("r:id"), self._links[self._part, address])
        return link

    def _runs(self, line: Line, from_right: bool, points: float | None = None) -> Iterator[Any]:
        for span, way in direction.runs(line, from_right):
            if span.note:
                yield from self._citation(span, way)
                continue
            if span.tex and (tree := maths.tree(span.tex)):
                run = word_maths.equation(tree)
            else:
                run = self._run(replace(span, code=True) if span.tex else span, way, points=points)
            yield self._linked(run, span.link) if span.link else run

    def _paragraph(
        self,
        style: str | None,
        from_right: bool,
        *content: Any,
        depth: int = 0,
        align: str = "",
        numbering: tuple[int, int] | None = None,
        keep: bool = False,
        is_a_figure: bool = False,
    ) -> Any:
        """In a paragraph that runs from the right, Word's left is the right."""
        follows_a_table, self._follows_a_table = self._follows_a_table, False
        spacing: dict[str, object] = {"before": 280} if follows_a_table else {}
        indent = {"left": INDENT * depth} if depth else {}
        if is_a_figure:  # a template's exact line height would cut it off
            spacing, indent = spacing | {"line": 240, "lineRule": "auto"}, indent | {"firstLine": 0}
        properties = element(
            "w:pPr",
            element("w:pStyle", val=style) if style else None,
            keep and element("w:keepNext"),
            numbering and element("w:numPr", element("w:ilvl", val=numbering[1]), element("w:numId", val=numbering[0])),
            element("w:bidi") if from_right else self._styles.has_a_direction and element("w:bidi", val=0),
            element("w:spacing", **spacing) if spacing else None,
            element("w:ind", **indent) if indent else None,
            element("w:jc", val=align) if align else None,
        )
        return element("w:p", properties, *content)

    def _words(self, line: Line, style: str | None, around: bool, **settings: Any) -> Any:
        from_right = direction.is_from_right([line], around)
        return self._paragraph(style, from_right, *self._runs(line, from_right), **settings)

    def _list(self, block: Block, around: bool, depth: int) -> Iterator[Any]:
        style, number, level = self._lists.begin(block.start, min(depth, 8))
        from_right = around if depth else direction.is_from_right(lines_of([block]), around)
        for item in block.items:
            has_words = bool(item) and item[0].kind == "paragraph"
            runs = self._runs(item[0].spans if has_words else [], from_right)
            yield self._paragraph(style, from_right, *runs, numbering=(number, level))
            yield from self.blocks(item[1:] if has_words else item, from_right, depth + 1)

    def _table(self, block: Block, around: bool) -> Iterator[Any]:
        if self._follows_a_table:  # or Word would join the two
            yield self._paragraph(self._styles["Table Text"], False)
        from_right, points = direction.is_from_right(lines_of([block]), around), block.points(self._width, 10)
        widths = [round(self._width * 1440 * share) for share in block.shares]
        properties = element(
            "w:tblPr",
            element("w:tblStyle", val=self._styles.table),
            from_right and element("w:bidiVisual"),
            element("w:tblW", w=sum(widths), type="dxa"),
            element("w:tblLayout", type="fixed"),
            element("w:tblLook", val="0420"),  # a header row, and bands of rows
        )
        table = element("w:tbl", properties, element("w:tblGrid", *(element("w:gridCol", w=w) for w in widths)))
        for number, cells in enumerate(block.rows):
            table.append(row := element("w:tr", number == 0 and element("w:trPr", element("w:tblHeader"))))
            for line, width, align in zip(cells, widths, block.aligns, strict=True):
                way, side = direction.of_a_cell(line, align, from_right)
                runs = self._runs(line, way, points if points < 10 else None)
                side = {"left": "right", "right": "left"}.get(side, side) if way else side
                paragraph = self._paragraph(self._styles["Table Text"], way, *runs, align=side)
                row.append(element("w:tc", element("w:tcPr", element("w:tcW", w=width, type="dxa")), paragraph))
        self._follows_a_table = True
        yield table

    def _image(self, block: Block, around: bool, depth: int) -> Iterator[Any]:
        picture = self._pictures[block.text].within(
            max(self._width - INDENT / 1440 * depth, 0.5), min(self._height - 0.7, 5.5)
        )
        inline = self._part.new_pic_inline(str(picture.file), Inches(picture.width), None)
        inline.docPr.attrib.update({"id": str(next(self._ids)), "descr": plain(block.spans)})
        inline.attrib.update({"distL": "0", "distR": "0"})
        run = element("w:r", element("w:drawing", inline))
        yield self._paragraph(None, False, run, depth=depth, align="center", keep=bool(block.spans), is_a_figure=True)
        if block.spans:
            yield self._words(block.spans, self._styles["caption"], around, depth=depth, align="center")

    def blocks(self, blocks: list[Block], around: bool, depth: int = 0, style: str | None = None) -> Iterator[Any]:
        for block in blocks:
            match block.kind:
                case "heading":
                    heading = self._styles[f"heading {block.level}"]
                    would_count_twice = self._styles.numbering(heading) and _NUMBERED.match(plain(block.spans))
                    yield self._words(block.spans, heading, around, numbering=(0, 0) if would_count_twice else None)
                case "formula" if tree := maths.tree(block.spans[0].tex):
                    yield self._paragraph(
                        None, False, element("m:oMathPara", word_maths.equation(tree)), depth=depth, is_a_figure=True
                    )
                case "paragraph" | "formula":
                    yield self._words(block.spans, style or self._styles.body, around, depth=depth)
                case "code":
                    runs = self._runs([Span(block.text)], False)
                    yield self._paragraph(self._styles["Code"], False, *runs, depth=depth)
                case "quote":
                    from_right = direction.is_from_right(lines_of([block]), around)
                    yield from self.blocks(block.items[0], from_right, depth + 1, self._styles["Quote"])
                case "list":
                    yield from self._list(block, around, depth)
                case "table":
                    yield from self._table(block, around)
                case "image":
                    yield from self._image(block, around, depth)
                case "rule":
                    yield self._paragraph(self._styles["Rule"], False)

    def _footnotes(self, around: bool) -> None:
        notes, listed = element("w:footnotes"), element("w:footnotePr")
        self._part = XmlPart(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes, self._part.package)
        self.document.part.relate_to(self._part, RELATIONSHIP_TYPE.FOOTNOTES)
        self._follows_a_table, style = False, self._styles["footnote text"]
        for key, kind in ((-1, "separator"), (0, "continuationSeparator")):
            rule = self._paragraph(style, around, element("w:r", element(f"w:{kind}")))
            notes.append(element("w:footnote", rule, type=kind, id=key))
            listed.append(element("w:footnote", id=key))
        for number, (first, *others) in enumerate(self._source.notes, 1):
            way = direction.is_from_right([first], around)
            mark = self._run(Span("", raised=True, note=number), way, element("w:footnoteRef"))
            opening = self._paragraph(style, way, mark, *self._runs([Span(" "), *first], way))
            notes.append(element("w:footnote", opening, *(self._words(o, style, around) for o in others), id=number))
        settings = self.document.settings.element
        is_later = (c.tag.rpartition("}")[2] in _AFTER_FOOTNOTES or c.prefix != settings.prefix for c in settings)
        settings.insert(next((at for at, later in enumerate(is_later) if later), len(settings)), listed)

    def write(self) -> None:
        from_right = direction.is_from_right(self._source.lines)
        self._styles.has_a_direction |= is_on(self._page, "bidi")
        content = list(self.blocks(self._source.blocks, from_right))
        if self._follows_a_table:  # a body ends in a paragraph
            content.append(self._paragraph(self._styles["Table Text"], False))
        self.document.element.body[-1:-1] = content
        if self._source.notes:
            self._footnotes(from_right)
        self._lists.finish()
        if self._language:
            self._styles.cover_complex_scripts()
        if from_right:
            remove(every(self._page, "bidi"))
            after = [later for name in ("rtlGutter", "docGrid") if (later := found(self._page, name)) is not None]
            self._page.insert(self._page.index(after[0]) if after else len(self._page), element("w:bidi"))


def write(source: Document, pictures: dict[str, Picture], paper: Paper, blank: word_template.Blank | None) -> bytes:
    """`blank` is from a team's template."""
    is_a_teams = blank is not None
    if blank is None:
        blank = word_template.our_own(paper, is_wide=source.is_wide)
        word_styles.set_our_look(blank.document, fonts.language_of(source.text))
    _Writer(blank, source, pictures, is_a_teams=is_a_teams).write()
    about, out = blank.document.core_properties, io.BytesIO()
    about.title, about.author, about.last_modified_by, about.comments = source.title, "", "", ""
    about.created = about.modified = datetime.now(UTC)
    blank.document.save(out)
    return out.getvalue()
