"""The characters of a binary .doc with their properties, as [MS-DOC] lays them out."""

import bisect
import itertools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

# Places in the file's header.
_TABLE_FLAG_AT, _LENGTHS_AT, _STYLES_AT, _RUNS_AT, _PARAGRAPHS_AT = 0x0B, 0x4C, 0xA2, 0xFA, 0x102
_FONTS_AT, _PIECES_AT, _AUTHORS_AT = 0x112, 0x1A2, 0x232

DELETED, INSERTED, HIDDEN, STRUCK, SHIFT, LEVEL = 0x800, 0x801, 0x83C, 0x837, 0x2A48, 0x260A
_PARAGRAPH_STYLE, _RUN_STYLE = 0x4600, 0x4A30
_SHORT = {0x0C: LEVEL, 0x41: DELETED, 0x42: INSERTED, 0x57: STRUCK, 0x5C: HIDDEN, 0x68: SHIFT}  # as a piece has them
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, 0, 3)  # by a property's top three bits; 0 if it states its own size
_ROW = 0xD608  # the one property whose size takes two bytes
_PAGE = 512
_MOST_BASES = 12

Properties = dict[int, int]


class Stretch(NamedTuple):
    text: str
    looks: Properties  # its own and its paragraph's
    story: int  # 0 is the body. Then come the notes, the margins, the comments and the text boxes
    ends_a_paragraph: bool


def number(data: bytes, at: int, size: int = 2) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _numbers(data: bytes, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}I", data)


def properties(data: bytes) -> Properties:
    found = {}
    while len(data) > 2:
        code = number(data, 0)
        end = 2 + (_OPERAND_BYTES[code >> 13] or 1 + number(data, 2, 2 if code == _ROW else 1))
        found[code], data = number(data, 2, end - 2), data[end:]
    return found


def _sized(data: bytes, at: int, width: int, unit: int = 1) -> Iterator[bytes]:
    """Records that each begin with their size."""
    while at < len(data):
        end = at + width + unit * number(data, at, width)
        yield data[at + width : end]
        at = end + (end % 2 if width == 2 else 0)


def _of_a_run(page: bytes, index: int) -> Properties:
    at = 2 * page[4 * page[-1] + 4 + index]
    return properties(page[at + 1 : at + 1 + page[at]]) if at else {}


def _of_a_paragraph(page: bytes, index: int) -> Properties:
    if not (at := 2 * page[4 * page[-1] + 4 + 13 * index]):
        return {}
    data = page[at + 1 : at + 2 * page[at]] if page[at] else page[at + 2 : at + 2 + 2 * page[at + 1]]
    return {_PARAGRAPH_STYLE: number(data, 0)} | properties(data[2:])


class File:
    def __init__(self, container: Any) -> None:
        self._main: bytes = container.openstream("WordDocument").read()
        name = "1Table" if self._main[_TABLE_FLAG_AT] & 2 else "0Table"
        self._tables: bytes = container.openstream(name).read() if container.exists(name) else b""
        self.authors = [name.decode("utf-16-le", "replace") for name in _sized(self.table(_AUTHORS_AT), 6, 2, 2)]
        names = (font[39:].decode("utf-16-le", "replace") for font in _sized(self.table(_FONTS_AT), 4, 1))
        self.fonts = dict(enumerate(name.partition("\0")[0] for name in names))
        self._styles = self._read_styles()

    def table(self, at: int, *, runs_on: bool = False) -> bytes:
        start, size = struct.unpack_from("<II", self._main, at)
        return self._tables[start : None if runs_on and size else start + size]

    def _read_styles(self) -> dict[int, Properties]:
        head, *styles = _sized(self.table(_STYLES_AT), 0, 2) if self.table(_STYLES_AT) else [b""]
        own, bases, kinds, name_at = {}, {}, {}, number(head, 2)
        for index, style in enumerate(styles):
            bases[index], kinds[index] = divmod(number(style, 2), 16)
            groups = list(_sized(style, name_at + 4 + 2 * number(style, name_at), 2))
            if kinds[index] == 1 and groups:  # a paragraph's style, whose first group begins with its own number
                own[index] = properties(groups[0][2:]) | properties(b"".join(groups[1:2]))
            elif kinds[index] == 2 and groups:
                own[index] = properties(groups[0])
        bases = {index: base if kinds.get(base) == kinds[index] else -1 for index, base in bases.items()}
        for _ in range(_MOST_BASES):
            own = {index: own.get(bases[index], {}) | looks for index, looks in own.items()}
        return own

    def _runs(self, table_at: int) -> dict[int, Properties]:
        """By where each begins in the file."""
        table, read, found = (
            self.table(table_at),
            _of_a_run if table_at == _RUNS_AT else _of_a_paragraph,
            {0: Properties()},
        )
        count = len(table) // 8
        for place in _numbers(table, 2 * count + 1)[count + 1 :]:
            page = self._main[(at := (place & 0x3FFFFF) * _PAGE) : at + _PAGE]
            *starts, end = _numbers(page, page[-1] + 1)
            found |= {start: read(page, index) for index, start in enumerate(starts)}
            found.setdefault(end, {})
        return found

    def _pieces(self) -> Iterator[tuple[int, int, int, int, Properties]]:
        """The text in its order. Each piece's place in the text and in the file, its length, width and changes."""
        table, changes = self.table(_PIECES_AT), []
        while table[0] == 1:
            changes.append(properties(table[3 : (end := 3 + number(table, 1))]))
            table = table[end:]
        table = table[5:]
        count = len(table) // 12
        for index, (first, last) in enumerate(itertools.pairwise(_numbers(table, count + 1))):
            at, change = struct.unpack_from("<IH", table, 4 * count + 6 + 8 * index)
            changed = changes[change >> 1] if change & 1 else {_SHORT.get(change >> 1 & 0x7F, 0): change >> 8}
            at, width = ((at & 0x3FFFFFFF) // 2, 1) if at >> 30 else (at, 2)
            yield first, at, last - first, width, changed

    def stretches(self) -> Iterator[Stretch]:
        runs, paragraphs = self._runs(_RUNS_AT), self._runs(_PARAGRAPHS_AT)
        run_starts, paragraph_starts, cuts = sorted(runs), sorted(paragraphs), sorted({*runs, *paragraphs})
        story_ends = list(itertools.accumulate(_numbers(self._main[_LENGTHS_AT:], 8)))
        for place, first, length, width, changed in self._pieces():
            last = first + length * width
            inside = cuts[bisect.bisect_right(cuts, first) : bisect.bisect_left(cuts, last)]
            for start, end in itertools.pairwise([first, *inside, last]):
                outer = paragraphs[paragraph_starts[bisect.bisect_right(paragraph_starts, start) - 1]]
                own = outer | runs[run_starts[bisect.bisect_right(run_starts, start) - 1]] | changed
                styles = (own.get(_PARAGRAPH_STYLE, 0), own.get(_RUN_STYLE, -1))
                yield Stretch(
                    self._main[start:end].decode("cp1252" if width == 1 else "utf-16-le", "replace"),
                    self._styles.get(styles[0], {}) | self._styles.get(styles[1], {}) | own,
                    bisect.bisect_right(story_ends, place + (start - first) // width),
                    end in paragraphs,
                )
