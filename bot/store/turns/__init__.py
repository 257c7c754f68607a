"""The table `turns`: the work that is open, at most one in each lane of a thread.

Closing a turn opens the next in the same transaction, so at no moment does a stored message wait
without a turn that will reach it.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from agent.db.database import Database, Reader, Transaction, insert, parameters
from agent.db.fence import check_claim
from bot.chat.answer import Answer
from bot.chat.commands import REBUILDING
from bot.chat.memo import ReplyMemo, TurnMemo
from bot.chat.records import Message, Origin
from bot.store import inbox, loose_ends, questions, stored
from bot.store.inbox import AGENT
from bot.store.questions import Awaited

ENDING = "ending"  # the lane of a turn that an erasure has cut off, and whose reply is still open
NOTICES = "notices"  # the lane of what we say unasked
_FRESH_SECONDS = 5

LANES_WITH_WORK = f"SELECT thread, lane FROM turns UNION {inbox.UNRECORDED_LANES} UNION {loose_ends.LANES}"


class Verdict(StrEnum):
    STOPPED = "stopped"
    SET_ASIDE = "set aside"  # it has crashed the process too often


@dataclass(frozen=True)
class OpenTurn:
    id: int
    lane: str
    message: Message
    begun: bool
    crashes: int
    verdict: Verdict | None
    answer: Answer | None
    memo: TurnMemo
    _database: Database

    @property
    def thread(self) -> str:
        return self.message.thread

    @property
    def reply_memo(self) -> ReplyMemo:
        return ReplyMemo(f"{self.message.id}-{self.id}", self.memo.reply, self.save_memo, self._check_claim)

    @property
    def mentions_memo(self) -> ReplyMemo:
        return ReplyMemo(f"{self.message.id}-{self.id}-mentions", self.memo.mentions, self.save_memo, self._check_claim)

    @property
    def ping_memo(self) -> ReplyMemo:
        return ReplyMemo(f"{self.message.id}-{self.id}-ping", self.memo.ping, self.save_memo, self._check_claim)

    async def _check_claim(self) -> None:
        """A check that took long is made again: the process may have been frozen, and lost the claim since."""
        while True:
            asked = time.monotonic()
            await check_claim(self._database)
            if time.monotonic() - asked < _FRESH_SECONDS:
                return

    async def _set(self, **values: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        await self._database.write(f"UPDATE turns SET {changes} WHERE id = ?", *values.values(), self.id)

    async def save_memo(self) -> None:
        await self._set(memo=stored.dump(self.memo))

    async def began(self) -> None:
        await self._set(begun=1, running=1)

    async def progressed(self) -> None:
        await self._set(crashes=0, crashed_alone=0)

    async def paused(self) -> None:
        """It was left on purpose, so the next start does not count that as a crash."""
        await self._set(running=0)


async def current(database: Database, thread: str, lane: str) -> OpenTurn | None:
    query = "SELECT id, message, begun, crashes, verdict, answer, memo FROM turns WHERE thread = ? AND lane = ?"
    if not (rows := await database.rows(query, thread, lane)):
        return None
    (row,) = rows
    return OpenTurn(
        id=row["id"],
        lane=lane,
        message=stored.message(row["message"]),
        begun=bool(row["begun"]),
        crashes=row["crashes"],
        verdict=Verdict(row["verdict"]) if row["verdict"] else None,
        answer=stored.answer(row["answer"]) if row["answer"] else None,
        memo=stored.memo(row["memo"]),
        _database=database,
    )


async def is_open(reader: Reader, thread: str, lane: str) -> bool:
    return bool(await reader.rows("SELECT 1 FROM turns WHERE thread = ? AND lane = ?", thread, lane))


async def replies_begun(reader: Reader, thread: str) -> dict[int, tuple[bool, bool]]:
    """By open turn: whether it has tried to post, and whether it has its answer."""
    rows = await reader.rows("SELECT id, answer, memo FROM turns WHERE thread = ?", thread)
    return {row["id"]: (bool(stored.memo(row["memo"]).reply.slots), row["answer"] is not None) for row in rows}


async def drop(tx: Transaction, turn: int) -> None:
    await tx.rows("DELETE FROM turns WHERE id = ?", turn)


async def has_any(reader: Reader, thread: str) -> bool:
    return bool(await reader.rows("SELECT 1 FROM turns WHERE thread = ?", thread))


class State(NamedTuple):
    turn: int
    is_stopped: bool
    holds_a_person_up: bool


async def of_the_agent(reader: Reader, threads: Sequence[str]) -> dict[str, State]:
    """By thread, of its open turn."""
    selected = f"thread, id, verdict, {inbox.a_person_waits('turns.thread')} AS waits"
    query = f"SELECT {selected} FROM turns WHERE lane = ? AND thread IN ({parameters(threads)})"
    rows = await reader.rows(query, AGENT, *threads)
    return {row["thread"]: State(row["id"], row["verdict"] == Verdict.STOPPED, bool(row["waits"])) for row in rows}


async def lanes_with_work(reader: Reader) -> list[tuple[str, str]]:
    return [(row["thread"], row["lane"]) for row in await reader.rows(LANES_WITH_WORK)]


async def still_waits(reader: Reader, message: Message) -> bool:
    """Whether a marked message has yet to be answered."""
    row = await inbox.seen(reader, message)
    if row is None or not row.marked:
        return False
    return not await reader.rows("SELECT 1 FROM turns WHERE id = ? AND answer IS NOT NULL", row.turn or 0)


async def depth(reader: Reader) -> int:
    """Open turns, and the messages that wait behind them."""
    (row,) = await reader.rows("SELECT COUNT(*) AS n FROM turns")
    return int(row["n"]) + await inbox.count_without_a_turn(reader)


async def open_next(tx: Transaction, thread: str, lane: str) -> None:
    """Work that an answer resumes is held while a call waits for approval, since its turn would deny that call."""
    while not await is_open(tx, thread, lane) and (first := await inbox.start_next_turn(tx, thread, lane)):
        message = stored.message(first[1])
        calls = await questions.of_kind(tx, thread, Awaited.APPROVAL) if message.only_resumes else []
        if all(call.decision == questions.DENIED for call in calls):
            await insert(tx, "turns", {"id": first[0], "thread": thread, "lane": lane, "message": first[1]})
            return
        await inbox.hold(tx, first[0], message)


async def _add_once(tx: Transaction, message: Message, lane: str) -> None:
    if await inbox.seen(tx, message) is None:
        await inbox.add(tx, message, lane, addressed=True, marked=False)
        await open_next(tx, message.thread, lane)


async def announce(tx: Transaction, message: Message) -> None:
    """Have our own words posted in its thread, once for each id. Wake the lane NOTICES afterwards."""
    await _add_once(tx, message, NOTICES)


async def hand_to_the_agent(tx: Transaction, command: Message, request: str) -> None:
    """It gets a turn of its own, as a follow-up does. Wake the lane AGENT afterwards."""
    await _add_once(tx, command.standing_in(Origin.COMMAND, inbox.HANDED_OVER + command.id, request), AGENT)


async def verdict_on(reader: Reader, turn: OpenTurn) -> Verdict | None:
    """As it is now."""
    rows = await reader.rows("SELECT verdict FROM turns WHERE id = ? AND verdict IS NOT NULL", turn.id)
    return Verdict(rows[0]["verdict"]) if rows else None


async def set_answer(tx: Transaction, turn: OpenTurn, answer: Answer) -> None:
    await tx.rows("UPDATE turns SET answer = ?, running = 0 WHERE id = ?", stored.dump(answer), turn.id)


def _part(thread: str, message_id: str) -> Message:
    return Message(thread, "", f"part:{message_id}", "", "", 0)


async def _note_parts(tx: Transaction, turn: OpenTurn) -> None:
    """Each that the record does not know gets a row that names the turn. It knows an answer by its first."""
    slots = turn.memo.reply.slots[1 if turn.lane == AGENT else 0 :]
    for part in [_part(turn.thread, slot.id) for slot in slots if slot.id]:
        if await inbox.seen(tx, part) is None:
            await inbox.add(tx, part, AGENT, addressed=False, marked=False)
        if row := await inbox.seen(tx, part):
            await inbox.recorded(tx, [inbox.Waiting(row.id, part, True, None)], turn.id)


async def of_a_part(reader: Reader, message: Message) -> int | None:
    """The turn of whose reply this message is a part, if that was noted."""
    row = await inbox.seen(reader, _part(message.thread, message.id))
    return row.turn if row else None


async def close(tx: Transaction, turn: OpenTurn) -> None:
    await tx.rows("DELETE FROM turns WHERE id = ?", turn.id)
    if turn.lane == AGENT:
        await inbox.unmark(tx, turn.thread, turn.id)
        await _note_parts(tx, turn)
        if first := await inbox.start_called_off_turn(tx, turn.thread):
            row = {"id": first[0], "thread": turn.thread, "lane": AGENT, "message": first[1]}
            await insert(tx, "turns", {**row, "verdict": Verdict.STOPPED.value})
    else:
        await inbox.command_is_done(tx, turn.id)
        if await questions.of_kind(tx, turn.thread, Awaited.APPROVAL):  # or they could pass for the start of its turn
            await _note_parts(tx, turn)
    await open_next(tx, turn.thread, turn.lane)


async def _mark_stopped(tx: Transaction, thread: str, lane: str, before: float) -> int | None:
    stopped = await tx.rows(
        "UPDATE turns SET verdict = COALESCE(verdict, ?) WHERE thread = ? AND lane = ? AND answer IS NULL "
        f"AND {inbox.sent_at_of('turns.id')} <= ? RETURNING id",
        Verdict.STOPPED.value,
        thread,
        lane,
        before,
    )
    return int(stopped[0]["id"]) if stopped else None


async def stop(tx: Transaction, thread: str, before: float = math.inf) -> int | None:
    """Mark the thread's turn as stopped, if it is still at work on something asked before then. Returns its id."""
    if turn := await _mark_stopped(tx, thread, AGENT, before):
        await inbox.give_to_turn(tx, thread, turn, before)  # they are remembered, but must not start the work again
    return turn


async def call_off(tx: Transaction, thread: str, before: float = math.inf) -> bool:
    """Stop the requests that wait behind a turn that only has its reply to deliver. Returns whether there were any."""
    answered = await tx.rows("SELECT 1 FROM turns WHERE thread = ? AND lane = ? AND answer IS NOT NULL", thread, AGENT)
    return bool(answered) and await inbox.give_to_turn(tx, thread, inbox.CALLED_OFF, before)


async def stop_rebuilding(tx: Transaction, thread: str, before: float = math.inf) -> bool:
    """Returns whether a rebuild was running. It looks for the mark by itself."""
    return await _mark_stopped(tx, thread, REBUILDING, before) is not None


async def withdraw(tx: Transaction, thread: str, turn: int) -> bool:
    """The message that started this turn is deleted. Returns whether that stops it: no other request is left."""
    if not (rows := await tx.rows("SELECT message, answer FROM turns WHERE id = ?", turn)):
        return False
    wordless = stored.message(rows[0]["message"]).wordless()
    await tx.rows("UPDATE turns SET message = ? WHERE id = ?", stored.dump(wordless), turn)
    if rows[0]["answer"] is not None or await inbox.has_requests(tx, thread, turn):
        return False
    await tx.rows("UPDATE turns SET verdict = ? WHERE id = ?", Verdict.STOPPED.value, turn)
    return True


async def cut_off(tx: Transaction, thread: str, last_words: Answer) -> None:
    """If the agent's turn has begun a reply, keep just enough of it for any worker to close that."""
    rows = await tx.rows("SELECT id, message, memo FROM turns WHERE thread = ? AND lane = ?", thread, AGENT)
    if rows and (reply := stored.memo(rows[0]["memo"]).reply).slots:
        await tx.rows("DELETE FROM turns WHERE thread = ? AND lane = ?", thread, ENDING)
        await tx.rows(
            "UPDATE turns SET lane = ?, message = ?, answer = ?, memo = ?, running = 0 WHERE id = ?",
            ENDING,
            stored.dump(stored.message(rows[0]["message"]).wordless()),
            stored.dump(last_words),
            stored.dump(TurnMemo(reply)),
            rows[0]["id"],
        )


async def drop_all_but(tx: Transaction, thread: str, lane: str) -> None:
    await tx.rows("DELETE FROM turns WHERE thread = ? AND lane NOT IN (?, ?)", thread, lane, ENDING)
