"""Which passages hold a word. Each engine keeps that in its own way, beside the table `passage_terms`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from agent.db.database import Transaction

THREAD_SHIFT = 32  # a passage's id is its thread's number, and then this many bits
UNSPOKEN = 1 << 31  # in a thread, files and tool results count from here: they are nobody's neighbours


class Words(Protocol):
    """The passages that one call adds or removes are all of one thread."""

    async def begin(self, tx: "Transaction", first: int) -> None:
        """A thread is about to get its first passage."""

    async def add(self, tx: "Transaction", terms: Mapping[int, str]) -> None: ...

    async def remove(self, tx: "Transaction", passages: Sequence[int]) -> None: ...

    async def holding(self, term: str, threads: Sequence[int]) -> str:
        """The ids, with commas between them, of the passages that hold a word with the same stem.

        `threads` are numbers, in order, of threads that have passages. Some ids may be of other threads.
        """
