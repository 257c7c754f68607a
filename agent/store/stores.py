"""One database and the stores on it. Opening them loads no model library."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from agent.db.database import OF_TASKS, Database, Transaction, task_range
from agent.db.sqlite import Sqlite
from agent.errors import Refused
from agent.store.facts import Facts
from agent.store.files import FileStore
from agent.store.search.finder import Finder
from agent.store.search.index import Index
from agent.store.transcript import Transcript
from agent.store.usage import Usage


class Stores:
    def __init__(self, database: Database) -> None:
        index = Index(database)
        self.database = database
        self.facts = Facts(database)
        self.usage = Usage(database)
        self.files = FileStore(database, index)
        self.transcript = Transcript(database, index)
        self.finder = Finder(index, self.transcript, self.files)
        self._index = index

    async def erase(self, tx: Transaction, thread: str) -> None:
        """All that the agent holds of a thread."""
        await self._index.drop_thread(tx, thread)
        for table in ("messages", "versions", "blobs"):
            await tx.rows(f"DELETE FROM {table} WHERE thread = ?", thread)
        for table in await self.database.checkpoint_tables(tx):
            await tx.rows(f"DELETE FROM {table} WHERE thread_id = ? OR ({OF_TASKS})", thread, *task_range(thread))
        # The counts stay without their thread, or erasing would be a way around the daily limit.
        await tx.rows("UPDATE usage SET thread = ? WHERE thread = ?", f"erased:{uuid.uuid4().hex}", thread)


async def _open(location: Path | str) -> Database:
    if isinstance(location, Path):
        return await Sqlite.open(location)
    if not all(map(find_spec, ("procrastinate", "psycopg", "psycopg_pool", "langgraph.checkpoint.postgres"))):
        raise Refused("Postgres needs more packages: install Threadpad with its extra, as threadpad[postgres].")
    from agent.db.postgres import Postgres

    return await Postgres.open(location)


@asynccontextmanager
async def open_stores(location: Path | str) -> AsyncIterator[Stores]:
    """`location` is a SQLite file, or a Postgres URL."""
    database = await _open(location)
    try:
        yield Stores(database)
    finally:
        await database.close()
