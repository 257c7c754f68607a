"""The ways in which a model quotes a document, and what its new words must arrive as."""

import re
from xml.sax.saxutils import escape

import pytest

from agent.errors import Refused
from tests.fakes.redlines import (
    NUMBERING,
    accepted,
    clause,
    content,
    contract,
    edit,
    p,
    parts_of,
    r,
    reading,
    rejected,
    table,
    theirs,
)

BOLD, FROM_RIGHT = "<w:b/>", "<w:rtl/>"
TERMS = contract(
    p("Acme (the “", r("Supplier", BOLD), "”) – of Leeds.  Hello"),
    clause(r("Late fees.", BOLD), " Up to ", theirs("del", "five"), theirs("ins", "fifty thousand"), " pounds."),
    clause(theirs("ins", "No set-off.")),
    clause("Wales", theirs("del", " and England")),
    table(["Bolts", ""]),
    p("5*6 end"),
)
QUOTED = [
    ("Up to fifty thousand pounds", "Up to a million euros", "**Late fees.** Up to a million euros."),
    ("to fifty", "to [ninety]", "Up to [ninety] thousand pounds."),
    ("1. Late fees. Up to", "1. Late costs. Down to", "1. **Late costs.** Down to fifty"),
    ("Late fees. Up", "Up", "1. Up to fifty"),
    ("fees. Up", "Up", "1. **Late** Up to fifty"),
    ("Late fees. Up", "Late fees. Only: Up", "**Late fees.** Only: Up to"),
    ("**Late fees.** Up to fifty", "**Fees.** Up to **ten**", "**Fees.** Up to **ten** thousand"),
    ('(the "Supplier")', '(the "Vendor" or "Acme\'s")', "(the “**Vendor**” or “Acme’s”)"),
    (") - of Leeds. Hello", ") - of York. Hello", ") – of York.  Hello"),
    ("| Bolts | |", "| Bolts | 9 |", "| Bolts | 9 |"),
    ("1. Late fees. Up to fifty thousand pounds.\n2. No", "1. No", "Hello\n\n1. No set-off.\n2. Wales"),
    ("No set-off.", "", "pounds.\n2. Wales\n"),
    ("Wales", "", "2. No set-off.\n\n| Bolts"),
    ("Bolts", "M6|M8", "| M6\\|M8 |  |"),
    ("set-off.", "set-off.\n3. Cash only.", "2. No set-off.\n3. Cash only.\n4. Wales"),
    ("fees. Up to fifty", "fees. To some fifty odd", "To some fifty odd thousand"),
    ("thousand pounds", "[or so] euros", "fifty [or so] euros."),
    ("Wales", "Wales\n 4. Kent", "3. Wales\n4. Kent\n"),
]


@pytest.mark.parametrize(("old", "new", "wanted"), QUOTED)
def test_words_are_found_as_a_person_would_read_them(old, new, wanted):
    assert wanted in reading(accepted(edit(TERMS, old, new).data))


@pytest.mark.parametrize(("old", "new"), [case[:2] for case in QUOTED])
def test_such_an_edit_can_be_rejected(old, new):
    assert content(rejected(edit(TERMS, old, new).data)) == content(TERMS)


def test_an_empty_cell_that_is_quoted_with_one_space_gets_no_stray_one():
    edited = edit(contract(table(["Bolts", ""])), "| Bolts | |", "| Bolts | 9 |", tracked=False)
    assert content(edited.data) == content(contract(table(["Bolts", "9"])))


def test_a_typed_star_is_not_passed_over():
    with pytest.raises(Refused, match="not found"):
        edit(TERMS, "56", "57")


def test_replace_all_also_finds_the_places_that_marks_or_curly_quotes_break_up():
    data = contract(p("Al's Ltd, Al’s Ltd, ", r("Al's", BOLD), " Ltd, Al's ", theirs("ins", "Ltd")))
    edited = edit(data, "Al's Ltd", "Zed plc", everywhere=True)
    assert reading(accepted(edited.data)) == "Zed plc, Zed plc, **Zed** plc, Zed plc"


def test_the_documents_words_are_preferred_to_a_comments_quotation_of_them():
    once = edit(contract(p("Pay ", r("all", BOLD), " now")), "Pay **all** now", "Pay **all** now", comment="Why?").data
    assert reading(accepted(edit(once, "Pay all now", "Pay half now").data)).startswith("Pay **half** now")


@pytest.mark.parametrize(
    "text", ["[***] and [***]", "(*) or (*)", "2**3 + 4**2", "2^1.5", "a\\|b", "5*6*7", "a_b_c", "$5 & <$6>", "[x] 😀"]
)
def test_signs_arrive_as_they_were_typed(text):
    assert content(edit(contract(p("Go far")), "far", text, tracked=False).data) == content(
        contract(p(f"Go {escape(text)}"))
    )


def test_a_list_that_is_counted_in_words_gets_its_next_clause():
    data = contract(clause("One."), clause("Two."), p("End"), numbering=NUMBERING.replace("decimal", "ordinalText"))
    edited = edit(data, "One.\nSecond. Two.", "One.\nSecond. New.\nThird. Two.\nFourth. Last.")
    assert reading(accepted(edited.data)) == "First. One.\nSecond. New.\nThird. Two.\nFourth. Last.\n\nEnd"


def test_a_label_that_is_rewritten_is_refused_however_short_the_clause():
    with pytest.raises(Refused, match="Numbers follow by themselves"):
        edit(contract(clause("Law."), p("End")), "1. Law.\n\nEnd", "Section One: Law.\n\nEnd")


def test_a_header_with_a_logo_is_edited_apart_from_the_same_without():
    logo = (
        '<w:r><w:drawing xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing" '
        'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><wp:docPr descr="Logo"/><a:blip/>'
        "</w:drawing></w:r>"
    )
    data = contract(p("Text"), header1=p("Draft"), header2=p(logo, "Draft"))
    assert reading(accepted(edit(data, "Logo]Draft", "Logo]Final").data)) == reading(data).replace("]Draft", "]Final")


def test_the_model_is_told_of_a_number_that_is_only_typed():
    assert "“2.1” is typed" in edit(TERMS, "Wales", "Wales\n2.1 Kent").remarks[1]


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (r("in Leeds"), "Leeds", "لندن الكبرى", r("in ") + r("لندن الكبرى", FROM_RIGHT)),
        (r("في لندن", FROM_RIGHT), "لندن", "New York", r("في ", FROM_RIGHT) + r("New York")),
    ],
)
def test_new_words_run_in_their_own_direction(before, old, new, after):
    assert content(edit(contract(p(before)), old, new, tracked=False).data) == content(contract(p(after)))


def test_arabic_is_made_bold_by_its_own_property():
    edited = edit(contract(p(r("في لندن", FROM_RIGHT))), "لندن", "**دبي**", tracked=False)
    assert re.findall(r"<w:(b|bCs) ", parts_of(edited.data)["word/document.xml"].decode()) == ["b", "bCs"]
