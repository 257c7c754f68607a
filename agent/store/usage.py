"""What model calls have cost: a row for each thread, day (UTC), person, routine and model.

The rows outlast their thread, or erasing would be a way around the daily limit. So they hold none of its words.
"""

import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import astuple, dataclass, fields
from typing import Literal

from agent.db.database import Database, Row, Transaction

DAY_SECONDS = 86_400
NO_TURN = 0  # of a command's call
DIRECT = "direct"  # in place of a channel, for every DM

By = Literal["person", "channel", "model", "routine"]


@dataclass(frozen=True)
class Spent:
    calls: int = 0
    sent: int = 0
    cached: int = 0  # of those sent
    received: int = 0
    cost: int = 0  # in billionths of a US dollar, of the calls that have a known price
    unpriced: int = 0  # the tokens of the other calls
    estimated: int = 0  # the tokens that we counted, since the server did not

    @property
    def tokens(self) -> int:
        return self.sent + self.received

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Account:
    """What a call is booked under, besides its thread and its person."""

    person_name: str = ""
    channel: str = ""
    channel_name: str = ""
    channel_tells_thread: bool = False  # so it goes when the thread is erased
    routine: tuple[int, int] = (0, 0)  # or a watch: the number of the thread that set it, and its number there


@dataclass(frozen=True)
class Group:
    key: tuple[str | int, ...]
    name: str  # the latest, of a person or a channel
    turns: int  # one that used two models is in the group of each
    turns_begun: int  # and here only in the first one's, so these add up
    spent: Spent


_AMOUNTS = [field.name for field in fields(Spent)]
_SUMS = ", ".join(f"SUM({name}) AS {name}" for name in _AMOUNTS)
_KEY = "thread, day, person, routine_in, routine, model"
_GROUPS: dict[By, tuple[tuple[str, ...], str]] = {
    "person": (("person",), "person_name"),
    "channel": (("channel",), "channel_name"),
    "model": (("model",), ""),
    "routine": (("routine_in", "routine"), ""),
}

# A row knows the last turn that added to it. A thread runs one turn at a time, so that is enough to count each once.
_IS_NEW = (
    f"CASE WHEN ? = {NO_TURN} OR EXISTS (SELECT 1 FROM usage WHERE thread = ? AND turn = ? {{}}) THEN 0 ELSE 1 END"
)
_GOES_ON = f"excluded.turn IN (usage.turn, {NO_TURN})"
_ADD = (
    f"INSERT INTO usage ({_KEY}, person_name, channel, channel_name, channel_tells_thread, turn, turn_calls, "
    f"{', '.join(_AMOUNTS)}, turns_begun, turns) "
    f"VALUES ({'?, ' * (12 + len(_AMOUNTS))}{_IS_NEW.format('')}, {_IS_NEW.format('AND model = ?')}) "
    f"ON CONFLICT ({_KEY}) DO UPDATE SET "
    + "".join(f"{name} = usage.{name} + excluded.{name}, " for name in _AMOUNTS)
    + "".join(
        f"{name} = usage.{name} + CASE WHEN {_GOES_ON} THEN 0 ELSE excluded.{name} END, "
        for name in ("turns_begun", "turns")
    )
    + "".join(
        f"{name} = COALESCE(NULLIF(excluded.{name}, ''), usage.{name}), " for name in ("person_name", "channel_name")
    )
    + f"turn_calls = excluded.turn_calls + CASE WHEN {_GOES_ON} THEN usage.turn_calls ELSE 0 END, "
    f"turn = CASE WHEN {_GOES_ON} THEN usage.turn ELSE excluded.turn END"
)


def _today() -> int:
    return int(time.time() // DAY_SECONDS)


def _spent(row: Row) -> Spent:
    return Spent(*(int(row[name] or 0) for name in _AMOUNTS))


class Usage:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.on_spent: Callable[[Spent], None] = lambda spent: None

    async def add(
        self,
        thread: str,
        turn: int,
        person: str,
        account: Account,
        model: str,
        spent: Spent,
        also: Callable[[Transaction], Awaitable[object]] | None = None,
        *,
        is_a_step: bool = True,
    ) -> None:
        """`also` writes more in the same transaction. Only a step counts toward the turn's limit after a restart."""
        self.on_spent(spent)
        values = (
            *(thread, _today(), person, *account.routine, model),
            *(account.person_name, account.channel, account.channel_name, int(account.channel_tells_thread)),
            *(turn, spent.calls if is_a_step and turn != NO_TURN else 0, *vars(spent).values()),
            *(turn, thread, turn),
            *(turn, thread, turn, model),
        )
        if also is None:
            await self._database.write(_ADD, *values)
            return
        async with self._database.transaction(thread, small=True) as tx:
            await tx.rows(_ADD, *values)
            await also(tx)

    async def detach(self, tx: Transaction, thread: str) -> None:
        forgotten = "channel = '', channel_name = '', channel_tells_thread = 0"
        await tx.rows(f"UPDATE usage SET {forgotten} WHERE thread = ? AND channel_tells_thread = 1", thread)
        update = f"UPDATE usage SET thread = ?, turn = {NO_TURN}, turn_calls = 0 WHERE thread = ?"
        await tx.rows(update, f"erased:{uuid.uuid4().hex}", thread)

    async def _total(self, condition: str, *values: object) -> Spent:
        (row,) = await self._database.rows(f"SELECT {_SUMS} FROM usage WHERE {condition}", *values)
        return _spent(row)

    async def of_thread(self, thread: str) -> Spent:
        return await self._total("thread = ?", thread)

    async def today(self, person: str) -> Spent:
        return await self._total("person = ? AND day = ?", person, _today())

    async def calls_of_turn(self, thread: str, turn: int) -> int:
        """The steps of the thread's latest turn."""
        query = "SELECT SUM(turn_calls) AS calls FROM usage WHERE thread = ? AND turn = ?"
        return int((await self._database.rows(query, thread, turn))[0]["calls"] or 0)

    async def grouped(self, by: By, since_day: int = 0) -> list[Group]:
        key, name = _GROUPS[by]
        rows = await self._database.rows(
            f"SELECT {', '.join(key)}, SUM(turns) AS turns, SUM(turns_begun) AS turns_begun, {_SUMS} "
            f"FROM usage WHERE day >= ? GROUP BY {', '.join(key)}",
            since_day,
        )
        names = await self._latest_names(key[0], name) if name else {}
        return [
            Group(
                tuple(row[column] for column in key),
                names.get(row[key[0]], ""),
                int(row["turns" if by == "model" else "turns_begun"]),
                int(row["turns_begun"]),
                _spent(row),
            )
            for row in rows
        ]

    async def _latest_names(self, key: str, name: str) -> dict[str, str]:
        query = f"SELECT {key}, {name} FROM usage WHERE {name} <> '' GROUP BY {key}, {name} ORDER BY MAX(day)"
        return {row[key]: row[name] for row in await self._database.rows(query)}
