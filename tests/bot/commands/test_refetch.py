"""`!rebuild` of a file that came from a server."""

import asyncio
import re

import pytest

from tests.fakes.model import call, read, write
from tests.fakes.people import Person
from tests.fakes.report import download, python, results
from tests.fakes.serving import until
from tests.fakes.warehouse import MORE_ORDERS, ORDERS, blob, framed, gives, saving, stocked, versions

TOTAL = (
    "import csv\nopen('total.csv', 'w').write(str(sum(int(r['amount']) for r in csv.DictReader(open('orders.csv')))))"
)


async def fetched(idle, server, *more, path="orders.csv"):
    world = await idle.start()
    thread, _ = await results(world, saving(path), *more)
    gives(server, MORE_ORDERS)
    return world, thread


@pytest.mark.usefixtures("sandbox")
async def test_only_naming_the_file_fetches_it_again_and_then_its_results_follow(idle, server):
    world, thread = await fetched(idle, stocked(server), python(TOTAL))
    for command in ("!rebuild", "!rebuild total.csv"):
        assert "was not fetched again. `!rebuild orders.csv` does that." in await world.bob.asks(command, thread)
    assert len(server.calls) == 1
    told = await world.bob.asks("!rebuild orders.csv", thread)
    assert told.startswith("Rebuilt 2 files.")
    assert server.calls == [("query", {"sql": "SELECT 1"})] * 2
    assert await download(world, thread, "total.csv") == b"142"
    assert "fetched again by Bob" in await world.bob.asks("!history orders.csv", thread)
    assert "is unchanged" in await world.bob.asks("!rebuild orders.csv", thread)
    assert versions(world) == 2
    await world.bob.asks("!undo", thread)
    assert await download(world, thread, "total.csv") == b"42"
    assert (await world.bob.asks("!rebuild orders.csv", thread)).startswith("Rebuilt 2 files.")


@pytest.mark.parametrize(("then", "now", "trusted"), [(False, True, True), (True, False, True), (True, True, False)])
async def test_a_tool_must_be_trusted_and_read_only_both_then_and_now(idle, server, then, now, trusted):
    world, thread = await fetched(idle, stocked(server, read_only=then))
    stocked(server, read_only=now).configure(idle, team={"trusted": trusted})
    await world.restart()
    assert re.search("was not fetched again.*trusted", await world.alice.asks("!rebuild orders.csv", thread))
    assert len(server.calls) == 1


async def test_a_bad_answer_or_an_edit_leaves_the_file_alone(idle, server):
    world, thread = await fetched(idle, stocked(server))
    answers = {"an empty result": [], "now a .json": ['{"a": 1}'], "no longer a table": ["No rows."]}
    for why, content in (answers | {"more pieces": [blob(b"a,b\n1,2\n"), blob(b"a,b\n3,4\n")]}).items():
        gives(server, *content)
        assert why in await world.alice.asks("!rebuild orders.csv", thread)
    gives(server, MORE_ORDERS, isError=True)
    assert "answered with an error" in await world.alice.asks("!rebuild orders.csv", thread)
    server.failing["*"] = 401
    assert "was not fetched again" in await world.alice.asks("!rebuild orders.csv", thread)
    assert versions(world) == 1
    server.failing.clear()
    server.calls.clear()
    await results(world, read("orders.csv"), write("orders.csv", "mine"), thread=thread)
    assert "`!restore orders.csv 1`" in await world.alice.asks("!rebuild orders.csv", thread)
    assert server.calls == []


async def test_a_guest_cannot_and_where_one_reads_a_member_confirms(idle, server):
    world, thread = await fetched(idle, stocked(server))
    gus = Person(world.slack, "Gus", is_restricted=True)
    await world.slack.event({"type": "member_joined_channel", "channel": "C1", "user": gus.id})
    question = await world.alice.asks("!rebuild orders.csv", thread)
    assert '"sql": "SELECT 1"' in question
    (command,) = re.findall(r"`(!rebuild .*)`", question)
    assert "not offered to you" in await gus.asks(command, thread)
    assert "To go ahead" in await world.bob.asks(command, thread)
    assert len(server.calls) == 1
    assert (await world.alice.asks(command, thread)).startswith("Rebuilt 1 file.")


async def test_a_channels_file_is_fetched_from_any_thread_also_after_a_move(idle, server):
    move = call("move_file", source="notes.txt", destination="channel/n.txt")
    world, _ = await fetched(idle, stocked(server), move, path="notes.txt")
    other = await world.bob.starts()
    gives(server, MORE_ORDERS + "All is,well today.")
    told = await world.bob.asks("!rebuild channel/n.txt", other)
    assert told.startswith("Rebuilt 1 file.")
    assert "reread" not in told


async def test_a_stop_during_the_call_leaves_the_file(idle, server):
    world, thread = await fetched(idle, stocked(server))
    server.wait = asyncio.Event()
    await world.alice.says("!rebuild orders.csv", thread)
    await until(lambda: len(server.calls) == 2)
    await world.alice.says("!stop", thread)
    await until(lambda: "Stopped. Nothing was rebuilt." in thread.replies)
    server.wait.set()
    assert versions(world) == 1


@pytest.mark.usefixtures("sandbox")
async def test_run_twice_after_a_crash_it_calls_once_and_tells_all(idle, server, monkeypatch):
    world, thread = await fetched(idle, stocked(server), python(TOTAL))
    reached = asyncio.Event()

    async def hang(*_):
        reached.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr("bot.commands.rebuild.Rebuild.run", hang)
        await world.alice.says("!rebuild orders.csv", thread)
        await reached.wait()
        await world.stop()
    gives(server, ORDERS)
    await world.start()
    assert (await thread.answer()).startswith("Rebuilt 2 files.")
    assert (len(server.calls), versions(world)) == (2, 2)


async def test_a_result_that_is_now_cut_short_is_not_taken_for_the_data(idle, server):
    world, thread = await fetched(idle, stocked(server))
    gives(server, MORE_ORDERS + "South,1\r\n... truncated to 4 rows")
    assert "truncated to 4 rows" in await world.alice.asks("!rebuild orders.csv", thread)
    assert versions(world) == 1


async def test_another_server_under_the_same_name_is_called_only_once_that_is_confirmed(idle, server):
    world, thread = await fetched(idle, stocked(server))
    server.configure(idle, team={"trusted": True, "url": f"{server.url}/mcp?project=other"})
    await world.restart()
    question = await world.alice.asks("!rebuild orders.csv", thread)
    assert "address or command has changed" in question
    assert len(server.calls) == 1
    (command,) = re.findall(r"`(!rebuild .*)`", question)
    assert (await world.alice.asks(command, thread)).startswith("Rebuilt 1 file.")
    assert "is unchanged" in await world.alice.asks("!rebuild orders.csv", thread)


async def test_a_servers_random_frame_is_neither_data_nor_a_change(idle, server):
    gives(stocked(server), framed('[{"amount": 40}]'))
    world, thread = await fetched(idle, server, path="orders.json")
    assert await download(world, thread, "orders.json") == b'[{"amount": 40}]'
    gives(server, framed('[{"amount": 40}]'))
    assert "is unchanged" in await world.alice.asks("!rebuild orders.json", thread)
