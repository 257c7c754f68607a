"""When a follow-up is due it enters the inbox as a message, whose fixed id makes it fire once."""

import time

from agent.db.database import Database
from agent.errors import Refused
from bot.chat.records import Message, Origin
from bot.intake.intake import Intake
from bot.intake.workers import GetWorkers
from bot.store import followups

MOST_WAITING = 10  # in a thread
LONGEST_CHAIN = 5  # of follow-ups that schedule follow-ups, with nobody asking
_EARLY_SECONDS = 0.05  # by which a timer may be ahead of the clock


class FollowUps:
    def __init__(self, database: Database, intake: Intake, workers: GetWorkers) -> None:
        self._database = database
        self._intake = intake
        self._workers = workers

    async def schedule(self, asked: Message, due_at: float, note: str, cause: str) -> int:
        if asked.chain >= LONGEST_CHAIN:
            raise Refused(f"{LONGEST_CHAIN} follow-ups in a row is the limit. Ask whether more are wanted.")
        async with self._database.transaction(asked.thread) as tx:
            if (number := await followups.caused_by(tx, asked.thread, cause)) is None:
                if len(await followups.waiting(tx, asked.thread)) >= MOST_WAITING:
                    raise Refused(f"This thread has its limit of {MOST_WAITING} follow-ups. People can !cancel one.")
                number = await followups.add(tx, asked, due_at, note, cause)
        self._workers().wake_at(asked.thread, followups.LANE, due_at)
        return number

    async def fire_due(self, thread: str) -> None:
        for follow_up in await followups.waiting(self._database, thread):
            if follow_up.due_at <= time.time() + _EARLY_SECONDS:
                text = f"(This is follow-up {follow_up.number}, which you scheduled. It is now due.) {follow_up.note}"
                message_id = f"{followups.PREFIX}{follow_up.number}"
                await self._intake.receive(follow_up.asked.standing_in(Origin.TIMER, message_id, text))
                await followups.close(self._database, thread, follow_up.number)
