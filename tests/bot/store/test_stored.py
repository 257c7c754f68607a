"""What an older or a newer worker has stored."""

import json

import pytest

from bot.chat.actions import Action, Verb
from bot.chat.memo import Progress, Slot, TurnMemo
from bot.chat.records import Attachment, Message, Origin, Sender
from bot.store import stored
from tests.fakes.model import call, read, write

# As 6cbf5d1 wrote them.
MESSAGE = {"thread": "t", "channel": "c", "id": "1", "speaker_id": "u", "text": "hi", "sent_at": 1.5, "edited_at": 0}
MESSAGE |= dict.fromkeys(("unseen", "from_bot", "from_self", "outsider", "deleted"), False) | {"follow_up": 0}
ANSWER = {
    "text": "May I?",
    "uploads": [0],
    "buttons": [{"label": "Files", "action": "files"}],
    "choices": [],
    "plan": [],
}
ANSWER |= {"calls": ["a"], "nudge": "may I go ahead?", "nudge_buttons": [{"label": "Deny", "action": "deny:7"}]}
MEMO = {"turn": True, "status": True, "posted": False, "parts": [{"tried": 2.5, "id": "9.1"}], "uploads": {"3": ""}}
MEMO |= {"nudge": {"parts": [{"tried": 3.5, "digests": ["d"]}], "channel": 5}, "began_at": 1.0, "notices": ["n"]}


@pytest.mark.parametrize(
    ("fields", "origin", "sender", "chain"),
    [
        ({}, Origin.POST, Sender.MEMBER, 0),
        ({"edited_at": 2, "outsider": True}, Origin.EDIT, Sender.OUTSIDER, 0),
        ({"deleted": True}, Origin.DELETION, Sender.MEMBER, 0),
        ({"from_bot": True, "from_self": True}, Origin.POST, Sender.SELF, 0),
        ({"unseen": True, "id": "follow-up:1", "follow_up": 2}, Origin.TIMER, Sender.MEMBER, 2),
        ({"unseen": True, "id": "decision:4", "follow_up": 1}, Origin.CLICK, Sender.MEMBER, 1),
    ],
)
def test_a_message_of_format_1(fields, origin, sender, chain):
    message = stored.message(json.dumps(MESSAGE | fields))
    assert (message.origin, message.sender, message.chain, message.text) == (origin, sender, chain, "hi")


def test_an_answer_and_a_memo_of_format_1():
    answer = stored.answer(json.dumps(ANSWER))
    assert (answer.ping, answer.calls, answer.uploads) == ("may I go ahead?", ("a",), (0,))
    assert [button.action for button in answer.buttons + answer.ping_buttons] == [
        Action(Verb.FILES),
        Action(Verb.DENY, 7),
    ]
    reply, ping = (
        Progress([Slot("9.1", 2.5)], may_stream=True, has_status=True),
        Progress([Slot(None, 3.5, ["d"])], channel=5),
    )
    memo = stored.memo(json.dumps(MEMO))
    assert memo == TurnMemo(reply, ping, {3: ""}, ["n"], 1.0)
    assert stored.memo(stored.dump(memo)) == memo and stored.answer(stored.dump(answer)) == answer


def test_any_text_is_kept_and_an_unknown_field_is_ignored():
    message = Message("t", "c", "1", "u", "half \ud83d and \0", 1.5, attachments=(Attachment("a", "b"),))
    assert stored.message(json.dumps({**json.loads(stored.dump(message)), "mood": "good"})) == message


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("files", Action(Verb.FILES)),
        ("open:12", Action(Verb.OPEN, 12)),
        ("history:12:3", Action(Verb.HISTORY, 12, 3)),
        ("drop:12", Action(Verb.OPEN)),
        ("open:" + "9" * 30, Action(Verb.OPEN)),
        ("files:-1", Action(Verb.OPEN)),
    ],
)
def test_a_button_that_is_already_in_a_chat_still_works(text, action):
    assert Action.decode(text) == action == Action.decode(action.encoded())


async def test_a_column_that_a_newer_worker_adds_does_not_stop_this_one(world):
    async def some_work(thread):
        world.model.will(write("a.md", "plums"), read("a.md"), call("search_history", query="plums"), "Done.")
        assert await world.alice.asks("work", thread) == "Done." and "Error" not in world.model.last.text
        assert "a.md" in await world.alice.asks("!search plums", thread) and "Idle" in await world.alice.asks(
            "!status", thread
        )
        assert "a.md" in (await world.alice.slash()).text

    await some_work(thread := await world.alice.starts())
    await world.settled()
    for table in world.tables():
        if not table.startswith(("sqlite_", "passage_terms", "procrastinate_")):
            world.sql(f"ALTER TABLE {table} ADD COLUMN from_the_future TEXT")
    await some_work(thread)
    assert "erased" in await world.alice.asks("!forget confirm", thread)
    assert await (await world.alice.mentions("afresh", thread)).answer() == "You said: afresh"
