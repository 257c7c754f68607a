"""The table `inbox`: every message that was accepted.

A message's row stays for good, as proof that it was seen. Its payload goes once it is on the record.
A row is `addressed` if it asks for an answer, and `marked` while it wears the sign that it waits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.db.database import Database, Reader, Transaction, columns, insert, parameters
from agent.store.transcript import FOLLOW_UP
from bot.chat.records import Message
from bot.store import stored

AGENT = "agent"  # the lane of messages for the agent; commands have lanes of their own
CALLED_OFF = 0  # in place of a turn's id: the request was stopped before it had one
RESUMPTION = f"{FOLLOW_UP}answer:"  # begins the id of our own message that takes work up again after an answer
HANDED_OVER = f"{FOLLOW_UP}command:"  # begins the id of the request that a command leaves for the agent

HELD = -1  # in place of a turn's id: it gets one when the call that waits for approval is settled
_IS_HELD = f"payload IS NOT NULL AND turn = {HELD}"
_UNRECORDED = f"payload IS NOT NULL AND COALESCE(turn, 0) <> {HELD}"
UNRECORDED_LANES = f"SELECT thread, lane FROM inbox WHERE {_UNRECORDED}"
_WITHOUT_A_TURN = "payload IS NOT NULL AND addressed = 1 AND turn IS NULL"
AFTER_EVERY_EDIT = 1e15


@dataclass(frozen=True)
class Seen:
    id: int
    lane: str
    edited_at: float
    mentioned: int
    addressed: int
    marked: int
    turn: int | None


@dataclass(frozen=True)
class Waiting:
    id: int
    message: Message
    addressed: bool
    turn: int | None


def last_spoke(thread: str) -> str:
    """A value for another table's query. `thread` is its column, and the parameter is the speaker's id."""
    not_ours = f"substr(message_id, 1, {len(FOLLOW_UP)}) <> '{FOLLOW_UP}'"
    return f"(SELECT MAX(sent_at) FROM inbox WHERE thread = {thread} AND speaker_id = ? AND {not_ours})"


def holds(thread: str) -> str:
    """A value for another table's query. `thread` is its column, and the parameter is a message's id."""
    return f"EXISTS (SELECT 1 FROM inbox WHERE thread = {thread} AND message_id = ?)"


def sent_at_of(row: str) -> str:
    """A value for another table's query. `row` is its column with a row's id."""
    return f"(SELECT sent_at FROM inbox WHERE inbox.id = {row})"


def a_person_waits(thread: str) -> str:
    """A value for another table's query. `thread` is its column."""
    theirs = f"{_WITHOUT_A_TURN} AND substr(message_id, 1, {len(FOLLOW_UP)}) <> '{FOLLOW_UP}'"
    return f"EXISTS (SELECT 1 FROM inbox WHERE thread = {thread} AND lane = '{AGENT}' AND {theirs})"


async def seen(reader: Reader, message: Message) -> Seen | None:
    query = f"SELECT {columns(Seen)} FROM inbox WHERE thread = ? AND message_id = ?"
    rows = await reader.rows(query, message.thread, message.id)
    return Seen(**rows[0]) if rows else None


async def lanes_with_news(reader: Reader, thread: str) -> list[str]:
    rows = await reader.rows("SELECT DISTINCT lane FROM inbox WHERE thread = ? AND payload IS NOT NULL", thread)
    return [row["lane"] for row in rows]


async def replace_payload(tx: Transaction, row: int, message: Message) -> None:
    await tx.rows("UPDATE inbox SET payload = ? WHERE id = ?", stored.dump(message), row)


def _row(message: Message, lane: str) -> dict[str, object]:
    run_thread, run_number = message.run_of if message.run_of and message.is_unattended else (None, None)
    return {
        "run_thread": run_thread,
        "run_number": run_number,
        "thread": message.thread,
        "message_id": message.id,
        "speaker_id": message.speaker_id,
        "sent_at": message.sent_at,
        "edited_at": message.edited_at,
        "mentioned": int(message.mentions_bot),
        "lane": lane,
        "addressed": 0,
        "payload": stored.dump(message),
    }


async def add(tx: Transaction, message: Message, lane: str, *, addressed: bool, marked: bool) -> None:
    await insert(tx, "inbox", {**_row(message, lane), "addressed": int(addressed), "marked": int(marked)})


async def add_as_done(tx: Transaction, message: Message, lane: str) -> None:
    await insert(tx, "inbox", {**_row(message, lane), "addressed": 1, "payload": None})


async def edit(tx: Transaction, row: Seen, message: Message, *, addressed: bool) -> None:
    mentioned = int(row.mentioned or message.mentions_bot)
    update = "UPDATE inbox SET payload = ?, edited_at = ?, addressed = ?, mentioned = ? WHERE id = ?"
    await tx.rows(update, stored.dump(message), message.edited_at, int(addressed), mentioned, row.id)


async def delete(tx: Transaction, deletion: Message) -> int | None:
    """The row stays, so that no late copy can bring the message back. Returns its id.

    Returns None for a command, which is on no record, and for a repeat of this event.
    """
    replacing = (
        "ON CONFLICT (thread, message_id) DO UPDATE SET "
        "edited_at = excluded.edited_at, payload = excluded.payload, addressed = 0, marked = 0, "
        f"turn = NULLIF(inbox.turn, {HELD}) "
        "WHERE inbox.lane = excluded.lane AND inbox.edited_at < excluded.edited_at RETURNING id"
    )
    rows = await insert(tx, "inbox", {**_row(deletion, AGENT), "edited_at": AFTER_EVERY_EDIT}, replacing)
    return rows[0]["id"] if rows else None


async def start_next_turn(tx: Transaction, thread: str, lane: str) -> tuple[int, str] | None:
    """The id and payload of the lane's oldest request, people's before runs. A turn has the id of that row."""
    rows = await tx.rows(
        f"UPDATE inbox SET turn = id WHERE id = (SELECT id FROM inbox WHERE thread = ? AND lane = ? "
        f"AND {_WITHOUT_A_TURN} ORDER BY run_thread IS NOT NULL, sent_at, id LIMIT 1) RETURNING id, payload",
        thread,
        lane,
    )
    return (rows[0]["id"], rows[0]["payload"]) if rows else None


async def start_called_off_turn(tx: Transaction, thread: str) -> tuple[int, str] | None:
    """Like `start_next_turn`, with one turn for all the requests that were called off."""
    theirs = f"thread = ? AND lane = ? AND payload IS NOT NULL AND addressed = 1 AND turn = {CALLED_OFF}"
    rows = await tx.rows(f"SELECT id, payload FROM inbox WHERE {theirs} ORDER BY sent_at, id LIMIT 1", thread, AGENT)
    if not rows:
        return None
    await tx.rows(f"UPDATE inbox SET turn = ? WHERE {theirs}", rows[0]["id"], thread, AGENT)
    return rows[0]["id"], rows[0]["payload"]


async def give_to_turn(tx: Transaction, thread: str, turn: int, before: float) -> bool:
    """The requests that wait, except follow-ups, so that they start no turn of their own. Returns whether any did."""
    given = await tx.rows(
        f"UPDATE inbox SET turn = ? WHERE thread = ? AND lane = ? AND {_WITHOUT_A_TURN} "
        "AND sent_at <= ? AND (message_id NOT LIKE ? OR message_id LIKE ?) RETURNING id",
        turn,
        thread,
        AGENT,
        before,
        FOLLOW_UP + "%",
        RESUMPTION + "%",
    )
    return bool(given)


async def hold(tx: Transaction, row: int, message: Message) -> None:
    """With its answer, if that has files: only the turn that a clip resumes waits for its transcript."""
    waiting = await unrecorded(tx, message.thread)
    answers = [each.id for each in waiting if each.message.id == message.answer_id and each.message.attachments]
    await tx.many("UPDATE inbox SET turn = ? WHERE id = ?", [(HELD, each) for each in (row, *answers)])


async def release(tx: Transaction, thread: str) -> bool:
    return bool(await tx.rows(f"UPDATE inbox SET turn = NULL WHERE thread = ? AND {_IS_HELD} RETURNING id", thread))


async def drop_held(tx: Transaction, thread: str, before: float) -> set[str]:
    requests = f"thread = ? AND {_IS_HELD} AND addressed = 1 AND sent_at <= ?"
    update = f"UPDATE inbox SET payload = NULL WHERE {requests} RETURNING message_id"
    return {row["message_id"] for row in await tx.rows(update, thread, before)}


async def drop_resumptions(database: Database, run_of: tuple[str, int]) -> None:
    """Those of a routine or a watch that have yet to get a turn."""
    waiting = f"payload IS NOT NULL AND addressed = 1 AND COALESCE(turn, {HELD}) = {HELD} AND message_id LIKE ?"
    update = f"UPDATE inbox SET payload = NULL WHERE run_thread = ? AND run_number = ? AND {waiting}"
    await database.write(update, *run_of, RESUMPTION + "%")


async def unrecorded(reader: Reader, thread: str) -> list[Waiting]:
    query = f"SELECT id, payload, addressed, turn, sent_at FROM inbox WHERE thread = ? AND lane = ? AND {_UNRECORDED}"
    rows = sorted(await reader.rows(query, thread, AGENT), key=lambda row: (row["sent_at"], row["id"]))
    return [Waiting(row["id"], stored.message(row["payload"]), bool(row["addressed"]), row["turn"]) for row in rows]


async def unchanged(tx: Transaction, rows: Sequence[Waiting]) -> set[int]:
    """Those that have not been edited, deleted, or recorded by another process since they were read."""
    ids = [row.id for row in rows]
    now = await tx.rows(
        f"SELECT id, edited_at FROM inbox WHERE id IN ({parameters(ids)}) AND payload IS NOT NULL", *ids
    )
    edited_at = {row["id"]: row["edited_at"] for row in now}
    return {row.id for row in rows if edited_at.get(row.id) == row.message.edited_at}


async def recorded(tx: Transaction, rows: Sequence[Waiting], turn: int | None) -> None:
    await tx.many(
        "UPDATE inbox SET payload = NULL, turn = COALESCE(turn, ?) WHERE id = ?",
        [(turn if row.addressed else None, row.id) for row in rows],
    )


async def thread_of(reader: Reader, turn: int) -> str:
    """A turn has the id of the row that began it."""
    return next((row["thread"] for row in await reader.rows("SELECT thread FROM inbox WHERE id = ?", turn)), "")


async def drop_unrecorded(tx: Transaction, thread: str) -> None:
    await tx.rows("DELETE FROM inbox WHERE thread = ? AND payload IS NOT NULL", thread)


async def command_is_done(tx: Transaction, row: int) -> None:
    await tx.rows("UPDATE inbox SET payload = NULL WHERE id = ?", row)


async def has_waiting(reader: Reader, thread: str, id_start: str) -> bool:
    query = "SELECT 1 FROM inbox WHERE thread = ? AND lane = ? AND payload IS NOT NULL AND message_id LIKE ?"
    return bool(await reader.rows(query, thread, AGENT, id_start + "%"))


async def runs_of(reader: Reader, thread: str, number: int) -> list[tuple[str, str]]:
    """The thread and id of each message that a follow-up, a routine or a watch has become, the newest first."""
    select = "SELECT id, thread, message_id FROM inbox WHERE"
    query = f"{select} run_thread = ? AND run_number = ? UNION {select} thread = ? AND message_id = ? ORDER BY id DESC"
    rows = await reader.rows(query, thread, number, thread, f"{FOLLOW_UP}{number}")
    return [(row["thread"], row["message_id"]) for row in rows]


async def marked(reader: Reader, thread: str, turn: int) -> list[str]:
    rows = await reader.rows("SELECT message_id FROM inbox WHERE thread = ? AND marked = 1 AND turn = ?", thread, turn)
    return [row["message_id"] for row in rows]


async def unmark(tx: Transaction, thread: str, turn: int) -> None:
    await tx.rows("UPDATE inbox SET marked = 0 WHERE thread = ? AND marked = 1 AND turn = ?", thread, turn)


async def was_not_marked(database: Database, message: Message) -> None:
    await database.write("UPDATE inbox SET marked = 0 WHERE thread = ? AND message_id = ?", message.thread, message.id)


async def has_requests(reader: Reader, thread: str, turn: int) -> bool:
    return bool(await reader.rows("SELECT 1 FROM inbox WHERE thread = ? AND turn = ? AND addressed = 1", thread, turn))


async def _newest(reader: Reader, condition: str, *values: object) -> float | None:
    (row,) = await reader.rows(f"SELECT MAX(sent_at) AS at FROM inbox WHERE {condition}", *values)
    return float(row["at"]) if row["at"] else None


async def last_asked(reader: Reader, thread: str, turn: int) -> float | None:
    return await _newest(reader, "thread = ? AND turn = ?", thread, turn)


async def answered_through(reader: Reader, thread: str, turn: int) -> float:
    """The time of the turn's newest request that is not behind one that still waits."""
    waiting = f"SELECT MIN(sent_at) FROM inbox WHERE thread = ? AND lane = ? AND {_WITHOUT_A_TURN}"
    condition = f"thread = ? AND turn = ? AND sent_at < COALESCE(({waiting}), {AFTER_EVERY_EDIT})"
    return await _newest(reader, condition, thread, turn, thread, AGENT) or 0


async def last_heard(reader: Reader, thread: str) -> float | None:
    """By the platform's clock, so deletions do not count."""
    return await _newest(reader, "thread = ? AND speaker_id <> ''", thread)


async def has_earlier_commands(reader: Reader, message: Message, lane: str) -> bool:
    """Whether a command from before this message, in another lane than its own, is unfinished."""
    query = "SELECT 1 FROM inbox WHERE thread = ? AND lane NOT IN (?, ?) AND payload IS NOT NULL AND sent_at < ?"
    return bool(await reader.rows(query, message.thread, AGENT, lane, message.sent_at))


async def count_without_a_turn(reader: Reader) -> int:
    (row,) = await reader.rows(f"SELECT COUNT(*) AS n FROM inbox WHERE {_WITHOUT_A_TURN}")
    return int(row["n"])
