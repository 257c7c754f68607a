"""A workbook's bare values, by calamine: an .xlsb, or an .xls that xlrd cannot open."""

import io
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from agent.documents import marks
from agent.documents.numbers import shown
from agent.documents.sheets import as_csv
from agent.documents.sheets.as_csv import Sheet
from agent.errors import Refused

_LOST = (
    "number formats (so 0.075 may show as 7.5%), errors such as #N/A (which read as empty), what is hidden or struck "
    "out, notes, merges, headers, footers and drawings, if any. As .xlsx it keeps them"
)


def _sheets(book: CalamineWorkbook) -> Iterator[Sheet]:
    for about in book.sheets_metadata:
        has_cells = about.typ == SheetTypeEnum.WorkSheet
        rows = book.get_sheet_by_name(about.name).to_python(skip_empty_area=False) if has_cells else []
        is_hidden = about.visible != SheetVisibleEnum.Visible
        yield Sheet(about.name, is_hidden, enumerate([*map(shown, row)] for row in rows))


def read(data: bytes) -> str:
    try:
        return as_csv.written(_sheets(CalamineWorkbook.from_filelike(io.BytesIO(data)))) + marks.left_out([_LOST])
    except CalamineError:
        raise Refused(
            "is a binary Excel workbook that is unusual or damaged; save it as .xlsx and attach that"
        ) from None
