"""Postgres's word index. `passage_terms` makes the stems itself, and GIN indexes find them."""

from collections.abc import Mapping, Sequence

from agent.db.database import Reader, Transaction, parameters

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
        if len(threads) > FEW_THREADS:
            holds = "stems_of(0, terms) @> stems_of(0, ?)"
            query = f"SELECT string_agg(rowid::text, ',') AS ids FROM passage_terms WHERE {holds}"
            return (await self._reader.rows(query, term))[0]["ids"] or ""
        (row,) = await self._reader.rows(
            "SELECT string_agg(rowid::text, ',') AS ids FROM "
            "(SELECT substr((stems_of(0, ?))[1], 2) AS stem) AS one, unnest(?::bigint[]) AS number, "
            "LATERAL (SELECT rowid FROM passage_terms WHERE stems @> ARRAY[number || stem] OFFSET 0) AS found",
            term,
            list(threads),
        )
        return row["ids"] or ""
