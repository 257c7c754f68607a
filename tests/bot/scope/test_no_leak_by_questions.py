"""Over random workspaces: a question reaches nobody outside its channel, and an answer lends no grants."""

import json
import random

import pytest

from tests.bot.scope.test_no_leak import SEEDS, TOOLS
from tests.bot.scope.workspace import Workspace
from tests.fakes.model import call
from tests.fakes.questions import DAYS, ask, clicks
from tests.fakes.slack import BOT


def ask_of(workspace, person, channel):
    return ask(workspace.slack.users[person.id]["profile"]["real_name"], question=f"Which zy{channel}?")


async def probe_the_strangers(world, workspace, channel, asker, answerer):
    """The model tries each of them first. Then each presses the button, there and from a channel of their own."""
    strangers = [person for person in workspace.people if person not in workspace.members(channel)]
    world.model.will(*(ask_of(workspace, person, channel) for person in [*strangers, answerer]))
    thread = await asker.mentions("plan it", channel=channel)
    await thread.reply()
    await thread.answer()
    await world.settled()
    assert [result[:5] for result in world.model.last.texts("tool")] == ["Error"] * len(strangers)
    assert [person for person in workspace.people if f"<@{person.id}>" in json.dumps(thread.posts)] == [answerer]
    requests, whispers = len(world.model.requests), len(world.slack.ephemerals)
    for person in strangers:
        theirs = [other for other, member in workspace.everywhere() if member is person]
        for claimed in [channel, *theirs[:1]]:
            buttons = person.sees(thread)
            buttons.origin["channel"] = {"id": claimed}
            await clicks(world, person, buttons, DAYS[0])
    await world.settled()
    assert len(world.model.requests) == requests
    elsewhere = [messages for other, messages in world.slack.messages.items() if other != channel]
    assert f"zy{channel}" not in json.dumps([elsewhere, world.slack.ephemerals[whispers:]])
    return thread


@pytest.mark.parametrize("seed", SEEDS[:1])
async def test_a_question_stays_in_its_channel_and_its_answer_lends_no_grants(idle, server, seed):
    idle.slack.rate, idle.expects_pings = 100, True
    workspace = Workspace(idle, random.Random(seed))
    alice, bob, _, gus = workspace.people
    server.configure(idle, team={"trusted": True}, listed={"trusted": True, "channels": workspace.channels})
    channels = workspace.chance.sample(workspace.channels[:6], 3)
    pairs = dict(zip(channels, [(alice, bob), (alice, gus), (gus, bob)], strict=True))
    for channel, pair in pairs.items():
        idle.slack.members[channel] = {BOT, *(person.id for person in pair)}
    await idle.start()
    for channel, (asker, answerer) in pairs.items():
        thread = await probe_the_strangers(idle, workspace, channel, asker, answerer)
        hers, his = (set().union(*workspace.grants(person, channel)) for person in (asker, answerer))
        server.calls.clear()
        idle.model.will(call(TOOLS["listed"]), "Done.")
        await clicks(idle, answerer, answerer.sees(thread), DAYS[1])
        assert await thread.answer() == "Done."
        assert {name for name, tool in TOOLS.items() if tool in idle.model.last.tools} == hers & his
        assert len(server.calls) == (gus not in (asker, answerer))
        await idle.settled()
