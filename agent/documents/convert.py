"""What a file is, by its bytes, and which reader it goes to. This runs in a child process, which alone imports them."""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from agent.documents import marks
from agent.documents.reading import LOCKED, TEXT_CHARS, Allowance, Member, Reading
from agent.documents.text import decoded
from agent.errors import Refused
from agent.text.lines import shortened

if TYPE_CHECKING:
    from agent.documents.package import Package

_IMAGE = (
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0"
    rb"|....ftyp(hei[cxms]|hev[cx]|m[is]f1|avi[fs])"
)
_SIGNATURES = {
    kind: re.compile(start, re.DOTALL)
    for kind, start in {
        "archive": rb".{257}ustar(\0|  \0)|\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\0",
        "pdf": rb"(\xef\xbb\xbf)?\s*%PDF-",
        "zip": rb"PK(\x03\x04|\x05\x06)",
        "compound": rb"\xd0\xcf\x11\xe0",
        "rtf": rb"(\xef\xbb\xbf)?\s*\{\\rtf",
        "image": _IMAGE,
    }.items()
}
ATTACH_AGAIN = "; save it again and attach that"
_OFFICE_PARTS = ("word/document.xml", "xl/workbook.xml", "xl/workbook.bin", "ppt/presentation.xml")


class Converted(NamedTuple):
    reading: bytes  # text in UTF-8, or a JPEG
    members: tuple[Member, ...] = ()


def kind_of(data: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if start.match(data)), None)


def is_an_archive(data: bytes) -> bool:
    """At a glance. A zip that is a document names one of these parts."""
    kind = kind_of(data)
    return kind == "archive" or (kind == "zip" and not re.search(rb"\[Content_Types\]\.xml|mimetypeapplication/", data))


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Whatever a reader raises becomes Refused, with the end of a sentence that begins with the file's name."""
    try:
        yield
    except Refused:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "DecompressionBombError":
            raise Refused("is too large to read once unpacked") from None
        raise Refused(f"is corrupt or incomplete{ATTACH_AGAIN}") from None


def _zip(data: bytes, allowance: Allowance) -> Reading:
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = {name.replace("\\", "/").lower() for name in archive.namelist()}
    is_a_book = "mimetype" in names and not names.isdisjoint({"meta-inf/manifest.xml", "meta-inf/container.xml"})
    if not is_a_book and names.isdisjoint({"[content_types].xml", *_OFFICE_PARTS}):
        from agent.documents import archives

        return archives.read_zip(archive, allowance)
    from agent.documents.package import Package

    package = Package(archive)
    try:
        return _document(package)
    except (Refused, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ or error
        what = shortened(f"{package.in_hand} ({type(cause).__name__}: {cause}", 300)
        raise Refused(f"is corrupt or incomplete in its part {what}){ATTACH_AGAIN}") from None


def _document(package: "Package") -> Reading:
    main = next((part for part in (*package.related("", "officeDocument"), *_OFFICE_PARTS) if part in package), "")
    if main.startswith("word/"):
        from agent.documents.word import docx

        return Reading(docx.read(package, main))
    if main.startswith("xl/"):
        from agent.documents.sheets import excel

        return Reading(excel.read(package, main))
    if main.startswith("ppt/"):
        from agent.documents.slides import pptx

        return Reading(pptx.read(package, main))
    if "META-INF/manifest.xml" in package:
        from agent.documents import opendocument

        return Reading(opendocument.read(package))
    if "META-INF/container.xml" in package:
        from agent.documents import html

        return Reading(html.read_epub(package))
    raise Refused("is a kind of document that I cannot read; attach it as a PDF")


def _compound(data: bytes) -> Reading:
    import olefile

    from agent.documents import mail
    from agent.documents.sheets import excel
    from agent.documents.slides import old_slides
    from agent.documents.word import old_word

    container = olefile.OleFileIO(io.BytesIO(data))
    if container.exists("EncryptedPackage"):
        raise Refused(LOCKED)
    if container.exists("WordDocument"):
        return Reading(old_word.read(data, container))
    if container.exists("PowerPoint Document"):
        return Reading(old_slides.read(data))
    if container.exists("Workbook") or container.exists("Book"):
        return Reading(excel.read_xls(data))
    if container.exists("__properties_version1.0"):
        return mail.read_msg(data)
    raise Refused("is in a format of Microsoft's that I cannot read; attach it as a PDF")


def _read(kind: str, name: str, data: bytes, allowance: Allowance) -> Reading:
    match kind:
        case "zip":
            return _zip(data, allowance)
        case "compound":
            return _compound(data)
        case "pdf":
            from agent.documents.pdf import pages

            return pages.read(data)
        case "archive":
            from agent.documents import archives

            return archives.read(name, data, allowance)
        case "rtf":
            from agent.documents.word import rtf

            return Reading(rtf.read(data[data.index(b"{") :]))
        case "mail":
            from agent.documents import mail

            return mail.read_eml(data)
        case "notebook":
            from agent.documents import notebooks

            return notebooks.read(decoded(data)[0])
    from agent.documents import html
    from agent.documents.text import is_a_guess

    markup, encoding = decoded(data, is_html=True)
    text = html.markdown(markup)
    return Reading(marks.paragraphs(marks.guessed(encoding), text) if text and is_a_guess(encoding) else text)


def _stored(reading: Reading) -> Converted:
    if len(reading.text) > TEXT_CHARS:
        raise MemoryError
    return Converted(marks.finished(reading.text).encode(errors="replace"), reading.members)


def convert(kind: str, name: str, data: bytes, allowance: Allowance) -> Converted:
    with _explained():
        if kind != "image":
            return _stored(_read(kind, name, data, allowance))
        from agent.documents import images

        return Converted(images.small(data))


def article(data: bytes, charset: str | None, url: str) -> Converted:
    from agent.documents import html

    with _explained():
        return _stored(Reading(html.article(decoded(data, declared=charset, is_html=True)[0], url)))


def page_picture(data: bytes, number: int) -> bytes:
    if (kind := kind_of(data)) not in ("pdf", "zip"):
        raise Refused("is not a PDF or a PPTX, so it has no pages to show")
    with _explained():
        if kind == "zip":
            from agent.documents.slides import picture

            return picture.picture(data, number)
        from agent.documents.pdf import pages

        return pages.picture(data, number)
