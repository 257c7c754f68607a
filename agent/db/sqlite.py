"""SQLite: one writer at a time, a reader that never waits for it, and no transaction left open."""

import asyncio
import hashlib
import logging
import os
import shutil
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import aiosqlite
import filelock

from agent.db import sqlite_keys, sqlite_scrub
from agent.db.database import OF_TASKS, Row, Transaction, task_range
from agent.db.fence import check_claim, held
from agent.db.migrate import Migration, Schema, migrate
from agent.db.sqlite_connection import AtOnce, Connection, WriteLock, translated_errors
from agent.db.sqlite_words import SqliteWords
from agent.errors import NoRoom, StorageError

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

log = logging.getLogger(__name__)

BUSY_SECONDS = 30
_NEVER_REWRITTEN = [{"user_version": 0}]
_SMALL_BYTES = 1 << 20
_NOT_REWRITTEN = "The file must be rewritten once. Make free space of twice its size, and start Threadpad again."


def _identity(path: Path) -> str:
    """The file's first inode. Some volumes renumber their files at each mount, and then the witness's changes too."""
    witness = Path(f"{path}.id")
    witness.touch(mode=0o600)
    now, known = [str(file.stat().st_ino) for file in (path, witness)], witness.read_text().split()
    if known[1:] == now:
        return known[0]
    identity = known[0] if known and known[-1] != now[1] else now[0]
    witness.write_text(" ".join([identity, *now]))
    return identity


class Sqlite:
    joined = "CAST(group_concat(data, '') AS BLOB)"
    _writer: Connection
    _at_once: AtOnce
    _reader: Connection

    def __init__(self, path: Path) -> None:
        self.path = path
        self.label = str(path)
        self._writing = WriteLock()
        self._scrubbing = asyncio.Lock()
        self.words = SqliteWords(self)
        self._connections: list[aiosqlite.Connection] = []

    @classmethod
    async def open(cls, path: Path, schemas: Sequence[Schema]) -> "Sqlite":
        self = cls(path)
        try:
            with translated_errors():
                await asyncio.to_thread(self._create)
                plain = await asyncio.to_thread(self._plain_connection)
                self._writer, self._at_once = Connection(await self._connect(plain)), AtOnce(plain)
                await migrate(self, schemas, Migration.for_sqlite)
                await asyncio.to_thread(self._make_private)
                await self._use_wal()
                await self._rewrite_once()
                self._reader = Connection(await self._connect())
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

    def _plain_connection(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    async def _connect(self, plain: sqlite3.Connection | None = None) -> aiosqlite.Connection:
        raw = await aiosqlite.Connection(lambda: plain or self._plain_connection(), iter_chunk_size=64)
        self._connections.append(raw)
        await raw.executescript("PRAGMA journal_size_limit = 4000000; PRAGMA secure_delete = ON")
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

    async def _rewrite_once(self) -> None:
        """Earlier releases did not ask for `secure_delete`, so old text may lie anywhere in their files."""
        if await self._writer.rows("PRAGMA user_version") == _NEVER_REWRITTEN:
            try:
                await self._writer.rows("VACUUM")
                await self._writer.rows("PRAGMA user_version = 1")
            except StorageError as error:
                log.warning("%s %s", _NOT_REWRITTEN, error)
            with suppress(StorageError):
                await self._empty_the_wal()

    async def rows(self, sql: str, *values: object) -> list[Row]:
        return await self._reader.rows(sql, *values)

    async def write(self, sql: str, *values: object) -> list[Row]:
        if held.get():
            async with self.transaction():
                return await self._at_once.rows(sql, *values)
        async with self._writing:
            return await self._writer.rows(sql, *values)

    @asynccontextmanager
    async def transaction(
        self, thread: str = "", *, small: bool = False, urgent: bool = False
    ) -> AsyncIterator[Transaction]:
        async with self._writing.urgently if urgent else self._writing:
            try:
                await self._writer.rows("BEGIN IMMEDIATE")
                await check_claim(self._at_once)
                yield self._at_once if small or urgent else self._writer
                await self._writer.rows("COMMIT")
            except BaseException:
                # aiosqlite queues this before it first waits, so even a second cancel cannot skip it.
                await self._writer.raw.rollback()
                raise

    async def lock(self, tx: Transaction, space: str) -> None:
        """No two transactions overlap anyway."""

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

    async def row_key(self, tx: Transaction, table: str) -> list[str]:
        return await sqlite_keys.row_key(tx, table)

    async def tables_with(self, tx: Transaction, column: str) -> list[str]:
        found = await tx.rows(
            "SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
            "WHERE t.type = 'table' AND c.name = ?",
            column,
        )
        return [row["name"] for row in found]

    async def _empty_the_wal(self) -> bool:
        """Returns False if another program still reads from it. Waiting for that would hold up every writer."""
        with translated_errors():
            async with aiosqlite.connect(self.path, isolation_level=None, timeout=0.1) as raw:
                await raw.execute_fetchall("PRAGMA wal_checkpoint(PASSIVE)")  # most of the work, beside the writers
                async with self._writing:
                    ((is_busy, _, _),) = await raw.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_busy

    async def scrub(self, threads: Sequence[int]) -> None:
        async with self._scrubbing:
            await self.words.make_anew(threads)
            await sqlite_scrub.scrub(self.path, self._empty_the_wal)
        if await self.rows("PRAGMA user_version") == _NEVER_REWRITTEN:
            raise StorageError(_NOT_REWRITTEN)

    async def identity(self) -> str:
        return _identity(self.path)

    def check_room(self, size: int) -> None:
        """It goes into the WAL and then into the file. If only the first had room, no later write would."""
        if size > _SMALL_BYTES and shutil.disk_usage(self.path).free < 2 * size + _SMALL_BYTES:
            raise NoRoom("The disk is too full.")

    async def copy_to(self, empty_file: Path) -> None:
        """One moment's contents. Writers go on meanwhile, and would wait behind the copy if it were synced at once."""
        with empty_file.open("r+b") as file:
            copying = asyncio.create_task(self._reader.rows("VACUUM INTO ?", str(empty_file)))
            while not copying.done():
                await asyncio.wait([copying], timeout=0.05)
                await asyncio.to_thread(os.fsync, file.fileno())
        await copying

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
