"""Excel's .xlsx. openpyxl gives its values, and what lies around them is read from its parts."""

import datetime
import io
import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lxml import etree
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from agent.documents import marks
from agent.documents.drawings import EMBEDDED, Drawings
from agent.documents.numbers import shown
from agent.documents.package import Element, Package, attribute, name_of, text_of
from agent.documents.sheets import as_csv, bare, only_values
from agent.documents.sheets.as_csv import Place, Sheet
from agent.documents.sheets.bare import Look
from agent.documents.sheets.looks import in_its_font, margin
from agent.text.lines import one_line

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_UNCOMPUTED = re.compile(rb"(</(\w+:)?f>|<(\w+:)?f\b[^>]*/>)\s*(<(\w+:)?v\s*/>|<(\w+:)?v></|</(\w+:)?c>)")
_ZERO_FOR_NOW = re.compile(rb"(</f>|<f\b[^>]*/>)<v>0</v>")  # as XlsxWriter leaves it, with a request to recalculate
_MARGINS = {
    "oddHeader": "Header",
    "oddFooter": "Footer",
    "evenHeader": "Header of even pages",
    "evenFooter": "Footer of even pages",
    "firstHeader": "First header",
    "firstFooter": "First footer",
}
_MARGINS_USED_IF = {"even": "differentOddEven", "firs": "differentFirst"}
_SHIFTS = {"superscript": 1, "subscript": -1}
_STYLED_RUN = re.compile(rb"<(\w+:)?rPr\b")
YES = bare.YES


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text).replace("\r\n", "\n") if "_x" in text else text


def _place(reference: str) -> Place:
    row, column = coordinate_to_tuple(reference.partition(":")[0])
    return row - 1, column - 1


def _cell(cell: Any, formula: Any, looks: dict[str, Look], epoch: datetime.datetime) -> str:
    if cell.value is None:  # a formula has no value until a spreadsheet program has worked it out
        return "" if cell.data_type in ("s", "str") else str(getattr(formula, "text", formula) or "")
    try:
        look = looks[cell.number_format]
    except LookupError:  # a style that the file lacks
        look = Look()
    text = _unescaped(cell.value) if isinstance(cell.value, str) else shown(cell.value, look.code, epoch)
    return in_its_font(text, look.font, is_struck=look.is_struck)


def _rows(values: Any, formulas: Any, spell: Callable[[Any, Any], str]) -> Iterator[tuple[int, list[str]]]:
    beside = formulas.iter_rows(values_only=True) if formulas else itertools.repeat(())
    for index, (row, written) in enumerate(zip(values.iter_rows(), beside, strict=False)):
        yield index, [spell(cell, formula) for cell, formula in itertools.zip_longest(row, written)]


def _note_layout(sheet: Sheet, xml: bytes, address_of: Callable[[Element], str]) -> None:
    tags = ("row", "col", "mergeCell", "hyperlink", "oleObjects", *_MARGINS)
    index = -1
    for _, element in etree.iterparse(io.BytesIO(xml), tag=[f"{{*}}{tag}" for tag in tags], resolve_entities=False):
        match name_of(element):
            case "row":
                index = int(float(element.get("r", index + 2))) - 1
                if element.get("hidden") in YES:
                    sheet.hidden_rows.add(index)
            case "col":
                if element.get("hidden") in YES:
                    sheet.hidden_columns.update(range(int(element.get("min")) - 1, min(int(element.get("max")), 16384)))
            case "mergeCell":
                left, top, right, bottom = range_boundaries(element.get("ref"))
                if left and top:
                    sheet.merged.append(((top - 1, left - 1), (bottom - 1, right - 1)))
            case "hyperlink":
                if address := address_of(element):
                    place = _place(element.get("ref"))
                    sheet.comments[place] = f"[Link: {address}] {sheet.comments.get(place, '')}".rstrip()
            case "oleObjects":
                sheet.under.append(EMBEDDED)
            case name:
                if name[:4] not in _MARGINS_USED_IF or element.getparent().get(_MARGINS_USED_IF[name[:4]]) in YES:
                    sheet.under += margin(_MARGINS[name], _unescaped(text_of(element)))
        element.clear()


def _comments(package: Package, part: str, people: dict[str, str]) -> dict[Place, str]:
    """A thread of comments also has a note, for older programs, which only repeats it."""
    notes: dict[Place, str] = {}
    for root in map(package.xml, package.related(part, "comments")):
        authors = dict(enumerate(map(text_of, root.iterfind("{*}authors/{*}author"))))
        for note in root.iterfind("{*}commentList/{*}comment"):
            words = _unescaped("".join(map(text_of, note.iter("{*}t"))))
            notes[_place(note.get("ref"))] = marks.comment(authors.get(int(note.get("authorId", 0)), ""), words)
    threads: dict[Place, list[str]] = {}
    for root in map(package.xml, package.related(part, "threadedComment")):
        for item in root.iterfind("{*}threadedComment[@ref]"):
            author, words = people.get(item.get("personId"), ""), item.findtext("{*}text") or ""
            said = marks.comment(author, words, is_resolved=item.get("done") in YES)
            threads.setdefault(_place(item.get("ref")), []).append(said)
    return notes | {place: " ".join(said) for place, said in threads.items()}


def _drawn(package: Package, part: str) -> Iterator[str]:
    for drawing in package.related(part, "drawing"):
        for text in Drawings(package, drawing).shapes(package.xml(drawing)):
            yield text if text.startswith("[") else f"[Text box: {one_line(text)}]"
    if package.related(part, "ctrlProp", "control"):
        yield marks.left_out(["the state of tick boxes and other controls"])


def _spell_runs(strings: Element) -> None:
    for style in strings.iterfind(".//{*}r/{*}rPr"):
        for piece in style.getparent().iterfind("{*}t"):
            text = marks.shifted(piece.text or "", _SHIFTS.get(attribute(style.find("{*}vertAlign"), "val"), 0))
            piece.text = in_its_font(text, attribute(style.find("{*}rFont"), "val"), is_struck=bare.is_struck(style))


def is_unworked(package: Package, main: str) -> bool:
    """Whether a formula's 0 only stands in for its value. A workbook that we calculated says `calcOnSave`."""
    settings = package.xml(main).find("{*}calcPr")
    return attribute(settings, "fullCalcOnLoad") in YES and attribute(settings, "calcOnSave") not in YES


def _prepared(package: Package, main: str, part: str) -> bytes:
    """With what openpyxl would drop made into text."""
    xml = package.read(part)
    if is_unworked(package, main) and _ZERO_FOR_NOW.search(xml):
        package.replace(part, xml := _ZERO_FOR_NOW.sub(rb"\1<v/>", xml))
    if not _STYLED_RUN.search(xml):
        return xml
    _spell_runs(package.xml(part))
    return bytes(etree.tostring(package.xml(part), encoding="utf-8"))


def _sheets(package: Package, main: str) -> Iterator[Sheet]:
    entries = [(entry, package.target(main, entry)) for entry in package.xml(main).iterfind("{*}sheets/{*}sheet")]
    with_cells = package.related(main, "worksheet", "xlMacrosheet", "xlIntlMacrosheet")
    xmls = {part: _prepared(package, main, part) for _, part in entries if part in with_cells}
    strings = package.related(main, "sharedStrings") or [p for p in package if p.endswith("/sharedstrings.xml")]
    looks = bare.looks(package, main)
    data = bare.copy(xmls, {part: _prepared(package, main, part) for part in strings[:1]}, list(looks))
    values, formulas, names = bare.opened(package, data), None, {part: str(n) for n, part in enumerate(xmls)}
    is_1904 = attribute(package.xml(main).find("{*}workbookPr"), "date1904") in YES
    spell = partial(_cell, looks=looks, epoch=CALENDAR_MAC_1904 if is_1904 else CALENDAR_WINDOWS_1900)
    people = {
        p.get("id"): p.get("displayName", "") for part in package.related(main, "person") for p in package.xml(part)
    }
    for entry, part in entries:
        is_hidden = entry.get("state", "visible") != "visible"
        sheet = Sheet(_unescaped(entry.get("name", "")), is_hidden, comments=_comments(package, part, people))
        if part not in package:
            sheet.under.append(marks.left_out(["this sheet, which is missing from the file"]))
        elif part in xmls:
            package.in_hand = part
            _note_layout(sheet, xmls[part], partial(package.target, part))
            if has_uncomputed := bool(_UNCOMPUTED.search(xmls[part])):
                formulas = formulas or bare.opened(package, data, with_formulas=True)
            sheet.rows = _rows(
                values[names[part]], formulas[names[part]] if formulas and has_uncomputed else None, spell
            )
        sheet.under += _drawn(package, part)
        yield sheet


def read(package: Package, main: str) -> str:
    return only_values.read(package.rewritten()) if main.endswith(".bin") else as_csv.written(_sheets(package, main))
