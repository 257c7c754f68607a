"""The record: every message of a thread, word for word, numbered in the order it was taken in."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from zoneinfo import ZoneInfo

from agent.db.database import Database, Reader, Row, Transaction, columns, parameters, under
from agent.store import evidence
from agent.store.search.index import Index
from agent.store.search.terms import message_terms
from agent.text.lines import storable


class Kind(StrEnum):
    REQUEST = "request"  # said to the agent
    ASIDE = "aside"  # said in the thread, but not to the agent
    REPLY = "reply"
    TOOL = "tool"
    NOTE = "note"  # something that happened without the agent, such as a restored file


SPOKEN = (Kind.REQUEST, Kind.ASIDE, Kind.REPLY)
FOLLOW_UP = "follow-up:"  # begins the id of the message that one becomes
APPROVED = "approved:"  # and of the entry that an approved call leaves before it runs
_DELETED, _PURGED = "deleted:", "purged:"


@dataclass(frozen=True)
class Entry:
    message_id: str
    kind: Kind
    speaker: str
    text: str
    sent_at: float = field(default_factory=time.time)
    speaker_id: str = ""
    zone: str = ""
    link: str = ""
    # Each attachment: the id of its version, or a sentence on why there is none.
    attached: tuple[int | str, ...] = ()
    # Set on a textless entry that says an earlier one has changed.
    amends: int | None = None
    turn: int | None = None  # of a reply, and of the entry that says it was deleted
    title: str = ""  # what people are shown in place of `text`, where that is worded for the model
    purges: str | None = None  # the path of the file that this says was removed for good
    number: int = 0

    @property
    def deletes(self) -> bool:
        return self.message_id.startswith(_DELETED)

    @property
    def is_an_approval(self) -> bool:
        return self.message_id.startswith(APPROVED)

    @property
    def is_ours(self) -> bool:
        """A note of the agent's own that has come due. It bears the name of the person whom it is for."""
        return self.message_id.startswith(FOLLOW_UP)

    @property
    def takes_back(self) -> bool:
        """It says that a message has been edited or deleted, or a file removed for good."""
        return self.amends is not None or self.purges is not None

    @property
    def when(self) -> str:
        local = datetime.fromtimestamp(self.sent_at, zone_named(self.zone))
        return f"{local:%a %Y-%m-%d %H:%M} {local.tzinfo}"


def purge_id(cause: str, path: str) -> str:
    """One cause may purge several files."""
    return f"{_PURGED}{cause}\n{hashlib.sha256(path.encode()).hexdigest()[:16]}"


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        return UTC


def _entry(row: Row) -> Entry:
    return Entry(**{**row, "kind": Kind(row["kind"]), "attached": tuple(json.loads(row["attached"]))})


def first_request(thread: str) -> str:
    """A value for another table's query: how a thread's first request begins now. `thread` is a column."""
    return (
        f"(SELECT COALESCE(NULLIF(title, ''), substr(text, 1, 400)) FROM messages WHERE thread = {thread} "
        f"AND kind = '{Kind.REQUEST}' AND amends IS NULL ORDER BY number LIMIT 1)"
    )


def holds(thread: str) -> str:
    """A value for another table's query. `thread` is its column, and the parameter is a message's id."""
    return f"EXISTS (SELECT 1 FROM messages WHERE thread = {thread} AND message_id = ?)"


async def has_message(reader: Reader, thread: str, message_id: str) -> bool:
    return bool(await reader.rows("SELECT 1 FROM messages WHERE thread = ? AND message_id = ?", thread, message_id))


async def has_taken_back(reader: Reader, thread: str, after: int) -> bool:
    """Whether an entry after that number `takes_back`."""
    query = "SELECT 1 FROM messages WHERE thread = ? AND number > ? AND (amends IS NOT NULL OR purges IS NOT NULL)"
    return bool(await reader.rows(query, thread, after))


async def reply_of(reader: Reader, thread: str, turn: int) -> str | None:
    query = "SELECT message_id FROM messages WHERE thread = ? AND turn = ? AND kind = ?"
    return next((row["message_id"] for row in await reader.rows(query, thread, turn, Kind.REPLY.value)), None)


async def results_under(reader: Reader, thread: str, start: str, since: float) -> list[int]:
    """The numbers of those whose id begins so. `start` has no wildcard."""
    query = "SELECT number FROM messages WHERE thread = ? AND kind = ? AND sent_at >= ? AND message_id LIKE ?"
    return [row["number"] for row in await reader.rows(query, thread, Kind.TOOL.value, since, f"{start}%")]


async def result_text(reader: Reader, thread: str, number: int) -> str | None:
    """None for an approval, and once it is gone."""
    query = "SELECT text FROM messages WHERE thread = ? AND number = ? AND message_id NOT LIKE ?"
    return next((row["text"] for row in await reader.rows(query, thread, number, f"{APPROVED}%")), None)


async def ours_between(reader: Reader, thread: str, after: float, before: float | None) -> list[Entry]:
    """The follow-ups and runs that came due."""
    condition = "thread = ? AND message_id LIKE ? AND sent_at BETWEEN ? AND ?"
    values = (thread, FOLLOW_UP + "%", after, before or time.time())
    return [
        _entry(row) for row in await reader.rows(f"SELECT {columns(Entry)} FROM messages WHERE {condition}", *values)
    ]


async def following(reader: Reader, thread: str, number: int) -> list[Entry]:
    """The next requests, results and replies, without their text."""
    rows = await reader.rows(
        "SELECT number, message_id, kind, link FROM messages WHERE thread = ? AND number > ? AND kind IN (?, ?, ?) "
        "ORDER BY number LIMIT 1000",
        *(thread, number, Kind.REQUEST.value, Kind.TOOL.value, Kind.REPLY.value),
    )
    return [Entry(**{**row, "kind": Kind(row["kind"])}, speaker="", text="") for row in rows]


class Transcript:
    def __init__(self, database: Database, index: Index) -> None:
        self._database = database
        self._index = index

    async def add(self, thread: str, entry: Entry) -> None:
        async with self._database.transaction(thread) as tx:
            await self.put(tx, thread, entry)

    async def put(self, tx: Transaction, thread: str, entry: Entry) -> None:
        """Record a message. The same one again changes nothing, and an edited one replaces its text and files."""
        entry = replace(entry, text=storable(entry.text), speaker=storable(entry.speaker), title=storable(entry.title))
        known = await tx.rows(
            f"SELECT {columns(Entry)} FROM messages WHERE thread = ? AND message_id = ?", thread, entry.message_id
        )
        number = known[0]["number"] if known else await self._append(tx, thread, entry)
        if entry.kind == Kind.TOOL:
            evidence.current().entries.append(number)
        if known:
            old = _entry(known[0])
            if (old.text, old.kind, old.attached) == (entry.text, entry.kind, entry.attached):
                return
            await tx.rows(
                "UPDATE messages SET text = ?, kind = ?, attached = ? WHERE thread = ? AND number = ?",
                entry.text,
                entry.kind.value,
                json.dumps(entry.attached),
                thread,
                number,
            )
            if entry.kind in (Kind.REQUEST, Kind.ASIDE):
                kind = entry.kind if entry.kind != old.kind else Kind.NOTE
                await self._append(tx, thread, Entry(f"edit:{time.time_ns()}", kind, "", "", amends=number))
        if entry.kind != Kind.NOTE:
            day = datetime.fromtimestamp(entry.sent_at, zone_named(entry.zone))
            terms = message_terms(entry.text, entry.speaker, day)
            await self._index.put_message(tx, thread, number, terms, spoken=entry.kind in SPOKEN)

    async def remove(self, tx: Transaction, thread: str, message_id: str) -> Entry | None:
        """Returns the entry that is now gone. A textless one tells the window, and keeps its number from reuse."""
        for row in await tx.rows(
            f"SELECT {columns(Entry)} FROM messages WHERE thread = ? AND message_id = ?", thread, message_id
        ):
            old = _entry(row)
            marker = Entry(f"{_DELETED}{old.number}", Kind.NOTE, "", "", amends=old.number, turn=old.turn)
            await self._append(tx, thread, marker)
            await self.drop(tx, thread, old.number)
            return old
        return None

    async def drop(self, tx: Transaction, thread: str, number: int) -> None:
        """Without a word to the window. There must be a later entry, or the number would be used again."""
        await tx.rows("DELETE FROM messages WHERE thread = ? AND number = ?", thread, number)
        await self._index.drop_message(tx, thread, number)

    async def _append(self, tx: Transaction, thread: str, entry: Entry) -> int:
        given = {name: value for name, value in vars(entry).items() if name != "number"}
        given |= {"kind": entry.kind.value, "attached": json.dumps(entry.attached)}
        (row,) = await tx.rows(
            f"INSERT INTO messages (thread, number, {', '.join(given)}) VALUES "
            f"(?, (SELECT COALESCE(MAX(number), 0) + 1 FROM messages WHERE thread = ?), {parameters(list(given))}) "
            "RETURNING number",
            thread,
            thread,
            *given.values(),
        )
        return int(row["number"])

    async def _select(self, thread: str, condition: str, *values: object) -> list[Entry]:
        rows = await self._database.rows(
            f"SELECT {columns(Entry)} FROM messages WHERE thread = ? AND {condition}", thread, *values
        )
        return [_entry(row) for row in rows]

    async def get(self, thread: str, message_id: str) -> Entry | None:
        return next(iter(await self._select(thread, "message_id = ?", message_id)), None)

    async def purged_by(self, thread: str, cause: str) -> list[str]:
        """The paths that this cause has removed for good."""
        start = f"{_PURGED}{cause}\n"
        entries = await self._select(
            thread, "message_id > ? AND message_id < ? ORDER BY number", start, start[:-1] + "\v"
        )
        return [entry.purges for entry in entries if entry.purges]

    async def was_purged(self, thread: str, path: str) -> bool:
        condition = "message_id > ? AND message_id < ? AND purges = ? LIMIT 1"
        return bool(await self._select(thread, condition, *under(_PURGED), path))

    async def after(self, thread: str, number: int) -> list[Entry]:
        return await self._select(thread, "number > ? ORDER BY number", number)

    async def without_results(self, thread: str) -> list[Entry]:
        return await self._select(thread, "kind <> ? ORDER BY number", Kind.TOOL.value)

    async def since(self, thread: str, moment: float) -> list[Entry]:
        return await self._select(thread, "sent_at > ? AND amends IS NULL ORDER BY sent_at, number", moment)

    async def numbered(self, thread: str, numbers: Sequence[int]) -> dict[int, Entry]:
        if not numbers:
            return {}
        entries = await self._select(thread, f"number IN ({parameters(numbers)})", *numbers)
        return {entry.number: entry for entry in entries}

    async def around(self, thread: str, number: int, reach: int) -> list[Entry]:
        return await self._select(
            thread,
            "number BETWEEN ? AND ? AND amends IS NULL ORDER BY number",
            number - reach,
            number + reach,
        )

    async def last_reply(self, thread: str) -> Entry | None:
        return next(iter(await self._select(thread, "kind = ? ORDER BY number DESC LIMIT 1", Kind.REPLY.value)), None)

    async def with_attachments(self, thread: str, before: int, most: int) -> list[Entry]:
        """Below that number, the latest first."""
        return await self._select(thread, "number < ? AND attached <> '[]' ORDER BY number DESC LIMIT ?", before, most)

    async def name_of(self, thread: str, person: str) -> str:
        """As they were last called here, if they have spoken."""
        said = await self._select(thread, "speaker_id = ? ORDER BY number DESC LIMIT 1", person) if person else []
        return said[0].speaker if said else ""

    async def longer_than(self, thread: str, characters: int, most: int) -> list[Entry]:
        """People's messages, the latest first."""
        condition = "kind IN (?, ?) AND amends IS NULL AND LENGTH(text) > ? ORDER BY number DESC LIMIT ?"
        return await self._select(thread, condition, Kind.REQUEST.value, Kind.ASIDE.value, characters, most)

    async def last_between(
        self, thread: str, after: float, before: float, kinds: Sequence[Kind], most: int
    ) -> list[Entry]:
        condition = f"sent_at > ? AND sent_at < ? AND amends IS NULL AND kind IN ({parameters(kinds)})"
        values = (after, before, *(kind.value for kind in kinds), most)
        return await self._select(thread, f"{condition} ORDER BY number DESC LIMIT ?", *values)

    async def first_link(self, thread: str) -> str:
        return next((entry.link for entry in await self._select(thread, "link <> '' ORDER BY number LIMIT 1")), "")

    async def speakers(self, thread: str) -> list[str]:
        """The ids of the last twenty."""
        query = "SELECT speaker_id FROM messages WHERE thread = ? AND speaker_id <> '' GROUP BY speaker_id"
        return [
            r["speaker_id"] for r in await self._database.rows(f"{query} ORDER BY MAX(number) DESC LIMIT 20", thread)
        ]

    async def requests_between(self, thread: str, first: int, last: int) -> list[Entry]:
        """People's, by number."""
        condition = "number BETWEEN ? AND ? AND kind = ? AND speaker_id <> '' ORDER BY number"
        return await self._select(thread, condition, first, last, Kind.REQUEST.value)

    async def holding(self, thread: str, text: str) -> list[Entry]:
        """People's messages that have this lower-case text, and perhaps a few more."""
        return await self._select(thread, "speaker_id <> '' AND lower(text) LIKE ?", f"%{text}%")
