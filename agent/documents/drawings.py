"""DrawingML, which Word, Excel and PowerPoint share: the text of shapes, tables, charts and diagrams."""

import io
import re
import zipfile
from collections.abc import Iterator

from lxml import etree

from agent.documents import blocks, marks, tables
from agent.documents.numbering import spelled
from agent.documents.package import Element, Package, attribute, name_of, text_of
from agent.text.lines import one_line

EMBEDDED = "[Embedded object, not read]"
_BULLETS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_AROUND = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def equation(element: Element) -> str:
    """anydoc reads equations, but only in a document."""
    maths = b"".join(etree.tostring(math, with_tail=False) for math in element.iter("{*}oMath"))
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(
            "word/document.xml", b'<document xmlns="%b"><body><p>%b</p></body></document>' % (_WORD.encode(), maths)
        )
    return blocks.Writer(blocks.parsed(out.getvalue(), "docx")).text()


def _points(series: Element, *names: str) -> dict[int, str]:
    """By index. A category may have several levels, the outermost last."""
    from agent.documents.numbers import shown  # it is slow to import, and most documents have no chart

    found: dict[int, str] = {}
    for holder in (child for child in series if name_of(child) in names):
        code = holder.findtext(".//{*}formatCode") or "General"
        for point in holder.iter("{*}pt"):
            value, index = text_of(point).strip(), int(point.get("idx", 0))
            if name_of(point.getparent()).startswith("num") and value.lstrip("-")[:1].isdigit():
                value = shown(float(value), point.get("formatCode", code))
            found[index] = f"{value} / {found[index]}" if index in found else value
        if not found and (cells := holder.findtext(".//{*}f") or holder.findtext("{*}v")):
            found[0] = cells
    return found


def _label(scheme: str, number: int) -> str:
    around = next((around for ending, around in _AROUND.items() if scheme.endswith(ending)), "{}.")
    return around.format(spelled(number, _BULLETS.get(scheme[:7], "1")))


def _is_hidden(element: Element) -> bool:
    """By its shape or a group. Excel calls the shapes of its controls hidden too, and shows them."""
    holders = element.iterancestors("{*}sp", "{*}grpSp", "{*}graphicFrame")
    abouts = (about for holder in holders if (about := next(holder.iter("{*}cNvPr"), None)) is not None)
    return any(about.get("hidden") in ("1", "true") and about.find(".//{*}compatExt") is None for about in abouts)


def _as_shown(text: str, element: Element) -> str:
    return "\n".join(marks.marked(marks.HIDDEN, line) for line in text.split("\n")) if _is_hidden(element) else text


class Drawings:
    """Those of one part."""

    def __init__(self, package: Package, part: str) -> None:
        self._package = package
        self._part = part

    def _address(self, looks: Element) -> str:
        """Where a click leads, if that is outside the file."""
        link = looks.find("{*}hlinkClick")
        address = "" if link is None else self._package.target(self._part, link)
        return address if "://" in address or address.startswith("mailto:") else ""

    def _run(self, run: Element) -> str:
        text = run.findtext("{*}t") or ""
        if (style := run.find("{*}rPr")) is None:
            return text
        font = style.find("{*}sym" if re.search("[\uf000-\uf0ff]", text) else "{*}latin")
        text = marks.in_font(attribute(font, "typeface"), text)
        text = marks.shifted(text, float(style.get("baseline", "0").rstrip("%")))
        if style.get("strike", "noStrike") != "noStrike":
            text = marks.struck(text)
        address = self._address(style)
        return f"[{text}]({address})" if address.removeprefix("mailto:") not in text else text

    def _paragraph(self, paragraph: Element) -> str:
        parts = []
        for child in paragraph:
            if name_of(child) in ("r", "fld"):
                parts.append(self._run(child))
            elif name_of(child) == "br":
                parts.append("\n")
            elif child.find(".//{*}oMath") is not None:
                parts.append(equation(child))
        return "".join(parts)

    def words(self, body: Element) -> str:
        lines = []
        counts: dict[int, tuple[tuple[str, int], int]] = {}  # by level: the scheme and its start, and the last number
        for paragraph in body.iter("{*}p"):
            if (text := self._paragraph(paragraph)).strip():
                level = next((int(style.get("lvl", 0)) for style in paragraph.iterfind("{*}pPr")), 0)
                text = _as_shown(text, body)
                before, number = counts.get(level, (None, 0))
                counts = {outer: count for outer, count in counts.items() if outer < level}
                if (auto := paragraph.find("{*}pPr/{*}buAutoNum")) is not None:
                    scheme, start = numbering = auto.get("type", ""), int(auto.get("startAt", 1))
                    counts[level] = numbering, (number := number + 1 if numbering == before else start)
                    text = f"{_label(scheme, number)} {text}"
                lines.append("  " * level + text)
        return "\n".join(lines)

    def _cells(self, row: Element) -> Iterator[tables.Cell]:
        for cell in row.iterfind("{*}tc"):
            if {cell.get("hMerge"), cell.get("vMerge")}.isdisjoint({"1", "true"}):
                yield tables.Cell(self.words(cell), int(cell.get("gridSpan", 1)), int(cell.get("rowSpan", 1)))

    def _chart(self, chart: Element) -> str:
        titles = [self.words(title) or " ".join(map(text_of, title.iter("{*}v"))) for title in chart.iter("{*}title")]
        lines = [f"[Chart: {one_line('; '.join(filter(None, titles))) or 'no title'}]"]
        last_heading = None
        for number, series in enumerate(chart.iter("{*}ser"), 1):
            labels, values, sizes = (
                _points(series, "cat", "xVal"),
                _points(series, "val", "yVal"),
                _points(series, "bubbleSize"),
            )
            places = sorted({*labels, *values})
            if labels and (heading := ["", *(labels.get(place, "") for place in places)]) != last_heading:
                lines.append(tables.row_of(last_heading := heading))
            name = " ".join(_points(series, "tx").values()) or f"Series {number}"
            lines.append(tables.row_of([name, *(values.get(place, "") for place in places)]))
            if sizes:
                lines.append(tables.row_of([f"{name}, size", *(sizes.get(place, "") for place in places)]))
        for level in chart.iterfind(".//{*}chartData//{*}lvl"):  # the kinds of chart that came with Office 2016
            points = {int(point.get("idx", 0)): text_of(point) for point in level}
            lines.append(tables.row_of(points.get(place, "") for place in range(max(points, default=-1) + 1)))
        return "\n".join(lines)

    def graphic(self, data: Element) -> str:
        """A `graphicData`. Empty unless it holds a table, a chart, a diagram or a canvas with words."""
        if (table := data.find("{*}tbl")) is not None:
            return "\n".join(tables.rows_of(tables.laid_out(map(self._cells, table.iterfind("{*}tr")))))
        if (chart := data.find("{*}chart")) is not None:
            return self._chart(self._package.xml(self._package.target(self._part, chart)))
        if (diagram := data.find("{*}relIds")) is not None:
            words = self.words(self._package.xml(self._package.target(self._part, diagram, "dm")))
            return f"[Diagram, without its arrows and layout]\n{words}"
        return "" if (canvas := data.find("{*}lockedCanvas")) is None else self.words(canvas)

    def shapes(self, parent: Element) -> Iterator[str]:
        """The text of all that is under `parent`, in the order of the file."""
        for child in parent:
            match name_of(child):
                case "txBody":
                    if (words := self.words(child)).strip():
                        yield words
                case "graphicData":
                    text = self.graphic(child) or EMBEDDED
                    yield text if marks.opening(marks.HIDDEN) in text else _as_shown(text, child)
                case "pic":
                    about = child.find(".//{*}cNvPr")
                    is_a_clip = any(name_of(node) in ("videoFile", "audioFile") for node in child.iter())
                    yield (
                        "[Video or sound, not read]"
                        if is_a_clip
                        else marks.image(None if about is None else about.get("descr"))
                    )
                case "AlternateContent":  # the same thing, for newer and for older programs
                    yield from next(filter(None, (list(self.shapes(choice)) for choice in child)), [])
                case "contentPart":
                    yield "[Ink, not read]"
                case _:
                    yield from self.shapes(child)
            if name_of(child) in ("sp", "pic"):
                yield from (f"[Link: {to}]" for to in map(self._address, child.iterfind("*/{*}cNvPr")) if to)
