"""Saving and fetching again, on a person's own login."""

import re

import pytest

from tests.agent.tools.test_mcp import proposed
from tests.agent.tools.test_saving import together
from tests.fakes.connecting import address_for, connects, dm, pastes, personal_crm
from tests.fakes.model import read
from tests.fakes.report import download
from tests.fakes.warehouse import QUERY, saving, versions


@pytest.fixture
async def crm(idle):
    async with personal_crm(idle) as server:
        server.schemas, server.more = {"whoami": QUERY}, {"annotations": {"readOnlyHint": True}}
        yield server


async def test_a_colleague_sees_the_call_first_and_other_threads_never_do(idle, crm):
    world, alice, bob = await idle.start(), idle.alice, idle.bob
    await connects(crm, alice)
    thread, question = await proposed(world, saving("channel/me.txt", tool="crm_whoami", sql="zq"))
    assert "all of this channel's threads can read" in question
    await alice.asks("!approve", thread)
    other = await bob.starts("!history channel/me.txt")
    assert "Only the thread that fetched it" in await bob.asks("!rebuild channel/me.txt", other)
    assert "by a call of one thread" in other.replies[0]
    assert "zq" not in str(other.messages)

    assert "!connect crm" in await bob.asks("!rebuild channel/me.txt", thread)
    await connects(crm, bob)
    question = await bob.asks("!rebuild channel/me.txt", thread)
    assert 'on your own login, with:\n```json\n{\n "sql": "zq"' in question
    assert crm.ran == [("alice", "whoami")]
    assert "Rebuilt 1 file" in await bob.asks(re.findall(r"`(!rebuild .*)`", question)[0], thread)
    assert crm.ran[1:] == [("bob", "whoami")]
    assert b"bob" in await download(world, thread, "channel/me.txt")
    assert "zq" not in await bob.asks("!history channel/me.txt", other)


@pytest.mark.parametrize("lacks", ["a login", "a scope"])
async def test_in_their_dm_a_call_waits_for_a_login_and_then_saves_once(idle, crm, lacks):
    crm.more = {"annotations": {"readOnlyHint": lacks == "a login"}}
    world, alice = await idle.start(), idle.alice
    if lacks == "a scope":
        await connects(crm, alice)
        crm.scopes["whoami"] = "write"
    world.model.will(together(saving("me.txt", tool="crm_whoami"), read("me.txt")), "Saved.")
    thread = await alice.mentions("who am I?", channel=dm(alice))
    await thread.answer()
    await world.settled()
    await pastes(alice, await address_for(crm, alice))
    assert await thread.answer() == "Saved."
    assert (crm.ran, versions(world, "me.txt")) == ([("alice", "whoami")], 1)
    assert "had to wait" in world.model.last.texts("tool")[-1]
    assert ("is unchanged" if lacks == "a login" else "never repeats") in await alice.asks("!rebuild me.txt", thread)
