"""The part of a passage that is shown for a hit."""

import bisect
import itertools
from collections.abc import Sequence

import regex

from agent.store.search.terms import fold


def _place_of(word: str, folded: str) -> int:
    """Where it first stands alone, or else is a part of a word. -1 if it is not there."""
    at = folded.find(word)
    alone = regex.search(rf"(?<![^\W_]){regex.escape(word)}(?![^\W_])", folded, pos=at) if at >= 0 else None
    return int(alone.start()) if alone else at


def _unfolded(text: str, at: int) -> int:
    """The place in `text` of one in its folded form, which lacks vowel points and may have two letters for one."""
    pieces = regex.findall(r"\S{1,20}\p{M}*\s*|\s+", text)
    before = bisect.bisect_right([*itertools.accumulate(len(fold(piece)) for piece in pieces)], at)
    return sum(map(len, pieces[:before]))


def excerpt(text: str, terms: Sequence[str], forms: Sequence[str] = (), width: int = 300) -> str:
    """The stretch of `text` that holds the most terms, or the `forms` of them that were found in it, on one line."""
    start = 0
    if len(text) > width and terms:
        folded = fold(text)
        stems = [term[: max(4, len(term) - 3)] for term in terms]

        def worth(at: int) -> tuple[int, int]:
            shown = folded[max(0, at - width // 4) :][:width]
            whole = set(regex.findall(r"[^\W_]+", shown)) & {*terms, *forms}
            return len(whole) + sum(word in shown for word in stems), sum(word in shown for word in terms)

        places = [at for word in (*terms, *forms, *stems) if (at := _place_of(word, folded)) >= 0]
        best = max(places, key=worth, default=0)
        start = max(0, (best if text.isascii() else _unfolded(text, best)) - width // 4)
    words = " ".join(text[start : start + width].split())
    return ("…" if start else "") + words + ("…" if start + width < len(text) else "")
