"""Which characters of a line's new wording are marks. It inherits that from the old wherever it repeats it."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel

from agent.compute.editing.markup import ASIDE, EMPHASIS, OPENING, POWER, Kind, without_an_address
from agent.documents import marks
from agent.errors import Refused
from agent.text.lines import shortened

_THING = r"\[(?:\^\d+|(?:Image|Link|merged|Chart|Left out|Watermark): [^\[\]\0]*|merged|Slide \d+[^\[\]\0]*)\]"
_ADDRESS = r"\]\((?:[a-z]+:|www\.)[^\s\[\]]*\)"
_TOKEN = re.compile(rf"{ASIDE}|{OPENING}|{_THING}|{_ADDRESS}|[^\W_]+|.", re.DOTALL)
_NOT_WORDS = re.compile(rf"{ASIDE}|{OPENING}|{_THING}|{_ADDRESS}")
_TYPED = (Kind.LIVE, Kind.FRESH)


def not_words(mark: str) -> Refused:
    return Refused(
        f"{shortened(mark)} is one of the reading's marks, and cannot be added, moved or changed. Write only the "
        "words that are wanted: an address as plain text, and a comment in comment."
    )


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
    deletions = [*_deletions(old, kinds)]
    for start, end in deletions:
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
            is_bare = not any(start <= source < end for start, end in deletions)
            found[at] = Kind.DEAD if is_untouched and is_bare else Kind.FRESH
    return found


def _closers(text: str, kinds: Sequence[Kind]) -> set[int] | None:
    """The brackets that end marks, going by their nesting. None if they do not pair off."""
    opened, found = list[Kind](), set[int]()
    for at, (char, kind) in enumerate(zip(text, kinds, strict=True)):
        if char == "[" and kind in (*_TYPED, Kind.OPEN):
            opened.append(kind)
        elif char == "]" and kind in (*_TYPED, Kind.CLOSE):
            if not opened:
                return None
            if opened.pop() == Kind.OPEN:
                found.add(at)
    return None if opened else found


def _settle_brackets(old: str, before: Sequence[Kind], new: str, kinds: list[Kind]) -> None:
    """One bracket is like another, so the comparison may have taken the text's own for a mark's."""
    for at in without_an_address(new, kinds):
        kinds[at] = Kind.FRESH
    is_nested = _closers(old, before) == {at for at, kind in enumerate(before) if kind == Kind.CLOSE}
    ends = [at for at, char in enumerate(new) if char == "]" and kinds[at] in (*_TYPED, Kind.CLOSE)]
    if is_nested and (closers := _closers(new, kinds)) is not None:
        for at in ends:
            kinds[at] = Kind.CLOSE if at in closers else Kind.FRESH
        return
    opened = sum(kind == Kind.OPEN and char == "[" for char, kind in zip(new, kinds, strict=True))
    closed = kinds.count(Kind.CLOSE)
    is_typed = any(char in "[]" and kind == Kind.FRESH for char, kind in zip(new, kinds, strict=True))
    if opened != closed and (is_typed or (opened > closed and len(ends) > closed)):
        raise Refused(
            "It is unclear which ] ends a mark. Give each mark whole, or only words from inside or outside it."
        )


def kinds_after(old: str, kinds: Sequence[Kind], new: str, *, is_in_a_cell: bool) -> list[Kind]:
    """Raises Refused if the new line has marks of its own."""
    found = _inherited(old, kinds, new)
    for mark in _NOT_WORDS.finditer(new):
        is_an_insertion = mark[0].startswith(f"[{marks.INSERTED}") and new.count(mark[0]) <= old.count(mark[0])
        if is_an_insertion and found[mark.start()] == Kind.FRESH:  # words have moved past its opening
            found[slice(*mark.span())] = [Kind.OPEN] * len(mark[0])
        if found[mark.start()] == Kind.FRESH and Kind.FRESH in found[mark.start() + 1 : mark.end()]:
            raise not_words(mark[0])
    _settle_brackets(old, kinds, new, found)
    for star in re.finditer(r"(?<!\S)\*+(?!\S)", new):
        found[star.start() : star.end()] = [Kind.FRESH if k == Kind.FENCE else k for k in found[slice(*star.span())]]
    for span in EMPHASIS.finditer(new):
        size = len(span[1] or span[2])
        ends = [*range(span.start(), span.start() + size), *range(span.end() - size, span.end())]
        if all(found[at] in (Kind.FRESH, Kind.FENCE) for at in ends):
            for at in ends:
                found[at] = Kind.FENCE
    for power in re.finditer(rf"(?<=[\w)])\^(?=(?>{POWER.pattern})(?![.,]\d))", new):
        if found[power.start()] == Kind.FRESH:
            found[power.start()] = Kind.SHIFT
    for escape in re.finditer(r"\\\|", new) if is_in_a_cell else ():
        if found[escape.start()] == Kind.FRESH:
            found[escape.start()] = Kind.ASIDE
    return found
