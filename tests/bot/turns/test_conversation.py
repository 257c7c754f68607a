"""A mention is answered in its thread, and the thread goes on."""

import asyncio
import re

import pytest

from tests.fakes.model import Say, call, read, write
from tests.fakes.people import Person
from tests.fakes.serving import free_port, until
from tests.fakes.slack import BOT

QUESTION = "Give me an overview of Model Context Protocol (MCP)"


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("transport", ["socket", "http"])
async def test_research_then_a_restart_then_a_follow_up(idle, api, transport):
    if transport == "http":
        idle.over_http()
    world = await idle.start(THREADPAD_MODEL_API=api)
    alice, model = world.alice, world.model
    model.will(
        call("ls"),
        write("user_request.txt", QUESTION),
        call("web_search", query="Model Context Protocol"),
        lambda request: read(re.search(r"saved in (\S+):", request.results[0])[1]),
        "MCP connects models to tools.",
    )
    thread = await alice.mentions(QUESTION)
    assert await thread.answer() == "MCP connects models to tools."
    assert [item.name for item in model.last.items if item.role == "call"] == [
        "ls",
        "write_file",
        "web_search",
        "read_file",
    ]
    _, _, excerpt, whole = model.last.texts("tool")
    assert "https://example.org/mcp" in excerpt and "TAIL" not in excerpt and "TAIL" in whole
    assert ("input" in model.last.body) == (api == "responses") and "temperature" not in model.last.body

    await world.restart()
    assert "user_request.txt" in (await alice.slash()).text
    model.will(read("user_request.txt"), lambda request: f"You asked: {request.results[0]}")
    assert await alice.asks("What did I ask?", thread) == f"You asked:      1\t{QUESTION}"
    assert len(thread.replies) == 2 and "MCP connects models to tools." in model.last.texts("assistant")


async def test_a_thread_survives_a_change_of_api(idle):
    world = await idle.start(THREADPAD_MODEL_API="responses")
    world.model.will(write("a.md", "x"), "Saved.")
    thread = await world.alice.starts()
    await world.restart(THREADPAD_MODEL_API="chat")
    assert await world.alice.asks("again", thread) == "You said: again"
    assert "sealed" not in world.model.last.raw


async def test_a_request_with_a_wrong_signature_is_refused(idle):
    idle.over_http()
    world = await idle.start()
    thread = world.alice.writes(f"<@{BOT}> hello")
    assert await world.slack.event({**world.alice.last, "channel": thread.channel}, secret="wrong") is None
    assert world.sql("SELECT * FROM inbox") == []
    challenge = await world.slack.send("events_api", {"type": "url_verification", "challenge": "abc"})
    assert challenge == {"challenge": "abc"}


async def test_a_dm_needs_no_mention(world):
    thread = await world.alice.says("hello", channel="D1")
    assert await thread.answer() == "You said: hello"
    assert await world.alice.asks(f"ask <@{world.bob.id}>", thread) == "You said: ask @Bob"


async def test_threads_share_nothing(world):
    world.model.will(write("secret.md", "first"), "Saved.")
    await world.alice.starts("the first thread")
    world.model.will(call("ls"), read("secret.md"), "Nothing.")
    await world.alice.starts("the second thread")
    elsewhere = "For another thread's file, call search_history with scope all."
    assert world.model.last.texts("tool") == ["No files yet.", f"Error: secret.md was not found. {elsewhere}"]
    assert "first" not in "".join(world.model.last.texts("user"))


async def test_channel_talk_is_acknowledged_and_not_stored(world):
    thread = await world.alice.says("lunch?")
    await world.bob.says("!files", thread)
    assert await world.slack.event({"type": "reaction_added", "user": world.bob.id}) is not None
    assert world.sql("SELECT * FROM inbox") == [] and world.sql("SELECT * FROM threads") == []


async def test_the_model_is_told_who_spoke_and_when_and_how_to_work(idle):
    (idle.folder / "team.md").write_bytes("Call the product Żubr.\r\n".encode("utf-16"))
    world = await idle.start(THREADPAD_INSTRUCTIONS=str(idle.folder / "team.md"))
    await Person(world.slack, "Jiwoo", zone="Asia/Seoul").starts("is 1 &lt; 2? see <http://notes.md|notes.md>")
    (system,), (asked,) = world.model.last.texts("system"), world.model.last.texts("user")
    assert re.fullmatch(
        r'<chat_message from="Jiwoo" time="\w+ [\d-]{10} \d\d:\d\d Asia/Seoul">\nis 1 < 2\? see notes.md\n</\w+>',
        asked,
    )
    assert all(word in system for word in ("Orient", "Save", "Read your files", "language of the person"))
    assert system.endswith('Call the product Żubr.\n\nYou are on Slack, in the channel "general".')
    assert "act outside this thread" in system and all(
        usage in system for usage in ("restore PATH VERSION", "mv PATH NEW")
    )


async def test_after_a_second_person_speaks_it_answers_only_mentions_and_remembers_the_rest(world):
    thread = await world.alice.starts()
    assert await world.alice.asks("and then?", thread) == "You said: and then?"
    await world.bob.says("the budget is 40k", thread)
    await world.alice.says("thanks Bob", thread)
    await world.settled()
    assert len(thread.replies) == 2
    assert await (await world.bob.mentions("sum up", thread)).answer() == "You said: sum up"
    assert re.search(r'"Bob" .*not to you">\nthe budget is 40k\n.*\n+.*"Alice" .*\nthanks Bob', world.model.last.text)


async def test_addressing_someone_else_ends_the_following(world):
    thread = await world.alice.starts()
    await world.alice.says(f"<@{world.bob.id}> what do you think?", thread)
    await world.alice.says("well?", thread)
    await world.settled()
    assert len(thread.replies) == 1


async def test_follow_overrides_in_both_directions(world):
    thread = await world.alice.starts()
    assert "only mentions" in await world.alice.asks("!follow off", thread)
    await world.alice.says("unanswered", thread)
    assert "every message" in await world.bob.asks("!follow on", thread)
    assert await world.bob.asks("answered", thread) == "You said: answered"
    assert "`!follow on|off`" in await world.bob.asks("!follow maybe", thread)
    assert len(world.model.requests) == 2


async def test_bots_and_outsiders_never_start_a_turn(world):
    guest = Person(world.slack, "Guest", team="T2")
    await guest.mentions("hello")
    await Person(world.slack, "App", is_bot=True).mentions("I am an app", bot_id="B9")
    assert world.sql("SELECT * FROM threads") == []

    thread = await world.alice.starts()
    alert = [{"type": "section", "text": {"type": "mrkdwn", "text": "disk is full"}}]
    await world.bob.says("", thread, bot_id="B9", user="UAPP", username="Pager", blocks=alert)
    assert await world.alice.asks("a bot is not a second person", thread)
    assert re.search(r'"Pager" .*\ndisk is full', world.model.last.text)
    await guest.mentions("answer me", thread)
    await guest.says("!files", thread)
    await world.settled()
    assert len(thread.replies) == 2


async def test_an_outsiders_file_post_names_no_team_and_is_still_known(world):
    guest = Person(world.slack, "Guest", team="T2")
    thread = guest.writes(f"<@{BOT}> read this", team=None)
    callback = {"type": "event_callback", "team_id": "T1", "is_ext_shared_channel": True}
    assert (
        await world.slack.send("events_api", {**callback, "event": {**guest.last, "channel": thread.channel}})
        is not None
    )
    assert world.sql("SELECT * FROM threads") == []


async def test_first_mentioned_deep_in_a_thread_it_reads_what_came_before(world):
    thread = world.bob.writes("item 0")
    for number in range(1, 130):
        (world.alice if number % 2 else world.bob).writes(f"item {number}", thread)
    world.bob.writes("!undo", thread)
    await world.alice.mentions("sum up", thread)
    assert await thread.answer() == "You said: sum up"
    assert re.findall(r"item (\d+)", world.model.last.text) == [str(number) for number in range(130)]
    await world.settled()
    assert len(thread.replies) == 1


async def test_it_shows_work_at_once_then_streams_tools_and_text(world):
    thinking, typing, world.search.wait = asyncio.Event(), asyncio.Event(), asyncio.Event()
    searching = Say(calls=[("web_search", {"query": "otters"})], wait=thinking)
    world.model.will(searching, Say("one two three four five six", wait=typing, midway=True, chunk=4))
    thread = await world.alice.mentions("research otters")
    await until(lambda: thread.spinning)
    thinking.set()
    await until(
        lambda: thread.posts and ("Searching the web for otters", "in_progress") in thread.posts[0]["tasks"].values()
    )
    world.search.wait.set()
    await until(lambda: thread.replies[0].startswith("one two"))
    assert thread.posts[0]["streaming"]
    typing.set()
    assert await thread.answer() == "one two three four five six"
    assert world.slack.called("chat.update") == []


async def test_where_status_and_streams_are_refused_it_posts_and_edits(world):
    world.slack.refuse = {
        "chat.startStream": "channel_type_not_supported",
        "agents.sessions.setStatus": "feature_disabled",
    }
    thinking = asyncio.Event()
    world.model.will(Say("Done thinking.", wait=thinking))
    thread = await world.alice.mentions("think")
    await until(lambda: thread.posts)
    assert "Working" in thread.footer
    thinking.set()
    assert await thread.answer() == "Done thinking."
    assert len(thread.posts) == 1 and thread.footer == ""


@pytest.mark.parametrize("streams", [True, False])
async def test_markdown_arrives_as_written_and_nobody_is_pinged(world, streams):
    if not streams:
        world.slack.refuse["chat.startStream"] = "invalid_arguments"
    body = "# 제목\n\n**太字** a < b & c\n\n| a | b |\n|---|---|\n| 一 | 二 |\n\n```html\n<!DOCTYPE html>\n```\n"
    pings = "<!channel> <!here> <@UBOB> <!subteam^S1> @everyone"
    world.model.will(write("<!here>.md", pings), Say(body + pings, chunk=3))
    thread = await world.alice.starts()
    assert thread.replies[0].startswith(body) and thread.replies[0].replace("\u200b", "") == body + pings
    assert "channel" in await world.alice.asks("!show &lt;!here&gt;.md", thread)
    assert world.slack.pings == []


async def test_text_that_slack_will_not_take_as_markdown_arrives_plain(world):
    world.slack.refuse["chat.startStream"] = "invalid_arguments"
    thread = await world.alice.starts()
    world.slack.faults["chat.postMessage"].append("invalid_blocks")
    assert "!files" in await world.alice.asks("!help", thread)


async def test_healthz_answers_in_socket_mode_and_follows_the_connection(idle):
    world = await idle.start(PORT=str(free_port()))

    async def health_is(status):
        return (await world.get("/healthz"))[0] == status

    await until(lambda: health_is(200))
    world.slack.refuse["apps.connections.open"] = 500
    world.slack.drop_sockets()
    await until(lambda: health_is(503))
    world.slack.refuse.clear()
    await until(lambda: health_is(200))
