"""Claude's own API, through the real bot."""

import asyncio

import pytest

from bot.store.opening import open_stores
from tests.agent.context import test_long_threads
from tests.agent.tools import test_finding
from tests.fakes import claude, documents
from tests.fakes.mcp_http import FakeMcp
from tests.fakes.model import Fail, Provider, Say, call, read, write
from tests.fakes.serving import until

pytestmark = pytest.mark.only_on("sqlite")


@pytest.fixture
def idle(idle, monkeypatch):
    monkeypatch.setattr("agent.model.client.FIRST_PAUSE", 0.01)
    idle.slack.rate = 100
    idle.env |= idle.model.claude.env
    return idle


def thoughts(request):
    return [block for m in request.sent["messages"] for block in m["content"] if claude.is_thought(block)]


async def test_a_thread_with_files_an_image_and_thinking_goes_on_over_a_restart(idle):
    world = await idle.start(OPENAI_API_KEY="sk-openais-0123456789")
    saving = Say("Saving.", write("a.md", "plums").calls, thought="Plums, then.", commentary="One moment.", chunk=3)
    world.model.will(saving, call("ls"), "Saved.")
    thread = await world.alice.starts("save it", files=[("a.png", documents.picture((9, 9)))])
    assert thread.replies == ["One moment.\n\nSaving.\n\nSaved."]
    await world.restart()
    world.model.will(
        Say(calls=read("a.md").calls + read("uploads/a.png").calls), lambda request: request.texts("tool")[2]
    )
    assert "plums" in await world.alice.asks("and?", thread)
    sent = world.model.last.sent
    kinds = [block["type"] for block in sent["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "redacted_thinking", "text", "tool_use"]
    assert [block.get("thinking") for block in thoughts(world.model.last)] == ["Plums, then.", None, "", "", ""]
    assert len(world.model.last.images) == 2
    assert (sent["model"], sent["max_tokens"]) == (claude.MODEL, 64_000)
    assert "sk-openais" not in repr(world.model.claude.headers)


async def test_the_cache_serves_the_next_step_the_next_turn_and_another_thread(world):
    world.model.will(Say(calls=call("ls").calls * 12), "Done.")  # more blocks than the cache looks back over
    thread = await world.alice.starts()
    await world.alice.asks("more", thread)
    await world.bob.starts(channel="C2")
    first, step, turn, other = (request.usage for request in world.model.requests)
    assert step["cache_read_input_tokens"] == sum(first.values())
    assert turn["cache_read_input_tokens"] == sum(step.values())
    assert other["cache_read_input_tokens"] > 0.9 * sum(other.values())


async def test_thinking_goes_with_a_deleted_message_and_with_what_was_borrowed(world):
    world.model.will(Say("Noted.", thought="The code is kumquat."))
    other = await world.alice.starts("The door's word is persimmon.")
    await world.alice.asks("The code is kumquat.", thread := await world.alice.starts())
    secret = world.alice.last
    world.model.will(Say("Yes.", thought="She said kumquat."))
    await world.alice.asks("Got it?", thread)
    await world.alice.deletes(thread, secret)
    world.model.will(call("search_history", query="door", scope="all"), Say("Found.", thought="It is persimmon."))
    await world.alice.asks("Look elsewhere.", thread)
    assert "persimmon" in world.model.last.results[0]
    assert "She said kumquat" not in world.model.last.raw + await window_of(world, thread)
    await world.alice.asks("Thanks.", thread)
    assert "persimmon" not in world.model.last.raw + await window_of(world, thread)
    assert "kumquat" in await window_of(world, other)  # where nothing was taken back


async def window_of(world, thread):
    await world.settled()
    async with open_stores(world.database) as stores:
        saved = await (await stores.database.saver()).aget_tuple({"configurable": {"thread_id": thread.key}})
    return repr(saved.checkpoint["channel_values"]["messages"])


class KimisIds(Provider):
    """Each step numbers its calls from 0."""

    def deltas(self, deltas):
        for made in (made for delta in deltas for made in delta.get("tool_calls", ()) if "id" in made):
            made["id"] = f"functions.{made['function']['name']}:{made['index']}"
        return deltas


@pytest.mark.parametrize("other", ["chat", "responses"])
async def test_a_thread_goes_on_when_the_provider_is_changed_in_mid_turn_and_with_a_waiting_approval(idle, other):
    async with FakeMcp() as server:
        server.schemas = {"deploy": test_finding.COUNTED}
        server.configure(idle, team={})
        idle.model.provider, idle.expects_pings = KimisIds(), True
        world = await idle.start(THREADPAD_MODEL_API=other)
        world.model.will(call("ls"), call("ls"), call("deploy", count=1))
        thread = await world.alice.starts()
        await world.settled()
        await world.restart(THREADPAD_MODEL_API="anthropic")
        world.model.will(write("a.md", "x"), Say("Never.", wait=asyncio.Event()))
        await world.alice.says("!approve", thread)
        await until(lambda: not world.model.script)
        assert len(world.model.last.texts("tool")) == 4
        assert len(thoughts(world.model.last)) == 1
        world.model.will("Deployed.")
        await world.restart(THREADPAD_MODEL_API=other)
        await until(lambda: "Deployed." in thread.replies[-1])
        await world.settled()
        assert "thinking" not in world.model.last.raw
        assert claude.KEY not in world.model.last.raw
        assert len(server.calls) == 1
        await world.stop()


async def test_a_small_budget_hides_tools_and_compacts_with_thinking_in_the_window(idle):
    await test_finding.test_hidden_file_calls_keep_their_order_on_the_smallest_budget(idle)
    idle.model.will("Fine.")
    thread = await idle.alice.starts()
    while not idle.model.summaries:
        idle.model.will(write("a.md", test_long_threads.PROSE * 10), "Saved.")
        assert await idle.alice.asks(test_long_threads.PROSE * 10, thread) == "Saved."
    assert await idle.alice.asks("more", thread) == "You said: more"
    assert "cache_control" not in idle.model.summaries[0].raw  # nothing would read it


async def test_thinking_that_a_summary_has_made_void_leaves_the_window(idle, monkeypatch):
    monkeypatch.setattr("agent.middleware.window.MOST_MESSAGES", 8)
    world = await idle.start()
    world.model.will(*[Say("Yes.", thought="I ponder.")] * 5)
    thread = await world.alice.starts()
    for _ in range(4):
        await world.alice.asks("more", thread)
    await until(lambda: world.sql("SELECT 1 FROM versions WHERE path LIKE '%brief%'"))
    await world.alice.asks("last", thread)
    stored = await window_of(world, thread)
    assert "Yes." in stored
    assert "I ponder" not in stored


def failing(status, kind, message, **headers):
    return Fail(status, {"type": kind, "message": message}, headers)


async def test_what_passes_is_tried_again_and_what_lasts_is_named(world):
    overloaded = {"type": "overloaded_error", "message": "Overloaded"}
    limited = failing(429, "rate_limit_error", "This request would exceed your rate limit", **{"retry-after": "0.3"})
    world.model.will(limited, Fail(529, overloaded), Say("Half", error=overloaded), Say("Cut", cut="end"), "Whole.")
    thread = await world.alice.starts()
    assert thread.replies == ["Whole."]
    assert world.model.requests[1].at - world.model.requests[0].at >= 0.3
    for step, words in [
        (failing(402, "billing_error", "Check your payment details."), "out of quota"),
        (failing(400, "invalid_request_error", "You have reached your specified API usage limits."), "out of quota"),
        (failing(429, "rate_limit_error", "You have reached your API usage limits: your organization"), "out of quota"),
        (failing(401, "authentication_error", "invalid x-api-key"), "check ANTHROPIC_API_KEY"),
        (failing(404, "not_found_error", f"model: {claude.MODEL}"), "check THREADPAD_MODEL"),
        (Say("It begins", write("no.md", "x").calls, filtered=True), "content policy"),
        (Say("It begins", too_long=True), "length limit"),
        (Say("It begins", stop="pause_turn"), "“continue”"),
    ]:
        world.model.will(step)
        assert words in await world.alice.asks("go", thread)
    assert world.sql("SELECT path FROM versions") == []


async def test_a_call_that_was_cut_off_does_not_run(world):
    cut = ("write_file", '{"file_path": "a.md", "content": "hal')
    world.model.will(Say(calls=[cut], too_long=True), Say(calls=[("ls", "")], too_long=True), "Sorry.")
    await world.alice.starts()
    first, second = world.model.last.texts("tool")
    assert first == second
    assert world.sql("SELECT path FROM versions") == []


async def test_what_is_refused_is_left_out_and_no_more(idle):
    async with FakeMcp() as server:
        server.schemas = {"odd": {"type": "object", "properties": {"a[b]": {"type": "string"}}}}
        server.configure(idle, team={})
        world = await idle.start()
        world.model.will(call("ls"), failing(400, "invalid_request_error", "Invalid `signature` in `thinking` block"))
        thread = await world.alice.starts(files=[("a.png", documents.picture((9, 9)))])
        assert "odd" not in world.model.last.tools
        assert (len(world.model.last.images), thoughts(world.model.last)) == (1, [])
        world.model.will(
            failing(413, "request_too_large", "Request exceeds the maximum allowed number of bytes."), "Yes."
        )
        assert await world.alice.asks("more", thread) == "Yes."
        assert world.model.last.images == []
        await world.stop()


async def test_of_more_images_than_a_request_takes_the_newest_stay(world):
    def looks(number):
        return Say(calls=read("uploads/a.png").calls * number)

    world.model.will(looks(40), looks(39), looks(21), "Seen.")
    thread = await world.alice.starts(files=[("a.png", documents.picture((2100, 9)))])
    assert thread.replies == ["Seen."]
    assert [len(request.images) for request in world.model.requests] == [1, 41, 80, 50]
    assert ["more than the server takes" in text for text in world.model.last.texts("tool")].index(False) == 50
    assert "does not take images" not in world.model.last.text


async def test_of_more_bytes_than_a_request_takes_the_newest_images_stay(world):
    await world.alice.starts()
    world.model.claude.most_bytes = len(world.model.last.raw) + 35_000
    shown = [(f"{number}.png", documents.picture((1280, 640))) for number in range(4)]  # 18 kB each, as they are sent
    assert "You said" in (await world.alice.starts(files=shown)).replies[0]
    assert len(world.model.last.images) == 1
    assert "The first 3 of 4 images" in world.model.last.text
