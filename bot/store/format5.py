"""The step to format 5, for stored JSON. A row may still be as format 1 wrote it, since nothing rewrote it before.

It names no type of today's, so that it does the same in every later release.
"""

import json
import re
import time
from collections.abc import Callable
from typing import Any

from agent.db.database import Transaction
from agent.db.migrate import unless_damaged
from agent.text import recurrence

Json = dict[str, Any]


def _origin(old: Json) -> str:
    if old["deleted"]:
        return "deletion"
    if old["unseen"]:
        return "timer" if old["id"].startswith("follow-up:") else "click"
    return "edit" if old["edited_at"] else "post"


def _message(old: Json) -> Json:
    new = {**old, "run_of": old.get("task")}
    if "origin" not in old:
        flags = {"from_self": "self", "from_bot": "bot", "outsider": "outsider"}
        sender = next((sender for flag, sender in flags.items() if old[flag]), "member")
        new |= {"origin": _origin(old), "sender": sender, "chain": old["follow_up"]}
    if new["origin"] == "alert":
        new["title"] = old["text"].partition(" (This is watch")[0]
    return new


def _button(old: Json) -> Json:
    verb, *numbers = old["action"].split(":")
    return {**old, "action": {"verb": verb, **dict(zip(("target", "page"), map(int, numbers), strict=False))}}


def _answer(old: Json) -> Json:
    if "nudge" not in old:
        return old
    new = {**old, "ping": old["nudge"], "ping_buttons": old["nudge_buttons"]}
    return new | {name: list(map(_button, new[name])) for name in ("buttons", "choices", "ping_buttons")}


def _progress(old: Json) -> Json:
    return {
        "slots": [{**part, "tried_at": part.get("tried")} for part in old.get("parts", ())],
        "may_stream": old.get("turn", False),
        "has_status": old.get("status", False),
        "is_posted": old.get("posted", False),
        "channel": old.get("channel"),
        "why_no_thread": old.get("note", ""),
        "deletions": old.get("deleted", 0),
    }


def _memo(old: Json) -> Json:
    return old if "reply" in old else {**old, "reply": _progress(old), "ping": _progress(old.get("nudge", {}))}


async def _rewrite(tx: Transaction, table: str, key: str, column: str, convert: Callable[[Json], Json]) -> None:
    """`key` has the columns that find one row, among them `thread`."""
    condition = " AND ".join(f"{name} = ?" for name in key.split(", "))
    for row in await tx.rows(f"SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL"):
        with unless_damaged(f"A row in {table}", row["thread"]):
            new = json.dumps(convert(json.loads(row.pop(column))))
            await tx.rows(f"UPDATE {table} SET {column} = ? WHERE {condition}", new, *row.values())


async def _drop_pings_that_may_be_out(tx: Transaction) -> None:
    """A ping's tag has changed, so one that a crash left in doubt could not be found, and would be posted again.

    One that asks for approval is kept, since it has the buttons. Of two such pings, only one can be acted on.
    """
    for row in await tx.rows("SELECT id, thread, answer, memo FROM turns WHERE answer IS NOT NULL"):
        with unless_damaged("A row in turns", row["thread"]):
            answer, slots = json.loads(row["answer"]), json.loads(row["memo"]).get("ping", {}).get("slots", ())
            if not answer.get("calls") and any(slot.get("tried_at") and not slot.get("id") for slot in slots):
                answer |= {"ping": "", "ping_buttons": []}
                await tx.rows("UPDATE turns SET answer = ? WHERE id = ?", json.dumps(answer), row["id"])


async def _part_the_posts(tx: Transaction) -> None:
    """A watch's list held the post that it had passed over as a negative time."""
    for row in await tx.rows("SELECT thread, number, posts FROM follow_ups WHERE posts LIKE '%-%'"):
        with unless_damaged("A row in follow_ups", row["thread"]):
            times = json.loads(row["posts"])
            update = "UPDATE follow_ups SET posts = ?, passed_over_at = ? WHERE thread = ? AND number = ?"
            kept = json.dumps([at for at in times if at > 0])
            await tx.rows(update, kept, -min(times), row["thread"], row["number"])


async def _trace_the_runs(tx: Transaction) -> None:
    """A routine's run had its number only in its id. An alert named its watch only in words."""
    watches = await tx.rows("SELECT thread, number, channel, source, note FROM follow_ups WHERE source <> ''")
    update = "UPDATE inbox SET run_thread = ?, run_number = ? WHERE id = ?"
    for row in await tx.rows(
        "SELECT inbox.id, inbox.thread, inbox.message_id, payload, text, channel, parent FROM inbox "
        "JOIN threads ON threads.key = inbox.thread "
        "LEFT JOIN messages ON messages.thread = inbox.thread AND messages.message_id = inbox.message_id "
        "WHERE inbox.message_id LIKE 'follow-up:%:%'"
    ):
        with unless_damaged("A row in inbox", row["thread"]):
            if routine := re.fullmatch(r"follow-up:(\d+):\d+", row["message_id"]):
                await tx.rows(update, row["thread"], int(routine[1]), row["id"])
            elif watch := _watch_of(row, row["text"] or json.loads(row["payload"] or "{}").get("text", ""), watches):
                await tx.rows(update, watch["thread"], watch["number"], row["id"])


def _watch_of(place: Json, text: str, watches: list[Json]) -> Json | None:
    for watch in watches:
        is_named = text.startswith(f"{watch['source']} has posted. (This is watch {watch['number']},")
        if is_named and text.endswith(f") {watch['note']}") and watch["channel"] in (place["channel"], place["parent"]):
            return watch
    return None


async def _take_in_short_months(tx: Transaction) -> None:
    """The next time of a routine on the 29th to 31st may have been set beyond a month that lacks its day."""
    query = "SELECT thread, number, rule, starts FROM follow_ups WHERE kind = 'routine' AND state = 'active'"
    update = "UPDATE follow_ups SET due_at = ? WHERE thread = ? AND number = ? AND due_at > ?"
    for row in await tx.rows(query):
        with unless_damaged("A row in follow_ups", row["thread"]):
            if recurrence.late_days(row["rule"], row["starts"]):
                for due_at in recurrence.following(row["rule"], row["starts"], time.time()):
                    await tx.rows(update, due_at, row["thread"], row["number"], due_at)


_SUM_UP_USAGE = """
WITH names AS (
    SELECT speaker_id, MAX(speaker) AS speaker FROM messages WHERE kind = 'request' GROUP BY speaker_id
), placed AS (
    SELECT old.*, COALESCE(home.id, 0) AS routine_in, COALESCE(inbox.run_number, 0) AS routine,
        COALESCE(names.speaker, '') AS person_name,
        CASE
            WHEN own.key IS NULL THEN ''
            WHEN own.platform = 'terminal' THEN 'terminal'
            WHEN own.parent <> '' THEN own.parent
            WHEN own.key = 'discord:' || own.channel OR substr(own.channel, 1, 1) = 'D' THEN 'direct'
            ELSE own.channel
        END AS channel,
        CASE
            WHEN old.turn <> 0 AND ROW_NUMBER() OVER (PARTITION BY old.thread, old.turn ORDER BY day) = 1 THEN 1 ELSE 0
        END AS begins,
        CASE WHEN turns.id IS NULL THEN 0 ELSE old.turn END AS open_turn
    FROM usage_by_turn AS old
    LEFT JOIN threads AS own ON own.key = old.thread
    LEFT JOIN inbox ON inbox.id = old.turn AND inbox.thread = old.thread
    LEFT JOIN threads AS home ON home.key = inbox.run_thread
    LEFT JOIN turns ON turns.id = old.turn AND turns.thread = old.thread
    LEFT JOIN names ON names.speaker_id = old.person
)
INSERT INTO usage (
    thread, day, person, routine_in, routine, model, person_name, channel, channel_name, channel_tells_thread,
    turn, turn_calls, turns, turns_begun, calls, sent, cached, received, cost, unpriced, estimated
)
SELECT thread, day, person, routine_in, routine, '', person_name, channel, '',
    CASE WHEN channel = 'direct' THEN 1 ELSE 0 END, MAX(open_turn), SUM(CASE WHEN open_turn = 0 THEN 0 ELSE calls END),
    SUM(begins), SUM(begins), SUM(calls), SUM(sent), SUM(cached), SUM(received), 0, SUM(sent + received), 0
FROM placed GROUP BY thread, day, person, routine_in, routine, person_name, channel
"""


async def _sum_up_usage(tx: Transaction) -> None:
    """It had a row for each turn, and no model, so none of it has a price."""
    await tx.rows(_SUM_UP_USAGE)
    await tx.rows("DROP TABLE usage_by_turn")


async def convert(tx: Transaction) -> None:
    await _rewrite(tx, "inbox", "thread, id", "payload", _message)
    await _rewrite(tx, "questions", "thread", "message", _message)
    await _rewrite(tx, "follow_ups", "thread, number", "message", _message)
    for column, conversion in (("message", _message), ("answer", _answer), ("memo", _memo)):
        await _rewrite(tx, "turns", "thread, id", column, conversion)
    await _drop_pings_that_may_be_out(tx)
    await _part_the_posts(tx)
    await _trace_the_runs(tx)
    await _sum_up_usage(tx)
    await _take_in_short_months(tx)
