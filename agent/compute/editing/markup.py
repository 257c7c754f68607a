"""A line of a reading, as the document's own characters and the marks around them; and the same for its new wording.

Of the old line it is known which characters are the document's. The new line inherits that wherever it repeats the old.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from rapidfuzz.distance import Indel

from agent.compute.editing.records import BOLD, DOWN, ITALIC, NOTE, STRUCK, UP, Atom
from agent.documents import marks
from agent.errors import Refused
from agent.text.lines import shortened

OWN = "\0"  # stands for each of the document's own characters, where only the marks are wanted
_OPENING = rf"\[(?:{marks.INSERTED}|{marks.DELETED}|Hidden|Header|Footer)(?:(?: by |,| \()[^\0\]]*?)?: "
_COMMENT = r" ?\[Comment(?: by | on |, |: )(?:[^\[\]\0]|\[[^\[\]\0]*\])*\]"
_THING = r"\[(?:\^\d+|(?:Image|merged|Chart|Left out|Watermark): [^\[\]\0]*|merged|Slide \d+[^\[\]\0]*)\]"
_ADDRESS = r"\]\((?:[a-z]+:|www\.)[^\s\[\]]*\)"
_TOKEN = re.compile(rf"{_COMMENT}|{_OPENING}|{_THING}|{_ADDRESS}|[^\W_]+|.", re.DOTALL)
_NOT_WORDS = re.compile(rf"{_COMMENT}|{_OPENING}|{_THING}|{_ADDRESS}")
_SILENT = re.compile(rf"{_COMMENT}|{_OPENING}|\[[A-Z][^\[\]]*\]|\$.*\$")
_EMPHASIS = re.compile(
    r"(\*\*\*|\*\*|~~)(?=[^\s*]).+?(?<=[^\s*])\1(?!\*)|(?<![\w*])(\*)(?=[^\s*])[^*]+(?<=\S)\*(?![\w*])"
)
_POWER = re.compile(r"\([^()]+\)|[+−-]?\w+")
_STARS = [frozenset[str](), frozenset({ITALIC}), frozenset({BOLD}), frozenset({BOLD, ITALIC})]


class Kind(Enum):
    LIVE = auto()
    DEAD = auto()  # somebody's tracked deletion
    FRESH = auto()  # only in the new line
    REFERENCE = auto()
    ASIDE = auto()  # a mark that may be left out of the new line, and stays all the same
    OPEN = auto()
    CLOSE = auto()
    LINK = auto()
    ADDRESS = auto()
    FENCE = auto()
    SHIFT = auto()
    FIXED = auto()  # anything else that the reader has added


_MARKS = re.compile(
    rf"(?P<ASIDE>{_COMMENT}|\\)|(?P<OPEN>{_OPENING})|(?P<FIXED>\[[^\[\]\0]+\](?!\()|\$[^\0]*\$)"
    r"|(?P<ADDRESS>\]\([^\0\[\]]*\))|(?P<LINK>\[)|(?P<CLOSE>\])|(?P<FENCE>[*~])|(?P<SHIFT>[\^_]\(?|\))"
)


class Unit(NamedTuple):
    """A character, or something that can only be kept or dropped whole."""

    text: str
    kind: Kind
    styles: frozenset[str]
    is_linked: bool
    at: int  # in its line
    atoms: Sequence[Atom] = ()


def without_marks(text: str) -> str:
    """Of the same length."""
    return _SILENT.sub(lambda mark: OWN * len(mark[0]), text)


def last_opening(text: str) -> int | None:
    """How many spaces follow the opening of a mark, if the text ends with those."""
    found = re.search(rf"{_OPENING}(\s*[*~]*)$", text)
    return len(found[1]) if found else None


def only_marks(text: str, atoms: Sequence[Sequence[Atom] | None]) -> str:
    return "".join(char if own is None else OWN for char, own in zip(text, atoms, strict=True))


def kinds_of(text: str, atoms: Sequence[Sequence[Atom] | None]) -> list[Kind]:
    kinds = list[Kind]()
    for own in atoms:
        if own:
            kinds.append(Kind.DEAD if own[0].is_deleted else Kind.REFERENCE if own[0].char == NOTE else Kind.LIVE)
        else:
            kinds.append(Kind.FIXED if own is None or not kinds else kinds[-1])
    for mark in _MARKS.finditer(only_marks(text, atoms)):
        kinds[mark.start() : mark.end()] = [Kind[mark.lastgroup or ""]] * len(mark[0])
    return kinds


def _sources(old: str, new: str) -> list[int | None]:
    """For each character of the new line, the one of the old that it repeats."""
    before, after = ([*_TOKEN.finditer(text)] for text in (old, new))
    numbers = dict[str, int]()
    keys = [[numbers.setdefault(token[0], len(numbers)) for token in side] for side in (before, after)]
    sources: list[int | None] = [None] * len(new)
    for block in Indel.opcodes(*keys).as_matching_blocks():
        for n in range(block.size):
            sources[slice(*after[block.b + n].span())] = range(*before[block.a + n].span())
    return sources


def _deletions(old: str, kinds: Sequence[Kind]) -> Iterator[tuple[int, int]]:
    """From the start of each mark of a deletion to its end."""
    opened = list[int]()
    for at, kind in enumerate(kinds):
        if kind == Kind.OPEN and old[at] == "[":
            opened.append(at)
        elif kind == Kind.CLOSE and opened and old.startswith(f"[{marks.DELETED}", start := opened.pop()):
            yield start, at + 1


def _inherited(old: str, kinds: Sequence[Kind], new: str) -> list[Kind]:
    """Deleted words that the new line has without their mark are wanted again."""
    sources = _sources(old, new)
    found = [Kind.FRESH if source is None else kinds[source] for source in sources]
    kept, marked = {source: at for at, source in enumerate(sources) if source is not None}, set[int]()
    for start, end in _deletions(old, kinds):
        if start not in kept:
            continue
        if not new.startswith(old[start:end], at := kept[start]):
            raise Refused(
                f"{shortened(old[start:end])} is deleted already, and cannot be changed. Keep that mark as it is, or "
                "leave it out. To bring its words back, write them outside it."
            )
        found[at : at + end - start] = kinds[start:end]
        marked.update(range(at, at + end - start))
        for stray in (kept[n] for n in range(start, end) if n in kept and kept[n] not in marked):
            found[stray] = Kind.FRESH
    for at, source in enumerate(sources):
        if source is not None and found[at] == Kind.DEAD and at not in marked:
            is_untouched = new[at].isspace() and sources[at - 1 : at + 2] == [source - 1, source, source + 1]
            found[at] = Kind.DEAD if is_untouched else Kind.FRESH
    return found


def _settle_brackets(new: str, kinds: list[Kind]) -> None:
    """One bracket is like another, so the comparison may have taken the text's own for a mark's."""
    typed, links = 0, list[int]()
    for at, char in enumerate(new):
        if kinds[at] == Kind.LINK:
            links.append(at)
        elif kinds[at] == Kind.ADDRESS and char == "]" and links:
            links.pop()
    for at in links:
        kinds[at] = Kind.FRESH
    for at, char in enumerate(new):
        if char == "[" and kinds[at] == Kind.FRESH:
            typed += 1
        elif char == "]" and typed and kinds[at] in (Kind.FRESH, Kind.CLOSE, Kind.LIVE):
            kinds[at], typed = Kind.FRESH, typed - 1
        elif char == "]" and kinds[at] == Kind.FRESH:
            opened = sum(kind == Kind.OPEN and c == "[" for c, kind in zip(new, kinds, strict=True))
            kinds[at] = Kind.CLOSE if opened > kinds.count(Kind.CLOSE) else Kind.FRESH


def kinds_after(old: str, kinds: Sequence[Kind], new: str) -> list[Kind]:
    """Raises Refused if the new line has marks of its own."""
    found = _inherited(old, kinds, new)
    for mark in _NOT_WORDS.finditer(new):
        if found[mark.start()] == Kind.FRESH and Kind.FRESH in found[mark.start() + 1 : mark.end()]:
            raise Refused(
                f"{shortened(mark[0])} is one of the reading's marks, and cannot be added, moved or changed. Write "
                "only the words that are wanted: an address as plain text, and a comment in comment."
            )
    _settle_brackets(new, found)
    for span in _EMPHASIS.finditer(new):
        size = len(span[1] or span[2])
        ends = [*range(span.start(), span.start() + size), *range(span.end() - size, span.end())]
        if all(found[at] in (Kind.FRESH, Kind.FENCE) for at in ends):
            for at in ends:
                found[at] = Kind.FENCE
    for power in re.finditer(rf"(?<=[\w)])\^(?={_POWER.pattern})|\\(?=\|)", new):
        if found[power.start()] == Kind.FRESH:
            found[power.start()] = Kind.SHIFT if power[0] == "^" else Kind.ASIDE
    return found


def _shifts(text: str, kinds: list[Kind]) -> dict[int, str]:
    """By the places of the raised and lowered characters. Their signs become asides."""
    found = dict[int, str]()
    for at in range(len(text)):
        if kinds[at] != Kind.SHIFT:
            continue
        end = next((n for n in range(at, len(text)) if kinds[n] == Kind.SHIFT and text[n] == ")"), None)
        power = _POWER.match(text, at + 1)
        if text.startswith(("^(", "_("), at) and kinds[at + 1] == Kind.SHIFT and end is not None:
            stop = end + 1
        elif text[at] in "^_" and power:
            stop = power.end()
        else:
            kinds[at] = Kind.FRESH if text[at] in "()" else Kind.ASIDE
            continue
        found |= dict.fromkeys(range(at + 1, stop), UP if text[at] == "^" else DOWN)
        for sign in (at, at + 1, stop - 1) if text[at + 1] == "(" else (at,):
            kinds[sign] = Kind.ASIDE
    return found


def units_of(text: str, kinds: Sequence[Kind], atoms: Sequence[Sequence[Atom] | None] = ()) -> list[Unit]:
    """The line as it is with all changes accepted. Raises Refused if its emphasis is never closed."""
    kinds = [*kinds]
    shifts, units = _shifts(text, kinds), list[Unit]()
    stars, is_struck, is_linked, at = 0, False, False, 0
    while at < len(text):
        kind, end = kinds[at], at + 1
        if kind in (Kind.FENCE, Kind.ADDRESS, Kind.REFERENCE, Kind.FIXED) and not text[at].isspace():
            while end < len(text) and kinds[end] == kind and (kind != Kind.FENCE or text[end] == text[at]):
                if text[end].isspace() or text[end] == "[":
                    break
                end += 1
        if kind == Kind.FENCE and text[at] == "~":
            is_struck ^= (end - at) % 4 == 2
        elif kind == Kind.FENCE:
            stars = min(abs(end - at - stars), 3)
        elif kind not in (Kind.DEAD, Kind.ASIDE, Kind.OPEN, Kind.CLOSE):
            is_linked = kind == Kind.LINK or (is_linked and kind != Kind.ADDRESS)
            styles = _STARS[stars] | ({STRUCK} if is_struck else set()) | ({shifts[at]} if at in shifts else set())
            own = (atoms[at] or ()) if atoms else ()
            units.append(Unit(text[at:end], Kind.LIVE if kind == Kind.FRESH else kind, styles, is_linked, at, own))
        at = end
    if (stars or is_struck) and not atoms:
        raise Refused("A ** or * would be left without its partner. Give both ends of the emphasis, or neither.")
    return units
