"""Follow-ups. When one is due it enters the inbox as a message, whose fixed id makes it fire once."""

import time
from dataclasses import dataclass, replace

from agent.db.database import Database
from agent.errors import Refused
from bot.chat.records import Message

LANE = "follow-ups"
PREFIX = "follow-up:"
MOST_WAITING = 10  # in a thread
LONGEST_CHAIN = 5  # of follow-ups that schedule follow-ups, with nobody asking


@dataclass(frozen=True)
class FollowUp:
    thread: str
    number: int
    due_at: float
    note: str
    message: str

    def as_message(self) -> Message:
        asked = Message.from_json(self.message)
        text = f"(This is follow-up {self.number}, which you scheduled. It is now due.) {self.note}"
        return replace(asked.standing_in(f"{PREFIX}{self.number}", text), follow_up=asked.follow_up + 1)


class FollowUps:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, asked: Message, due_at: float, note: str, cause: str) -> int:
        if asked.follow_up >= LONGEST_CHAIN:
            raise Refused(f"{LONGEST_CHAIN} follow-ups in a row is the limit. Ask whether more are wanted.")
        async with self._database.transaction(asked.thread) as tx:
            rows = await tx.rows("SELECT number, cause, done FROM follow_ups WHERE thread = ?", asked.thread)
            if repeated := [row["number"] for row in rows if row["cause"] == cause]:
                return int(repeated[0])
            if sum(not row["done"] for row in rows) >= MOST_WAITING:
                raise Refused(f"This thread has its limit of {MOST_WAITING} follow-ups. People can !cancel one.")
            await tx.rows(
                "INSERT INTO follow_ups (thread, number, due_at, note, message, cause) VALUES (?, ?, ?, ?, ?, ?)",
                *(asked.thread, len(rows) + 1, due_at, note, asked.standing_in("", "").to_json(), cause),
            )
        return len(rows) + 1

    async def waiting(self, thread: str | None = None) -> list[FollowUp]:
        rows = await self._database.rows(
            "SELECT thread, number, due_at, note, message FROM follow_ups "
            f"WHERE done = 0 {'AND thread = ?' if thread else ''} ORDER BY due_at, number",
            *([thread] if thread else []),
        )
        return [FollowUp(**row) for row in rows]

    async def due(self, thread: str) -> list[FollowUp]:
        return [follow_up for follow_up in await self.waiting(thread) if follow_up.due_at <= time.time() + 0.05]

    async def close(self, thread: str, number: int) -> bool:
        return bool(
            await self._database.write(
                "UPDATE follow_ups SET done = 1 WHERE thread = ? AND number = ? AND done = 0 RETURNING number",
                *(thread, number),
            )
        )
