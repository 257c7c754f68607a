"""When the message that set a follow-up, a routine or a watch is deleted, its runs go like deleted requests."""

import asyncio
import time
from datetime import UTC, datetime

from tests.agent.tools.test_mcp import configure, deployed, press
from tests.bot.turns.test_routines import routine
from tests.bot.turns.test_watches import app_posts
from tests.fakes.asking import runs
from tests.fakes.model import Say, call
from tests.fakes.serving import until

WORD = "zanzibar"


def in_an_hour(note=WORD):
    return call("schedule", when=datetime.fromtimestamp(time.time() + 3600, UTC).isoformat(), note=note)


async def delete_the_first_message(world, thread):
    await world.alice.deletes(thread, thread.messages[0])
    await world.settled()


def holding_it(world):
    return {table for table in world.tables_holding(WORD) if not table.startswith("passage_terms_")}


async def test_a_runs_call_that_waits_can_no_longer_be_approved(clock, idle):
    world = await configure(idle).start()
    world.model.will(routine(note="Deploy"), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, call("deploy", version="1"))
    question = len(thread.posts) - 1
    await delete_the_first_message(world, thread)
    assert world.sql("SELECT 1 FROM questions") == []
    await press(world.alice, thread, "Approve", question)
    await world.alice.mentions("and now?", thread)
    await world.settled()
    assert deployed(world) == []


async def test_a_watchs_note_leaves_the_threads_of_its_alerts_and_another_watchs_stays(world):
    world.model.will(call("watch", source="Pager", note=f"Triage {WORD}"), "Watching.", "Seen.")
    thread = await world.alice.starts()
    alert = await app_posts(world, "disk full")
    await world.alice.asks("!cancel 1", thread)
    world.model.will(call("watch", source="Pager", note="Triage quickly"), "Watching.", "Seen.")
    await world.alice.starts()
    await app_posts(world, "disk fuller")
    await delete_the_first_message(world, thread)
    assert holding_it(world) == set()
    assert len(world.sql("SELECT 1 FROM messages WHERE text LIKE '%Triage quickly'")) == 1
    await world.alice.mentions("and now?", alert)
    await world.settled()
    assert "disk full" in world.model.last.text
    assert WORD not in world.model.last.text


async def test_a_follow_up_that_a_follow_up_has_set_ends_too(clock, world):
    world.expects_pings = True
    world.model.will(in_an_hour(), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, lambda _: in_an_hour(f"{WORD} again"), "Not yet.")
    await delete_the_first_message(world, thread)
    assert world.sql("SELECT state FROM follow_ups") == [("ended",), ("ended",)]
    assert holding_it(world) == set()


async def test_the_pages_that_a_run_has_fetched_go_and_its_report_stays(clock, world):
    world.model.will(routine(note=f"Report on {WORD}"), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, call("web_search", query=WORD), "Two items are open.")
    await delete_the_first_message(world, thread)
    assert holding_it(world) <= {"messages"}  # which keeps the name of a removed file
    assert world.sql("SELECT 1 FROM messages WHERE text LIKE ?", f"%{WORD}%") == []
    assert "Two items are open." in await world.alice.asks("!show context/routine-1.md", thread)


async def test_a_follow_up_that_waits_behind_a_turn_never_runs(clock, world):
    world.expects_pings = True  # the turn takes an hour
    world.model.will(in_an_hour(), "Set.", Say("Slow.", wait=(gate := asyncio.Event())))
    thread = await world.alice.starts()
    await world.alice.says("take your time", thread)
    await until(lambda: not world.model.script)
    clock.move(hours=1)
    await until(lambda: world.sql("SELECT 1 FROM follow_ups WHERE state = 'ended'"))
    await world.alice.deletes(thread, thread.messages[0])
    gate.set()
    await until(lambda: "Slow." in thread.replies)
    await world.settled()
    assert len(world.model.requests) == 3
    assert holding_it(world) == set()


async def test_an_answer_from_before_an_erasure_does_not_stand_for_a_later_follow_up_of_the_same_number(clock, world):
    world.expects_pings = True
    world.model.will(in_an_hour(), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, "The first.")
    await world.alice.says("!forget confirm", thread)
    await until(lambda: "I have erased" in thread.replies[-1])
    world.model.will(in_an_hour(), "Set again.", Say("Never.", wait=asyncio.Event()))
    await world.alice.mentions("once more", thread)
    await until(lambda: "Set again." in thread.replies)
    await world.settled()
    clock.move(hours=1)
    await until(lambda: not world.model.script)
    world.model.will("The second.")
    await world.restart()
    await world.caught_up()
    assert "The second." in thread.replies
