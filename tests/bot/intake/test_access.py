"""Who may use the bot, and where."""

import asyncio

import pytest

from bot import settings
from bot.chat.access import NOT_HERE, NOT_YOU, OUTSIDER
from bot.chat.errors import SetupError
from bot.commands.browser import HIDDEN
from bot.turns.fairness import AT_ONCE
from tests.fakes.model import Say, write
from tests.fakes.people import Person
from tests.fakes.serving import until


async def whispers(world, count):
    await until(lambda: len(world.slack.ephemerals) >= count)
    await world.settled()
    return [(line["user"], line["text"]) for line in world.slack.ephemerals]


async def test_a_refused_person_gets_one_private_line_and_costs_no_model_call(idle):
    world = await idle.start(THREADPAD_ALLOWED_USERS="UALICE, UGUEST")
    world.model.will(write("plan.md", "secret plan"), "Saved.")
    thread = await world.alice.starts()
    await world.bob.says("just talking", thread, files=[("big.txt", b"not wanted")])
    own = await world.bob.mentions("hello")
    await world.slack.announce("C1", world.bob.last)  # Slack sends it again
    for command in ("!show plan.md", "!rm plan.md", "!forget confirm"):
        await world.bob.says(command, thread)
    await Person(world.slack, "Guest", team="T2").mentions("being listed does not make me a member", thread)
    assert await whispers(world, 5) == [("UBOB", NOT_YOU)] * 4 + [("UGUEST", OUTSIDER)]
    assert own.replies == [] and thread.replies == ["Saved."] and len(world.model.requests) == 2
    assert world.sql("SELECT path FROM versions") == [("plan.md",)]

    await world.restart()  # reading the history tells nobody again
    await world.caught_up()
    assert len(world.slack.ephemerals) == 5 and own.replies == []


async def test_the_same_check_guards_commands_buttons_modals_and_the_stop_button(idle):
    world, thinking = await idle.start(THREADPAD_ALLOWED_USERS="UALICE"), asyncio.Event()
    world.model.will(write("plan.md", "secret plan"), "Saved.", Say("Finished.", wait=thinking))
    thread = await world.alice.starts()
    modal = await world.alice.sees(thread).click("Files")
    for view in (
        await world.bob.slash(thread.link),
        await world.bob.shortcut(thread),
        await world.bob.sees(thread).click("Files"),
        await modal.click("Open", by=world.bob),
    ):
        assert NOT_YOU in view.text and "plan" not in view.text

    await world.alice.says("go on", thread)
    await until(lambda: len(world.model.requests) == 3)
    await world.slack.event({"type": "agent_session_stopped", "channel": "C1", "thread_ts": thread.ts, "user": "UBOB"})
    approve = {"action_id": "threadpad:approve", "value": "approve:1"}
    origin = {"channel": {"id": "C1"}, "message": thread.posts[0]}
    await world.bob.presses({"type": "block_actions", "actions": [approve], **origin})
    thinking.set()
    assert await thread.answer() == "Finished." and await whispers(world, 2) == [("UBOB", NOT_YOU)] * 2


async def test_a_channel_that_is_not_listed_is_neither_stored_nor_shown(world):
    world.model.will(write("plan.md", "secret plan"), "Saved.")
    old = await world.alice.starts(channel="C2")
    modal = await world.alice.sees(old).click("Files")
    await world.settled()
    await world.restart(THREADPAD_ALLOWED_CHANNELS="C1")
    await world.alice.says("zebra", old)
    await world.alice.says("zebra", channel="D1")
    assert await whispers(world, 2) == [("UALICE", NOT_HERE)] * 2 and not world.tables_holding("zebra")
    assert NOT_HERE in (await world.alice.slash(channel="C2")).text
    for view in (await world.alice.slash(old.link), await modal.click("Open")):
        assert HIDDEN in view.text
    assert (await world.alice.starts()).replies == ["You said: hello"]
    assert (await world.cli("chat", "the operator")).out == "You said: the operator\n"


async def test_a_flood_from_one_person_leaves_room_for_the_others(world, monkeypatch):
    monkeypatch.setattr("bot.turns.fairness.START_SECONDS", 3600)
    world.slack.rate, thinking = 10, asyncio.Event()
    world.model.brain = lambda request: Say("Done.", wait=thinking if request.asked == "flood" else None)
    flood = [await world.bob.mentions("flood", channel="C2") for _ in range(AT_ONCE + 8)]
    await until(lambda: len(world.model.requests) == AT_ONCE)
    assert (await world.alice.starts()).replies == ["Done."] and len(world.model.requests) == AT_ONCE + 1
    assert "Stopped" in await world.bob.asks("!stop", flood[-1])  # it was still waiting for its share
    thinking.set()
    assert {await thread.answer() for thread in flood[:-1]} == {"Done."}


@pytest.mark.parametrize("value", ["@alice", "#general", ",", "U1;U2"])
def test_a_list_that_is_not_of_ids_is_an_error_and_not_an_open_door(value):
    with pytest.raises(SetupError, match="THREADPAD_ALLOWED_USERS: must be ids"):
        settings.parse({"THREADPAD_ALLOWED_USERS": value})
