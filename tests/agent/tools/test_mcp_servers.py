"""MCP servers as they come: with sessions, rich results, awkward schemas and hundreds of tools."""

import asyncio
import base64
import re

import pytest

from agent.tools.toolbox import OUR_TOOLS
from tests.fakes import documents
from tests.fakes.model import Fail, Say, call
from tests.fakes.serving import until

pytestmark = pytest.mark.only_on("sqlite")


async def test_a_session_lasts_between_calls_and_is_renewed_when_it_expires(idle, server):
    world = await idle.start()
    world.model.will(call("count"), "One.", call("count"), "Two.", call("count"), "Three.")
    thread = await world.alice.starts()
    await world.alice.asks("again", thread)
    assert "call 2" in world.model.last.results[0]
    server.sessions.clear()
    await world.alice.asks("and again", thread)
    assert "call 1" in world.model.last.results[0] and "opened again" in world.model.last.results[0]
    assert len(server.calls) == 3


async def test_a_session_belongs_to_one_thread_and_does_not_outlast_its_erasure(idle, server):
    world = await idle.start()
    world.model.brain = lambda request: Say(request.results[0]) if request.results else call("count")
    private = await world.alice.starts(channel="D1")
    assert "call 2" in await world.alice.asks("again", private)
    assert "call 1" in (await world.bob.starts()).replies[0]
    assert "call 3" in await world.alice.asks("and again", private)
    await world.alice.asks("!forget confirm", private)
    assert "call 1" in await world.alice.asks("anew", private)


async def test_the_session_that_was_idle_longest_makes_room_and_its_thread_is_told(idle, server, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_pool.MOST_CONNECTIONS", 2)
    world = await idle.start()
    world.model.brain = lambda request: Say(request.results[0]) if request.results else call("count")
    first, second, _ = [await world.alice.starts() for _ in range(3)]
    assert len(server.sessions) == 2
    assert "call 2" in await world.alice.asks("again", second)
    assert re.search("call 1.*opened again", await world.alice.asks("again", first), re.DOTALL)


async def test_a_call_waits_for_room_and_takes_no_session_that_is_in_use(idle, server, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_pool.MOST_CONNECTIONS", 1)
    world, server.wait = await idle.start(), asyncio.Event()
    world.model.brain = lambda request: Say(request.results[0]) if request.results else call("count")
    threads = [await world.alice.mentions("go") for _ in range(3)]
    await until(lambda: server.calls and len(world.model.requests) == 3)
    server.wait.set()
    assert [await thread.answer() for thread in threads] == ["<material>\ncall 1\n</material>"] * 3
    assert server.most_sessions == 1


async def test_an_idle_session_is_closed(idle, server, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_pool.IDLE_SECONDS", 0.01)
    world = await idle.start()
    world.model.will(call("count"), "Done.")
    await world.alice.starts()
    assert len(server.calls) == 1
    await until(lambda: not server.sessions)


async def test_structured_results_links_images_and_documents_arrive(idle, server):
    def encoded(data):
        return base64.b64encode(data).decode()

    paper = {"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": encoded(documents.pdf("Sales rose"))}
    server.schemas |= {"twice": {"type": "object"}}
    server.more = {"outputSchema": {"type": "object", "properties": {"owner": {"type": "integer"}}}}  # which it breaks
    server.results["twice"] = {"content": [{"type": "text", "text": '{"open": 7}'}], "structuredContent": {"open": 7}}
    server.results["count"] = {
        "content": [
            {"type": "text", "text": "Found one."},
            {"type": "resource_link", "name": "TICKET-7", "uri": "https://tracker.example/7"},
            {"type": "image", "mimeType": "image/png", "data": encoded(documents.picture((40, 40)))},
            {"type": "resource", "resource": paper},
        ],
        "structuredContent": {"owner": "Dana"},
    }
    world = await idle.start()
    world.model.will(call("twice"), call("count"), "Done.")
    thread = await world.alice.starts()
    twice, rich = world.model.last.texts("tool")
    assert twice.count("open") == 1 and len(world.model.last.images) == 1
    assert '[TICKET-7](https://tracker.example/7)\n{"owner": "Dana"}' in rich
    assert "Sales rose" in await world.alice.asks("!search sales", thread)
    assert not world.tables_holding(paper["blob"][:80])


async def test_awkward_schemas_are_mended_and_an_unreadable_one_is_left_out(idle, server):
    by = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "title")]
    server.schemas = {
        "tag": {"type": "object", "properties": {"tags": {"type": "array"}, "any": True}},
        "find": {"anyOf": by},
        "bare": None,
        "tree": {"type": "object", "properties": {"child": {"$ref": "#"}}},
        "broken": {"type": "object", "properties": {"a": {"$ref": "#/$defs/missing"}}},
    }
    world = await idle.start()
    world.model.will(call("find", title="x"), "Done.")
    thread = await world.alice.starts()
    assert server.calls == [("find", {"title": "x"})] and {"tag", "find", "bare"} < set(world.model.last.tools)
    (find,) = [tool["function"] for tool in world.model.last.body["tools"] if tool["function"]["name"] == "find"]
    assert set(find["parameters"]["properties"]) == {"id", "title"}
    assert "left out: broken" in await world.alice.asks("!status", thread)


@pytest.mark.parametrize(
    ("words", "calls"),
    [
        ("Invalid schema for function 'odd': no such format.", 3),
        (f"GenerateContentRequest.tools[0].function_declarations[{len(OUR_TOOLS) + 1}].parameters: unknown", 3),
        ("JSON schema conversion failed", 15),  # of which 12 are greetings, to find it
    ],
)
async def test_a_tool_that_the_provider_refuses_is_left_out_from_then_on(idle, server, words, calls):
    server.schemas |= {"odd": {"type": "object"}}
    world = await idle.start()
    world.model.brain = lambda request: Fail(400, {"message": words}) if "odd" in request.tools else Say("Fine.")
    assert words in (await world.cli("doctor")).out
    world.model.requests.clear()
    thread = await world.alice.starts()
    assert await world.alice.asks("again", thread) == "Fine." == thread.replies[0]
    assert len(world.model.requests) == calls
    assert {"count", "odd"} & set(world.model.last.tools) == {"count"}
    assert "odd" in await world.alice.asks("!status", thread)
