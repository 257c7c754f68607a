"""Small things that the installation remembers, such as a model's context size."""

import json
from typing import Any

from agent.db.database import Database


class Facts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str) -> Any:
        rows = await self._database.rows("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0]["value"]) if rows else None

    async def names(self, prefix: str) -> list[str]:
        rows = await self._database.rows("SELECT name FROM facts WHERE name LIKE ?", prefix + "%")
        return [row["name"] for row in rows]

    async def set(self, name: str, value: object) -> None:
        await self._database.write(
            "INSERT INTO facts (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            name,
            json.dumps(value),
        )
