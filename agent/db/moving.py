"""From SQLite to Postgres, in one transaction that commits only once all of it has been read back."""

import hashlib
import json
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig

from agent.db.database import Row, Transaction, parameters
from agent.db.postgres import Postgres
from agent.db.postgres_connection import Connection, without_nuls
from agent.db.postgres_saver import SaverWithin
from agent.db.serializer import Serializer
from agent.db.sqlite import Sqlite
from agent.db.sqlite_keys import columns_of, row_key
from agent.db.sqlite_words import terms_in
from agent.errors import Refused

_TABLES = (
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('migrations', 'checkpoints') "
    "AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'passage_terms_*' ORDER BY name"
)
_THERE = {"writes": "checkpoint_writes", "writes.value": "blob"}  # the two savers' names differ
_LARGE = ("blobs", "checkpoints", "writes")


async def move(source: Sqlite, target: Postgres, disposable: Collection[str]) -> dict[str, int]:
    """Returns how many rows each table has. Only the `disposable` tables of the target may hold anything."""
    await target.saver()
    async with source.transaction() as old, target.transaction() as new:
        await new.rows("SET LOCAL idle_in_transaction_session_timeout = 0")
        for table in disposable:
            await new.rows(f"DELETE FROM {table}")
        counts = {row["name"]: await _copy(old, new, row["name"]) for row in await old.rows(_TABLES)}
        if "writes" in counts:
            counts["checkpoints"] = await _copy_checkpoints(old, new)
        for row in await old.rows("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):  # no id is ever used twice
            await new.rows("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", row["name"], row["seq"])
    return counts


def _page(table: str) -> int:
    return 8 if table in _LARGE else 1000


async def _read(old: Transaction, table: str) -> AsyncIterator[Row]:
    key, after, later = await row_key(old, table), list[object](), ""
    named = ", ".join(f"{name} AS {name}" for name in dict.fromkeys([*key, *await columns_of(old, table)]))
    order = ", ".join(key)
    while rows := await old.rows(f"SELECT {named} FROM {table} {later} ORDER BY {order} LIMIT ?", *after, _page(table)):
        for row in rows:
            yield row
        after, later = [rows[-1][name] for name in key], f"WHERE ({order}) > ({parameters(key)})"


def _digest(values: Sequence[object]) -> int:
    """Summed over a table, it does not depend on the order of the rows."""
    hashed = [hashlib.sha256(value).digest() if isinstance(value, bytes) else value for value in values]
    return int.from_bytes(hashlib.sha256(repr(hashed).encode()).digest())


def _differs(table: str) -> Refused:
    return Refused(f"The copy of the table {table} differs from the original, so nothing was moved.")


async def _copy(old: Transaction, new: Connection, table: str) -> int:
    columns = await columns_of(old, table)
    there, named = _THERE.get(table, table), ", ".join(_THERE.get(f"{table}.{name}", name) for name in columns)
    if await new.rows(f"SELECT 1 FROM {there} LIMIT 1"):
        raise Refused("The new database already holds threads, so nothing was moved. Name an empty one.")
    count = balance = 0
    async with new.raw.cursor() as cursor, cursor.copy(f"COPY {there} ({named}) FROM STDIN") as copy:
        async for row in _read(old, table):
            if table == "passage_terms":
                row["terms"] = terms_in(row["terms"])
            await copy.write_row(values := without_nuls([row[name] for name in columns]))
            count, balance = count + 1, balance + _digest(values)
    await new.rows(f"DECLARE copied CURSOR FOR SELECT {named} FROM {there}")
    while rows := await new.rows(f"FETCH {_page(table)} FROM copied"):
        balance -= sum(_digest(list(row.values())) for row in rows)
    await new.rows("CLOSE copied")
    if balance:
        raise _differs(table)
    return count


async def _copy_checkpoints(old: Transaction, new: Connection) -> int:
    """SQLite keeps a checkpoint in one piece, and Postgres by channel, so they go through the saver."""
    saver, serde, count = SaverWithin(new), Serializer(), 0
    async for row in _read(old, "checkpoints"):
        checkpoint: Any = serde.loads_typed((row["type"], row["checkpoint"]))
        place = {name: row[name] for name in ("thread_id", "checkpoint_ns")}
        after: RunnableConfig = {"configurable": {**place, "checkpoint_id": row["parent_checkpoint_id"]}}
        saved = await saver.aput(after, checkpoint, json.loads(row["metadata"]), checkpoint["channel_versions"])
        copy = await saver.aget_tuple(saved)
        if copy is None or copy.checkpoint != checkpoint:
            raise _differs("checkpoints")
        count += 1
    return count
