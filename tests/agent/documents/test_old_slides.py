"""Decks: .ppt files assembled from [MS-PPT], and what a .pptx has around its slides' own text."""

import io
import struct

import pptx
import pytest
from lxml import etree

from tests.agent.documents.readings import reading, refusal
from tests.fakes.compound import compound
from tests.fakes.documents import sample


def atom(kind, body=b"", instance=0):
    return struct.pack("<HHI", instance << 4, kind, len(body)) + body


def holder(kind, *children, instance=0):
    return struct.pack("<HHI", instance << 4 | 15, kind, len(body := b"".join(children))) + body


def string(text, instance):
    return atom(4026, text.encode("utf-16-le"), instance)


def box(text, *others, place=(0, 0, 0, 0)):
    words = holder(0xF00D, atom(3999, struct.pack("<I", 4)), atom(4000, text.encode("utf-16-le")), *others)
    return holder(0xF004, atom(0xF00F, struct.pack("<4i", *place)), words)


def slide(*shapes, notes=0, beside=b"", kind=1006):
    drawing = holder(1036, holder(0xF002, holder(0xF003, *shapes)))
    return holder(kind, atom(1007, struct.pack("<16xI4x", notes)), drawing, beside)


def ppt(*slides, notes=(), beside=b"", saved_again=None):
    """A page's id is its place, from 2. `saved_again` takes the first slide's place in a quick save."""
    entries = [atom(1011, struct.pack("<I8xI4x", n, n)) for n in range(2, 2 + len(slides) + len(notes))]
    lists = holder(4080, *entries[: len(slides)]) + holder(4080, *entries[len(slides) :], instance=2)
    stream, last = b"", 0
    for first, records in [(1, [holder(1000, lists, beside), *slides, *notes]), (2, [saved_again] * bool(saved_again))]:
        directory = struct.pack("<I", len(records) << 20 | first)
        for record in records:
            directory, stream = directory + struct.pack("<I", len(stream)), stream + record
        edit = atom(4085, struct.pack("<8xIII8x", last, len(stream), 1))
        stream += atom(6002, directory)
        last, stream = len(stream), stream + edit
    return compound({"PowerPoint Document": stream, "Current User": struct.pack("<16xI", last)})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ppt_empty_title.ppt", "Orders fell by a fifth in March\nReed and Roth"),
        ("ppt_symbol_font.ppt", "Dose\nTake 50 μg a day"),
        ("ppt_numbered_list.ppt", "Steps\n1. Drain the tank\n2. Replace the seal\n3. Refill the tank"),
        (
            "ppt_master_as_slide.ppt",
            "Results\nSales rose\n\n[Left out: “Reed and Roth, all rights reserved” on a layout]",
        ),
    ],
)
def test_an_old_deck_reads_as_it_shows(name, text):
    assert reading(sample(name)) == f"[Slide 1]\n{text}"


def test_a_tables_cells_keep_their_places():
    table = holder(0xF004, atom(0xF122, struct.pack("<HI", 0x39F, 1), 1))
    cells = [box("0", place=(9, 0, 20, 5)), box("North", place=(0, -5, 9, 5)), box("3", place=(9, -5, 20, 0))]
    text = reading(ppt(slide(holder(0xF003, table, *cells))))
    assert text == "[Slide 1]\n| North | 3 |\n| [merged: North] | 0 |"


def test_a_note_follows_its_own_slide():
    data = ppt(slide(box("One")), slide(box("Two"), notes=4), notes=[slide(box("Pause"), kind=1008)])
    assert reading(data) == "[Slide 1]\nOne\n\n[Slide 2]\nTwo\nNotes: Pause"


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        (box("*", atom(4056, bytes(4))), ""),
        (holder(0xF004, box("May")[8:], holder(0xF011, atom(1056, b"\x07"))), ""),
        (holder(0xF004, box("Draft")[8:], holder(0xF011, atom(1056, b"\x09"))), "\n[Footer of the notes page: Draft]"),
    ],
    ids=["number", "date", "footer"],
)
def test_the_margins_of_a_notes_page_are_no_notes(shape, text):
    assert reading(ppt(slide(notes=3), notes=[slide(shape, kind=1008)])) == f"[Slide 1]{text}"


def test_the_words_of_a_hidden_shape_are_marked():
    shape = holder(0xF004, box("50")[8:], atom(0xF00B, struct.pack("<HI", 0x3BF, 0x20002), 1))
    assert reading(ppt(slide(shape))) == "[Slide 1]\n[Hidden: 50]"


def test_a_quick_save_hides_what_it_replaced():
    assert reading(ppt(slide(box("500")), saved_again=slide(box("700")))) == "[Slide 1]\n700"


def test_a_comment_names_its_author():
    data = ppt(slide(beside=holder(12000, string("Ann", 0), string("Too high", 1))))
    assert reading(data) == "[Slide 1]\n[Comment by Ann: Too high]"


@pytest.mark.parametrize(("flags", "text"), [(0x20, "\n[Footer: Draft]"), (0, "")])
def test_a_footer_is_read_where_it_is_shown(flags, text):
    margins = holder(4057, atom(4058, struct.pack("<HH", 0, flags)), string("Draft", 2), instance=3)
    assert reading(ppt(slide(), beside=margins)) == f"[Slide 1]{text}"


def test_a_field_after_an_emoji_keeps_its_place():
    assert reading(ppt(slide(box("🙂 * of 9*", atom(4056, struct.pack("<I", 3)))))) == "[Slide 1]\n🙂 1 of 9*"


def test_an_old_deck_with_a_password_is_called_locked():
    data = compound({"PowerPoint Document": bytes(range(256)), "Current User": bytes(12) + b"\xdf\xc4\xd1\xf3"})
    assert "locked with a password" in refusal(data)


def test_a_table_on_a_notes_page_is_read():
    assert "417 a tonne" in reading(sample("pptx_table_in_notes.pptx")).partition("Notes:")[2]


def test_a_list_takes_its_numbers_from_its_layout():
    deck, space = pptx.Presentation(), 'xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"'
    level = etree.fromstring(f'<lvl1pPr {space}><buAutoNum type="arabicPeriod"/></lvl1pPr>')
    deck.slide_layouts[1].placeholders[1].element.find(".//{*}lstStyle").append(level)
    body = deck.slides.add_slide(deck.slide_layouts[1]).placeholders[1]
    body.text = "Drain\nRefill\nThat is all"
    body.element.findall(".//{*}p")[2].insert(0, etree.fromstring(f"<pPr {space}><buNone/></pPr>"))
    deck.save(out := io.BytesIO())
    assert reading(out.getvalue()) == "[Slide 1]\n1. Drain\n2. Refill\nThat is all"
