"""A team's template gives its look, and none of its sample content."""

import io
import zipfile

import docx
import pptx
import pytest
from docx.enum.section import WD_SECTION
from docx.shared import Inches
from PIL import Image
from pptx.dml.color import RGBColor

from agent.compute import inputs
from agent.compute.export.word_xml import element, text
from agent.errors import Refused
from agent.store.recipes import Job
from tests.agent.compute.exported import Exported
from tests.fakes.model import call, write
from tests.fakes.report import download, results

LETTER = "# Offer\n\nDear Ms Lee\n\n## Terms\n\n- pay\n\n3. sign\n\n| a |\n|---|\n| 1 |\n\n> so"


def picture(colour):
    Image.new("RGB", (9, 9), colour).save(out := io.BytesIO(), "PNG")
    return out


def saved(document, *changes):
    """Each change is some bytes, and what replaces them in every part."""
    document.save(before := io.BytesIO())
    with zipfile.ZipFile(before) as old, zipfile.ZipFile(after := io.BytesIO(), "w") as new:
        for name in old.namelist():
            data = old.read(name)
            for was, now in changes:
                data = data.replace(was, now)
            new.writestr(name, data)
    return after.getvalue()


def letterhead(name="Acme"):
    document = docx.Document()
    page = document.sections[0]
    page.page_width, page.different_first_page_header_footer = Inches(7), True
    page.first_page_header.paragraphs[0].add_run(name).add_picture(picture("red"))
    page.footer.paragraphs[0].text = "Registered"
    document.add_comment(document.add_paragraph("SAMPLE body").runs, "SAMPLE comment")
    document.add_picture(picture("blue"))
    document.core_properties.subject = "SAMPLE subject"
    document.settings.element.append(element("w:docVars", element("w:docVar", name="a", val="SAMPLE")))
    return document


def dotx(name="Acme"):
    return saved(letterhead(name), (b"document.main", b"template.main"))


def house_deck():
    """4:3, with its layouts in another order and under other names."""
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "SAMPLE title", "SAMPLE notes"
    slide.shapes.add_picture(picture("blue"), 0, 0)
    deck.core_properties.subject = "SAMPLE subject"
    for layout in deck.slide_layouts:
        layout.name = "Folie"
    deck.slide_layouts[1].placeholders[3].text = "Acme"
    listed = deck.slide_master.element.sldLayoutIdLst
    listed[:] = reversed(listed)
    return deck


def potx():
    return saved(house_deck(), (b"presentation.main", b"template.main"))


def dark_deck():
    (fill := (deck := house_deck()).slide_master.background.fill).solid()
    fill.fore_color.rgb = RGBColor(0, 0, 40)
    return deck


def test_a_letter_has_the_templates_page_headers_and_logo():
    made = Exported(LETTER, "docx", dotx(), zone="America/New_York")
    (page,) = docx.Document(made.file).sections
    assert page.page_width == Inches(7)
    assert page.different_first_page_header_footer
    assert (page.first_page_header.paragraphs[0].text, page.footer.paragraphs[0].text) == ("Acme", "Registered")
    assert picture("red").getvalue() in made.parts.values()


@pytest.mark.parametrize(("kind", "template"), [("docx", dotx), ("pptx", potx)])
def test_nothing_of_the_sample_is_left(kind, template):
    parts = Exported(LETTER, kind, template()).parts
    assert [name for name, data in parts.items() if b"SAMPLE" in data or "thumbnail" in name] == []
    assert picture("blue").getvalue() not in parts.values()


def test_a_second_body_is_sample_content_too():
    second = b"</w:body><w:body><w:p><w:r><w:t>SAMPLE</w:t></w:r></w:p></w:body>"
    assert "SAMPLE" not in Exported(LETTER, "docx", saved(letterhead(), (b"</w:body>", second))).printed


def test_the_model_is_told_what_the_headers_say():
    assert "Acme" in Exported(LETTER, "docx", dotx()).aside


def test_a_header_shows_the_new_title_where_it_showed_the_samples():
    document = letterhead()
    field = element("w:fldSimple", element("w:r", text("w:t", "SAMPLE")), instr="TITLE")
    document.sections[0].footer.paragraphs[0]._p.append(field)
    page = docx.Document(Exported(LETTER, "docx", saved(document)).file).sections[0]
    assert page.footer.paragraphs[0]._p.xpath(".//w:t/text()") == ["Registered", "Offer"]


def test_what_was_struck_from_a_header_does_not_come_along():
    document = letterhead()
    document.sections[0].footer.paragraphs[0]._p.append(element("w:del", element("w:r", text("w:delText", "SAMPLE"))))
    assert not any(b"SAMPLE" in part for part in Exported(LETTER, "docx", saved(document)).parts.values())


def test_the_new_text_is_neither_locked_nor_tracked():
    (document := letterhead()).settings.element.extend(map(element, ("w:documentProtection", "w:trackRevisions")))
    made = Exported(LETTER, "docx", saved(document))
    assert made.find("//w:documentProtection | //w:trackRevisions", "word/settings.xml") == []


def test_a_style_is_found_under_a_localised_id():
    made = Exported(LETTER, "docx", saved(letterhead(), (b'"Heading1"', b'"berschrift1"')))
    assert made.find("//w:pStyle/@w:val")[0] == "berschrift1"


def test_missing_styles_are_supplied():
    document = letterhead()
    document.styles.element[:] = []
    made = Exported(LETTER + "[^1]\n\n[^1]: a", "docx", saved(document))
    used = made.find("(//w:pStyle | //w:rStyle | //w:tblStyle)/@w:val")
    assert set(used) <= set(made.find("//w:style/@w:styleId", "word/styles.xml"))
    assert docx.Document(made.file).paragraphs[0].style.name == "Heading 1"


def test_a_list_takes_the_templates_numbering_from_its_own_start():
    made = Exported("3. a", "docx", saved(letterhead(), (b'w:val="decimal"', b'w:val="upperRoman"')))
    ours = f"//w:num[@w:numId = {made.find('//w:numId/@w:val')[0]}]"
    kind = f"//w:abstractNum[@w:abstractNumId = {ours}/w:abstractNumId/@w:val]"
    found = made.find(f"{kind}//w:numFmt/@w:val | {ours}//w:startOverride/@w:val", "word/numbering.xml")
    assert found == ["upperRoman", "3"]


def test_a_heading_that_has_its_number_is_not_numbered_again():
    document = letterhead()
    document.styles["Heading 1"].element.pPr.get_or_add_numPr().get_or_add_numId().val = 5
    made = Exported("# 1. Scope\n\n# Price", "docx", saved(document))
    assert made.find("//w:p[.//w:numId/@w:val = 0]//w:t/text()") == ["1. Scope"]


def test_of_several_sections_the_covers_is_not_taken():
    document = docx.Document()
    document.add_paragraph("Cover")
    main = document.add_section(WD_SECTION.NEW_PAGE)
    main.left_margin, main.header.is_linked_to_previous = Inches(2), False
    main.header.paragraphs[0].text = "Acme"
    (page,) = docx.Document(Exported(LETTER, "docx", saved(document)).file).sections
    assert (page.left_margin, page.header.paragraphs[0].text) == (Inches(2), "Acme")


def test_layouts_are_chosen_by_type():
    slides = pptx.Presentation(Exported("# T\n\n## A\n\na\n\n## B\n\n| a |\n|---|", "pptx", potx()).file).slides
    assert [slide.slide_layout.element.get("type") for slide in slides] == ["title", "obj", "titleOnly"]


def test_a_slide_has_its_number_and_footer_and_no_empty_placeholder():
    slides = pptx.Presentation(Exported("# T\n\n## A\n\na", "pptx", potx()).file).slides
    assert [[shape.text for shape in slide.placeholders] for slide in slides] == [["T"], ["A", "a", "Acme", "2"]]


def test_text_stays_within_a_narrower_templates_body():
    made = Exported(
        "## A\n\n" + "- a line of several words\n" * 40 + "\n| a |\n|---|\n" + "| 1 |\n" * 30, "pptx", potx()
    )
    deck = pptx.Presentation(made.file)
    shapes = [shape for slide in deck.slides for shape in slide.shapes]
    assert made.printed.count("several") == 40
    assert max(len(shape.text_frame.paragraphs) for shape in shapes if shape.has_text_frame) <= 14
    assert max(shape.left + shape.width for shape in shapes) <= deck.slide_width == Inches(10)
    assert max(shape.top + shape.height for shape in shapes) <= deck.slide_height


def test_tables_and_footnotes_take_the_bodys_colour_on_a_dark_template():
    template = saved(dark_deck(), (b'<a:schemeClr val="tx1"/>', b'<a:srgbClr val="FFFFEE"/>'))
    made = Exported("| a[^1] |\n|---|\n\n[^1]: b", "pptx", template)
    assert made.on_slide(1, "//a:r[not(.//a:srgbClr/@val = 'FFFFEE')]") == []


def test_text_coloured_by_a_flat_gradient_has_that_colour_everywhere():
    stops = b"".join(b'<a:gs pos="%d"><a:srgbClr val="FFFFEE"/></a:gs>' % at for at in (0, 86000))
    gradient = b"<a:gradFill><a:gsLst>%b</a:gsLst></a:gradFill>" % stops
    template = saved(dark_deck(), (b'<a:solidFill><a:schemeClr val="tx1"/></a:solidFill>', gradient))
    made = Exported("| a |\n|---|", "pptx", template)
    assert made.on_slide(1, "//a:r/a:rPr/a:solidFill/*/@val") == ["FFFFEE"]
    assert made.find("//a:defRPr/a:gradFill", "ppt/slideMasters/slideMaster1.xml") == []


def test_the_model_is_told_that_the_slides_own_pictures_are_gone():
    assert "on the template's slides are left out" in Exported(LETTER, "pptx", potx()).notice


def test_a_template_with_only_a_blank_layout_is_given_one_for_text():
    deck = pptx.Presentation()
    for layout in [layout for layout in deck.slide_layouts if layout.name != "Blank"]:
        deck.slide_layouts.remove(layout)
    (slide,) = pptx.Presentation(Exported("## A\n\na", "pptx", saved(deck)).file).slides
    assert [shape.text for shape in slide.shapes if shape.is_placeholder] == ["A", "a", "1"]


@pytest.mark.parametrize(
    ("template", "why"),
    [(potx, "is not a Word file"), (lambda: b"text", "is corrupt"), (lambda: b"\xd0\xcf\x11\xe0", "has a password")],
)
def test_a_template_that_cannot_be_used_is_refused(template, why):
    with pytest.raises(Refused, match=f"The template house {why}"):
        Exported(LETTER, "docx", template())


@pytest.mark.parametrize(("target", "why"), [("a.pdf", "A PDF cannot take"), ("a.pptx", "must be a .pptx or a .potx")])
def test_a_template_of_another_kind_is_refused(target, why):
    with pytest.raises(Refused, match=why):
        inputs.require_a_fitting_template("house.dotx", target)


def test_a_job_of_an_earlier_release_has_no_template():
    assert Job.model_validate_json('{"kind": "document", "body": "a.md", "target": "a.docx"}').template == ""


async def test_the_template_is_an_input_that_a_rebuild_follows(world):
    thread, told = await results(
        world,
        write("a.md", LETTER),
        call("export_document", source_path="a.md", file_path="a.docx", template="uploads/house.dotx"),
        call("read_file", file_path="uploads/house.potx"),
        files=[("house.dotx", dotx()), ("house.potx", potx())],
    )
    assert "Acme" in told[1].partition("and say")[2].partition("</material>")[0]
    assert told[1].partition("and say")[0].count("<material>") > told[1].partition("and say")[0].count("</material>")
    assert "SAMPLE title" in told[2]
    assert "on the template uploads/house.dotx v1" in await world.alice.asks("!history a.docx", thread)
    await results(world, thread=thread, files=[("house.dotx", dotx("Apex"))])
    await world.alice.asks("!mv uploads/house.dotx brand/letter.dotx", thread)
    assert "out of date" in await world.alice.asks("!files", thread)
    world.model.will("Reread.")
    assert "Apex" not in await world.alice.asks("!rebuild", thread)
    assert await thread.answer() == "Reread."
    page = docx.Document(io.BytesIO(await download(world, thread, "a.docx"))).sections[0]
    assert page.first_page_header.paragraphs[0].text == "Apex"


async def test_a_rebuild_says_that_two_results_are_each_others_template(world):
    steps = [("a.docx", None), ("b.docx", "a.docx"), ("a.docx", "b.docx")]
    thread, _ = await results(
        world,
        write("a.md", "old"),
        *(call("export_document", source_path="a.md", file_path=name, template=house) for name, house in steps),
        call("edit_file", file_path="a.md", old_string="old", new_string="new"),
    )
    told = await world.alice.asks("!rebuild", thread)
    assert "`b.docx` is left alone: its template `a.docx`, or another input, was in turn made from it" in told
