"""The trail: a row for each call of a model or a tool. It points to what is stored elsewhere, and copies none of it.

A row changes in two ways only. One whose call waited or was stopped gets its outcome when the call is taken up again.
And its `Words`, the only part that can quote anything, go when something that they may quote is taken back.

There are seven rows to a plain turn, so a row has its thread's number in place of the key, and NULL for a default.
"""

import hashlib
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import Any

from pydantic import BaseModel

from agent.db.database import Database, Reader, Row, Transaction, columns, parameters
from agent.store.search.index import ThreadNumber
from agent.store.transcript import has_taken_back
from agent.text.echoes import words_of

_STEP_ROWS = 200
_MOST_WORDS = 40  # that an edit's removal looks for
_CLOCK_SECONDS = 1  # `at` is rounded down
_GONE = '{"were_removed":true}'
_TASK = "task"
_DREW_ON_CHANNEL = '"drew_on_channel":true'
_ENDED_SINCE = f"at + took / 1000.0 + {_CLOCK_SECONDS} >= ?"


class Ending(IntEnum):
    """The numbers are stored."""

    DONE = 0
    FAILED = 1
    REFUSED = 2  # by our own rules, so it did not run
    DENIED = 3  # by a person
    STOPPED = 4
    WAITING = 5
    INTERRUPTED = 6  # by a crash. It may have run, and was not repeated
    TOO_LONG = 7  # for the model


class Purpose(StrEnum):
    """Of a call that is no step of a turn."""

    SUMMARY = "summary"
    PROBE = "probe"  # to find which tool a provider rejects, whether a silent model is up, or whether prompts are cut
    REBUILD = "rebuild"


class Pointers(BaseModel, frozen=True):
    """What few calls have. None of it is anybody's text, but for the names of people and servers."""

    purpose: Purpose | None = None
    blame: str = ""  # for a model's failure
    is_of_a_subagent: bool = False
    person: str = ""  # who asked, where there is no turn to say so
    server: str = ""
    is_personal: bool = False  # it ran on the asker's own login
    approver: tuple[str, str] | None = None  # their id and name
    resumed_in: tuple[int, ...] = ()  # the later turns that took it up
    entries: tuple[int, ...] = ()  # its approval and its result, on the record
    messages: tuple[tuple[str, int], ...] = ()  # that it read: a thread's key, empty for this one, and a number
    places: tuple[str, ...] = ()
    more_files: int = 0  # than the row lists
    has_a_recipe: bool = False  # which has its arguments, and what it printed
    is_borrowed: bool = False  # its result is from beyond the thread
    is_withheld: bool = False  # its words may quote borrowed text, so they were never stored
    drew_on_channel: bool = False


class Words(BaseModel, frozen=True):
    arguments: dict[str, Any] = {}  # but for those that a version, a recipe or the reply holds
    printed: str = ""
    error: str = ""
    pages: tuple[str, ...] = ()
    were_removed: bool = False


@dataclass(frozen=True)
class TrailRow:
    turn: int  # in which the call was made. That is the id of its request's row in the inbox
    name: str  # the model's or the tool's
    at: int
    took: int  # milliseconds
    ending: Ending
    mark: int | None = None  # of a tool's call: the same for its repeat after a crash or a wait
    sent: int | None = None  # a model's tokens, if it was billed
    cached: int | None = None
    received: int | None = None
    read: Sequence[int] = ()  # ids of versions, which unlike their numbers are never used again
    wrote: Sequence[int] = ()
    pointers: Pointers = field(default_factory=Pointers)
    words: Words = field(default_factory=Words)

    @property
    def is_of_a_tool(self) -> bool:
        return self.mark is not None

    @property
    def is_a_step(self) -> bool:
        """Of the turn itself, and not of a subagent."""
        return not (self.pointers.purpose or self.pointers.is_of_a_subagent)


def mark_of(cause: str) -> int:
    """It need only tell apart the calls of one turn."""
    return int.from_bytes(hashlib.sha256(cause.encode(errors="replace")).digest()[:6], signed=True)


def _packed(part: BaseModel) -> str | None:
    return text if (text := part.model_dump_json(exclude_defaults=True)) != "{}" else None


def _row(call: TrailRow) -> Row:
    ids = {name: " ".join(map(str, getattr(call, name))) or None for name in ("read", "wrote")}
    parts = {"pointers": _packed(call.pointers), "words": _packed(call.words)}
    return vars(call) | ids | parts | {"ending": int(call.ending)}


def _unpacked(row: Row) -> TrailRow:
    read: Row = {name: tuple(map(int, (row[name] or "").split())) for name in ("read", "wrote")}
    read["pointers"] = Pointers.model_validate_json(row["pointers"] or "{}")
    read["words"] = Words.model_validate_json(row["words"] or "{}")
    read["ending"] = Ending(row["ending"])
    return TrailRow(**(row | read))


def _carried_on(earlier: TrailRow, call: TrailRow) -> TrailRow:
    before, now = earlier.pointers, call.pointers
    kept = {
        "approver": now.approver or before.approver,
        "resumed_in": tuple(dict.fromkeys([*before.resumed_in, *now.resumed_in])),
        "entries": tuple(dict.fromkeys([*before.entries, *now.entries])),
        "is_withheld": before.is_withheld or now.is_withheld,
    }
    words = earlier.words if earlier.words.were_removed or before.is_withheld else call.words
    return replace(call, pointers=now.model_copy(update=kept), words=words)


class Trail:
    def __init__(self, database: Database, thread_number: ThreadNumber) -> None:
        self._database = database
        self._thread_number = thread_number

    async def _number(self, tx: Transaction, thread: str) -> int | None:
        try:
            return await self._thread_number(tx, thread)
        except LookupError:  # it has been erased
            return None

    async def add(self, thread: str, call: TrailRow, cursor: int | None = None) -> None:
        async with self._database.transaction(thread, small=True) as tx:
            await self.put(tx, thread, call, cursor)

    async def put(self, tx: Transaction, thread: str, call: TrailRow, cursor: int | None = None) -> None:
        """A tool's call that has ended before changes nothing. `cursor` is the last entry that its model had seen."""
        if (number := await self._number(tx, thread)) is None:
            return
        if cursor is not None and _packed(call.words) and await has_taken_back(tx, thread, cursor):
            call = replace(call, words=Words(were_removed=True))
        its = "thread_number = ? AND turn = ?"
        place = (number, call.turn, call.mark)
        if call.is_of_a_tool and (known := await _select(tx, f"{its} AND mark = ?", *place)):
            if known[0].ending in (Ending.WAITING, Ending.STOPPED):
                row = _row(_carried_on(known[0], call))
                anew = ", ".join(f"{name} = ?" for name in row)
                await tx.rows(f"UPDATE trail SET {anew} WHERE {its} AND mark = ?", *row.values(), *place)
            return
        row = _row(call)
        await tx.rows(
            f"INSERT INTO trail (thread_number, number, {', '.join(row)}) VALUES "
            f"(?, (SELECT COALESCE(MAX(number) + 1, 0) FROM trail WHERE {its}), {parameters(list(row))})",
            *(number, number, call.turn, *row.values()),
        )

    async def take_words_back(
        self, tx: Transaction, thread: str, since: float, turn: int | None = None, only: Sequence[str] = ()
    ) -> None:
        """Of the calls that have ended since then, and of the turns from that one. With `only`, if they say one."""
        late = _ENDED_SINCE if turn is None else f"({_ENDED_SINCE} OR turn >= ?)"
        saying = " OR ".join(["lower(words) LIKE ?"] * len(only)) or "words IS NOT NULL"
        await tx.rows(
            f"UPDATE trail SET words = ? WHERE thread_number = ? AND words <> ? AND {late} AND ({saying})",
            *(_GONE, await self._number(tx, thread), _GONE, since, *([] if turn is None else [turn])),
            *(f"%{word}%" for word in only),
        )

    async def after_an_edit(self, tx: Transaction, thread: str, old: str, new: str, since: float, turn: int) -> None:
        """To mend a typo costs few calls their words. SQL cannot be trusted to compare other letters than ASCII's."""
        if gone := sorted(words_of(old) - words_of(new)):
            is_plain = len(gone) <= _MOST_WORDS and all(word.isascii() for word in gone)
            await self.take_words_back(tx, thread, since, turn, gone if is_plain else ())

    async def drew_on_the_channel(self, thread_number: int, since: float) -> bool:
        query = f"SELECT 1 FROM trail WHERE thread_number = ? AND {_ENDED_SINCE} AND pointers LIKE ? LIMIT 1"
        return bool(await self._database.rows(query, thread_number, since, f"%{_DREW_ON_CHANNEL}%"))

    async def results_after(
        self, tx: Transaction, thread: str, since: float, versions: Set[int] | None
    ) -> dict[int, dict[str, Any] | None]:
        """The entries of the calls that followed, in its turn, one on those versions. None is any of the channel's.

        Each has its call's arguments, or None if they are not known or do not tell what it may quote.
        """
        rows = await tx.rows(
            "SELECT turn, name, read, wrote, pointers, words FROM trail WHERE thread_number = ? AND mark IS NOT NULL "
            f"AND {_ENDED_SINCE} ORDER BY turn, number",
            *(await self._number(tx, thread), since),
        )
        turns, delegated, entries = set[int](), set[int](), dict[int, dict[str, Any] | None]()
        for row in rows:
            turn, packed = row["turn"], row["pointers"] or "{}"
            if turn in turns:
                pointers, words = Pointers.model_validate_json(packed), Words.model_validate_json(row["words"] or "{}")
                is_a_report = turn in delegated and row["name"] == _TASK
                is_known = not (pointers.is_withheld or words.were_removed or is_a_report)
                entries |= dict.fromkeys(pointers.entries, words.arguments if is_known else None)
            if versions is None:  # a subagent's report on those is marked as such on the record
                turns |= {turn} if _DREW_ON_CHANNEL in packed else set()
            elif not versions.isdisjoint(map(int, f"{row['read'] or ''} {row['wrote'] or ''}".split())):
                turns.add(turn)
                delegated |= {turn} if Pointers.model_validate_json(packed).is_of_a_subagent else set()
        return entries

    async def drop_some(self, tx: Transaction, thread_number: int) -> bool:
        """One step of an erasure. Returns whether there were any."""
        some = f"SELECT turn, number FROM trail WHERE thread_number = ? LIMIT {_STEP_ROWS}"
        delete = f"DELETE FROM trail WHERE thread_number = ? AND (turn, number) IN ({some}) RETURNING 1"
        return bool(await tx.rows(delete, thread_number, thread_number))

    async def turns(self, thread_number: int) -> list[int]:
        query = "SELECT DISTINCT turn FROM trail WHERE thread_number = ? ORDER BY turn"
        return [row["turn"] for row in await self._database.rows(query, thread_number)]

    async def of_turn(self, thread_number: int, turn: int) -> list[TrailRow]:
        return await _select(self._database, "thread_number = ? AND turn = ? ORDER BY number", thread_number, turn)

    async def tools_before(self, thread_number: int, turn: int, most: int) -> list[TrailRow]:
        """The latest first, and without their words."""
        named = columns(TrailRow).replace("words", "NULL AS words")
        rows = await self._database.rows(
            f"SELECT {named} FROM trail WHERE thread_number = ? AND turn < ? AND mark IS NOT NULL "
            "ORDER BY turn DESC, number DESC LIMIT ?",
            *(thread_number, turn, most),
        )
        return [_unpacked(row) for row in rows]


async def _select(reader: Reader, condition: str, *values: object) -> list[TrailRow]:
    return [
        _unpacked(row) for row in await reader.rows(f"SELECT {columns(TrailRow)} FROM trail WHERE {condition}", *values)
    ]
