"""SQLite: one writer at a time, a reader that never waits for it, and no transaction left open."""

import asyncio
import hashlib
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import aiosqlite
import filelock

from agent.db.database import OF_TASKS, Row, Transaction, task_range
from agent.db.fence import check_claim, held
from agent.db.migrate import Migration, Schema, migrate
from agent.errors import StorageError

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

BUSY_SECONDS = 30


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # our own mistakes: trying again would not help
    except (sqlite3.DatabaseError, OSError) as error:
        raise StorageError(f"The database cannot be used: {error}.") from error


class _Connection:
    def __init__(self, raw: aiosqlite.Connection) -> None:
        self.raw = raw
        raw.row_factory = sqlite3.Row

    async def rows(self, sql: str, *values: object) -> list[Row]:
        with translated_errors():
            return [dict(row) for row in await self.raw.execute_fetchall(sql, values)]

    async def many(self, sql: str, values: Iterable[Sequence[object]]) -> None:
        with translated_errors():
            await self.raw.executemany(sql, values)


class Sqlite:
    _writer: _Connection
    _reader: _Connection

    def __init__(self, path: Path) -> None:
        self.path = path
        self.label = str(path)
        self._writing = asyncio.Lock()
        self._connections: list[aiosqlite.Connection] = []

    @classmethod
    async def open(cls, path: Path, schemas: Sequence[Schema]) -> "Sqlite":
        self = cls(path)
        try:
            with translated_errors():
                await asyncio.to_thread(self._create)
                self._writer = _Connection(await self._connect())
                await migrate(self, schemas, Migration.for_sqlite)
                await asyncio.to_thread(self._make_private)
                await self._use_wal()
                self._reader = _Connection(await self._connect())
        except BaseException:
            await self.close()
            raise
        return self

    def _create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # SQLite gives its side files the same mode

    def _make_private(self) -> None:
        """A file that was put here by hand, such as a restored backup, may be open to others."""
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError, PermissionError):
                Path(f"{self.path}{suffix}").chmod(0o600)

    async def _connect(self) -> aiosqlite.Connection:
        raw = await aiosqlite.connect(self.path, isolation_level=None, timeout=BUSY_SECONDS)
        self._connections.append(raw)
        await raw.execute_fetchall("PRAGMA journal_size_limit = 4000000")
        return raw

    async def _use_wal(self) -> None:
        # This pragma ignores the busy time-out, and two processes may meet at a new file.
        for tries_left in range(100, -1, -1):
            try:
                await self._writer.rows("PRAGMA journal_mode = WAL")
                return
            except StorageError as error:
                if not tries_left or "locked" not in str(error):
                    raise
                await asyncio.sleep(0.05)

    async def rows(self, sql: str, *values: object) -> list[Row]:
        return await self._reader.rows(sql, *values)

    async def write(self, sql: str, *values: object) -> list[Row]:
        async with self.transaction() if held.get() else self._writing:
            return await self._writer.rows(sql, *values)

    @asynccontextmanager
    async def transaction(self, thread: str = "") -> AsyncIterator[Transaction]:
        async with self._writing:
            try:
                await self._writer.rows("BEGIN IMMEDIATE")
                await check_claim(self._writer)
                yield self._writer
                await self._writer.rows("COMMIT")
            except BaseException:
                # aiosqlite queues this before it first waits, so even a second cancel cannot skip it.
                await self._writer.raw.rollback()
                raise

    async def saver(self) -> "BaseCheckpointSaver[str]":
        from agent.db.sqlite_saver import SqliteSaver

        with translated_errors():
            return await SqliteSaver.open(await self._connect(), self._writing)

    async def prune(self, thread: str) -> None:
        # The thread's own go as they are replaced: see `sqlite_saver`.
        if await self.rows(f"SELECT 1 FROM checkpoints WHERE {OF_TASKS} LIMIT 1", *task_range(thread)):
            async with self.transaction() as tx:
                for table in await self.checkpoint_tables(tx):
                    await tx.rows(f"DELETE FROM {table} WHERE {OF_TASKS}", *task_range(thread))

    async def checkpoint_tables(self, tx: Transaction) -> list[str]:
        found = await tx.rows("SELECT name FROM sqlite_master WHERE name IN ('checkpoints', 'writes')")
        return [row["name"] for row in found]

    async def tables_with(self, tx: Transaction, column: str) -> list[str]:
        found = await tx.rows(
            "SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
            "WHERE t.type = 'table' AND c.name = ?",
            column,
        )
        return [row["name"] for row in found]

    async def holding(self, term: str, first: int, last: int) -> list[int]:
        (row,) = await self.rows(
            "SELECT group_concat(rowid) AS ids FROM passage_terms "
            "WHERE passage_terms MATCH ? AND rowid BETWEEN ? AND ?",
            f'"{term}"',
            first,
            last,
        )
        return list(map(int, row["ids"].split(","))) if row["ids"] else []

    async def scrub(self) -> None:
        """Deleted text stays in the index's segments, in free pages and in the WAL, so all three are rewritten."""
        async with self._writing:
            await self._writer.rows("INSERT INTO passage_terms (passage_terms) VALUES ('optimize')")
            await self._writer.rows("VACUUM")
            (outcome,) = await self._writer.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        if outcome["busy"]:
            raise StorageError("Another program is reading the database, so its WAL cannot be emptied.")

    async def copy_to(self, empty_file: Path) -> None:
        """One moment's contents. Writers go on meanwhile."""
        await self._reader.rows("VACUUM INTO ?", str(empty_file))

    @asynccontextmanager
    async def exclusively(self, scope: str) -> AsyncIterator[bool]:
        digest = hashlib.sha256(scope.encode(errors="replace")).hexdigest()[:12]
        lock = filelock.FileLock(f"{self.path}.{digest}.lock")
        with suppress(filelock.Timeout):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    async def close(self) -> None:
        while self._connections:
            await self._connections.pop().close()
