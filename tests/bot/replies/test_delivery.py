"""The whole answer arrives once, whatever Slack does."""

import asyncio
import re
import threading

import pytest

from bot.chat import parts
from tests.fakes.model import Say, call
from tests.fakes.serving import until

LINES = [f"value_{number} = {number}  # {'x' * 30}" for number in range(820)]
LONG = "Here it is:\n\n```python\n" + "\n".join(LINES) + "\n```\n\nThe end."


@pytest.mark.parametrize("streams", [True, False])
async def test_40000_characters_arrive_in_order_with_their_fences(world, streams):
    if not streams:
        world.slack.refuse["chat.startStream"] = "invalid_arguments"
    typing = asyncio.Event()
    world.model.will(Say(LONG, wait=typing, midway=True))
    thread = await world.alice.mentions("print it")
    await until(lambda: len(thread.posts) > 1)
    typing.set()
    await world.settled()
    assert len(LONG) > 40_000 and not thread.spinning
    assert re.findall(r"value_.*", "\n".join(thread.replies)) == LINES
    assert all(re.findall(r"^```.*", reply, re.M) == ["```python", "```"] for reply in thread.replies)
    assert thread.replies[-1].endswith("The end.")


async def test_a_stream_that_expires_during_a_slow_tool(world):
    world.search.wait = asyncio.Event()
    world.model.will(Say("Looking.", [("web_search", {"query": "slow"})]), "Found it.")
    thread = await world.alice.mentions("research")
    await until(lambda: thread.posts and thread.posts[0]["tasks"])
    thread.posts[0]["streaming"] = False
    world.search.wait.set()
    assert await thread.answer() == "Looking.\n\nFound it."
    assert len(thread.posts) == 1


@pytest.mark.parametrize("fault", [429, 503, "lost", "internal_error"])
@pytest.mark.parametrize("method", ["startStream", "appendStream", "stopStream", "postMessage", "update"])
async def test_one_whole_answer_despite_a_fault(world, method, fault):
    if method in ("postMessage", "update"):
        world.slack.refuse["chat.startStream"] = "invalid_arguments"
    world.slack.faults[f"chat.{method}"].append(fault)
    thinking, typing = asyncio.Event(), asyncio.Event()
    world.model.will(call("ls"), Say("Step.", [("ls", {"path": "x"})], wait=thinking), Say("The answer.", wait=typing))
    thread = await world.alice.mentions("go")
    await until(lambda: world.slack.called("chat.startStream"))
    thinking.set()
    await until(lambda: method == "stopStream" or world.slack.called(f"chat.{method}"))
    typing.set()
    await world.settled()
    assert not world.slack.faults[f"chat.{method}"]
    assert thread.replies == ["Step.\n\nThe answer."] and not thread.spinning


async def test_a_final_post_whose_response_was_lost_is_looked_for(world):
    thread = await world.alice.starts()
    world.slack.faults["chat.postMessage"].append("lost")
    await world.alice.says("!files", thread)
    await world.settled()
    assert thread.replies[1:] == ["No files yet."] and len(world.slack.called("conversations.replies")) == 1


async def test_retry_after_is_respected(world):
    thread = await world.alice.starts()
    times = []
    world.slack.trouble = lambda method: (
        method == "chat.postMessage" and times.append(asyncio.get_running_loop().time())
    )
    world.slack.faults["chat.postMessage"].append(429)
    sent = asyncio.get_running_loop().time()
    await world.alice.asks("!files", thread)
    assert len(times) == 1 and times[0] - sent >= 1


async def test_under_rate_limits_progress_gives_way_to_answers(world):
    thinking = asyncio.Event()
    world.model.brain = lambda request: Say(f"Answer {request.asked}", wait=thinking) if request.step else call("ls")
    threads = [await world.alice.mentions(str(number)) for number in range(55)]
    await until(lambda: len(world.model.requests) == 110)
    thinking.set()
    await world.settled()  # well within the minute that a used-up limit would take to clear
    assert [thread.replies for thread in threads] == [[f"Answer {number}"] for number in range(55)]
    assert len(world.slack.called("chat.startStream")) < 20


@pytest.mark.parametrize("what", ["thread", "channel"])
async def test_a_deleted_thread_or_a_lost_channel_ends_delivery(world, what):
    typing = asyncio.Event()
    world.model.will(Say("one two three four", wait=typing, midway=True, chunk=3))
    thread = await world.alice.mentions("go")
    await until(lambda: thread.posts)
    (world.slack.messages if what == "thread" else world.slack.members)["C1"].clear()
    before = len(world.slack.calls)
    typing.set()
    await world.settled()
    assert len(world.slack.calls) - before < 10 and len(world.slack.messages["C1"]) == (0 if what == "thread" else 2)


async def test_a_reply_that_someone_deleted_midway_is_posted_again(world):
    typing = asyncio.Event()
    world.model.will(Say("one two three four", wait=typing, midway=True, chunk=3))
    thread = await world.alice.mentions("go")
    await until(lambda: thread.posts)
    world.slack.messages["C1"].remove(thread.posts[0])
    typing.set()
    await world.settled()
    assert thread.replies == ["one two three four"]


async def test_a_message_that_cannot_be_edited_is_replaced(world):
    world.slack.refuse["chat.update"] = "block_mismatch"
    typing = asyncio.Event()
    world.model.will(Say("one two three four", wait=typing, midway=True, chunk=3))
    thread = await world.alice.mentions("go")
    await until(lambda: thread.posts)
    thread.posts[0]["streaming"] = False
    typing.set()
    await world.settled()
    assert thread.replies == ["one two three four"]


@pytest.mark.only_on("sqlite")
async def test_a_long_answer_is_parsed_off_the_event_loop(world, monkeypatch):
    on_the_loop, split = [], parts.split

    def watched(text, limit):
        if threading.current_thread() is threading.main_thread():
            on_the_loop.append(len(text))
        return split(text, limit)

    monkeypatch.setattr(parts, "split", watched)
    world.slack.rate, text = 20, "".join(f"- item {number}\n" for number in range(5000))
    world.model.will(Say(text, wait=(rest := asyncio.Event()), midway=True, chunk=40))
    thread = await world.alice.mentions("go")
    await until(lambda: len(thread.posts) >= 3)
    rest.set()
    await world.settled()
    assert "".join(thread.replies) == text.rstrip() and max(on_the_loop, default=0) <= 12_000
