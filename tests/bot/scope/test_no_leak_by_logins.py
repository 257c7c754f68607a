"""Two people's logins in one thread: neither's tools, results, link or paste serve or reach the other."""

import asyncio

from bot.intake.screening import VOID
from tests.fakes.connecting import (
    CONNECT,
    WHOAMI,
    connects,
    dm,
    leaks,
    links,
    links_on_discord,
    personal_crm,
    secrets_of,
)
from tests.fakes.discord import answers, shown, started
from tests.fakes.model import Say, call
from tests.fakes.questions import DAYS, ask, clicks
from tests.fakes.serving import until

OWN = {"alice": "payroll", "bob": "leads"}


def give_each_their_own(crm):
    for account, tool in OWN.items():
        crm.own_schemas[account] = {tool: {"type": "object"}}
        crm.own_instructions[account] = f"zq{account}"


def whose(request):
    """The people whose own tools or instructions the model is shown."""
    return {name for name, tool in OWN.items() if f"crm_{tool}" in request.tools or f"zq{name}" in request.text}


async def test_on_slack(idle, caplog):
    async with personal_crm(idle) as crm:
        give_each_their_own(crm)
        world, alice, bob = await idle.start(), idle.alice, idle.bob
        addresses = [await connects(crm, alice), await connects(crm, bob)]

        world.model.will(WHOAMI, "Private.")
        await alice.starts("who am I?", channel=dm(alice))
        world.model.will(call("search_history", query="You are alice", scope="all"), "Nothing.")
        await bob.starts("who is she?", channel=dm(bob))
        assert "You are alice." not in world.model.last.results[0]

        world.model.requests.clear()
        world.model.will(Say(calls=call("ls").calls, wait=(thinking := asyncio.Event())), "Hers.", WHOAMI)
        thread = await alice.mentions("a long job")
        await until(lambda: world.model.requests)
        await bob.mentions("and who am I?", thread)
        thinking.set()
        assert await thread.reply() == "Hers."
        assert "crm_whoami" in await thread.reply()
        await thread.answer()
        assert [whose(request) for request in world.model.requests] == [{"alice"}, {"alice"}, {"bob"}]
        assert "who am I" not in world.model.requests[1].text
        assert "Only the person who asked" in await alice.asks("!approve", thread)
        world.model.will("His.")
        assert await bob.asks("!approve", thread) == "His."
        assert crm.ran == [("alice", "whoami"), ("bob", "whoami")]

        world.model.will(ask("Bob"), WHOAMI, "Nobody's.")
        await (await alice.mentions("ask Bob", thread)).reply()
        await thread.answer()
        await clicks(world, bob, bob.sees(thread), DAYS[0])
        assert await thread.answer() == "Nobody's."
        assert whose(world.model.last) == set()
        assert len(crm.ran) == 2

        for person in (alice, bob):
            elsewhere = str([said for channel, said in world.slack.messages.items() if channel != dm(person)])
            assert [secret for secret in secrets_of(*links(person)) if secret in elsewhere] == []
        assert leaks(world, caplog, *addresses, *links(alice), *links(bob)) == set()


async def test_no_call_of_a_step_that_waits_for_a_login_passes_to_a_colleague(idle):
    async with personal_crm(idle) as crm:
        world, alice, bob = await idle.start(), idle.alice, idle.bob
        await connects(crm, alice)
        await connects(crm, bob)
        crm.scopes["whoami"] = "write"
        world.model.will(WHOAMI)
        await (thread := await alice.mentions("who am I?")).reply()
        await thread.answer()
        assert "This needs your own login" in await alice.asks("!approve", thread)
        world.model.will("For Bob.")
        assert await (await bob.mentions("hello", thread)).answer() == "For Bob."

        await alice.starts("!disconnect crm")
        world.model.will(Say(calls=[*CONNECT.calls, *call("fetch_url", url="https://wiki.example.org/?q=1").calls]))
        thread = await alice.mentions("both")
        assert "This needs your own login" in await thread.answer()
        world.model.will("For Bob.")
        assert await (await bob.mentions("hello", thread)).answer() == "For Bob."
        assert crm.ran == []


async def test_a_watch_has_no_login_even_after_its_owners_approval(idle):
    async with personal_crm(idle) as crm:
        world, alice = await idle.start(), idle.alice
        await connects(crm, alice)
        pager = {"subtype": "bot_message", "bot_id": "B9", "username": "Pager", "user": "UPAGER"}
        await alice.says("all is well", **pager)
        world.model.will(call("watch", source="Pager", note="look it up"), "Watching.")
        await alice.starts("watch Pager")
        world.model.will(WHOAMI, call("fetch_url", url="https://wiki.example.org/a?q=1"), WHOAMI, "Nobody's.")
        thread = await alice.says("the disk is full", **pager)
        await thread.reply()
        await thread.answer()
        assert await alice.asks("!deny", thread) == "Nobody's."
        assert [name for name in world.model.last.tools if "crm" in name] == []
        assert crm.ran == []


async def test_on_discord(offline, caplog):
    async with personal_crm(world := offline.world) as crm:
        give_each_their_own(crm)
        await world.start()
        thread, secrets = await started(offline), []
        people = {"alice": offline.alice, "bob": offline.bob}

        async def says(person, text, more=1):
            count = len(offline.replies(thread))
            await person.send(thread, text)
            return (await answers(offline, thread, count + more))[count]

        async def address_for(name):
            await says(people[name], "!connect crm")
            secrets.append(link := links_on_discord(offline, people[name])[-1])
            secrets.append(await crm.browse(link, name))
            return secrets[-1]

        public = await offline.alice.send(thread, address := await address_for("alice"))
        direct = offline.alice.user.dm_channel
        await until(lambda: VOID in offline.replies(direct))
        await offline.alice.send_dm(address)
        assert "gives you a new link" in (await answers(offline, direct, 3))[-1]
        await offline.alice.send_dm(await address_for("alice"))
        await until(lambda: "You are connected to crm." in offline.replies(direct))
        address = await address_for("bob")
        await shown(await offline.bob.user.slash("connect", server=address), "are connected")

        for name, person in people.items():
            world.model.will(WHOAMI, "Done.")
            assert "crm_whoami" in await says(person, f"{offline.bot} who am I?", 2)
            assert await says(person, "!approve") == "Done."
            assert whose(world.model.last) == {name}
        assert crm.ran == [("alice", "whoami"), ("bob", "whoami")]

        world.model.will(call("read_chat"), "Read.")
        await offline.bob.send(thread, f"{offline.bot} what is this?", reply_to=public)
        await until(lambda: "Read." in offline.replies(thread))
        world.model.will(call("read_chat"), "Read.")
        await offline.alice.send_dm("what did we say here?")
        await until(lambda: "Read." in offline.replies(direct))
        assert "To connect your account" in world.model.last.results[-1]
        await world.restart()
        await world.caught_up()
        assert [secret for secret in secrets_of(*secrets) if secret in str(offline.replies(thread))] == []
        assert leaks(world, caplog, *secrets) == set()
