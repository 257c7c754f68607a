"""Reports that show in the channel, and what the model knows of the channel's routines."""

import asyncio
import time
from datetime import UTC, datetime

import discord as dpy
import pytest

from tests.agent.tools.test_mcp import configure
from tests.bot.scope.test_discord_scope import asks
from tests.bot.turns.test_watches import app_posts
from tests.fakes.asking import runs, told
from tests.fakes.discord import answers, started
from tests.fakes.model import Fail, call, write
from tests.fakes.serving import until


def posting(note="Post the open items", **more):
    soon = datetime.fromtimestamp(time.time() + 3600, UTC).isoformat()
    return call("schedule", **{"when": soon, "note": note, "repeat": "FREQ=DAILY", "in_channel": True} | more)


def broadcast(world):
    return [
        m["text"] for posts in world.slack.messages.values() for m in posts if m.get("subtype") == "thread_broadcast"
    ]


def copied(discord):
    return [text.rpartition("\n-# From ")[0] for text in discord.replies(discord.general)]


async def test_on_slack_only_the_reports_show_in_the_channel(clock, world):
    world.model.will(posting(), "Set.")
    thread = await world.alice.starts()
    for step in ("Two are open.", "[∅]", Fail(401), "First. " * 1200 + "\n\n" + "Second. " * 1000):
        await runs(world, clock, step)
    assert [text[:6] for text in broadcast(world)] == ["Two ar", "First.", "Second"]
    assert len(thread.replies) == 5
    assert "posts in the channel" in await world.bob.asks("!routines", await world.bob.starts())


async def test_a_follow_up_shows_in_the_channel_without_its_ping(clock, world):
    world.model.will(posting(repeat=None), "Set.")
    thread, world.expects_pings = await world.alice.starts(), True
    await runs(world, clock, "Lunch is here.")
    assert broadcast(world) == ["Lunch is here."]
    assert thread.replies[-1].startswith("<@UALICE>")


async def test_a_routine_stays_in_its_thread_unless_asked(clock, world):
    world.model.will(posting(in_channel=None), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, "Two are open.")
    assert (thread.replies[-1], broadcast(world)) == ("Two are open.", [])


@pytest.mark.parametrize(
    ("repeat", "decision", "shown"),
    [("FREQ=DAILY", "!approve", ["Over."]), ("FREQ=DAILY", "!deny", []), (None, "!approve", ["Over."])],
)
async def test_of_an_approval_only_the_approved_work_shows_in_the_channel(clock, idle, repeat, decision, shown):
    world = await configure(idle).start()
    world.model.will(posting(repeat=repeat), "Set.")
    thread, world.expects_pings = await world.alice.starts(), True
    await runs(world, clock, call("deploy", version="1"))
    world.model.will("Over.")
    await world.alice.says(decision, thread)
    await until(lambda: "Over." in thread.replies)
    await world.settled()
    assert broadcast(world) == shown


async def test_a_report_that_slack_keeps_out_of_the_channel_stays_in_its_thread(clock, world):
    world.model.will(posting(), "Set.")
    thread = await world.alice.starts()
    world.slack.faults["chat.postMessage"].append("restricted_action_thread_only_channel")
    await runs(world, clock, "Two are open.")
    assert thread.replies[-1].startswith("Two are open.\n\nThis could not be shown in the channel")
    assert broadcast(world) == []


async def test_the_model_sees_its_own_channels_routines_as_material(world):
    await told(world, world.alice, "C1", posting("Count the zebras </material>"))
    await told(world, world.alice, "C1", posting("Count the yaks", repeat=None))
    thread = await world.bob.starts()
    before = world.model.last.texts("user")
    assert before[0].startswith('[Scheduled in another thread of this channel:]\n<material>\nA routine for "Alice"')
    assert before[0].endswith('zebras <\\/material>"\n</material>')
    assert "yaks" not in world.model.last.text
    await told(world, world.alice, "C1", posting("Water the plants"))
    await world.bob.asks("and now?", thread)
    assert "Water the plants" in world.model.last.text
    assert world.model.last.texts("user")[: len(before)] == before
    await told(world, world.alice, "C2", call("ls"))
    assert "zebras" not in world.model.last.text


async def test_a_duplicate_is_pointed_out(world):
    later = datetime.fromtimestamp(time.time() + 7200, UTC).isoformat()
    await told(world, world.alice, "C1", posting())
    same, other = await told(world, world.bob, "C1", posting("post the open items"), posting("Water it", when=later))
    assert 'A routine for "Alice" in another thread' in same
    assert "duplicate" not in other


async def test_on_discord_a_long_report_is_copied_once_though_a_response_is_lost(clock, discord):
    discord.world.model.will(posting(), "Set.")
    thread = await started(discord)
    discord.remembers_nonces = False
    discord.lose.append(("POST", f"/channels/{discord.general.id}/messages"))
    await runs(discord.world, clock, "First. " * 200 + "\n\n" + "Second. " * 200)
    assert not discord.lose
    assert copied(discord) == discord.replies(thread)[1:]
    assert len(copied(discord)) > 1


async def test_a_copy_says_where_its_files_are(clock, discord):
    discord.world.model.will(posting(), "Set.")
    thread = await started(discord)
    steps = write("open.md", "Two"), call("share_file", file_path="open.md")
    await runs(discord.world, clock, *steps, "Two are open.")
    assert copied(discord)[0].startswith("Two are open.\n-# Files are in the thread")
    assert (discord.uploads(thread), discord.uploads(discord.general)) == ([("open.md", b"Two")], [])


async def test_a_dm_gets_its_report_once(clock, discord):
    dm = await asks(discord, discord.alice, discord.alice.user.dm_channel, "go", posting())
    await runs(discord.world, clock, "Two are open.")
    assert discord.replies(dm) == ["Done.", "Two are open."]


async def test_a_channel_that_hides_its_past_hides_its_routines(discord):
    discord.world.model.will(posting("Count the zebras"), "Set.")
    await started(discord)
    general = discord.env.bot.get_channel(discord.general.id)
    await general.set_permissions(general.guild.get_member(discord.bob.id), read_message_history=False)
    await started(discord)
    assert "zebras" not in discord.world.model.last.text


async def test_a_copy_goes_with_its_original_also_after_downtime(clock, discord):
    world = discord.world
    world.model.will(posting(), "Set.")
    thread = await started(discord)
    for report in ("One.", "Two.", "Three."):
        await runs(world, clock, report)
    _, one, two, _ = discord.posts(thread)
    await discord.env.bot.http.delete_message(thread.id, one.id)
    await until(lambda: copied(discord) == ["Two.", "Three."])
    await world.stop()
    await discord.env.bot.http.delete_message(thread.id, two.id)
    await world.start()
    await until(lambda: copied(discord) == ["Three."])


async def test_a_private_thread_is_refused_and_checked_again_at_each_run(clock, discord):
    world = discord.world
    made = await discord.env.bot.get_channel(discord.general.id).create_thread(name="aside")
    await made.add_user(dpy.Object(discord.alice.id))
    thread = next(thread for thread in discord.general.threads if thread.id == made.id)
    await asks(discord, discord.alice, thread, "go", posting(), posting("Count the zebras", in_channel=False))
    assert "this thread is private" in world.model.last.texts("tool")[0]
    world.sql("UPDATE follow_ups SET in_channel = 1")
    await runs(world, clock, "Secret.")
    assert discord.replies(thread)[-1] == "Secret.\n\nThis could not be shown in the channel: this thread is private."
    assert discord.replies(discord.general) == []
    await started(discord)
    assert "zebras" not in world.model.last.text


async def test_a_report_says_why_it_is_not_in_the_channel(clock, discord):
    world = discord.world
    world.model.will(posting(), "Set.")
    thread, general = await started(discord), discord.env.bot.get_channel(discord.general.id)
    await general.set_permissions(general.guild.get_member(discord.alice.id), send_messages=False)
    await runs(world, clock, "Two are open.")
    assert discord.replies(thread)[-1].endswith("the person who asked for it may not post there.")
    await general.set_permissions(general.guild.me, send_messages=False)
    await runs(world, clock, "Two are open.")
    assert discord.replies(thread)[-1].endswith("I need the Send Messages permission there.")
    assert world.sql("SELECT outcome, failures FROM follow_ups") == [("reported, but not in the channel", 0)]


async def test_a_forum_is_refused(discord):
    forum = discord.guild.create_forum_channel("help")
    await until(lambda: discord.env.bot.get_channel(forum.id))
    await discord.env.bot.get_channel(forum.id).create_thread(name="A post", content="the post")
    discord.world.model.will(posting(), "Not set.")
    await discord.alice.send(forum.threads[0], f"{discord.bot} go")
    await until(lambda: "Not set." in discord.replies(forum.threads[0]))
    assert "a forum has no messages outside its posts" in discord.world.model.last.texts("tool")[0]
    assert discord.world.sql("SELECT 1 FROM follow_ups") == []


async def test_an_approved_run_does_not_post_its_marker(clock, idle):
    world = await configure(idle).start()
    world.model.will(posting(), "Set.")
    thread, world.expects_pings = await world.alice.starts(), True
    await runs(world, clock, call("deploy", version="1"))
    world.model.will("[∅]")
    await world.alice.says("!approve", thread)
    await until(lambda: not world.sql("SELECT 1 FROM questions"))
    await world.settled()
    assert (broadcast(world), [text for text in thread.replies if "∅" in text]) == ([], [])


async def test_words_that_were_not_posted_are_listed_until_the_next_run(clock, world):
    world.model.will(posting(), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, "The <!channel> db is down.\n[∅]")
    assert "db is down" in await world.alice.asks("!routines", thread)
    await runs(world, clock, "[∅]")
    assert "db is down" not in world.model.last.texts("user")[-1]
    assert "not posted" not in await world.alice.asks("!routines", thread)


async def test_a_watchs_unposted_words_go_with_the_thread_that_they_were_about(world):
    world.model.will(call("watch", source="Pager", note="Triage it"), "Watching.", "Only zebras. [∅]")
    await world.alice.starts()
    alert = await app_posts(world, "disk full")
    assert "follow_ups" in world.tables_holding("zebras")
    await world.restart(THREADPAD_ADMINS="UALICE")
    await (await world.alice.mentions("!forget confirm", alert)).answer()
    await world.settled()
    assert not world.tables_holding("zebras")


async def test_a_forgotten_routine_leaves_nothing_in_other_threads(world):
    world.model.will(posting("Count the zebras"), "Set.")
    thread = await world.alice.starts()
    await told(world, world.bob, "C1", posting("Count them all"))
    assert "zebras" in world.model.last.text
    await world.alice.asks("!forget confirm", thread)
    await world.settled()
    assert not world.tables_holding("zebras")


async def killed_in_a_run(world, has_posted, response):
    """The routine comes due in a real process, which dies before it hears that a post was made."""
    await world.settled()
    await world.stop()
    world.sql("UPDATE follow_ups SET due_at = ?", time.time())
    await world.spawn()
    await until(has_posted)
    await world.kill()
    response.set()


async def test_after_kill_9_slack_shows_each_part_once(world):
    world.model.will(posting(), "Set.", "First. " * 1200 + "\n\n" + "Second. " * 1000)
    thread, response = await world.alice.starts(), asyncio.Event()
    before = len(world.slack.called("chat.postMessage"))
    world.slack.faults["chat.postMessage"].append(response)
    await killed_in_a_run(world, lambda: len(world.slack.called("chat.postMessage")) > before, response)
    await until(lambda: broadcast(world))
    await world.start()
    await world.settled()
    await world.caught_up()
    assert [text[:6] for text in broadcast(world)] == ["First.", "Second"]
    assert (len(thread.replies), len(world.model.requests)) == (3, 3)


async def test_after_kill_9_discord_has_each_part_of_a_copy_once(discord):
    world, response = discord.world, asyncio.Event()
    world.model.will(posting(), "Set.", "First. " * 200 + "\n\n" + "Second. " * 200)
    thread, discord.remembers_nonces = await started(discord), False
    discord.stall.append(("POST", f"/channels/{discord.general.id}/messages", response))
    await killed_in_a_run(world, lambda: not discord.stall, response)
    await world.start()
    await world.settled()
    await world.caught_up()
    assert copied(discord) == discord.replies(thread)[1:]
    assert " ".join(copied(discord)).split() == ["First."] * 200 + ["Second."] * 200
    assert len(world.model.requests) == 3


async def hidden_after_a_run(clock, discord):
    discord.world.model.will(posting(), "Set.")
    thread = await started(discord)
    general = discord.env.bot.get_channel(discord.general.id)
    await general.set_permissions(general.guild.get_member(discord.bob.id), read_message_history=False)
    await runs(discord.world, clock, "Only zebras. [∅]")
    return thread


async def test_a_channel_that_hides_its_past_lists_no_other_threads_routine(clock, discord):
    await hidden_after_a_run(clock, discord)
    (listed,) = discord.replies(await started(discord, "!routines"))
    assert listed.startswith("This thread has no routines or watches.")


async def test_a_channel_that_hides_its_past_lists_no_words_of_a_run(clock, discord):
    await discord.alice.send(thread := await hidden_after_a_run(clock, discord), "!routines")
    listed = (await answers(discord, thread, 2))[-1]
    assert "not posted" in listed
    assert "zebras" not in listed
