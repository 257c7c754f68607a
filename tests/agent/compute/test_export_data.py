"""Code writes people's data into Markdown. What only looks like a formula, a footnote or a comment stays text."""

import pytest

from agent.compute import markdown
from agent.compute.blocks import text_of


def cells(text):
    return [[text_of(cell) for cell in row] for row in markdown.parse(text).blocks[0].rows[1:]]


def spans(text):
    return [span for line in markdown.parse(text).lines for span in line]


@pytest.mark.parametrize("row", ["| {} | {} |", "{} | {}", "> | {} | {} |"])
def test_a_comment_that_begins_in_a_cell_swallows_no_rows(row):
    rows = [["Al", "<!-- x"], ["Bo <!--", "5 -->"], ["Cy", "y --> z"], ["Di", "<!--"]]
    text = "\n".join(row.format(*pair) for pair in [["a", "b"], ["---", "---"], *rows])
    assert [text_of(line) for line in markdown.parse(text).lines if line][2:] == [cell for r in rows for cell in r]


@pytest.mark.parametrize("rest", ["<!-- | 3 | 4 | -->\n| 1 | 2 |", "| 1 | 2 <!-- see\nabove --> |"])
def test_a_comment_in_a_table_that_is_no_cells_text_is_hidden(rest):
    assert cells(f"| a | b |\n|---|---|\n{rest}") == [["1", "2"]]


def test_a_whole_comment_in_a_cell_is_named():
    assert "Bo's note" in markdown.parse("| a |\n|---|\n| <!-- Bo's note --> |").notices[0]


@pytest.mark.parametrize(
    "text",
    ["^[A-Z]{3}$", "^[0-9]+", "^[A-Za-z ]+$", "x^[1]", "e^[a+b]", "$5→$ 7", "${x}_${y}", "Dear $name$,", "[^0-9]"],
)
def test_a_pattern_or_a_placeholder_stays_as_typed(text):
    assert [(span.text, span.tex, span.note) for span in spans(text) if span.tex or span.note] == []
    assert text_of(spans(text)) == text


@pytest.mark.parametrize("note", ["Ibid.", "p. 5", "同上", "https://example.com/1"])
def test_a_short_inline_footnote_is_one(note):
    assert text_of(markdown.parse(f"So.^[{note}]").notes[0][0]) == note


@pytest.mark.parametrize("text", [r"\(500\)", r"\(555\) 123", r"\(USD\)", r"\(1\.5\)", r"\[a\_b\]", r"\(a\-b\)"])
def test_escaped_brackets_stay_brackets(text):
    assert text_of(spans(text)) == text.replace("\\", "")


def test_a_bare_number_is_a_formula_among_formulas():
    assert [span.tex for span in spans(r"\(500\) is \(x^2\) for \(f(x)\)") if span.tex] == ["500", "x^2", "f(x)"]


def test_a_cell_that_may_be_a_loss_or_a_formula_is_shown_as_typed():
    document = markdown.parse("| a |\n|---|\n| \\(500\\) |\n\n\\(x^2\\)")
    assert [(span.text, span.tex) for span in document.blocks[0].rows[1][0]] == [(r"\(500\)", "")]
    assert r"\(500\)" in document.notices[0]


@pytest.mark.parametrize(("text", "marked"), [("**Q1**2024 and **Q2**", ["Q1", "Q2"]), ("*n*th or *m*", ["n", "m"])])
def test_emphasis_ends_inside_a_word(text, marked):
    assert [span.text for span in spans(text) if span.bold or span.italic] == marked


def test_a_displayed_formula_may_have_empty_lines():
    assert [span.tex.strip() for span in spans("$$\n\nx_1 = y_1\n\n$$")] == ["x_1 = y_1"]


def test_tex_among_prices_is_named():
    assert r"\times" in " ".join(markdown.parse(r"Total = $1,200 \times 12 = $14,400").notices)


@pytest.mark.parametrize(
    "rows",
    [
        "| x | y <!-- SECRET <!-- more --> |\n| r | s |",
        "x | y <!-- SECRET\nmore -->\nr | s",
        "| x | y |\n<!-- SECRET -->\n<!-- more -->\n| r | s |",
        "x | y\n<!-- SECRET -->\nr | s",
    ],
)
def test_a_table_is_whole_without_its_comments(rows):
    (table,) = [block for block in markdown.parse(f"a | b\n--|--\n{rows}").blocks if block.kind != "comment"]
    assert [[text_of(cell) for cell in row] for row in table.rows[1:]] == [["x", "y"], ["r", "s"]]


@pytest.mark.parametrize(("cell", "is_told"), [("<!-- x", True), (r"\<!-- x", False), ("`<!--`", False)])
def test_the_model_is_told_of_a_comments_opening_that_is_printed(cell, is_told):
    assert bool(markdown.parse(f"| a | b |\n|--|--|\n| {cell} | y --> |").notices) is is_told


@pytest.mark.parametrize("following", ["[^1]", "$5"])
def test_an_inline_footnote_may_touch_a_mark_or_a_price(following):
    assert text_of(markdown.parse(f"Paid^[net of tax]{following}").notes[0][0]) == "net of tax"


def test_brackets_that_are_never_closed_are_text():
    typed = "^[![[" * 30
    (block,) = markdown.parse(f"{typed} [a](https://example.com)").blocks
    assert (text_of(block.spans), block.spans[-1].link) == (f"{typed} a", "https://example.com")
