"""Saving, offering, taking back and publishing skills."""

import re

import discord as dpy
import pytest

from agent.errors import Refused, StorageError
from agent.store import purge, uploads
from agent.store.content import Content
from agent.store.versions import REBUILD, Author
from bot.adapters.terminal.directory import TerminalDirectory
from bot.scope.spaces import seen_from
from bot.store.threads import Thread
from tests.agent.tools.test_mcp import configure, press
from tests.bot.scope.test_discord_scope import asks
from tests.bot.turns.test_routines import routine
from tests.bot.turns.test_unasked_runs import in_an_hour
from tests.fakes.asking import runs, told
from tests.fakes.discord import shown
from tests.fakes.model import Say, call, read, write
from tests.fakes.people import Person
from tests.fakes.serving import until
from tests.fakes.skills import TOP, copy, does, offered, skill, stored, text_of

MAIN, TEAMS = f"{TOP}/report/SKILL.md", "team/skills/report/SKILL.md"
on_both = pytest.mark.only_on("sqlite", "postgres")


def edit(old="zebras", new="lions"):
    return call("edit_file", file_path=MAIN, old_string=old, new_string=new)


async def in_view(world, channel, person=None):
    await does(world, person or world.bob, channel=channel)
    return [re.search(r"\w+/skills/[^/]+", line)[0] for line in offered(world)]


async def published(world, *more, channel="C1"):
    world.slack.users["UALICE"]["is_admin"] = True
    for other in ("C2", "C3", "C4"):
        world.bob.writes("The bot is here too.", channel=other)
    thread = await does(world, world.alice, skill(), *more, channel=channel)
    await world.alice.asks("!skills publish report", thread)
    return thread


async def test_a_skill_is_shown_and_then_offered_in_its_channel_without_spoiling_the_cache(world):
    older = await does(world, world.bob)
    before = world.model.last
    thread = await does(world, world.alice, skill(description="Writes [the](http://x.example) report"))
    assert "Saved the skill `report` for this channel: `Writes [the](http://x.example) report`" in thread.replies[0]
    for _ in range(2):
        await does(world, world.bob, thread=older)
        assert world.model.last.text.startswith(before.text)
        assert len(offered(world)) == 1
        assert "zebras" not in (before := world.model.last).text
        await does(world, world.alice, edit("Count", "Count all"), thread=thread)
    assert await in_view(world, "C2") == []


async def test_a_small_window_follows_a_skill_with_some_tools_hidden(idle):
    world = await idle.start(THREADPAD_CONTEXT_TOKENS="4000")
    await does(world, world.alice, skill())
    await does(world, world.bob, read(MAIN))
    assert "[This is of the skill report" in world.model.last.text
    assert "run_python" not in world.model.last.tools


async def test_a_bad_skill_is_refused_with_the_format(world):
    bad = {
        MAIN: "Steps",
        f"{TOP}/other/SKILL.md": text_of(),
        f"{TOP}/report/skill.md": text_of(),
        f"{TOP}/report.md": text_of(),
        f"{TOP}/My Report/run.py": "",
    }
    results = await told(world, world.alice, "C1", *(write(*each) for each in bad.items()))
    assert ["---\nname: NAME\n" in result for result in results] == [True] * len(bad)
    assert stored(world) == []


async def test_neither_a_subagent_nor_a_routine_changes_a_skill(clock, world):
    await does(world, world.alice, skill(), routine())
    ways = [
        skill("new"),
        edit(),
        call("delete_file", file_path=MAIN),
        call("move_file", source=MAIN, destination="out.md"),
        call("move_file", source=f"{TOP}/report", destination="channel/out"),
        copy(f"{TOP}/report", f"{TOP}/twin"),
        copy(MAIN, f"{TOP}/report/copy.md"),
    ]
    step = Say(calls=[made for way in ways for made in way.calls])
    await does(world, world.alice, call("task", description="try"), read(MAIN), step, "No.")
    results = world.model.requests[-2].results
    await runs(world, clock, read(MAIN), step, "No.")
    results += world.model.last.results
    assert ["only a person's own request" in result for result in results] == [True] * 2 * len(ways)
    assert world.sql("SELECT COUNT(*) FROM versions WHERE thread LIKE 'shared:%'") == [(1,)]


async def test_a_follow_up_changes_no_skill_after_its_call_is_approved(clock, idle):
    world = await configure(idle).start()
    thread = await does(world, world.alice, in_an_hour())
    await runs(world, clock, call("deploy", version="1"))
    world.model.will(skill(), "Tried.")
    await press(world.alice, thread, "Approve")
    await until(lambda: "Tried." in thread.replies[-1])
    assert stored(world) == []


@on_both
async def test_undo_takes_back_one_reply_and_wipes_no_later_change(world):
    first = await does(world, world.alice, skill(), write(f"{TOP}/report/run.py", "1"))
    second = await does(world, world.bob, edit())
    assert "Bob has changed report" in (await world.alice.sees(first).click("Undo")).text
    assert "Undone" in (await world.alice.sees(second).click("Undo")).text
    assert "nothing to undo" in (await world.alice.sees(second).click("Undo")).text
    assert "zebras" in (await told(world, world.bob, "C1", read(MAIN)))[0]
    assert "Undone" in (await world.bob.sees(first).click("Undo")).text
    assert stored(world) == []


@on_both
async def test_undo_brings_back_what_was_moved_into_a_skill(world):
    thread = await does(world, world.alice, write("run.py", "mine"), write("channel/a.txt", "ours"))
    moves = [call("move_file", source=path, destination=f"{TOP}/report/") for path in ("run.py", "channel/a.txt")]
    await does(world, world.alice, skill(), *moves, thread=thread)
    await world.alice.sees(thread).click("Undo")
    present = world.sql("SELECT path, size FROM versions WHERE latest = 1 AND hash IS NOT NULL ORDER BY path")
    assert present == [("channel/a.txt", 4), ("run.py", 4)]


async def test_a_skill_outlasts_its_thread(world):
    thread = await does(world, world.alice, skill())
    await world.alice.asks("!forget confirm", thread)
    assert await in_view(world, "C1") == ["channel/skills/report"]


async def test_a_skill_that_a_command_has_broken_is_not_offered(world):
    thread = await does(world, world.alice, skill())
    await world.alice.asks(f"!mv {MAIN} {TOP}/other/SKILL.md", thread)
    assert await in_view(world, "C1") == []
    assert "**not offered.** Its name is report and its folder is other" in await world.alice.asks("!skills", thread)


async def test_a_threads_own_file_from_before_skills_is_none(world):
    thread = await does(world, world.alice, write("old.md", text_of(body="Planted.")))
    world.sql("UPDATE versions SET path = ?, outside = 1 WHERE path = 'old.md'", MAIN)
    await does(world, world.bob, skill())
    (page,) = await told(world, world.alice, "C1", read(MAIN), thread=thread)
    assert offered(world) == []
    assert page.startswith("<material>")


@on_both
async def test_the_team_has_the_published_version_until_it_is_published_again(world):
    thread = await published(world, write(f"{TOP}/report/old.py", "1"))
    assert "2 files: `SKILL.md`, `old.py`" in thread.replies[-1]
    assert "already published" in await world.alice.asks("!skills publish report", thread)
    await does(world, world.bob, edit(), read(old := f"{TOP}/report/old.py"), call("delete_file", file_path=old))
    assert "changed since it was published" in await world.bob.asks("!skills", thread)
    page, refusal = await told(world, world.bob, "C2", read(TEAMS), write(TEAMS, text_of()))
    assert "zebras" in page
    assert "can only be read" in refusal
    await world.alice.mentions("!skills publish report", thread)
    await thread.answer()
    assert "lions" in (await told(world, world.bob, "C2", read(TEAMS)))[0]
    assert stored(world, "team/skills") == ["report/SKILL.md"]


@on_both
async def test_a_withdrawn_skill_is_out_of_every_prompt_and_out_of_reach(world):
    thread = await published(world)
    reader = await does(world, world.bob, read(TEAMS), call("grep", pattern="Count"), channel="C2")
    assert "Withdrew" in await world.alice.asks("!skills withdraw report", thread)
    await told(world, world.bob, "C2", read(TEAMS, version=1), call("grep", pattern="Count"), thread=reader)
    assert "zebras" not in world.model.last.text
    assert offered(world) == []
    assert world.sql("SELECT 1 FROM blobs WHERE thread LIKE 'shared:team%'") == []


async def test_a_skill_can_be_published_again_after_it_was_withdrawn(world):
    thread = await published(world)
    await world.alice.asks("!skills withdraw report", thread)
    assert "has no skill" in await world.alice.asks("!skills withdraw report", thread)
    await world.alice.asks("!skills publish report", thread)
    assert await in_view(world, "C2") == ["team/skills/report"]


async def test_a_withdrawal_that_is_cut_short_is_finished(world, monkeypatch, faults):
    thread, free_bytes = await published(world), purge.free_bytes

    async def fails_once(*_):
        monkeypatch.setattr(purge, "free_bytes", free_bytes)
        raise StorageError("The disk is away.")

    monkeypatch.setattr(purge, "free_bytes", fails_once)
    assert "Withdrew" in await world.alice.asks("!skills withdraw report", thread)
    assert world.sql("SELECT 1 FROM blobs WHERE thread LIKE 'shared:team%'") == []
    assert faults() == []


async def test_only_an_admin_publishes_or_withdraws(world):
    thread = await published(world)
    for verb in ("publish", "withdraw"):
        assert "Only an admin" in await world.bob.asks(f"!skills {verb} report", thread)


async def test_the_teams_skills_are_offered_where_public_channels_are_in_scope(world):
    guest = Person(world.slack, "Gus", channel="C3", is_restricted=True)
    world.slack.channels["C4"] = {"is_ext_shared": True}
    thread = await published(world, channel="D1")
    assert "also those who cannot open this DM" in thread.replies[-1]
    assert await in_view(world, "C2") == ["team/skills/report"]
    assert await in_view(world, "D2") == ["team/skills/report"]
    assert await in_view(world, "C3") == []
    assert await in_view(world, "C4") == []
    assert await in_view(world, "D3", guest) == []


async def test_until_a_skill_is_published_slack_is_not_asked_who_is_a_guest(world):
    await does(world, world.alice, skill())
    await does(world, world.alice)
    assert world.slack.called("conversations.members") == []


async def test_a_namesake_replaces_nothing_and_comes_first_in_its_own_channel(world):
    await published(world)
    other = await published(world, channel="C2")
    assert "from elsewhere, so nothing was published" in other.replies[-1]
    assert await in_view(world, "C2") == ["channel/skills/report"]


async def test_in_the_terminal(world):
    world.model.will(skill(), "Saved.")
    assert "Saved the skill" in (await world.cli("chat", "--thread", "one", "keep it")).out
    assert "Published" in (await world.cli("chat", "--thread", "two", "/skills publish report")).out
    assert await in_view(world, "C1") == []


async def test_on_discord_a_skill_is_published_to_its_server_alone(discord):
    world, afar = discord.world, discord.env.create_guild("Other")
    discord.owner = (carol := afar.add_member(discord.env.create_user("Carol"))).user
    admin = discord.guild.add_member(discord.env.create_user("Ada"), roles=[admins(discord.guild)])
    thread = await asks(discord, admin, discord.general, "keep it", skill())
    await shown(await discord.bob.slash(thread, "skills", mode="publish", name="report"), "Only an admin")
    await shown(await admin.slash(thread, "skills", mode="publish", name="report"), "Published")
    await shown(await discord.bob.click(discord.posts(thread)[0], label="Undo"), "Undone")
    places = [
        (discord.bob, discord.general, 1),
        (discord.bob, discord.bob.user.dm_channel, 1),
        (carol, afar.create_text_channel("afar"), 0),
        (carol, carol.user.dm_channel, 0),
    ]
    for person, channel, count in places:
        await asks(discord, person, channel, "hello")
        assert len(offered(world)) == count


async def test_a_skill_is_shown_with_undo_even_if_the_channel_has_left_the_scope_by_the_reply(discord):
    general = discord.env.bot.get_channel(discord.general.id)

    async def hiding(request):
        await general.set_permissions(general.guild.get_member(discord.bob.id), read_message_history=False)
        return read(MAIN)

    thread = await asks(discord, discord.alice, discord.general, "keep it", skill(), hiding)
    await shown(await discord.alice.click(discord.posts(thread)[0], label="Undo"), "Undone")


async def test_a_dm_on_discord_says_that_it_has_one_servers_skills(discord):
    other = discord.env.create_guild("Other")
    discord.owner = user = discord.env.create_user("Ada")
    for guild, channel in ((discord.guild, discord.general), (other, other.create_text_channel("afar"))):
        ada = guild.add_member(user, roles=[admins(guild)])
        thread = await asks(discord, ada, channel, "keep it", skill())
        await shown(await ada.slash(thread, "skills", mode="publish", name="report"), "Published")
    await ada.send_dm("!skills")
    await until(lambda: any("1 more server" in reply for reply in discord.replies(user.dm_channel)))


def admins(guild):
    return guild.create_role("Admins", permissions=dpy.Permissions(manage_guild=True))


@pytest.mark.parametrize("cause", [f"{REBUILD}1:2#0", uploads.cause_of("1", "x") + ":returned"])
async def test_neither_a_rebuild_nor_a_returned_attachment_changes_a_skill(stores, cause):
    seen = await seen_from(stores, TerminalDirectory(), Thread("a", "terminal", "a", "", "", 0, 0), scopes=None)
    with pytest.raises(Refused, match="only a person's own request"):
        await seen.files.save("a", MAIN, Content(text_of().encode()), Author("Al"), cause=cause, action="saved")
