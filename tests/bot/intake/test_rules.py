"""When a message is kept, and when it is answered."""

from dataclasses import replace

import pytest

from bot.chat.access import MEMBERS, NOT_HERE, NOT_YOU, OUTSIDER, Access
from bot.chat.records import Message, Origin, Sender
from bot.intake.rules import Fate, rule
from bot.store.threads import Thread

DROP, REMEMBER, ANSWER, COMMAND = Fate.DROP, Fate.REMEMBER, Fate.ANSWER, Fate.COMMAND

# Alice brought the bot in at time 100.
SAID = Message("slack:T:C1:1", "C1", "2", "alice", "hello", sent_at=200)
JOINED = Thread(SAID.thread, "slack", "C1", "", "alice", joined_at=100, active_at=100)
CROWDED = replace(JOINED, crowded=1)
MENTION, BOB = {"mentions_bot": True}, {"speaker_id": "bob"}

CASES = {
    "a mention brings the bot in": (None, MENTION, ANSWER, "joins"),
    "so does a DM": (None, {"direct": True}, ANSWER, "joins"),
    "so does a command with a mention": (None, {**MENTION, "text": "/files"}, COMMAND, "joins"),
    "other talk is not stored": (None, {}, DROP, ""),
    "nor is a bare command": (None, {"text": "!files"}, DROP, ""),
    "nor a mention from before the first start": (None, {**MENTION, "sent_at": 5}, DROP, ""),
    "nor a bot's mention": (None, {**MENTION, "sender": Sender.BOT}, DROP, ""),
    "the starter needs no mention": (JOINED, {}, ANSWER, ""),
    "a second person crowds the thread": (JOINED, BOB, REMEMBER, "crowds"),
    "also by asking": (JOINED, {**BOB, **MENTION}, ANSWER, "crowds"),
    "but not by a command": (JOINED, {**BOB, "text": "!files"}, COMMAND, ""),
    "so does a word to someone else": (JOINED, {"mentions_other": True}, REMEMBER, "crowds"),
    "unless it mentions the bot too": (JOINED, {"mentions_other": True, **MENTION}, ANSWER, ""),
    "then the starter needs a mention too": (CROWDED, {}, REMEMBER, ""),
    "follow on answers everyone": (replace(CROWDED, follow=1), BOB, ANSWER, "crowds"),
    "follow off answers nobody": (replace(JOINED, follow=0), {}, REMEMBER, ""),
    "except for a mention": (replace(JOINED, follow=0), MENTION, ANSWER, ""),
    "what came before the bot is background": (JOINED, {**BOB, "sent_at": 50}, REMEMBER, ""),
    "even a command": (JOINED, {"text": "!forget confirm", "sent_at": 50}, REMEMBER, ""),
    "an old mention is only remembered": (JOINED, {**MENTION, "sent_at": 5}, REMEMBER, ""),
    "an unknown command is a message": (JOINED, {"text": "!important"}, ANSWER, ""),
    "a bot is remembered, and is no second person": (JOINED, {**BOB, **MENTION, "sender": Sender.BOT}, REMEMBER, ""),
    "our own reply is on the record already": (JOINED, {"sender": Sender.SELF}, DROP, ""),
    "unless it is from before we joined": (JOINED, {"sender": Sender.SELF, "sent_at": 50}, REMEMBER, ""),
    "a follow-up asks": (CROWDED, {**MENTION, "origin": Origin.TIMER}, ANSWER, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_a_members_message(case):
    thread, fields, fate, effect = CASES[case]
    ruling = rule(replace(SAID, **fields), thread, MEMBERS, answer_from=10)
    assert (ruling.fate, ruling.joins, ruling.crowds) == (fate, effect == "joins", effect == "crowds")
    assert ruling.refusal is None and (ruling.invocation is not None) == (fate == COMMAND)


ONLY_CAROL, ELSEWHERE = Access(users=frozenset({"carol"})), Access(channels=frozenset({"C2"}))


@pytest.mark.parametrize(
    ("access", "thread", "fields", "fate", "told"),
    [
        (MEMBERS, None, {**MENTION, "sender": Sender.OUTSIDER}, DROP, OUTSIDER),
        (ONLY_CAROL, None, MENTION, DROP, NOT_YOU),
        (ONLY_CAROL, None, {}, DROP, None),
        (ONLY_CAROL, CROWDED, MENTION, REMEMBER, NOT_YOU),
        (ONLY_CAROL, CROWDED, {"text": "!files"}, REMEMBER, NOT_YOU),
        (ONLY_CAROL, CROWDED, {}, REMEMBER, None),
        (ONLY_CAROL, JOINED, {**MENTION, "origin": Origin.TIMER}, DROP, None),
        (ONLY_CAROL, JOINED, {"sender": Sender.BOT}, REMEMBER, None),
        (ELSEWHERE, JOINED, MENTION, DROP, NOT_HERE),
        (ELSEWHERE, JOINED, {"sender": Sender.BOT}, DROP, None),
    ],
)
def test_a_message_that_the_lists_refuse(access, thread, fields, fate, told):
    ruling = rule(replace(SAID, **fields), thread, access)
    assert (ruling.fate, ruling.refusal if ruling.tried else None, ruling.joins) == (fate, told, False)
