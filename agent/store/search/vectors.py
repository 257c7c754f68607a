"""Each passage's vector. It goes in the transaction that drops its passage. One that the server refused has no data."""

from collections.abc import AsyncIterator, Mapping, Sequence

from agent.db.database import Database, Transaction, parameters
from agent.db.words import THREAD_SHIFT

_THREADS_AT_ONCE = 100
SCANNED_BYTES = 100 << 20  # in one search


def lacking(passage: str) -> str:
    """A condition for another table's query. `passage` is its column with an id, and the parameter is the model."""
    return f"NOT EXISTS (SELECT 1 FROM vectors WHERE passage = {passage} AND model = ?)"


def bases(threads: Sequence[int]) -> str:
    """A table of where these threads' ids begin, in a column called `column1`."""
    return "(VALUES " + ",".join(f"({number << THREAD_SHIFT:d})" for number in threads) + ") AS bases"


async def drop(tx: Transaction, passages: Sequence[int]) -> None:
    await tx.rows(f"DELETE FROM vectors WHERE passage IN ({parameters(passages)})", *passages)


async def put(tx: Transaction, model: int, records: Mapping[int, bytes | None]) -> None:
    await tx.many(
        "INSERT INTO vectors (passage, model, data) VALUES (?, ?, ?) "
        "ON CONFLICT (passage) DO UPDATE SET model = excluded.model, data = excluded.data",
        [(passage, model, data) for passage, data in records.items()],
    )


async def scan(database: Database, threads: Sequence[int], model: int, size: int) -> AsyncIterator[bytes]:
    """Records of `size` bytes, joined. When there are too many, the last threads are left out."""
    # A subquery for each thread. Given a join on a range, Postgres compares every vector with every thread.
    of_one = (
        f"SELECT data FROM vectors WHERE passage > column1 AND passage < column1 + {1 << THREAD_SHIFT} "
        "AND model = ? AND length(data) = ? ORDER BY passage DESC LIMIT ?"
    )
    room = SCANNED_BYTES
    for at in range(0, len(threads), _THREADS_AT_ONCE):
        some = bases(threads[at : at + _THREADS_AT_ONCE])
        query = f"SELECT (SELECT {database.joined} FROM ({of_one}) AS its) AS records FROM {some}"
        records = b"".join(row["records"] or b"" for row in await database.rows(query, model, size, room // size))
        yield records
        if (room := room - len(records)) < size:
            return
