"""Filling, merging and splitting PDFs with code. Most run pypdf in this process, mended as the sandbox mends it."""

import io

import pypdf
import pytest
from pypdf.errors import PyPdfError
from pypdf.generic import DecodedStreamObject, NameObject

from agent.compute.sandbox import guest_forms, guest_pdfs
from agent.documents.pdf import pages
from tests.fakes.documents import drawn_pdf, shown
from tests.fakes.forms import form, pdf_object
from tests.fakes.model import read
from tests.fakes.report import download, python, results


@pytest.fixture
def mended(monkeypatch):
    monkeypatch.setattr(pypdf.PdfReader, "__init__", pypdf.PdfReader.__init__)  # so that they are put back
    for name in ("merge", "add_page", "insert_page", "remove_page", "write_stream", "update_page_form_field_values"):
        monkeypatch.setattr(pypdf.PdfWriter, name, getattr(pypdf.PdfWriter, name))
    guest_forms.say.cache_clear()
    guest_pdfs.mend()


@pytest.fixture
def writer(mended):
    return pypdf.PdfWriter(clone_from=io.BytesIO(form()))


def saved(writer):
    writer.write(out := io.BytesIO())
    return out.getvalue()


def values(data):
    return {
        name: field["/V"] for name, field in pypdf.PdfReader(io.BytesIO(data)).get_fields().items() if "/V" in field
    }


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ({"person.surname": "Łukasz"}, "[Field Your surname: Łukasz]"),
        ({"surname": 1250}, "[Field Your surname: 1250]"),
        ({"Agreed": True}, "[Field Agreed: ☒ Ja]"),
        ({"Agreed": "/Yes"}, "[Field Agreed: ☒ Ja]"),
        ({"Size": "l"}, "[Field Size: Large]"),
        ({"Post": "1"}, '[Field Post: ☒ 1] (radio button, on="/1"'),
    ],
)
def test_a_filled_value_is_read_back(writer, given, text):
    writer.update_page_form_field_values(None, given)
    assert text in pages.read(saved(writer)).text


def test_a_choice_that_is_given_by_its_label_is_stored_by_its_value(writer):
    writer.update_page_form_field_values(None, {"Size": "Large"})
    assert values(saved(writer)) == {"Size": "l"}


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"Surname": "Lee"}, "no field named 'Surname'. Did you mean 'person.surname'"),
        ({"Post": "Air"}, "takes '/0' or '/1' or '/Off'"),
        ({"Size": "Huge"}, "takes one of"),
        ({"surname": "x" * 21}, "at most 20 characters"),
    ],
)
def test_a_value_that_cannot_be_filled_in_is_refused(writer, given, why):
    with pytest.raises(PyPdfError, match=why):
        writer.update_page_form_field_values(None, given)


def test_flattened_values_are_drawn_on_the_page(writer):
    writer.update_page_form_field_values(None, {"surname": "Łukasz", "Size": "l"}, flatten=True)
    writer.remove_annotations("/Widget")
    assert "| Surname | Łukasz |  |\n| Agreed |  |  |\n| Size | Large |" in pages.read(saved(writer)).text


def test_letters_that_the_font_lacks_are_told_of(writer, capsys):
    writer.update_page_form_field_values(None, {"surname": "田中"})
    assert "some viewers will show or print it blank" in capsys.readouterr().out


def test_letters_that_the_font_lacks_are_not_flattened_into_question_marks(writer):
    with pytest.raises(PyPdfError, match="cannot be flattened"):
        writer.update_page_form_field_values(None, {"surname": "田中"}, flatten=True)


def test_the_xfa_copy_of_a_filled_form_goes_with_its_old_values(writer):
    writer.root_object["/AcroForm"][NameObject("/XFA")] = pypdf.generic.ArrayObject()
    writer.update_page_form_field_values(None, {"surname": "Lee"})
    assert "/XFA" not in writer.root_object["/AcroForm"]


@pytest.mark.parametrize("how", ["append", "add_page"])
def test_each_copy_of_a_form_keeps_its_own_values(mended, how):
    blank, writer = pypdf.PdfReader(io.BytesIO(form())), pypdf.PdfWriter()
    for surname in ("Lee", "Roth"):
        getattr(writer, how)(blank if how == "append" else blank.pages[0])
        writer.update_page_form_field_values(writer.pages[-1], {"person.surname": surname})
    assert values(saved(writer)) == {"person.surname": "Lee", "person_2.surname": "Roth"}


def payslips():
    """Each page has a name in its text, field, bookmark and drawing, and links to the next. All share resources."""
    names = ("Lee", "Roth", "Diaz")
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(drawn_pdf(*(f"{shown(n)} /X{i} Do" for i, n in enumerate(names)))))
    fonts, drawings, fields, mark = writer.pages[0]["/Resources"]["/Font"], {}, [], None
    for index, name in enumerate(names):
        (drawing := DecodedStreamObject()).set_data(shown(f"Signed {name}", y=100).encode())
        drawing.update(pdf_object({"Subtype": "/Form", "BBox": [0, 0, 600, 800], "Resources": {"Font": fonts}}))
        drawings[f"X{index}"] = writer._add_object(drawing)
        following = writer.pages[(index + 1) % 3].indirect_reference
        link = {"Subtype": "/Link", "Rect": [0, 0, 9, 9], "Dest": [following, "/Fit"]}
        writer.pages[index][NameObject("/Annots")] = pdf_object([writer._add_object(pdf_object(link))])
        field = {"Subtype": "/Widget", "Rect": [20, 20, 90, 40], "FT": "/Tx", "T": f"pay{index}", "V": name}
        fields += [writer.add_annotation(index, pdf_object(field)).indirect_reference] if index else []
        mark = writer.add_outline_item(title=name, page_number=index, parent=mark if index == 2 else None)
    shared = writer._add_object(pdf_object({"Font": fonts, "XObject": drawings}))
    for page in writer.pages:
        page[NameObject("/Resources")] = shared
    writer.root_object[NameObject("/AcroForm")] = pdf_object({"Fields": fields})
    writer.write(out := io.BytesIO())
    return pypdf.PdfReader(out)


def one_page(how, index):
    reader = payslips()
    writer = pypdf.PdfWriter(clone_from=None if how in ("add_page", "append") else reader)
    if how == "add_page":
        writer.add_page(reader.pages[index])
    elif how == "append":
        writer.append(reader, pages=[index])
    for other in (n for n in (2, 1, 0) if n != index and len(writer.pages) > 1):
        if how == "del":
            del writer.pages[other]
        else:
            writer.remove_page(other, clean=True)
    return saved(writer)


@pytest.mark.usefixtures("mended")
@pytest.mark.parametrize("how", ["add_page", "append", "del", "remove_page"])
class TestSplitting:
    @pytest.mark.parametrize(("index", "name"), [(0, b"Lee"), (1, b"Roth")])
    def test_a_part_holds_nothing_of_the_other_pages(self, how, index, name):
        data = one_page(how, index)
        assert [one for one in (b"Lee", b"Roth", b"Diaz") if one in data] == [name]

    def test_a_part_keeps_its_own_text_drawing_and_field(self, how):
        assert pages.read(one_page(how, 1)).text == "[Page 1]\nRoth\nSigned Roth\n[Field pay1: Roth]"


@pytest.mark.parametrize(("index", "title"), [(1, "Roth"), (2, "Diaz")])
def test_a_part_keeps_its_own_bookmark(mended, index, title):
    assert [mark.title for mark in pypdf.PdfReader(io.BytesIO(one_page("del", index))).outline] == [title]


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("clean", [False, True])
def test_a_part_keeps_only_its_own_named_destinations(mended, is_old, clean):
    writer = pypdf.PdfWriter(clone_from=payslips())
    places = {f"to{n}": {"D": [page.indirect_reference, "/Fit"]} for n, page in enumerate(writer.pages)}
    leaves = [{"Names": [name, place], "Limits": [name, name]} for name, place in places.items()]
    writer.root_object.update(pdf_object({"Dests": places} if is_old else {"Names": {"Dests": {"Kids": leaves}}}))
    writer.remove_page(0, clean=clean)
    data = saved(writer)
    assert [name.lstrip("/") for name in pypdf.PdfReader(io.BytesIO(data)).named_destinations] == ["to1", "to2"]
    assert b"to0" not in data


def test_pages_cannot_be_removed_by_an_incremental_save(mended):
    writer = pypdf.PdfWriter(payslips(), incremental=True)
    del writer.pages[1]
    with pytest.raises(PyPdfError, match="keeps the removed pages"):
        saved(writer)


FILL = """\
import pypdf
writer = pypdf.PdfWriter(clone_from='uploads/form.pdf')
writer.update_page_form_field_values(None, {'person.surname': open('uploads/name.txt').read()})
writer.write('filled.pdf')
"""


@pytest.mark.only_on("sqlite")
@pytest.mark.usefixtures("sandbox")
async def test_an_encrypted_form_is_filled_by_code_and_rebuilt(world):
    files = [("form.pdf", form(password="")), ("name.txt", b"Lee")]
    thread, _ = await results(world, python(FILL), files=files)
    assert values(await download(world, thread, "filled.pdf")) == {"person.surname": "Lee"}
    await results(world, thread=thread, files=[("name.txt", b"Roth")])
    world.model.will(read("filled.pdf"), "Reread.")
    await world.alice.asks("!rebuild", thread)
    assert await thread.answer() == "Reread."
    assert values(await download(world, thread, "filled.pdf")) == {"person.surname": "Roth"}
