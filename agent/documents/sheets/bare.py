"""An .xlsx's cells, read by openpyxl from a copy that holds nothing else.

openpyxl refuses a whole workbook for one attribute that it does not know, in a style, a rule or a print range.
"""

import io
import re
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

import openpyxl
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.xml.constants import PKG_REL_NS, REL_NS, SHARED_STRINGS, SHEET_MAIN_NS, XLSX

from agent.documents.package import Element, Package, attribute
from agent.documents.sheets.looks import LOCAL_FORMATS

YES = ("1", "true")
_PLAIN = (  # without which openpyxl warns
    "<fonts><font/></fonts><fills><fill><patternFill/></fill></fills><borders><border/></borders>"
    "<cellStyleXfs><xf/></cellStyleXfs>"
)
_ROOT = re.compile(rb"<((?:\w+:)?(?:worksheet|macrosheet))\b[^>]*>")
_CELLS = re.compile(rb"<((?:\w+:)?sheetData)\b[^>]*(?<!/)>")


class Look(NamedTuple):
    code: str = "General"
    font: str = ""
    is_struck: bool = False


def is_struck(font: Element) -> bool:
    return any(attribute(strike, "val", "1") in YES for strike in font.iterfind("{*}strike"))


def _listed(styles: Element, name: str) -> list[Element]:
    """An entry may come in several forms, for newer and for older programs."""
    entries = styles.iterfind(f"{{*}}{name}s/*")
    tag = "{*}xf" if name == "cellXf" else f"{{*}}{name}"
    return [next(entry.iter(tag), entry) for entry in entries]


def looks(package: Package, main: str) -> dict[str, Look]:
    """By the number format that a cell has in the copy."""
    styles = package.xml(next(iter(package.related(main, "styles")), "xl/styles.xml"))
    codes = {str(key): code for key, code in (BUILTIN_FORMATS | LOCAL_FORMATS).items()}
    codes |= {one.get("numFmtId"): one.get("formatCode", "") for one in _listed(styles, "numFmt")}
    fonts = {
        str(index): (attribute(font.find("{*}name"), "val"), is_struck(font))
        for index, font in enumerate(_listed(styles, "font"))
    }
    return {
        f'"{index}"': Look(codes.get(style.get("numFmtId"), "General"), *fonts.get(style.get("fontId"), ("", False)))
        for index, style in enumerate(_listed(styles, "cellXf"))
    }


def _styles(codes: list[str]) -> str:
    keys = range(BUILTIN_FORMATS_MAX_SIZE, BUILTIN_FORMATS_MAX_SIZE + len(codes))
    formats = "".join(f"<numFmt numFmtId='{key}' formatCode='{code}'/>" for key, code in zip(keys, codes, strict=True))
    styles = "".join(f"<xf numFmtId='{key}'/>" for key in keys)
    return (
        f"<styleSheet xmlns='{SHEET_MAIN_NS}'><numFmts>{formats}</numFmts>{_PLAIN}<cellXfs>{styles}</cellXfs>"
        "<cellStyles><cellStyle name='Normal' xfId='0'/></cellStyles></styleSheet>"
    )


def _only_cells(xml: bytes) -> bytes:
    if not ((root := _ROOT.search(xml)) and (cells := _CELLS.search(xml, root.end()))):
        return xml[: root.end()].replace(b"/>", b">") + b"</%b>" % root[1] if root else xml
    end = xml.rfind(b"</" + cells[1])
    size = b"<%b ref='A1'/>" % cells[1].replace(b"sheetData", b"dimension")  # or openpyxl reads it all to find one
    return xml[: root.end()] + size + xml[cells.start() : end] + b"</%b></%b>" % (cells[1], root[1]) if end > 0 else xml


def copy(sheets: Mapping[str, bytes], strings: Mapping[str, bytes], codes: list[str]) -> bytes:
    """`sheets` and `strings` are by part. A sheet is named by its place in `sheets`."""
    kinds = {"xl/workbook.xml": XLSX} | dict.fromkeys(strings, SHARED_STRINGS)
    types = "".join(f"<Override PartName={quoteattr(f'/{p}')} ContentType='{kind}'/>" for p, kind in kinds.items())
    entries = "".join(f"<sheet name='{n}' sheetId='{n + 1}' r:id='s{n}'/>" for n in range(len(sheets)))
    relations = "".join(
        f"<Relationship Id='s{n}' Type='{REL_NS}/worksheet' Target={quoteattr(f'/{part}')}/>"
        for n, part in enumerate(sheets)
    )
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("[Content_Types].xml", f"<Types>{types}</Types>")
        book = f"<workbook xmlns='{SHEET_MAIN_NS}' xmlns:r='{REL_NS}'><sheets>{entries}</sheets></workbook>"
        archive.writestr("xl/workbook.xml", book)
        archive.writestr(
            "xl/_rels/workbook.xml.rels", f"<Relationships xmlns='{PKG_REL_NS}'>{relations}</Relationships>"
        )
        archive.writestr("xl/styles.xml", _styles(codes or ['"0"']))
        for part, xml in sheets.items():
            archive.writestr(part, _only_cells(xml))
        for part, xml in strings.items():
            archive.writestr(part, xml)
    return out.getvalue()


def opened(package: Package, data: bytes, *, with_formulas: bool = False) -> Any:
    book = openpyxl.load_workbook(package.lent(data), read_only=True, data_only=not with_formulas, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()
    return book
