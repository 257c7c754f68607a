"""Excel's binary .xls, from version 2 on. xlrd has its cells; the margins and text boxes are read from its records."""

import io
import itertools
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import olefile
import xlrd
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from agent.documents import marks
from agent.documents.numbers import shown
from agent.documents.reading import LOCKED
from agent.documents.sheets import as_csv, only_values
from agent.documents.sheets.as_csv import Place, Sheet
from agent.documents.sheets.looks import LOCAL_FORMATS, in_its_font, margin
from agent.errors import Refused
from agent.text.lines import one_line

# Kinds of record, as in [MS-XLS].
_BEGINS, _END = (0x009, 0x209, 0x409, 0x809), 0x00A
_NAME, _PASSWORD, _MORE, _OBJECT, _NOT_CALCULATED, _SHEET, _TEXT_BOX = 0x18, 0x2F, 0x3C, 0x5D, 0x5E, 0x85, 0x1B6
_MARGINS = {0x14: "Header", 0x15: "Footer"}
_OTHER_MARGINS = 0x89C  # of even pages, and of the first
_A_NOTE = b"\x19\0"  # as the kind of an object
_UNICODE_FROM = 80  # Excel 97
_LOST = "charts, pictures and the state of controls, if any. As .xlsx it keeps charts"


def _records(stream: bytes) -> Iterator[tuple[int, int, bytes]]:
    at = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        yield at, kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _characters(data: bytes, count: int) -> str:
    """After a byte that says how wide they are."""
    return data[1:].decode("utf-16-le" if data[:1] == b"\1" else "latin-1", "replace")[:count]


def _other_margins(body: bytes) -> Iterator[str]:
    rest, labels = body[38:], ("Header of even pages", "Footer of even pages", "First header", "First footer")
    for index, (label, count) in enumerate(zip(labels, struct.unpack_from("<4H", body, 30), strict=True)):
        if count:
            if body[28] & (1 << index // 2):
                yield from margin(label, _characters(rest[2:], count))
            rest = rest[3 + count * (2 if rest[2:3] == b"\1" else 1) :]


def _around(stream: bytes, book: Any) -> dict[int, list[str]]:
    """What each sheet has besides its cells, by where the sheet begins. A chart is a sheet within a sheet."""
    found = defaultdict[int, list[str]](list)
    start, depth, is_a_note, text, length = 0, 0, False, "", 0
    for at, kind, body in _records(stream):
        if kind in _BEGINS:
            start, depth = start if depth else at, depth + 1
        elif kind == _END:
            depth = max(depth - 1, 0)
        elif depth > 1:
            continue
        elif kind == _NOT_CALCULATED:
            found[start].append("[Saved before its formulas were calculated, so their values may be out of date]")
        elif kind in _MARGINS and body:
            is_unicode = book.biff_version >= _UNICODE_FROM
            code = _characters(body[2:], 255) if is_unicode else body[1 : 1 + body[0]].decode(book.encoding, "replace")
            found[start] += margin(_MARGINS[kind], code)
        elif kind == _OTHER_MARGINS and len(body) > 38 and not any(body[12:28]):
            found[start] += _other_margins(body)
        elif kind == _OBJECT:
            is_a_note = body[4:6] == _A_NOTE
        elif kind == _TEXT_BOX and not is_a_note:
            text, length = "", int.from_bytes(body[10:12], "little")
        elif kind == _MORE and len(text) < length:
            text += _characters(body, length - len(text))
            if len(text) == length and text.strip():
                found[start].append(f"[Text box: {one_line(text)}]")
    return found


def _value(book: Any, cell: Any, style: Any) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        key = style and style.format_key
        stated = book.format_map[key].format_str if key in book.format_map else None
        code = stated or LOCAL_FORMATS.get(key) or ("yyyy-mm-dd" if cell.ctype == xlrd.XL_CELL_DATE else "General")
        return shown(cell.value, code, CALENDAR_MAC_1904 if book.datemode else CALENDAR_WINDOWS_1900)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#ERROR"))
    return shown(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)


def _cell(book: Any, cell: Any, runs: list[tuple[int, int]]) -> str:
    """`runs` say where each further font begins."""
    if cell.ctype in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
        return ""
    style = book.xf_list[cell.xf_index] if 0 <= cell.xf_index < len(book.xf_list) else None
    text, parts = _value(book, cell, style), []
    for (start, index), (end, _) in itertools.pairwise([(0, style.font_index if style else 0), *runs, (None, 0)]):
        part = text[start:end]
        for font in book.font_list[index : index + 1]:
            part = marks.shifted(part, {1: 1, 2: -1}.get(font.escapement, 0) if runs else 0)
            part = in_its_font(part, font.name, is_struck=bool(font.struck_out))
        parts.append(part)
    return "".join(parts)


def _sheet(book: Any, sheet: Any, under: list[str]) -> Sheet:
    runs = sheet.rich_text_runlist_map
    comments: dict[Place, str] = {p: marks.comment(n.author, n.text) for p, n in sheet.cell_note_map.items()}
    for link in sheet.hyperlink_list:
        if isinstance(address := link.url_or_path, bytes):
            address = address.decode("cp1252", "replace")
        if address:
            place = link.frowx, link.fcolx
            comments[place] = f"[Link: {address}] {comments.get(place, '')}".rstrip()
    return Sheet(
        sheet.name,
        bool(sheet.visibility),
        (
            (r, [_cell(book, cell, runs.get((r, c), [])) for c, cell in enumerate(row)])
            for r, row in enumerate(sheet.get_rows())
        ),
        [((top, left), (bottom - 1, right - 1)) for top, bottom, left, right in sheet.merged_cells],
        comments,
        {index for index, row in sheet.rowinfo_map.items() if row.hidden},
        {index for index, column in sheet.colinfo_map.items() if column.hidden},
        under,
    )


def _stream(data: bytes) -> bytes:
    """olefile opens containers that xlrd calls corrupt."""
    if not data.startswith(olefile.MAGIC):
        return data
    container = olefile.OleFileIO(io.BytesIO(data))
    return bytes(container.openstream("Workbook" if container.exists("Workbook") else "Book").read())


def read(data: bytes) -> str:
    stream, starts = bytearray(_stream(data)), []
    for at, kind, body in _records(bytes(stream)):
        if kind == _PASSWORD:
            raise Refused(LOCKED)
        if kind == _NAME:  # xlrd fails on some of these formulas, and no value depends on them
            stream[at : at + 2] = b"\xff\x7f"
        elif kind == _SHEET and body[5:6] == b"\0":  # one with cells
            starts.append(int.from_bytes(body[:4], "little"))
        elif kind == _END:
            break
    try:
        book = xlrd.open_workbook(
            file_contents=bytes(stream), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except MemoryError:
        raise
    except Exception:  # it also asserts, and lets struct's errors through
        return only_values.read(data)
    around = _around(bytes(stream), book)
    sheets = (
        _sheet(book, sheet, around.get(at, []))
        for sheet, at in zip(book.sheets(), itertools.chain(starts, itertools.repeat(0)), strict=False)
    )
    lost = _LOST if book.biff_version >= _UNICODE_FROM else f"text boxes, {_LOST}"
    return as_csv.written(sheets) + marks.left_out([lost])
