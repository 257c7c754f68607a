"""A letterhead's logo stays, even if it stands in the template's body. The sample's own pictures do not."""

import docx
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn
from docx.shared import Inches

from agent.compute.export.word_xml import element, text
from tests.agent.compute.exported import Exported
from tests.agent.compute.test_export_templates import LETTER, picture, saved


def floated(paragraph, top, height=1, relative="page", behind=0):
    """As Word's "In front of text" places a picture. In inches."""
    drawing = paragraph.add_run().add_picture(picture("red"), height=Inches(height))._inline
    drawing.tag = drawing.tag.replace("inline", "anchor")
    drawing.set("behindDoc", str(behind))
    drawing.insert(0, position := element("wp:positionV", offset := element("wp:posOffset")))
    position.set("relativeFrom", relative)
    offset.text = str(Inches(top))
    drawing.insert(2, element("wp:wrapNone"))
    return drawing


def exported(document):
    return Exported(LETTER, "docx", saved(document))


def has_it(made):
    return picture("red").getvalue() in made.parts.values()


@pytest.mark.parametrize(
    ("place", "stays"),
    [
        ({"top": 0.4}, True),
        ({"top": 9.8}, True),
        ({"top": -0.6, "relative": "margin"}, True),
        ({"top": 0, "height": 11, "behind": 1}, True),
        ({"top": 0, "height": 6}, False),
        ({"top": 7}, False),
        ({"top": 0.1, "relative": "paragraph"}, False),
    ],
)
def test_a_floating_picture_stays_if_it_is_at_the_pages_edge(place, stays):
    document = docx.Document()
    document.add_paragraph("SAMPLE address")
    floated(document.add_paragraph("SAMPLE date"), **place)
    made = exported(document)
    assert has_it(made) is stays
    assert "SAMPLE" not in made.printed


def test_a_small_picture_before_all_text_stays_there():
    document = docx.Document()
    (line := document.add_paragraph()).add_run().add_picture(picture("red"), height=Inches(1))
    line.alignment = 2
    document.add_paragraph("SAMPLE")
    document.add_picture(picture("blue"))
    made = exported(document)
    assert made.find("//w:body/w:p[1][.//w:drawing]//w:jc/@w:val") == ["right"]
    assert picture("blue").getvalue() not in made.parts.values()
    assert "are left out" in made.notice
    assert has_it(Exported(LETTER, "docx", made.data))


def test_a_logo_beside_the_senders_address_stays():
    address, logo = (document := docx.Document()).add_table(1, 2).rows[0].cells
    address.text = "Acme"
    logo.paragraphs[0].add_run().add_picture(picture("red"))
    assert has_it(exported(document))


def test_a_gallery_is_no_logo():
    document = docx.Document()
    for _ in range(4):
        document.add_picture(picture("red"))
    assert not has_it(exported(document))


def test_a_picture_in_the_middle_of_the_page_is_no_logo_though_its_anchor_comes_first():
    floated((document := docx.Document()).add_paragraph(), 5, relative="paragraph")
    assert not has_it(exported(document))


def test_text_goes_below_a_logo_that_it_would_run_under():
    floated((document := docx.Document()).add_paragraph(), 0.5)
    assert exported(document).find("//*[local-name() = 'wrapTopAndBottom']")


def test_a_later_pages_picture_is_no_logo():
    (document := docx.Document()).add_page_break()
    floated(document.add_paragraph(), 0.4)
    assert not has_it(exported(document))


def test_a_covers_backdrop_is_no_stationery():
    floated((document := docx.Document()).add_paragraph(), 0, 11, behind=1)
    document.add_page_break()
    assert not has_it(exported(document))


def test_a_text_box_in_the_margin_may_hold_an_address_so_it_goes():
    box = element("w:txbxContent", element("w:p", element("w:r", text("w:t", "SAMPLE"))))
    floated((document := docx.Document()).add_paragraph(), 0.4).append(box)
    assert "SAMPLE" not in exported(document).printed


def test_a_logo_comes_without_the_words_and_the_link_that_nobody_sees():
    drawing = (document := docx.Document()).add_picture(picture("red"))._inline
    for about in drawing.xpath(".//wp:docPr | .//pic:cNvPr"):
        about.attrib.update({"descr": "SAMPLE", "title": "SAMPLE", "name": "SAMPLE.png"})
    drawing.docPr.append(link := element("a:hlinkClick"))
    link.set(qn("r:id"), document.part.relate_to("https://example.com/SAMPLE", RELATIONSHIP_TYPE.HYPERLINK, True))
    made = exported(document)
    assert has_it(made)
    assert [name for name, data in made.parts.items() if b"SAMPLE" in data] == []
