"""What a file is, by its bytes, and how it reads. Parsers run in a child process that can be ended."""

import re
from functools import partial

from agent import child
from agent.documents.convert import convert
from agent.documents.encoding import detect
from agent.errors import Refused
from agent.store.content import DOCUMENT, IMAGE, OPAQUE, Content

SECONDS = 60.0

_KINDS = (
    ("pdf", re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")),
    ("office", re.compile(rb"PK\x03\x04")),
    (
        "image",
        re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0", re.DOTALL),
    ),
)
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_BINARY_NAME = re.compile(r"\.(pdf|docx|xlsx|pptx|png|jpe?g|gif|webp)$", re.IGNORECASE)
_HTML_NAME = re.compile(r"\.x?html?$", re.IGNORECASE)
_HTML_START = re.compile(r"\s*(<!doctype html|<html)", re.IGNORECASE)


def _opaque(name: str, data: bytes, problem: str) -> Content:
    return Content(data, OPAQUE, f"{name} {problem}.".encode())


async def _encoding_of(data: bytes) -> str | None:
    return await child.run_if_heavy(partial(detect, data), len(data))


def _as_utf8(data: bytes, encoding: str) -> bytes:
    return data.decode(encoding, "replace").encode()


async def extract(name: str, data: bytes, seconds: float = SECONDS) -> Content:
    """Never fails: a file that cannot be read is kept, and reads as a sentence on why."""
    if kind := next((kind for kind, start in _KINDS if start.match(data)), None):
        return await _converted(name, data, kind, data, seconds)
    if data.startswith(_OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            return _opaque(name, data, "is locked with a password; attach an unlocked copy")
        return _opaque(name, data, "is in an old Office format; save it as .docx, .xlsx or .pptx")
    encoding = await _encoding_of(data)
    is_page = bool(encoding and _HTML_START.match(data[:2000].decode(encoding, "replace")))
    if _BINARY_NAME.search(name):
        problem = "is really a web page, probably a login page" if is_page else "is corrupt, or not what its name says"
        return _opaque(name, data, problem)
    if encoding is None:
        return _opaque(name, data, "is in an unknown format: it is not text, PDF, DOCX, XLSX, PPTX or a common image")
    if _HTML_NAME.search(name) or (is_page and "." not in name):
        markup = await child.run_if_heavy(partial(_as_utf8, data, encoding), len(data))
        page = await _converted(name, data, "html", markup, seconds)
        if page.form == DOCUMENT and page.reading:
            return page
    return Content(data, encoding)


async def extract_article(data: bytes, charset: str | None, url: str) -> Content:
    """A web page's main text, without its menus."""
    declared = re.search(rb"charset=[\"']?([\w-]+)", data[:2000])
    try:
        text = data.decode(charset or (declared[1].decode() if declared else "utf-8"))
    except (LookupError, UnicodeError):
        guessed = await _encoding_of(data)
        text = data.decode(guessed or "utf-8", "replace")
    return await _converted("The page", data, "article", f"{url}\n{text}".encode(errors="replace"), SECONDS)


async def page_source(data: bytes) -> Content | None:
    """The markup of a document that is a web page, for those who want it changed rather than read."""
    encoding = None if any(start.match(data) for _, start in _KINDS) else await _encoding_of(data)
    return Content(data, encoding) if encoding else None


async def _converted(name: str, data: bytes, kind: str, source: bytes, seconds: float) -> Content:
    try:
        reading = await child.run(partial(convert, kind, source), seconds=seconds)
    except Refused as problem:
        return _opaque(name, data, str(problem))
    except TimeoutError:
        return _opaque(name, data, f"took more than the limit of {seconds:g} seconds to read; attach a part of it")
    except child.ChildFailed:
        return _opaque(name, data, "is corrupt or too large to read")
    return Content(data, IMAGE if kind == "image" else DOCUMENT, reading)
