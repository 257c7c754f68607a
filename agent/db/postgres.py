"""Postgres, shared by any number of processes. A thread's transactions queue on an advisory lock."""

import asyncio
import logging
import re
import time
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool

from agent.db.database import Row, Transaction, task_range
from agent.db.fence import SHARED, held
from agent.db.migrate import Migration, Schema, migrate
from agent.db.postgres_connection import CHECKPOINT_TABLES, Connection, Raw, translated_errors
from agent.db.postgres_words import PostgresWords
from agent.errors import StorageError

if TYPE_CHECKING:
    from agent.db.postgres_saver import PostgresSaver

Pool = AsyncConnectionPool[Raw]

CONNECTIONS = 8
_URGENT_CONNECTIONS = 3  # which no turn can use up
_A_BURST, _BURST_SECONDS = 5, 3.0  # urgent transactions in line, and for how long they can hold one other back
_TRUSTED_SECONDS = 0.5  # to check a connection at every use would double the round trips
# Unless the URL says otherwise: a server that has vanished without a word is noticed in seconds.
_DEFAULTS = {
    "application_name": "threadpad",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
# The server frees the locks of a worker that was paused in a transaction.
_SESSION = """
    SET idle_in_transaction_session_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SET client_encoding = 'UTF8'
"""


async def _configure(raw: Raw) -> None:
    await raw.set_autocommit(True)
    await raw.execute(_SESSION)


async def _give_back(pool: Pool, raw: Raw) -> None:
    with suppress(psycopg.Error):
        await raw.rollback()
    await pool.putconn(raw)


def _parsed(url: str) -> dict[str, Any]:
    """No message may quote the URL. An unescaped @ or / would put a part of the password into the host or the port."""
    try:
        given = conninfo_to_dict(url)
        if "@" not in f"{given.get('host')}{given.get('dbname')}" and re.fullmatch(
            r"[\d,]*", str(given.get("port", ""))
        ):
            return given
    except (psycopg.Error, UnicodeError):
        pass
    raise StorageError(
        "The Postgres URL cannot be read: it looks like postgres://USER:PASSWORD@HOST/NAME. "
        "Percent-encode any @, / or % in the password, and give only parameters that libpq knows."
    )


class Postgres:
    joined = "string_agg(data, '')"

    def __init__(self, url: str) -> None:
        given = _parsed(url)
        self._options: dict[str, Any] = {**_DEFAULTS, **given}
        self.label = f"Postgres, {given.get('dbname', 'the default database')} at {given.get('host', 'this machine')}"
        self.words = PostgresWords(self)
        self._pool = self.new_pool(CONNECTIONS)
        self._urgent_pool = self.new_pool(_URGENT_CONNECTIONS, least=0)
        self._urgent_in_line, self._is_calm = 0, asyncio.Event()
        self._is_calm.set()
        logging.getLogger("psycopg").setLevel(logging.CRITICAL)  # an outage is reported by whatever it holds up

    def new_pool(self, size: int, least: int = 1) -> Pool:
        checked: weakref.WeakKeyDictionary[Raw, float] = weakref.WeakKeyDictionary()

        async def check(raw: Raw) -> None:
            if time.monotonic() < checked.get(raw, 0) + _TRUSTED_SECONDS:
                return
            try:
                await pool.check_connection(raw)
                checked[raw] = time.monotonic()
            except psycopg.Error:
                await pool.drain()  # after a restart all are dead, and the pool waits longer after each one
                raise

        pool: Pool = AsyncConnectionPool(
            kwargs=self._options,
            min_size=least,
            max_size=size,
            open=False,
            configure=_configure,
            check=check,
            timeout=15,
            reconnect_timeout=3,
        )
        return pool

    @classmethod
    async def open(cls, url: str, schemas: Sequence[Schema]) -> "Postgres":
        self = cls(url)
        async with self._own_connection() as connection:  # the pool would hide why it cannot connect
            if await connection.rows("SHOW server_encoding") != [{"server_encoding": "UTF8"}]:
                raise StorageError("The database must be created with ENCODING 'UTF8'.")
        try:
            await self._pool.open()
            await self._urgent_pool.open()
            await migrate(self, schemas, Migration.for_postgres)
        except BaseException:
            await self.close()
            raise
        return self

    @asynccontextmanager
    async def _own_connection(self) -> AsyncIterator[Connection]:
        with translated_errors():
            async with await psycopg.AsyncConnection.connect(**self._options) as raw:
                await _configure(raw)
                yield Connection(raw)

    @contextmanager
    def _in_line(self) -> Iterator[None]:
        self._urgent_in_line += 1
        if self._urgent_in_line > _A_BURST:
            self._is_calm.clear()
        try:
            yield
        finally:
            self._urgent_in_line -= 1
            if not self._urgent_in_line:
                self._is_calm.set()

    async def after_the_urgent(self) -> None:
        """In a burst of events, other work would take the processor time that their acknowledgements need."""
        if not self._is_calm.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_calm.wait(), _BURST_SECONDS)

    @asynccontextmanager
    async def connection(self, *, urgent: bool = False) -> AsyncIterator[Connection]:
        pool = self._urgent_pool if urgent else self._pool
        if not urgent:
            await self.after_the_urgent()
        with translated_errors():
            with self._in_line() if urgent else nullcontext():
                raw = await pool.getconn()
            try:
                yield Connection(raw)
            finally:
                await asyncio.shield(_give_back(pool, raw))

    async def rows(self, sql: str, *values: object) -> list[Row]:
        async with self.connection() as connection:
            return await connection.rows(sql, *values)

    async def write(self, sql: str, *values: object) -> list[Row]:
        async with self.transaction() if held.get() else self.connection() as connection:
            return await connection.rows(sql, *values)

    @asynccontextmanager
    async def transaction(
        self, thread: str = "", *, small: bool = False, urgent: bool = False
    ) -> AsyncIterator[Connection]:
        async with self.connection(urgent=urgent) as tx:
            await tx.rows("BEGIN")
            if claim := held.get():
                assert thread in ("", claim.thread) or thread.startswith(SHARED)
                (row,) = await tx.rows("SELECT locked_epoch(?, ?) AS epoch", claim.thread, claim.lane)
                claim.check(row["epoch"])
            if not claim or thread.startswith(SHARED):
                await self.lock(tx, thread)
            yield tx
            await tx.rows("COMMIT")

    async def lock(self, tx: Transaction, space: str) -> None:
        await tx.rows("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", space)

    async def saver(self) -> "PostgresSaver":
        from agent.db.postgres_saver import PostgresSaver

        return await PostgresSaver.open(self)

    async def prune(self, thread: str) -> None:
        # The saver's own pruning needs a transaction to itself, and so cannot stand behind the fence.
        async with self.transaction(thread) as tx:
            await tx.rows("SELECT prune_checkpoints(?, ?, ?)", thread, *task_range(thread))

    async def checkpoint_tables(self, tx: Transaction) -> list[str]:
        exist = await tx.rows("SELECT 1 WHERE to_regclass('checkpoints') IS NOT NULL")
        return list(CHECKPOINT_TABLES) if exist else []

    async def row_key(self, tx: Transaction, table: str) -> list[str]:
        return ["ctid"]

    async def tables_with(self, tx: Transaction, column: str) -> list[str]:
        found = await tx.rows(
            "SELECT CAST(table_name AS TEXT) AS name FROM information_schema.columns "
            "JOIN information_schema.tables USING (table_schema, table_name) WHERE table_schema = current_schema() "
            "AND table_type = 'BASE TABLE' AND data_type = 'text' AND CAST(column_name AS TEXT) = ?",
            column,
        )
        return [row["name"] for row in found]

    async def scrub(self, threads: Sequence[int]) -> None:
        """The server's vacuum, WAL and backups are its operator's."""

    async def identity(self) -> str:
        """A dump's tables get new ids, or are in another database or cluster. The way to the server does not count."""
        (row,) = await self.rows(
            "SELECT system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()) AS db_id, "
            "CAST(CAST('facts' AS regclass) AS oid) AS table_id FROM pg_control_system()"
        )
        return f"{row['system_identifier']}, {row['db_id']}, {row['table_id']}"

    def check_room(self, size: int) -> None:
        """Only the server knows."""

    @asynccontextmanager
    async def exclusively(self, scope: str) -> AsyncIterator[bool]:
        async with self._own_connection() as connection:
            (row,) = await connection.rows("SELECT pg_try_advisory_lock(hashtextextended(?, 1)) AS ours", scope)
            yield row["ours"]

    @asynccontextmanager
    async def sign_of_life(self, workers: Sequence[int]) -> AsyncIterator[None]:
        """A lock that goes when the process dies, and stays while it is only frozen."""
        async with self._own_connection() as connection:
            for worker in workers:
                await connection.rows("SELECT pg_advisory_lock_shared(hashtextextended(?, 2))", str(worker))
            yield

    async def lives(self, tx: Transaction, worker: int) -> bool:
        (row,) = await tx.rows("SELECT pg_try_advisory_xact_lock(hashtextextended(?, 2)) AS free", str(worker))
        return not row["free"]

    async def close(self) -> None:
        await asyncio.gather(self._pool.close(timeout=2), self._urgent_pool.close(timeout=2))
