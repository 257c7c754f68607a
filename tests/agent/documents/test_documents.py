"""What each kind of document reads as. The readers run in this process, which is quicker than a child for each."""

import datetime
import gzip
import io
import json
import re
import struct
import zipfile

import openpyxl
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from PIL import Image, ImageDraw
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from agent.documents import convert
from agent.documents.numbers import shown as as_the_sheet_shows
from agent.documents.outline import glance
from agent.documents.reading import Allowance
from tests.fakes import documents
from tests.fakes.documents import OFFICE, drawn_pdf, run, sample, shown, word, word_with


def converted(data, kind=None):
    return convert.convert(kind or convert.kind_of(data), "file", data, Allowance())


def reading(data, kind=None):
    return converted(data, kind).reading.decode()


def saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


TABLE = "| North | Bolts | 4 |\n| [merged: North] | Nuts | 9 |\n| South |  | 7 |"
IN_EVERY_CONTRACT = [
    "# Supply agreement",
    "1. Fees are due in 30 days.",
    "10^6 litres of CO2 in Köln.",
    "Measured in spring.",
    "\n  (a) except for fraud\n  (b) and for injury",
    TABLE,
    "[the terms](https://example.com/terms)",
]


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf"])
def test_a_redline_reads_with_both_wordings_their_author_and_the_objection(kind):
    text = reading(sample(f"contract.{kind}"))
    clause = (
        "2. Liability is capped at [Deleted by Vendor: five million][Inserted by Vendor: fifty thousand] pounds. "
        "[Comment by Counsel: We cannot accept this]"
    )
    margins = ["[Header: Draft, subject to contract", "[Footer: Valid until June"]
    assert [phrase for phrase in [*IN_EVERY_CONTRACT, clause, *margins] if phrase not in text] == []


def test_an_old_word_file_has_its_changes_in_place_and_its_comments_after_the_text():
    text = reading(sample("contract.doc"))
    its_own = [
        "2. Liability is capped at [Deleted by Vendor: five million][Inserted by Vendor: fifty thousand] pounds.",
        "- Draft, subject to contract\n- Valid until June\n- We cannot accept this\n\n[Left out: form fields",
    ]
    assert [phrase for phrase in IN_EVERY_CONTRACT + its_own if phrase not in text] == []


@pytest.mark.parametrize("kind", ["docx", "odt", "doc"])
def test_a_deleted_paragraph_is_not_confused_with_the_one_that_replaces_it(kind):
    text = reading(sample(f"replaced.{kind}"))
    assert "[Deleted by Vendor: The cap is 5,000,000 pounds." in text
    assert "[Inserted by Vendor: The cap is 1,250,000 pounds.]" in text


def test_a_printed_redline_keeps_its_strokes_powers_and_empty_cells():
    text = reading(sample("contract.pdf"))
    assert "capped at [Struck out: five million]fifty thousand" in text and "10^6 litres of CO2" in text
    assert "|  | Nuts | 9 |\n| South |  | 7 |" in text and "[Link: https://example.com/terms]" in text


def test_a_books_powers_are_found_in_its_style_sheet():
    text = reading(sample("contract.epub"))
    assert "10^6 litres of CO2" in text and TABLE in text


def change(kind, inside):
    return f'<w:{kind} w:id="1" w:author="Ann">{inside}</w:{kind}>'


UP = '<w:vertAlign w:val="superscript"/>'
BOX = '<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{}</w:ffData></w:fldChar></w:r>'
END = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'


@pytest.mark.parametrize(
    ("paragraph", "text"),
    [
        (change("ins", run("one ")) + change("ins", run("change")), "[Inserted by Ann: one change]"),
        (change("moveFrom", run("a")) + run(" b"), "[Deleted (moved away) by Ann: a] b"),
        (
            change("ins", change("del", "<w:r><w:delText>both</w:delText></w:r>")),
            "[Inserted by Ann: [Deleted by Ann: both]]",
        ),
        (run("10") + run("-", UP) + run("12", UP) + run(" m"), "10^-12 m"),
        (run("the 1") + run("st", UP) + run(" of May"), "the 1st of May"),
        (run("Seen") + run(" unseen", "<w:vanish/>"), "Seen[Hidden:  unseen]"),
        (run("was ") + run("500", "<w:strike/>"), "was ~~500~~"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Done"), "☑ Done"),
        (BOX.format('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>') + END + run(" Yes"), "☒ Yes"),
        (BOX.format('<w:checkBox><w:default w:val="0"/></w:checkBox>') + END + run(" No"), "☐ No"),
        (run("See ") + "<w:r><w:object/></w:r>", "See [Embedded object, not read]"),
        (run("10") + "<w:r><w:noBreakHyphen/></w:r>" + run("20 days"), "10-20 days"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10^6"),
        (change("del", '<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>'), "[Deleted by Ann: ≥]"),
        (f"<w:r><w:ruby><w:rt>{run('とう')}</w:rt><w:rubyBase>{run('東')}</w:rubyBase></w:ruby></w:r>", "東(とう)"),
        ('<w:fldSimple w:instr="EQ \\f(1,2)"/>' + run(" cup"), "[Left out: EQ \\f(1,2)] cup"),
        (run("snake_case * [x]"), "snake_case * [x]"),
    ],
)
def test_words_marks(paragraph, text):
    assert reading(word(f"<w:p>{paragraph}</w:p>")) == text


def test_a_chart_in_word_gives_its_data():
    chart = next(data for name, data in parts_of(sample("pptx_chart.pptx")).items() if "/charts/chart" in name)
    drawing = (
        f'<w:p><w:r><w:drawing><graphicData xmlns="{OFFICE}/drawingml/2006/main"><chart r:id="chart" '
        f'xmlns:r="{OFFICE}/officeDocument/2006/relationships"/></graphicData></w:drawing></w:r></w:p>'
    )
    assert "|  | Highlands | Coast |\n| Units sold | 417 | 862 |" in reading(word_with(drawing, chart=chart))


def test_a_comment_keeps_its_powers_and_strokes_and_a_style_can_hide():
    words = run("Use 10") + run("6", UP) + run(" in ") + run("30", "<w:strike/>") + run("60")
    body = run("Fee") + run("!", '<w:rStyle w:val="b"/>') + '<w:r><w:commentReference w:id="1"/></w:r>'
    styles = '<w:style w:styleId="a"><w:rPr><w:vanish/></w:rPr></w:style>'
    styles += '<w:style w:styleId="b"><w:basedOn w:val="a"/></w:style>'
    data = word_with(
        f"<w:p>{body}</w:p>", styles=styles, comments=f'<w:comment w:id="1"><w:p>{words}</w:p></w:comment>'
    )
    assert reading(data) == "Fee[Hidden: !] [Comment: Use 10^6 in ~~30~~60]"


@pytest.mark.parametrize(
    ("style", "pattern", "label"),
    [
        ("decimalZero", "1.%1", "1.02"),
        ("ganada", "%1.", "나."),
        ("chineseCounting", "第%1条", "第二条"),
        ("russianLower", "%1)", "б)"),
        ("none", "WARNING:", "WARNING:"),
        ("bullet", "☑", "☑"),
        ("bullet", "•", "-"),
    ],
)
def test_a_clause_has_the_label_that_word_shows(style, pattern, label):
    level = f'<w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{pattern}"/></w:lvl>'
    scheme = f'<w:abstractNum w:abstractNumId="0">{level}</w:abstractNum>'
    numbering = f'{scheme}<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    item = f'<w:p><w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>{run("x")}</w:p>'
    assert reading(word_with(item * 2, numbering=numbering)).endswith(f"\n{label} x")


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_workbook_reads_as_its_sheets_show(kind):
    assert reading(sample(f"budget.{kind}")).partition("\n\n[Left out")[0] == (
        "[Sheet: 예산]\nRegion,Code,Price,Share,Hours,Due\n"
        'North,00742,"€1,200.46 [=1200.456]",7.5%,37:30,2026-02-01\n'
        "[merged: North],,€42.00 [Comment: Includes the refit]\nSouth [hidden row]\n\n"
        "[Sheet: Old (hidden)]\nKept away"
    )


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1234567890123456, "General", "1234567890123456"),
        (0.12345, "0%", "12% [=12.345%]"),
        (2.675, "0.00", "2.68 [=2.675]"),
        (-1234.5, "#,##0.00;(#,##0.00)", "(1,234.50)"),
        (-5, "0;[Red]0", "5 [=-5]"),
        (1234567, '#,##0,"k"', "1,235k [=1234567]"),
        (9800, "[$₩-412]#,##0", "₩9,800"),
        (12.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$12.50"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (7, ";;;", "[=7]"),
        (1.5, "# ?/?", "1.5"),
        (1.5625, "[h]:mm", "37:30"),
        (1234, "[<=99999]00000;00000-0000", "01234"),
        (-0.25, "[>0]0%;0%", "-25%"),
        (0.0625, "[m]", "90 min"),
        (1.5, "h:mm", "12:00:00 [=36:00]"),
        (46054, "m/d/yy", "2026-02-01"),
        (datetime.time(9, 30), "h:mm AM/PM", "09:30:00"),
    ],
)
def test_a_number_reads_as_it_shows_and_loses_no_digit(value, code, text):
    assert as_the_sheet_shows(value, code) == text


def test_what_lies_around_a_sheets_cells_is_read():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Rent", 900, "private"])
    sheet.column_dimensions["C"].hidden = True
    sheet.oddHeader.center.text = "In thousands"
    sheet["E5"].comment = openpyxl.comments.Comment("To be filled in", "Ann")
    chart = BarChart()
    chart.title = "Costs"
    chart.add_data(Reference(sheet, 2, 1))
    sheet.add_chart(chart)
    text = reading(saved(book))
    assert "[On the empty cell E5] [Comment by Ann: To be filled in]\n[Hidden columns: C]" in text
    assert "[Header: In thousands]" in text and "[Chart: Costs]" in text


def test_a_cells_strokes_signs_and_link_are_read_and_no_zero_stands_in_for_a_formula():
    book = openpyxl.Workbook()
    sheet = book.active
    price = CellRichText(TextBlock(InlineFont(strike=True), "100"), "80")
    sheet.append(["Cancelled", price, "ü", "Terms", 45000, "=E1*2"])
    sheet["A1"].font, sheet["C1"].font = Font(strike=True), Font("Wingdings")
    sheet["D1"].hyperlink, sheet["E1"].number_format = "https://example.com/t", "mm-dd-yy"
    parts = parts_of(saved(book))
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(b'numFmtId="14"', b'numFmtId="31"')  # a Korean date
    parts[name] = re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", parts[name := "xl/worksheets/sheet1.xml"])
    assert b"<v>0</v>" in parts[name]
    row = "~~Cancelled~~,~~100~~80,✓,Terms [Link: https://example.com/t],2023-03-15,=E1*2"
    assert reading(documents.archive(parts)) == f"[Sheet: Sheet]\n{row}"


def test_a_binary_workbook_reads_and_names_what_it_loses():
    def record(kind, body=b""):  # as in [MS-XLSB], for a body of under 128 bytes
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    book = record(131) + record(143) + record(156, struct.pack("<II", 0, 1) + wide("s") + wide("Stock"))
    cells = record(6, bytes(8) + wide("Gravel")) + record(5, struct.pack("<IId", 1, 0, 1834.5))
    size = record(148, struct.pack("<IIII", 0, 0, 0, 1))
    parts = {
        "xl/workbook.bin": book + record(144) + record(157, bytes(26)) + record(132),
        "xl/_rels/workbook.bin.rels": '<Relationships><Relationship Id="s" Target="worksheets/a.bin"/></Relationships>',
        "xl/worksheets/a.bin": record(129) + size + record(145) + record(0, bytes(17)) + cells + record(146),
    }
    assert reading(documents.archive(parts)).startswith("[Sheet: Stock]\nGravel,1834.5\n\n[Left out: number formats")


@pytest.mark.parametrize("kind", ["pptx", "odp", "ppt.gz"])
def test_slides_read_with_their_notes_and_comments(kind):
    data = sample(f"deck.{kind}")
    text = reading(gzip.decompress(data) if kind == "ppt.gz" else data)
    assert text.startswith("[Slide 1]\nHarvest plan\nWe sow 10^3 acres\n") and "Notes: Speak slowly" in text
    assert "[Slide 2 (hidden)]\nSpare figures" in text
    comment = "[Comment by Auditor: This clashes with the audit]"
    assert comment in text


def test_a_gap_in_a_charts_series_keeps_its_place():
    deck, data = pptx.Presentation(), CategoryChartData(number_format="0%")
    data.categories = ["Q1", "Q2", "Q3"]
    data.add_series("Margin", [0.25, None, 0.5])
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 100, 100, data)
    assert "|  | Q1 | Q2 | Q3 |\n| Margin | 25% |  | 50% |" in reading(saved(deck))


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('10<span style="vertical-align: super">3</span> m', "10^3 m"),
        ("<style>.a{position:relative;top:-.4em}.a{font-size:70%}</style>10<span class=a>3</span> m", "10^3 m"),
        ('a <span style="position:relative;top:-1px">nudged</span> word', "a nudged word"),
        ("<del>5</del> <ins>6</ins>", "~~5~~ [Inserted: 6]"),
        ('<span style="text-decoration:line-through">£9</span> £5', "~~£9~~ £5"),
        ("<input type=checkbox checked>On <input type=checkbox>Off", "☒ On ☐ Off"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "$1/2$"),
        (
            "<table><tr><td colspan=2>a<td>b<tr><td>1<td>2<td>3</table>",
            "| a | [merged: a] | b |\n| --- | --- | --- |\n| 1 | 2 | 3 |",
        ),
        ("<ol type=a start=2><li>x<li value=5>y<li>z</ol>", "b. x\ne. y\nf. z"),
        ('<ol style="list-style: upper-roman"><li>x<li>y</ol>', "I. x\nII. y"),
        ("<ol reversed><li>x<li>y</ol>", "2. x\n1. y"),
        ("<strike>100</strike>80 <b hidden>Due</b>Paid", "~~100~~80 **[Hidden: Due]**Paid"),
        ("<style>@media print{.a{display:none}}</style><p class=a>Seen</p>", "Seen"),
        ("<center>10</center><center>5 <font face=Symbol>m</font>g</center>", "10\n\n5 μg"),
        ("<iframe src=x></iframe>", "[Embedded page, not read]"),
    ],
)
def test_a_web_pages_marks(markup, text):
    assert reading(markup.encode(), "html") == text


LINE = [20, 212, 90, 212, 20, 197, 90, 197]


@pytest.mark.parametrize(
    ("note", "text"),
    [
        ({"Subtype": "/Text", "T": "Ann", "Contents": "Too long"}, "[Comment by Ann: Too long]"),
        ({"Subtype": "/StrikeOut", "T": "Ann", "QuadPoints": LINE}, "[Deleted by Ann: Thirty days]"),
        ({"Subtype": "/Widget", "FT": "/Btn", "T": "Agreed", "AS": "/Yes"}, "[Field Agreed: ☒]"),
        ({"Subtype": "/Widget", "FT": "/Btn", "T": "Agreed", "AS": "/Off"}, "[Field Agreed: ☐]"),
        ({"Subtype": "/Widget", "FT": "/Ch", "T": "Size", "V": "2", "Opt": [["2", "Large"]]}, "[Field Size: Large]"),
        ({"Subtype": "/Ink"}, "[Handwriting drawn on the page]"),
    ],
)
def test_a_pdfs_notes_and_fields_follow_their_line(note, text):
    page = shown("Above", y=400) + shown("Thirty days") + shown("Below", y=100)
    assert reading(drawn_pdf(page, notes=[note])) == f"[Page 1]\nAbove\nThirty days\n{text}\nBelow"


def cells(y, *placed):
    return "".join(shown(text, x, y) for x, text in placed)


def test_two_columns_of_prose_stay_apart():
    lines = {
        20: ["the left column begins here", "and ends in", "2026."],
        320: ["the right one follows it", "and ends", "7."],
    }
    page = "".join(shown(text, x, 700 - 14 * n) for x in lines for n, text in enumerate(lines[x]))
    assert reading(drawn_pdf(page)).split("\n")[1:] == [*lines[20], *lines[320]]


def test_a_statement_keeps_its_columns_past_wrapped_cells_and_onto_the_next_page():
    head = cells(700, (20, "Date"), (120, "Item"), (250, "Out"), (400, "In"))
    wrapped = (
        cells(680, (20, "01.03.2026"), (120, "Rent for")) + shown("the flat", 120, 666) + shown("900.00", 300, 680)
    )
    second = cells(650, (20, "02.03.2026"), (120, "Pay"), (450, "70.00"))
    overleaf = "".join(cells(y, (20, "03.03.2026"), (450, "5.00")) for y in (700, 680))
    assert reading(drawn_pdf(head + wrapped + second, overleaf)).split("\n") == [
        "[Page 1]",
        "| Date | Item | Out | In |",
        "| 01.03.2026 | Rent for | 900.00 |  |",
        "|  | the flat |  |  |",
        "| 02.03.2026 | Pay |  | 70.00 |",
        "",
        "[Page 2]",
        *["| 03.03.2026 |  |  | 5.00 |"] * 2,
    ]


def test_a_flattened_form_has_each_value_by_its_label_and_names_its_ticks():
    labels = "".join(shown(label, 20, 700 - 20 * n) for n, label in enumerate(["Net", "Discount", "Total"]))
    page = labels + shown("100.00", 200, 700) + shown("120.00", 200, 660) + "20 600 m 25 595 l 35 610 l S"
    assert reading(drawn_pdf(page)) == (
        "[Page 1]\n[Image: this page has a drawing or a tick]\n| Net | 100.00 |\n| Discount |  |\n| Total | 120.00 |"
    )


def test_a_rule_parts_cells_that_stand_close():
    page = "".join(cells(y, (20, "250"), (45, "300")) for y in (700, 686)) + "42.5 680 m 42.5 715 l S"
    assert reading(drawn_pdf(page)) == "[Page 1]\n| 250 | 300 |\n| 250 | 300 |"


def test_scanned_and_garbled_pages_are_told_from_text_and_blank_ones():
    text = reading(documents.pdf("words", None, "", None))
    assert glance(text, "a.pdf", is_a_document=True).scans == [2, 4] and "[Page 3]\n(blank)" in text
    nameless = {"Encoding": {"Differences": [1, "/g1", "/g2", "/g3"]}}
    garbled = reading(drawn_pdf(shown(r"\001\002\003" * 9), font=nameless))
    assert glance(garbled, "a.pdf", is_a_document=True).scans == [1] and "garbled" in garbled


def test_a_pdf_and_an_outlook_message_hand_over_their_attachments():
    assert converted(drawn_pdf(shown("x"), attached={"a.csv": b"1,2"})).members == (("a.csv", b"1,2", ""),)
    text, members = converted(sample("meeting.msg"))
    assert "Subject: Réunion déplacée\n\nThe café opens at nine.\nFigures attached." in text.decode()
    assert "office@example.com" in text.decode() and "Team <team@example.com>" in text.decode()
    assert members == (("figures.csv", b"item,count\r\ngravel,1834\r\n", ""),)


def test_a_notebook_gives_its_errors_and_names_outputs_that_it_cannot_read():
    outputs = [{"traceback": ["\x1b[31mKeyError\x1b[0m: 'a'"]}, {"data": {"application/vnd.plotly.v1+json": {}}}]
    notebook = {"cells": [{"cell_type": "code", "source": ["d", "['a']"], "outputs": outputs}]}
    assert reading(json.dumps(notebook).encode(), "notebook") == (
        "[Cell 1]\n```\nd['a']\n```\n[Output]\nKeyError: 'a'\n"
        "[Output]\n[Left out: its form as application/vnd.plotly.v1+json]"
    )


def seen(picture, form, **options):
    picture.save(out := io.BytesIO(), form, **options)
    return Image.open(io.BytesIO(converted(out.getvalue()).reading)).convert("L")


@pytest.mark.parametrize(("mode", "form", "light"), [("I;16", "PNG", 4095), ("I;16", "TIFF", 65535), ("F", "TIFF", 1)])
def test_a_deep_image_keeps_its_light_and_dark(mode, form, light):
    picture = Image.new(mode, (64, 64), light)
    ImageDraw.Draw(picture).rectangle((0, 0, 31, 63), light // 8)
    small = seen(picture, form)
    assert small.getpixel((8, 8)) < 60 and small.getpixel((56, 8)) > 200


def test_a_photo_is_turned_upright_and_further_pages_are_named_under_the_first():
    exif = Image.Exif()
    exif[0x112] = 6  # a quarter turn
    assert seen(Image.new("RGB", (60, 40)), "JPEG", exif=exif).size == (40, 60)
    page = Image.new("L", (500, 100), "white")
    captioned = seen(page, "TIFF", save_all=True, append_images=[page])
    assert captioned.height > 100 and captioned.getextrema()[0] < 100


@pytest.mark.parametrize(
    ("name", "outline"),
    [
        ("contract.docx", "2 tracked changes, 1 comment\nHeadings, with their offsets: Supply agreement (2)"),
        ("pdf_scan.pdf", "1 page, 1 page that read_file shows as an image"),
        ("deck.pptx", "2 slides, 1 comment\nSlides: 1 Harvest plan; 2 Spare figures"),
        (
            "budget.xlsx",
            "1 comment, 2 sheets\nSheet 예산: 3 rows under the columns Region, Code, Price, Share, Hours, Due\n"
            "Sheet Old (hidden): 0 rows under the columns Kept away",
        ),
    ],
)
def test_outlines(name, outline):
    assert glance(reading(sample(name)), name, is_a_document=True).outline == outline


def test_a_tables_outline_sees_past_a_title_semicolons_and_wrapped_cells():
    text = 'Stock in March\r\n\r\nitem;price;note\r\ntea;1,50;"two\r\nlines"\r\n;;\r\nrice;2,00;\r\n'
    assert glance(text, "a.CSV", is_a_document=False).outline == "2 rows under the columns item, price, note"


def test_an_empty_xml_id_does_not_make_a_file_corrupt():
    content = '<document><body><text><p xml:id="">Sound</p></text></body></document>'
    parts = {"mimetype": "", "META-INF/manifest.xml": "<manifest/>", "content.xml": content}
    assert reading(documents.archive(parts)) == "Sound"
