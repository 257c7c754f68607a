"""Twins, retries, edits, messages during a turn, and stopping."""

import asyncio

import pytest

from tests.fakes.model import Say, call, write
from tests.fakes.serving import until
from tests.fakes.slack import BOT


async def test_twins_retries_and_previews_start_no_second_run(world):
    thread = await world.alice.starts("see https://example.org")
    message = world.alice.last
    await world.slack.announce("C1", message)
    preview = {**message, "attachments": [{"title": "Example"}]}
    await world.slack.event({"type": "message", "subtype": "message_changed", "channel": "C1", "message": preview})
    await world.restart()
    assert await world.slack.announce("C1", message)
    await world.caught_up()
    assert len(thread.replies) == 1 and len(world.model.requests) == 1


async def test_an_edit_updates_the_record_and_the_window_without_a_run(world):
    thread = await world.alice.starts("the code is banana")
    original = dict(world.alice.last)
    await world.alice.edits(thread, world.alice.last, f"<@{BOT}> the code is cherry")
    await world.slack.announce("C1", original)  # a late retry must not bring the old words back
    await world.settled()
    assert len(world.model.requests) == 1
    assert "Alice" not in await world.alice.asks("!search banana", thread)
    await world.alice.asks("so?", thread)
    assert world.model.last.said == ["the code is cherry", "so?"]


async def test_an_edit_that_adds_the_first_mention_counts_once(world):
    thread = await world.alice.says("what is MCP?")
    await world.alice.edits(thread, world.alice.last, f"<@{BOT}> what is MCP?")
    assert await thread.answer() == "You said: what is MCP?"

    await world.bob.says("and A2A?", thread)
    aside = world.bob.last
    await (await world.alice.mentions("thanks", thread)).answer()
    await world.bob.edits(thread, aside, f"<@{BOT}> and A2A?")
    assert await thread.answer() == "You said: and A2A?"
    await world.bob.edits(thread, aside, f"<@{BOT}> and A2A, please?")
    await world.settled()
    assert len(thread.replies) == 3


async def test_messages_during_a_turn_are_marked_and_steer_its_next_step(world):
    world.search.wait = asyncio.Event()
    world.model.will(call("web_search", query="otters"))
    thread = await world.alice.mentions("research otters")
    await until(lambda: world.search.queries)
    for text in ("only sea otters", "in French"):
        await world.alice.says(text, thread)
    await until(lambda: world.alice.last.get("reaction") == "eyes")
    world.search.wait.set()
    assert await thread.answer() == "You said: in French"
    await world.settled()
    assert [item.role for item in world.model.last.items[-3:]] == ["tool", "user", "user"]
    assert world.model.last.said[-2] == "only sea otters"
    assert len(thread.replies) == 1 and not any("reaction" in message for message in thread.messages)


async def test_a_message_during_the_last_call_starts_the_next_turn(world):
    thinking = asyncio.Event()
    world.model.will(Say("First.", wait=thinking))
    thread = await world.alice.mentions("one")
    await until(lambda: world.model.requests)
    await world.alice.says("two", thread)
    thinking.set()
    assert [await thread.reply(), await thread.answer()] == ["First.", "You said: two"]


async def test_commands_do_not_wait_for_a_running_turn(world):
    world.model.will(write("a.md", "x"), Say("Late.", wait=asyncio.Event()))
    thread = await world.alice.mentions("work")
    await until(lambda: len(world.model.requests) == 2)
    await world.alice.says("!files", thread)
    await world.alice.says("!undo", thread)
    await until(lambda: "`a.md`" in "".join(thread.replies) and "A turn is running" in "".join(thread.replies))


async def test_stop_ends_a_turn_in_a_tool_and_keeps_its_files(either_api):
    world = either_api
    world.search.wait = asyncio.Event()
    world.model.will(write("draft.md", "kept"), call("web_search", query="slow"))
    thread = await world.alice.mentions("work")
    await until(lambda: world.search.queries)
    await world.alice.says("!stop", thread)
    assert await thread.answer() == "Stopped. The files are kept."
    assert thread.footer == "draft.md v1, +1 -0"
    assert await world.alice.asks("next", thread) == "You said: next"
    assert "interrupted" in world.model.last.texts("tool")[-1]
    assert await world.alice.asks("!stop", thread) == "Nothing is running."


async def test_slacks_stop_button_ends_a_turn_in_the_middle_of_a_code_block(world):
    world.model.will(Say("```py\n" + "x = 1\n" * 20 + "```", wait=asyncio.Event(), midway=True, chunk=6))
    thread = await world.alice.mentions("write code")
    await until(lambda: "x = 1" in "".join(thread.replies))
    thread.posts[0]["streaming"] = False  # Slack ends the stream itself
    await world.slack.event(
        {"type": "agent_session_stopped", "channel": "C1", "thread_ts": thread.ts, "user": "UALICE"}
    )
    assert (await thread.answer()).endswith("x = 1\n```\n\nStopped. The files are kept.")
    assert await world.alice.asks("next", thread) == "You said: next"


async def test_a_stop_at_any_moment_leaves_the_database_and_the_thread_usable(world):
    world.slack.rate = 100
    world.model.brain = lambda r: write("a.md", str(len(world.model.requests))) if r.asked == "work" else Say("Fine.")
    thread = await world.alice.starts()
    for spins in range(0, 900, 30):
        await world.alice.says("work", thread)
        for _ in range(spins * 3):
            await asyncio.sleep(0)
        await world.alice.says("!stop", thread)
        assert "Stopped." in await thread.answer()
        await asyncio.to_thread(world.sql, "UPDATE facts SET value = value")  # another connection can write
    assert await world.alice.asks("still there?", thread) == "Fine."


async def test_a_stop_covers_what_waited_and_the_model_is_told(world):
    world.model.will(Say("Never.", wait=asyncio.Event()))
    thread = await world.alice.mentions("rewrite all the files")
    await until(lambda: world.model.requests)
    await world.alice.says("no wait", thread)
    await world.alice.asks("!stop", thread)
    await world.settled()
    assert len(world.model.requests) == 1
    await world.alice.asks("thanks", thread)
    said = [text[:14] for text in world.model.last.said]
    assert said == ["rewrite all th", "no wait", "People stopped", "thanks"]


@pytest.mark.parametrize("by", ["command", "button"])
async def test_a_stop_covers_what_waits_behind_a_reply_on_its_way(world, by):
    thread, slow = await world.alice.starts(), asyncio.Event()
    await world.settled()
    world.slack.trouble = lambda method: slow if method.startswith("chat.") else None
    await world.alice.says("one", thread)
    await until(lambda: world.sql("SELECT 1 FROM turns WHERE answer IS NOT NULL"))
    await world.alice.says("rewrite all the files", thread)
    await world.alice.says("and the notes", thread)
    if by == "command":
        await world.alice.says("!stop", thread)
    else:
        await world.slack.event(
            {"type": "agent_session_stopped", "channel": "C1", "thread_ts": thread.ts, "user": "UALICE"}
        )
    await world.alice.says("thanks", thread)
    slow.set()
    await world.settled()
    assert thread.replies[1:] == ["You said: one", "Stopped. The files are kept.", "You said: thanks"]
    said = [text[:14] for text in world.model.last.said]
    assert said == ["hello", "one", "rewrite all th", "and the notes", "People stopped", "thanks"]
    assert len(world.model.requests) == 3 and not thread.spinning
    assert not any("reaction" in message for message in thread.messages)


async def test_a_follow_up_that_overtakes_its_mention_is_not_lost(world):
    thread = world.alice.writes(f"<@{BOT}> first")
    mention = world.alice.last
    await world.alice.says("second", thread)
    await world.slack.announce("C1", mention)
    assert await thread.answer() == "You said: second" and "first" in world.model.last.text
