"""Where old_string is in a reading, and what the lines around it are to become."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz import fuzz

from agent.compute.editing import quoting
from agent.compute.editing.markup import EMPHASIS
from agent.compute.editing.places import Places
from agent.compute.editing.records import Asked
from agent.errors import Refused
from agent.text.lines import counted, shortened

MOST_PLACES = 5000
_MARKS_TO_THE_END = re.compile(f"(?m)[{quoting.MARK}*]+$")


class Match(NamedTuple):
    start: int
    end: int
    new: str
    unseen: tuple[int, ...] = ()  # the characters that old_string leaves out, since they look like marks


class Passage(NamedTuple):
    """Whole lines."""

    start: int
    end: int
    new: str


def _not_found(reading: str, old: str) -> Refused:
    near = fuzz.partial_ratio_alignment(old[:60], reading, score_cutoff=75) if len(reading) < 1_000_000 else None
    hint = ""
    if near:
        hint = f" The nearest is: {reading[max(near.dest_start - 20, 0) : near.dest_start + min(len(old), 300) + 60]}"
    return Refused(
        f"old_string was not found. Copy it exactly from read_file, with any marks and without line numbers.{hint}"
    )


def _in_its_cell(reading: str, match: Match) -> Match:
    """A bar between two letters is text, and not the edge of a cell."""
    line = reading[reading.rfind("\n", 0, match.start) + 1 : match.start]
    if not line.lstrip().startswith("|") or "|" in reading[match.start : match.end] or "\n" in match.new:
        return match
    return match._replace(new=re.sub(r"(?<=[^\s\\])\|(?=\S)", r"\\|", match.new))


def _with_its_marks(reading: str, masked: str, match: Match) -> Match:
    """A comment or a change at the end of a line stays on that line when others are added after it."""
    tail = _MARKS_TO_THE_END.match(masked, match.end)
    last = reading[match.start : match.end].rpartition("\n")[2]
    if not (tail and last) or len(lines := match.new.split("\n")) < 2:
        return match
    own = max(range(len(lines)), key=lambda n: fuzz.ratio(last, lines[n]))
    lines[own] += reading[match.end : tail.end()]
    return match._replace(end=tail.end(), new="\n".join(lines))


def _brackets_pair_off(text: str) -> bool:
    depths = [0, *itertools.accumulate(1 if sign == "[" else -1 for sign in re.findall(r"[\[\]]", text))]
    return min(depths) == depths[-1] == 0


def _as_read(reading: str, masked: str, asked: Asked) -> Iterator[Match]:
    for start, end, new in quoting.places(reading, masked, asked.old, asked.new):
        unseen = [at for at in range(start, end) if masked[at] == quoting.MARK and not reading[at].isspace()]
        if unseen and re.search(r"[\[\]]", asked.old):
            stop = found if (found := reading.find("\n", end)) >= 0 else len(reading)
            line = reading[reading.rfind("\n", 0, start) + 1 : stop]
            if not (_brackets_pair_off(asked.old) and _brackets_pair_off(line)):
                raise Refused(
                    f"A bracket has no partner in “{shortened(reading[start:end])}”. Quote it with its marks."
                )
        inner = re.finditer(r"(?<=[^*])\*+(?=[^*])", "" if "*" in asked.old else reading[start:end])
        yield Match(start, end, new, (*unseen, *(start + stars.start() for stars in inner)))


def matches_in(reading: str, asked: Asked) -> list[Match]:
    """Each place that is old_string or reads as it. Raises Refused if there is none."""
    masked = quoting.accepted(reading)
    exact = (Match(*match.span(), asked.new) for match in quoting.apart(re.escape(asked.old), reading))
    found = [*itertools.islice(exact, MOST_PLACES + 1)]
    live = [match for match in found if masked[match.start : match.end].strip(quoting.MARK)]
    if not live or re.search(r"\w", asked.old):  # a sign by itself means that very sign
        others = [*itertools.islice(_as_read(reading, masked, asked), MOST_PLACES + 1)]
        if "*" not in asked.old and EMPHASIS.search(asked.new):  # the new stars must fit in with those around them
            found, others = others, found
            live = found
        taken = {at for match in live for at in range(match.start, match.end)}
        found += [match for match in others if taken.isdisjoint(range(match.start, match.end))]
    if not found:
        raise _not_found(reading, asked.old)
    if len(found) > MOST_PLACES:
        raise Refused(f"old_string occurs more than {MOST_PLACES:,} times, which is all that one edit can change.")
    return [_in_its_cell(reading, _with_its_marks(reading, masked, match)) for match in sorted(found)]


def chosen(places: Places, matches: list[Match], asked: Asked) -> list[Match]:
    """A quotation in a comment, or deleted text, does not count while the words are also in the document itself."""

    def is_misread(match: Match) -> bool:
        """The reading alone cannot tell the document's own brackets and stars from those of marks."""
        reading, unseen = places.reading, {*match.unseen}
        if asked.everywhere and reading[match.end - 1] == "[" and places.between(match.end - 1, match.end) == [None]:
            return True
        return bool(unseen) and any(
            atoms[0].is_deleted != (at in unseen)
            for at, atoms in enumerate(places.between(match.start, match.end), match.start)
            if atoms and not reading[at].isspace()
        )

    def is_live(match: Match) -> bool:
        own = (atom for atoms in places.between(match.start, match.end) for atom in atoms or ())
        return any(not atom.is_deleted for atom in own) or places.empty_cell(match.start, match.end) is not None

    matches = [match for match in matches if not is_misread(match)]
    if not matches:
        raise _not_found(places.reading, asked.old)
    live = [*filter(is_live, matches)] or matches
    if len(live) > 1 and not asked.everywhere:
        raise Refused(f"old_string occurs {len(live)} times. Include more of its surroundings, or set replace_all.")
    if len(live) > 1 and asked.old != asked.new:
        places.document.remarks.append(f"It changed {len(live):,} places.")
    if left := len(matches) - len(live):
        places.document.remarks.append(
            f"It left {counted(left, 'place')} where the words are in deleted text, a comment, a chart or another mark."
        )
    return live


def passages(reading: str, matches: list[Match]) -> Iterator[Passage]:
    waiting = matches[::-1]
    while waiting:
        start = at = reading.rfind("\n", 0, waiting[-1].start) + 1
        end, pieces = waiting[-1].start, list[str]()
        while waiting and waiting[-1].start <= end:
            match = waiting.pop()
            pieces += [reading[at : match.start], match.new]
            at = match.end
            end = found if (found := reading.find("\n", at)) >= 0 else len(reading)
        yield Passage(start, end, "".join(pieces) + reading[at:end])
