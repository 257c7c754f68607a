"""Ranking by how rare each matched term is in what is searched, by what is said around it, and by meaning.

In a chat the answer often sits beside the message that names the topic, and a question often says who spoke or when.
Rarity is counted in the threads that are searched, so that no other can sway the order.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.db.words import THREAD_SHIFT, UNSPOKEN

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]

# The share of a term's weight that goes to the message so many places later. Weakest first.
_NEIGHBOURS = ((-2, 0.3), (2, 0.4), (-1, 0.4), (1, 0.6))
_OTHER_FORM = 0.5  # the share that a word gets if it is in another form than the query's
_SPEAKER_BOOST = 1.6
_REACH = 8  # messages on each side that count as the same conversation
_LONG, _USUAL = 60, 20  # terms
_MEANING = {0: 0.18, -1: 0.06, 1: 0.06, -2: 0.03}  # the weight of each message's likeness, by its distance
_ALIKE = 2.0  # standard deviations
_CANDIDATES = 300


class Weights(NamedTuple):
    """Beside a passage's own score by words, which is at most 1."""

    nearby: float
    speaker: float
    day: float
    length: float


BY_WORDS, WITH_MEANING = Weights(0.58, 0.39, 0.13, 0.11), Weights(0.8, 0.75, 0.26, 0.25)


class Matches(NamedTuple):
    """The places at which one query term is part of the text, the speaker's name or the date."""

    text: Ints
    speaker: Ints
    day: Ints
    other_form: Ints  # where the text holds it only in another form


class Layout:
    """A place in one array for each passage of some threads. Gaps keep threads from being each other's neighbours."""

    def __init__(self, extents: Mapping[int, tuple[int, int]]) -> None:
        """By a thread's number: how many ids its messages have taken, and how many its files and results."""
        numbers = np.array(sorted(extents), dtype=np.int64)
        self._firsts = ((numbers << THREAD_SHIFT)[:, None] + np.array([1, UNSPOKEN + 1])).ravel()
        self._counts = np.array([extents[number] for number in numbers.tolist()], dtype=np.int64).ravel()
        self._starts = np.cumsum(self._counts + _REACH) - self._counts
        self.total, self.size = int(self._counts.sum()), int(self._starts[-1] + self._counts[-1]) + _REACH
        edges = np.zeros(self.size, dtype=np.int8)
        edges[self._starts[::2]] += 1
        edges[self._starts[::2] + self._counts[::2]] -= 1
        self.is_spoken = np.cumsum(edges, dtype=np.int8).astype(bool)

    def find(self, ids: Ints) -> tuple[Ints, NDArray[np.bool_]]:
        """The places of those that are here, and which those are."""
        part = np.searchsorted(self._firsts, ids, side="right") - 1
        offset = ids - self._firsts[part]
        is_here = (offset >= 0) & (offset < self._counts[part])
        return (self._starts[part] + offset)[is_here], is_here

    def places(self, listed: str) -> Ints:
        return self.find(np.fromstring(listed, dtype=np.int64, sep=","))[0]

    def ids(self, places: Ints) -> list[int]:
        part = np.searchsorted(self._starts, places, side="right") - 1
        return list(map(int, self._firsts[part] + places - self._starts[part]))


class Candidate(NamedTuple):
    words: float
    rest: float
    per_length: float
    is_spoken: bool

    def score(self, length: int) -> float:
        """A message that says more is likelier to hold an answer, but a long passage holds many terms by chance."""
        said = min(length, _LONG) if self.is_spoken else _USUAL
        by_chance = 1 + 0.15 * math.log(max(length / _LONG, 1))
        return self.words / by_chance + self.rest + self.per_length * math.log(1 + said)


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _by_words(layout: Layout, matches: Sequence[Matches]) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Each passage's score, how rare the parts of its date that match are, and whether its speaker is named."""
    scores, days = np.zeros((2, layout.size), dtype=np.float32)
    is_named = np.zeros(layout.size, dtype=bool)
    for match in matches:
        shares = np.zeros_like(scores)
        for places, weight in ((match.other_form, _OTHER_FORM), (match.text, 1)):
            said = places[layout.is_spoken[places]]
            for distance, share in () if len(match.speaker) else _NEIGHBOURS:
                shares[said + distance] = np.maximum(shares[said + distance], share * weight)
            shares[places] = np.maximum(shares[places], weight)
        is_held = np.zeros_like(is_named)
        is_held[match.text] = is_held[match.other_form] = True
        shares *= layout.is_spoken | is_held
        scores += shares * _rarity(int(is_held.sum()) + len(match.speaker), layout.total)
        days[match.day] += _rarity(len(match.day), layout.total)
        is_named[match.speaker] = True
    scores += days
    scores[is_named] = scores[is_named] * _SPEAKER_BOOST + 0.01
    return scores / (scores.max() or 1), days, is_named


def candidates(layout: Layout, matches: Sequence[Matches], likeness: Floats | None, limit: int) -> dict[int, Candidate]:
    """By id. `likeness` is each passage's to the query, in standard deviations, and 0 where it is not known."""
    weights = BY_WORDS if likeness is None else WITH_MEANING
    scores, days, is_named = _by_words(layout, matches)
    nearby = scores.copy()
    for distance in range(-_REACH, _REACH + 1):
        np.maximum(nearby, np.roll(scores, distance), out=nearby, where=layout.is_spoken)
    words = scores + weights.nearby * nearby
    rest = weights.speaker * is_named + weights.day * days
    held = np.zeros(layout.size, dtype=np.int8)
    for match in matches:
        held[match.text] += 1
        held[match.other_form] += 1
    # If some passage holds the whole query, those that hold none of it would only be noise.
    is_whole = held.max() == len(matches)
    is_wanted = (held > 0) | is_named if is_whole else scores > 0
    if likeness is not None:
        for distance, weight in _MEANING.items():
            rest += weight * (
                np.where(layout.is_spoken, np.roll(likeness, -distance), likeness) if distance else likeness
            )
        is_wanted |= likeness > (_ALIKE if is_whole else 0)
    places = np.flatnonzero(is_wanted)
    if len(places) > (most := limit + _CANDIDATES):
        places = places[np.argpartition((words + rest)[places], -most)[-most:]]
    columns = zip(words[places].tolist(), rest[places].tolist(), layout.is_spoken[places].tolist(), strict=True)
    found = (Candidate(by_words, others, weights.length, is_spoken) for by_words, others, is_spoken in columns)
    return dict(zip(layout.ids(places), found, strict=True))
