"""Each passage's vector, and a sketch of it, in a table so narrow that a search can read all of them.

Both go in the transaction that drops their passage. A vector that the server refused has no data, and no sketch.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agent.db.database import Database, Transaction, parameters
from agent.db.words import THREAD_SHIFT

_THREADS_AT_ONCE = 500
MOST_SKETCHES = 500_000  # in one search


class Packed(NamedTuple):
    vector: bytes
    sketch: bytes


def lacking(passage: str) -> str:
    """A condition for another table's query. `passage` is its column with an id, and the parameter is the model."""
    return f"NOT EXISTS (SELECT 1 FROM vectors WHERE passage = {passage} AND model = ?)"


def bases(threads: Sequence[int]) -> str:
    """A table of where these threads' ids begin, in a column called `column1`."""
    return "(VALUES " + ",".join(f"({number << THREAD_SHIFT:d})" for number in threads) + ") AS bases"


async def drop(tx: Transaction, passages: Sequence[int]) -> None:
    for table in ("vectors", "sketches"):
        await tx.rows(f"DELETE FROM {table} WHERE passage IN ({parameters(passages)})", *passages)


async def put(tx: Transaction, model: int, records: Mapping[int, Packed | None]) -> None:
    await drop(tx, [*records])
    into = "(passage, model, data) VALUES (?, ?, ?)"
    await tx.many(f"INSERT INTO vectors {into}", [(key, model, its and its.vector) for key, its in records.items()])
    await tx.many(f"INSERT INTO sketches {into}", [(key, model, its.sketch) for key, its in records.items() if its])


async def of(database: Database, passages: Sequence[int], model: int, size: int) -> bytes:
    """Their vectors of `size` bytes, joined."""
    listed = ",".join(f"{passage:d}" for passage in passages) or "NULL"
    condition = f"passage IN ({listed}) AND model = ? AND length(data) = ?"
    (row,) = await database.rows(f"SELECT {database.joined} AS records FROM vectors WHERE {condition}", model, size)
    return row["records"] or b""


async def sketches(database: Database, threads: Sequence[int], model: int, size: int) -> bytes:
    """Of `size` bytes each, joined. When there are too many, the last threads are left out."""
    # A subquery for each thread. Given a join on a range, Postgres compares every sketch with every thread.
    of_one = (
        f"SELECT data FROM sketches WHERE passage > column1 AND passage < column1 + {1 << THREAD_SHIFT} "
        "AND model = ? ORDER BY passage DESC LIMIT ?"
    )
    found = bytearray()
    for at in range(0, len(threads), _THREADS_AT_ONCE):
        if (room := MOST_SKETCHES - len(found) // size) <= 0:
            break
        some = bases(threads[at : at + _THREADS_AT_ONCE])
        query = f"SELECT (SELECT {database.joined} FROM ({of_one}) AS its) AS records FROM {some}"
        found += b"".join(row["records"] or b"" for row in await database.rows(query, model, room))
    return bytes(found[: MOST_SKETCHES * size])
