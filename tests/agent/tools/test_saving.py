"""`save_as`: a server's result goes to a file, and not through the model."""

import asyncio
import json

import pytest

from agent import prompts
from tests.agent.tools.test_mcp import proposed
from tests.fakes.model import Say, call, read, write
from tests.fakes.report import download, results
from tests.fakes.serving import until
from tests.fakes.warehouse import MORE_ORDERS, ORDERS, gives, saving, stocked, versions

pytestmark = pytest.mark.only_on("sqlite")


def together(*steps):
    return Say(calls=[step.calls[0] for step in steps])


async def test_a_result_goes_to_its_file_and_nowhere_else(idle, server):
    gives(stocked(server), data := ORDERS + "=zq(1),3\r\n")
    world = await idle.start(THREADPAD_MODEL_API="responses")
    thread, (told,) = await results(world, saving(sql="SELECT 1", save_as="the server's own"))
    assert server.calls == [("query", {"sql": "SELECT 1", "save_as": "the server's own"})]
    assert told.endswith("<material>\n3 rows under the columns region, amount\n</material>")
    assert "zq" not in world.model.last.text
    assert world.sql("SELECT 1 FROM messages WHERE text LIKE '%zq%'") == []
    assert "orders.csv v1, +4 -0" in thread.footer
    assert await download(world, thread, "orders.csv") == data.replace("=zq", "'=zq").encode()

    await world.restart()
    _, (shown,) = await results(world, read("orders.csv"), thread=thread)
    assert shown.count("<material>") == 1
    past = next(item for item in world.model.last.items if item.role == "call")
    assert (past.name, json.loads(past.text)["save_as"]) == ("call_tool", "orders.csv")
    history = await world.bob.asks("!history orders.csv", thread)
    assert "was fetched from the server team at 20" in history
    assert '"sql": "SELECT 1"' in history
    opened = await (await world.bob.shortcut(thread)).click("Open")
    assert '"sql": "SELECT 1"' in (await opened.click("Recipe")).text

    await world.alice.asks("!purge orders.csv confirm", thread)
    await results(world, thread=thread)
    assert "SELECT 1" not in world.model.last.text
    assert "region, amount" not in world.model.last.text
    assert world.sql("SELECT 1 FROM recipes") == []


async def test_what_can_be_refused_is_refused_before_the_call(idle, server, monkeypatch):
    stocked(server, read_only=False)
    world = await idle.start()
    thread = await world.alice.starts()
    await world.bob.asks("!files", thread, files=[("theirs.csv", b"a,b\n1,2\n")])
    bad = [
        "../a.csv",
        "data/",
        7,
        "context/brief.md",
        "channel/skills/a/b.csv",
        "team/skills/a/b",
        "uploads/theirs.csv",
    ]
    await results(world, together(*map(saving, bad), saving(tool="ls", path="")), thread=thread)
    assert [text.endswith("The call did not run.") for text in world.model.last.results] == [True] * 7 + [False]
    assert "only for a server's tools" in world.model.last.results[-1]
    monkeypatch.setattr("agent.store.files.adding.THREAD_BYTES", 1 << 20)
    _, (full,) = await results(world, saving(), thread=thread)
    assert "Make room" in full
    assert server.calls == []


async def test_a_result_that_cannot_be_the_file_spares_it_and_is_not_lost(idle, server, monkeypatch):
    stocked(server)
    world = await idle.start()
    thread, _ = await results(world, saving())

    async def told(*content, **more):
        gives(server, *content, **more)
        return (await results(world, saving(), thread=thread))[1][0]

    assert "no such table\n</material>\n[Nothing was saved, and orders.csv still" in await told(
        "no such table", isError=True
    )
    assert "Nothing was saved" in await told("")
    as_json = await told('{"rows": [{"region": "zq"}]}')
    assert as_json.startswith("Saved orders.json")
    assert "{rows [1 item, the first {region}]}" in as_json
    assert (await told("[]")).startswith("Saved orders.json (version 2")
    _, (of_another_call,) = await results(world, saving(sql="SELECT 2"), thread=thread)
    assert of_another_call.startswith("Saved context/query-")
    monkeypatch.setattr("agent.store.files.adding.FILE_BYTES", len(ORDERS))
    assert "do not repeat it" in await told(MORE_ORDERS)
    parts = world.sql("SELECT size FROM versions WHERE path LIKE 'context/query-%.csv.part_' ORDER BY id")
    assert parts == [(len(ORDERS),), (len(MORE_ORDERS) - len(ORDERS),)]
    assert versions(world) == 1


async def test_a_teammates_change_during_the_call_stays_and_so_does_the_result(idle, server):
    stocked(server)
    world = await idle.start()
    thread, _ = await results(world, saving())
    server.wait = asyncio.Event()
    world.model.will(saving(), "Done.")
    await world.alice.mentions("again", thread)
    await until(lambda: len(server.calls) == 2)
    await world.bob.says("!rm orders.csv", thread)
    await until(lambda: versions(world) == 2)
    server.wait.set()
    (told,) = await until(lambda: world.model.last.texts("tool")[1:])
    assert told.startswith("Saved context/query-")
    assert "do not repeat it" in told
    assert versions(world) == 2


async def test_it_keeps_its_place_among_file_calls_also_for_a_subagent_and_a_new_session(idle, server):
    stocked(server)
    world = await idle.start()
    thread, _ = await results(world, together(write("orders.csv", "old"), saving(), read("orders.csv")))
    assert "West,40" in world.model.last.results[2]
    server.sessions.clear()
    world.model.will(call("task", description="fetch"), saving("b.csv"), "Fetched.", "Done.")
    await world.alice.asks("delegate", thread)
    assert "opened again" in prompts.without_material(world.model.requests[-2].results[0])
    assert await download(world, thread, "b.csv") == ORDERS.encode()
    assert "`b.csv` deleted" in await world.alice.asks("!undo", thread)


async def test_the_approver_sees_where_it_goes_and_no_later_call_works_on_old_data(idle, server):
    stocked(server).configure(idle, team={})
    world, idle.expects_pings = await idle.start(), True
    step = together(write("channel/o.csv", "stale"), saving("/channel/o.csv"), read("channel/o.csv"))
    thread, _ = await results(world, write("channel/o.csv", "stale"))
    _, question = await proposed(world, step, thread=thread)
    assert "`channel/o.csv`, which all of this channel's threads can read" in question
    await world.restart()
    await world.alice.asks("!approve", thread)
    _, saved, later = world.model.last.texts("tool")[-3:]
    assert saved.startswith("Saved channel/o.csv (version 3")
    assert prompts.AFTER_A_WAITING_CALL in later
    assert server.calls == [("query", {"sql": "SELECT 1"})]


@pytest.mark.parametrize("saves", [True, False])
@pytest.mark.parametrize("read_only", [True, False])
async def test_after_a_crash_in_the_call_only_one_that_reads_is_made_again(idle, server, read_only, saves):
    stocked(server, read_only=read_only).wait = asyncio.Event()
    await idle.spawn()
    idle.model.will(saving() if saves else call("query", sql="SELECT 1"), "Done.")
    thread = await idle.alice.mentions("go")
    await until(lambda: server.calls)
    await idle.kill()
    server.wait.set()
    await idle.start()
    await until(lambda: "Done." in "".join(thread.replies))
    assert len(server.calls) == (2 if read_only else 1)
    assert versions(idle) == (1 if saves and read_only else 0)
    assert ("It may have run" in "".join(thread.replies)) != read_only


async def test_after_a_crash_behind_the_save_an_approved_call_is_told_as_done(idle, server, monkeypatch):
    stocked(server).configure(idle, team={})
    world, idle.expects_pings = await idle.start(), True
    thread, _ = await proposed(world, saving(), "Done.")
    with monkeypatch.context() as patch:
        patch.setattr("agent.tools.saving._described", lambda *_: asyncio.Event().wait())
        await world.alice.says("!approve", thread)
        await until(lambda: versions(world))
        await world.stop()
    await world.start()
    await until(lambda: "Done." in thread.replies)
    assert world.model.last.texts("tool")[0].startswith("Saved orders.csv")
    assert len(server.calls) == 1


async def test_a_purge_reaches_the_call_of_a_file_that_was_saved_under_another_name(idle, server):
    gives(stocked(server), '{"rows": []}')
    world = await idle.start()
    thread, _ = await results(world, saving(sql="SELECT zq"))
    await world.alice.asks("!purge orders.json confirm", thread)
    await results(world, thread=thread)
    assert "zq" not in world.model.last.text
    assert world.tables_holding("SELECT zq") == set()
