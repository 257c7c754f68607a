"""Postgres's word index. `passage_terms` makes the stems itself, and GIN indexes find them."""

from collections.abc import Mapping, Sequence

from agent.db.database import Reader, Row, Transaction, parameters
from agent.db.words import SHORTEST_START, THREAD_SHIFT

FEW_THREADS = 8  # which are searched one by one


class PostgresWords:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def begin(self, tx: Transaction, first: int) -> None:
        """One index serves all threads."""

    async def add(self, tx: Transaction, terms: Mapping[int, str]) -> None:
        await tx.many("INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)", terms.items())

    async def remove(self, tx: Transaction, passages: Sequence[int]) -> None:
        await tx.rows(f"DELETE FROM passage_terms WHERE rowid IN ({parameters(passages)})", *passages)

    async def holding(self, term: str, threads: Sequence[int]) -> str:
        rows = await self._matching("string_agg(rowid::text, ',') AS ids", "%2$s", term, threads)
        return rows[0]["ids"] or ""

    async def beginning(self, starts: Sequence[str], without: str, threads: Sequence[int]) -> dict[int, str]:
        any_start = " | ".join(f"'%1$s:{start}'{':*' if len(start) >= SHORTEST_START else ''}" for start in starts)
        rows = await self._matching("rowid, terms", f"({any_start}) & !%2$s", without, threads)
        return {row["rowid"]: row["terms"] for row in rows}

    async def _matching(self, columns: str, pattern: str, term: str, threads: Sequence[int]) -> Sequence[Row]:
        """`pattern` is a tsquery, with `%1$s` for a thread's number and `%2$s` for the stem of `term`.

        A term holds only letters, digits and marks, so none is read as a part of the pattern.
        """
        stems, numbers = ("stems_of(0, terms)", [0]) if len(threads) > FEW_THREADS else ("stems", list(threads))
        stem = f"quote_literal((stems_of(number << {THREAD_SHIFT}, ?))[1])"
        return await self._reader.rows(
            f"SELECT {columns} FROM (SELECT format(?, number, {stem})::tsquery AS wanted "
            "FROM unnest(?::bigint[]) AS number OFFSET 0) AS queries, LATERAL "
            f"(SELECT rowid, terms FROM passage_terms WHERE array_to_tsvector({stems}) @@ wanted OFFSET 0) AS found "
            f"WHERE rowid >> {THREAD_SHIFT} IN (SELECT unnest(?::bigint[]))",
            pattern,
            term,
            numbers,
            list(threads),
        )
