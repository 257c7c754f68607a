"""The table `questions`: whom a thread waits for, and for what. No worker waits with them.

A thread has one approval at most, which the next turn settles. What `ask` has posted stays open while other
turns come and go, so there may be several. Its row outlasts the answer, without the words.
So it is with a wait for a login, which is answered in another thread.
"""

import json
import time
from dataclasses import dataclass, field, replace
from enum import StrEnum

from agent.db.database import Database, Reader, Transaction, insert
from agent.db.fence import unclaimed
from bot.chat.memo import Progress
from bot.chat.records import Message
from bot.store import inbox, loose_ends, stored

_DAY = 86_400
_WORK_WAITS = "kind IN ('answer', 'login')"  # while other turns come and go
_COLUMNS = "turn, kind, message, calls, decision, to_notify, person, name, choices, post, answer"


class Awaited(StrEnum):
    APPROVAL = "approval"
    ANSWER = "answer"  # to `ask`
    REPLY = "reply"  # from somebody whom `notify` has mentioned. No work waits for it
    LOGIN = "login"  # of the asker, to the server that the row names


HEARD_SECONDS = {Awaited.ANSWER: 7 * _DAY, Awaited.REPLY: _DAY}  # for which their next message needs no mention
LOGIN_SECONDS = 7 * _DAY  # after which a login takes up no work
LOGGED_IN = "logged in"
TYPED, CLOSED = "typed", "closed"  # decisions on an `ask`. Any other is a choice's number
DENIED = "deny"  # on an approval
CLICK = "decision:"  # begins the id of the message that a click becomes


@dataclass(frozen=True)
class Wait:
    turn: int  # that asked
    kind: Awaited
    asked: Message  # that turn's, with the question's time. Of an approval, its speaker is who decides
    calls: tuple[str, ...] = ()
    decision: str | None = None
    to_notify: dict[str, tuple[str, str]] = field(default_factory=dict)  # as in the memo of the turn that asked
    person: str = ""  # who is to answer
    name: str = ""
    choices: tuple[str, ...] = ()
    post: Progress | None = None  # of the message with the buttons, once that turn has closed
    answer: str = ""  # the id of the message that answered

    @property
    def decided(self) -> bool:
        return self.decision is not None

    @property
    def request(self) -> str:
        """The id of the message that began the work."""
        return self.asked.resumes or self.asked.id

    @property
    def click_id(self) -> str:
        """The buttons all make the same id, so of two quick clicks the inbox keeps one."""
        return f"{CLICK}{self.turn}"

    @property
    def resumption_id(self) -> str:
        """Of our own message that takes the work up again, in the asker's name."""
        return f"{inbox.RESUMPTION}{self.turn}"

    @property
    def can_be_answered(self) -> bool:
        """A click leaves no doubt about what it answers, so the buttons never run out."""
        return not self.decided and (bool(self.choices) or self.hears_at(time.time()))

    @property
    def awaits_a_login(self) -> bool:
        return self.kind == Awaited.LOGIN and not self.decided and time.time() - self.asked.sent_at <= LOGIN_SECONDS

    def hears_at(self, moment: float) -> bool:
        return not self.decided and 0 <= moment - self.asked.sent_at <= HEARD_SECONDS.get(self.kind, -1)


async def _select(reader: Reader, condition: str, *values: object) -> list[Wait]:
    return [
        Wait(
            turn=row["turn"],
            kind=Awaited(row["kind"]),
            asked=stored.message(row["message"]),
            calls=tuple(json.loads(row["calls"])),
            decision=row["decision"],
            to_notify={person: (name, note) for person, (name, note) in json.loads(row["to_notify"]).items()},
            person=row["person"],
            name=row["name"],
            choices=tuple(json.loads(row["choices"])),
            post=stored.progress(row["post"]) if row["post"] else None,
            answer=row["answer"],
        )
        for row in await reader.rows(f"SELECT {_COLUMNS} FROM questions WHERE {condition}", *values)
    ]


async def of_kind(reader: Reader, thread: str, kind: Awaited) -> list[Wait]:
    """Oldest first."""
    return await _select(reader, "thread = ? AND kind = ? ORDER BY turn", thread, kind.value)


async def unanswered(reader: Reader, thread: str) -> list[Wait]:
    """Of `ask`, oldest first."""
    condition = "thread = ? AND kind = ? AND decision IS NULL ORDER BY turn"
    return await _select(reader, condition, thread, Awaited.ANSWER.value)


async def with_work(reader: Reader, thread: str) -> list[Wait]:
    """Of `ask` and for logins, settled or not, oldest first."""
    return await _select(reader, f"thread = ? AND {_WORK_WAITS} ORDER BY turn", thread)


async def for_logins(reader: Reader, thread: str) -> list[Wait]:
    return [wait for wait in await of_kind(reader, thread, Awaited.LOGIN) if wait.awaits_a_login]


async def holds_up_a_run(reader: Reader, run_of: tuple[str, int]) -> bool:
    """Whether a routine's last run waits for approval or for a login."""
    waits = [wait for wait in await _select(reader, "thread = ?", run_of[0]) if wait.asked.run_of == run_of]
    return any(wait.kind == Awaited.APPROVAL or wait.awaits_a_login for wait in waits)


async def for_logins_of(reader: Reader, person: str) -> list[Wait]:
    """In any thread."""
    waits = await _select(reader, "kind = ? AND person = ? AND decision IS NULL", Awaited.LOGIN.value, person)
    return [wait for wait in waits if wait.awaits_a_login]


async def open_to(reader: Reader, thread: str, person: str) -> list[Wait]:
    return await _select(reader, "thread = ? AND person = ? AND decision IS NULL ORDER BY turn", thread, person)


async def asked_by(reader: Reader, thread: str, turn: int) -> Wait | None:
    found = await _select(reader, "thread = ? AND turn = ? AND kind = ?", thread, turn, Awaited.ANSWER.value)
    return next(iter(found), None)


async def holding_up(reader: Reader, thread: str) -> Wait | None:
    """The one whose calls the agent has stopped at, if any."""
    return next(iter(await _select(reader, "thread = ? AND calls <> '[]'", thread)), None)


async def add(tx: Transaction, wait: Wait) -> None:
    row = {"thread": wait.asked.thread, "turn": wait.turn, "kind": wait.kind.value, "message": stored.dump(wait.asked)}
    row |= {name: json.dumps(getattr(wait, name)) for name in ("calls", "to_notify", "choices")}
    await insert(tx, "questions", row | {"person": wait.person, "name": wait.name, "decision": wait.decision})


async def _set(tx: Transaction, wait: Wait, **values: object) -> None:
    changes = ", ".join(f"{name} = ?" for name in values)
    update = f"UPDATE questions SET {changes} WHERE thread = ? AND turn = ? AND kind = ?"
    await tx.rows(update, *values.values(), wait.asked.thread, wait.turn, wait.kind.value)


async def settle(tx: Transaction, wait: Wait, decision: str, answer: str = "") -> None:
    await _set(tx, wait, decision=decision, answer=answer)


async def restored(database: Database) -> None:
    """Since this copy, calls may have run and answers been acted on. So each is denied, and only new answers count."""
    await database.write("UPDATE questions SET decision = ? WHERE kind = ?", DENIED, Awaited.APPROVAL.value)
    await database.write("UPDATE questions SET decision = ? WHERE kind = ?", CLOSED, Awaited.LOGIN.value)
    for wait in await _select(database, "kind = ? AND decision IS NULL", Awaited.ANSWER.value):
        since = now if wait.hears_at(now := time.time()) else 0  # one that has run out stays so
        async with database.transaction(wait.asked.thread) as tx:
            await _set(tx, wait, message=stored.dump(replace(wait.asked, sent_at=since)))


async def close_those_of(database: Database, run_of: tuple[str, int]) -> list[Wait]:
    """The open questions of a routine or a watch, in any thread, and the work that answers have yet to resume.

    Wake their threads' lanes of loose ends afterwards, which take the buttons off.
    """
    await inbox.drop_resumptions(database, run_of)
    is_open = await _select(database, f"{_WORK_WAITS} AND decision IS NULL")
    waits = [wait for wait in is_open if wait.asked.run_of == run_of]
    for wait in waits:
        with unclaimed():
            async with database.transaction(wait.asked.thread) as tx:
                await settle(tx, wait, CLOSED)
                await loose_ends.add(tx, wait.asked.thread, [loose_ends.of_a_question(wait.turn)])
    return waits


async def let_go(tx: Transaction, wait: Wait) -> None:
    """The agent has moved on from its calls."""
    await _set(tx, wait, calls="[]")


async def note_post(tx: Transaction, wait: Wait, post: Progress) -> None:
    await _set(tx, wait, post=stored.dump(post))


async def blank(tx: Transaction, wait: Wait) -> None:
    await _set(tx, wait, choices="[]", post=None)


async def drop(tx: Transaction, thread: str, kind: Awaited, person: str = "") -> None:
    await tx.rows("DELETE FROM questions WHERE thread = ? AND kind = ? AND person = ?", thread, kind.value, person)
