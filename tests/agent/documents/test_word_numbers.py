"""A DOCX's clauses have the numbers that Word shows."""

import pytest

from agent.documents.numbering import in_words, spelled
from tests.agent.documents.test_documents import change, reading
from tests.fakes.documents import run, sample, word_with


def val(name, value):
    return f'<w:{name} w:val="{value}"/>'


def level(depth, pattern, style="decimal", start=1, more=""):
    return f'<w:lvl w:ilvl="{depth}">{val("start", start)}{val("numFmt", style)}{val("lvlText", pattern)}{more}</w:lvl>'


def definition(*inside, key=0):
    return f'<w:abstractNum w:abstractNumId="{key}">{"".join(inside)}</w:abstractNum>'


def use(key, override="", depth=0, of=0):
    override = override and f'<w:lvlOverride w:ilvl="{depth}">{override}</w:lvlOverride>'
    return f'<w:num w:numId="{key}">{val("abstractNumId", of)}{override}</w:num>'


def numbered(depth=0, key=1):
    return f"<w:numPr>{val('ilvl', depth)}{val('numId', key)}</w:numPr>"


def paragraph(looks, words=None):
    return f"<w:p><w:pPr>{looks}</w:pPr>{run('x') if words is None else words}</w:p>"


def items(*depths, key=1):
    return "".join(paragraph(numbered(depth, key)) for depth in depths)


def style(key, looks):
    return f'<w:style w:type="paragraph" w:styleId="{key}">{looks}</w:style>'


def cell(inside, looks=""):
    return f"<w:tr><w:tc><w:tcPr>{looks}</w:tcPr>{inside}</w:tc></w:tr>"


OUTLINE = definition(level(0, "%1."), level(1, "%1.%2"), level(2, "%1.%2.%3")) + use(1)
RESTART = val("startOverride", 1)


def read(body, numbering=OUTLINE, **parts):
    return reading(word_with(body, numbering=numbering, **parts))


def labels(body, numbering=OUTLINE, **parts):
    return " ".join(word for word in read(body, numbering, **parts).split() if word != "x")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("docx_list_restart.docx", "1. Empty the till\n2. Set the alarm\n3. Lock the door"),
        ("docx_list_shared.docx", "1. Scope\n2. Fees\n3. Notice\n4. Disputes"),
        ("docx_list_from_zero.docx", "0. Preamble\n1. Definitions\n2. Payment"),
    ],
)
def test_the_samples(name, text):
    assert text in reading(sample(name))


def test_a_restart_happens_only_when_its_list_is_first_used():
    assert (
        labels(items(0, 0) + items(0, key=2) + items(0) + items(0, key=2), OUTLINE + use(2, RESTART))
        == "1. 2. 1. 2. 3."
    )


def test_a_restart_of_a_lower_level_keeps_the_number_above():
    assert (
        labels(items(0, 0, 1) + items(1, 1, key=2), OUTLINE + use(2, val("startOverride", 7), 1)) == "1. 2. 2.1 2.7 2.8"
    )


def test_an_override_of_a_levels_looks_does_not_restart_it():
    assert labels(items(0) + items(0, key=2), OUTLINE + use(2, level(0, "(%1)", "lowerLetter"))) == "1. (b)"


def test_a_skipped_level_uses_up_its_first_number():
    assert labels(items(0, 2, 1)) == "1. 1.1.1 1.2"


@pytest.mark.parametrize(("after", "expected"), [(0, "1. A (1) B (2) 2. A (3)"), (1, "1. A (1) B (2) 2. A (1)")])
def test_a_level_restarts_only_after_those_that_it_names(after, expected):
    levels = level(0, "%1."), level(1, "%2", "upperLetter"), level(2, "(%3)", more=val("lvlRestart", after))
    assert labels(items(0, 1, 2, 1, 2, 0, 1, 2), definition(*levels) + use(1)) == expected


def test_a_legal_level_gives_those_above_in_digits():
    levels = level(0, "%1", "upperRoman", 4), level(1, "%1.%2", "decimalZero", more="<w:isLgl/>")
    assert labels(items(0, 1), definition(*levels) + use(1)) == "IV 4.01"


def test_a_list_style_shares_the_count_of_its_definition():
    numbering = definition(val("styleLink", "S"), level(0, "%1.")) + definition(val("numStyleLink", "S"), key=1)
    assert labels(items(0) + items(0, key=2) + items(0), numbering + use(1) + use(2, of=1)) == "1. 2. 3."


def test_a_heading_has_its_list_from_one_style_and_its_level_from_another():
    styles = style("a", f"<w:pPr>{numbered()}{val('outlineLvl', 0)}</w:pPr>")
    styles += style(
        "b", f"{val('basedOn', 'a')}<w:pPr><w:numPr>{val('ilvl', 1)}</w:numPr>{val('outlineLvl', 1)}</w:pPr>"
    )
    assert read(paragraph(val("pStyle", "a")) + paragraph(val("pStyle", "b")), styles=styles) == "# 1. x\n\n## 1.1 x"


def test_a_number_is_not_as_bold_as_its_paragraph():
    styles = style("a", "<w:rPr><w:b/></w:rPr>")
    assert read(paragraph(val("pStyle", "a") + numbered()), styles=styles) == "1. **x**"


def test_a_hidden_empty_clause_counts_without_showing():
    assert labels(items(0) + paragraph(numbered() + "<w:rPr><w:vanish/></w:rPr>", "") + items(1)) == "1. 2.1"


def test_the_bare_end_of_a_section_takes_no_number():
    assert labels(items(0) + paragraph(numbered() + "<w:sectPr/>", "") + items(0)) == "1. 2."


def test_empty_cells_number_their_rows_but_for_one_that_is_merged_away():
    empty = paragraph(numbered(), "")
    rows = cell(empty, val("vMerge", "restart")) + cell(empty, "<w:vMerge/>") + cell(empty)
    assert read(f"<w:tbl>{rows}</w:tbl>") == "| 1. |\n| --- |\n| [merged: 1.] |\n| 2. |"


def test_a_text_box_is_counted_apart_from_the_body():
    box = f"<w:p><w:r><w:pict><w:txbxContent>{items(0)}</w:txbxContent></w:pict></w:r></w:p>"
    assert labels(items(0, 0) + box + items(0)) == "1. 2. 1. 3."


def test_notes_are_counted_apart_from_the_body():
    body = paragraph(numbered(), run("x") + '<w:r><w:footnoteReference w:id="2"/></w:r>')
    assert read(body, footnotes=f'<w:footnote w:id="2">{items(0, 0)}</w:footnote>') == "1. x[^1]\n\n[^1]: 1. x 2. x"


def test_a_header_keeps_its_number():
    assert read("", header=items(0)) == "[Header: 1. x]"


def test_a_deleted_row_takes_no_number():
    rows = f"<w:tr><w:trPr>{change('del', '')}</w:trPr><w:tc>{items(0)}</w:tc></w:tr>"
    assert read(f"<w:tbl>{rows}</w:tbl>" + items(0)).endswith("\n1. x")


def test_clauses_that_are_joined_have_one_number_at_their_start():
    joined = paragraph(f"{numbered()}<w:rPr>{change('del', '')}</w:rPr>")
    assert read(joined + items(0, 0)) == "1. x[Deleted by Ann: ¶]\n\nx\n\n2. x"


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        ("ordinal", "12th"),
        ("cardinalText", "Twelve"),
        ("ordinalText", "Twelfth"),
        ("hebrew1", "יב"),
        ("arabicAbjad", "ل"),
    ],
)
def test_styles_of_number(kind, label):
    assert labels(items(0), definition(level(0, "%1", kind, 12)) + use(1)) == label


@pytest.mark.parametrize(("number", "words"), [(4, "fourth"), (8, "eighth"), (20, "twentieth"), (41, "forty-first")])
def test_ordinals_in_words(number, words):
    assert in_words(number, is_ordinal=True) == words


@pytest.mark.parametrize(("number", "first", "text"), [(7, "001, 002", "007"), (15, "א", "טו"), (16, "α, β", "ιστ")])
def test_a_style_that_is_given_by_its_first_numbers(number, first, text):
    assert spelled(number, first) == text
