"""The table `follow_ups`. One that is done stays, so that its number is never used again."""

from dataclasses import dataclass, replace

from agent.db.database import Database, Reader, Transaction, columns, insert
from bot.chat.records import Message
from bot.store import stored

LANE = "follow-ups"
PREFIX = "follow-up:"  # of the id of the message that one becomes
DUE_LANES = f"SELECT thread, '{LANE}' AS lane FROM follow_ups WHERE done = 0 AND due_at <= ?"


@dataclass(frozen=True)
class FollowUp:
    thread: str
    number: int
    due_at: float
    note: str
    message: str

    @property
    def asked(self) -> Message:
        return stored.message(self.message)


async def _waiting(reader: Reader, condition: str, *values: object) -> list[FollowUp]:
    query = f"SELECT {columns(FollowUp)} FROM follow_ups WHERE done = 0 {condition} ORDER BY due_at, number"
    return [FollowUp(**row) for row in await reader.rows(query, *values)]


async def waiting(reader: Reader, thread: str) -> list[FollowUp]:
    return await _waiting(reader, "AND thread = ?", thread)


async def all_waiting(reader: Reader) -> list[FollowUp]:
    return await _waiting(reader, "")


async def caused_by(reader: Reader, thread: str, cause: str) -> int | None:
    rows = await reader.rows("SELECT number FROM follow_ups WHERE thread = ? AND cause = ?", thread, cause)
    return rows[0]["number"] if rows else None


async def add(tx: Transaction, asked: Message, due_at: float, note: str, cause: str) -> int:
    (count,) = await tx.rows("SELECT COUNT(*) AS n FROM follow_ups WHERE thread = ?", asked.thread)
    message = stored.dump(replace(asked.wordless(), placeholder=""))
    follow_up = FollowUp(asked.thread, count["n"] + 1, due_at, note, message)
    await insert(tx, "follow_ups", {**vars(follow_up), "cause": cause})
    return follow_up.number


async def close(database: Database, thread: str, number: int) -> bool:
    update = "UPDATE follow_ups SET done = 1 WHERE thread = ? AND number = ? AND done = 0 RETURNING number"
    return bool(await database.write(update, thread, number))


async def drop_all(tx: Transaction, thread: str) -> None:
    await tx.rows("DELETE FROM follow_ups WHERE thread = ?", thread)
