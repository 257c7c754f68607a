"""Of a deck's masters the right one is taken, and its text can be read."""

import copy

import pptx
import pytest
from pptx.opc.constants import RELATIONSHIP_TYPE as RELATION
from pptx.opc.packuri import PackURI
from pptx.oxml.ns import qn
from pptx.util import Inches

from agent.compute.export.slide_template import xml
from tests.agent.compute.exported import Exported
from tests.agent.compute.test_export_templates import picture, saved

DECK = "# T\n\nS\n\n## A\n\n- a\n  - b\n\n## B\n\n| a |\n|---|"


def filled(colour):
    return f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>'


def on(page, fill):
    page.element.cSld.get_or_add_bg()[:] = [xml(f"<p:bgPr>{fill}<a:effectLst/></p:bgPr>")]
    return page.element.cSld.bg


def colours(made, slide):
    """Those that its layout gives to its placeholders."""
    layout = pptx.Presentation(made.file).slides[slide].slide_layout
    return layout.element.xpath("//a:lvl1pPr/a:defRPr/a:solidFill/a:srgbClr/@val")


def test_black_text_on_a_black_background_is_made_white():
    on((deck := pptx.Presentation()).slide_master, filled("101010"))
    made = Exported(DECK, "pptx", saved(deck))
    assert [colours(made, slide) for slide in range(3)] == [["FFFFFF"], ["FFFFFF"] * 2, ["FFFFFF"]]
    assert made.on_slide(3, "//a:tc//a:rPr/a:solidFill/*/@val") == ["FFFFFF"]
    assert "could not be read" in made.notice


def test_text_without_a_stated_colour_is_the_themes():
    on((deck := pptx.Presentation()).slide_master, filled("101010"))
    template = saved(deck, (b'<a:solidFill><a:schemeClr val="tx1"/></a:solidFill>', b""))
    assert colours(Exported(DECK, "pptx", template), 1) == ["FFFFFF"] * 2


def test_text_on_a_dark_picture_is_made_white():
    master = (deck := pptx.Presentation()).slide_master
    blip = next(on(master, "<a:blipFill><a:blip/></a:blipFill>").iter(qn("a:blip")))
    blip.set(qn("r:embed"), master.part.get_or_add_image_part(picture("black"))[1])
    assert colours(Exported(DECK, "pptx", saved(deck)), 1) == ["FFFFFF"] * 2


@pytest.mark.parametrize(("shape", "expected"), [(None, ["000000"]), ("rect", []), ("ellipse", [])])
def test_a_white_title_stays_white_on_a_band(shape, expected):
    master = (deck := pptx.Presentation()).slide_master
    master.element.xpath("//p:titleStyle//a:schemeClr")[0].set("val", "bg1")
    if shape:
        band = master.shapes._spTree.add_autoshape(99, "Band", shape, 0, 0, Inches(10), Inches(1.7))
        band.spPr.append(xml(filled("002060")))
    assert colours(Exported(DECK, "pptx", saved(deck)), 1) == expected


def test_a_table_is_not_put_on_a_layout_where_the_bodys_colour_is_lost():
    on((deck := pptx.Presentation()).slide_layouts[5], filled("000000"))
    assert (
        pptx.Presentation(Exported(DECK, "pptx", saved(deck)).file).slides[2].slide_layout.element.get("type") == "obj"
    )


@pytest.mark.parametrize(("firsts", "seconds", "expected"), [(2, 1, "Title and Content"), (1, 2, "Second")])
def test_the_master_of_most_sample_slides_is_taken(firsts, seconds, expected):
    deck, second = pptx.Presentation(), pptx.Presentation().slide_master
    for layout in [layout for layout in second.slide_layouts if layout.name != "Title and Content"]:
        second.slide_layouts.remove(layout)
    (layout,) = second.slide_layouts
    layout.name = "Second"
    for part in (second.part, layout.part, second.part.part_related_by(RELATION.THEME)):
        part.partname = PackURI(part.partname.replace(".xml", "9.xml"))
    (listed := deck.element.sldMasterIdLst).append(copy.deepcopy(listed[0]))
    listed[1].set(qn("r:id"), deck.part.relate_to(second.part, RELATION.SLIDE_MASTER))
    for used in [deck.slide_layouts[1]] * firsts + [layout] * seconds:
        deck.slides.add_slide(used)
    assert pptx.Presentation(Exported("## A\n\na", "pptx", saved(deck)).file).slides[0].slide_layout.name == expected


def test_text_is_given_its_size_if_the_template_states_none():
    deck = pptx.Presentation()
    for letters in deck.slide_master.element.xpath("//p:bodyStyle//a:defRPr"):
        del letters.attrib["sz"]
    assert Exported("1. a", "pptx", saved(deck)).on_slide(1, "//a:r/a:rPr/@sz") == ["1800"]


def test_a_list_has_room_for_its_longest_number():
    short, long = (Exported(f"{first}. a\n1. b", "pptx").on_slide(1, "//a:pPr/@indent") for first in (1, 9))
    assert int(long[0]) == int(long[1]) < int(short[0])


def test_a_shape_that_shows_the_background_is_not_taken_for_its_own_colour():
    master = (deck := pptx.Presentation()).slide_master
    frame = master.shapes._spTree.add_autoshape(99, "Frame", "rect", 0, 0, deck.slide_width, deck.slide_height)
    frame.xpath("p:style/a:fillRef/*")[0].set("val", "tx1")
    frame.set("useBgFill", "1")
    assert colours(Exported(DECK, "pptx", saved(deck)), 1) == []
