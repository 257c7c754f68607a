"""Channels and people that an event has said are changed. One process gets the event, and all must hear of it."""

import time
from collections.abc import Collection

from agent.db.database import Database, Reader

KEPT_SECONDS = 7200  # longer than any process remembers a fact


async def add(database: Database, subjects: Collection[str]) -> None:
    async with database.transaction(urgent=True) as tx:
        await tx.many("INSERT INTO changes (subject, at) VALUES (?, ?)", [(name, time.time()) for name in subjects])


async def since(reader: Reader, moment: float) -> dict[int, str]:
    return {
        row["id"]: row["subject"] for row in await reader.rows("SELECT id, subject FROM changes WHERE at > ?", moment)
    }


async def drop_old(database: Database) -> None:
    await database.write("DELETE FROM changes WHERE at < ?", time.time() - KEPT_SECONDS)
