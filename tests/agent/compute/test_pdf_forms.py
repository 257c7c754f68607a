"""Filling, merging and splitting PDFs with code. Most run pypdf in this process, mended as the sandbox mends it."""

import io

import pypdf
import pytest
from pypdf.errors import PyPdfError
from pypdf.generic import NameObject

from agent.compute.sandbox import guest_forms, guest_pdfs
from agent.documents.pdf import pages
from tests.fakes.forms import form
from tests.fakes.model import read
from tests.fakes.report import download, python, results


@pytest.fixture
def mended(monkeypatch):
    for owner in (pypdf.PdfReader, pypdf.PdfWriter):  # so that they are put back
        for name in {"__init__", "merge", "add_page", "insert_page", "update_page_form_field_values"} & {*vars(owner)}:
            monkeypatch.setattr(owner, name, vars(owner)[name])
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
