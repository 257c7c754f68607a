"""Workbooks as other programs and older versions of Excel save them."""

import io
import struct
import zipfile

import olefile
import openpyxl
import pytest
from msoffcrypto.format.ooxml import OOXMLFile
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from agent.documents.numbers import shown
from tests.agent.documents.readings import reading, refusal
from tests.fakes.compound import compound
from tests.fakes.documents import archive, sample

SHEET = "xl/worksheets/sheet1.xml"


def parts(value=417.5, code="0.00", epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    book.active.append(["Gravel", value])
    book.active["B1"].number_format = code
    book.save(out := io.BytesIO())
    with zipfile.ZipFile(out) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def changed(part, old, new):
    found = parts()
    assert old in found[part]
    return archive(found | {part: found[part].replace(old, new)})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("xlsx_empty_format.xlsx", "Gravel,417.5"),
        ("xls_excel4.xls", "Gravel,417\n"),
        ("xls_header.xls", "[Header: Draft figures, not audited]"),
    ],
)
def test_a_sample_reads_as_it_shows(name, words):
    assert words in reading(sample(name))


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (417.5, "", "417.5"),
        (417.5, "Standard", "417.5"),
        (1e-20, "GENERAL", "1e-20"),
        (417.5, "0.00 USD", "417.50 USD"),
        (-0.0625, "h:mm", "-1:30"),
        (0.5, "mm:ss.0", "12:00:00"),
        (20260417, "yyyy-mm-dd", "20260417"),
    ],
)
def test_an_odd_format_changes_no_value(value, code, text):
    assert reading(archive(parts(value, code))) == f"[Sheet: Sheet]\nGravel,{text}"


def test_a_sum_of_hours_is_no_date_in_the_macs_calendar():
    assert shown(1.5, "h:mm", CALENDAR_MAC_1904) == "12:00:00 [=36:00]"


def test_a_date_is_counted_from_its_workbooks_own_start():
    assert reading(archive(parts(365, "yyyy-mm-dd", CALENDAR_MAC_1904))).endswith("1904-12-31")


RULE = b'<conditionalFormatting sqref="A1"><cfRule type="odd" priority="1"/></conditionalFormatting>'


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("xl/styles.xml", b"<xf ", b'<xf unknown="1" '),
        ("xl/styles.xml", b'fontId="0"', b'fontId="7"'),
        ("xl/workbook.xml", b"<workbookView ", b'<workbookView unknown="1" '),
        (SHEET, b"</sheetData>", b"</sheetData>" + RULE),
    ],
)
def test_an_oddity_outside_the_cells_does_not_refuse_the_workbook(part, old, new):
    assert reading(changed(part, old, new)) == "[Sheet: Sheet]\nGravel,417.50"


@pytest.mark.parametrize(("is_used", "end"), [(b"1", "[First header: Draft]"), (b"0", "417.50")])
def test_the_first_pages_header_is_read_if_it_is_used(is_used, end):
    margins = b'<headerFooter differentFirst="%b"><firstHeader>&amp;CDraft</firstHeader></headerFooter>' % is_used
    assert reading(changed(SHEET, b"</worksheet>", margins + b"</worksheet>")).endswith(end)


def encrypted(password):
    plain = archive(parts() | {"docProps/filler.bin": bytes(range(256)) * 20})
    OOXMLFile(io.BytesIO(plain)).encrypt(password, out := io.BytesIO())
    return out.getvalue()


def test_a_workbook_that_excel_opens_without_a_password_is_read():
    assert reading(encrypted("VelvetSweatshop")).endswith("Gravel,417.50")


def test_a_workbook_with_a_password_is_called_locked():
    assert "locked with a password" in refusal(encrypted("secret"))


def record(kind, body):
    return struct.pack("<HH", kind, len(body)) + body


def xls_with(*records):
    """At the end of its last sheet."""
    stream = olefile.OleFileIO(io.BytesIO(sample("budget.xls"))).openstream("Workbook").read()
    end = stream.rindex(record(0x0A, b""))
    return compound({"Workbook": stream[:end] + b"".join(records) + stream[end:]})


def test_a_text_box_is_read_under_its_own_sheet():
    shape = record(0x5D, struct.pack("<4H14x4x", 0x15, 18, 6, 9))
    text = record(0x1B6, struct.pack("<10xHH4x", 9, 16)) + record(0x3C, b"\0Excl. VAT") + record(0x3C, bytes(16))
    assert "Kept away\n\n[Text box: Excl. VAT]" in reading(xls_with(shape, text))


def test_a_power_in_an_old_cell_stays_a_power():
    plain = record(0x31, struct.pack("<5H4xB", 200, 0, 0, 400, 0, 5) + b"Arial")
    raised = record(0x31, struct.pack("<5H4xB", 200, 0, 0, 400, 1, 5) + b"Arial")
    book = record(0x809, struct.pack("<4H", 0x500, 5, 0, 0)) + plain + raised + record(0xE0, bytes(16))
    book += record(0x85, struct.pack("<IH", len(book) + 16, 0) + b"\1A") + record(0x0A, b"")
    cell = record(0xD6, struct.pack("<4H", 0, 0, 0, 3) + b"106" + bytes([1, 2, 1]))
    sheet = record(0x809, struct.pack("<4H", 0x500, 0x10, 0, 0)) + cell + record(0x0A, b"")
    assert reading(compound({"Book": book + sheet})).startswith("[Sheet: A]\n10^6\n")


def test_an_old_workbook_that_xlrd_fails_on_gives_its_values_and_says_so():
    text = reading(xls_with(record(0x1C, struct.pack("<4H", 0, 0, 0, 1) + b"\1\0\0A" + bytes(9))))
    assert "Kept away\n\n[Left out: number formats" in text
