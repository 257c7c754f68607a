"""Small things that the installation remembers, such as a model's context size."""

import json
from typing import Any

from agent.db.database import Database, Reader, Transaction

_PUT = "INSERT INTO facts (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"


async def under(reader: Reader, prefix: str) -> dict[str, Any]:
    rows = await reader.rows("SELECT name, value FROM facts WHERE name LIKE ?", prefix + "%")
    return {row["name"]: json.loads(row["value"]) for row in rows}


async def put(tx: Transaction, name: str, value: object) -> None:
    await tx.rows(_PUT, name, json.dumps(value))


async def drop(tx: Transaction, name: str) -> None:
    await tx.rows("DELETE FROM facts WHERE name = ?", name)


class Facts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str) -> Any:
        rows = await self._database.rows("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0]["value"]) if rows else None

    async def names(self, prefix: str) -> list[str]:
        return [*await under(self._database, prefix)]

    async def set(self, name: str, value: object) -> None:
        await self._database.write(_PUT, name, json.dumps(value))
