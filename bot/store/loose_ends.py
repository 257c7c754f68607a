"""The table `loose_ends`: signs of work that a closed turn has left in the chat, and that have yet to be taken off."""

from collections.abc import Collection

from agent.db.database import Database, Reader, Transaction

LANE = "loose-ends"
LANES = f"SELECT thread, '{LANE}' FROM loose_ends"
_QUESTION = "question:"
STATUS = ""  # in place of the id of a marked message: the thread's own status


def of_a_question(turn: int) -> str:
    """In place of a message's id: the buttons of that turn's question."""
    return f"{_QUESTION}{turn}"


def question_in(loose_end: str) -> int | None:
    return int(loose_end.removeprefix(_QUESTION)) if loose_end.startswith(_QUESTION) else None


async def add(tx: Transaction, thread: str, message_ids: Collection[str]) -> None:
    for message_id in message_ids:
        await tx.rows("INSERT INTO loose_ends (thread, message_id) VALUES (?, ?)", thread, message_id)


async def first(reader: Reader, thread: str) -> tuple[int, str] | None:
    """Its own id, and its message's. The status comes last, since it may have to wait for another turn."""
    query = "SELECT id, message_id FROM loose_ends WHERE thread = ? ORDER BY message_id DESC LIMIT 1"
    return next(((row["id"], row["message_id"]) for row in await reader.rows(query, thread)), None)


async def drop(database: Database, loose_end: int) -> None:
    await database.write("DELETE FROM loose_ends WHERE id = ?", loose_end)
