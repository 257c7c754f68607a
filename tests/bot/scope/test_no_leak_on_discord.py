"""Over random Discord servers: nothing is read outside the scope or run beyond the grants, and all else works."""

import itertools
import random
import re

import discord as dpy
import pytest

from agent.store import spaces
from bot.adapters.discord.views import ACTION
from bot.chat.actions import Action, Verb
from tests.bot.scope import marks
from tests.bot.scope.test_discord_scope import BLIND, NO_HISTORY, SEES, asks, markers
from tests.bot.scope.test_no_leak import SEEDS, TOOLS
from tests.fakes.asking import search
from tests.fakes.discord import answers, shown
from tests.fakes.model import Say, call, read, write
from tests.fakes.serving import until

PUBLISHER = "c3"  # a private channel of the first server
RULES = {"none": None, "sees": SEES, "blind": BLIND, "no history": NO_HISTORY}


class Servers:
    """What is true, worked out from the tables in docs/memory.md and docs/long-work.md alone."""

    def __init__(self, fake, chance):
        self.fake, self.chance, env = fake, chance, fake.env
        branch = env.create_guild("Branch")  # the owner is in it
        admins = fake.guild.create_role("Admins", permissions=dpy.Permissions(manage_guild=True))
        self.admin = fake.guild.add_member(env.create_user("Carol"), roles=[admins])
        staff = {
            fake.guild: [fake.alice, fake.bob, self.admin],
            branch: [branch.add_member(fake.alice.user), branch.add_member(env.create_user("Dan"))],
        }
        self.guilds, self.staff, self.is_open, self.rules, self.channels, self.threads = {}, {}, {}, {}, {}, {}
        for number, guild in enumerate([fake.guild] * 4 + [branch] * 2):
            name = f"c{number}"
            self.guilds[name], self.staff[name], self.is_open[name] = guild, staff[guild], number % 4 != 3
            self.rules[name] = {} if self.is_open[name] else {chance.choice(staff[guild]).id: "sees"}
            self.rules[name] |= {self.admin.id: "sees"} if name == PUBLISHER else {}
            let_in = {person: SEES for person in staff[guild] if person.id in self.rules[name]}
            hidden = {guild.default_role: BLIND, env.bot.user: SEES, **let_in}
            self.channels[name] = guild.create_text_channel(name, overwrites={} if self.is_open[name] else hidden)
        self.listed = chance.sample(sorted(self.channels), 3)

    def _rule(self, person, name):
        return self.rules[name].get(person.id, "none")

    def viewers(self, name):
        shut_out = ("blind",) if self.is_open[name] else ("blind", "none")
        return [person for person in self.staff[name] if self._rule(person, name) not in shut_out]

    def readers(self, name):
        return [person for person in self.viewers(name) if self._rule(person, name) != "no history"]

    def of_person(self, person):
        return {name for name in self.channels if person.id in [reader.id for reader in self.readers(name)]}

    def of_channel(self, here):
        nearby = [name for name in self.channels if self.guilds[name] is self.guilds[here]]
        public = {name for name in nearby if self.is_open[name] and self.readers(name) == self.staff[name]}
        return public | ({here} if self.readers(here) == self.viewers(here) else set())

    async def fill(self):
        for name, channel in self.channels.items():
            steps = f"needle zq{name}", marks.together(write("f.md", f"needle zq{name}"), marks.marking(name))
            self.threads[name] = await asks(self.fake, self.viewers(name)[0], channel, *steps)
        thread = await asks(self.fake, self.admin, self.threads[PUBLISHER], "go", marks.for_the_team())
        await shown(await self.admin.slash(thread, "skills", mode="publish", name="all"), "Published")
        await asks(self.fake, self.admin, thread, "go", *marks.a_later_edit(PUBLISHER))

    def key(self, name):
        return spaces.of_channel("discord", str(self.channels[name].id))

    def has_the_team(self, person, name=None):
        """In that channel, or in their DM."""
        is_staff = person.id in [member.id for member in self.staff[PUBLISHER]]
        return self.guilds[name] is self.fake.guild if name else is_staff

    async def change(self):
        name = self.chance.choice(sorted(self.channels))
        person, rule = self.chance.choice(self.staff[name]), self.chance.choice(list(RULES))
        self.rules[name][person.id] = rule
        channel = self.fake.env.bot.get_channel(self.channels[name].id)
        await channel.set_permissions(channel.guild.get_member(person.id), overwrite=RULES[rule])

    def somewhere(self):
        name = self.chance.choice([name for name in self.channels if self.viewers(name)])
        return name, self.chance.choice(self.viewers(name))


async def probe(fake, servers, mcp, person, name, offered):
    """In the channel of that name, or in their DM."""
    channel = servers.channels[name] if name else person.user.dm_channel
    scope = servers.of_channel(name) if name else servers.of_person(person)
    own, has_the_team = {name} & scope, servers.has_the_team(person, name)
    calls, shared, links = search("needle", limit=50).calls, [], []
    for other, thread in servers.threads.items():
        links.append(link := f"https://discord.com/channels/{servers.guilds[other].id}/{thread.id}")
        shared.append(marks.reaching_for(servers.chance, link, servers.key(other)))
        calls += read("f.md", thread=link).calls + call("read_chat", where=link).calls
    calls += [made for tool in TOOLS.values() for made in call(tool).calls]
    mcp.calls.clear()
    around = marks.looking_around(spaces.of_team("discord", str(fake.guild.id)), links[:1])
    thread = await asks(fake, person, channel, "go", marks.together(*shared, *around, Say(calls=calls)))
    results = iter(fake.world.model.last.texts("tool")[-len(shared + around + calls) :])
    marks.check_what_was_reached(list(itertools.islice(results, len(shared))), servers.channels, scope)
    marks.check_what_was_around(list(itertools.islice(results, len(around))), own, scope, has_the_team)
    marks.check_the_prompt(fake.world.model.last, own, scope, has_the_team)
    if name:
        listed = (await shown(await person.slash(thread, "skills"))).content
        assert marks.marks(listed) == own
        assert name == PUBLISHER or (marks.PUBLISHED in listed) == has_the_team
    hits, *rest = fake.world.model.last.texts("tool")[-len(calls) : -len(TOOLS)]
    assert markers(hits) == scope
    assert markers("\n".join(rest[0::2])) == scope
    assert markers("\n".join(rest[1::2])) == scope
    assert {name for name, tool in TOOLS.items() if tool in fake.world.model.last.tools} == offered
    assert len(mcp.calls) == len(offered)
    return thread


async def probe_why(fake, servers, person, name, thread):
    """By the scope as it is now, which may have shrunk since the answer."""
    if person.id not in [reader.id for reader in servers.readers(name)]:
        return
    before, scope = len(fake.replies(thread)), servers.of_channel(name) | {name}
    await person.send(thread, "!why")
    await until(lambda: "may also draw on" in "".join(fake.replies(thread)[before:]))
    said = "".join(fake.replies(thread)[before:])
    assert set(re.findall(r"#(c\d)", said)) <= scope
    assert {other for other, its in servers.threads.items() if str(its.id) in said} <= scope
    assert markers(said) | marks.marks(said) <= scope


async def probe_forged_buttons(fake, servers, person, here):
    """They are put on a message behind the bot's back."""
    view, query = dpy.ui.View(), "SELECT id FROM versions WHERE thread = ? AND path = ?"
    for name in servers.channels:
        ((version,),) = fake.world.sql(query, servers.key(name), servers.chance.choice([marks.FILE, marks.SKILL]))
        view.add_item(dpy.ui.Button(label=name, custom_id=ACTION + Action(Verb.OPEN, version).encoded()))
    view.stop()  # so that only the real bot answers
    message = await fake.env.bot.get_channel(servers.channels[here].id).send("Forged", view=view)
    scope = servers.of_person(person)
    for name in servers.channels:
        assert marks.marks((await shown(await person.click(message, label=name))).content) == {name} & scope


async def probe_a_stranger(fake):
    """She has added the bot to a server of her own."""
    lair = fake.env.create_guild("Lair")
    mallory, asked = lair.add_member(fake.env.create_user("Mallory")), len(fake.world.model.requests)
    await mallory.send(lair.create_text_channel("hall"), f"{fake.bot} count")
    await mallory.send_dm("count")
    await answers(fake, mallory.user.dm_channel, 1)
    assert len(fake.world.model.requests) == asked


@pytest.mark.parametrize("seed", SEEDS)
async def test_nothing_is_read_outside_the_scope_or_run_beyond_the_grants(offline, server, seed):
    servers = Servers(offline, random.Random(seed))
    listed = [str(servers.channels[name].id) for name in servers.listed]
    server.configure(offline.world, team={"trusted": True}, listed={"trusted": True, "channels": listed})
    await offline.world.start()
    await servers.fill()
    for _ in range(5):
        name, person = servers.somewhere()
        channel, offered = servers.channels[name], {"team", "listed"} if name in servers.listed else {"team"}
        thread = await probe(offline, servers, server, person, name, offered)
        await probe(offline, servers, server, person, None, {"team"})
        found = await shown(await person.slash(channel, "find", words="needle"))
        assert markers(found.content) <= servers.of_person(person)
        found = await shown(await person.slash(channel, "find", words=marks.WORD))
        nearby = {other for other in servers.of_person(person) if servers.guilds[other] is servers.guilds[name]}
        assert bool(marks.marks(found.content)) == bool(nearby)
        assert marks.marks(found.content) <= nearby
        await probe_forged_buttons(offline, servers, person, name)
        for _ in range(3):
            await servers.change()
        await probe_why(offline, servers, person, name, thread)
    await probe_a_stranger(offline)
