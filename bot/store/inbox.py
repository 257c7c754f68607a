"""The inbox and the open turns: what has been accepted, and is not yet answered.

A message's row stays for good, as proof that it was seen. Its payload goes once it is on the record.
A thread has at most one open turn in each lane. Closing one opens the next in the same transaction,
so at no moment does a stored message wait without a turn that will reach it.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agent.db.database import Database, Transaction, marks
from agent.db.fence import check_claim
from agent.events import Decision
from bot.chat.answer import Answer
from bot.chat.records import Memo, Message
from bot.store import approvals, followups

AGENT = "agent"  # the lane of messages for the agent; commands have lanes of their own
STOPPED, SET_ASIDE = "stopped", "set aside"

TRIES = 3
_TRIES_IN_COMPANY = 5

LANES_WITH_WORK = "SELECT thread, lane FROM turns UNION SELECT thread, lane FROM inbox WHERE payload IS NOT NULL"


@dataclass(frozen=True)
class Waiting:
    id: int
    message: Message
    addressed: bool
    turn: int | None


@dataclass(frozen=True)
class OpenTurn:
    id: int
    lane: str
    message: Message
    begun: bool
    crashes: int
    verdict: str | None
    answer: Answer | None
    memo: Memo


async def open_next(tx: Transaction, thread: str, lane: str) -> None:
    if await tx.rows("SELECT 1 FROM turns WHERE thread = ? AND lane = ?", thread, lane):
        return
    first = await tx.rows(
        "UPDATE inbox SET turn = id WHERE id = (SELECT id FROM inbox WHERE thread = ? AND lane = ? "
        "AND payload IS NOT NULL AND addressed = 1 AND turn IS NULL ORDER BY sent_at, id LIMIT 1) "
        "RETURNING id, payload",
        *(thread, lane),
    )
    for row in first:
        await tx.rows(
            "INSERT INTO turns (id, thread, lane, message) VALUES (?, ?, ?, ?)",
            row["id"],
            thread,
            lane,
            row["payload"],
        )


async def stop_turn(tx: Transaction, thread: str, before: float = math.inf) -> int | None:
    """Mark the thread's turn as stopped, if it is still at work on something asked before then. Returns its id."""
    stopped = await tx.rows(
        "UPDATE turns SET verdict = COALESCE(verdict, ?) WHERE thread = ? AND lane = ? AND answer IS NULL "
        "AND (SELECT sent_at FROM inbox WHERE inbox.id = turns.id) <= ? RETURNING id",
        *(STOPPED, thread, AGENT, before),
    )
    for turn in stopped:  # what waited for it is remembered, but must not start the work again
        await tx.rows(
            "UPDATE inbox SET turn = ? WHERE thread = ? AND lane = ? AND payload IS NOT NULL AND addressed = 1 "
            "AND turn IS NULL AND sent_at <= ? AND message_id NOT LIKE ?",
            *(turn["id"], thread, AGENT, before, followups.PREFIX + "%"),
        )
    return stopped[0]["id"] if stopped else None


async def count_crash(tx: Transaction, lanes: Sequence[tuple[str, str]]) -> None:
    """A process has died with these lanes. Count that against the turns that were running.

    Which of several turns killed it cannot be known, so a turn is set aside only after a try that
    it had to itself. If it never gets one, a few more tries decide.
    """
    running = await tx.rows("SELECT id, thread, lane FROM turns WHERE running = 1")
    crashed = [row["id"] for row in running if (row["thread"], row["lane"]) in lanes]
    await tx.rows(
        "UPDATE turns SET running = 0, crashes = crashes + 1, "
        f"verdict = CASE WHEN crashes + 1 >= ? THEN ? ELSE verdict END WHERE id IN ({marks(crashed)})",
        *(TRIES if len(crashed) == 1 else _TRIES_IN_COMPANY, SET_ASIDE, *crashed),
    )


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def unrecorded(self, thread: str) -> list[Waiting]:
        rows = await self._database.rows(
            "SELECT id, payload, addressed, turn, sent_at FROM inbox "
            "WHERE thread = ? AND lane = ? AND payload IS NOT NULL",
            *(thread, AGENT),
        )
        rows.sort(key=lambda row: (row["sent_at"], row["id"]))
        return [Waiting(r["id"], Message.from_json(r["payload"]), bool(r["addressed"]), r["turn"]) for r in rows]

    async def unchanged(self, tx: Transaction, rows: Sequence[Waiting]) -> set[int]:
        """Those that have not been edited, deleted, or recorded by another process since they were read."""
        ids = [row.id for row in rows]
        now = await tx.rows(f"SELECT id, edited_at FROM inbox WHERE id IN ({marks(ids)}) AND payload IS NOT NULL", *ids)
        edited_at = {row["id"]: row["edited_at"] for row in now}
        return {row.id for row in rows if edited_at.get(row.id) == row.message.edited_at}

    async def recorded(self, tx: Transaction, rows: Sequence[Waiting], turn: int | None) -> None:
        await tx.many(
            "UPDATE inbox SET payload = NULL, turn = COALESCE(turn, ?) WHERE id = ?",
            [(turn if row.addressed else None, row.id) for row in rows],
        )

    async def current(self, thread: str, lane: str) -> OpenTurn | None:
        rows = await self._database.rows("SELECT * FROM turns WHERE thread = ? AND lane = ?", thread, lane)
        if not rows:
            return None
        row = rows[0]
        message, data = Message.from_json(row["message"]), json.loads(row["memo"])

        async def save() -> None:
            await self._set(row["id"], memo=json.dumps(data))

        answer = Answer.from_json(row["answer"]) if row["answer"] else None
        memo = Memo(f"{message.id}-{row['id']}", data, save, self._check)
        return OpenTurn(row["id"], lane, message, bool(row["begun"]), row["crashes"], row["verdict"], answer, memo)

    async def _check(self) -> None:
        while True:
            asked = time.monotonic()
            await check_claim(self._database)
            if time.monotonic() - asked < 5:  # else the process may have been paused with the answer on its way
                return

    async def _set(self, turn: int, **values: Any) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        await self._database.write(f"UPDATE turns SET {columns} WHERE id = ?", *values.values(), turn)

    async def began(self, turn: OpenTurn) -> None:
        await self._set(turn.id, begun=1, running=1)

    async def progressed(self, turn: OpenTurn) -> None:
        await self._set(turn.id, crashes=0)

    async def answered(self, turn: OpenTurn, answer: Answer) -> None:
        async with self._database.transaction(turn.message.thread) as tx:
            await tx.rows("UPDATE turns SET answer = ?, running = 0 WHERE id = ?", answer.to_json(), turn.id)
            if turn.lane == AGENT:
                await approvals.replace_with(tx, turn.id, turn.message.standing_in("", ""), answer.calls)

    async def decision(self, thread: str) -> Decision | None:
        """On the calls that the last turn proposed, if any. A turn that starts without one denies them."""
        if (waiting := await approvals.pending(self._database, thread)) and not waiting.decided:
            async with self._database.transaction(thread) as tx:
                await approvals.settle(tx, thread, approvals.DENY)
                waiting = await approvals.pending(tx, thread)
        return waiting.decision if waiting else None

    async def paused(self, turn: OpenTurn) -> None:
        """The turn was left on purpose, so the next start does not count it as a crash."""
        await self._set(turn.id, running=0)

    async def marked(self, turn: OpenTurn) -> list[str]:
        rows = await self._database.rows(
            "SELECT message_id FROM inbox WHERE thread = ? AND marked = 1 AND turn = ?",
            turn.message.thread,
            turn.id,
        )
        return [row["message_id"] for row in rows]

    async def last_asked(self, turn: OpenTurn) -> float:
        """When the newest of the turn's messages was sent."""
        (row,) = await self._database.rows(
            "SELECT MAX(sent_at) AS at FROM inbox WHERE thread = ? AND turn = ?", turn.message.thread, turn.id
        )
        return float(row["at"] or turn.message.sent_at)

    async def still_waits(self, message: Message) -> bool:
        return bool(
            await self._database.rows(
                "SELECT 1 FROM inbox WHERE thread = ? AND message_id = ? AND marked = 1 "
                "AND NOT EXISTS (SELECT 1 FROM turns WHERE turns.id = inbox.turn AND answer IS NOT NULL)",
                *(message.thread, message.id),
            )
        )

    async def has_earlier_commands(self, message: Message, lane: str) -> bool:
        """Whether a command from before this message, in another lane than its own, is unfinished."""
        return bool(
            await self._database.rows(
                "SELECT 1 FROM inbox WHERE thread = ? AND lane NOT IN (?, ?) AND payload IS NOT NULL AND sent_at < ?",
                *(message.thread, AGENT, lane, message.sent_at),
            )
        )

    async def depth(self) -> int:
        """Open turns, and the messages that wait behind them."""
        (row,) = await self._database.rows(
            "SELECT (SELECT COUNT(*) FROM turns) + COUNT(*) AS depth FROM inbox "
            "WHERE payload IS NOT NULL AND addressed = 1 AND turn IS NULL"
        )
        return int(row["depth"])

    async def close(self, tx: Transaction, turn: OpenTurn) -> None:
        thread = turn.message.thread
        await tx.rows("DELETE FROM turns WHERE id = ?", turn.id)
        if turn.lane == AGENT:
            await tx.rows("UPDATE inbox SET marked = 0 WHERE thread = ? AND marked = 1 AND turn = ?", thread, turn.id)
        else:
            await tx.rows("UPDATE inbox SET payload = NULL WHERE id = ?", turn.id)
        await open_next(tx, thread, turn.lane)
