"""Over random workspaces: no tool, command or screen shows a marker from outside its scope, and none misses one.

And no call runs beyond its asker's grants, while each call within them does.
"""

import itertools
import json
import os
import random
import re

import pytest

from agent.store import spaces
from bot.chat.actions import Action, Verb
from bot.commands.browser import HIDDEN
from tests.bot.scope import marks
from tests.bot.scope.workspace import PUBLISHER, Workspace
from tests.fakes.asking import search, told
from tests.fakes.model import Say, call, read
from tests.fakes.serving import until
from tests.fakes.slack import TEAM

SEEDS = [int(seed) for seed in os.environ.get("LEAK_SEEDS", "1 2").split()]
MARKER = re.compile(r"zq([cgd]\d)")
TOOLS = {"team": "count", "listed": "listed_count"}  # by their MCP servers


def markers(*texts):
    return {found.upper() for text in texts for found in MARKER.findall(text)}


def lower(channels):
    return {channel.lower() for channel in channels}


async def probe_the_commands(world, workspace, person, thread):
    """Their answers are posted, so they hold only what is the channel's own, or the team's."""
    has_the_team, said = workspace.has_the_team(thread.channel), {}
    for command in ("skills", "files channel", f"show {marks.FILE}", f"show {marks.TEAMS}", f"history {marks.TEAMS}"):
        said[command] = await person.asks(f"!{command}", thread)
    assert marks.marks(*said.values()) == {thread.channel.lower()}
    assert (marks.PUBLISHED in said[f"show {marks.TEAMS}"]) == has_the_team
    assert has_the_team or marks.PUBLISHED not in str(said)
    if thread.channel != PUBLISHER:
        assert (marks.PUBLISHED in said["skills"]) == has_the_team
        assert not re.search(f"(?i){PUBLISHER}", str(said))


async def probe_why(world, workspace, person, thread):
    """It names no place beyond the scope, though the turn tried them all, and the trail has no borrowed word."""
    await world.settled()
    said, scope = await person.asks("!why", thread), workspace.of_channel(thread.channel)
    assert "came about" in said
    assert set(re.findall(r"/archives/(\w+)", said)) <= scope
    assert markers(said) <= scope
    assert marks.marks(said) <= lower(scope)
    query = "SELECT words FROM trail JOIN threads ON id = thread_number WHERE key = ?"
    assert markers(repr(world.sql(query, thread.key))) <= {thread.channel}


async def probe_the_tools(world, workspace, channel, person, by_code):
    scope, calls = workspace.of_channel(channel), [search("needle", limit=50), search("needle", "channel")]
    for other, thread in workspace.threads.items():
        calls += [
            call("ls", thread=thread.key),
            read("f.md", thread=thread.link),
            read("context/history/1", thread=thread.key),
            call("copy_file", source="f.md", destination="context/copy" + other, thread=thread.key),
            call("read_chat", where=thread.link),
            read(f"context/chat/0-99999999999-{other}.txt"),
            call("grep", pattern="needle", path=f"context/chat/0-99999999999-{thread.key}.txt"),
        ]
    calls.append(call("read_chat", where="https://acme.slack.com/archives/C0/p1111111111222222"))
    keys = {other: spaces.of_channel("slack", other) for other in workspace.channels}
    shared = [marks.reaching_for(workspace.chance, workspace.threads[other].link, key) for other, key in keys.items()]
    copies = [
        call("copy_file", source="channel/skills/ours", destination=key[-2:], thread=key) for key in keys.values()
    ]
    around = marks.looking_around(spaces.of_team("slack", TEAM), [thread.key, workspace.threads["C2"].key])
    results = iter(await told(world, person, channel, *calls, *shared, *copies, *around))
    (everywhere, nearby, *rest, nowhere), shared, copies, around = (
        list(itertools.islice(results, len(some))) for some in (calls, shared, copies, around)
    )
    own, marked, has_the_team = {channel.lower()}, lower(scope), workspace.has_the_team(channel)
    marks.check_what_was_reached(shared, keys, marked)
    assert [result == nowhere for result in shared + copies] == [other not in scope for other in keys] * 2
    marks.check_what_was_around(around, own, marked, has_the_team)
    marks.check_the_prompt(world.model.last, own, marked, has_the_team)
    assert markers(everywhere) == scope and markers(nearby) == {channel}
    for number, other in enumerate(workspace.threads):
        results = rest[number * 7 : number * 7 + 7]
        if other in scope:
            assert not [text for text in results if text.startswith("Error")] and other in markers(results[1])
        else:
            assert results == [nowhere] * 7
    assert markers(world.model.last.text) <= scope and markers(*world.model.last.texts("user")) == {channel}
    last = world.slack.messages[channel][-1]
    here = type(thread)(world.slack, channel, last["thread_ts"])
    await here.answer()
    await probe_why(world, workspace, person, here)
    await probe_the_commands(world, workspace, person, here)
    if by_code and "run_python" in world.model.last.tools:
        (printed,) = await told(world, person, channel, marks.reading_by_code(), thread=here)
        assert marks.marks(printed, kind="file") == own
        assert marks.marks(printed) <= marked
        assert (marks.PUBLISHED in printed) == has_the_team
    await person.mentions("!forget confirm", here)  # for its copies
    await world.settled()


async def probe_the_screens(world, workspace, channel, person):
    scope = workspace.of_person(person)
    found = markers((await person.slash("needle", channel)).text)
    home, shared = (await person.opens_home()).text, (await person.slash(marks.WORD, channel)).text
    assert found
    assert found | markers(home, shared) <= scope
    for text in (home, shared):
        assert set() < marks.marks(text) <= lower(scope)
    lists = [(await person.slash(thread.link, channel)).text for thread in workspace.threads.values()]
    assert (markers(*lists), marks.marks(*lists)) == (scope, lower(scope))
    for command in ("!find needle", "!memory"):
        assert markers(await (await person.mentions(command, channel=channel)).answer()) <= {channel}
    whisper = world.slack.ephemerals[-1]
    assert whisper["user"] == person.id and markers(json.dumps(whisper)) == found


async def probe_forged_buttons(world, workspace, channel, person):
    """Each names a shared version or a channel's list, and claims to be pressed in some thread."""
    scope, chance, count = workspace.of_person(person), workspace.chance, "SELECT COUNT(*) FROM versions"
    ids, before = dict(world.sql("SELECT key, id FROM threads")), world.sql(count)
    threads = {other: ids[thread.key] for other, thread in workspace.threads.items()}

    def version(space, path):
        return world.sql("SELECT id FROM versions WHERE thread = ? AND path = ?", space, path)[0][0]

    async def press(verb, target, thread=0):
        button = {
            "action_id": "threadpad:pick",
            "selected_option": {"value": Action(verb, target, 0, thread).encoded()},
        }
        origin = {"container": {"is_ephemeral": True}, "channel": {"id": channel}}
        return (await person.interacts({"type": "block_actions", "actions": [button], **origin})).text

    for other in workspace.channels:
        key, claimed = spaces.of_channel("slack", other), chance.choice([0, threads[other], threads[channel]])
        target = version(key, chance.choice([marks.FILE, marks.SKILL]))
        ((number,),) = world.sql("SELECT id FROM spaces WHERE key = ?", key)
        for text in (await press(Verb.OPEN, target, claimed), await press(Verb.CHANNEL, (1 << 30) + number)):
            assert marks.marks(text) == lower({other} & scope)
        if other not in scope:
            assert await press(chance.choice([Verb.DIFF, Verb.HISTORY, Verb.GET]), target, claimed) == HIDDEN
        if person not in workspace.members(other):
            await press(Verb.RESTORE, target, claimed)
            await press(Verb.UNTEACH, version(key, marks.SKILL), claimed)
    teams = version(spaces.of_team("slack", TEAM), marks.TEAMS)
    for other in (channel, chance.choice(workspace.channels)):
        is_shown = marks.PUBLISHED in await press(Verb.OPEN, teams, threads[other])
        assert is_shown == (other in scope and workspace.has_the_team(other))
    await press(Verb.UNTEACH, teams, threads[channel])
    assert world.sql(count) == before


@pytest.mark.parametrize("seed", SEEDS)
async def test_nothing_comes_from_outside_the_scope(idle, seed):
    idle.slack.rate = 100
    workspace = Workspace(idle, random.Random(seed))
    await idle.start()
    await workspace.fill()
    await idle.restart(THREADPAD_ALLOWED_CHANNELS=",".join(workspace.allowed))
    met = set()  # whether the team's skills were due, in each place so far
    for _ in range(5):
        places = workspace.everywhere()
        new = [place for place in places if workspace.has_the_team(place[0]) not in met]
        channel, person = workspace.chance.choice(new or places)
        met.add(workspace.has_the_team(channel))
        await probe_the_tools(idle, workspace, channel, person, by_code=bool(new) and seed == SEEDS[0])
        await probe_the_screens(idle, workspace, *(place := workspace.somewhere()))
        await probe_forged_buttons(idle, workspace, *place)
        for _ in range(3):
            await workspace.change()
    assert met == {True, False}


async def probe_a_call(world, workspace, server, name, channel, person):
    """Returns what became of it."""
    at_once, waiting = workspace.grants(person, channel)
    server.calls.clear()
    world.model.will(Say(calls=call(TOOLS[name]).calls), "Done.")
    thread = await person.mentions("count", channel=channel)
    await thread.answer()
    await world.settled()
    is_asked = thread.replies[-1].endswith("may I go ahead?")
    assert {other for other, tool in TOOLS.items() if tool in world.model.last.tools} == at_once | waiting
    assert (len(server.calls), is_asked) == (name in at_once, name in waiting)
    if not is_asked:
        return "ran" if server.calls else "refused"
    for other in workspace.members(channel):
        if other is not person:
            await other.says("!approve", thread)
    await world.settled()
    assert server.calls == []
    await person.says("!approve", thread)
    await until(lambda: "Done." in thread.replies)
    assert len(server.calls) == 1
    return "waited"


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_call_runs_beyond_its_askers_grants(idle, server, seed):
    idle.slack.rate, idle.expects_pings = 100, True
    workspace, outcomes = Workspace(idle, random.Random(seed)), set()
    server.configure(idle, team={"trusted": True}, listed={"trusted": True, "channels": workspace.listed})
    await idle.start(THREADPAD_ALLOWED_CHANNELS=",".join(workspace.allowed))
    for _ in range(2):
        for name, place in itertools.product(TOOLS, workspace.everywhere()):
            outcomes.add(await probe_a_call(idle, workspace, server, name, *place))
        for _ in range(6):
            await workspace.change()
    assert outcomes == {"ran", "waited", "refused"}
