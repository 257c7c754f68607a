"""Connecting one's own account, and the work that waits for that."""

import asyncio

import pytest

from bot.intake.connecting import ONLY_MEMBERS
from bot.turns.logins import MOVED_ON
from tests.fakes.asking import runs
from tests.fakes.connecting import (
    CONNECT,
    WHOAMI,
    address_for,
    begins,
    connects,
    dm,
    leaks,
    links,
    links_on_discord,
    pastes,
    personal_crm,
)
from tests.fakes.discord import answers, shown
from tests.fakes.model import Say, call, tomorrow
from tests.fakes.people import Person
from tests.fakes.serving import until


@pytest.fixture
async def crm(idle):
    async with personal_crm(idle) as server:
        yield server


async def waiting(world, person, channel="C1"):
    world.model.will(CONNECT)
    thread = await person.mentions("who am I there?", channel=channel)
    assert "This needs your own login to crm. Your link" in await thread.answer()
    await world.settled()
    return thread


def holders(world):
    return {person for (person,) in world.sql("SELECT person FROM logins WHERE kind = 'tokens'")}


async def test_a_person_connects_uses_and_disconnects(idle, crm):
    crm.configure(idle, crm={"login": "person", "trusted": True}, wiki={"login": "shared"})
    world = await idle.start()
    alice, thread = world.alice, await world.alice.starts("!connect")
    assert "- crm: not connected" in thread.replies[0]
    assert "`threadpad login wiki`" in await alice.asks("!connect wiki", thread)
    assert "No server of that name" in await alice.asks("!connect nothing", thread)
    assert "is in a DM" in await alice.asks("!connect CRM", thread)
    assert "authorize" not in str(thread.messages)
    assert await pastes(alice, await address_for(crm, alice)) == "You are connected to crm."
    assert world.model.requests == []
    assert "- crm: connected" in await alice.asks("!connect", thread)
    assert "- crm: not connected" in await world.bob.asks("!connect", thread)
    world.model.will(WHOAMI, "Done.")
    await alice.starts(channel=dm(alice))
    assert crm.ran == [("alice", "whoami")]
    assert "disconnect SERVER" in world.model.last.text
    assert "It is revoked there too." in await alice.asks("!disconnect crm", thread)
    assert crm.authority.accounts == set()
    assert await alice.asks("!disconnect crm", thread) == "You have no login to crm."


async def test_a_guest_gets_no_link_and_one_that_cannot_be_sent_is_shown_nowhere(idle, crm):
    world = await idle.start()
    gus = Person(world.slack, "Gus", is_restricted=True)
    assert (await gus.starts("!connect crm")).replies == [ONLY_MEMBERS]
    world.slack.refuse["conversations.open"] = "user_disabled"
    assert "I could not send you the link" in (await world.alice.starts("!connect crm")).replies[0]
    assert "authorize" not in str([world.slack.messages, world.slack.ephemerals])
    world.slack.refuse["conversations.open"] = "missing_scope"  # as for an app from an older manifest
    await world.alice.starts("!connect crm")
    assert len(links(world.alice)) == 1


async def test_slacks_slash_command_connects_too(idle, crm):
    world = await idle.start()
    command = {"command": "/files", "text": "!connect crm", "user_id": world.alice.id, "channel_id": "C1"}
    await world.slack.send("slash_commands", {**command, "team_id": "T1", "response_url": f"{world.slack.url}/respond"})
    (response,) = await until(lambda: world.slack.responses)
    assert response["response_type"] == "ephemeral"
    assert "connected to crm" in await pastes(world.alice, await address_for(crm, world.alice))


@pytest.mark.only_on("sqlite", "postgres")
async def test_each_thread_that_waited_goes_on_once_after_a_restart(idle, crm, caplog):
    world, alice = await idle.start(), idle.alice
    here, alone = await waiting(world, alice), await waiting(world, alice, dm(alice))
    assert "Waiting for a login to crm." in await alice.asks("!status", here)
    assert "One waits for a login" in await alice.asks("!approve", here)
    await world.restart()
    await world.caught_up()
    address = await address_for(crm, alice)
    assert "going on with 2 requests" in await pastes(alice, address)
    await here.answer(), await alone.answer()
    assert await pastes(alice, address) == "You are connected to crm."
    await world.settled()
    assert len(world.model.requests) == 4
    assert "Waiting" not in await alice.asks("!status", here)
    assert leaks(world, caplog, address, *links(alice)) == set()


async def test_a_call_that_needs_a_wider_login_waits_for_it_and_runs_once(idle, crm):
    world, alice = await idle.start(), idle.alice
    await connects(crm, alice)
    crm.scopes["whoami"] = "write"
    world.model.will(WHOAMI, "Done.")
    thread = await alice.mentions("who am I?", channel=dm(alice))
    assert "This needs your own login" in await thread.answer()
    await pastes(alice, await address_for(crm, alice))
    assert await thread.answer() == "Done."
    assert crm.ran == [("alice", "whoami")]


@pytest.mark.parametrize("ending", ["stop", "deletion", "her next request"])
async def test_a_wait_that_has_ended_is_not_taken_up(idle, crm, ending):
    world, alice = await idle.start(), idle.alice
    thread = await waiting(world, alice)
    if ending == "stop":
        assert "no longer wait for a login" in await alice.asks("!stop", thread)
    elif ending == "deletion":
        await alice.deletes(thread, thread.messages[0])
    else:
        assert MOVED_ON in await alice.asks("never mind", thread)
    await world.settled()
    before = len(world.model.requests)
    assert await pastes(alice, await address_for(crm, alice)) == "You are connected to crm."
    await world.settled()
    assert len(world.model.requests) == before


async def test_the_wait_outlasts_a_colleagues_turn_a_denial_and_an_expired_link(idle, crm, clock):
    world, alice = await idle.start(), idle.alice
    thread = await waiting(world, alice)
    await (await world.bob.mentions("something else", thread)).answer()
    await connects(crm, world.bob)
    assert "the work that waits goes on" in await pastes(alice, await address_for(crm, alice, agrees=False))
    expired = await begins(crm, alice)
    clock.move(hours=1)
    assert "`!connect crm` gives you a new link" in await pastes(alice, expired)
    assert len(thread.replies) == 2
    world.model.will(WHOAMI, "Done.")
    await connects(crm, alice)
    assert "I would like to run `crm_whoami`" in await thread.reply()
    await thread.answer()
    assert crm.ran == []
    assert await alice.asks("!approve", thread) == "Done."
    assert crm.ran == [("alice", "whoami")]


async def test_a_login_that_comes_just_before_the_wait_is_stored_is_not_missed(idle, crm):
    world, alice = await idle.start(), idle.alice
    address = await begins(crm, alice)
    world.slack.faults["conversations.open"].append(sending := asyncio.Event())
    world.model.will(CONNECT, "Done.")
    thread = await alice.mentions("who am I?")
    await until(lambda: len(world.slack.called("conversations.open")) == 2)
    await pastes(alice, address)
    sending.set()
    await thread.answer()
    assert await thread.answer() == "Done."


async def test_a_routine_asks_once_and_its_run_goes_on(idle, crm, clock):
    world, alice = await idle.start(), idle.alice
    world.model.will(call("schedule", when=tomorrow(), repeat="FREQ=DAILY", note="say who I am"), "Set.")
    thread = await alice.starts("each day", channel=dm(alice))
    await runs(world, clock, CONNECT, days=2)
    assert "This needs your own login" in await thread.answer()
    due = world.sql("SELECT due_at FROM follow_ups")
    clock.move(days=1)
    await until(lambda: world.sql("SELECT due_at FROM follow_ups") != due)
    await world.settled()
    assert len(links(alice)) == 1
    world.model.will(WHOAMI, "You are Alice.")
    await connects(crm, alice)
    assert await thread.answer() == "You are Alice."
    await world.settled()
    assert world.sql("SELECT outcome FROM follow_ups") == [("reported",)]


async def test_a_request_that_a_login_has_resumed_may_still_set_a_routine(idle, crm):
    world, alice = await idle.start(), idle.alice
    thread = await waiting(world, alice)
    world.model.will(call("schedule", when=tomorrow(), repeat="FREQ=DAILY", note="say who I am"), "Set.")
    await pastes(alice, await address_for(crm, alice))
    assert await thread.answer() == "Set."
    await alice.deletes(thread, thread.messages[0])
    await world.settled()
    assert world.sql("SELECT kind, state FROM follow_ups") == [("routine", "ended")]


async def test_logins_go_with_a_persons_access_but_not_on_a_guess(idle, crm):
    world = await idle.start()
    carol, dan = Person(world.slack, "Carol"), Person(world.slack, "Dan")
    for person in (world.alice, world.bob, carol, dan):
        await connects(crm, person)
    world.slack.users[carol.id]["deleted"] = True
    await world.slack.event({"type": "user_change", "user": {"id": carol.id, **world.slack.users[carol.id]}})
    await until(lambda: crm.authority.accounts == {"alice", "bob", "dan"})
    await world.stop()
    world.slack.users[world.bob.id]["is_restricted"] = True
    world.slack.hidden.add(world.alice.id)
    await world.start(THREADPAD_ALLOWED_USERS="UALICE,UBOB")
    await until(lambda: holders(world) == {"slack:UALICE"})
    await until(lambda: crm.authority.accounts == {"alice"})


async def test_on_discord_the_menu_connects_a_first_dm_is_read_back_and_a_leaver_loses_the_login(offline, caplog):
    async with personal_crm(world := offline.world) as crm:
        await world.start()
        bob = offline.bob
        assert (await shown(await bob.slash(offline.general, "connect", server="crm"), "in a DM")).ephemeral
        (link,) = links_on_discord(offline, bob)
        await world.stop()
        await bob.send_dm(address := await crm.browse(link, "bob"))
        await world.start()
        assert (await answers(offline, bob.user.dm_channel, 2))[1:] == ["You are connected to crm."]
        assert leaks(world, caplog, link, address) == set()
        await world.stop()
        assert holders(world) == {f"discord:{bob.id}"}
        offline.guild.remove_member(bob)
        await world.start()
        await until(lambda: not holders(world))
        await until(lambda: not crm.authority.accounts)


async def test_in_the_terminal(idle, crm):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    idle.model.will(CONNECT, WHOAMI, "Done.")
    idle.processes.append(chat := await idle.launch("chat", **pipes))
    chat.stdin.write(b"who am I?\n")
    while not (link := (await asyncio.wait_for(chat.stderr.readline(), 60)).decode()).startswith("http"):
        assert link
    out, _ = await chat.communicate((await crm.browse(link.strip(), "me")).encode())
    idle.processes.clear()
    assert "You are connected to crm." in out.decode()
    assert crm.ran == [("me", "whoami")]


async def test_a_lost_key_costs_only_logging_in_again(idle, crm):
    world, alice = await idle.start(), idle.alice
    await connects(crm, alice)
    await world.restart(THREADPAD_SECRET_KEY="5c0e2a97d4b1f3688e7a0c9d21b4f5e6a3d8c7b190f2e4a6")
    world.model.will(CONNECT, WHOAMI, "Done.")
    thread = await alice.mentions("who am I?", channel=dm(alice))
    assert "key" in (await thread.answer()).lower()
    await pastes(alice, await address_for(crm, alice))
    assert await thread.answer() == "Done."
    assert crm.ran == [("alice", "whoami")]


async def test_a_thread_that_has_asked_twice_goes_on_once(idle, crm):
    world, alice = await idle.start(), idle.alice
    world.model.will(Say(calls=CONNECT.calls, wait=(thinking := asyncio.Event())), CONNECT)
    thread = await alice.mentions("who am I?")
    await until(lambda: world.model.requests)
    await alice.says("please", thread)
    thinking.set()
    await until(lambda: len(links(alice)) == 2)
    await world.settled()
    assert "going on with 1 request" in await pastes(alice, await address_for(crm, alice))


async def test_work_that_a_colleagues_approval_holds_up_says_so_and_goes_on_after_it(idle, crm):
    world, alice, bob = await idle.start(), idle.alice, idle.bob
    thread = await waiting(world, alice)
    world.model.will(call("fetch_url", url="https://wiki.example.org/?q=1"), "His.", "Hers.")
    await (await bob.mentions("look it up", thread)).reply()
    await thread.answer()
    await pastes(alice, await address_for(crm, alice))
    assert (await thread.reply()).startswith("I have the login, and will go on")
    await bob.says("!deny", thread)
    assert [await thread.reply(), await thread.answer()] == ["His.", "Hers."]


async def test_a_turn_that_waits_for_a_login_is_not_shown_as_done(idle, crm):
    world = await idle.start()
    world.model.will(call("write_todos", todos=[{"content": "Look", "status": "pending"}]))
    thread = await waiting(world, world.alice)
    assert thread.posts[0]["card"] == "Waiting for a login"
