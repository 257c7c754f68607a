"""Model calls and tokens, by thread, turn, person and day (UTC)."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from agent.db.database import Database, Transaction


@dataclass(frozen=True)
class Spent:
    calls: int = 0
    sent: int = 0
    cached: int = 0  # of those sent
    received: int = 0

    @property
    def tokens(self) -> int:
        return self.sent + self.received


def _today() -> int:
    return int(time.time() // 86_400)


class Usage:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.on_spent: Callable[[Spent], None] = lambda spent: None

    async def add(self, thread: str, turn: int, person: str, spent: Spent) -> None:
        self.on_spent(spent)
        await self._database.write(
            "INSERT INTO usage (thread, turn, person, day, calls, sent, cached, received) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (thread, turn, person, day) DO UPDATE SET "
            "calls = usage.calls + excluded.calls, sent = usage.sent + excluded.sent, "
            "cached = usage.cached + excluded.cached, received = usage.received + excluded.received",
            thread,
            turn,
            person,
            _today(),
            spent.calls,
            spent.sent,
            spent.cached,
            spent.received,
        )

    async def detach(self, tx: Transaction, thread: str) -> None:
        """The counts outlast their thread, or erasing would be a way around the daily limit."""
        await tx.rows("UPDATE usage SET thread = ? WHERE thread = ?", f"erased:{uuid.uuid4().hex}", thread)

    async def _total(self, condition: str, *values: object) -> Spent:
        sums = ", ".join(f"SUM({name}) AS {name}" for name in ("calls", "sent", "cached", "received"))
        (row,) = await self._database.rows(f"SELECT {sums} FROM usage WHERE {condition}", *values)
        return Spent(**{name: int(value or 0) for name, value in row.items()})

    async def of_thread(self, thread: str) -> Spent:
        return await self._total("thread = ?", thread)

    async def of_turn(self, thread: str, turn: int) -> Spent:
        return await self._total("thread = ? AND turn = ?", thread, turn)

    async def today(self, person: str) -> Spent:
        return await self._total("person = ? AND day = ?", person, _today())
