"""One text of a .ppt, with its list numbers, powers, signs and links."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from agent.documents import marks
from agent.documents.numbering import spelled
from agent.documents.slides.records import Record

HEADER = 3999  # begins the records of one text
_WIDE, _STYLES, _NARROW, _LINK, _LINKED = 4000, 4001, 4008, 4083, 4063
_WITH_BULLETS = (1, 7, 8)  # the kinds of text that have them unless they say otherwise
_TABS = 1 << 20

# A style is a mask, and then the fields that the mask has a bit for: each here with those bits and its size.
Layout = Sequence[tuple[int, int]]
_HAS_BULLET = 0xF
_PARAGRAPH: Layout = (
    *((_HAS_BULLET, 2), (0x80, 2), (0x10, 2), (0x40, 2), (0x20, 4)),
    *((1 << bit, 2) for bit in (11, 12, 13, 14, 8, 10, 15)),
    *((_TABS, 2), (1 << 16, 2), (7 << 17, 2), (1 << 21, 2)),
)
_FLAGS, _FONT, _SIGN_FONT, _SHIFT = 0xFFFF, 1 << 16, 1 << 23, 1 << 19
_RUN: Layout = (
    (_FLAGS, 2),
    (_FONT, 2),
    (1 << 21, 2),
    (1 << 22, 2),
    (_SIGN_FONT, 2),
    (1 << 17, 2),
    (1 << 18, 4),
    (_SHIFT, 2),
)
_IS_NUMBERED, _SCHEME = 1 << 25, 1 << 24
_NUMBERING: Sequence[Layout] = (
    ((1 << 23, 2), (_IS_NUMBERED, 2), (_SCHEME, 4)),
    ((1 << 20, 4),),
    ((1, 2), (2, 2), (4, 2), (0x40, 2), (0x20, 4)),
)
_LABELS = ("a.", "A.", "1)", "1.", "(i)", "i)", "i.", "I.", "(a)", "a)", "(A)", "A)", "(1)", "1", "(I)", "I)")
_FROM_ONE = 1 << 16 | 3

Style = dict[int, int]


class Context(NamedTuple):
    fonts: Mapping[int, str]
    links: Mapping[int, str]
    fields: Mapping[int, str]  # by the kind of record that places one


class Text(NamedTuple):
    records: list[Record]  # from its header on
    numbering: Record = Record()

    def record(self, kind: int) -> Record:
        return next((record for record in self.records if record.kind == kind), Record())

    @property
    def is_a_title(self) -> bool:
        return bool(self.records) and self.record(HEADER).number() in (0, 6)


def _style(record: Record, at: int, layout: Layout) -> tuple[Style, int]:
    """Its fields by their bits, its mask under 0, and where it ends."""
    style, at = {0: record.number(at)}, at + 4
    for bits, size in layout:
        if style[0] & bits:
            style[bits], at = record.number(at, size), at + size
            at += 4 * style[bits] if layout is _PARAGRAPH and bits == _TABS else 0
    return style, at


class _Styles:
    def __init__(self, record: Record, length: int) -> None:
        self.paragraphs: list[tuple[int, int, Style]] = []  # each from where, and at what level
        self.runs: list[tuple[int, int, Style]] = []
        at = 0
        for found, layout, level_bytes in ((self.paragraphs, _PARAGRAPH, 2), (self.runs, _RUN, 0)):
            start = 0
            while start <= length and at < len(record.body):
                count, level = record.number(at), record.number(at + 4, level_bytes)
                style, at = _style(record, at + 4 + level_bytes, layout)
                found.append((start, min(level, 8), style))
                start += count


def _at(styles: list[tuple[int, int, Style]], place: int) -> tuple[int, Style]:
    index = bisect.bisect(styles, place, key=lambda entry: entry[0])
    return styles[index - 1][1:] if index else (0, {0: 0})


def _numberings(record: Record) -> Iterator[int | None]:
    """The scheme and, above its 16 bits, the first number."""
    at = 0
    while at < len(record.body):
        styles = []
        for layout in _NUMBERING:
            style, at = _style(record, at, layout)
            styles.append(style)
        yield styles[0].get(_SCHEME, _FROM_ONE) if styles[0].get(_IS_NUMBERED) else None


def _characters(text: Text, context: Context) -> tuple[str, list[str], _Styles]:
    """As stored, and what each reads as. Places count UTF-16's units."""
    units = text.record(_WIDE)
    stored = "".join(chr(units.number(at, 2)) for at in range(0, len(units.body), 2))
    stored = stored or str(text.record(_NARROW).body, "latin-1")
    styles, shown = _Styles(text.record(_STYLES), len(stored)), list(stored.replace("\v", "\n"))
    for (start, _, style), (end, _, _) in itertools.pairwise([*styles.runs, (len(stored), 0, {})]):
        font, shift = context.fonts.get(style.get(_FONT, -1), ""), style.get(_SHIFT, 0)
        for place in range(start, min(end, len(stored))):
            own = context.fonts.get(style.get(_SIGN_FONT, -1), font) if "\uf000" <= stored[place] <= "\uf0ff" else font
            shown[place] = marks.in_font(own, shown[place])
            if not "\ud800" <= stored[place] <= "\udfff":
                shown[place] = marks.shifted(shown[place], -1 if shift >> 15 else shift)
    address = ""
    for record in text.records:
        start, end = record.number(), min(record.number(4), len(stored))
        if record.kind in context.fields and stored[start : start + 1] == "*":
            shown[start] = context.fields[record.kind]
        elif record.kind == _LINKED and (words := stored[start:end].rstrip()):
            if re.search("://|^mailto:", address) and address.removeprefix("mailto:") not in words:
                shown[start] = f"[{shown[start]}"
                shown[start + len(words) - 1] += f"]({address})"
        else:
            address = context.links.get(record.child(_LINK).number(4), "")
    return stored, shown, styles


def words(text: Text, context: Context) -> str:
    stored, shown, styles = _characters(text, context)
    numberings = dict(enumerate(_numberings(text.numbering)))
    lines, counts = [], dict[int, tuple[int, int]]()  # by level: the numbering in use, and how far it has come
    for paragraph in re.finditer("[^\r]+", stored):
        line = "".join(shown[paragraph.start() : paragraph.end()])
        if not (line := line.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()):
            continue
        level, style = _at(styles.paragraphs, paragraph.start())
        has_bullet = style[_HAS_BULLET] & 1 if style[0] & 1 else text.record(HEADER).number() in _WITH_BULLETS
        numbering = numberings.get(_at(styles.runs, paragraph.start())[1].get(_FLAGS, 0) >> 10 & 15)
        before, count = counts.get(level, (None, 0))
        counts = {outer: state for outer, state in counts.items() if outer < level}
        if has_bullet and numbering is not None:
            counts[level] = numbering, (count := count + 1 if before == numbering else 0)
            first, scheme = divmod(numbering, 1 << 16)
            label = _LABELS[scheme] if scheme < len(_LABELS) else "1."
            line = f"{label.replace(kind := label.strip('().'), spelled(first + count, kind))} {line}"
        lines.append("  " * level + line)
    return "\n".join(lines)
