"""An edit goes to the one place that is meant, and the reading's marks never become text."""

import pytest

from agent.errors import Refused
from tests.fakes.documents import archive
from tests.fakes.redlines import accepted, contract, edit, p, parts_of, r, reading, table, theirs

BOLD = "<w:b/>"
BOUND = (
    f'<w:sdt><w:sdtPr><w:dataBinding w:xpath="/a"/><w:text/></w:sdtPr><w:sdtContent>{r("Old")}</w:sdtContent></w:sdt>'
)
UNBRACKETED = p("pay ", theirs("del", "["), "half ", theirs("del", "]"), "the fee")


def after(data, old, new, **more):
    return reading(accepted(edit(data, old, new, **more).data))


@pytest.mark.parametrize("other", [p("Al’s fee"), p(r("Al's", BOLD), " fee"), p("Al's ", theirs("ins", "fee"))])
def test_words_that_read_the_same_elsewhere_occur_twice(other):
    with pytest.raises(Refused, match="occurs 2 times"):
        edit(contract(p("Al's fee"), other), "Al's fee", "Bo's fee")


@pytest.mark.parametrize(("cell", "old"), [("0", "| 0 |"), ("", "| |"), ("", "|  |")])
@pytest.mark.parametrize("everywhere", [False, True])
def test_places_that_overlap_are_refused(cell, old, everywhere):
    with pytest.raises(Refused, match="overlap"):
        edit(contract(table(["Bolts", cell, cell])), old, "| 9 |", everywhere=everywhere)


@pytest.mark.parametrize(
    ("old", "wanted"), [("—", "a/b a-b a–b"), ("-", "a—b a/b a–b"), ("a–", "a—b a-b /b"), ("a-", "/b /b /b")]
)
def test_only_a_hyphen_among_words_stands_for_other_dashes(old, wanted):
    assert after(contract(p("a—b a-b a–b")), old, "/", everywhere=True) == wanted


@pytest.mark.parametrize("other", [UNBRACKETED, p("pay [Comment: ask Bo] the fee")])
def test_the_documents_own_words_are_never_passed_over(other):
    with pytest.raises(Refused, match="not found"):
        edit(contract(other), "pay the fee", "pay the bill")


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_typed_comment_does_not_make_a_second_place(everywhere):
    data = contract(p("pay [Comment: ask Bo] the fee"), p("pay the fee"))
    wanted = "pay [Typed text, not a real mark: Comment: ask Bo] the fee\n\npay a fee"
    assert after(data, "pay the", "pay a", everywhere=everywhere) == wanted


def test_words_between_deleted_brackets_are_found():
    assert after(contract(UNBRACKETED), "pay half the fee", "pay all the fee") == "pay all the fee"


@pytest.mark.parametrize("old", ["Inserted", "Deleted", "Hidden", "Header", "Header: Top", "Comment", "A [Ins"])
def test_a_marks_own_words_cannot_be_changed(old):
    body = p("A ", theirs("ins", "new"), theirs("del", "old"), r("secret", "<w:vanish/>"), " end")
    data = edit(contract(body, header1=p("Top")), "end", "end", comment="Why?").data
    with pytest.raises(Refused, match="reading's marks"):
        edit(data, old, "Foo")


def test_a_part_of_a_mark_may_be_quoted_and_kept():
    assert after(contract(p("A ", theirs("ins", "new"))), "Vendor: new", "Vendor: old") == "A old"


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("fee due", "**fee** **due**", "**late fee** **due** now"),
        ("fee due", "**fee due**", "**late fee** **due** now"),
        ("fee due", "**cost** is *due*", "**late cost** is *due* now"),
        ("fee", "**cost**", "**late cost** due now"),
        ("late", "**early**", "**early fee** due now"),
    ],
)
def test_new_emphasis_over_emphasis_that_was_not_quoted_types_no_stars(old, new, wanted):
    assert after(contract(p(r("late fee", BOLD), " due now")), old, new) == wanted


@pytest.mark.parametrize("old", ["By Old [Word shows instead: New] now", "By Old now"])
def test_what_word_shows_instead_may_be_left_out(old):
    data = archive(parts_of(contract(p("By ", BOUND, " now"))) | {"customXml/item1.xml": "<a>New</a>"})
    assert after(data, old, "By Zed now", tracked=False) == "By Zed now"


@pytest.mark.parametrize("mark", ["[Link: https://a.example]", "[Word shows instead: x]"])
def test_a_mark_is_not_typed_in(mark):
    with pytest.raises(Refused, match="reading's marks"):
        edit(contract(p("Go")), "Go", f"Go {mark}")


def test_stars_that_cannot_be_emphasis_where_they_land_are_not_typed():
    with pytest.raises(Refused, match="would be typed"):
        edit(contract(p("pay ", r(") 30", "<w:i/>"), " now"), p("x")), "30", "**ten**")


def test_the_bracket_that_opens_a_mark_is_not_taken_for_the_documents():
    data = contract(p("pay [ten]"), p("pay ", theirs("ins", "all")))
    assert after(data, "pay [", "owe [", everywhere=True) == "owe [ten]\n\npay all"


@pytest.mark.parametrize(
    "other",
    [
        p("pay ", r("ten (", BOLD), "net)"),
        p("pay ", r("te", "<w:i/>"), "n"),
        p("1) ", r("pay t", "<w:i/>"), r("en", BOLD)),
    ],
)
def test_replace_all_finds_words_whatever_their_emphasis_starts_or_ends_with(other):
    assert (
        after(contract(p("pay ten"), other), "pay ten", "pay six", everywhere=True).replace("*", "").count("pay six")
        == 2
    )


def test_deleted_words_after_a_deleted_bracket_are_not_read():
    with pytest.raises(Refused, match="not found"):
        edit(contract(p("pay ", theirs("del", "x] ten "), "now")), "pay ten", "owe ten")


@pytest.mark.parametrize(
    ("start", "old", "new"), [("", "days] from", "weeks] from"), ("x] ", "in [30 days] from", "by [30 days] from")]
)
def test_a_bracket_that_could_be_taken_for_a_marks_must_be_quoted_with_the_marks(start, old, new):
    with pytest.raises(Refused, match="with its marks"):
        edit(contract(p(f"{start}in ", theirs("ins", "[30 days]"), " from now")), old, new)


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        (p("Q a*b[***] Z"), "a*b[***]", "**NEW**"),
        (p("Q ", theirs("del", ".", BOLD), "5*6 ", theirs("del", "x "), "the Z"), "Q 5*6 the", "Q 5*6 **NEW**"),
    ],
)
def test_new_emphasis_never_takes_the_documents_own_stars_for_its_marks(line, old, new):
    with pytest.raises(Refused, match="cannot be told from the stars"):
        edit(contract(line), old, new)
