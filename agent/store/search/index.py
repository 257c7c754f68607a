"""The inverted index. The database finds which passages hold a term; `ranking` orders them.

A passage's id is its thread's number and then a counter. A thread is thus one range of ids, which a
query cannot leave, and messages that follow each other have ids that follow each other.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from agent.db.database import Database, Reader, Transaction, parameters
from agent.store.search import ranking
from agent.store.search.terms import DAY, SPEAKER

_THREAD_SHIFT = 32
_UNSPOKEN = 1 << 31  # files and tool results count from here: they are nobody's neighbours
_MESSAGE, _FILE = "message:", "file:"

ThreadNumber = Callable[[Reader, str], Awaitable[int]]  # a number that no other thread has or will have


@dataclass(frozen=True)
class Passage:
    path: str | None  # None for an entry of the transcript
    position: int  # the entry's number, or where in the file's text the passage starts


def _last_id_from(start: str) -> str:
    return f"(SELECT COALESCE(MAX(id), {start}) FROM passages WHERE id > {start} AND id < {start} + {_UNSPOKEN})"


class Index:
    def __init__(self, database: Database, thread_number: ThreadNumber) -> None:
        self._database = database
        self._thread_number = thread_number

    async def put_message(self, tx: Transaction, thread: str, number: int, terms: list[str], *, spoken: bool) -> None:
        source = f"{_MESSAGE}{number}"
        old = await self._drop(tx, thread, source)
        first = old[0] if old else await self._next_id(tx, thread, spoken=spoken)
        await self._insert(tx, thread, source, first, [(number, terms)])

    async def put_file(
        self, tx: Transaction, thread: str, path: str, passages: Sequence[tuple[int, list[str]]]
    ) -> None:
        await self._drop(tx, thread, _FILE + path)
        if passages:
            first = await self._next_id(tx, thread, spoken=False)
            await self._insert(tx, thread, _FILE + path, first, passages)

    async def drop_message(self, tx: Transaction, thread: str, number: int) -> None:
        """No other entry holds its words: neighbours are credited when a query runs."""
        await self._drop(tx, thread, f"{_MESSAGE}{number}")

    async def drop_thread(self, tx: Transaction, thread: str) -> None:
        await tx.rows("DELETE FROM passage_terms WHERE rowid IN (SELECT id FROM passages WHERE thread = ?)", thread)
        await tx.rows("DELETE FROM passages WHERE thread = ?", thread)

    async def _drop(self, tx: Transaction, thread: str, source: str) -> list[int]:
        rows = await tx.rows("DELETE FROM passages WHERE thread = ? AND source = ? RETURNING id", thread, source)
        if rows:
            await tx.many("DELETE FROM passage_terms WHERE rowid = ?", [(row["id"],) for row in rows])
        return [row["id"] for row in rows]

    async def _insert(
        self, tx: Transaction, thread: str, source: str, first: int, passages: Sequence[tuple[int, list[str]]]
    ) -> None:
        await tx.many(
            "INSERT INTO passages (id, thread, source, position, length) VALUES (?, ?, ?, ?, ?)",
            [(first + i, thread, source, position, len(terms)) for i, (position, terms) in enumerate(passages)],
        )
        await tx.many(
            "INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)",
            [(first + i, " ".join(terms)) for i, (_, terms) in enumerate(passages)],
        )

    async def _next_id(self, tx: Transaction, thread: str, *, spoken: bool) -> int:
        if (extent := await self._extent(tx, thread)) is None:
            base = await self._thread_number(tx, thread) << _THREAD_SHIFT
            extent = (base, base, base + _UNSPOKEN)
        _, last_spoken, last_other = extent
        return (last_spoken if spoken else last_other) + 1

    async def _extent(self, reader: Reader, thread: str) -> tuple[int, int, int] | None:
        """Where the thread's ids begin, and the last one in use in each half. None if it has no passage."""
        rows = await reader.rows(
            f"SELECT base, {_last_id_from('base')} AS spoken, {_last_id_from(f'base + {_UNSPOKEN}')} AS other FROM "
            f"(SELECT (id >> {_THREAD_SHIFT}) << {_THREAD_SHIFT} AS base "
            "FROM passages WHERE thread = ? LIMIT 1) AS one",
            thread,
        )
        return (rows[0]["base"], rows[0]["spoken"], rows[0]["other"]) if rows else None

    async def find(self, thread: str, terms: Sequence[str], limit: int) -> list[Passage]:
        if (extent := await self._extent(self._database, thread)) is None:
            return []
        base, last_spoken, last_other = extent
        matches = [
            ranking.Matches(
                text=await self._database.holding(term, base, last_other),
                speaker=await self._database.holding(SPEAKER + term, base, last_spoken),
                day=await self._database.holding(DAY + term, base, last_spoken),
            )
            for term in terms
        ]
        total = (last_spoken - base) + (last_other - base - _UNSPOKEN)
        scores = ranking.candidates(matches, total, range(base + 1, last_spoken + 1), limit)
        rows = await self._database.rows(
            f"SELECT id, source, position, length FROM passages WHERE id IN ({parameters(list(scores))})", *scores
        )
        rows.sort(key=lambda row: (ranking.for_length(scores[row["id"]], row["length"]), row["id"]), reverse=True)
        return [
            Passage(row["source"][len(_FILE) :] if row["source"].startswith(_FILE) else None, row["position"])
            for row in rows[:limit]
        ]
