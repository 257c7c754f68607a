"""SQLite's word index. FTS5 forgets a deleted word only when all of its index is merged, so there are many small ones.

Each serves 256 threads. It takes a passage out only if given its terms again, so `passage_terms` keeps them.
"""

from collections.abc import Mapping, Sequence

import zstandard

from agent.db.database import Reader, Transaction, parameters
from agent.db.words import THREAD_SHIFT

_INDEX_SHIFT = THREAD_SHIFT + 8
_PACKED_FROM = 200  # characters; fewer gain nothing
_MERGED_PAGES = 200  # in one step


def _index_of(passage: int) -> str:
    return f"passage_terms_{passage >> _INDEX_SHIFT}"


def _stored(terms: str) -> str | bytes:
    return terms if len(terms) < _PACKED_FROM else zstandard.compress(terms.encode())


def terms_in(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else zstandard.decompress(stored).decode()


async def _create(tx: Transaction, index: str) -> None:
    await tx.rows(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS {index} USING fts5 "
        "(terms, content = 'passage_terms', tokenize = 'porter ascii', detail = none, columnsize = 0)"
    )


async def split_the_index(tx: Transaction) -> None:
    """The step to format 3, before which there was one index for all threads."""
    for statement in (
        "CREATE TABLE kept_terms (rowid INTEGER PRIMARY KEY, terms NOT NULL)",
        "INSERT INTO kept_terms (rowid, terms) SELECT rowid, terms FROM passage_terms",
        "DROP TABLE passage_terms",
        "ALTER TABLE kept_terms RENAME TO passage_terms",
    ):
        await tx.rows(statement)
    for row in await tx.rows(f"SELECT DISTINCT rowid >> {_INDEX_SHIFT} << {_INDEX_SHIFT} AS first FROM passage_terms"):
        await _create(tx, index := _index_of(row["first"]))
        await tx.rows(
            f"INSERT INTO {index} (rowid, terms) SELECT rowid, terms FROM passage_terms WHERE rowid >= ? AND rowid < ?",
            row["first"],
            row["first"] + (1 << _INDEX_SHIFT),
        )


async def indexes_of(reader: Reader, threads: Sequence[int]) -> list[str]:
    names = list({_index_of(number << THREAD_SHIFT) for number in threads})
    rows = await reader.rows(f"SELECT name FROM sqlite_master WHERE name IN ({parameters(names)})", *names)
    return [row["name"] for row in rows]


async def merge_some(tx: Transaction, index: str, *, is_first: bool) -> bool:
    """A negative count starts the merging of everything, and a positive one goes on. Returns whether it did any."""
    (before,) = await tx.rows("SELECT total_changes() AS n")
    pages = -_MERGED_PAGES if is_first else _MERGED_PAGES
    await tx.rows(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)", pages)
    (after,) = await tx.rows("SELECT total_changes() AS n")
    return bool(after["n"] - before["n"] >= 2)


class SqliteWords:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def begin(self, tx: Transaction, first: int) -> None:
        await _create(tx, _index_of(first))

    async def add(self, tx: Transaction, terms: Mapping[int, str]) -> None:
        rows = [(passage, _stored(its)) for passage, its in terms.items()]
        await tx.many("INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)", rows)
        await tx.many(f"INSERT INTO {_index_of(min(terms))} (rowid, terms) VALUES (?, ?)", list(terms.items()))

    async def remove(self, tx: Transaction, passages: Sequence[int]) -> None:
        index, deletion = _index_of(passages[0]), f"DELETE FROM passage_terms WHERE rowid IN ({parameters(passages)})"
        gone = await tx.rows(f"{deletion} RETURNING rowid AS id, terms", *passages)
        rows = sorted((row["id"], terms_in(row["terms"])) for row in gone)
        await tx.many(f"INSERT INTO {index} ({index}, rowid, terms) VALUES ('delete', ?, ?)", rows)

    async def holding(self, term: str, first: int, last: int) -> list[int]:
        index = _index_of(first)
        query = f"SELECT group_concat(rowid) AS ids FROM {index} WHERE {index} MATCH ? AND rowid BETWEEN ? AND ?"
        (row,) = await self._reader.rows(query, f'"{term}"', first, last)
        return list(map(int, row["ids"].split(","))) if row["ids"] else []
