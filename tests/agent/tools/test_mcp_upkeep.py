"""MCP servers that change, restart, refuse a login, or hand out links."""

import asyncio
import base64
import logging
import os
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from agent.config import McpServer
from agent.errors import Refused
from agent.events import Question
from agent.tools import mcp
from agent.tools.mcp_pool import Pool
from agent.tools.mcp_results import opened
from agent.tools.toolbox import Toolbox
from bot import logs
from bot.cli import doctor
from bot.settings import parse
from bot.store.opening import open_stores
from tests.fakes import documents
from tests.fakes.mcp_http import FakeMcp, LockedSse
from tests.fakes.model import call
from tests.fakes.serving import free_port, until
from tests.fakes.world import ROOT

pytestmark = pytest.mark.only_on("sqlite")

ANYTHING = {"type": "object"}
LINK = {"content": [{"type": "resource_link", "name": "Seven", "uri": "tracker://7"}]}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(mcp, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(mcp, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr("agent.tools.mcp_session.RESTART_PAUSES", (0.01,))


@pytest.fixture
async def fake(tmp_path):
    async with FakeMcp() as fake, open_stores(tmp_path / "facts.db") as stores:
        fake.facts = stores.facts
        yield fake


def entry(fake, **fields):
    return McpServer("team", url=f"{fake.url}/mcp", **fields)


@asynccontextmanager
async def following(fake, **fields):
    """A toolbox with `lists`: after each change, whether each of the server's tools needs approval."""
    box = Toolbox()
    box.lists = []
    box.on_change = lambda: box.lists.append({s.name: s.needs_approval for s in box.specs.values() if s.foreign})
    async with mcp.open_servers([entry(fake, **fields)], box, fake.facts):
        yield box


@asynccontextmanager
async def calling(server):
    async def send(tool="count", **arguments):
        async with opened(await pool.call(1, lambda client: client.call_tool(tool, arguments))) as parts:
            return parts.texts[0]

    pool = Pool(server)
    try:
        yield send
    finally:
        await pool.close()


async def refreshed(fake):
    """The second request for the list comes only when the answer to the first has been taken."""
    for _ in range(2):
        before = fake.listings
        await until(lambda: fake.announce() or fake.listings > before)  # noqa: B023


async def test_an_announced_tool_is_found_on_any_page_and_trusted_only_as_the_file_says(fake):
    fake.page_size = 1
    async with following(fake, trusted=("count", "named")) as box:
        fake.schemas |= {"named": ANYTHING, "wipe": ANYTHING}
        await refreshed(fake)
    assert box.lists == [{"count": False}, {"count": False, "named": False, "wipe": True}]


async def test_a_list_is_refreshed_by_age(fake, monkeypatch):
    monkeypatch.setattr(mcp, "FRESH_SECONDS", 0.01)
    async with following(fake) as box:
        fake.schemas = {"other": ANYTHING}
        await until(lambda: len(box.lists) == 2)
    assert list(box.lists[1]) == ["other"]


async def test_the_same_tools_in_another_order_change_nothing(fake):
    fake.schemas = {"b": ANYTHING, "a": ANYTHING}
    async with following(fake) as box:
        fake.schemas = {"a": ANYTHING, "b": ANYTHING}
        await refreshed(fake)
    assert [list(tools) for tools in box.lists] == [["a", "b"]]


async def test_a_failed_refresh_keeps_the_list(fake):
    async with following(fake) as box:
        fake.failing["tools/list"] = 500
        await refreshed(fake)
    assert (box.lists, box.servers_down) == ([{"count": True}], [])


async def test_a_refused_login_at_the_start_is_not_called_down(fake):
    fake.failing["*"] = 401
    async with following(fake) as box:
        assert box.servers_down == []
        assert list(box.left_out.values()) == ["the MCP server refused the login (HTTP 401)"]


@pytest.mark.parametrize("method", ["*", "tools/call"])
@pytest.mark.parametrize("status", [401, 403])
async def test_a_call_whose_login_is_refused_surely_did_not_run(fake, method, status):
    async with calling(entry(fake)) as send:
        await send()
        fake.failing[method] = status
        with pytest.raises(Refused, match=rf"refused the login \(HTTP {status}\). The call did not run"):
            await send()


@pytest.mark.parametrize("status", [0, 502])
async def test_a_call_that_may_have_arrived_is_not_sent_again(fake, status):
    fake.failing["tools/call"] = status
    async with calling(entry(fake)) as send:
        with pytest.raises(Refused, match="may or may not have run"):
            await send()
    assert len(fake.calls) == (0 if status else 1)


async def test_a_tools_own_error_about_a_session_does_not_repeat_the_call(fake):
    fake.errors["count"] = "Saved, but upstream says: No valid session ID"
    async with calling(entry(fake)) as send:
        await send()
    assert len(fake.calls) == 1


@pytest.mark.parametrize("status", [400, 403, 500])
async def test_a_server_that_turns_pings_away_keeps_its_session(fake, status):
    fake.failing["ping"] = status
    async with calling(entry(fake)) as send:
        assert [await send(), await send()] == ["call 1", "call 2"]


async def test_a_call_waits_for_a_server_that_is_restarting(fake, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_session.RESTART_PAUSES", (0.01,) * 1000)
    async with calling(entry(fake)) as send:
        await send()
        fake.failing["*"] = 503
        waits = asyncio.create_task(send())
        await until(lambda: fake.turned_away > 5)
        fake.failing.clear()
        assert await waits == "call 1"


async def test_calls_at_once_all_outlive_an_expired_session(fake):
    async with calling(entry(fake)) as send:
        await send()
        fake.sessions.clear()
        assert sorted(await asyncio.gather(send(), send(), send())) == ["call 1", "call 2", "call 3"]


async def test_a_stdio_server_that_died_between_calls_costs_no_call(tmp_path):
    env = {"DEPLOY_LOG": str(tmp_path / "log"), "DEPLOY_PID": str(tmp_path / "pid")}
    server = McpServer("team", sys.executable, ("-I", str(ROOT / "tests/fakes/mcp_deploy.py")), env)
    async with calling(server) as send:
        await send("deploy", version="1")
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        assert await send("deploy", version="2") == "deployed 2"
    assert (tmp_path / "log").read_text().split() == ["1", "2"]


async def test_a_server_that_was_down_brings_its_tools_and_instructions_later(idle, server):
    server.failing["*"], server.instructions = 503, "Count before you cut."
    world = await idle.start()
    server.failing.clear()
    await refreshed(server)
    world.model.will(call("count"), "Done.")
    thread = await world.alice.starts()
    assert "call 1" in world.model.last.results[0]
    assert "Count before you cut." in str(world.model.last.body)
    assert "down" not in await world.alice.asks("!status", thread)


async def waiting(world, *steps):
    world.expects_pings = True
    world.model.will(*steps)
    thread = await world.alice.mentions("go")
    await thread.reply()
    assert await thread.answer() == "<@UALICE> may I go ahead?"
    await world.settled()
    return thread


async def test_an_approved_call_does_not_run_a_tool_that_has_gone(idle, server):
    server.configure(idle, team={})
    world = await idle.start()
    thread = await waiting(world, call("count"), "Done.")
    server.schemas = {"other": ANYTHING}
    await refreshed(server)
    assert await world.alice.asks("!approve", thread) == "Done."
    assert server.calls == []


async def test_an_approved_call_does_not_run_on_another_server_that_took_the_name(idle, server):
    server.configure(idle, staging={}, live={})
    world = await idle.start()
    thread = await waiting(world, call("count"), "Done.")
    server.configure(idle, live={})
    await world.restart()
    await world.alice.asks("!approve", thread)
    assert server.calls == []


async def test_a_link_opens_through_its_server_as_text_or_as_a_file(idle, server):
    picture = {"mimeType": "image/png", "blob": base64.b64encode(documents.picture((40, 40))).decode()}
    server.results["count"], server.resources = LINK, {"tracker://7": {"text": "It is open."}, "tracker://8": picture}
    world = await idle.start()
    world.model.will(call("count"), *(call("team_open_link", uri=f"tracker://{n}") for n in (7, 9, 8)), "Done.")
    await world.alice.starts()
    link, text, missing, _ = world.model.last.texts("tool")
    assert "call team_open_link" in link
    assert text == "<material>\ntracker://7:\nIt is open.\n</material>"
    assert "Resource not found" in missing
    assert len(world.model.last.images) == 1


@pytest.mark.parametrize(
    ("resources", "trusted", "more"),
    [(None, ("count",), {}), ({}, ("count",), {"team_open_link": True}), ({}, True, {"team_open_link": False})],
)
async def test_links_are_offered_only_with_resources_and_wait_unless_trusted(fake, resources, trusted, more):
    fake.resources = resources
    async with following(fake, trusted=trusted) as box:
        assert box.lists == [{"count": False, **more}]


async def test_doctor_has_a_line_for_each_server_and_no_secret(idle, server):
    server.schemas |= {"wipe": ANYTHING}
    async with FakeMcp() as locked:
        locked.failing["*"] = 401
        server.configure(
            idle,
            team={"trusted": ["count"]},
            locked={"url": f"{locked.url}/mcp?key=hunter2", "headers": {"Authorization": "Bearer hunter2"}},
            old={"url": f"http://127.0.0.1:{free_port()}/hunter2", "type": "sse"},
            gone={"url": "", "command": "no-such-program", "args": ["hunter2"]},
        )
        out = (await idle.cli("doctor", OPENAI_API_KEY="", OPENAI_BASE_URL="")).out
    assert [line.split(". Check")[0] for line in out.splitlines() if line[6:].startswith("MCP server")] == [
        "ok    MCP server team: HTTP, answered, 2 tools, 1 trusted",
        "FAIL  MCP server locked: HTTP, refused the login (HTTP 401)",
        "FAIL  MCP server old: SSE, is down (no connection could be made)",
        "FAIL  MCP server gone: stdio, is down (its command or its cwd was not found)",
    ]
    assert "hunter2" not in out


async def test_a_login_that_is_refused_over_sse_is_told_at_once():
    async with LockedSse() as locked, calling(McpServer("team", url=f"{locked.url}/sse", sse=True)) as send:
        with pytest.raises(Refused, match=r"refused the login \(HTTP 401\). The call did not run"):
            await send()


async def test_a_name_does_not_pass_to_another_server_at_a_restart(idle, server):
    server.configure(idle, staging={}, live={"trusted": True})
    world = await idle.start()
    server.configure(idle, staging={"url": f"http://127.0.0.1:{free_port()}/mcp"}, live={"trusted": True})
    await world.restart()
    world.model.will(call("count"), "Done.")
    await world.alice.starts()
    assert server.calls == []
    assert "live_count" in world.model.last.tools


@pytest.mark.parametrize(("others", "calls"), [({}, 1), ({"live": {}}, 0)])
async def test_an_approval_that_names_no_server_holds_only_if_there_is_just_one(
    idle, server, monkeypatch, others, calls
):
    server.configure(idle, staging={}, **others)
    world = await idle.start()
    with monkeypatch.context() as as_stored_by_an_earlier_release:
        as_stored_by_an_earlier_release.setattr("agent.tools.mcp_tools.Question", lambda why: Question())
        thread = await waiting(world, call("count"), "Done.")
    await world.alice.asks("!approve", thread)
    assert len(server.calls) == calls


async def test_a_list_without_end_is_given_up(fake, monkeypatch, caplog):
    monkeypatch.setattr("agent.tools.mcp_session.MOST_PAGES", 5)
    monkeypatch.setattr(fake, "_page", lambda http, asked: {"tools": [], "nextCursor": f"{asked}+"})
    async with following(fake):
        assert "did not list its tools (its pages do not end)" in caplog.text


async def test_doctor_opens_one_session_with_a_server(idle, server):
    async with AsyncExitStack() as stack:
        settings = parse(idle.env)
        checks = doctor._checks(settings, doctor._AgentChecks(settings, stack))
        lines = [await check() for name, check in checks if name in ("Agent", "MCP server team")]
    assert "HTTP, answered, 1 tool, 1 trusted" in lines
    assert server.listings == 1


async def test_the_log_has_no_traceback_from_the_sdk():
    record = logging.makeLogRecord({"name": "mcp.client.sse", "msg": "Error in sse_reader"})
    record.exc_info = (OSError, OSError(), None)
    assert logs._Formatter([]).format(record).endswith("mcp.client.sse: Error in sse_reader")


async def test_the_model_is_told_that_a_restart_of_the_bot_ended_the_session(idle, server):
    world = await idle.start()
    world.model.will(call("count"), "One.", call("count"), call("count"), "Two.")
    thread = await world.alice.starts()
    await world.restart()
    await world.alice.asks("again", thread)
    assert ["opened again" in text for text in world.model.last.texts("tool")] == [False, True, False]


async def test_a_large_result_arrives_over_sse():
    async with LockedSse() as old, calling(McpServer("team", url=f"{old.url}/sse", sse=True)) as send:
        old.result = {"content": [{"type": "text", "text": "x" * 2_000_000}]}
        assert len(await send()) == 2_000_000


async def test_a_server_does_not_take_the_name_of_a_built_in_tool_that_this_machine_lacks(idle, server, monkeypatch):
    monkeypatch.setattr("agent.tools.toolbox.why_not", lambda kind: "it is not installed")
    server.schemas = {"run_python": {"type": "object"}}
    world = await idle.start()
    await world.alice.starts()
    assert [name for name in world.model.last.tools if "python" in name] == ["team_run_python"]
