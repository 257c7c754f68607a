"""What a PDF reads as, however it is drawn."""

import io

import pypdf
import pytest
from PIL import Image
from pypdf.generic import DecodedStreamObject, NameObject

from agent.documents import convert, marks
from agent.documents.outline import glance
from agent.documents.pdf import pages
from agent.documents.reading import Allowance
from agent.errors import Refused
from tests.fakes.documents import drawn_pdf, sample, shown
from tests.fakes.forms import form, pdf_object


def converted(data):
    return convert.convert("pdf", "file", data, Allowance())


def reading(data):
    return converted(data).reading.decode()


def lines(data):
    return [line for line in reading(data).split("\n") if not line.startswith(("[Page", "[Image", marks.SCANNED))]


def stream(instructions, **entries):
    (made := DecodedStreamObject()).set_data(instructions.encode())
    made.update(pdf_object(entries))
    return made


def painted(page, *, rotation=0, inner="", notes=()):
    """The page may use the form /Inner, and the states /Faint, /Clear and /Multiply."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(drawn_pdf(page, notes=notes)))
    resources = writer.pages[0].rotate(rotation)["/Resources"]
    held = stream(inner, Subtype="/Form", BBox=[0, 0, 600, 800], Resources={})
    held["/Resources"][NameObject("/Font")] = resources["/Font"]
    resources.update(
        pdf_object(
            {"ExtGState": {"Faint": {"ca": 0.4}, "Clear": {"ca": 0}, "Multiply": {"BM": "/Multiply"}}, "XObject": {}}
        )
    )
    resources["/XObject"][NameObject("/Inner")] = writer._add_object(held)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def image(x, y, width, height, pixels="00"):
    size = f"/W {len(pixels) // 2} /H 1"
    return f"q {width} 0 0 {height} {x} {y} cm BI {size} /BPC 8 /CS /G /F /AHx ID {pixels}> EI Q "


WITNESS = shown("Witness: Marlowe")
BOX = "68 195 60 17 re f "
OVER_THE_NAME = {"Rect": [68, 195, 128, 212]}
SCAN = image(0, 0, 600, 800, "ff30" * 150)
BLOTTED_SCAN = image(0, 0, 600, 800, "ff30" * 17 + "08" * 30 + "ff30" * 118)
UNSEEN = f"3 Tr {WITNESS} 0 Tr "


@pytest.mark.parametrize(
    "document",
    [
        pytest.param({"page": WITNESS + BOX}, id="a black box"),
        pytest.param({"page": f"{WITNESS} 1 g {BOX}"}, id="a white box"),
        pytest.param({"page": WITNESS + image(68, 195, 60, 17, "20a0")}, id="an image"),
        pytest.param({"page": f"{WITNESS} 16 w 68 204 m 128 204 l S"}, id="a marker's stroke"),
        pytest.param({"page": BOX + WITNESS}, id="a black highlight"),
        pytest.param({"page": WITNESS + BOX, "rotation": 90}, id="on a rotated page"),
        pytest.param({"page": f"{WITNESS} 1 0 0 1 68 195 cm /Inner Do", "inner": "0 0 60 17 re f"}, id="in a form"),
        pytest.param({"page": "q 1 0 0 1 0 100 cm /Inner Do Q 68 295 60 17 re f", "inner": WITNESS}, id="over a form"),
        pytest.param({"page": WITNESS, "notes": [{"Subtype": "/Redact", **OVER_THE_NAME}]}, id="a redaction"),
        pytest.param(
            {"page": WITNESS, "notes": [{"Subtype": "/Square", "IC": [0, 0, 0], **OVER_THE_NAME}]}, id="a note"
        ),
        pytest.param(
            {"page": WITNESS + "3 w " + "".join(f"68 {y} m 128 {y} l S " for y in range(196, 212, 2))}, id="a pen"
        ),
        pytest.param({"page": f"{WITNESS} 16 0 0 16 0 0 cm 4.25 12.75 m 8 12.75 l S"}, id="a stroke that is scaled"),
        pytest.param({"page": BLOTTED_SCAN + UNSEEN}, id="in a scan"),
        pytest.param({"page": WITNESS + BLOTTED_SCAN}, id="in a scan that is over its text"),
        pytest.param({"page": SCAN + UNSEEN + BOX}, id="over a scan"),
        pytest.param({"page": WITNESS + SCAN + BOX}, id="over a scan that is over its text"),
    ],
)
def test_covered_text_is_marked_and_not_quoted(document):
    assert lines(painted(**document))[0] == "Witness: [Covered text]"


@pytest.mark.parametrize(
    "document",
    [
        pytest.param({"page": f"0.8 g {BOX} 0 g {WITNESS}"}, id="on a shaded cell"),
        pytest.param({"page": f"35.5 100 2.1 200 re f 0.8 g 0 190 200 30 re f 0 g {WITNESS}"}, id="over a buried rule"),
        pytest.param({"page": f"0 190 200 30 re f 1 g {WITNESS}"}, id="white on a dark box"),
        pytest.param({"page": f"{WITNESS} /Faint gs {BOX}"}, id="under a translucent box"),
        pytest.param({"page": f"{WITNESS} /Multiply gs 1 1 0 rg {BOX}"}, id="under a highlighter"),
        pytest.param({"page": f"{WITNESS} 0 0 10 10 re W n {BOX}"}, id="under a box that is clipped away"),
        pytest.param({"page": f"{WITNESS} 10 180 200 50 re 12 182 196 46 re f*"}, id="in a frame"),
        pytest.param({"page": f"{WITNESS} 0.9 g 0 190 200 30 re f 0 g {WITNESS}"}, id="drawn again"),
        pytest.param({"page": image(0, 190, 200, 30, "2040") + f"1 g {WITNESS}"}, id="white on a picture"),
        pytest.param({"page": f"0 0 90 800 re W n {WITNESS}"}, id="cut short in a word"),
        pytest.param({"page": image(0, 0, 600, 800, "ff") + UNSEEN}, id="beside the words of its scan"),
        pytest.param({"page": SCAN + UNSEEN}, id="unseen over a scan"),
        pytest.param({"page": image(0, 0, 600, 800, "5810" * 150) + UNSEEN}, id="unseen over a dim scan"),
        pytest.param({"page": WITNESS + SCAN}, id="under a scan"),
        pytest.param({"page": f"{SCAN} {UNSEEN} /Multiply gs 1 1 0 rg {BOX}"}, id="of a highlighted scan"),
    ],
)
def test_text_that_shows_is_read(document):
    assert lines(painted(**document)) == ["Witness: Marlowe"]


@pytest.mark.parametrize(
    "document",
    [
        pytest.param({"page": f"1 g {WITNESS}"}, id="white"),
        pytest.param({"page": f"0 190 200 30 re f 1 g 0 180 300 50 re f {WITNESS}"}, id="white on a white box"),
        pytest.param({"page": f"/Clear gs {WITNESS}"}, id="clear"),
        pytest.param({"page": UNSEEN}, id="not painted"),
        pytest.param({"page": f"1 0 0 1 700 0 cm {WITNESS}"}, id="off the page"),
        pytest.param({"page": f"0 0 10 10 re W n {WITNESS}"}, id="clipped"),
        pytest.param({"page": "0 0 10 10 re W n /Inner Do", "inner": WITNESS}, id="in a form that is clipped"),
    ],
)
def test_text_that_does_not_show_is_marked_as_hidden(document):
    assert lines(painted(**document)) == ["[Hidden: Witness: Marlowe]"]


def test_the_ground_of_a_dark_scan_is_not_taken_for_a_black_box():
    scan = image(0, 0, 600, 800, "10e0" * 16 + "10" * 268)
    assert lines(painted(scan + UNSEEN)) == ["Witness: Marlowe"]


def test_a_scan_that_is_all_black_is_covered():
    assert lines(painted(image(0, 0, 600, 800) + UNSEEN)) == ["[Covered text]"]


def test_a_covered_names_link_is_not_quoted():
    link = {"Subtype": "/Link", "A": {"S": "/URI", "URI": "mailto:marlowe@example.com"}, **OVER_THE_NAME}
    assert lines(drawn_pdf(WITNESS + BOX, notes=[link])) == ["Witness: [Covered text]"]


FIELD = {"Subtype": "/Widget", "FT": "/Tx", "T": "Name", "V": "Marlowe", **OVER_THE_NAME}


def test_a_field_that_is_marked_for_redaction_is_not_quoted():
    notes = [FIELD, {"Subtype": "/Redact", **OVER_THE_NAME}]
    assert lines(drawn_pdf(shown("Witness:"), notes=notes)) == ["Witness:", "[Covered text]"]


def test_a_filled_field_that_does_not_show_is_said_to_be_hidden():
    assert lines(drawn_pdf(shown("Witness:"), notes=[FIELD | {"F": 2}]))[1] == "[Field Name: Marlowe] (hidden)"


def test_with_no_time_left_to_draw_covered_text_stays_unquoted(monkeypatch):
    monkeypatch.setattr(pages, "DRAWING_SECONDS", 0)
    assert lines(drawn_pdf(WITNESS + BOX))[0] == "Witness: [Covered text]"


def test_the_pages_that_there_was_no_time_to_draw_are_named(monkeypatch):
    monkeypatch.setattr(pages, "DRAWING_SECONDS", 0)
    assert "what is hidden from page 1 on" in reading(drawn_pdf(WITNESS))


def test_a_figure_that_replaces_a_like_one_keeps_all_its_digits():
    page = f"{shown('1250')} 1 g 18 195 60 17 re f 0 g {shown('1350')}"
    assert " ".join(lines(drawn_pdf(page))) == "[Covered text] 1350"


@pytest.mark.parametrize("kind", ["/Highlight", "/Redact"])
def test_a_note_does_not_quote_covered_text(kind):
    note = {"Subtype": kind, "QuadPoints": [68, 212, 128, 212, 68, 195, 128, 195], **OVER_THE_NAME}
    assert "Marlowe" not in reading(drawn_pdf(WITNESS + BOX, notes=[note]))


def test_the_pages_image_hides_what_is_marked_for_redaction():
    seen = convert.page_picture(drawn_pdf(WITNESS, notes=[{"Subtype": "/Redact", **OVER_THE_NAME}]), 1)
    assert Image.open(io.BytesIO(seen)).convert("L").crop((144, 1184, 248, 1202)).getextrema()[1] < 30


def row(y, *placed):
    return "".join(shown(text, x, y) for x, text in placed)


def ruled(xs, ys):
    level = "".join(f"{xs[0]} {y} m {xs[-1]} {y} l S " for y in ys)
    return level + "".join(f"{x} {ys[0]} m {x} {ys[-1]} l S " for x in xs)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("pdf_cells_joined.pdf", "| Perth | 12 | 3 | 0 | 41 |"),
        ("pdf_table_by_columns.pdf", "| Blue Harbour Fish and Game Traders | Oban | 862 | Held until"),
        ("pdf_heading_off_column.pdf", "| Paid | Payee | Purpose | Amount |\n| 2026-03-02 | Ann Reed | Train fare |"),
        ("pdf_equation_subscript.pdf", "𝑉_𝑚𝑎𝑥"),
        ("pdf_paperclip_file.pdf", "[Attached here: figures.csv]"),
    ],
)
def test_samples(name, phrase):
    assert phrase in reading(sample(name))


def test_a_file_behind_a_paperclip_is_handed_over():
    (member,) = converted(sample("pdf_paperclip_file.pdf")).members
    assert b"Gravel,4170" in member.data


def test_a_long_preamble_before_the_header_is_passed_over():
    assert lines(b"Notice\n" * 400 + drawn_pdf(WITNESS)) == ["Witness: Marlowe"]


def test_a_file_that_is_locked_to_a_certificate_is_not_called_corrupt():
    with pytest.raises(Refused, match="certificate"):
        reading(drawn_pdf(WITNESS, password="x").replace(b"/Standard", b"/PubSec__"))


def test_digits_above_one_another_in_one_string_are_not_one_number():
    assert lines(drawn_pdf("BT /F1 12 Tf 20 700 Td (1) Tj 0 -40 Td (2) Tj ET")) == ["1", "2"]


def test_a_spreadsheets_figure_stays_apart_from_the_word_in_the_next_cell():
    page = "".join(row(700 - 14 * n, (20, "Perth"), (183.5, "85"), (200, "Open")) for n in range(3))
    assert lines(drawn_pdf(page)) == ["| Perth | 85 | Open |"] * 3


def test_a_spreadsheets_tight_headings_and_cells_stay_apart():
    head = row(700, (20, "Region"), (100, "Order ID"), (149, "Amount"), (200, "Unit"))
    body = "".join(row(686 - 14 * n, (20, "North"), (120, "1002"), (183.5, "85"), (200, "kg")) for n in range(3))
    assert lines(drawn_pdf(head + body))[:2] == ["| Region | Order ID | Amount | Unit |", "| North | 1002 | 85 | kg |"]


def test_the_boxes_of_a_flowchart_are_read_one_by_one():
    boxes = {20: ("Send an", "invoice"), 200: ("Wait some", "days")}
    page = "".join(f"{x - 5} 670 90 50 re S {shown(a, x, 700)} {shown(b, x, 686)}" for x, (a, b) in boxes.items())
    assert lines(drawn_pdf(page)) == ["Send an", "invoice", "Wait some", "days"]


def test_a_heading_does_not_join_a_figure_in_the_next_column_of_prose():
    def column(top, x):
        return shown(top, x, 730) + "".join(shown("and so it goes on for a while", x, 700 - 14 * n) for n in range(4))

    assert lines(drawn_pdf(column("Method", 20) + column("0.85", 200)))[0] == "Method"


def test_a_gap_between_thousands_parts_no_cells():
    page = "".join(row(700 - 14 * n, (20, "Perth"), (183.5, "85"), (200, "000")) for n in range(3))
    assert lines(drawn_pdf(page)) == ["| Perth | 85 000 |"] * 3


def test_a_ruled_table_has_its_wrapped_cells_whole_and_under_their_headings():
    head = row(705, (90, "Item"), (300, "Sum"))
    first = shown("Rent for the flat and the", 25, 680) + shown("garage", 25, 666) + shown("9.00", 205, 673)
    page = ruled([20, 200, 400], [720, 700, 660, 640]) + head + first + row(645, (25, "Tea"), (370, "2.00"))
    assert lines(drawn_pdf(page)) == ["| Item | Sum |", "| Rent for the flat and the garage | 9.00 |", "| Tea | 2.00 |"]


def test_a_ruled_table_with_no_rules_between_its_rows_keeps_them_apart():
    body = (
        row(680, (25, "Rent"), (205, "9.00"))
        + row(666, (25, "Pay"), (305, "7.00"))
        + row(652, (25, "Tea"), (205, "2.00"))
    )
    page = ruled([20, 200, 300, 400], [720, 700, 640]) + row(705, (25, "Item"), (205, "Out"), (305, "In")) + body
    assert lines(drawn_pdf(page))[1:] == ["| Rent | 9.00 |  |", "| Pay |  | 7.00 |", "| Tea | 2.00 |  |"]


def test_a_cell_that_spans_rows_is_named_in_each():
    page = ruled([20, 100, 200, 300], [720, 700, 660]) + "100 680 m 300 680 l S " + shown("North", 25, 676)
    page += row(705, (25, "Site"), (105, "Part"), (205, "Sold")) + row(685, (105, "Bolts"), (205, "4"))
    page += row(665, (105, "Nuts"), (205, "9"))
    assert lines(drawn_pdf(page))[1:] == ["| North | Bolts | 4 |", "| [merged: North] | Nuts | 9 |"]


def test_a_table_that_lies_on_its_side_keeps_its_rules():
    page = "0 1 -1 0 800 0 cm " + row(700, (20, "250"), (45, "300")) + row(686, (20, "260"), (45, "310"))
    assert lines(painted(page + "42.5 680 m 42.5 715 l S", rotation=90)) == ["| 250 | 300 |", "| 260 | 310 |"]


def turned(text, x, y, matrix="0 1 -1 0"):
    return f"BT /F1 12 Tf {matrix} {x} {y} Tm ({text}) Tj ET "


def test_headings_that_are_turned_stand_over_their_columns():
    body = "".join(row(y, (20, "Perth depot"), (150, "12"), (250, "30")) for y in (680, 666))
    assert lines(drawn_pdf(turned("Vans", 160, 700) + turned("Cars", 260, 700) + body))[0] == "|  | Vans | Cars |"


def test_a_slanted_watermark_stays_one_word():
    assert lines(drawn_pdf(WITNESS + turned("Preliminary", 30, 170, "0.7 0.7 -0.7 0.7")))[1] == "Preliminary"


def test_prose_beside_its_line_numbers_is_no_table():
    numbers = "".join(shown(str(n + 1), 20, 700 - 24 * n) for n in range(20))
    prose = "".join(shown("and the parties agree that it shall be so", 60, 700 - 24 * n) for n in range(20))
    assert "|" not in reading(drawn_pdf(numbers + prose))


def test_a_table_whose_headings_could_go_either_way_is_shown():
    body = "".join(row(700 - 14 * n, (20, "Rent"), (200, "9.00"), (400, "1.00")) for n in range(1, 4))
    text = reading(
        drawn_pdf(
            row(700, (20, "Item"), (120, "Out"), (260, "In"), (330, "Tax"), (400, "Left"))
            + body
            + row(644, (20, "Tea"), (150, "2"), (470, "3.00"))
        )
    )
    assert glance(text, "a.pdf", is_a_document=True).scans == [1]


def test_long_entries_that_stand_level_may_be_a_table_so_the_page_is_shown():
    columns = {20: "Blue Harbour Fish and Game Traders", 300: "Held until the invoice is paid"}
    page = "".join(shown(text, x, 700 - 14 * n) for x, text in columns.items() for n in range(5))
    assert reading(drawn_pdf(page)).startswith(f"[Page 1]\n{marks.DOUBTFUL}\n")


@pytest.mark.parametrize("name", ["contract.pdf", "pdf_table_gaps.pdf", "pdf_heading_off_column.pdf"])
def test_a_plain_table_is_not_doubted(name):
    assert marks.DOUBTFUL not in reading(sample(name))


def test_a_private_code_of_the_symbol_font_is_its_letter():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(drawn_pdf(shown("50m"), font={"BaseFont": "/Symbol"})))
    codes = "1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfchar <6D> <F06D> endbfchar"
    writer.pages[0]["/Resources"]["/Font"]["/F1"][NameObject("/ToUnicode")] = writer._add_object(stream(codes))
    writer.write(out := io.BytesIO())
    assert lines(out.getvalue()) == ["50μ"]


@pytest.mark.parametrize(
    "field",
    [
        '[Field Your surname: empty] (name="person.surname", text, at most 20 characters)',
        '[Field Agreed: ☐] (checkbox, on="/Ja")',
        '[Field Size: empty] (one of "s" for Small / "l" for Large)',
        '[Field Post: ☐] (radio button, on="/1", beside “Air”)',
    ],
)
def test_an_empty_field_is_named_as_code_needs_it(field):
    assert field in lines(form())


def test_a_broken_note_does_not_take_the_others_with_it():
    notes = [{"Subtype": "/Highlight", "QuadPoints": ["x"] * 8}, {"Subtype": "/Text", "Contents": "Too long"}]
    assert "[Comment: Too long]" in lines(drawn_pdf(WITNESS, notes=notes))
