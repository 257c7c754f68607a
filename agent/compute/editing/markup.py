"""A line of a reading, as the document's own characters and the marks around them."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from agent.compute.editing.records import BOLD, DOWN, HIDDEN, ITALIC, NOTE, STRUCK, UP, Atom
from agent.documents import marks
from agent.errors import Refused

OWN = "\0"  # stands for each of the document's own characters, where only the marks are wanted
_WRAPPING = "|".join([marks.INSERTED, marks.DELETED, marks.HIDDEN, "Placeholder", "Header", "Footer"])
OPENING = rf"\[(?:{_WRAPPING})(?:(?: by | of |,| \()[^\0\]]*?)?: "
_COMMENT = r" ?\[Comment(?=[ ,:])(?:[^“\[\]\0]*“[^\0]{0,80}?”(?=[:,] ))?(?:[^\[\]\0]|\[[^\[\]\0]*\])*\]"
ASIDE = rf"(?:{_COMMENT}| ?\[Word shows instead: [^\[\]\0]*\])"
_SILENT = re.compile(rf"{ASIDE}|{OPENING}|\[[A-Z][^\[\]]*\]|\$.*\$")
POWER = re.compile(r"\([^()]+\)|[+−-]?\w+")
# Stars in brackets, as in [***], and between digits are text.
EMPHASIS = re.compile(
    r"(?<![\d*])(\*\*\*|\*\*|~~)(?=[^\s*)\]]).+?(?<=[^\s*(\[])\1(?!\*)"
    r"|(?<![\w*])(\*)(?=[^\s*)\]])[^*\n]+(?<=[^\s(\[])\*(?![\w*])"
)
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
    rf"(?P<ASIDE>{ASIDE}|[\\¶])|(?P<FIXED>(?!{OPENING})\[[^\[\]\0]+\](?!\()|\$[^\0]*\$)"
    r"|(?P<OPEN>\[[A-Z][^\[\]\0]*?: )"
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
    found = re.search(rf"{OPENING}(\s*[*~]*)$", text)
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
    for at in without_an_address(text, kinds):
        kinds[at] = Kind.FIXED
    return kinds


def worded_marks(text: str, atoms: Sequence[Sequence[Atom] | None]) -> list[tuple[int, int]]:
    """Where the comments and the openings of marks are, without the spaces around them."""
    found = (mark for mark in _MARKS.finditer(only_marks(text, atoms)) if mark["ASIDE"] or mark["OPEN"])
    return [(mark.start() + mark[0].startswith(" "), mark.end() - mark[0].endswith(" ")) for mark in found]


def without_an_address(text: str, kinds: Sequence[Kind]) -> list[int]:
    """The brackets that seem to open a link, and do not."""
    links = list[int]()
    for at, kind in enumerate(kinds):
        if kind == Kind.LINK:
            links.append(at)
        elif kind == Kind.ADDRESS and text[at] == "]" and links:
            links.pop()
    return links


def _shifts(text: str, kinds: list[Kind]) -> dict[int, str]:
    """By the places of the raised and lowered characters. Their signs become asides."""
    found = dict[int, str]()
    for at in range(len(text)):
        if kinds[at] != Kind.SHIFT:
            continue
        end = next((n for n in range(at, len(text)) if kinds[n] == Kind.SHIFT and text[n] == ")"), None)
        power = POWER.match(text, at + 1)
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
    stars, is_struck, is_linked, at, hiding = 0, False, False, 0, list[bool]()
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
        elif kind == Kind.OPEN and text[at] == "[":
            hiding.append(text.startswith("[Hidden", at))
        elif kind == Kind.CLOSE:
            del hiding[-1:]
        elif kind not in (Kind.DEAD, Kind.ASIDE, Kind.OPEN):
            is_linked = kind == Kind.LINK or (is_linked and kind != Kind.ADDRESS)
            others = (STRUCK * is_struck, HIDDEN * any(hiding), shifts.get(at, ""))
            styles = _STARS[stars].union(filter(None, others))
            own = (atoms[at] or ()) if atoms else ()
            units.append(Unit(text[at:end], Kind.LIVE if kind == Kind.FRESH else kind, styles, is_linked, at, own))
        at = end
    if (stars or is_struck) and not atoms:
        raise Refused("A ** or * would be left without its partner. Give both ends of the emphasis, or neither.")
    return units
