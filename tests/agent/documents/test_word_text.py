"""What DOCX, DOC, RTF and ODT files say, where a plain reader would lose it or change it."""

import io
import zipfile

import pytest

from agent.errors import Refused
from tests.agent.documents.test_documents import change, reading
from tests.fakes.documents import OFFICE, archive, run, sample, word, word_with


def paragraph(words, end=""):
    return f"<w:p><w:pPr><w:rPr>{end and change(end, '')}</w:rPr></w:pPr>{words}</w:p>"


def row(inside, looks=""):
    return f"<w:tbl><w:tr><w:trPr>{looks}</w:trPr>{inside}</w:tr></w:tbl>"


def cell(words, looks=""):
    return f"<w:tc><w:tcPr>{looks}</w:tcPr><w:p>{words}</w:p></w:tc>"


def field(*codes, result=""):
    inside = "".join(f"<w:r><w:instrText>{code}</w:instrText></w:r>" for code in codes)
    inside += result and f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{result}'
    return f'<w:r><w:fldChar w:fldCharType="begin"/></w:r>{inside}<w:r><w:fldChar w:fldCharType="end"/></w:r>'


A, B = run("a"), run("b")
BOX = f"<w:r><w:pict><w:txbxContent><w:p>{run('Aside')}</w:p></w:txbxContent></w:pict></w:r>"
WORDS = "<lockedCanvas><p><r><t>Pump</t></r></p></lockedCanvas>"
CANVAS = f'<graphicData xmlns="{OFFICE}/drawingml/2006/main">{WORDS}</graphicData>'
ENTRIES = '<w:default w:val="1"/><w:listEntry w:val="Yes"/><w:listEntry w:val="No"/>'
DROP_DOWN = f"<w:r><w:fldChar><w:ffData><w:ddList>{ENTRIES}</w:ddList></w:ffData></w:fldChar></w:r>"
UNFILLED = f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{A}{run(' ')}{B}</w:sdtContent></w:sdt>"
DOCX = {
    "a drop-down left at its default": (paragraph(DROP_DOWN), "No"),
    "a control that is not filled in": (paragraph(UNFILLED), "[Placeholder: a b]"),
    "a split": (paragraph(A, "ins") + paragraph(B), "a[Inserted by Ann: ¶]\n\nb"),
    "a join": (paragraph(A, "del") + paragraph(B), "a[Deleted by Ann: ¶]\n\nb"),
    "a join over a deleted paragraph": (
        paragraph(A, "del") + paragraph(change("del", B), "del") + paragraph(A),
        "a[Deleted by Ann: ¶]\n\n[Deleted by Ann: b]\n\na",
    ),
    "a whole paragraph deleted": (paragraph(change("del", A), "del") + paragraph(B), "[Deleted by Ann: a]\n\nb"),
    "a paragraph typed after another": (paragraph(A, "ins") + paragraph(change("ins", B)), "a\n\n[Inserted by Ann: b]"),
    "a deleted space": (paragraph(A + change("del", run(" ")) + B), "a[Deleted by Ann:  ]b"),
    "a deleted line break": (paragraph(A + change("del", "<w:r><w:br/></w:r>") + B), "a[Deleted by Ann: \n]b"),
    "a deleted row": (row(cell(A), change("del", "")), "| [Deleted by Ann: a] |\n| --- |"),
    "a row with tracked words": (row(cell(change("ins", A)), change("ins", "")), "| [Inserted by Ann: a] |\n| --- |"),
    "an empty new row": (row(cell(""), change("ins", "")), "| [Inserted by Ann: ¶] |\n| --- |"),
    "a deleted cell": (row(cell(A) + cell(B, change("cellDel", ""))), "| a | [Deleted by Ann: b] |\n| --- | --- |"),
    "a text box tied inside a number": (paragraph(run("5,0") + BOX + run("00")), "5,000\n\nAside"),
    "a canvas": (paragraph(f"<w:r><w:drawing>{CANVAS}</w:drawing></w:r>"), "Pump"),
    "a table inside a paragraph": (paragraph(A + row(cell(B))), "a\n\n| b |\n| --- |"),
    "a sign as a field": (paragraph(run("50 ") + field("SYMBOL 10", '9 \\f "Symbol"') + run("g")), "50 μg"),
    "a button with a saved result": (paragraph(field("MACROBUTTON No a", result=A)), "a"),
    "a button": (paragraph(field("MACROBUTTON NoMacro Your name")), "Your name"),
}


@pytest.mark.parametrize(("body", "text"), DOCX.values(), ids=DOCX)
def test_docx(body, text):
    assert reading(word(body)) == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("docx_drop_cap.docx", "Harvest came early this year."),
        ("docx_paragraph_joined.docx", "The tenant pays for repairs[Deleted by Landlord: ¶]\n"),
        (
            "doc_numbers_in_table.doc",
            "| 1. Fees are due monthly | Agreed |\n| --- | --- |\n| 2. Notice is ninety days |",
        ),
        ("rtf_nested_table.rtf", r"| \| Gravel \| 417 \|<br>\| Sand \| 862 \|<br>The prices above exclude tax |"),
        ("rtf_old_list.rtf", "1. Drain the tank\n2. Replace the seal\n3. Refill the tank\n\nDone."),
    ],
)
def test_the_samples(name, text):
    assert reading(sample(name)).startswith(text)


def test_a_style_can_give_the_font_of_signs():
    styles = '<w:style w:styleId="s"><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr></w:style>'
    body = paragraph(run("50 ") + run("m", '<w:rStyle w:val="s"/>') + run("g"))
    assert reading(word_with(body, styles=styles)) == "50 μg"


@pytest.mark.parametrize(("data", "text"), [("Acme", "Acme"), ("Globex", "Acme [Word shows instead: Globex]")])
def test_a_bound_control_names_the_data_that_word_would_show(data, text):
    looks = '<w:sdtPr><w:dataBinding w:xpath="/deal[1]/buyer[1]"/><w:text/></w:sdtPr>'
    document = word(paragraph(f"<w:sdt>{looks}<w:sdtContent>{run('Acme')}</w:sdtContent></w:sdt>"))
    with zipfile.ZipFile(out := io.BytesIO(document), "a") as parts:
        parts.writestr("customXml/item1.xml", f"<deal><buyer>{data}</buyer></deal>")
    assert reading(out.getvalue()) == text


@pytest.mark.parametrize(
    ("kind", "later", "text"),
    [
        ("default", "", "a"),
        ("first", "", "[Hidden: a]"),
        ("first", "<w:titlePg/>", "a"),
        ("even", "<w:titlePg/>", "[Hidden: a]"),
    ],
)
def test_a_header_that_no_page_shows_is_hidden(kind, later, text):
    named = f'<w:headerReference w:type="{kind}" r:id="header" xmlns:r="{OFFICE}/officeDocument/2006/relationships"/>'
    body = f"<w:p><w:pPr><w:sectPr>{named}</w:sectPr></w:pPr></w:p><w:sectPr>{later}</w:sectPr>"
    assert reading(word_with(body, header=paragraph(A))) == f"[Header: {text}]"


def test_an_equation_in_a_header_keeps_its_meaning():
    half = "<f><num><r><t>1</t></r></num><den><r><t>2</t></r></den></f>"
    header = paragraph(f'<oMath xmlns="{OFFICE}/officeDocument/2006/math">{half}</oMath>')
    assert reading(word_with("", header=header)) == r"[Header: $\frac{1}{2}$]"


def test_footnotes_are_numbered_in_the_order_of_the_text():
    body = paragraph("".join(f'{A}<w:r><w:footnoteReference w:id="{key}"/></w:r>' for key in (3, 2)))
    notes = "".join(f'<w:footnote w:id="{key}">{paragraph(words)}</w:footnote>' for key, words in ((2, B), (3, A)))
    assert reading(word_with(body, footnotes=notes)) == "a[^1]a[^2]\n\n[^1]: a\n\n[^2]: b"


def test_a_power_that_is_raised_by_hand_in_an_rtf():
    assert reading(rb"{\rtf1 10\up6 3\up0  m, 2{\up 4}, {\up6 set by eye}\par}") == "10^3 m, 2^4, set by eye"


def test_word_95_is_named():
    with pytest.raises(Refused, match="is a Word 6 or Word 95 file"):
        reading(sample("doc_word95.doc"))


@pytest.mark.parametrize("kind", ["doc", "rtf", "odt"])
@pytest.mark.parametrize("text", ["Harvest came", "| 2. Fees |", "50 μg", "\n3. Notice"])
def test_clauses_as_libreoffice_saves_them(kind, text):
    assert text in reading(sample(f"clauses.{kind}"))


@pytest.mark.parametrize("kind", ["doc", "odt"])
def test_a_join_as_libreoffice_saves_it(kind):
    assert "The tenant pays[Deleted by Landlord: ¶]" in reading(sample(f"clauses.{kind}"))


RTF = {
    "a join": (r"a{\deleted\par}b", "a[Deleted: ¶]\n\nb"),
    "Symbol": (r"50 {\f1 m}g {\f1\'b3} 2", "50 μg ≥ 2"),
    "Symbol by its code": (r"50 {\f1\u-3987\'6d}g", "50 μg"),
    "a sign as a field": (r'50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol"}{\fldrslt\f1 m}}g', "50 μg"),
    "a saved label": (r"{\listtext\f0 Article IV\tab}\ls1\outlinelevel0 Fees\par", "# Article IV Fees"),
    "a saved bullet": (r"\trowd\cellx9\intbl{\listtext\f1\'b7\tab}\ls1 a\cell\row", "| - a |\n| --- |"),
    "an old list without labels": (r"{\*\pn\pnlvlbody\pnlcltr\pnstart2{\pntxtb (}{\pntxta )}}x\par y", "(b) x\n(c) y"),
    "a power in a note": (r"a{\footnote 10{\super 6}}", "a[^1]\n\n[^1]: 10^6"),
    "a stray star": (r"{a \*\cs12 b}", "a b"),
    "a whole paragraph deleted": (r"{\deleted a\par}b", "[Deleted: a]\n\nb"),
}


@pytest.mark.parametrize(("body", "text"), RTF.values(), ids=RTF)
def test_rtf(body, text):
    fonts = r"{\fonttbl{\f0 Segoe UI Symbol;}{\f1\fcharset2{\*\panose 05}Symbol;}}"
    assert reading(rf"{{\rtf1\ansi{fonts}\pard {body}}}".encode()) == text


def odt(body):
    style = '<list-style name="L"><list-level-style-number level="1" num-format="1" num-suffix="."/></list-style>'
    content = f"<document>{style}<body><text>{body}</text></body></document>"
    return archive(
        {"mimetype": "", "META-INF/manifest.xml": "<manifest/>", "content.xml": content, "o/content.xml": "<"}
    )


def a_list(looks, length=1):
    return f'<list style-name="L" {looks}>{"<list-item><p>x</p></list-item>" * length}</list>'


ODT = {
    "a list that continues an earlier one": (
        a_list('id="a"', 2) + a_list("") + a_list('continue-list="a"'),
        "1. x\n2. x\n\n1. x\n\n3. x",
    ),
    "numbered paragraphs": (
        '<numbered-paragraph list-id="a" style-name="L"><number>9.</number><p>x</p></numbered-paragraph>' * 2,
        "1. x\n\n2. x",
    ),
    "a damaged object": ('<p>See <frame><object href="./o"/></frame></p>', "See [Embedded object, not read]"),
}


@pytest.mark.parametrize(("body", "text"), ODT.values(), ids=ODT)
def test_odt(body, text):
    assert reading(odt(body)) == text


LINKS = {
    "a link": f'<w:hyperlink r:id="to" xmlns:r="{OFFICE}/officeDocument/2006/relationships">{A}</w:hyperlink>',
    "a field": field(" HYPERLINK ", '"https://example.com/" \\o "Tip"', result=A),
    "a simple field": f'<w:fldSimple w:instr="HYPERLINK https://example.com/">{A}</w:fldSimple>',
}


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
@pytest.mark.parametrize("part", ["header", "footer", "comments"])
def test_a_link_outside_the_body_keeps_its_address(part, link):
    words = f"<w:comment>{paragraph(link)}</w:comment>" if part == "comments" else paragraph(link)
    to = '<Relationship Id="to" Target="https://example.com/" TargetMode="External"/>'
    with zipfile.ZipFile(out := io.BytesIO(word_with("", **{part: words})), "a") as parts:
        parts.writestr(f"word/_rels/{part}.xml.rels", f"<Relationships>{to}</Relationships>")
    assert reading(out.getvalue()) == f"[{part.title().removesuffix('s')}: [a](https://example.com/)]"
