"""The properties of an Outlook item, as [MS-OXMSG] stores them.

oxmsg opens the file. Its own properties have no names, which meetings need, and ignore the item's code page.
"""

import codecs
import contextlib
import datetime
import struct
import uuid
from collections.abc import Iterator
from typing import NamedTuple

from oxmsg.domain.encodings import encoding_from_codepage
from oxmsg.storage import Storage

from agent.documents.text import decoded, is_a_guess

Key = int | tuple[int, int]  # a property's id, or the start of its set's GUID and its number in that set

_EPOCH = datetime.datetime(1601, 1, 1, tzinfo=datetime.UTC)
_NEVER = 4500  # Outlook's year for a date that is not set
_FIRST_NAMED = 0x8000
_MESSAGE_CODE_PAGE, _INTERNET_CODE_PAGE, _LOCALE = 0x3FFD, 0x3FDE, 0x3FF1
_HEADER_BYTES, _INNER_HEADER_BYTES, _PART_HEADER_BYTES = 32, 24, 8
_UTF8, _WESTERN = 65001, 1252
# Windows's code pages, with the code pages that their mail travels in, and the languages that use them.
_CODE_PAGES = {
    874: ((), b"\x1e"),
    932: ((20932, 50220, 50221, 50222, 51932), b"\x11"),
    936: ((52936, 54936), b"\x04"),
    949: ((50225, 51949), b"\x12"),
    950: ((), b""),
    1250: ((28592,), b"\x05\x0e\x15\x18\x1a\x1b\x1c\x24"),
    1251: ((20866, 21866, 28595), b"\x02\x19\x22\x23\x2f\x3f\x40\x44\x50"),
    1253: ((28597,), b"\x08"),
    1254: ((28599,), b"\x1f\x2c\x43"),
    1255: ((28598, 38598), b"\x0d"),
    1256: ((28596,), b"\x01\x20\x29"),
    1257: ((28594, 28603), b"\x25\x26\x27"),
    1258: ((), b"\x2a"),
}
_BY_TRAVEL = {travels: page for page, (others, _) in _CODE_PAGES.items() for travels in (page, *others)}
_BY_LANGUAGE = {language: page for page, (_, languages) in _CODE_PAGES.items() for language in languages}
_BY_LOCALE = dict.fromkeys((0x0404, 0x0C04, 0x1404), 950) | dict.fromkeys((0x0C1A, 0x1C1A, 0x281A), 1251)


def codec(code_page: int) -> str | None:
    with contextlib.suppress(LookupError):
        return codecs.lookup(f"cp{code_page}").name
    with contextlib.suppress(Exception):  # oxmsg's errors have no base of their own
        return encoding_from_codepage(code_page)
    return None


def _rows(layout: str, data: bytes) -> Iterator[tuple[int, ...]]:
    return struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)])


def _names(root: Storage) -> dict[Key, int]:
    streams = {s.name[-8:]: s.bytes_ for o in root.storages if o.name.startswith("__nameid") for s in o.streams}
    guids = streams.get("00020102", b"")
    sets = {3 + at // 16: uuid.UUID(bytes_le=guids[at : at + 16]).time_low for at in range(0, len(guids) - 15, 16)}
    entries = _rows("<IHH", streams.get("00030102", b""))
    return {(sets.get(kind >> 1, 0), number): _FIRST_NAMED + index for number, kind, index in entries if not kind & 1}


class _Encoding(NamedTuple):
    """Of the texts that are not in Unicode."""

    name: str
    is_a_guess: bool


class Item:
    """A message, or one of its recipients or attachments."""

    def __init__(self, storage: Storage, parent: "Item | None" = None, header: int = _HEADER_BYTES) -> None:
        self._storage = storage
        self._streams = {stream.name.upper().removeprefix("__SUBSTG1.0_"): stream.bytes_ for stream in storage.streams}
        rows = _rows("<HH4xQ", self._streams.get("__PROPERTIES_VERSION1.0", b"")[header:])
        self._fixed = {key: value for _, key, value in rows}
        self._names: dict[Key, int] = parent._names if parent else _names(storage)
        self.encoding: _Encoding = parent.encoding if parent and header == _PART_HEADER_BYTES else self._encoding()

    def _encoding(self) -> _Encoding:
        travelled, locale = self.number(_INTERNET_CODE_PAGE), self.number(_LOCALE)
        by_locale = locale and (_BY_LOCALE.get(locale) or _BY_LANGUAGE.get(locale & 0x3FF, _WESTERN))
        page = self.number(_MESSAGE_CODE_PAGE)
        stated = codec((page if page != 1200 else 0) or _BY_TRAVEL.get(travelled) or by_locale or -1)
        texts = b"\n".join(data.rstrip(b"\0") for name, data in self._streams.items() if name.endswith("001E"))
        # Outlook keeps to Windows's code page, however the mail travelled. Other programs write UTF-8 and say so.
        if texts.isascii() or (stated and travelled != _UTF8):
            return _Encoding(stated or "ascii", False)
        found = decoded(texts)[1]
        return _Encoding(stated, False) if stated and is_a_guess(found) else _Encoding(found, is_a_guess(found))

    def _id(self, key: Key) -> int:
        return key if isinstance(key, int) else self._names.get(key, 0)

    def number(self, key: Key) -> int:
        return self._fixed.get(self._id(key), 0) & 0xFFFFFFFF

    def has(self, key: Key) -> bool:
        return self._id(key) in self._fixed

    def is_set(self, key: Key) -> bool:
        return bool(self.number(key) & 0xFF)

    def fraction(self, key: Key) -> float:
        return float(struct.unpack("<d", self._fixed.get(self._id(key), 0).to_bytes(8, "little"))[0])

    def time(self, key: Key) -> datetime.datetime | None:
        seconds = self._fixed.get(self._id(key), 0) // 10**7
        is_a_time = 0 < seconds < (datetime.datetime(_NEVER, 1, 1, tzinfo=datetime.UTC) - _EPOCH).total_seconds()
        return _EPOCH + datetime.timedelta(seconds=seconds) if is_a_time else None

    def binary(self, key: Key) -> bytes:
        return self._streams.get(f"{self._id(key):04X}0102", b"")

    def binaries(self, key: Key) -> list[bytes]:
        start = f"{self._id(key):04X}1102-"
        return [data for name, data in sorted(self._streams.items()) if name.startswith(start)]

    def text(self, *keys: Key) -> str:
        """The first of them that says anything."""
        for key in map(self._id, keys):
            wide, narrow = (self._streams.get(f"{key:04X}{kind}", b"") for kind in ("001F", "001E"))
            text = wide.decode("utf-16-le", "replace") or narrow.decode(self.encoding.name, "replace")
            if text.strip("\0 \r\n"):
                return text.replace("\0", "").replace("\r\n", "\n")
        return ""

    @property
    def travelled_in(self) -> str | None:
        return codec(self.number(_INTERNET_CODE_PAGE) or -1)

    def parts(self, kind: str) -> list["Item"]:
        """`kind` is recip or attach."""
        found = (storage for storage in self._storage.storages if storage.name.lower().startswith(f"__{kind}_"))
        return [Item(storage, self, _PART_HEADER_BYTES) for storage in found]

    def inner(self) -> "Item | None":
        """The item that this attachment is, if it is one."""
        for storage in self._storage.storages:
            if any(stream.name.startswith("__properties") for stream in storage.streams):
                return Item(storage, self, _INNER_HEADER_BYTES)
        return None
