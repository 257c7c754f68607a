"""The little that the stores ask of a database. Values always travel as `?` parameters."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

Row = dict[str, Any]
_WORK_SECONDS = 0.05

TASK_MARK = "\x1f"  # a subagent's checkpoints are kept under its thread's key, this, and its call


class Reader(Protocol):
    async def rows(self, sql: str, *values: object) -> list[Row]: ...


class Transaction(Reader, Protocol):
    async def many(self, sql: str, values: Iterable[Sequence[object]]) -> None: ...


class Words(Protocol):
    """Which passages hold a word. Those that one call adds or removes are all of one thread."""

    async def begin(self, tx: Transaction, first: int) -> None:
        """A thread is about to get its first passage."""

    async def add(self, tx: Transaction, terms: Mapping[int, str]) -> None: ...

    async def remove(self, tx: Transaction, passages: Sequence[int]) -> None: ...

    async def holding(self, term: str, threads: Sequence[int]) -> str:
        """The ids, with commas between them, of the passages that hold a word with the same stem.

        `threads` are numbers, in order, of threads that have passages. Some ids may be of other threads.
        """

    async def beginning(self, starts: Sequence[str], without: str, threads: Sequence[int]) -> dict[int, str]:
        """By id, the terms of the passages that hold a word which begins with one of `starts`.

        A start shorter than `SHORTEST_START` must be the whole word. Passages of other threads are left out,
        and so are those that `holding` gives for `without`.
        """


class Database(Reader, Protocol):
    """`rows` only reads, and sees what is committed. Every write is fenced, and every failure is a StorageError."""

    label: str  # where it is, without any secret
    joined: str  # its aggregate that joins the blobs in a column called `data`

    @property
    def words(self) -> Words: ...

    def transaction(
        self, thread: str = "", *, small: bool = False, urgent: bool = False
    ) -> AbstractAsyncContextManager[Transaction]:
        """No two transactions on one thread overlap. Inside one, use nothing but it: connections are few.

        A `small` one touches a few rows, so its statements may run on the event loop.
        An `urgent` one, for which an acknowledgement waits, is small too, and goes before the others.
        """

    async def lock(self, tx: Transaction, space: str) -> None:
        """Makes it a transaction on that shared space too. A thread comes first, so none wait for each other."""

    async def write(self, sql: str, *values: object) -> list[Row]:
        """Run one statement as a transaction of its own."""

    async def saver(self) -> "BaseCheckpointSaver[str]": ...

    async def prune(self, thread: str) -> None:
        """Between turns: drop every checkpoint of the thread but its newest, and all of its subagents'."""

    async def checkpoint_tables(self, tx: Transaction) -> list[str]:
        """None exist until a saver has been opened."""

    async def tables_with(self, tx: Transaction, column: str) -> list[str]: ...

    async def row_key(self, tx: Transaction, table: str) -> list[str]:
        """The columns by which the engine finds one of its rows."""

    async def scrub(self, threads: Sequence[int]) -> None:
        """Remove what was deleted in the threads with these numbers from the disk too, if that is in our hands."""

    async def identity(self) -> str:
        """It lasts over restarts, and differs in a copy that has been put in its place."""

    def check_room(self, size: int) -> None:
        """Raises NoRoom if it is known that so many bytes will not fit."""

    def exclusively(self, scope: str) -> AbstractAsyncContextManager[bool]:
        """Whether no other process holds `scope`. If none does, we do, until the block or the process ends."""

    async def close(self) -> None: ...


def under(start: str) -> tuple[str, str]:
    """The bounds between which lies each key that goes on from `start`. Unlike LIKE, they can use an index."""
    return start, start[:-1] + chr(ord(start[-1]) + 1)


OF_TASKS = "thread_id > ? AND thread_id < ?"


def task_range(thread: str) -> tuple[str, str]:
    """The values for OF_TASKS that select the checkpoints of a thread's subagents."""
    return under(thread + TASK_MARK)


def parameters(values: Sequence[object]) -> str:
    """Placeholders for `IN (...)`."""
    return ",".join("?" * len(values)) or "NULL"


@cache
def columns(record: type) -> str:
    """A dataclass's fields, for a query. With `*`, a column that a newer worker adds would stop this one."""
    return ", ".join(field.name for field in fields(record))


async def insert(tx: Transaction, table: str, row: Row, ending: str = "") -> list[Row]:
    """`ending` is an ON CONFLICT or a RETURNING clause."""
    values = list(row.values())
    return await tx.rows(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({parameters(values)}) {ending}", *values)


async def in_steps(database: Database, thread: str, step: Callable[[Transaction], Awaitable[bool]]) -> None:
    """Repeat `step`, each in a transaction, for as long as it returns True.

    It rests for as long as it has worked. Another process gets the lock only by trying at a moment when it is free.
    """
    goes_on, worked = True, 0.0
    while goes_on:
        async with database.transaction(thread) as tx:
            began = time.monotonic()
            goes_on = await step(tx)
        if goes_on and (worked := worked + time.monotonic() - began) > _WORK_SECONDS:
            await asyncio.sleep(worked)
            worked = 0


async def drop_checkpoints(database: Database, tx: Transaction, thread: str) -> None:
    for table in await database.checkpoint_tables(tx):
        await tx.rows(f"DELETE FROM {table} WHERE thread_id = ? OR ({OF_TASKS})", thread, *task_range(thread))
