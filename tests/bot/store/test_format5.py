"""The step to format 5, on rows as earlier formats held them."""

import contextlib
import json
from types import SimpleNamespace

import pytest

from agent.db.database import insert
from agent.db.engines import open_database
from agent.store.results import results_of
from agent.store.versions import Act
from bot.chat.actions import Action, Verb
from bot.chat.memo import Progress, Slot, TurnMemo
from bot.chat.records import Origin, Sender
from bot.store import followups, inbox, threads, turns
from bot.store.followups import FollowUpKind, State
from bot.store.opening import SCHEMAS, open_stores

# As 6cbf5d1 wrote them.
MESSAGE = {"thread": "t", "channel": "c", "id": "1", "speaker_id": "u", "text": "hi", "sent_at": 1.5, "edited_at": 0}
MESSAGE |= dict.fromkeys(("unseen", "from_bot", "from_self", "outsider", "deleted"), False) | {"follow_up": 0}
ANSWER = {"text": "May I?", "uploads": [0], "buttons": [{"label": "Files", "action": "files"}], "choices": []}
ANSWER |= {"calls": ["a"], "nudge": "may I go ahead?", "nudge_buttons": [{"label": "Deny", "action": "deny:7"}]}
MEMO = {"turn": True, "status": True, "posted": False, "parts": [{"tried": 2.5, "id": "9.1"}], "uploads": {"3": ""}}
MEMO |= {"began_at": 1.0, "notices": ["n"]}
# As be3178d did.
ALERT = "Pager has posted. (This is watch 1, which you set for Alice.) Triage it"
NEVER = 1e15

BLANK = {
    "inbox": {"speaker_id": "u", "sent_at": 1.5, "edited_at": 0, "mentioned": 0, "lane": "agent", "addressed": 1},
    "turns": {"id": 1, "lane": "agent", "message": json.dumps(MESSAGE)},
    "follow_ups": {"note": "", "message": json.dumps(MESSAGE), "cause": "", "due_at": 5.0},
    "messages": dict.fromkeys(("speaker_id", "speaker", "zone", "link", "text"), "") | {"sent_at": 1, "attached": "[]"},
    "versions": dict.fromkeys(("author", "message_id", "link"), "")
    | dict.fromkeys(("number", "latest", "size", "stored", "saved_at"), 1)
    | {"hash": "h", "form": "utf-8", "action": "written"},
}


@contextlib.asynccontextmanager
async def upgraded(location, **tables):
    old = await open_database(location, [{n: step for n, step in schema.items() if n < 5} for schema in SCHEMAS])
    async with old.transaction() as tx:
        for key in ("t", "home", "other"):
            await threads.add(tx, threads.Thread(key, "slack", "c", "", "u", 0, 0))
        for table, rows in tables.items():
            for row in rows:
                await insert(tx, table, {"thread": "t", **BLANK.get(table, {}), **row})
    await old.close()
    async with open_stores(location) as stores:
        yield stores


async def test_messages_that_wait(location):
    cases = [
        ({}, (Origin.POST, Sender.MEMBER, 0)),
        ({"edited_at": 2, "outsider": True}, (Origin.EDIT, Sender.OUTSIDER, 0)),
        ({"deleted": True}, (Origin.DELETION, Sender.MEMBER, 0)),
        ({"from_bot": True, "from_self": True}, (Origin.POST, Sender.SELF, 0)),
        ({"unseen": True, "id": "follow-up:1", "follow_up": 2}, (Origin.TIMER, Sender.MEMBER, 2)),
        ({"unseen": True, "id": "decision:4", "follow_up": 1}, (Origin.CLICK, Sender.MEMBER, 1)),
        ({"origin": "alert", "text": ALERT, "task": ["home", 1], "chain": 1}, (Origin.ALERT, Sender.MEMBER, 1)),
    ]
    rows = [{"message_id": str(n), "payload": json.dumps(MESSAGE | given)} for n, (given, _) in enumerate(cases)]
    async with upgraded(location, inbox=rows) as stores:
        *plain, alert = messages = [row.message for row in await inbox.unrecorded(stores.database, "t")]
    assert [(message.origin, message.sender, message.chain) for message in messages] == [want for _, want in cases]
    assert {(message.text, message.run_of, message.title) for message in plain} == {("hi", None, "")}
    assert (alert.text, alert.run_of, alert.title) == (ALERT, ("home", 1), "Pager has posted.")


@pytest.mark.parametrize(
    ("ping_id", "calls", "ping"), [("9.2", (), "may I go ahead?"), (None, (), ""), (None, ("a",), "may I go ahead?")]
)
async def test_an_open_turn_keeps_all_but_a_ping_that_may_be_out_and_asks_nothing(location, ping_id, calls, ping):
    answer = ANSWER | {"calls": calls}
    memo = MEMO | {"nudge": {"parts": [{"tried": 3.5, "digests": ["d"], "id": ping_id}], "channel": 5}}
    async with upgraded(location, turns=[{"answer": json.dumps(answer), "memo": json.dumps(memo)}]) as stores:
        turn = await turns.current(stores.database, "t", "agent")
    assert (turn.answer.ping, turn.answer.calls, turn.answer.uploads) == (ping, calls, (0,))
    assert [button.action for button in turn.answer.buttons] == [Action(Verb.FILES)]
    assert [button.action for button in turn.answer.ping_buttons] == ([Action(Verb.DENY, 7)] if ping else [])
    reply = Progress([Slot("9.1", 2.5)], may_stream=True, has_status=True)
    assert turn.memo == TurnMemo(reply, Progress([Slot(ping_id, 3.5, ["d"])], channel=5), {3: ""}, ["n"], 1.0)


async def test_each_follow_up_gets_its_kind_and_state(location):
    routine, watch = {"rule": "FREQ=DAILY"}, {"source": "Pager", "due_at": NEVER}
    cases = [
        ({}, (FollowUpKind.FOLLOW_UP, State.ACTIVE)),
        ({"done": 1}, (FollowUpKind.FOLLOW_UP, State.ENDED)),
        (routine | {"failures": 2}, (FollowUpKind.ROUTINE, State.ACTIVE)),
        (routine | {"failures": 3, "due_at": NEVER}, (FollowUpKind.ROUTINE, State.PAUSED)),
        (routine | {"due_at": NEVER}, (FollowUpKind.ROUTINE, State.LAST_RUN)),
        (routine | {"failures": 3, "due_at": NEVER, "done": 1}, (FollowUpKind.ROUTINE, State.ENDED)),
        (watch | {"failures": 3}, (FollowUpKind.WATCH, State.PAUSED)),
        (watch | {"posts": "[1.5, -9.5, 2.5]"}, (FollowUpKind.WATCH, State.ACTIVE)),
    ]
    async with upgraded(location, follow_ups=[row | {"number": n} for n, (row, _) in enumerate(cases)]) as stores:
        items = [await followups.get(stores.database, ("t", number)) for number in range(len(cases))]
        due = await followups.all_due(stores.database)
    assert [(item.kind, item.state) for item in items] == [want for _, want in cases]
    assert [(item.number, item.due_at) for item in due] == [(0, 5.0), (2, 5.0)]
    assert (items[-1].posts, items[-1].passed_over_at) == ("[1.5, 2.5]", 9.5)
    assert items[0].asked.speaker_id == "u"


async def test_a_routine_that_was_to_skip_february_runs_on_its_last_day(location, monkeypatch):
    february_1, february_28, march_31 = 1801472400.0, 1803805200.0, 1806483600.0  # of 2027, at 09:00 UTC
    monkeypatch.setattr("bot.store.format5.time", SimpleNamespace(time=lambda: february_1))
    row = {"number": 1, "rule": "FREQ=MONTHLY", "starts": "2027-01-31T09:00:00[UTC]", "due_at": march_31}
    async with upgraded(location, follow_ups=[row]) as stores:
        routine = await followups.get(stores.database, ("t", 1))
    assert (routine.due_at, routine.in_channel) == (february_28, 0)


async def test_a_damaged_row_is_named_and_keeps_no_other_from_being_converted(location, caplog):
    rows = [{"number": 1, "message": '{"thread": "t", "cha', "posts": "[-"}, {"number": 2}]
    async with upgraded(location, follow_ups=rows) as stores:
        assert (await followups.get(stores.database, ("t", 2))).asked.origin == Origin.POST
    assert "A row in follow_ups of thread t is damaged" in caplog.text


async def test_each_run_is_traced_to_its_routine_or_watch(location):
    watch = {"source": "Pager", "channel": "c", "number": 1}
    waiting = json.dumps(MESSAGE | {"origin": "alert", "text": ALERT})
    tables = {
        "follow_ups": [
            watch | {"thread": "other", "note": "Ignore it"},
            watch | {"thread": "home", "note": "Triage it"},
        ],
        "inbox": [
            {"message_id": "follow-up:12:500"},
            {"message_id": "follow-up:alert:1.5"},
            {"message_id": "follow-up:alert:2.5", "payload": waiting},
        ],
        "messages": [{"number": 1, "message_id": "follow-up:alert:1.5", "kind": "request", "text": ALERT}],
    }
    async with upgraded(location, **tables) as stores:
        runs = [await inbox.runs_of(stores.database, *key) for key in (("t", 12), ("home", 1), ("other", 1))]
    assert runs == [[("t", "follow-up:12:500")], [("t", "follow-up:alert:2.5"), ("t", "follow-up:alert:1.5")], []]


async def test_an_alerts_title_and_a_purged_path_become_fields(location):
    rows = [
        {"number": 1, "message_id": "follow-up:alert:1.5", "kind": "request", "text": ALERT},
        {"number": 2, "message_id": "purged:7.5\nuploads/a b.txt", "kind": "note"},
    ]
    async with upgraded(location, messages=rows) as stores:
        assert await threads.title(stores.database, "t") == "Pager has posted."
        assert await stores.transcript.purged_by("t", "7.5") == ["uploads/a b.txt"]


async def test_each_version_gets_its_act(location):
    acts = {
        "written": Act.OTHER,
        "saved": Act.KEPT,
        "unpacked": Act.UNPACKED,
        "copied from a.md v1": Act.COPIED,
        "moved from a.md v1": Act.MOVED_HERE,
        "moved to b.md": Act.MOVED_AWAY,
        "removed for good": Act.REMOVED,
        "restored from moved from v1": Act.OTHER,
    }
    rows = [{"path": action, "cause": action, "action": action, "origin": 1} for action in acts]
    async with upgraded(location, versions=rows) as stores:
        assert {action: (await stores.files.latest("t", action)).act for action in acts} == acts


async def test_text_under_a_documents_name_gets_a_true_one(location):
    names = {
        "memo.docx": {},
        "taken.PDF": {},
        "taken.PDF.txt": {},
        "real.docx": {"form": "document"},
        "uploads/odd.doc": {},
        "copy.doc": {"outside": 1},
    }
    read = {"name": "memo.docx", "path": "memo.docx", "number": 1, "hash": "h", "recipe": None}
    tables = {
        "versions": [{"path": name, "cause": name, **more} for name, more in names.items()],
        "recipes": [{"cause": "r", "family": "r", "inputs": json.dumps([read]), "job": "{}", "printed": ""}],
        "passages": [{"id": 1, "source": "file:memo.docx", "position": 0, "length": 1}],
    }
    async with upgraded(location, **tables) as stores:
        now = {name: (await stores.files.caused_by("t", name)).path for name in names}
        (source,) = (await stores.recipes.of_thread("t"))["r"].inputs
        assert await stores.database.rows("SELECT source FROM passages") == [{"source": "file:memo.docx.txt"}]
    assert now == {name: name for name in names} | {"memo.docx": "memo.docx.txt", "taken.PDF": "taken.PDF.txt.txt"}
    assert (source.name, source.path) == ("memo.docx", "memo.docx.txt")


async def test_a_job_that_added_to_its_input_is_known_as_one_not_to_repeat(location):
    def recipe(cause, *names):
        inputs = [{"name": name, "path": name, "number": 1, "hash": "old", "recipe": None} for name in names]
        return {"cause": cause, "family": cause, "inputs": json.dumps(inputs), "job": "{}", "printed": ""}

    made = {"log.csv": "append", "total.csv": "sum"}
    versions = [{"path": path, "cause": path, "number": 2, "recipe": by, "made_as": path} for path, by in made.items()]
    tables = {
        "versions": [*versions, {"path": "day.csv", "cause": "day"}],
        "recipes": [recipe("append", "log.csv", "day.csv"), recipe("sum", "day.csv")],
    }
    async with upgraded(location, **tables) as stores:
        assert (await stores.recipes.get("t", "append")).is_unrepeatable
        assert [*(await results_of(stores, "t")).out_of_date] == ["total.csv"]
