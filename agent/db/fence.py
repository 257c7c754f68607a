"""The fence against a worker that wakes late.

Whoever begins on a lane of a thread raises its epoch, and works under that claim. Each write that is
made under a claim, however deep in the call stack, goes through only while the epoch still stands.
"""

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from agent.db.database import Reader, Transaction, columns, parameters
from agent.errors import Superseded

SHARED = "shared:"  # begins the key of a space that is no thread's, to which any claim may write
EPOCH = "SELECT epoch FROM epochs WHERE thread = ? AND lane = ?"


@dataclass(frozen=True)
class Claim:
    thread: str
    lane: str
    epoch: int

    def check(self, epoch: int | None) -> None:
        """`epoch` is the lane's epoch now."""
        if epoch != self.epoch:
            raise Superseded("Another worker has taken the thread over, or it was erased.")


held: ContextVar[Claim | None] = ContextVar("claim", default=None)


@contextlib.contextmanager
def unclaimed() -> Iterator[None]:
    """For a write to another thread, which must be as right from a late worker as from any."""
    token = held.set(None)
    try:
        yield
    finally:
        held.reset(token)


async def raise_epoch(tx: Transaction, thread: str, lane: str) -> Claim:
    (row,) = await tx.rows(
        "INSERT INTO epochs (thread, lane, epoch) VALUES (?, ?, 1) "
        "ON CONFLICT (thread, lane) DO UPDATE SET epoch = epochs.epoch + 1 RETURNING epoch",
        thread,
        lane,
    )
    return Claim(thread, lane, row["epoch"])


async def check_claim(reader: Reader) -> None:
    """Raises Superseded if this task works under a claim that no longer stands."""
    if claim := held.get():
        (row,) = await reader.rows(f"SELECT ({EPOCH}) AS epoch", claim.thread, claim.lane)
        claim.check(row["epoch"])


async def end_claims(tx: Transaction, thread: str) -> None:
    """All of a thread's, but the one that this task works under."""
    await tx.rows("UPDATE epochs SET epoch = epoch + 1 WHERE thread = ? AND lane <> ?", thread, own_lane())


def own_lane() -> str:
    claim = held.get()
    return claim.lane if claim else ""


async def standing(reader: Reader, threads: Sequence[str]) -> set[Claim]:
    rows = await reader.rows(f"SELECT {columns(Claim)} FROM epochs WHERE thread IN ({parameters(threads)})", *threads)
    return {Claim(**row) for row in rows}
