"""What a file is, by its bytes, and which reader it goes to. This runs in a child process, which alone imports them."""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from agent.documents import marks, unread
from agent.documents.reading import LOCKED, TEXT_CHARS, Allowance, Member, Reading
from agent.documents.text import decoded, is_text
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
        # Before version 5, Excel wrote its records with no container. Some programs still do.
        "excel": rb"\x09[\0\x02\x04\x08][\x04\x06\x08\x10]\0..[\0\x05\x10\x20\x40][\0\x01\x10]",
    }.items()
}
_JUNK_BYTES = 4096  # before a PDF's header
_PDF_BEGINS = re.compile(rb"%PDF-\d\.\d[^\r\n]{0,100}[\r\n].{0,1000}?\d\s+\d+\s+obj\b", re.DOTALL)
_HOLDS_FILES = re.compile(  # mail, or an archive that compresses nothing
    rb"^(From|To|Received|Subject|Message-ID|MIME-Version):|\A(!<arch>|07070[127]|WARC/|.{100}[ 0-7]{7}\0)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_NO_PASSWORD = "VelvetSweatshop"  # what Excel encrypts with when a workbook is only protected against changes
ATTACH_AGAIN = "; save it again and attach that"
_OFFICE_PARTS = ("word/document.xml", "xl/workbook.xml", "xl/workbook.bin", "ppt/presentation.xml")

_BOOK_PARTS = (  # of OpenDocument and EPUB
    {"meta-inf/manifest.xml", "mimetype"},
    {"meta-inf/manifest.xml", "content.xml"},
    {"meta-inf/container.xml", "mimetype"},
)


class Converted(NamedTuple):
    reading: bytes  # text in UTF-8, or a JPEG
    members: tuple[Member, ...] = ()


def _is_a_pdf_after_junk(data: bytes) -> bool:
    """Such as a server's notice. A text that quotes a PDF goes on after it."""
    found = _PDF_BEGINS.search(data[: 2 * _JUNK_BYTES])
    if not found or found.start() > _JUNK_BYTES or _HOLDS_FILES.search(data[: found.start()]):
        return False
    return data[-_JUNK_BYTES:].rstrip(b"\0\t\r\n ").endswith(b"%%EOF") or (
        b"%%EOF" in data[-_JUNK_BYTES:] and not is_text(data[found.start() :][:200_000].decode("latin-1"))
    )


def kind_of(data: bytes) -> str | None:
    if kind := next((kind for kind, start in _SIGNATURES.items() if start.match(data)), None):
        return kind
    return "unread" if unread.by_signature(data) else "pdf" if _is_a_pdf_after_junk(data) else None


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


def _zip(name: str, data: bytes, allowance: Allowance) -> Reading:
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = {part.replace("\\", "/").lower() for part in archive.namelist()}
    if what := unread.of_apple(name, names):
        if "QuickLook/Preview.pdf" not in archive.namelist():
            raise Refused(what)
        from agent.documents import archives

        preview = archives.read_zip(archive, allowance, only="QuickLook/Preview.pdf").members
        return Reading(marks.left_out([f"all but its preview, as it {what}"]), preview)
    if not any(parts <= names for parts in _BOOK_PARTS) and names.isdisjoint({"[content_types].xml", *_OFFICE_PARTS}):
        from agent.documents import archives

        return archives.read_zip(archive, allowance)
    if names.isdisjoint(_OFFICE_PARTS) and (what := unread.by_parts(names)):
        raise Refused(what)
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


def _unlocked(data: bytes) -> bytes:
    """A workbook that Excel opens without asking for a password."""
    import msoffcrypto  # type: ignore[import-untyped]

    try:
        file = msoffcrypto.OfficeFile(io.BytesIO(data))
        file.load_key(password=_NO_PASSWORD, **({"verify_password": True} if file.format == "ooxml" else {}))
        file.decrypt(out := io.BytesIO())
    except Exception:
        raise Refused(LOCKED) from None
    return out.getvalue()


def _old_workbook(data: bytes) -> Reading:
    from agent.documents.sheets import old_excel

    try:
        return Reading(old_excel.read(data))
    except Refused as problem:
        if str(problem) != LOCKED:
            raise
    return Reading(old_excel.read(_unlocked(data)))


def _compound(name: str, data: bytes, allowance: Allowance) -> Reading:
    import olefile

    container = olefile.OleFileIO(io.BytesIO(data))
    names = {entry.name.lower() for entry in container.root.kids}
    if "\tdrmcontent" in names or container.exists("\x06DataSpaces/TransformInfo/DRMEncryptedTransform"):
        raise Refused("is protected by rights management or a sensitivity label; attach an unprotected copy")
    if "encryptedpackage" in names:
        return _zip(name, _unlocked(data), allowance)
    if "worddocument" in names:
        from agent.documents.word import old_word

        return Reading(old_word.read(data, container))
    if "workbook" in names or "book" in names:
        return _old_workbook(data)
    if "pp97_dualstorage" not in names and (what := unread.by_streams(names, container.root.clsid)):
        raise Refused(what)
    if "powerpoint document" in names:
        from agent.documents.slides import old_slides

        return Reading(old_slides.read(container))
    if any(stream.startswith(("__properties_version", "__substg1.0_")) for stream in names):
        from agent.documents.outlook import message

        return message.read(container)
    raise Refused("is in a format of Microsoft's that I cannot read; attach it as a PDF")


def _read(kind: str, name: str, data: bytes, allowance: Allowance) -> Reading:
    match kind:
        case "unread":
            raise Refused(unread.by_signature(data))
        case "zip":
            return _zip(name, data, allowance)
        case "compound":
            return _compound(name, data, allowance)
        case "excel":
            return _old_workbook(data)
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
            text, members = _read(kind, name, data, allowance)
            return _stored(Reading(marks.told_apart(text), members))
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
