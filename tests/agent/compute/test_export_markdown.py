"""Footnotes, maths, comments, direction and paper: nothing vanishes, and nothing changes its meaning."""

import docx
import pptx
import pytest

from agent.compute import markdown
from agent.compute.blocks import text_of
from agent.compute.export import direction, paper
from agent.errors import Refused
from tests.agent.compute.exported import KINDS, Exported

NOTES = """\
## Costs[^head]

Rent[^a][^b] rose.[^A] Power too.^[Inline one.]

| Item[^cell] |
|---|
| 1 |

[^a]: Lease.[^inner]

    Second part.
[^b]: Ibid.
[^inner]: Nested.[^a]
[^head]: Heading's.
[^cell]: Cell's.
[^idle]: Uncited.
[^b]: Doubled.
"""
ARABIC = """\
## تقرير

ارتفعت مبيعات Northwind (UK) **هذا** الشهر.[^1]

1. تجديد

> שלום

| الفرع | العدد |
|---|---|
| الشمال | -7 |

[^1]: ملاحظة
"""


def spans(text):
    return [span for line in markdown.parse(text).lines for span in line]


@pytest.mark.parametrize("kind", KINDS)
def test_no_footnote_vanishes(kind):
    printed = Exported(NOTES, kind).printed
    wanted = ("Lease.", "Second part.", "Ibid.", "Nested.", "Heading", "Cell", "Inline one.", "Uncited.", "Doubled.")
    assert [words for words in wanted if printed.count(words) != 1] == []


def test_words_footnotes_are_real_and_each_hangs_from_the_text_once():
    made = Exported(NOTES, "docx")
    assert made.find("//w:footnoteReference/@w:id") == [*"123456"]
    assert made.find("//w:footnote[not(@w:type)]/@w:id", "word/footnotes.xml") == [*"123456"]
    assert made.find("//w:footnoteReference", "word/footnotes.xml") == []


def test_a_second_citation_follows_the_first_when_word_renumbers():
    made = Exported("a[^1] b[^1]\n\n[^1]: c", "docx")
    assert made.find("//w:fldSimple/@w:instr")[0].split()[:2] == ["NOTEREF", *made.find("//w:bookmarkStart/@w:name")]


def test_two_marks_do_not_read_as_one_number():
    assert text_of(markdown.parse("a[^x][^y]\n\n[^x]: b\n[^y]: c").lines[0]) == "a1,2"


def test_words_settings_name_the_footnotes_where_the_schema_wants_them():
    assert Exported(NOTES, "docx").find("//w:footnotePr/following-sibling::w:compat", "word/settings.xml")


def test_powerpoint_is_told_of_the_master_of_notes():
    listed = "//p:sldMasterIdLst/following-sibling::*[1]/p:notesMasterId"
    assert Exported("a <!-- b -->", "pptx").find(listed, "ppt/presentation.xml")


def test_a_pdfs_footnote_is_at_the_foot():
    letters = Exported("a[^1]\n\n[^1]: Zed", "pdf").page.get_textpage()
    assert letters.get_charbox(letters.search("Zed").get_next()[0])[1] < 120


def test_a_footnote_is_on_each_slide_that_cites_it():
    made = Exported("## A\n\na[^1]\n\n## B\n\nb\n\n## C\n\nc[^1]\n\n[^1]: Lease", "pptx")
    assert ["Lease" in made.on_slide(number, "//a:t/text()") for number in (1, 2, 3)] == [True, False, True]


def test_a_footnote_longer_than_a_slide_goes_on_to_the_next():
    made = Exported("## A\n\na[^1]\n\n[^1]: " + "word " * 3000, "pptx")
    deck = pptx.Presentation(made.file)
    assert made.printed.count("word") == 3000
    assert max(shape.top + shape.height for slide in deck.slides for shape in slide.shapes) <= deck.slide_height


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $10",
        "US$5-$7",
        "5$ or 6$",
        "$5, $7, 5$ or 6$",
        "$5 here, or 6$ there",
        "Price ($) and cost ($)",
        "$5/$6",
        "$10k, 5$",
        "$HOME/$USER",
        "=$A$1+$B$2",
        "rated $$ or $$$",
        "价格$5，成本6$",
        "5*6*7",
        "(a+b)*(c+d)*2",
        "2**3**4",
        "$5*3*$2",
    ],
)
def test_prices_and_products_stay_as_typed(text):
    assert [(span.text, span.tex, span.italic, span.bold) for span in spans(text)] == [(text, "", False, False)]


@pytest.mark.parametrize(
    ("text", "tex"),
    [
        ("a $x^*-y^*$ b $5 or $6", "x^*-y^*"),
        (r"a \(5*6*7 = 210\)", "5*6*7 = 210"),
        ("the $n$th", "n"),
        ("so $E = mc^2$.", "E = mc^2"),
        ("$5 is $2x$", "2x"),
        ("so\n$$\na\n- b\n=\nc\n$$", "a\n- b\n=\nc"),
        (r"\[1\] and \[a_1\]", "a_1"),
        ("```math\na_1\n```", "a_1"),
    ],
)
def test_a_formula_is_found_whole(text, tex):
    assert [span.tex.strip() for span in spans(text) if span.tex] == [tex]


@pytest.mark.parametrize(
    ("tex", "path", "words"),
    [
        (r"\frac{a}{b}", "m:f/m:den", "b"),
        (r"\sqrt[3]{x}", "m:rad/m:deg", "3"),
        (r"\sum_{i}^n a_i + 1", "m:nary/m:e", "ai"),
        (r"\begin{pmatrix}1&2\\3&4\end{pmatrix}", "m:d//m:mr[2]", "34"),
        (r"a \\ b", "m:m/m:mr[2]", "b"),
        (r"\sin x", "m:r", "sin\u2009x"),
        ("5% + 3", "m:r", "5%+3"),
        ("5*6*7", "m:r", "5*6*7"),
    ],
)
def test_word_has_real_equations(tex, path, words):
    assert "".join(Exported(rf"\({tex}\)", "docx").find(f"//m:oMath/{path}//m:t/text()")) == words


def test_a_pdf_typesets_each_kind_of_formula():
    tex = r"\sum_i^n \frac{1}{\sqrt[3]{2}} \hat x \overline{y} \underbrace{z}_4 \binom{5}{6} \boxed{7} \text{\#read}"
    made = Exported(rf"$${tex} \begin{{cases}}8&9\end{{cases}} \begin{{aligned}}a&=0\end{{aligned}}$$", "pdf")
    assert made.notice == ""
    assert [sign for sign in (*"∑√0123456789", "#read") if sign not in made.printed] == []


@pytest.mark.parametrize(("kind", "tex"), [*((kind, r"$\odd{x}$") for kind in KINDS), ("pptx", r"$\frac{a}{b}$")])
def test_a_formula_that_cannot_be_typeset_is_kept_and_named(kind, tex):
    made = Exported(f"See {tex}", kind)
    assert tex in made.printed
    assert tex in made.notice


def test_a_slide_raises_a_power():
    assert Exported("$x^2$", "pptx").on_slide(1, "//a:r[a:rPr/@baseline > 0]/a:t/text()") == ["2"]


@pytest.mark.parametrize(
    "text",
    [
        "a <!-- secret --> b",
        "a\n\n<!-- secret\n\n# secret\n\n![](secret.png) -->\n\nb",
        "a <!-- secret\n\n```\nsecret --> b <!-- secret -->",
        "a\n<!--\n```\n-->\nb <!-- secret -->",
        "a <!-- ` --> b <!-- secret ` -->",
        "| a |\n|---|\n| <!-- secret | secret --> b |",
        "# a <!-- secret -->\n\n> - b <!-- secret\n>   secret -->",
        "a[^1]\n\n[^1]: b <!-- secret -->",
        "a\n\n[//]: # (secret)\n\nb",
    ],
)
def test_a_comment_is_no_part_of_the_text(text):
    assert markdown.parse(text).text.replace("1", "").split() == ["a", "b"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_comment_is_never_printed(kind):
    assert "secret" not in Exported("## a\n\nb <!-- secret -->", kind).printed


@pytest.mark.parametrize(
    "text", ["`<!-- a -->`", "```\n<!-- a -->\n```", "    <!-- a -->", r"\<!-- a -->", "`<!--` a -->"]
)
def test_a_comment_in_code_is_code(text):
    assert markdown.parse(text).text.strip() == "<!-- a -->"


def test_a_comment_between_rows_does_not_end_the_table():
    assert len(markdown.parse("| a |\n|---|\n| 1 |\n<!-- x -->\n| 2 |").blocks[0].rows) == 3


def test_a_comment_without_an_end_is_refused_by_its_line():
    with pytest.raises(Refused, match="line 4 has no end"):
        markdown.parse("<!-- a\nb -->\n\nc <!-- secret")


def test_a_comment_that_may_be_code_is_refused():
    with pytest.raises(Refused, match="unclear whether line 4 is code"):
        markdown.parse("``a`` <!--\n```\n-->\n<!-- secret -->")


def test_comments_are_their_slides_notes():
    text = "<!-- 0 -->\n# T\n\n<!-- 1 -->\n## A <!-- 2 -->\n\n- a <!-- 3 -->\n\n---\n<!-- 4 -->\n## B\n\nb"
    slides = pptx.Presentation(Exported(text, "pptx").file).slides
    assert [slide.notes_slide.notes_text_frame.text for slide in slides] == ["0\n1", "2\n3", "4"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("<details>a</details>", "<details>"),
        ("```mermaid\na --> b\n```", "mermaid"),
        ("---\ntitle: T\ntags:\n  - a\n---\nb", "tags"),
        ("[a](plan.md)", "plan.md"),
        ('[a](https://example.com "Tip")', "Tip"),
        ("a[^gone]", "[^gone]"),
        ("a\n\n[^idle]: b", "idle"),
    ],
)
def test_what_is_not_rendered_is_named(text, named):
    assert named in " ".join(markdown.parse(text).notices)


def test_a_source_that_no_link_uses_is_printed():
    lines = markdown.parse("[a][1]\n\n[1]: https://example.com/a\n[2]: https://example.com/b").lines
    assert list(map(text_of, lines)) == ["a", "[2]: https://example.com/b"]


def test_simple_tags_are_rendered():
    assert [(span.text, span.lowered) for span in spans("H<sub>2</sub>O")] == [("H", False), ("2", True), ("O", False)]


@pytest.mark.parametrize(
    ("text", "around", "wanted"),
    [
        ("Northwind هي الأولى", True, True),
        ("An English sentence with שלום in it", True, False),
        ("שלום is how they greet you", False, False),
        ("2026", True, True),
        ("2026", False, False),
    ],
)
def test_a_paragraph_runs_the_way_of_most_of_its_words(text, around, wanted):
    assert direction.is_from_right([spans(text)], around) is wanted


def test_word_runs_from_the_right_but_for_latin_words_and_bare_numbers():
    made = Exported(ARABIC, "docx")
    assert made.find("//w:p[not(w:pPr/w:bidi)]//w:t/text()") == ["-7"]
    assert made.find("//w:r[not(w:rPr/w:rtl)]/w:t/text()") == ["Northwind (UK)", "-7"]
    assert made.find("//w:tblPr/w:bidiVisual")
    assert made.find("//w:footnote[@w:id = 1]//w:bidi", "word/footnotes.xml")


def test_arabic_has_its_own_bold_and_size():
    made = Exported(ARABIC, "docx")
    assert made.find("//w:r[w:rPr/w:bCs]/w:t/text()") == ["هذا"]
    assert made.find("//w:style[@w:styleId = 'Heading2']//w:szCs/@w:val", "word/styles.xml") == ["28"]


def test_slides_run_from_the_right():
    made = Exported(ARABIC, "pptx")
    assert made.on_slide(1, "//a:p[not(a:pPr[@rtl = 1][@algn = 'r'])]/a:r/a:t/text()") == ["-7"]
    assert made.on_slide(1, "//a:tblPr/@rtl") == ["1"]


def test_a_footnotes_mark_does_not_join_the_number_before_it():
    text = "שלום לכם 87.[^a]\n\n[^a]: שם"
    letters = Exported(text, "pdf").page.get_textpage()
    left = {sign: letters.get_charbox(letters.search(sign).get_next()[0])[0] for sign in "18"}
    assert left["1"] < left["8"]
    assert "87.\u200f1" in Exported(text, "pptx").printed


def test_a_pdfs_list_and_table_begin_at_the_right():
    letters = Exported("1. שלום\n\n| שם | כמה |\n|---|---|\n| 8 | 9 |", "pdf").page.get_textpage()
    left = {sign: letters.get_charbox(letters.search(sign).get_next()[0])[0] for sign in "189"}
    assert left["1"] > 480
    assert left["8"] > left["9"]


@pytest.mark.parametrize(
    ("size", "zones"),
    [
        (paper.LETTER, ["America/New_York", "US/Pacific", "Canada/Eastern", "America/Indianapolis", "Asia/Manila"]),
        (paper.A4, ["Europe/Berlin", "America/Sao_Paulo", "America/Aruba", "Asia/Calcutta", "UTC", "", "No/Where"]),
    ],
)
def test_the_zone_decides_the_paper(size, zones):
    assert [zone for zone in zones if paper.usual_in(zone) != size] == []


def test_word_and_pdf_take_the_askers_paper():
    assert docx.Document(Exported("a", "docx", zone="America/Mexico_City").file).sections[0].page_width.inches == 8.5
    assert Exported("a", "pdf", zone="America/Mexico_City").page.get_size() == pytest.approx((612, 792))
