"""The database, with the agent's tables and the bot's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from agent.db.engines import open_database
from agent.store import schema as agents
from agent.store.stores import Stores
from bot.store import schema, spaces

SCHEMAS = (agents.SCHEMA, schema.SCHEMA)


@asynccontextmanager
async def open_stores(location: Path | str) -> AsyncIterator[Stores]:
    """`location` is a SQLite file, or a Postgres URL."""
    database = await open_database(location, SCHEMAS)
    try:
        yield Stores(database, spaces.number_of)
    finally:
        await database.close()
