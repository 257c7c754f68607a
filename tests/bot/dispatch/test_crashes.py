"""The real process: killed, terminated, doubled, and out of disk."""

import asyncio
import random
import resource
import signal
import sys

import pytest

from agent.store.trail import Ending
from tests.fakes.model import Fail, Say, call, write
from tests.fakes.serving import until


async def test_after_kill_9_each_turn_is_finished_once_from_where_it_stood(idle):
    world, never = idle, asyncio.Event()
    world.search.wait, killed = never, False

    def brain(request):
        if request.step == 0:
            return write("plan.md", request.asked)
        if request.asked == "in a tool" and request.step == 1:
            return Say(calls=[*write("two.md", "2").calls, ("web_search", {"query": "slow"})])
        hangs = request.asked == "in the model" and not killed
        return Say("The whole answer, in several pieces.", wait=never if hangs else None, midway=True, chunk=4)

    world.model.brain = brain
    await world.spawn()
    threads = [await world.alice.mentions(text) for text in ("in a tool", "in the model")]
    await until(lambda: world.search.queries and "The whole" in "".join(threads[1].replies))
    world.slack.faults["chat.stopStream"].append(never)
    threads.append(await world.alice.mentions("in delivery"))
    await until(lambda: world.slack.called("chat.stopStream"))
    await world.kill()

    world.search.wait, killed, before = None, True, len(world.model.requests)
    await world.spawn()
    await world.settled()
    assert [thread.replies for thread in threads] == [["The whole answer, in several pieces."]] * 3
    assert not any(thread.spinning for thread in threads)
    assert sorted((r.asked, r.step) for r in world.model.requests[before:]) == [("in a tool", 3), ("in the model", 1)]
    assert world.sql("SELECT COUNT(*), MAX(number) FROM versions WHERE path NOT LIKE 'context/%'") == [(4, 1)]
    assert world.sql("SELECT COUNT(*) FROM trail WHERE mark IS NULL") == [(len(world.model.requests),)]
    await threads[1].answer()
    assert "3 calls (1 cut off by a restart" in await world.bob.asks("!why", threads[1])


async def test_a_stream_that_began_as_the_process_died_is_found_and_finished(idle):
    world, arriving = idle, asyncio.Event()
    world.slack.faults["chat.startStream"].append(arriving)
    await world.spawn()
    thread = await world.alice.mentions("hello")
    await until(lambda: world.slack.called("chat.startStream"))
    await world.kill()
    arriving.set()
    await until(lambda: thread.posts)
    await world.spawn()
    await world.settled()
    assert thread.replies == ["You said: hello"] and not thread.spinning


async def test_sigterm_exits_cleanly_and_is_no_crash(idle):
    world = idle
    world.model.will(Say("Never.", wait=asyncio.Event()))
    await world.spawn()
    thread = await world.alice.mentions("hello")
    await until(lambda: world.model.requests)
    assert await world.kill(signal.SIGTERM) == 0
    for tries in range(2, 6):
        world.model.will(Say("Never.", wait=asyncio.Event()))
        await world.restart()
        await until(lambda: len(world.model.requests) == tries)  # noqa: B023
    await world.restart()
    assert await thread.answer() == "You said: hello"
    assert "Traceback" not in world.log
    assert not world.sql("SELECT 1 FROM trail WHERE ending = ?", int(Ending.INTERRUPTED))


async def test_a_message_that_keeps_killing_is_set_aside_and_its_neighbour_is_not(idle):
    world, released = idle, asyncio.Event()

    def poisoned():
        return sum("poison" in request.text for request in world.model.requests)

    def brain(request):
        return Say("Never.", wait=asyncio.Event()) if "poison" in request.text else Say("Fine.", wait=released)

    world.model.brain = brain
    await world.spawn()
    innocent, guilty = await world.bob.mentions("innocent"), await world.alice.mentions("poison")
    for tries in (1, 2):
        await until(lambda: len(world.model.requests) == 2 * tries)  # noqa: B023
        await world.kill()
        await world.spawn()
    released.set()
    for tries in (3, 4):  # two with nothing else running
        await until(lambda: poisoned() == tries)  # noqa: B023
        await world.kill()
        await world.spawn()
    assert "set it aside" in await guilty.answer() and await innocent.answer() == "Fine."
    assert await world.alice.asks("go on", guilty) == "Fine." and poisoned() == 4


async def test_a_message_that_kills_by_itself_has_three_tries(idle):
    world = idle
    world.model.brain = Say("Never.", wait=asyncio.Event())
    await world.spawn()
    thread = await world.alice.mentions("poison")
    for tries in (1, 2, 3):
        await until(lambda: len(world.model.requests) == tries)  # noqa: B023
        await world.kill()
        await world.spawn()
    assert "set it aside" in await thread.answer() and len(world.model.requests) == 3


async def test_one_kill_after_crashes_in_company_costs_no_message(idle):
    world, released = idle, asyncio.Event()
    world.model.brain = Say("Fine.", wait=released)
    await world.spawn()
    threads = [await world.alice.mentions("one"), await world.bob.mentions("two")]
    for calls in (2, 4, 5):  # the third time, one of them runs alone
        await until(lambda: len(world.model.requests) == calls)  # noqa: B023
        await world.kill()
        await world.spawn()
    released.set()
    assert [await thread.answer() for thread in threads] == ["Fine."] * 2


async def test_a_turn_that_gets_further_each_time_is_not_set_aside(idle):
    world = idle
    world.model.brain = lambda request: Say("Done.")
    await world.spawn()
    for number in range(3):
        world.model.will(call("ls", path=str(number)), Say("Never.", wait=asyncio.Event()))
    thread = await world.alice.mentions("long work")
    for calls in (2, 4, 6):
        await until(lambda: len(world.model.requests) == calls)  # noqa: B023
        await world.kill()
        await world.spawn()
    assert await thread.answer() == "Done."


@pytest.mark.only_on("sqlite")
async def test_a_second_server_refuses_and_the_terminal_works_beside_the_first(world):
    second = await world.cli("serve")
    assert second.status == 1 and "already running" in second.err
    assert (await world.cli("chat", "from the terminal")).out == "You said: from the terminal\n"
    assert (await world.alice.starts("from Slack")).replies == ["You said: from Slack"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.only_on("sqlite")
async def test_on_a_full_disk_nothing_is_acknowledged_and_nothing_is_lost(idle):
    world, thinking = idle, asyncio.Event()
    world.model.will(Say("Begun before.", wait=thinking))
    world.model.brain = lambda request: Say("Answered.")
    await world.spawn()
    running = await world.bob.mentions("running")
    await until(lambda: world.model.requests)
    resource.prlimit(world.process.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
    thinking.set()
    thread = world.alice.writes("<@UBOT> during")
    assert not await world.slack.announce("C1", world.alice.last)
    resource.prlimit(world.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert await thread.answer() == "Answered."  # though Slack never sent it again
    await world.settled()
    assert running.replies in (["Begun before."], ["Answered."]) and not running.spinning


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.only_on("sqlite")
async def test_an_attachment_that_does_not_fit_on_the_disk_costs_one_sentence(idle):
    world = idle
    await world.spawn()
    resource.prlimit(world.process.pid, resource.RLIMIT_FSIZE, (6 << 20, resource.RLIM_INFINITY))
    files = [("large.bin", random.Random(1).randbytes(10 << 20)), ("small.txt", b"it fits")]
    thread = await world.alice.starts("read these", files=files)
    assert "it fits" in world.model.last.asked and "no room" in world.model.last.asked
    assert thread.replies[0].endswith(
        "\n\nThere is no room on my disk for uploads/large.bin (10 MB), so it was not saved."
    )
    assert await world.alice.asks("next", thread) == "You said: next"


async def test_crashes_in_company_set_nothing_aside_and_lead_to_a_try_alone(idle):
    world, released = idle, asyncio.Event()
    world.model.brain = Say("Fine.", wait=released)
    await world.spawn()
    threads = [await world.alice.mentions("one"), await world.bob.mentions("two")]
    await until(lambda: len(world.model.requests) == 2)
    world.sql("UPDATE turns SET crashes = 9, crashed_alone = 1")
    await world.kill()
    await world.start()
    await until(lambda: len(world.model.requests) == 3 and world.sql("SELECT MIN(crashes) FROM turns") == [(10,)])
    threads.append(await world.alice.mentions("new"))
    await until(lambda: world.slack.status.get(("C1", threads[-1].ts)) == "processing")
    await asyncio.wait_for(world.cli("threads"), 30)  # by then it would have begun
    assert world.sql("SELECT SUM(running) FROM turns") == [(1,)]
    released.set()
    assert [await thread.answer() for thread in threads] == ["Fine."] * 3


async def test_a_crash_does_not_count_against_a_turn_that_waits_for_the_model(idle):
    world = idle
    world.model.brain = Fail(503, headers={"Retry-After": "600"})
    await world.spawn()
    thread = await world.alice.mentions("go")
    await until(
        lambda: "Waiting for the model" in str(thread.posts) and world.sql("SELECT running FROM turns") == [(0,)]
    )
    world.sql("UPDATE turns SET crashes = 2, crashed_alone = 1")
    await world.kill()
    world.model.brain = Say("Back.")
    await world.start()
    await world.settled()
    assert thread.replies == ["Back."]


@pytest.mark.only_on("sqlite")
async def test_a_suspect_that_waits_for_another_does_not_wait_for_ever(world, monkeypatch):
    monkeypatch.setattr("bot.turns.suspects.TRIAL_SECONDS", 0.2)
    thread = await world.bob.says("news", await world.alice.starts())
    world.model.summarizer = Say("Never.", wait=asyncio.Event())
    await world.alice.says("!catchup", thread)
    await world.alice.says("!forget confirm", thread)
    await until(lambda: world.model.summaries)
    await world.stop()
    world.sql("UPDATE turns SET crashes = 2")
    world.model.summarizer = Say("Nothing much.")
    await world.start()
    await world.settled()
    assert "erased" in thread.replies[-1]
