"""A file's reading, and those of the files inside it. Parsers run in a child process that can be ended."""

import itertools
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial

from agent.bounds import processes
from agent.bounds.slots import Slots
from agent.documents import convert, marks
from agent.documents.convert import Converted
from agent.documents.reading import ARCHIVE_DEPTH, Allowance, Member
from agent.documents.text import decoded, is_text
from agent.errors import Refused
from agent.store.content import DOCUMENT, IMAGE, OPAQUE, Content
from agent.store.files.adding import FILE_BYTES
from agent.text import paths
from agent.text.lines import shortened, size_label

SECONDS = 60.0
MEMBERS_SECONDS = 300.0  # for all that one attachment holds
_PREVIEWS, _PREVIEW_CHARS = 20, 300

_BINARY_NAME = re.compile(r"\.(pdf|docx|xlsx|xlsb|pptx|od[tsp]|epub|zip|png|jpe?g|gif|webp|heic|avif)$", re.IGNORECASE)
_BY_NAME = {"html": r"\.x?html?$", "mail": r"\.(eml|mht|mhtml)$", "notebook": r"\.ipynb$"}
_MAY_BE_A_PAGE = re.compile(r"^[^.]*$|\.(xls|doc)$", re.IGNORECASE)  # as many programs export them
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!doctype html|<html|<table)", re.IGNORECASE)
_UNKNOWN = "is in an unknown format: not text, a document, an image or an archive. If it is text, save it as UTF-8"

_archives = Slots(1)


def _opaque(name: str, data: bytes, problem: str) -> Content:
    return Content(data, OPAQUE, f"{name} {problem}.".encode())


def _as_text(data: bytes) -> tuple[str | None, bool]:
    """Its encoding if it is text, and whether it begins like a web page."""
    text, encoding = decoded(data)
    return (encoding, bool(_HTML_START.match(text))) if is_text(text) else (None, False)


async def _converted(
    name: str, data: bytes, work: Callable[[], Converted], form: str, seconds: float
) -> tuple[Content, tuple[Member, ...]]:
    try:
        reading, members = await processes.run(work, seconds=seconds)
    except Refused as problem:
        return _opaque(name, data, str(problem)), ()
    except TimeoutError:
        return _opaque(name, data, f"took more than the limit of {seconds:g} seconds to read; attach a part of it"), ()
    except processes.ChildFailed:
        return _opaque(name, data, "is corrupt or too large to read"), ()
    return Content(data, form, reading), members


async def _one(name: str, data: bytes, allowance: Allowance, seconds: float) -> tuple[Content, tuple[Member, ...]]:
    def read(kind: str) -> Callable[[], Converted]:
        return partial(convert.convert, kind, name, data, allowance)

    if kind := convert.kind_of(data):
        return await _converted(name, data, read(kind), IMAGE if kind == "image" else DOCUMENT, seconds)
    encoding, is_page = await processes.run_if_heavy(partial(_as_text, data), len(data))
    if _BINARY_NAME.search(name):
        problem = "is really a web page, probably a login page" if is_page else "is corrupt, or not what its name says"
        return _opaque(name, data, problem), ()
    if encoding is None:
        return _opaque(name, data, _UNKNOWN), ()
    kind = next((kind for kind, ending in _BY_NAME.items() if re.search(ending, name, re.IGNORECASE)), None)
    if kind or (is_page and _MAY_BE_A_PAGE.search(name)):
        content, members = await _converted(name, data, read(kind or "html"), DOCUMENT, seconds)
        if content.form == DOCUMENT and content.reading:
            return content, members
    return Content(data, encoding), ()


def _about(content: Content, *, with_its_start: bool) -> str:
    size = size_label(len(content.data))
    if content.form in (IMAGE, OPAQUE):
        return f"{size}, an image" if content.form == IMAGE else f"{size}. {content.text}"
    reading = content.reading and content.reading[: _PREVIEW_CHARS * 4].decode(errors="ignore")
    start = reading if content.reading is not None else Content(content.data[: _PREVIEW_CHARS * 8], content.form).text
    return f"{size}: {shortened(start, _PREVIEW_CHARS)}" if start and with_its_start else size


class _Unpacking:
    """One attachment. Its limits count all that is inside it, however deep."""

    def __init__(self, depth: int, seconds: float) -> None:
        self._depth = depth
        self._seconds = seconds
        self._allowance = Allowance()
        self._deadline = time.monotonic() + MEMBERS_SECONDS
        self.members: dict[str, Content] = {}
        self._taken: set[str] = set()

    def _free_path(self, folder: str, name: str) -> str:
        paths_ = (paths.member_path(folder, name, number) for number in itertools.count(1))
        self._taken.add(path := next(path for path in paths_ if path not in self._taken))
        return path

    async def _line(self, folder: str, member: Member, depth: int, *, with_its_start: bool) -> str:
        """Its line in the listing."""
        try:
            if member.problem:
                raise Refused(member.problem)
            if depth > self._depth:
                raise Refused(
                    f"lies deeper than the limit of {self._depth} archives" if self._depth else "is not unpacked here"
                )
            if len(member.data) > FILE_BYTES:
                raise Refused(f"is larger than the limit of {size_label(FILE_BYTES)} a file")
            if time.monotonic() > self._deadline:
                raise Refused(f"came after the limit of {MEMBERS_SECONDS:g} seconds an attachment")
            path = self._free_path(folder, member.name)
            content = await self.read(path, member.data, depth)
            self._allowance = self._allowance.after(len(content.reading or b""))
        except Refused as problem:
            return f"- {marks.left_out([f'{shortened(member.name, 200)}, which {problem}'])}"
        self.members[path] = content
        return f"- {path}, {_about(content, with_its_start=with_its_start)}"

    async def read(self, path: str, data: bytes, depth: int = 0) -> Content:
        name = path.rpartition("/")[2]
        content, members = await _one(name, data, self._allowance, self._seconds)
        if not members:
            return content
        try:
            self._allowance = self._allowance.after(sum(len(member.data) for member in members), len(members))
        except Refused as problem:
            lines = [marks.left_out([f"its {len(members):,} attached files, as it {problem}"])]
        else:
            lines = [f"[Holds {len(members):,} file{'s' * (len(members) > 1)}]"]
            lines += [await self._line(path, m, depth + 1, with_its_start=n < _PREVIEWS) for n, m in enumerate(members)]
        listing = "\n".join(lines).encode(errors="replace")
        return content._replace(reading=b"\n\n".join(filter(None, [content.reading, listing])))


async def extract(name: str, data: bytes, seconds: float = SECONDS) -> Content:
    """Never fails: a file that cannot be read reads as a sentence on why. Files inside it are only named."""
    return await _Unpacking(0, seconds).read(name, data)


@asynccontextmanager
async def unpacked(path: str, data: bytes) -> AsyncIterator[tuple[Content, dict[str, Content]]]:
    """Like `extract`, with the files inside it, by the paths that its reading gives them.

    A small archive may hold large files, so only one is unpacked at a time, until the block ends.
    """
    async with _archives.one() if convert.is_an_archive(data) else nullcontext():
        unpacking = _Unpacking(ARCHIVE_DEPTH, SECONDS)
        yield await unpacking.read(path, data), unpacking.members


async def extract_article(data: bytes, charset: str | None, url: str) -> Content:
    """A web page's main text, without its menus."""
    return (await _converted("The page", data, partial(convert.article, data, charset, url), DOCUMENT, SECONDS))[0]


async def page_source(name: str, data: bytes) -> Content | None:
    """The markup of a document that is text, for those who want it changed rather than read."""
    if convert.kind_of(data) not in (None, "rtf") or re.search(_BY_NAME["mail"], name, re.IGNORECASE):
        return None
    encoding, _ = await processes.run_if_heavy(partial(_as_text, data), len(data))
    return Content(data, encoding) if encoding else None


async def page_picture(name: str, data: bytes, number: int) -> bytes:
    """A PDF's page or a deck's slide, as a JPEG. Raises Refused."""
    try:
        return await processes.run(partial(convert.page_picture, data, number))
    except Refused as problem:
        raise Refused(f"{name} {problem}.") from None
    except (TimeoutError, processes.ChildFailed):
        raise Refused(f"Page {number} of {name} is too large or too broken to draw.") from None
