"""Which passages hold a word. Each engine keeps that in its own way, beside the table `passage_terms`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from agent.db.database import Transaction

THREAD_SHIFT = 32  # a passage's id is its thread's number, and then this many bits


class Words(Protocol):
    """The passages of one call are all of one thread."""

    async def begin(self, tx: "Transaction", first: int) -> None:
        """A thread is about to get its first passage."""

    async def add(self, tx: "Transaction", terms: Mapping[int, str]) -> None: ...

    async def remove(self, tx: "Transaction", passages: Sequence[int]) -> None: ...

    async def holding(self, term: str, first: int, last: int) -> list[int]:
        """The passages between these ids that hold a word with the same stem."""
