"""The table `follow_ups`, with routines and watches. One that has ended stays, so that its number stays its own."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum

from agent.db.database import Database, Reader, Transaction, columns, insert, parameters
from agent.events import Planned
from bot.chat.records import Message
from bot.store import stored

LANE = "follow-ups"
MOST_FAILURES = 3  # in a row, after which it is paused

Key = tuple[str, int]  # its thread, and its number


class FollowUpKind(StrEnum):
    FOLLOW_UP = "follow-up"  # comes due once
    ROUTINE = "routine"  # comes due by its rule
    WATCH = "watch"  # is set off by a post


class State(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    LAST_RUN = "last run"  # a routine's rule has no further time, and its last run is under way
    ENDED = "ended"


_STANDING = f"state <> '{State.ENDED}'"
_TIMED = f"state = '{State.ACTIVE}' AND kind <> '{FollowUpKind.WATCH}'"
_NOTHING_UNPOSTED = "unposted = '', unposted_in = ''"
DUE_LANES = f"SELECT thread, '{LANE}' AS lane FROM follow_ups WHERE {_TIMED} AND due_at <= ?"


@dataclass(frozen=True)
class FollowUp:
    thread: str
    number: int
    kind: FollowUpKind
    state: State
    due_at: float  # only while it `is_timed`
    note: str
    message: str
    turn: int
    channel: str
    rule: str  # of a routine
    starts: str
    source: str  # of a watch
    source_id: str
    failures: int = 0
    ran_at: float | None = None
    outcome: str = ""
    posts: str = "[]"  # of a watch, in JSON: when those that it took up in the last hour were made
    passed_over_at: float | None = None  # of a watch: its newest post that was one too many
    in_channel: int = 0  # 1 if its reports show in the channel too
    unposted: str = ""  # what its last run said that was taken for silence
    unposted_in: str = ""  # the thread of that run, which for a watch is not its own

    @property
    def key(self) -> Key:
        return self.thread, self.number

    @property
    def asked(self) -> Message:
        """Its owner, and its place."""
        return stored.message(self.message)

    @property
    def name(self) -> str:
        return f"{self.kind.capitalize()} {self.number}"

    @property
    def is_paused(self) -> bool:
        return self.state == State.PAUSED

    @property
    def has_ended(self) -> bool:
        return self.state == State.ENDED

    @property
    def is_timed(self) -> bool:
        return self.state == State.ACTIVE and self.kind != FollowUpKind.WATCH


async def _select(reader: Reader, condition: str, *values: object) -> list[FollowUp]:
    """The soonest first, and then those that have no time."""
    rows = await reader.rows(f"SELECT {columns(FollowUp)} FROM follow_ups WHERE {condition}", *values)
    found = [FollowUp(**{**row, "kind": FollowUpKind(row["kind"]), "state": State(row["state"])}) for row in rows]
    return sorted(found, key=lambda item: (item.due_at if item.is_timed else math.inf, item.number))


async def _set(tx: Transaction, key: Key, **values: object) -> None:
    changes = ", ".join(f"{name} = ?" for name in values)
    await tx.rows(f"UPDATE follow_ups SET {changes} WHERE thread = ? AND number = ?", *values.values(), *key)


async def get(reader: Reader, key: Key) -> FollowUp | None:
    return next(iter(await _select(reader, "thread = ? AND number = ?", *key)), None)


async def waiting(reader: Reader, thread: str) -> list[FollowUp]:
    return await _select(reader, f"{_STANDING} AND thread = ?", thread)


async def with_a_note(reader: Reader, thread: str) -> list[FollowUp]:
    """Those that wait, and those that have ended and have not been blanked."""
    return await _select(reader, f"thread = ? AND ({_STANDING} OR note <> '')", thread)


async def all_due(reader: Reader) -> list[FollowUp]:
    """Now or later."""
    return await _select(reader, _TIMED)


async def standing_in(reader: Reader, channels: Collection[str]) -> list[FollowUp]:
    """Routines and watches."""
    condition = f"{_STANDING} AND kind <> ? AND channel IN ({parameters([*channels])})"
    return await _select(reader, condition, FollowUpKind.FOLLOW_UP.value, *channels)


async def watches_of(reader: Reader, channel: str) -> list[FollowUp]:
    return await _select(reader, f"{_STANDING} AND kind = ? AND channel = ?", FollowUpKind.WATCH.value, channel)


async def caused_by(reader: Reader, thread: str, cause: str) -> int | None:
    rows = await reader.rows("SELECT number FROM follow_ups WHERE thread = ? AND cause = ?", thread, cause)
    return rows[0]["number"] if rows else None


async def add(tx: Transaction, asked: Message, planned: Planned, turn: int, cause: str) -> FollowUp:
    (count,) = await tx.rows("SELECT COUNT(*) AS n FROM follow_ups WHERE thread = ?", asked.thread)
    follow_up = FollowUp(
        thread=asked.thread,
        number=count["n"] + 1,
        kind=FollowUpKind.WATCH if planned.source else FollowUpKind.ROUTINE if planned.rule else FollowUpKind.FOLLOW_UP,
        state=State.ACTIVE,
        due_at=planned.due_at,
        note=planned.note,
        message=stored.dump(replace(asked.wordless(), placeholder="", run_of=None)),
        turn=turn,
        channel=asked.channel,
        rule=planned.rule,
        starts=planned.starts,
        source=planned.source,
        source_id=planned.source_id,
        in_channel=int(planned.in_channel),
    )
    row = vars(follow_up) | {"kind": follow_up.kind.value, "state": follow_up.state.value, "cause": cause}
    await insert(tx, "follow_ups", row)
    return follow_up


async def move_on(database: Database, routine: FollowUp, due_at: float | None) -> None:
    """Without a further time, it is in its last run. One that has been paused meanwhile stays so."""
    state = State.LAST_RUN if due_at is None else State.ACTIVE
    update = f"UPDATE follow_ups SET due_at = ?, state = ? WHERE thread = ? AND number = ? AND due_at = ? AND {_TIMED}"
    await database.write(update, due_at or routine.due_at, state.value, *routine.key, routine.due_at)


async def note_run(tx: Transaction, key: Key, at: float, outcome: str, *, failed: bool) -> FollowUp | None:
    """Returns it as it is now. A watch's runs may end at the same moment, so the count is made in SQL."""
    failures = "failures + 1" if failed else "CASE WHEN failures >= ? THEN failures ELSE 0 END"
    changes = f"ran_at = ?, outcome = ?, failures = {failures}, {_NOTHING_UNPOSTED}"
    update = f"UPDATE follow_ups SET {changes} WHERE thread = ? AND number = ?"
    await tx.rows(update, at, outcome, *(() if failed else (MOST_FAILURES,)), *key)
    if (now := await get(tx, key)) and not now.has_ended:
        if now.failures >= MOST_FAILURES:
            await _set(tx, key, state=State.PAUSED.value)
        elif now.state == State.LAST_RUN:
            await _set(tx, key, state=State.ENDED.value)
    return await get(tx, key)


async def note_unposted(tx: Transaction, key: Key, words: str, thread: str) -> None:
    await _set(tx, key, unposted=words, unposted_in=thread)


async def resume(database: Database, key: Key, due_at: float) -> None:
    update = (
        f"UPDATE follow_ups SET failures = 0, state = ?, due_at = ? WHERE thread = ? AND number = ? AND {_STANDING}"
    )
    await database.write(update, State.ACTIVE.value, due_at, *key)


async def held(tx: Transaction, watch: FollowUp) -> FollowUp:
    """As it is now. Its row is locked until the transaction ends, since posts in several threads may come at once."""
    await tx.rows("UPDATE follow_ups SET posts = posts WHERE thread = ? AND number = ?", *watch.key)
    return await get(tx, watch.key) or watch


async def note_posts(
    tx: Transaction, watch: FollowUp, source_id: str, posts: list[float], passed_over_at: float | None
) -> None:
    await _set(tx, watch.key, source_id=source_id, posts=json.dumps(posts), passed_over_at=passed_over_at)


async def close(database: Database, thread: str, number: int) -> None:
    await database.write(
        "UPDATE follow_ups SET state = ? WHERE thread = ? AND number = ?", State.ENDED.value, thread, number
    )


async def close_within(tx: Transaction, key: Key) -> None:
    await _set(tx, key, state=State.ENDED.value)


async def blank(database: Database, key: Key) -> None:
    await database.write(f"UPDATE follow_ups SET note = '', {_NOTHING_UNPOSTED} WHERE thread = ? AND number = ?", *key)


async def drop_all(tx: Transaction, thread: str) -> None:
    await tx.rows("DELETE FROM follow_ups WHERE thread = ?", thread)
    await tx.rows(f"UPDATE follow_ups SET {_NOTHING_UNPOSTED} WHERE unposted_in = ?", thread)
