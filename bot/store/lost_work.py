"""A thread's requests that the database takes for unanswered, and dropping one that the chat shows as answered."""

from dataclasses import dataclass

from agent.db.database import Reader, Transaction
from bot.store import inbox, turns
from bot.store.inbox.past import Request, pass_over, unanswered


@dataclass(frozen=True)
class Pending(Request):
    has_posted: bool  # its turn has, or has tried to
    is_delivering: bool  # its turn has posted and has its answer, so it can be finished without doing anything twice


async def pending(reader: Reader, thread: str) -> list[Pending]:
    begun, found = await turns.replies_begun(reader, thread), []
    for row in await unanswered(reader, thread, [*begun]):
        has_posted, has_answer = begun.get(row.turn or 0, (False, False))
        found.append(Pending(**vars(row), has_posted=has_posted, is_delivering=has_posted and has_answer))
    return found


async def drop(tx: Transaction, thread: str, request: Request) -> None:
    await pass_over(tx, thread, request)
    await turns.drop(tx, request.id)


async def open_turns(tx: Transaction, thread: str) -> None:
    """Must follow `drop` in its transaction."""
    for lane in await inbox.lanes_with_news(tx, thread):
        await turns.open_next(tx, thread, lane)
