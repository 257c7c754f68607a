"""Ranking by how rare each matched term is in this thread, with some credit for its neighbours.

In a chat the answer often sits beside the message that names the topic, and a question often says
who spoke or when. Rarity is counted in the thread alone, so other threads cannot sway the order.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

# The share of a term's weight that goes to the message so many places later. Weakest first.
_NEIGHBOURS = ((-2, 0.3), (2, 0.4), (-1, 0.4), (1, 0.6))
_SPEAKER_BOOST = 1.6
_COMMON = 1000  # a term in more passages than this says nothing about their neighbours
_LONG = 60  # terms


@dataclass(frozen=True)
class Matches:
    """The passages in which one query term is part of the text, the speaker's name or the date."""

    text: list[int]
    speaker: list[int]
    day: list[int]


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _neighbours(holding: list[int], spoken: range) -> dict[int, float]:
    said = [passage for passage in holding if passage in spoken]
    shares = {passage + distance: share for distance, share in _NEIGHBOURS for passage in said}
    return {passage: shares[passage] for passage in shares.keys() - holding if passage in spoken}


def candidates(matches: Sequence[Matches], total: int, spoken: range, limit: int) -> dict[int, float]:
    scores: defaultdict[int, float] = defaultdict(float)
    for match in sorted(matches, key=lambda match: -len(match.text)):
        weight = _rarity(len(match.text) + len(match.speaker), total)
        if scores:
            for passage in match.text:
                scores[passage] += weight
        else:  # the commonest term is most of the work, and needs no adding up
            scores.update(dict.fromkeys(match.text, weight))
        if len(match.text) <= _COMMON and not match.speaker:
            for passage, share in _neighbours(match.text, spoken).items():
                scores[passage] += weight * share
        weight = _rarity(len(match.day), total)
        for passage in match.day:
            scores[passage] += weight
    for passage in {passage for match in matches for passage in match.speaker}:
        scores[passage] = scores[passage] * _SPEAKER_BOOST + 0.01
    if set(matches[0].text).intersection(*(match.text for match in matches[1:])):
        # Some passage holds the whole query, so those that hold none of it would only be noise.
        for passage in set(scores).difference(*(match.text for match in matches), *(m.speaker for m in matches)):
            del scores[passage]
    best = heapq.nlargest(limit * 3 + 50, zip(scores.values(), scores, strict=True))
    return {passage: score for score, passage in best}


def for_length(score: float, length: int) -> float:
    """A long passage holds many terms by chance."""
    return score / (1 + 0.15 * math.log(max(length / _LONG, 1)))
