"""The steps that turn one line into another, word by word, as a lawyer would mark it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel

from agent.compute.editing.markup import Kind, Unit
from agent.compute.editing.records import DOWN, UP, Atom, Replace, Words
from agent.errors import Refused
from agent.text.lines import shortened

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_ACCENTS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u200c\u200d\ufe0f"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_ACCENTS}])"
_WORD = re.compile(rf"{_LETTER}+(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTER}+)*|\S[{_ACCENTS}]*")
_SPACES = re.compile(r"\s+")
_EDGES = (Kind.LINK, Kind.ADDRESS)

Span = tuple[int, int]


def _flat(units: Sequence[Unit]) -> str:
    """A character for each."""
    return "".join(u.text if len(u.text) == 1 and (u.kind == Kind.LIVE or u.text.isspace()) else "\0" for u in units)


def _gaps(old: Sequence[Unit], new: Sequence[Unit]) -> Iterator[tuple[Span, Span]]:
    """What lies between the words that stay."""
    numbers = dict[object, int]()
    spans = [[word.span() for word in _WORD.finditer(_flat(side))] for side in (old, new)]
    keys = [
        [numbers.setdefault(tuple((u.text, u.styles, u.is_linked) for u in side[a:b]), len(numbers)) for a, b in words]
        for side, words in zip((old, new), spans, strict=True)
    ]
    a = c = 0
    for block in Indel.opcodes(*keys).as_matching_blocks():
        for n in range(block.size):
            before, after = spans[0][block.a + n], spans[1][block.b + n]
            yield (a, before[0]), (c, after[0])
            a, c = before[1], after[1]
    yield (a, len(old)), (c, len(new))


def _is_a_divider(unit: Unit) -> bool:
    """It shows as a space, and is a tab, a break, a space that does not break, or a paragraph's end."""
    return unit.text.isspace() and (not unit.atoms or any(atom.char != " " for atom in unit.atoms))


def _hunks(old: Sequence[Unit], new: Sequence[Unit], named: Sequence[Span]) -> Iterator[tuple[Span, Span]]:
    """`named` is where old_string was, which decides on which side of a tab a new word goes."""
    before, after = _flat(old), _flat(new)
    for (a, b), (c, d) in _gaps(old, new):
        if before[a:b] == after[c:d] and not before[a:b].strip():
            continue
        leans_left = b < len(old) and not any(start <= old[b].at < end for start, end in named)
        for at_the_end in (True, False) if leans_left and _flat(old[a:b]).isspace() else (False, True):
            while a < b and c < d:
                one, other = (before[b - 1], after[d - 1]) if at_the_end else (before[a], after[c])
                if one != other or not one.isspace():
                    break
                a, b, c, d = (a, b - 1, c, d - 1) if at_the_end else (a + 1, b, c + 1, d)
        ours, theirs = [*_SPACES.finditer(before, a, b)], [*_SPACES.finditer(after, c, d)]
        if [space[0] for space in ours] == [space[0] for space in theirs]:
            for kept, again in zip(ours, theirs, strict=True):
                if any(map(_is_a_divider, old[kept.start() : kept.end()])):
                    yield (a, kept.start()), (c, again.start())
                    a, c = kept.end(), again.end()
        yield (a, b), (c, d)


def fixed(units: Sequence[Unit]) -> Refused:
    words = shortened(" ".join(unit.text for unit in units))
    if not words:
        return Refused("That joins two paragraphs that the reading shows on one line. Change the words of each apart.")
    return Refused(
        f"“{words}” is not plain text in the document, but something like a picture, an equation, a tick box, a "
        "link's address or a mark of the reading, so it cannot be changed. Keep it, and change the words around it."
    )


def removed_by(units: Sequence[Unit]) -> tuple[Atom, ...]:
    """Raises Refused unless they can all be removed."""
    if stuck := [unit for unit in units if unit.kind == Kind.FIXED]:
        raise fixed(stuck)
    return tuple(atom for unit in units for atom in unit.atoms)


def written(new: Sequence[Unit], near: Sequence[Unit], replaced: Sequence[Unit] = ()) -> tuple[Words, ...]:
    """Each character is like the one that it replaces, or else like the first of `near` that shows its styles."""
    if stuck := [unit for unit in new if unit.kind != Kind.LIVE]:
        raise fixed(stuck)
    replaced, near = ([u for u in units if u.atoms and u.kind == Kind.LIVE] for units in (replaced, near))
    same = dict[int, Unit]()
    for places in (range(min(len(new), len(replaced))), range(-1, -min(len(new), len(replaced)) - 1, -1)):
        for n in itertools.takewhile(
            lambda n: (new[n].text, new[n].styles) == (replaced[n].text, replaced[n].styles), places
        ):
            same.setdefault(n % len(new), replaced[n])
    changed = [unit for unit in replaced if not unit.text.isspace() and unit not in same.values()]
    likes, found = dict[frozenset[str], Words](), list[Words]()
    for n, unit in enumerate(new):
        if unit.styles not in likes:
            choices = [*changed, *replaced, *near]
            choices = [u for u in choices if not u.text.isspace()] or choices  # a space does not show its styles
            like = next((u for u in choices if u.styles == unit.styles), choices[0] if choices else None)
            off = like.styles - unit.styles if like else frozenset()
            if like and like.atoms[0].is_shifted and like not in changed:
                off |= {UP, DOWN} - unit.styles
            likes[unit.styles] = Words("", like and like.atoms[0], unit.styles - (like.styles if like else set()), off)
        words = Words("", same[n].atoms[0]) if n in same else likes[unit.styles]
        if found and found[-1][2:] == words[2:] and _node(found[-1]) is _node(words):
            found[-1] = found[-1]._replace(text=found[-1].text + unit.text)
        else:
            found.append(words._replace(text=unit.text))
    return tuple(found)


def _node(words: Words) -> object:
    return words.like.node if words.like else None


def plain_first(units: Sequence[Unit]) -> list[Unit]:
    return sorted((u for u in units if u.atoms), key=lambda u: (u.atoms[0].holder is not None, u.atoms[0].is_shifted))


def _nearest(units: Sequence[Unit]) -> Unit | None:
    """The first, past the edge of a link, unless that is nothing that text can be put beside."""
    first = next((unit for unit in units if unit.kind not in _EDGES), None)
    return first if first and first.atoms else None


def _step(old: Sequence[Unit], a: int, b: int, new: Sequence[Unit], spare: Atom | None) -> Replace:
    gone, left, right = removed_by(old[a:b]), _nearest(old[max(a - 3, 0) : a][::-1]), _nearest(old[b : b + 3])
    if len({atom.paragraph for atom in gone}) > 1:
        raise fixed([])
    is_linked = bool(new) and new[0].is_linked
    sides = [unit for unit in (left, right) if unit and (unit.is_linked or not is_linked)]
    around = plain_first([u for u in (*old[max(a - 80, 0) : a][::-1], *old[b : b + 80]) if u.is_linked == is_linked])
    near = [*plain_first([unit for unit in sides if unit.is_linked == is_linked]), *around, *sides]
    added = written(new, near, [unit for unit in old[a:b] if unit.is_linked == is_linked])
    if gone:
        is_held = gone[0].holder is gone[-1].holder and not any(unit.kind in _EDGES for unit in old[a:b])
        return Replace(gone[-1], gone, added, is_inside=is_linked or is_held)
    if len(sides) == 2 and sides[0].atoms[-1].paragraph is not sides[1].atoms[0].paragraph and new[-1].text.isspace():
        del sides[0]
    if not sides and (spare is None or old):
        raise Refused("New words cannot be put exactly there. Put them next to a word of the document.")
    if not sides and spare:
        return Replace(spare, (), tuple(words._replace(like=spare) for words in added))
    is_held = len(sides) == 2 and sides[0].atoms[-1].holder is sides[1].atoms[0].holder
    at = sides[0].atoms[-1] if sides[0] is left else sides[0].atoms[0]
    return Replace(at, (), added, is_after=sides[0] is left, is_inside=is_linked or is_held)


def steps(old: Sequence[Unit], new: Sequence[Unit], named: Sequence[Span], spare: Atom | None) -> Iterator[Replace]:
    """`spare` is where words go in a line that has none. Raises Refused."""
    for (a, b), (c, d) in _hunks(old, new, named):
        if a < b or c < d:
            yield _step(old, a, b, new[c:d], spare)
