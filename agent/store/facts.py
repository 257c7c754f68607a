"""Small things that the installation remembers, such as a model's context size."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from agent.db.database import Database, Reader, Transaction

_PUT = "INSERT INTO facts (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
_T = TypeVar("_T")


async def under(reader: Reader, prefix: str) -> dict[str, Any]:
    rows = await reader.rows("SELECT name, value FROM facts WHERE name LIKE ?", prefix + "%")
    return {row["name"]: json.loads(row["value"]) for row in rows}


async def _get(reader: Reader, name: str) -> Any:
    rows = await reader.rows("SELECT value FROM facts WHERE name = ?", name)
    return json.loads(rows[0]["value"]) if rows else None


async def put(tx: Transaction, name: str, value: object) -> None:
    await tx.rows(_PUT, name, json.dumps(value))


async def drop(tx: Transaction, name: str) -> None:
    await tx.rows("DELETE FROM facts WHERE name = ?", name)


class Facts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str) -> Any:
        return await _get(self._database, name)

    async def change(self, name: str, changed: Callable[[Any], _T]) -> _T:
        """No other worker's change comes between the reading and the writing. Not for use under a claim."""
        async with self._database.transaction(f"fact:{name}") as tx:
            if (new := changed(old := await _get(tx, name))) != old:
                await put(tx, name, new)
        return new

    async def names(self, prefix: str) -> list[str]:
        return [*await under(self._database, prefix)]

    async def set(self, name: str, value: object) -> None:
        await self._database.write(_PUT, name, json.dumps(value))
