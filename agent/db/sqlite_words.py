"""SQLite's word index. FTS5 keeps a deleted word until its whole index is made anew, so there are many small ones.

Each serves 256 threads, and is made from `passage_terms`. While one is being filled again, `passage_terms_refills` says
how far it has come. FTS5's own merging will not do: some versions corrupt an index after a thousand full merges.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import zstandard

from agent.db.database import Database, Transaction, in_steps, parameters
from agent.db.words import SHORTEST_START, THREAD_SHIFT

_INDEX_SHIFT = THREAD_SHIFT + 8
_PACKED_FROM = 200  # characters; fewer gain nothing
_FEW_CHARS = 10_000  # which take no time to pack tightly. For a long document, it would slow each edit
_GAPS = " \1\2\3\4\5\6\7"  # for none to seven shared letters. No term holds one
_PIECE = re.compile(f"([{_GAPS}])([^{_GAPS}]*)")
_STEP_ROWS, _STEP_CHARS = 500, 100_000


def _index_of(passage: int) -> str:
    return f"passage_terms_{passage >> _INDEX_SHIFT}"


def _first_of(passage: int) -> int:
    """Where its index begins. No passage has that id."""
    return passage >> _INDEX_SHIFT << _INDEX_SHIFT


def _spans(threads: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The first and the last id of these threads in each index."""
    for _, group in itertools.groupby((number << THREAD_SHIFT for number in threads), _first_of):
        firsts = list(group)
        yield firsts[0], firsts[-1] + (1 << THREAD_SHIFT) - 1


def packed(terms: str, *, tightly: bool) -> str | bytes:
    """`tightly`, it is sorted, and the space before a term becomes how many letters it shares with the one before."""
    if len(terms) < _PACKED_FROM:
        return terms
    if not tightly:
        return zstandard.compress(terms.encode())
    pieces, last = [], ""
    for term in sorted(terms.split()):
        shared, most = 0, min(len(term), len(last), len(_GAPS) - 1)
        while shared < most and term[shared] == last[shared]:
            shared += 1
        pieces.append(_GAPS[shared] + term[shared:])
        last = term
    return zstandard.compress("".join(pieces)[1:].encode())


def terms_in(stored: str | bytes) -> str:
    if isinstance(stored, str):
        return stored
    if (text := zstandard.decompress(stored).decode()).isprintable():  # so each gap is a space
        return text
    pieces, term = _PIECE.findall(" " + text), ""
    return " ".join([term := term[: _GAPS.index(gap)] + rest for gap, rest in pieces])


async def _create(tx: Transaction, index: str) -> None:
    await tx.rows(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS {index} USING fts5 "
        "(terms, content = 'passage_terms', tokenize = 'porter ascii', detail = none, columnsize = 0)"
    )
    await tx.rows(f"INSERT INTO {index} ({index}, rank) VALUES ('automerge', 2)")  # each segment repeats the words


async def split_the_index(tx: Transaction) -> None:
    """The step to format 3, before which there was one index for all threads."""
    for statement in (
        "CREATE TABLE kept_terms (rowid INTEGER PRIMARY KEY, terms NOT NULL)",
        "INSERT INTO kept_terms (rowid, terms) SELECT rowid, terms FROM passage_terms",
        "DROP TABLE passage_terms",
        "ALTER TABLE kept_terms RENAME TO passage_terms",
        "CREATE TABLE passage_terms_refills (name TEXT PRIMARY KEY, filled_to INTEGER NOT NULL)",
    ):
        await tx.rows(statement)
    for row in await tx.rows(f"SELECT DISTINCT rowid >> {_INDEX_SHIFT} << {_INDEX_SHIFT} AS first FROM passage_terms"):
        await _create(tx, index := _index_of(row["first"]))
        await tx.rows(
            f"INSERT INTO {index} (rowid, terms) SELECT rowid, terms FROM passage_terms WHERE rowid >= ? AND rowid < ?",
            row["first"],
            row["first"] + (1 << _INDEX_SHIFT),
        )


async def respell(tx: Transaction, change: Callable[[str], str]) -> None:
    """For a step to a new format. Each passage's terms become what `change` makes of them."""
    after = 0
    query = f"SELECT rowid AS id, terms FROM passage_terms WHERE rowid > ? ORDER BY rowid LIMIT {_STEP_ROWS}"
    while rows := await tx.rows(query, after):
        after = rows[-1]["id"]
        for row in rows:
            if (new := change(old := terms_in(row["terms"]))) != old:
                await _remove(tx, [row["id"]])
                await _add(tx, {row["id"]: new})


async def _filled_to(tx: Transaction, index: str) -> int | None:
    """None unless it is being filled."""
    rows = await tx.rows("SELECT filled_to FROM passage_terms_refills WHERE name = ?", index)
    return rows[0]["filled_to"] if rows else None


async def _reached(tx: Transaction, index: str, terms: Mapping[int, str]) -> list[tuple[int, str]]:
    """All but those that the filling has yet to come to."""
    last = await _filled_to(tx, index)
    return sorted((passage, its) for passage, its in terms.items() if last is None or passage <= last)


async def _fill_some(tx: Transaction, index: str) -> bool:
    """Returns whether there is more to do."""
    if (after := await _filled_to(tx, index)) is None:
        return False
    query = (
        f"SELECT rowid AS id, terms FROM passage_terms WHERE rowid > ? AND rowid < ? ORDER BY rowid LIMIT {_STEP_ROWS}"
    )
    rows, room = [], _STEP_CHARS
    for row in await tx.rows(query, after, _first_of(after) + (1 << _INDEX_SHIFT)):
        rows.append((row["id"], terms := terms_in(row["terms"])))
        if (room := room - len(terms)) < 0:
            break
    if not rows:
        await tx.rows("DELETE FROM passage_terms_refills WHERE name = ?", index)
        return False
    await tx.many(f"INSERT INTO {index} (rowid, terms) VALUES (?, ?)", rows)
    await tx.rows("UPDATE passage_terms_refills SET filled_to = ? WHERE name = ?", rows[-1][0], index)
    return True


async def _add(tx: Transaction, terms: Mapping[int, str]) -> None:
    index, are_few = _index_of(min(terms)), sum(map(len, terms.values())) < _FEW_CHARS
    stored = [(passage, packed(its, tightly=are_few)) for passage, its in terms.items()]
    await tx.many("INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)", stored)
    await tx.many(f"INSERT INTO {index} (rowid, terms) VALUES (?, ?)", await _reached(tx, index, terms))


async def _remove(tx: Transaction, passages: Sequence[int]) -> None:
    index, deletion = _index_of(passages[0]), f"DELETE FROM passage_terms WHERE rowid IN ({parameters(passages)})"
    gone = await tx.rows(f"{deletion} RETURNING rowid AS id, terms", *passages)
    rows = await _reached(tx, index, {row["id"]: terms_in(row["terms"]) for row in gone})
    await tx.many(f"INSERT INTO {index} ({index}, rowid, terms) VALUES ('delete', ?, ?)", rows)


class SqliteWords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, tx: Transaction, first: int) -> None:
        await _create(tx, _index_of(first))

    async def add(self, tx: Transaction, terms: Mapping[int, str]) -> None:
        await _add(tx, terms)

    async def remove(self, tx: Transaction, passages: Sequence[int]) -> None:
        await _remove(tx, passages)

    async def holding(self, term: str, threads: Sequence[int]) -> str:
        return await self._matching(f'"{term}"', threads)

    async def beginning(self, starts: Sequence[str], without: str, threads: Sequence[int]) -> dict[int, str]:
        any_start = " OR ".join(f'"{start}"{"*" if len(start) >= SHORTEST_START else ""}' for start in starts)
        ids, wanted = await self._matching(f'({any_start}) NOT "{without}"', threads), set(threads)
        if not (ids := ",".join(one for one in ids.split(",") if one and int(one) >> THREAD_SHIFT in wanted)):
            return {}
        query = "SELECT rowid AS id, terms FROM passage_terms WHERE rowid IN (SELECT value FROM json_each(?))"
        return {row["id"]: terms_in(row["terms"]) for row in await self._database.rows(query, f"[{ids}]")}

    async def _matching(self, match: str, threads: Sequence[int]) -> str:
        return ",".join(filter(None, [await self._matching_in(match, first, last) for first, last in _spans(threads)]))

    async def _matching_in(self, match: str, first: int, last: int) -> str:
        index = _index_of(first)
        query = (
            "SELECT group_concat(rowid) AS ids, "
            "NOT EXISTS (SELECT 1 FROM passage_terms_refills WHERE name = ? AND filled_to < ?) AS is_whole "
            f"FROM {index} WHERE {index} MATCH ? AND rowid BETWEEN ? AND ?"
        )
        while True:
            (row,) = await self._database.rows(query, index, last, match, first, last)
            if row["is_whole"]:
                return row["ids"] or ""
            await in_steps(self._database, "", partial(_fill_some, index=index))

    async def make_anew(self, threads: Sequence[int]) -> None:
        """The indexes of the threads with these numbers. A search in one of them helps to finish it, and waits."""
        for first in sorted({_first_of(number << THREAD_SHIFT) for number in threads}):
            index = _index_of(first)
            async with self._database.transaction() as tx:
                await _create(tx, index)
                await tx.rows(f"INSERT INTO {index} ({index}) VALUES ('delete-all')")
                await tx.rows("REPLACE INTO passage_terms_refills (name, filled_to) VALUES (?, ?)", index, first)
            await in_steps(self._database, "", partial(_fill_some, index=index))
