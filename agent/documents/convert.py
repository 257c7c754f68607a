"""Documents to text, and images to small ones. This runs in a child process: see `extract`."""

import csv
import datetime
import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from agent.errors import Refused

UNPACKED_BYTES = 300 << 20
TEXT_CHARS = 50_000_000
IMAGE_PIXELS = 1280  # along the longer side


def pdf(data: bytes) -> str:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Refused("is locked with a password; attach an unlocked copy")
    pages = [page.extract_text().strip() for page in reader.pages]
    if not any(pages):
        raise Refused("has no text layer, so it is probably a scan; run OCR on it, or attach its pages as images")
    return "\n\n".join(f"[Page {n}]\n{text or '(no text: blank or scanned)'}" for n, text in enumerate(pages, 1))


def html(data: bytes) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(data.decode(), "html.parser")
    for hidden in page(["script", "style", "template", "svg"]):
        hidden.decompose()
    for image in page("img"):
        if str(image.get("src", "data:")).startswith("data:"):
            image.replace_with(f"[Image: {image.get('alt') or 'no description'}]")
    for cell in page(["td", "th"]):
        for words in cell.find_all(string=lambda text: bool(text and "|" in text)):
            words.replace_with(str(words).replace("|", "\\|"))
    converter = MarkdownConverter(
        heading_style="ATX", escape_underscores=False, escape_asterisks=False, table_infer_header=True
    )
    return str(converter.convert_soup(page)).strip()


def article(data: bytes) -> str:
    """The page's address is on the first line, for its relative links."""
    import trafilatura

    url, _, page = data.partition(b"\n")
    options: dict[str, Any] = {"include_links": True, "include_tables": True, "favor_recall": True}
    main = trafilatura.extract(page.decode(), url.decode(), output_format="markdown", **options)
    return main or html(page)


def docx(data: bytes) -> str:
    import mammoth

    no_images = mammoth.images.img_element(lambda image: {"src": "data:"})
    return html(mammoth.convert_to_html(io.BytesIO(data), convert_image=no_images).value.encode())


def _cell(value: Any, formula: Any) -> str:
    if value is None:  # a formula has no value until a spreadsheet program has worked it out
        return formula if isinstance(formula, str) else ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def xlsx(data: bytes) -> str:
    from openpyxl import load_workbook

    books = [load_workbook(io.BytesIO(data), read_only=True, data_only=values) for values in (True, False)]
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for sheets in zip(*(book.worksheets for book in books), strict=True):
        out.write(f"[Sheet: {sheets[0].title}{'' if sheets[0].sheet_state == 'visible' else ' (hidden)'}]\n")
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs state a wrong size
        for values, formulas in zip(*(sheet.iter_rows(values_only=True) for sheet in sheets), strict=True):
            cells = [_cell(value, formula) for value, formula in zip(values, formulas, strict=True)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                writer.writerow(cells)
        out.write("\n")
    return out.getvalue().strip()


def _shape_lines(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        yield from _shape_lines(getattr(shape, "shapes", ()))
        if shape.has_text_frame and shape.text_frame.text.strip():
            yield shape.text_frame.text.replace("\v", "\n")
        if getattr(shape, "has_table", False):
            yield from ("| " + " | ".join(cell.text for cell in row.cells) + " |" for row in shape.table.rows)


def pptx(data: bytes) -> str:
    from pptx import Presentation

    slides = []
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        lines = [f"[Slide {number}]", *_shape_lines(slide.shapes)]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            lines.append(f"Notes: {notes.text}")
        slides.append("\n".join(lines))
    return "\n\n".join(slides)


def office(data: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    for folder, read in (("word/", docx), ("xl/", xlsx), ("ppt/", pptx)):
        if any(member.filename.startswith(folder) for member in members):
            if sum(member.file_size for member in members) > UNPACKED_BYTES:
                raise Refused(f"unpacks to more than the limit of {UNPACKED_BYTES >> 20} MB")
            return read(data)
    raise Refused("is an archive or another format that I cannot read; attach the files in it, or a PDF")


def image(data: bytes) -> bytes:
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(data)) as original:
        original.draft("RGB", (IMAGE_PIXELS, IMAGE_PIXELS))
        is_plain = original.mode in ("RGB", "RGBA", "L") and "transparency" not in original.info
        picture = original if is_plain else original.convert("RGBA")  # each copy of a large one takes 100 MB
        picture.thumbnail((IMAGE_PIXELS, IMAGE_PIXELS))
        picture = ImageOps.exif_transpose(picture).convert("RGBA")
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    out = io.BytesIO()
    flat.save(out, "JPEG", quality=85)
    return out.getvalue()


def convert(kind: str, data: bytes) -> bytes:
    """A small JPEG of an image, or a document's text. Raises Refused with the end of a sentence on why not."""
    try:
        if kind == "image":
            return image(data)
        text = {"pdf": pdf, "html": html, "article": article, "office": office}[kind](data)
        if len(text) > TEXT_CHARS:
            raise MemoryError
        return text.replace("\x00", "").encode(errors="replace")
    except Refused:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "DecompressionBombError":
            raise Refused("is too large to read once unpacked") from None
        raise Refused("is corrupt or incomplete; save it again and attach that") from None
