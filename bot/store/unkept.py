"""The tables `refusals` and `overtaken`: the little that is noted of messages that are not kept."""

from agent.db.database import Database, Transaction, insert
from bot.chat.records import Message


async def note_refusal(tx: Transaction, message: Message) -> bool:
    """Returns whether it is a new attempt, and not a repeated event for one that has been answered."""
    if_newer = (
        "ON CONFLICT (person) DO UPDATE SET sent_at = excluded.sent_at "
        "WHERE refusals.sent_at < excluded.sent_at RETURNING person"
    )
    return bool(await insert(tx, "refusals", {"person": message.speaker_id, "sent_at": message.sent_at}, if_newer))


async def note_overtaking(tx: Transaction, reply: Message) -> None:
    await insert(tx, "overtaken", {"thread": reply.thread, "sent_at": reply.sent_at}, "ON CONFLICT DO NOTHING")


async def was_overtaken(tx: Transaction, thread: str) -> bool:
    return bool(await tx.rows("DELETE FROM overtaken WHERE thread = ? RETURNING thread", thread))


async def forget_overtaking(database: Database, before: float) -> None:
    await database.write("DELETE FROM overtaken WHERE sent_at < ?", before)
