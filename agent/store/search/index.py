"""The inverted index. The database finds which passages hold a term; `ranking` orders them.

A passage's id is its thread's number and then a counter. A thread is thus one range of ids,
and messages that follow each other have ids that follow each other.

A large file gets a row in `unindexed`. It is indexed after the turn, or else before the next search, and in
steps, so that other writers get their turn.
"""

import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from agent.db.database import Database, Reader, Transaction, in_steps, insert, parameters
from agent.db.words import THREAD_SHIFT, UNSPOKEN
from agent.errors import NoRoom
from agent.store import spaces
from agent.store.content import Passages
from agent.store.search import vectors

T = TypeVar("T")

_LOT = 500
STEP = 32  # passages that one transaction adds or drops
_MESSAGE, _FILE = "message:", "file:"
EMBEDDED_CHARS = 200_000  # of each file

ThreadNumber = Callable[[Transaction, str], Awaitable[int]]  # a number that no other space has or will have


@dataclass(frozen=True)
class Passage:
    id: int
    thread: str
    length: int  # in terms
    path: str | None  # None for an entry of the transcript
    position: int  # the entry's number, or where in the file's text the passage starts


def lots(values: Sequence[T]) -> list[Sequence[T]]:
    """Each few enough to be the parameters of one statement."""
    return [values[start : start + _LOT] for start in range(0, len(values), _LOT)]


def _last_id_from(start: str) -> str:
    return f"(SELECT COALESCE(MAX(id), {start}) FROM passages WHERE id > {start} AND id < {start} + {UNSPOKEN})"


class Index:
    def __init__(self, database: Database, thread_number: ThreadNumber) -> None:
        self._database = database
        self._thread_number = thread_number
        self.on_added: Callable[[int], None] = lambda number: None  # is told the thread's, before the commit

    async def put_message(self, tx: Transaction, thread: str, number: int, terms: list[str], *, spoken: bool) -> None:
        source = f"{_MESSAGE}{number}"
        old = await self._drop(tx, thread, source)
        first = old[0] if old else await self._next_id(tx, thread, spoken=spoken)
        await self._insert(tx, thread, source, first, [(number, " ".join(terms))])

    async def put_file(self, tx: Transaction, thread: str, path: str, version: int, passages: Passages | None) -> None:
        """`passages` is None for a large file."""
        if spaces.is_shared(thread):  # it is listed by its number, also while it has no passage
            await self._thread_number(tx, thread)
        await tx.rows("DELETE FROM unindexed WHERE thread = ? AND path = ?", thread, path)
        if passages is None or len(await self._drop(tx, thread, _FILE + path)) == STEP:
            await insert(tx, "unindexed", {"thread": thread, "path": path, "version": version})
        else:
            await self._add_to_file(tx, thread, path, passages)

    async def put_off(self, tx: Transaction, thread: str, versions: Mapping[str, int]) -> None:
        """These files are now at these versions, or gone at 0. Their old passages match nothing until they go."""
        for some in lots([*versions]):
            await tx.rows(
                f"INSERT INTO unindexed (thread, path, version) VALUES {', '.join(['(?, ?, ?)'] * len(some))} "
                "ON CONFLICT (thread, path) DO UPDATE SET version = excluded.version, added = NULL",
                *(value for path in some for value in (thread, path, versions[path])),
            )

    async def is_outdated(self, thread: str, path: str) -> bool:
        """Whether its passages are those of a version that it is no longer at."""
        query = "SELECT 1 FROM unindexed WHERE thread = ? AND path = ? AND added IS NULL"
        return bool(await self._database.rows(query, thread, path))

    async def _add_to_file(self, tx: Transaction, thread: str, path: str, passages: Passages) -> None:
        if passages:
            await self._insert(tx, thread, _FILE + path, await self._next_id(tx, thread, spoken=False), passages)

    async def unfinished(self, thread: str) -> dict[str, int]:
        """The version of each file that is not wholly indexed."""
        rows = await self._database.rows("SELECT path, version FROM unindexed WHERE thread = ?", thread)
        return {row["path"]: row["version"] for row in rows}

    async def behind(self, keys: Sequence[str]) -> list[str]:
        """Those of these spaces that have an unfinished file."""
        query = f"SELECT DISTINCT thread FROM unindexed WHERE thread IN ({parameters(keys)})"
        return [row["thread"] for row in await self._database.rows(query, *keys)]

    async def finish_file(self, thread: str, path: str, version: int, passages: Passages) -> None:
        """First the old passages go, while `added` is NULL. Any number of callers may share the work."""
        of_this, values = "WHERE thread = ? AND path = ? AND version = ?", (thread, path, version)

        async def step(tx: Transaction) -> bool:
            if not (rows := await tx.rows(f"SELECT added FROM unindexed {of_this}", *values)):
                return False
            if (added := rows[0]["added"]) is None:
                if len(await self._drop(tx, thread, _FILE + path)) == STEP:
                    return True
                added = 0
            await self._add_to_file(tx, thread, path, passages[added : added + STEP])
            if added + STEP >= len(passages):
                await tx.rows(f"DELETE FROM unindexed {of_this}", *values)
                return False
            await tx.rows(f"UPDATE unindexed SET added = ? {of_this}", added + STEP, *values)
            return True

        with contextlib.suppress(NoRoom):  # the file itself is saved, and the next search tries again
            await in_steps(self._database, thread, step)

    async def drop_message(self, tx: Transaction, thread: str, number: int) -> None:
        """No other entry holds its words: neighbours are credited when a query runs."""
        await self._drop(tx, thread, f"{_MESSAGE}{number}")

    async def drop_some(self, tx: Transaction, thread: str) -> bool:
        """One step of an erasure. Returns whether there were any."""
        if await self._drop_where(tx, "thread = ?", thread):
            return True
        await tx.rows("DELETE FROM unindexed WHERE thread = ?", thread)
        return False

    async def _drop(self, tx: Transaction, thread: str, source: str) -> list[int]:
        return await self._drop_where(tx, "thread = ? AND source = ?", thread, source)

    async def _drop_where(self, tx: Transaction, condition: str, *values: object) -> list[int]:
        some = f"SELECT id FROM passages WHERE {condition} LIMIT {STEP}"
        if ids := [
            row["id"] for row in await tx.rows(f"DELETE FROM passages WHERE id IN ({some}) RETURNING id", *values)
        ]:
            await self._database.words.remove(tx, ids)
            await vectors.drop(tx, ids)
        return ids

    async def _insert(self, tx: Transaction, thread: str, source: str, first: int, passages: Passages) -> None:
        numbered = list(enumerate(passages, first))
        await tx.many(
            "INSERT INTO passages (id, thread, source, position, length) VALUES (?, ?, ?, ?, ?)",
            [(passage, thread, source, position, len(terms.split())) for passage, (position, terms) in numbered],
        )
        await self._database.words.add(tx, {passage: terms for passage, (_, terms) in numbered})
        self.on_added(first >> THREAD_SHIFT)

    async def _next_id(self, tx: Transaction, thread: str, *, spoken: bool) -> int:
        if (extent := await self._extent(tx, thread)) is None:
            base = await self._thread_number(tx, thread) << THREAD_SHIFT
            await self._database.words.begin(tx, base)
            extent = (base, base, base + UNSPOKEN)
        _, last_spoken, last_other = extent
        return (last_spoken if spoken else last_other) + 1

    async def _extent(self, reader: Reader, thread: str) -> tuple[int, int, int] | None:
        """Where the thread's ids begin, and the last one in use in each half. None if it has no passage."""
        rows = await reader.rows(
            f"SELECT base, {_last_id_from('base')} AS spoken, {_last_id_from(f'base + {UNSPOKEN}')} AS other FROM "
            f"(SELECT (id >> {THREAD_SHIFT}) << {THREAD_SHIFT} AS base "
            "FROM passages WHERE thread = ? LIMIT 1) AS one",
            thread,
        )
        return (rows[0]["base"], rows[0]["spoken"], rows[0]["other"]) if rows else None

    async def number_of(self, thread: str) -> int | None:
        """None if it has no passage."""
        extent = await self._extent(self._database, thread)
        return extent[0] >> THREAD_SHIFT if extent else None

    async def extents(self, threads: Sequence[int]) -> dict[int, tuple[int, int]]:
        """As `ranking.Layout` takes them, of those that have a passage."""
        other = f"column1 + {UNSPOKEN}"
        rows = await self._database.rows(
            f"SELECT column1 >> {THREAD_SHIFT} AS number, {_last_id_from('column1')} - column1 AS spoken, "
            f"{_last_id_from(other)} - ({other}) AS other FROM {vectors.bases(threads)}"
        )
        return {row["number"]: (row["spoken"], row["other"]) for row in rows if row["spoken"] or row["other"]}

    async def numbered(self, ids: Sequence[int], reader: Reader | None = None) -> list[Passage]:
        return await _select(reader or self._database, f"id IN ({parameters(ids)})", *ids)

    async def without_vectors(self, model: int, below: int, above: int, most: int) -> list[Passage]:
        """Between these ids, the highest first."""
        condition = f"id < ? AND id > ? AND (source LIKE ? OR position < ?) AND {vectors.lacking('id')}"
        values = (below, above, _MESSAGE + "%", EMBEDDED_CHARS, model, most)
        return await _select(self._database, f"{condition} ORDER BY id DESC LIMIT ?", *values)

    async def id_below(self, below: int, count: int) -> int:
        """The one so many places down, or 0."""
        query = "SELECT id FROM passages WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ?"
        return next((row["id"] for row in await self._database.rows(query, below, count)), 0)


async def _select(reader: Reader, condition: str, *values: object) -> list[Passage]:
    rows = await reader.rows(f"SELECT id, thread, length, source, position FROM passages WHERE {condition}", *values)
    paths = (row["source"].removeprefix(_FILE) if row["source"].startswith(_FILE) else None for row in rows)
    return [
        Passage(r["id"], r["thread"], r["length"], path, r["position"]) for r, path in zip(rows, paths, strict=True)
    ]
