"""Documents for attaching: those of `tests/samples`, and others made on the spot."""

import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pptx
import pypdf
from PIL import Image
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, NameObject, NumberObject, TextStringObject

SAMPLES = Path(__file__).parents[1] / "samples"
OFFICE = "http://schemas.openxmlformats.org"


def sample(name):
    return next(SAMPLES.glob(f"*/{name}")).read_bytes()


def _saved(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def shown(text, x=20, y=200, size=12):
    """A PDF's instruction to show a text."""
    return f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET "


def _pdf_object(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): _pdf_object(item) for key, item in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(_pdf_object, value))
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return NumberObject(value)


def drawn_pdf(*pages, notes=(), password=None, attached=(), font=()):
    """Each page is its instructions, or None for a scan. The notes are annotations of the first."""
    writer = pypdf.PdfWriter()
    for instructions in pages:
        if instructions is None:
            writer.append(io.BytesIO(picture((200, 300), "PDF")))
            continue
        page = writer.add_blank_page(600, 800)
        face = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica", **dict(font)}
        page[NameObject("/Resources")] = _pdf_object({"Font": {"F1": face}})
        drawing = DecodedStreamObject()
        drawing.set_data(instructions.encode())
        page.replace_contents(drawing)
    for note in notes:
        writer.add_annotation(0, _pdf_object({"Type": "/Annot", "Rect": [20, 195, 120, 210], **note}))
    for name, data in dict(attached).items():
        writer.add_attachment(name, data)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    return _saved(writer.write)


def pdf(*pages, password=None):
    """Each page is its lines of text, or None for a scan."""

    def lines(text):
        return "".join(shown(line, y=780 - 14 * number) for number, line in enumerate(text.split("\n")))

    return drawn_pdf(*(text and lines(text) for text in pages), password=password)


def picture(size=(3000, 1500), form="PNG"):
    return _saved(lambda out: Image.new("RGB", size, "teal").save(out, form))


def archive(members):
    def save(out):
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            for name, data in members.items():
                zipped.writestr(name, data)

    return _saved(save)


def run(words, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{words}</w:t></w:r>'


def word(body):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    return archive({"word/document.xml": f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'})


def word_with(body, **parts):
    """Each further part is named by its kind, which is also its id."""
    space = f'xmlns:w="{OFFICE}/wordprocessingml/2006/main"'
    links = "".join(
        f'<Relationship Id="{kind}" Target="{kind}.xml" Type="{OFFICE}/officeDocument/2006/relationships/{kind}"/>'
        for kind in parts
    )
    whole = {
        f"word/{kind}.xml": xml if kind == "chart" else f"<w:{kind} {space}>{xml}</w:{kind}>"
        for kind, xml in parts.items()
    }
    relations = f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{links}</Relationships>'
    whole["word/document.xml"] = f"<w:document {space}><w:body>{body}</w:body></w:document>"
    return archive(whole | {"word/_rels/document.xml.rels": relations})


def docx(text, table=()):
    rows = "".join("<w:tr>" + "".join(f"<w:tc><w:p>{run(c)}</w:p></w:tc>" for c in row) + "</w:tr>" for row in table)
    return word("".join(f"<w:p>{run(line)}</w:p>" for line in text.split("\n")) + f"<w:tbl>{rows}</w:tbl>")


def xlsx():
    book = openpyxl.Workbook()
    book.active.title = "Costs"
    book.active.append(["item", "due", "price"])
    book.active.append(["tea, green", datetime.date(2026, 3, 1), 0.1 + 0.2])
    book.create_sheet("예산").append([datetime.datetime(2026, 3, 1, 9, 30), "=1+1"])
    return _saved(book.save)


def slides():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Roadmap"
    slide.shapes.add_table(1, 2, 0, 0, 100, 100).table.cell(0, 0).text = "Q3"
    slide.notes_slide.notes_text_frame.text = "Say hello"
    return _saved(deck.save)
