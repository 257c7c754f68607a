"""`!why` on each kind of work. What the trail stores is in tests/bot/store/test_trail.py."""

import asyncio
import re

import pytest

from bot.commands.why import NO_RESPONSE, WITHHELD
from tests.agent.model.test_fallback import DOWN, FIRST, Models, in_a_hurry  # noqa: F401
from tests.agent.tools.test_mcp import proposed
from tests.bot.store.test_trail import trace
from tests.bot.turns.test_routines import routine
from tests.bot.turns.test_watches import app_posts
from tests.fakes.asking import runs
from tests.fakes.model import Fail, Say, call, read, write
from tests.fakes.questions import asked, clicks
from tests.fakes.report import chart, export, python, results
from tests.fakes.serving import until
from tests.fakes.warehouse import gives, saving, stocked

sqlite_only = pytest.mark.only_on("sqlite")


async def said_to(world, thread, command="!why"):
    """Where there are pings between the replies."""
    await world.settled()
    before = len(thread.replies)
    await world.bob.mentions(command, thread)
    await until(lambda: thread.replies[before:])
    await world.settled()
    return "".join(thread.replies[before:])


async def test_a_run_names_what_started_it(clock, world):
    world.expects_pings = True
    later = call("schedule", when=routine().calls[0][1]["when"], note="Remind me")
    world.model.will(later, call("watch", source="Pager", note="zqnote"), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, "A reminder.", hours=2)
    assert "Started by follow-up 1, for Alice. Model" in await said_to(world, thread)
    world.model.will(routine(), "Set.")
    await said_to(world, thread, "every day")
    await runs(world, clock, "A report.", hours=2)
    assert "Started by routine 3, for Bob. Model" in await said_to(world, thread)
    assert "started by routine 3, for Bob" in (await world.cli("trace", thread.key)).out
    alert = await app_posts(world, "disk full")
    assert re.search(r"Started by watch 2, on \[this post\]\(\S+\), for Alice. Model", await said_to(world, alert))
    await world.alice.mentions("!forget confirm", thread)
    await until(lambda: not world.sql("SELECT 1 FROM follow_ups"))
    assert "Started by a watch of an erased thread" in await said_to(world, alert)


@sqlite_only
async def test_only_the_turn_that_has_the_answer_carries_on_from_a_question(world):
    world.model.will(write("plan.md", "x"))
    thread = await asked(world)
    assert "**Questions**\n- Asked Bob\n" in await said_to(world, thread)
    await world.alice.mentions("something else", thread)
    said = await said_to(world, thread)
    assert "It called no tool" in said
    assert "Asked Bob" not in said
    await world.bob.says("Sunday", thread, files=[("days.txt", b"Sunday")])
    said = await said_to(world, thread)
    assert re.search(r"Asked by \[Alice\]\(\S+\)\. Model", said)
    assert "**Files**\n- Saw the start of `uploads/days.txt` v1\n- Wrote `plan.md` v1" in said
    answer = next(message for message in thread.messages if message.get("text") == "Sunday")
    assert f"went on from [their answer](https://acme.slack.com/archives/C1/p{answer['ts'].replace('.', '')}" in said
    await world.bob.deletes(thread, answer)
    assert "an answer that has been deleted" in await said_to(world, thread)
    thread = await asked(world)
    await clicks(world, world.bob, world.bob.sees(thread), "Friday")
    assert "Asked Bob, and went on from their click on choice 2" in await said_to(world, thread)


@sqlite_only
async def test_results_are_told_with_their_inputs_and_no_recipe_shows_a_secret(idle, server, sandbox):
    stocked(server)
    world = await idle.start()
    code = "password = 'hunter22'\nopen('memo.md', 'w').write(open('orders.csv').read()); print(password)"
    spec = {"mark": "bar", "encoding": {"x": {"field": "region"}}}
    steps = [python(code), chart(spec, "c.svg", "orders.csv"), export("memo.md", "memo.docx")]
    thread, _ = await results(world, saving(sql="CONNECT password='hunter22'"), *steps)
    said = await world.bob.asks("!why", thread)
    assert '**Chart** (done): `c.svg` v1, from `orders.csv` v1\n```json\n{"mark": "bar"' in said
    assert "**Export** (done): `memo.docx` v1, from `memo.md` v1" in said
    assert "**Server** `team`: `query` (done, with no approval)" in said
    for shown in [said, *[await world.bob.asks(f"!history {path}", thread) for path in ("orders.csv", "memo.md")]]:
        assert "(hidden)" in shown
        assert "hunter22" not in shown

    gives(server, "a row of words\n" * 3000)
    edit = call("edit_file", file_path="memo.docx", old_string="West", new_string="South")
    await results(world, call("query", sql="all"), read("memo.docx"), edit, thread=thread)
    said = await world.bob.asks("!why", thread)
    assert "Kept a result of `query` in `context/query-" in said
    assert "Edited `memo.docx` v2" in said

    gives(server, "region,amount\nNorth,1\n")
    await results(world, call("delete_file", file_path="c.svg"), thread=thread)
    await said_to(world, thread, "!rebuild orders.csv")
    assert "hunter22" in server.calls[-1][1]["sql"]
    said = await said_to(world, thread)
    assert "Started by `!rebuild`, for Bob." in said
    assert "Rebuilt `memo.md` v2" in said
    assert "Ran `query` for a rebuild" in said


@sqlite_only
@pytest.mark.parametrize("how", ["purge", "deletion"])
async def test_an_approval_brings_back_no_words_that_were_taken_back(idle, server, how):
    server.configure(idle, team={})
    idle.expects_pings = True
    world = await idle.start()
    world.model.will(write("p.md", "zqplums"), call("read_chat"), call("count", what="zqplums"), "One.")
    thread = await world.alice.mentions("count zqplums")
    await until(lambda: "may I go ahead?" in "".join(thread.replies))
    await world.alice.says("!approve", thread)
    assert "zqplums" in await said_to(world, thread)  # from the approval, since its row has no words
    if how == "purge":
        await world.alice.mentions("!purge p.md confirm", thread)
    else:
        await world.alice.deletes(thread, thread.messages[0])
    said = await said_to(world, thread)
    assert f"(done, approved by Alice). What it was given is {WITHHELD}" in said
    assert "zqplums" not in said + str(await trace(world, thread))


@sqlite_only
async def test_a_request_that_denies_a_call_is_not_explained_by_the_work_that_waited(idle, server):
    stocked(server).configure(idle, team={})
    world, idle.expects_pings = await idle.start(), True
    step = Say(calls=[*write("p.md", "x").calls, *saving().calls])
    thread, _ = await proposed(world, step, "Noon.")
    await world.bob.mentions("what time is it?", thread)
    said = await said_to(world, thread)
    assert re.search(r"Asked by \[Bob\]\(\S+\)\. Model: \S+ 1 call,", said)
    assert "It called no tool" in said
    thread, _ = await proposed(world, step, "Then not.")
    await world.alice.says("!deny", thread)
    assert "`query` (denied)" in await said_to(world, thread)


@sqlite_only
async def test_the_fallback_is_named_and_a_greeting_is_no_step(idle, monkeypatch):
    monkeypatch.setattr("agent.model.vigil.FIRST_SECONDS", 0.1)
    models, held = Models(idle), asyncio.Event()
    world = await idle.start()
    models.first(lambda request: Say("Thought.", wait=held) if request.tools else "Hello.")
    thread = await world.alice.mentions("think")
    await until(lambda: world.sql("SELECT 1 FROM trail WHERE pointers LIKE '%probe%' AND sent > 0"))
    held.set()
    await thread.answer()
    assert f"Model: `{FIRST}`, 1 call, " in await world.alice.asks("!why", thread)
    assert world.sql("SELECT SUM(turn_calls) FROM usage") == [(1,)]  # from which a restart takes the steps
    models.first(call("ls"), DOWN)
    await world.alice.asks("go", thread)
    assert "The last response was by `spare`." in await world.alice.asks("!why", thread)
    models.first(Fail(401))
    await world.alice.asks("go", thread)
    assert (await world.alice.asks("!why", thread)).endswith(NO_RESPONSE)
