"""OpenDocument's text, sheets and slides. anydoc would run a comment into its sentence, and miscount clauses."""

import itertools
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from bs4 import BeautifulSoup
from lxml import etree

from agent.documents import html, marks, numbers, odf_lists, tables
from agent.documents.drawings import EMBEDDED
from agent.documents.package import Element, Package, attribute, name_of, text_of
from agent.documents.reading import LOCKED
from agent.documents.sheets import as_csv
from agent.errors import Refused
from agent.text.lines import one_line

_UNSAID = {"tracked-changes", "sequence-decls", "title", "desc", "forms", "binary-data", "note-citation", "scripts"}
_UNSAID |= {"number", "creator-initials"}
_CELLS = ("{*}table-cell", "{*}covered-table-cell")
_CHANGES = {"insertion": marks.INSERTED, "deletion": marks.DELETED}
_LIST_STYLE = "list-style-name"  # empty in the style of a heading that has no number
_MOST_COLUMNS = 16_384


def _count(element: Element, name: str) -> int:
    return int(attribute(element, name, "1"))


def _own(table: Element, tag: str) -> Iterator[Element]:
    """Its rows or columns, which may be in groups, and not those of a table inside it."""
    return (found for found in table.iter(tag) if next(found.iterancestors("{*}table")) is table)


class _Reader:
    def __init__(self, package: Package, folder: str = "") -> None:
        self._package = package
        self.content, self.master = package.xml(f"{folder}content.xml"), package.xml(f"{folder}styles.xml")
        styles = itertools.chain(*(root.iter("{*}style", "{*}list-style") for root in (self.master, self.content)))
        self._styles = {(name_of(style), attribute(style, "name")): style for style in styles}
        self._changes = {
            attribute(region, "id"): region[0] for region in self.content.iter("{*}changed-region") if len(region)
        }
        self._controls = {attribute(box, "id"): box for box in self.content.iter("{*}checkbox", "{*}radio")}
        self._properties: dict[str, dict[str, str]] = {}
        self._counts, self._outline = odf_lists.Counts(), self.master.find(".//{*}outline-style")
        self._open: dict[str, str] = {}  # the insertions that we are inside

    def _of_a_style(self, key: str) -> dict[str, str]:
        if key not in self._properties and (style := self._styles.get(("style", key))) is not None:
            self._properties[key] = {}  # a broken file's parents may go round
            own = {name.rpartition("}")[2]: value for group in (style, *style) for name, value in group.items()}
            self._properties[key] = self._of_a_style(attribute(style, "parent-style-name")) | own
        return self._properties.get(key, {})

    def property(self, element: Element, name: str) -> str:
        return self._of_a_style(attribute(element, "style-name")).get(name, "")

    def _words(self, element: Element, text: str | None) -> str:
        """A text that stands directly in `element`. The nearest of its spans, its paragraph and its cell decides."""
        if not (text := re.sub(r"[\n\t ]+", " ", text or "")).strip():
            return text
        looks: dict[str, str] = {}
        for holder in (element, *element.iterancestors("{*}span", "{*}p", "{*}h", "{*}table-cell")):
            looks = self._of_a_style(attribute(holder, "style-name")) | looks
        text = marks.in_font(re.sub(r"(?<! )\d$", "", looks.get("font-name", "")), text)
        if position := looks.get("text-position", "").partition(" ")[0]:
            text = marks.shifted(text, {"super": 1, "sub": -1}.get(position) or float(position.rstrip("%")))
        if looks.get("text-line-through-style", looks.get("text-line-through-type", "none")) != "none":
            text = marks.struck(text)
        return marks.marked(marks.HIDDEN, text) if looks.get("display") == "none" else text

    def _change(self, mark: Element) -> str:
        key = attribute(mark, "change-id")
        if (change := self._changes.get(key)) is None or name_of(change) not in _CHANGES:
            return ""
        if name_of(mark) == "change-end":
            return marks.CLOSE if self._open.pop(key, None) else ""
        kind, author = _CHANGES[name_of(change)], change.findtext(".//{*}creator") or ""
        if name_of(mark) == "change-start":
            return self._open.setdefault(key, marks.opening(kind, author))
        del self._changes[key]
        gone = (found for child in change if name_of(child) != "change-info" for found in child.iter("{*}p", "{*}h"))
        words = list(map(self._inline, gone))  # without numbers, which it no longer has
        return marks.marked(kind, (" " if "".join(words).strip() else "¶").join(words), author)

    def comment(self, note: Element) -> str:
        words = " ".join(self.blocks(child for child in note if name_of(child) in ("p", "list")))
        return marks.comment(
            note.findtext("{*}creator") or "", words, is_resolved=attribute(note, "resolved") == "true"
        )

    def _object(self, reference: Element) -> str:
        try:
            inner = _Reader(self._package, attribute(reference, "href").removeprefix("./").rstrip("/") + "/")
        except etree.XMLSyntaxError:
            return EMBEDDED
        if name_of(inner.content) == "math":
            etree.strip_elements(inner.content, "{*}annotation")
            return f"${html.mathml(BeautifulSoup(etree.tostring(inner.content), 'xml'))}$"
        if (chart := inner.content.find(".//{*}chart/{*}chart")) is None:
            return EMBEDDED
        title = "; ".join(one_line(text_of(found)) for found in chart.iter("{*}title")) or "no title"
        return "\n".join([f"[Chart: {title}]", *inner.blocks(chart.iterfind("{*}table"))])

    def _frame(self, frame: Element) -> str:
        """Its children are the same thing, best first."""
        first = next((child for child in frame if name_of(child) not in _UNSAID), None)
        match "" if first is None else name_of(first):
            case "image":
                return marks.image(frame.findtext("{*}desc") or frame.findtext("{*}title"))
            case "object":
                return self._object(first)
            case "object-ole" | "plugin":
                return EMBEDDED
        return "\n".join(self.blocks([] if first is None else [first]))

    def _piece(self, child: Element) -> str:
        match name_of(child):
            case "s":
                return " " * min(_count(child, "c"), 100)
            case "tab":
                return "\t"
            case "line-break":
                return "\n"
            case "a":
                words, address = self._inline(child), attribute(child, "href")
                return f"[{words}]({address})" if "://" in address and address not in words else words
            case "change" | "change-start" | "change-end":
                return self._change(child)
            case "annotation":
                return f" {self.comment(child)} "
            case "note":
                return f" [Note: {' '.join(self.blocks(child))}]"
            case "frame":
                return self._frame(child)
            case "control":
                box = self._controls.get(attribute(child, "control"))
                is_ticked = attribute(box, "current-state") == "checked" or attribute(box, "current-selected") == "true"
                return (
                    "[Form field, not read]"
                    if box is None
                    else f"{marks.box(is_ticked=is_ticked)} {attribute(box, 'label')}"
                )
            case "fieldmark" if "CHECKBOX" in attribute(child, "type"):
                return marks.box(is_ticked=any(attribute(parameter, "value") == "true" for parameter in child))
            case "p" | "h":
                return f"{self._inline(child)} "
        return "" if name_of(child) in _UNSAID else self._inline(child)

    def _inline(self, element: Element) -> str:
        parts = [self._words(element, element.text)]
        for child in element:
            parts += [self._piece(child), self._words(element, child.tail)]
        return "".join(parts)

    def _items(self, items: Iterable[Element], key: str, count: odf_lists.Count, depth: int) -> Iterator[str]:
        for item in items:
            is_first = name_of(item) in ("list-item", "numbered-paragraph")
            style = self._styles.get(("list-style", attribute(item, "style-override", key)))
            for child in item:
                if name_of(child) == "list":
                    if is_first and attribute(item, "start-value"):
                        odf_lists.label(style, count, depth, item)
                    yield from self._items(child, attribute(child, "style-name", key), count, depth + 1)
                elif name_of(child) in ("p", "h"):
                    label = odf_lists.label(style, count, depth, item) if is_first else ""
                    yield self._paragraph(child, label if name_of(child) == "h" else "  " * depth + label)
                else:
                    continue
                is_first = False

    def _list(self, element: Element) -> str:
        items, depth = (
            (element, 0) if name_of(element) == "list" else ([element], min(_count(element, "level"), 10) - 1)
        )
        return "\n".join(self._items(items, attribute(element, "style-name"), self._counts.of(element), depth))

    def _paragraph(self, element: Element, label: str = "") -> str:
        """An insertion that goes on past its end is closed there, and opened again in the next."""
        text = "".join(self._open.values()) + self._inline(element).strip() + marks.CLOSE * len(self._open)
        if name_of(element) != "h":
            return label + text
        level = _count(element, "outline-level")
        is_counted = attribute(element, "is-list-header") != "true" and name_of(element.getparent()) != "list-header"
        if not label and is_counted and self._of_a_style(attribute(element, "style-name")).get(_LIST_STYLE) != "":
            label = odf_lists.label(self._outline, self._counts.of_headings, min(level, 10) - 1, element)
        return f"{'#' * min(level, 6)} {label.removeprefix('- ')}{text}" if label or text else ""

    def _cells(self, row: Element) -> Iterator[tables.Cell]:
        for cell in row.iterfind("{*}table-cell"):
            spans = _count(cell, "number-columns-spanned"), _count(cell, "number-rows-spanned")
            yield from [tables.Cell("\n".join(self.blocks(cell)), *spans)] * min(
                _count(cell, "number-columns-repeated"), 1000
            )

    def blocks(self, elements: Iterable[Element]) -> Iterator[str]:
        for element in elements:
            texts: Iterable[str]
            match name_of(element):
                case "p" | "h":
                    texts = [self._paragraph(element)]
                case "list" | "numbered-paragraph":
                    texts = [self._list(element)]
                case "table":
                    texts = [tables.markdown(tables.laid_out(map(self._cells, _own(element, "{*}table-row"))))]
                case "frame" | "annotation" | "control" | "change" | "change-start" | "change-end":
                    texts = [self._piece(element)]
                case "notes":
                    frames = (frame for frame in element if attribute(frame, "class", "notes") == "notes")
                    texts = [f"Notes: {words}" for words in self.blocks(frames)]
                case name:
                    texts = [] if name in _UNSAID or name.endswith("-source") else self.blocks(element)
            yield from (text for text in texts if text.strip())


def _value(reader: _Reader, cell: Element) -> str:
    display, kind = "\n".join(reader.blocks(cell.iterfind("{*}p"))), attribute(cell, "value-type")
    if kind == "date":
        return attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00")
    if kind not in ("float", "currency", "percentage"):
        return display or attribute(cell, "formula").removeprefix("of:")
    number = Decimal(numbers.plain(float(attribute(cell, "value", "0")))).scaleb(2 if kind == "percentage" else 0)
    exact = f"{number.normalize():f}"
    if re.sub(r"\D", "", display).strip("0") == re.sub(r"\D", "", exact).strip("0") and re.search(r"\d", display):
        return display
    return numbers.with_exact(display, exact + "%" * (kind == "percentage")) if display else exact


def _sheet(reader: _Reader, table: Element) -> as_csv.Sheet:
    sheet = as_csv.Sheet(attribute(table, "name"), reader.property(table, "display") == "false")
    rows: list[Iterable[tuple[int, list[str]]]] = []
    index = 0
    for row in _own(table, "{*}table-row"):
        cells: list[str] = []
        for cell in row.iterchildren(*_CELLS):
            place, down, across = (
                (index, len(cells)),
                _count(cell, "number-rows-spanned"),
                _count(cell, "number-columns-spanned"),
            )
            if down * across > 1:
                sheet.merged.append((place, (index + down - 1, len(cells) + min(across, _MOST_COLUMNS) - 1)))
            if (note := cell.find("{*}annotation")) is not None:
                sheet.comments[place] = reader.comment(note)
            sheet.under += reader.blocks(child for child in cell if name_of(child) not in ("p", "annotation"))
            cells += [_value(reader, cell)] * min(_count(cell, "number-columns-repeated"), _MOST_COLUMNS - len(cells))
        while cells and not cells[-1]:
            cells.pop()
        indexes = range(index, index := index + _count(row, "number-rows-repeated"))
        if cells:
            rows.append(zip(indexes, map(list, itertools.repeat(cells)), strict=False))
            sheet.hidden_rows.update(indexes if attribute(row, "visibility", "visible") != "visible" else ())
    index = 0
    for column in _own(table, "{*}table-column"):
        indexes = range(index, index := min(index + _count(column, "number-columns-repeated"), _MOST_COLUMNS))
        sheet.hidden_columns.update(indexes if attribute(column, "visibility", "visible") != "visible" else ())
    sheet.rows = itertools.chain(*rows)
    sheet.under += reader.blocks(table.iterfind("{*}shapes"))
    return sheet


def _slide(reader: _Reader, number: int, page: Element) -> str:
    state = " (hidden)" if reader.property(page, "visibility") == "hidden" else ""
    return "\n".join([f"[Slide {number}{state}]", *reader.blocks(page)])


def read(package: Package) -> str:
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise Refused(LOCKED)
    reader = _Reader(package)
    (body,) = reader.content.find("{*}body")
    if name_of(body) == "spreadsheet":
        lost = ["its tracked changes"] if body.find("{*}tracked-changes/*") is not None else []
        return as_csv.written(_sheet(reader, table) for table in body.iterfind("{*}table")) + marks.left_out(lost)
    if name_of(body) != "text":
        return marks.paragraphs(*(_slide(reader, n, page) for n, page in enumerate(body.iterfind("{*}page"), 1)))

    def margins(kind: str) -> list[str]:
        found = (child for child in reader.master.iterfind(".//{*}master-page/*") if name_of(child).startswith(kind))
        texts = dict.fromkeys(one_line(" ".join(reader.blocks(margin))) for margin in found)
        return [f"[{kind.title()}: {text}]" for text in texts if text]

    return marks.paragraphs(*margins("header"), *reader.blocks(body), *margins("footer"))
