"""Editing a deck's words, and looking at a slide."""

import io

import pptx
import pytest
from PIL import Image
from pptx.dml.color import RGBColor

from agent.documents import convert
from agent.errors import Refused
from tests.fakes.documents import docx
from tests.fakes.redlines import edit, parts_of


def deck():
    made = pptx.Presentation()
    slide = made.slides.add_slide(made.slide_layouts[1])
    slide.shapes.title.text = "Roadmap"
    slide.placeholders[1].text = "Ship in \nHire two"
    first, second = slide.placeholders[1].text_frame.paragraphs
    for text in ("Ma", "rch"):
        run = first.add_run()
        run.text, run.font.bold = text, True
    second.level = 1
    slide.notes_slide.notes_text_frame.text = "Say hello"
    slide = made.slides.add_slide(made.slide_layouts[6])
    slide.element.set("show", "0")
    slide.background.fill.solid()
    slide.background.fill.fore_color.rgb = RGBColor(255, 0, 0)
    cells = slide.shapes.add_table(2, 2, 0, 0, 900_000, 900_000).table.iter_cells()
    for cell, text in zip(cells, ("Q3", "5", "Q4", ""), strict=True):
        cell.text = text
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 900_000, 900_000).text = "Grouped"
    made.save(out := io.BytesIO())
    return out.getvalue()


DECK = deck()


def bullets(edited):
    return pptx.Presentation(io.BytesIO(edited.data)).slides[0].placeholders[1].text_frame.paragraphs


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("in March", "by June"),
        ("Notes: Say hello", "Notes: Say goodbye\nThen leave"),
        ("| Q3 | 5 |", "| Q3 | 6 |"),
        ("| Q4 |  |", "| Q4 | 7 |\n| Q5 | 8 |"),
        ("| Q3 | 5 |\n", ""),
        ("Grouped", "Together"),
        ("Grouped", "Grouped\nNotes: Smile\nThen sit"),
        ("Grouped", "Together\nNotes: Smile"),
        ("Ship in March\n", ""),
        ("Roadmap\nShip", "Roadmap\nPlan first\nShip"),
    ],
)
def test_the_deck_then_reads_as_asked(old, new):
    before = convert.convert("zip", "", DECK, convert.Allowance()).reading.decode()
    assert edit(DECK, old, new).reading.decode() == before.replace(old, new)


def test_new_words_keep_the_format_of_the_old():
    runs = bullets(edit(DECK, "March", "June"))[0].runs
    assert [(run.text, run.font.bold) for run in runs] == [("Ship in ", None), ("June", True)]


def test_a_new_bullet_has_the_level_of_its_indent():
    added = bullets(edit(DECK, "  Hire two", "  Hire two\n  Train them\nRest"))[2:]
    assert [(bullet.text, bullet.level) for bullet in added] == [("Train them", 1), ("Rest", 0)]


def test_only_the_slides_own_part_changes():
    before, after = parts_of(DECK), parts_of(edit(DECK, "Roadmap", "Plan").data)
    assert [name for name in before if before[name] != after[name]] == ["ppt/slides/slide1.xml"]


@pytest.mark.parametrize("has_an_empty_page", [False, True])
def test_slides_are_given_their_first_notes(has_an_empty_page):
    made = pptx.Presentation()
    for slide in (made.slides.add_slide(made.slide_layouts[6]) for _ in range(2)):
        if has_an_empty_page:
            slide.notes_slide.notes_text_frame.clear()
    made.save(out := io.BytesIO())
    edited = edit(out.getvalue(), "[Slide 1]\n\n[Slide 2]", "[Slide 1]\nNotes: One\n\n[Slide 2]\nNotes: Two\nMore")
    slides = pptx.Presentation(io.BytesIO(edited.data)).slides
    assert [slide.notes_slide.notes_text_frame.text for slide in slides] == ["One", "Two\nMore"]


def test_a_wish_for_tracking_is_answered():
    assert "cannot track" in edit(DECK, "Roadmap", "Plan", tracked=True).remarks[0]


@pytest.mark.parametrize(
    ("old", "new", "comment", "why"),
    [
        ("Roadmap", "Plan", "Why", "only be added in Word"),
        ("Roadmap", "Roadmap\nNotes: Smile", "", "notes that exist"),
        ("Grouped", "Grouped\n\n[Slide 3]\nMore", "", "reading's marks"),
        ("[Slide 1]", "[Slide 9]", "", "reading's own mark"),
    ],
)
def test_what_is_not_a_slides_text_is_refused(old, new, comment, why):
    with pytest.raises(Refused, match=why):
        edit(DECK, old, new, comment=comment)


def test_slides_are_drawn_by_the_readings_numbers_hidden_ones_too():
    picture = Image.open(io.BytesIO(convert.page_picture(DECK, 2)))
    assert picture.getpixel((1000, 800)) == pytest.approx((255, 0, 0), abs=3)


def test_a_slides_words_are_drawn():
    assert Image.open(io.BytesIO(convert.page_picture(DECK, 1))).convert("L").getextrema()[0] < 50


@pytest.mark.parametrize(
    ("data", "why"), [(DECK, "slides are 1 to 2"), (docx("a"), "not a PDF or a PPTX")], ids=["slide", "word"]
)
def test_a_page_that_is_not_there_is_refused(data, why):
    with pytest.raises(Refused, match=why):
        convert.page_picture(data, 3)


@pytest.mark.parametrize("new", ["Shown", "[Hidden: Hush]\nShown"])
def test_new_words_in_a_hidden_shape_are_said_to_be_hidden(new):
    made = pptx.Presentation()
    box = made.slides.add_slide(made.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9)
    box.text = "Hush"
    box.element.nvSpPr.cNvPr.set("hidden", "1")
    made.save(out := io.BytesIO())
    edited = edit(out.getvalue(), "[Hidden: Hush]", new)
    assert edited.reading.endswith(b"[Hidden: Shown]")
    assert "stays hidden" in edited.remarks[0]
