"""The team's own tools, and approval."""

import asyncio
import json
import re
import sys
from datetime import UTC, datetime, timedelta

import discord as dpy
import pytest

from bot import settings
from bot.chat.errors import SetupError
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Say, call, read, tomorrow, write
from tests.fakes.serving import free_port, until
from tests.fakes.world import ROOT

SERVER = str(ROOT / "tests/fakes/mcp_server.py")
ON_THE_SDK = {"command": sys.executable, "args": [SERVER], "env": {"TEAM_NAME": "ours"}, "trusted": True}


def deploying(world):
    """A server whose one tool is `deploy`, which needs approval."""
    arguments = ["-I", str(ROOT / "tests/fakes/mcp_deploy.py")]
    return {"command": sys.executable, "args": arguments, "env": {"DEPLOY_LOG": str(world.folder / "deployed")}}


def configure(world, **more):
    servers = more or {"team": deploying(world)}
    (world.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    world.env["THREADPAD_MCP_CONFIG"] = str(world.folder / "mcp.json")
    world.expects_pings = True
    return world


def deployed(world):
    log = world.folder / "deployed"
    return log.read_text().split() if log.exists() else []


async def proposed(world, *steps, thread=None):
    world.model.will(*steps)
    thread = await world.alice.mentions("ship it", thread)
    question = await thread.reply()
    assert await thread.answer() == "<@UALICE> may I go ahead?"
    await world.settled()
    return thread, question


def press(person, thread, label, nth=-1):
    (button,) = [
        node
        for node in person.sees(thread, nth).nodes
        if node.get("type") == "button" and node["text"]["text"] == label
    ]
    return person.presses(
        {"type": "block_actions", "actions": [button], "channel": {"id": "C1"}, "message": thread.posts[nth]}
    )


async def test_stdio_tools_are_offloaded_get_no_secrets_and_survive_a_crash(idle):
    world = configure(idle, team=ON_THE_SDK)
    await world.spawn(OPENAI_API_KEY="sk-very-secret")
    world.model.will(call("environment"), call("team_ls"), call("crash"), call("lookup", size=5000))
    world.model.will(
        lambda request: read(re.search(r"saved in (\S+):", request.results[0])[1], offset=5000, limit=1), "Done."
    )
    thread = await world.alice.starts()
    environment, clash, crashed, preview, last = world.model.last.texts("tool")
    assert "TEAM_NAME" in environment
    assert not re.search("OPENAI|SLACK|DATABASE|secret", environment)
    assert "the server's ls" in clash
    assert "gave no answer" in crashed
    assert len(preview) < 3000 and preview.startswith("<material>")
    assert "ticket 4999 is open" in last
    assert "**team_ls**" in (await world.alice.asks("!search server's", thread)).replace("\\", "")


async def test_a_servers_error_reaches_the_model_and_spares_other_threads_calls(idle):
    world, flag = await configure(idle, team=ON_THE_SDK).start(), idle.folder / "flag"
    world.model.will(call("wait_for", file=str(flag)), call("refuse"), "Refused.", "Done.")
    slow = await world.alice.mentions("wait")
    await until(flag.with_suffix(".waiting").exists)
    await world.bob.starts()
    assert "read-only today" in world.model.last.results[0]
    flag.touch()
    assert await slow.answer() == "Done." and "it is there" in world.model.last.results[0]


async def test_an_http_server_works_and_one_that_is_down_is_reported(idle, caplog):
    port = free_port()
    server = await asyncio.create_subprocess_exec(sys.executable, SERVER, str(port), stderr=asyncio.subprocess.DEVNULL)
    try:
        idle.env["MCP_PORT"] = port

        async def listening():
            return (await idle.get("/", "MCP_PORT"))[0]

        await until(listening)
        del idle.env["MCP_PORT"]
        web = {"url": f"http://127.0.0.1:{port}/mcp", "trusted": True}
        down = {"gone": {"command": "no-such-program"}, "off": {"url": f"http://127.0.0.1:{free_port()}/mcp"}}
        world = await configure(idle, web=web, **down).start()
        world.model.will(call("lookup"), "Done.")
        thread = await world.alice.starts()
        assert "ticket 0 is open" in world.model.last.results[0] and "MCP server gone is down" in caplog.text
        assert "MCP server off is down" in await world.alice.asks("!status", thread)
        await world.stop()
    finally:
        server.kill()
        await server.wait()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "Invalid JSON"),
        ('{"mcpServers": {"a": {}}}', "a needs either"),
        ('{"mcpServers": {"a": {"url": "${NOPE}"}}}', "NOPE"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, words):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(SetupError, match=f"THREADPAD_MCP_CONFIG: .*{words}"):
        settings.parse({"THREADPAD_MCP_CONFIG": str(tmp_path / "mcp.json")}).agent()


async def test_approval_waits_over_a_restart_for_the_asker_and_runs_once(idle):
    world = await configure(idle).start(THREADPAD_MODEL_API="responses")
    both = Say("Shipping.", [("deploy", {"version": "1.2"}), *write("a.md", "x").calls, ("deploy", {"version": "1.3"})])
    thread, question = await proposed(world, both)
    assert world.slack.status["C1", thread.ts] == "suspended"
    assert question.startswith("Shipping.") and '`deploy` with:\n```json\n{\n  "version": "1.2"\n}' in question
    await world.restart()
    await press(world.bob, thread, "Approve")
    await until(lambda: world.slack.ephemerals)
    assert "Only the person who asked" in world.slack.ephemerals[0]["text"] and deployed(world) == []

    world.model.will("Shipped.")
    await asyncio.gather(press(world.alice, thread, "Approve"), press(world.alice, thread, "Approve"))
    assert await thread.answer() == "Shipped."
    await world.settled()
    assert sorted(deployed(world)) == ["1.2", "1.3"] and len(thread.replies) == 3
    assert "deployed 1.2" in world.model.last.texts("tool")[0] and world.sql("SELECT COUNT(*) FROM versions") == [(1,)]

    await proposed(world, call("deploy", version="2.0"), thread=thread)
    await press(world.alice, thread, "Approve", nth=1)  # the old button
    await until(lambda: len(world.slack.ephemerals) == 4)
    assert "Only the person" in await world.bob.asks("!approve", thread) and "2.0" not in deployed(world)
    assert "Waiting for `!approve`" in await world.alice.asks("!status", thread)
    await world.alice.asks("!approve", thread)
    assert deployed(world)[-1] == "2.0" and "Nothing is waiting" in await world.alice.asks("!approve", thread)


async def test_deny_and_any_other_message_refuse_the_call_and_subagents_never_get_it(idle):
    world = await configure(idle, team=deploying(idle), other=ON_THE_SDK).start()
    thread, _ = await proposed(world, call("deploy", version="1"))
    await world.alice.asks("!deny", thread)
    await proposed(world, call("deploy", version="2"), thread=thread)
    assert await world.alice.asks("wait, not yet", thread) == "You said: wait, not yet"
    assert ["did not approve" in text for text in world.model.last.texts("tool")] == [True, True]

    world.model.will(call("task", description="deploy 3"), call("deploy", version="3"), "Cannot.", "Done.")
    assert await world.alice.asks("delegate", thread) == "Done."
    assert "lookup" in world.model.requests[-2].tools and "deploy" not in world.model.requests[-2].tools
    assert deployed(world) == []


async def test_only_a_call_that_was_shown_runs_and_with_the_arguments_shown(idle):
    world = await configure(idle).start()
    share_b = [("share_file", {"file_path": "b.md"}), ("deploy", {"version": "1", "config": "-staging"})]
    drafts = Say(calls=[*write("a.md", "a").calls, *write("b.md", "b").calls])
    thread, _ = await proposed(world, drafts, call("share_file", file_path="a.md"), Say(calls=share_b))
    assert thread.uploads == [("a.md", b"a"), ("b.md", b"b")]
    assert "`!deny` refuses it" in await world.alice.asks("!stop", thread)

    world.alice.writes("!approve", thread)
    late = world.alice.last
    world.model.will(call("deploy", version="2"))
    assert '"version": "2"' in await world.alice.asks("!approve", thread)
    await thread.answer()
    await world.slack.announce("C1", late)
    assert "before I asked" in await thread.answer()
    assert deployed(world) == ["1-staging"] and len(thread.uploads) == 2


async def test_a_follow_up_says_that_a_waiting_call_has_lapsed(idle):
    world = await configure(idle).start()
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    thread, _ = await proposed(world, call("schedule", when=tomorrow, note="x"), call("deploy", version="1"))
    await world.stop()
    world.sql("UPDATE follow_ups SET due_at = 0")
    await world.start()
    assert "has lapsed" in await thread.reply() and deployed(world) == []


async def test_a_crash_in_an_approved_call_is_told_and_not_repeated(idle):
    world = configure(idle)
    await world.spawn()
    thread, _ = await proposed(world, call("deploy", version="1", hang=True))
    await world.alice.says("!approve", thread)
    await until(lambda: deployed(world))
    await world.kill()
    await world.spawn()
    assert "It may have run, and I did not repeat it" in await thread.answer()
    assert deployed(world) == ["1"] and "may or may not" in world.model.last.texts("tool")[0]


async def test_approval_on_discord_mentions_the_asker_alone(idle):
    async with FakeDiscord().running(configure(idle)) as discord:
        world = await idle.start()
        world.model.will(call("deploy", version="1"), "Shipped.")
        thread = await discord.thread_of(await discord.alice.send(discord.general, f"{discord.bot} ship it"))
        await until(lambda: f"{discord.alice.mention} may I go ahead?" in discord.replies(thread))
        pinging = [body["allowed_mentions"] for _, _, body in discord.requests if "users" in str(body)]
        assert [list(map(int, allowed["users"])) for allowed in pinging] == [[discord.alice.id]]
        await discord.alice.click(discord.posts(thread)[-1], label="Approve")
        await until(lambda: "Shipped." in discord.replies(thread))
        assert deployed(world) == ["1"]


async def test_where_discord_forbids_threads_approval_uploads_and_follow_ups_work_in_the_channel(idle):
    async with FakeDiscord().running(configure(idle)) as discord:
        world, no = await idle.start(), dpy.PermissionOverwrite(create_public_threads=False)
        denied = {discord.guild.default_role: no, discord.guild.me: no}
        channel = discord.guild.create_text_channel("locked", overwrites=denied)
        world.model.will(call("deploy", version="1"), write("a.md", "a"), call("share_file", file_path="a.md"))
        world.model.will(call("schedule", when=datetime.now(UTC).isoformat(), note="x"), "Shipped.", "Checked.")
        await discord.alice.send(channel, f"{discord.bot} ship it")
        await until(lambda: any("may I go ahead?" in reply for reply in discord.replies(channel)))
        await discord.alice.click(discord.posts(channel)[-1], label="Approve")
        await until(lambda: "Checked." in discord.replies(channel), what=lambda: discord.replies(channel))
        assert deployed(world) == ["1"] and discord.uploads(channel) == [("a.md", b"a")]


async def test_deny_on_a_call_that_a_follow_up_proposed_is_a_plain_denial(idle):
    world = await configure(idle).start()
    world.model.will(
        call("schedule", when=tomorrow(), note="Ship it"), "Set.", call("deploy", version="1"), "Not shipped."
    )
    thread = await world.alice.starts()
    await world.settled()
    world.sql("UPDATE follow_ups SET due_at = 0")
    await world.restart()
    await thread.reply()
    assert await thread.answer() == "<@UALICE> may I go ahead?"
    await world.settled()
    await press(world.alice, thread, "Deny")
    await thread.answer()
    await world.settled()
    assert thread.replies[3:] == ["Not shipped."] and deployed(world) == []


async def test_an_approved_calls_result_is_seen_though_a_batch_of_ageing_is_due(idle):
    world = await configure(idle, team={"command": sys.executable, "args": [SERVER]}).start()
    world.model.will(read("uploads/n.txt"), "Read.")
    thread = await world.alice.starts(files=[("n.txt", b"a line of some plain words here\n" * 800)])
    await proposed(world, read("uploads/n.txt", limit=400), call("lookup", size=500), thread=thread)
    assert "waits for approval" in await (await world.alice.says("!purge uploads/n.txt confirm", thread)).reply()
    await world.alice.asks("!approve", thread)
    first, *_, approved = world.model.last.texts("tool")
    assert "No longer shown" in first and len(approved) >= 500
