"""What a turn may do, for whom, and where."""

import asyncio
from dataclasses import replace

import pytest

from agent import prompts
from agent.config import McpServer
from agent.events import Use
from bot.chat.records import Message, Origin
from bot.scope.grants import UNSURE, Standing, grants, login_of
from bot.turns.approvals import OVERTAKEN
from tests.fakes.discord import answers, started
from tests.fakes.model import Say, call, tomorrow
from tests.fakes.people import Person
from tests.fakes.serving import until

NONE, APPROVED, TRUSTED = Use.NONE, Use.APPROVED, Use.TRUSTED
SERVERS = (
    McpServer("anywhere"),
    McpServer("here", channels=frozenset("C")),
    McpServer("afar", channels=frozenset("X")),
)


@pytest.mark.parametrize(
    ("is_a_member", "only_members_read", "anywhere", "here"),
    [
        (True, True, TRUSTED, TRUSTED),
        (True, False, APPROVED, TRUSTED),
        (False, False, NONE, NONE),
        (False, True, NONE, NONE),
        (None, True, NONE, NONE),
    ],
)
def test_the_rule(is_a_member, only_members_read, anywhere, here):
    granted = grants(Standing(frozenset("C"), is_a_member, only_members_read), SERVERS)
    assert granted.servers == {"anywhere": anywhere, "here": here, "afar": NONE}
    assert granted.private_hosts == anywhere


PERSONAL = (
    McpServer("anywhere", login="person"),
    McpServer("here", login="person", channels=frozenset("C")),
    McpServer("afar", login="person", channels=frozenset("X")),
)


@pytest.mark.parametrize(
    ("is_a_member", "only_members_read", "is_alone", "login", "use"),
    [
        (True, True, True, "ann", TRUSTED),
        (True, True, False, "ann", APPROVED),
        (True, False, False, "ann", APPROVED),
        (True, True, True, "", NONE),
        (True, True, False, "", NONE),
        (False, True, True, "ann", NONE),
        (None, True, True, "ann", NONE),
    ],
)
def test_the_rule_on_a_persons_login(is_a_member, only_members_read, is_alone, login, use):
    standing = Standing(frozenset("C"), is_a_member, only_members_read, is_alone, login)
    granted = grants(standing, PERSONAL)
    assert granted.servers == {"anywhere": use, "here": use, "afar": NONE}
    assert granted.person == ("" if use == NONE else "ann")
    assert grants(standing, (*SERVERS, McpServer("ours", login="shared"))).person == ""


@pytest.mark.parametrize(
    ("origins", "answerers", "login"),
    [
        ((), (), "slack:U1"),
        ((Origin.TIMER,), (), "slack:U1"),
        ((Origin.TIMER, Origin.CLICK), (), "slack:U1"),
        ((Origin.COMMAND,), (), "slack:U1"),
        ((Origin.ANSWER,), ("U2",), ""),
        ((Origin.ALERT,), (), ""),
        ((Origin.ALERT, Origin.CLICK), (), ""),
        ((Origin.ALERT, Origin.ANSWER), (), ""),
        ((Origin.ALERT, Origin.TIMER, Origin.TIMER), (), ""),
    ],
)
def test_whose_login_a_request_may_use(origins, answerers, login):
    asked = Message("slack:T:C:1", "C", "1", "U1", "", 0)
    for origin in origins:
        asked = asked.standing_in(origin, "next", "")
    assert login_of(replace(asked, answerers=answerers)) == login


async def question_in(thread):
    question = await thread.reply()
    assert (await thread.answer()).endswith("may I go ahead?")
    return question


@pytest.mark.parametrize("channel", ["C1", "D1"])
async def test_a_guest_is_offered_no_tool_and_no_private_host_and_cannot_call_one(idle, server, site, channel):
    server.configure(idle, team={"trusted": True, "channels": [channel]})
    world = await idle.start(THREADPAD_FETCH_ALLOW="127.0.0.1")
    gus = Person(world.slack, "Gus", is_restricted=True)
    world.model.will(Say(calls=call("count").calls + call("fetch_url", url=f"{site.url}/wiki").calls), "Cannot.")
    await gus.starts(f"count, and read <{site.url}/wiki>", channel=channel)
    counted, fetched = world.model.last.results
    assert "count" not in world.model.last.tools
    assert "not offered" in counted
    assert "only the team's full members" in fetched
    assert (server.calls, site.visits) == ([], [])


@pytest.mark.parametrize("reader", ["guest", "outsider"])
async def test_where_others_read_a_member_approves_each_call(idle, server, reader):
    world, idle.expects_pings = await idle.start(), True
    other = Person(world.slack, "Gus", **{"is_restricted": True} if reader == "guest" else {"team": "T2"})
    world.slack.channels["C1"]["is_ext_shared"] = reader == "outsider"
    world.model.will(call("task", description="count"), call("count"), "No tool.", call("count"), "Counted.")
    thread = await world.alice.mentions("count")
    assert "may read its result" in await question_in(thread)
    assert "count" not in world.model.requests[1].tools
    assert "a subagent cannot ask" in world.model.requests[2].results[0]
    await other.says("!approve", thread)
    await world.settled()
    assert server.calls == []
    await world.alice.says("!approve", thread)
    await until(lambda: "Counted." in thread.replies)
    assert len(server.calls) == 1


async def test_a_call_that_was_denied_does_not_run_because_the_guest_has_left_since(idle, server):
    world, idle.expects_pings = await idle.start(), True
    gus = Person(world.slack, "Gus", is_restricted=True)
    world.model.will(call("count"), "Not counted.")
    await question_in(thread := await world.alice.mentions("count"))
    world.slack.members["C1"].remove(gus.id)
    await world.slack.event({"type": "member_left_channel", "channel": "C1", "user": gus.id})
    assert await world.alice.asks("!deny", thread) == "Not counted."
    assert server.calls == []


async def test_a_guest_who_comes_in_during_a_turn_counts_for_its_next_call(idle, server):
    world, idle.expects_pings, thinking = await idle.start(), True, asyncio.Event()
    world.model.will(Say(calls=call("count").calls, wait=thinking))
    thread = await world.alice.mentions("count")
    await until(lambda: world.model.requests)
    gus = Person(world.slack, "Gus", is_restricted=True)
    await world.slack.event({"type": "member_joined_channel", "channel": "C1", "user": gus.id})
    thinking.set()
    await question_in(thread)
    assert server.calls == []


async def test_if_slack_will_not_say_who_asks_nothing_is_granted_and_the_reply_says_so(idle, server):
    world = await idle.start()
    world.slack.refuse["users.info"] = world.slack.refuse["users.list"] = "missing_scope"
    world.model.will(call("count"), "Cannot.")
    assert UNSURE in (await world.alice.starts()).replies[0]
    assert server.calls == []


async def joins(world, starter, other, *steps):
    """`other` asks while the model works for `starter`. It then goes on with `steps`."""
    world.model.will(Say(calls=call("ls").calls, wait=(thinking := asyncio.Event())), *steps)
    thread = await starter.mentions("a long job")
    await until(lambda: world.model.requests)
    await other.mentions("and one more thing", thread)
    thinking.set()
    return thread


async def test_a_guests_request_waits_for_a_turn_of_its_own(idle, server):
    server.configure(idle, team={"trusted": True, "channels": ["C1"]})
    world = await idle.start()
    thread = await joins(world, world.alice, Person(world.slack, "Gus", is_restricted=True), "For Alice.", "For Gus.")
    assert [await thread.reply(), await thread.answer()] == ["For Alice.", "For Gus."]
    *_, alices, guss = world.model.requests
    assert ("count" in alices.tools, "one more thing" in alices.text) == (True, False)
    assert ("count" in guss.tools, "one more thing" in guss.text) == (False, True)


async def test_a_members_request_still_steers_a_colleagues_turn(idle, server):
    world = await idle.start()
    assert await (await joins(world, world.alice, world.bob)).answer() == "You said: and one more thing"
    assert len(world.model.requests) == 2


async def test_under_a_daily_limit_nobody_spends_a_colleagues_tokens(idle):
    world = await idle.start(THREADPAD_DAILY_TOKENS="1000000")
    thread = await joins(world, world.alice, world.bob, "For Alice.", "For Bob.")
    assert [await thread.reply(), await thread.answer()] == ["For Alice.", "For Bob."]
    assert dict(world.sql("SELECT person, calls FROM usage")) == {"UALICE": 2, "UBOB": 1}


async def test_on_discord_a_server_with_channels_is_offered_in_their_threads_and_nowhere_else(offline, server):
    server.configure(world := offline.world, team={"trusted": True, "channels": [str(offline.general.id)]})
    await world.start()
    world.model.will(call("count"), "Counted.", call("count"), "Cannot.")
    await started(offline)
    await offline.alice.send_dm("count")
    await answers(offline, offline.alice.user.dm_channel, 1)
    assert ["count" in request.tools for request in world.model.requests] == [True, True, False, False]
    assert len(server.calls) == 1


async def test_a_guests_request_cannot_go_on_in_the_turn_of_a_members_approval(idle, server):
    idle.expects_pings = True
    server.configure(idle, team={"channels": ["C1"]})
    world = await idle.start()
    world.model.will(call("count"))
    await question_in(thread := await world.alice.mentions("count"))
    world.model.will(call("schedule", when=tomorrow(), note="remind", asker="Alice"), "I cannot.")
    await Person(world.slack, "Gus", is_restricted=True).mentions("remind Alice, and then count", thread)
    assert await thread.answer() == "I cannot."
    assert "nothing can be set in the name of anyone else" in world.model.last.results[-1]


@pytest.mark.parametrize("is_the_askers", [True, False])
async def test_a_message_from_before_the_question_is_no_denial_and_the_reply_says_what_became_of_the_call(
    idle, server, is_the_askers
):
    idle.expects_pings = True
    server.configure(idle, team={"channels": ["C1"]})
    world = await idle.start()
    world.model.will(Say(calls=call("count").calls, wait=(thinking := asyncio.Event())), "Noted.")
    thread = await world.alice.mentions("count")
    await until(lambda: world.model.requests)
    await (world.alice if is_the_askers else Person(world.slack, "Gus", is_restricted=True)).mentions("also", thread)
    thinking.set()
    await until(lambda: "Noted." in str(thread.replies))
    await world.settled()
    assert thread.replies[-1] == f"Noted.\n\n{OVERTAKEN}"
    told = prompts.LAPSED if is_the_askers else "this person here, so it was not run"  # a guest has no such tool
    assert told in world.model.last.text and not server.calls
