"""What the inbox knows of a thread's past: for reading the thread back, and for saying what began a turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.db.database import Reader, Transaction, columns, parameters
from agent.store.transcript import FOLLOW_UP
from bot.store.inbox import AFTER_EVERY_EDIT, AGENT, CALLED_OFF, HANDED_OVER, HELD


@dataclass(frozen=True)
class Heard:
    lane: str
    sent_at: float
    edited_at: float

    @property
    def is_deleted(self) -> bool:
        return self.edited_at >= AFTER_EVERY_EDIT


@dataclass(frozen=True)
class Request:
    id: int
    message_id: str
    lane: str
    sent_at: float
    edited_at: float
    mentioned: int
    turn: int | None


@dataclass(frozen=True)
class Asked:
    message_id: str
    speaker_id: str
    scheduled: tuple[str, int] | None  # the key of the follow-up, routine or watch that sent it
    command: str  # the id of the command that left it for the agent


async def asked_in(reader: Reader, thread: str, turn: int, *, only_first: bool) -> list[Asked]:
    """The message that began it, and those that it took in, which no index finds."""
    rows = await reader.rows(
        "SELECT message_id, speaker_id, run_thread, run_number FROM inbox "
        f"WHERE thread = ? AND {'id' if only_first else 'turn'} = ? AND speaker_id <> '' ORDER BY id <> turn, id",
        *(thread, turn),
    )
    found = []
    for row in rows:
        its, run = row["message_id"], (row["run_thread"], row["run_number"]) if row["run_thread"] else None
        is_a_follow_up = its.startswith(FOLLOW_UP) and its.removeprefix(FOLLOW_UP).isdecimal()
        scheduled = (thread, int(its.removeprefix(FOLLOW_UP))) if is_a_follow_up else run
        command = its.removeprefix(HANDED_OVER) if its.startswith(HANDED_OVER) else ""
        found.append(Asked(its, row["speaker_id"], scheduled, command))
    return found


async def heard(reader: Reader, thread: str) -> dict[str, Heard]:
    rows = await reader.rows(f"SELECT message_id, {columns(Heard)} FROM inbox WHERE thread = ?", thread)
    return {row.pop("message_id"): Heard(**row) for row in rows}


async def had_a_turn(reader: Reader, thread: str, message_id: str) -> bool:
    query = "SELECT 1 FROM inbox WHERE thread = ? AND message_id = ? AND turn IS NOT NULL"
    return bool(await reader.rows(query, thread, message_id))


async def unanswered(reader: Reader, thread: str, open_turns: Sequence[int]) -> list[Request]:
    """The requests that wait, or that belong to these turns."""
    waits = f"payload IS NOT NULL AND COALESCE(turn, {CALLED_OFF}) IN ({CALLED_OFF}, {HELD})"
    condition = f"thread = ? AND addressed = 1 AND ({waits} OR turn IN ({parameters(open_turns)}))"
    rows = await reader.rows(f"SELECT {columns(Request)} FROM inbox WHERE {condition}", thread, *open_turns)
    return [Request(**row) for row in rows]


async def pass_over(tx: Transaction, thread: str, request: Request) -> None:
    """It asks for nothing any more, and nor do those that its turn has taken. A command is on no record."""
    payload = "payload" if request.lane == AGENT else "NULL"
    update = f"UPDATE inbox SET addressed = 0, marked = 0, payload = {payload} WHERE thread = ? AND ? IN (id, turn)"
    await tx.rows(update, thread, request.id)
