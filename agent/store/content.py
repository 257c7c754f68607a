"""What a file holds, and the work on it that a child process does when it is large."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, TypeVar

from agent.store import packing
from agent.store.packing import Chain, Link
from agent.store.search.terms import text_terms
from agent.text.lines import edit, storable

T = TypeVar("T")

PASSAGE_CHARS, _OVERLAP, _SHORT_REST = 2000, 100, 500
INDEXED_CHARS = 5_000_000  # of each file; `grep` reads the rest
_INDEXED_AT_ONCE = 50_000  # bytes

# A file's form is the name of its text encoding, or one of these.
DOCUMENT: Final = "document"  # its reading is the text extracted from it
IMAGE: Final = "image"  # its reading is a small JPEG
OPAQUE: Final = "opaque"  # its reading is a sentence on why it cannot be read

Passages = Sequence[tuple[int, str]]  # where in the text each starts, and its terms with spaces between them


class Content(NamedTuple):
    data: bytes
    form: str = "utf-8"
    reading: bytes | None = None

    @classmethod
    def of(cls, text: str, encoding: str) -> "Content":
        """Text in the encoding that its file came in, if that can hold it."""
        try:
            return cls(text.encode(encoding), encoding)
        except UnicodeEncodeError:
            return cls(text.encode("utf-8-sig"), "utf-8-sig")  # the mark tells Windows programs of the change

    @property
    def text(self) -> str:
        if self.form == IMAGE:
            return ""
        return storable(self.data.decode(self.form, "replace")) if self.reading is None else self.reading.decode()


def edited(text: str, old: str, new: str, *, everywhere: bool, encoding: str) -> Content:
    return Content.of(edit(text, old, new, everywhere=everywhere), encoding)


class PackedText(NamedTuple):
    chain: Chain = ()
    encoding: str = "utf-8"


def on_texts(work: Callable[..., T], texts: Sequence[PackedText]) -> T:
    return work(*(Content(packing.unpack(text.chain), text.encoding).text for text in texts))


def passage_at(text: str, start: int) -> str:
    """The last one takes in a short rest, which by itself would rank too high."""
    return text[start:] if len(text) - start <= PASSAGE_CHARS + _SHORT_REST else text[start : start + PASSAGE_CHARS]


def passages_of(text: str, path: str) -> Passages:
    """They overlap, so that no word is lost at a cut."""
    text = text[:INDEXED_CHARS]
    starts = range(0, max(len(text) - _OVERLAP - _SHORT_REST, 1), PASSAGE_CHARS - _OVERLAP)
    return [(at, " ".join(text_terms(f"{'' if at else path} {passage_at(text, at)}"))) for at in starts]


class Blob(NamedTuple):
    hash: str
    packed: bytes | None  # None if it is stored as it is
    is_on_the_earlier: bool

    def link(self, data: bytes) -> Link:
        return Link(data, None) if self.packed is None else Link(self.packed, len(data))


class Prepared(NamedTuple):
    data: Blob
    reading: Blob | None
    passages: Passages | None  # None if they are to be made later


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _blob(data: bytes, earlier: Chain = ()) -> Blob:
    difference = packing.against(data, earlier)
    return Blob(digest(data), difference or packing.alone(data), difference is not None)


def prepare(path: str, content: Content, earlier: Chain, *, searchable: bool) -> Prepared:
    passages: Passages | None = []
    if searchable and content.form in (IMAGE, OPAQUE):
        passages = passages_of("", path)
    elif searchable:
        is_small = len(content.data if content.reading is None else content.reading) <= _INDEXED_AT_ONCE
        passages = passages_of(content.text, path) if is_small else None
    return Prepared(_blob(content.data, earlier), None if content.reading is None else _blob(content.reading), passages)


def repacked(chain: Chain) -> Link:
    """The same bytes, without the need for any earlier version."""
    data = packing.unpack(chain)
    return _blob(data).link(data)
