"""An answer that comes when the thread has moved on: to other work, to an approval, or past its routine."""

import asyncio

import pytest

from tests.bot.intake.test_clips import recorded, transcribed
from tests.bot.turns.test_reports_in_channel import posting
from tests.bot.turns.test_watches import app_posts
from tests.fakes.asking import runs
from tests.fakes.model import Say, call, write
from tests.fakes.people import Person
from tests.fakes.questions import ask, asked, clicks, is_heard
from tests.fakes.serving import until


async def other_work(world, thread):
    """Carol's turn of two steps. Returns what lets it go on."""
    before, go_on = len(world.model.requests), asyncio.Event()
    world.model.will(Say(calls=write("a.md", "a").calls, wait=go_on), "Saved.")
    await Person(world.slack, "Carol").mentions("save this", thread)
    await until(lambda: len(world.model.requests) > before)
    return go_on


async def held_up(world, thread, text="Friday", files=()):
    """Bob answers while Alice's call waits for approval."""
    world.model.will(call("fetch_url", url="http://localhost:1/"))
    await world.alice.mentions("read up", thread)
    await world.settled()
    request = world.alice.last
    await world.bob.says(text, thread, files=files)
    await world.settled()
    return request


async def routine_asks(world, clock, person):
    world.model.will(posting(), "Set.")
    thread, world.expects_pings = await world.alice.starts(), True
    await runs(world, clock, ask(person))
    return thread


async def test_an_answer_stays_out_of_the_turn_that_is_running(world):
    go_on = await other_work(world, thread := await asked(world))
    for words in ("the zebra day", "or the yak day"):
        await world.bob.says(words, thread)
    go_on.set()
    await world.settled()
    carols, resumed = world.model.requests[2:]
    assert [word in carols.text for word in ("zebra", "yak")] == [False, False]
    assert 'note="answers your question">\nthe zebra day' in resumed.text


async def test_a_click_in_work_that_another_has_answered_joins_no_running_turn(world):
    thread = await asked(world)
    world.model.will(ask(None))
    await is_heard(world, world.bob, "Friday", thread)
    view, go_on = world.alice.sees(thread), await other_work(world, thread)
    world.model.will("Booked.")
    await clicks(world, world.alice, view, "Monday")
    go_on.set()
    await world.settled()
    assert thread.replies[-2:] == ["Saved.", "Booked."]


@pytest.mark.parametrize("is_answered", [True, False])
async def test_one_stop_ends_the_running_work_and_the_work_that_waits(world, is_answered):
    await other_work(world, thread := await asked(world))
    if is_answered:
        await world.bob.says("Friday", thread)
    await world.alice.says("!stop", thread)
    await world.settled()
    await world.bob.says("Friday, I said", thread)
    await world.settled()
    assert len(world.model.requests) == 2


async def test_an_answer_to_an_earlier_question_says_where_that_is(world):
    thread = await asked(world, ask(question="Which zebra?"))
    view = world.bob.sees(thread)
    await asked(world, ask(question="Which yak?"), thread)
    world.model.will(lambda request: call("read_file", file_path=request.said[-2].split()[-1].rstrip(".)")))
    await clicks(world, world.bob, view, "Friday")
    await world.settled()
    assert "Which zebra?" in world.model.last.results[0]


@pytest.mark.parametrize("ending", ["approved", "deleted"])
async def test_an_answer_waits_for_an_approval_and_does_not_lapse_it(world, ending):
    request = await held_up(world, thread := await asked(world))
    assert "once the call that waits" in thread.replies[-1]
    await (world.alice.says("!approve", thread) if ending == "approved" else world.alice.deletes(thread, request))
    await world.settled()
    assert "Bob has answered" in world.model.last.asked
    assert not any("lapsed" in reply for reply in thread.replies)


async def test_a_spoken_answer_that_waits_for_an_approval_is_heard(world):
    await held_up(world, thread := await asked(world), "", [clip := recorded(world)])
    transcribed(world, clip, "make it Sunday")
    await is_heard(world, world.alice, "!deny", thread)
    assert "make it Sunday" in world.model.last.text


async def test_a_watchs_question_closes_with_the_request_for_the_watch(world):
    world.model.will(call("watch", source="Pager", note="Triage it"), "Watching.", ask())
    thread, world.expects_pings = await world.alice.starts(), True
    alert = await app_posts(world, "disk full")
    await world.alice.deletes(thread, thread.messages[0])
    await until(lambda: alert.replies[-1] == "<@UBOB> no longer needs to answer.")


async def test_stop_ends_work_that_waits_behind_an_approval(world):
    await held_up(world, thread := await asked(world))
    await is_heard(world, world.alice, "!stop", thread)
    assert thread.replies[-1].startswith("Stopped.")
    await world.alice.says("!deny", thread)
    await world.settled()
    assert "Bob has answered" not in world.model.last.text


async def test_a_cancelled_routine_is_not_resumed(clock, world):
    thread = await routine_asks(world, clock, "Bob")
    await is_heard(world, world.alice, "!cancel 1", thread)
    assert not await is_heard(world, world.bob, "Friday", thread)
    assert thread.replies[-1] == "Routine 1 was cancelled. Its question to Bob needs no answer."
    assert thread.replies[2] == "<@UBOB> no longer needs to answer."


async def test_a_cancelled_routine_is_not_resumed_after_an_approval(clock, world):
    await held_up(world, thread := await routine_asks(world, clock, "Bob"))
    for command in ("!cancel 1", "!deny"):
        await is_heard(world, world.alice, command, thread)
    assert "Bob has answered" not in world.model.last.text


@pytest.mark.parametrize(("is_typed", "routines"), [(True, 2), (False, 1)])
async def test_the_words_with_which_its_owner_answers_a_run_can_set_a_routine(clock, world, is_typed, routines):
    thread = await routine_asks(world, clock, None)
    world.model.will(posting(), "Done.")
    view = world.alice.sees(thread)
    await (world.alice.says("Friday, daily", thread) if is_typed else clicks(world, world.alice, view, "Friday"))
    await world.settled()
    assert len(world.sql("SELECT 1 FROM follow_ups")) == routines


async def test_a_daily_limit_names_whose_it_is(idle):
    world = await idle.start(THREADPAD_DAILY_TOKENS="1000")
    await is_heard(world, world.bob, "Friday", thread := await asked(world))
    assert thread.replies[-1].startswith("Alice, this work is yours. You have used")
