"""Which message or click answers a question, on both databases."""

import asyncio

import pytest

from bot.chat.records import Message
from bot.intake.backfill import answer_nothing_missed
from bot.intake.rules import is_to_another
from bot.store.opening import open_stores
from tests.bot.intake.test_restoring import copy_of, put_back
from tests.fakes.questions import asked, clicks, is_heard


async def test_a_click_resumes_the_work_once_and_the_buttons_show_it(world):
    view = world.bob.sees(thread := await asked(world))
    assert thread.replies == [
        "Which day?\n\n1. Monday\n2. Friday",
        "<@UBOB> this question is for you. Choose, or reply here.",
    ]
    assert "for somebody else" in await clicks(world, world.alice, view, "Monday")
    world.model.will("Friday it is.")
    assert await clicks(world, world.bob, view, "Friday") == "Chosen."
    for label in ("Friday", "Monday"):
        assert "answered already" in await clicks(world, world.bob, view, label)
    await world.settled()
    assert thread.replies[2:] == ["Friday it is."]
    assert 'from="Bob"' in world.model.last.texts("user")[-2]
    assert "Friday" in world.model.last.said[-2]
    settled = world.bob.sees(thread, 1)
    assert (settled.text, settled.labels) == ("<@UBOB> has chosen:\n✓ Friday", [])


async def test_an_answer_that_was_typed_while_the_bot_was_down_resumes_the_work(world):
    thread = await asked(world)
    await world.stop()
    world.alice.writes("I hope he is quick", thread)
    world.bob.writes("neither, see the file", thread, files=[("days.txt", b"Tuesday suits")])
    world.model.will("Tuesday it is.")
    await world.start()
    await world.caught_up()
    assert "Tuesday suits" in world.model.last.text
    assert thread.replies[1:3] == ["<@UBOB> has answered.", "Tuesday it is."]


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("said", "turns"), [(["Friday"], 2), (["!status"], 1), (["!stop", "Friday"], 1), (["Friday", "!stop"], 1)]
)
async def test_an_answer_or_a_stop_counts_however_late_it_is_read_back(clock, world, said, turns):
    thread = await asked(world)
    await world.stop()
    for text in said:
        world.bob.writes(text, thread)
    clock.move(days=2)
    await world.start()
    await world.caught_up()
    assert len(world.model.requests) == turns
    assert thread.replies[-1].startswith("Stopped") == ("!stop" in said)


@pytest.mark.only_on("sqlite")
async def test_an_answer_from_before_a_restore_resumes_nothing(world):
    thread = await asked(world)
    await world.stop()
    world.bob.writes("Friday", thread)
    async with open_stores(world.database) as stores:
        await answer_nothing_missed(stores)
    await world.start()
    await world.caught_up()
    assert len(world.model.requests) == 1


@pytest.mark.only_on("postgres")
async def test_two_clicks_on_two_workers_start_one_turn(world):
    view = world.bob.sees(thread := await asked(world))
    await world.spawn()
    await asyncio.gather(*(clicks(world, world.bob, view, label) for label in ["Monday", "Friday"] * 2))
    await world.settled()
    assert (len(world.model.requests), len(thread.replies)) == (2, 3)


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("typed", [True, False])
async def test_a_restored_backup_does_not_resume_the_work_again(world, typed):
    thread = await asked(world)
    copy = await copy_of(world)
    await (world.bob.says("Friday", thread) if typed else clicks(world, world.bob, world.bob.sees(thread), "Friday"))
    await world.settled()
    await put_back(world, copy)
    await world.start()
    await world.caught_up()
    await world.bob.says("thanks", thread)
    await world.settled()
    assert len(world.model.requests) == 2


async def test_stop_ends_the_wait(world):
    view = world.bob.sees(thread := await asked(world))
    assert "Waiting for an answer from Bob." in await world.alice.asks("!status", thread)
    assert "no longer wait" in await world.alice.asks("!stop", thread)
    assert "Nothing is waiting" in await clicks(world, world.bob, view, "Friday")
    assert not await is_heard(world, world.bob, "Friday", thread)
    assert thread.replies[1] == "<@UBOB> no longer needs to answer."
    await world.alice.mentions("what now?", thread)
    await world.settled()
    assert "question to Bob was withdrawn" in world.model.last.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<@UCAROL> your call", True),
        ("@Carol, your call", True),
        ("<!here> any views", True),
        ("what do you think, @Carol?", True),
        ("a reply to her message", True),
        ("give it to <@UCAROL>", False),
        ("<@UCAROL>", False),
    ],
)
def test_what_is_plainly_to_somebody_else(text, expected):
    assert is_to_another(Message("t", "c", "1", "UBOB", text, 0, mentions_other=True)) == expected
