"""Where old_string is in a reading, and what the lines around it are to become."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from agent.compute.editing.places import Places
from agent.compute.editing.records import Asked
from agent.errors import Refused
from agent.text.lines import counted

MOST_PLACES = 5000
# Models write the plain character for each of these, even when they copy.
_PLAIN = str.maketrans("\t\u00a0\u2002\u2003\u2007\u2009\u202f‘’“”\u2011", "       ''\"\"-")


class Match(NamedTuple):
    start: int
    end: int
    new: str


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


def matches_in(reading: str, asked: Asked) -> list[Match]:
    """Raises Refused if there is none."""
    old, new = asked.old, asked.new
    if found := [Match(*match.span(), new) for match in re.finditer(re.escape(old), reading)]:
        return found
    kept = Indel.opcodes(old, new).as_matching_blocks()
    for match in re.finditer(re.escape(old.translate(_PLAIN)), reading.translate(_PLAIN)):
        chars = [*new]
        for block in kept:
            chars[block.b : block.b + block.size] = reading[match.start() + block.a :][: block.size]
        found.append(Match(*match.span(), "".join(chars)))
    if not found:
        raise _not_found(reading, old)
    return found


def chosen(places: Places, matches: list[Match], asked: Asked) -> list[Match]:
    """A quotation in a comment, or deleted text, does not count while the words are also in the document itself."""

    def is_live(match: Match) -> bool:
        own = (atom for atoms in places.between(match.start, match.end) for atom in atoms or ())
        return any(not atom.is_deleted for atom in own) or places.empty_cell(match.start, match.end) is not None

    if len(matches) > MOST_PLACES:
        raise Refused(f"old_string occurs {len(matches):,} times, and one edit can change {MOST_PLACES:,} places.")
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
