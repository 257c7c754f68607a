"""How passages are numbered in the table `passage_terms`, and in each engine's index of their words."""

from collections.abc import Sequence
from typing import Protocol

THREAD_SHIFT = 32  # a passage's id is its thread's number, and then this many bits
UNSPOKEN = 1 << 31  # in a thread, files and tool results count from here: they are nobody's neighbours


class Beginnings(Protocol):
    """Each engine's index also finds words by how they begin."""

    async def beginning(self, starts: Sequence[str], without: str, threads: Sequence[int]) -> dict[int, str]:
        """By id, the terms of the passages that hold a word which begins with one of `starts`.

        Those that `holding` gives for `without` are left out. `threads` are as for `holding`.
        """
