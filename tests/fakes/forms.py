"""A PDF form with a field of each kind."""

import io

import pypdf
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    FloatObject,
    NameObject,
    NumberObject,
    PdfObject,
    TextStringObject,
)

from tests.fakes.documents import drawn_pdf, shown


def pdf_object(value):
    if isinstance(value, PdfObject):
        return value
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): pdf_object(item) for key, item in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(pdf_object, value))
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return NumberObject(value) if isinstance(value, int) else FloatObject(value)


def form(password=None):
    labels = [shown(label, 20, 700 - 40 * n) for n, label in enumerate(["Surname", "Agreed", "Size"])]
    page = "".join(labels) + shown("Sea", 40, 580) + shown("Air", 140, 580)
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(drawn_pdf(page)))

    def widget(x, y, width=12, on=None, **entries):
        looks = {"AP": {"N": {state: writer._add_object(DecodedStreamObject()) for state in (on, "Off")}}} if on else {}
        entries = {"Type": "/Annot", "Subtype": "/Widget", "F": 4, "Rect": [x, y - 3, x + width, y + 12], **entries}
        return writer.add_annotation(0, pdf_object(entries | looks)).indirect_reference

    def parent(*kids, **entries):
        made = writer._add_object(pdf_object({"Kids": list(kids), **entries}))
        for kid in kids:
            kid.get_object()[NameObject("/Parent")] = made
        return made

    fields = [
        parent(widget(100, 700, 200, T="surname", TU="Your surname", MaxLen=20), T="person", FT="/Tx"),
        widget(100, 660, on="Ja", T="Agreed", FT="/Btn"),
        widget(100, 620, 200, T="Size", FT="/Ch", Ff=1 << 17, Opt=[["s", "Small"], ["l", "Large"]]),
        parent(widget(20, 580, on="0"), widget(120, 580, on="1"), T="Post", FT="/Btn", Ff=1 << 15),
    ]
    writer.root_object[NameObject("/AcroForm")] = pdf_object(
        {"Fields": fields, "DA": TextStringObject("/Helv 10 Tf 0 g")}
    )
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(out := io.BytesIO())
    return out.getvalue()
