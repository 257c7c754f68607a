"""People's commands, screens and searches on the channel's files."""

import io
import zipfile

from simcord import actors

from agent.store import spaces
from agent.store.content import Content
from agent.store.versions import Author
from bot.chat.actions import Action, Verb
from bot.commands.browser import HIDDEN
from bot.scope.reach import NOT_FOUND
from bot.store.opening import open_stores
from tests.bot.scope.test_discord_scope import NO_HISTORY, asks
from tests.fakes.asking import search, told
from tests.fakes.discord import shown
from tests.fakes.embeddings import FakeEmbeddings
from tests.fakes.model import Say, call, read, write
from tests.fakes.serving import until

LOG, OURS = "channel/log.md", spaces.of_channel("slack", "C1")


async def does(world, person, *steps, thread=None, text="go", **more):
    world.model.will(*steps, "Done.")
    thread = await person.mentions(text, thread, **more)
    await thread.answer()
    await world.settled()
    return thread


def edit(old, new, path=LOG):
    return call("edit_file", file_path=path, old_string=old, new_string=new)


async def saved(world, space, files, **author):
    async with open_stores(world.database) as stores:
        for path, text in files.items():
            content, cause = Content(text.encode()), f"{path}:{hash(text)}"
            last = await stores.files.save(space, path, content, Author("Ann", **author), cause=cause, action="written")
    return last


async def pressed(world, person, thread, action):
    """A button that the bot never offered."""
    button = {"action_id": "threadpad:pick", "selected_option": {"value": action.encoded()}}
    return await person.interacts({"type": "block_actions", "actions": [button], **person.sees(thread).origin})


async def test_history_says_who_changed_it_from_which_thread(world):
    first = await does(world, world.alice, write(LOG, "one"), text="start a log")
    second = await does(world, world.bob, read(LOG), edit("one", "two"))
    _, newer, older = (await world.bob.asks(f"!history {LOG}", second)).splitlines()
    assert ("for Bob" in newer, "[in this thread]" in newer) == (True, True)
    assert ("for Alice" in older, f"[in “start a log”]({first.link})" in older) == (True, True)
    assert "+two" in await world.alice.asks(f"!diff {LOG}", first)


async def test_a_restore_is_told_to_the_agent_of_the_thread_where_it_was_made(world):
    first = await does(world, world.alice, write(LOG, "one"), edit("one", "two"))
    second = await world.bob.starts()
    await world.bob.asks(f"!restore {LOG} 1", second)
    assert world.sql("SELECT thread FROM messages WHERE kind = 'note'") == [(second.key,)]
    assert (await world.alice.asks(f"!show {LOG}", first)).endswith("one")


async def test_undo_leaves_a_later_change_from_another_thread(world):
    first = await does(world, world.alice, write(LOG, "one"))
    second = await does(world, world.bob, read(LOG), edit("one", "two"))
    assert "left alone: Bob changed it since" in await world.alice.asks("!undo", first)
    assert "restored from v1" in await world.bob.asks("!undo", second)
    assert "already undone" not in await world.alice.asks("!undo", first)


async def test_undo_leaves_a_change_that_came_between_two_of_its_own(world):
    thread = await does(world, world.alice, write(LOG, "one"), edit("one", "two"), edit("two", "three"))
    world.sql("UPDATE versions SET made_in = 'another', author = 'Bob' WHERE number = 2")
    assert "left alone: Bob changed it meanwhile" in await world.alice.asks("!undo", thread)


async def test_a_file_moves_to_the_channel_and_into_another_thread_and_back(world):
    first, second = await does(world, world.alice, write("log.md", "one")), await world.bob.starts()
    assert "stays if this thread is erased" in await world.alice.asks("!mv log.md channel/", first)
    assert "no longer have it" in await world.bob.asks(f"!mv {LOG} mine.md", second)
    assert "moved to mine.md" in await world.alice.asks(f"!show {LOG}", first)
    await world.bob.asks("!undo", second)
    assert world.sql("SELECT thread, path FROM versions WHERE latest = 1 AND hash IS NOT NULL") == [(OURS, LOG)]


async def test_the_channel_has_a_zip_of_its_own(world):
    thread = await does(world, world.alice, write(LOG, "one"), write("own.md", "two"))
    assert "`!get channel` sends the channel's 1 file" in await world.alice.asks("!get all", thread)
    await world.alice.asks("!get channel", thread)
    names = {name: zipfile.ZipFile(io.BytesIO(data)).namelist() for name, data in thread.uploads}
    assert names == {"files.zip": ["own.md"], "channel.zip": [LOG]}


async def test_lists_begin_with_a_few_of_the_channels_files_and_keep_the_threads_own_in_sight(world):
    thread = await does(world, world.alice, write("own.md", "x"))
    await saved(world, OURS, {f"channel/{n:02}.md": "x" for n in range(30)})
    for text in (await world.alice.asks("!files", thread), (view := await world.alice.slash()).text):
        assert text.index("channel/29.md") < text.index("own.md")
        assert "channel/24.md" not in text
    last = await (await view.click("channel/ (30)")).click("Next")
    assert "channel/24.md" in last.text
    assert "own.md" in (await last.click("This thread's files")).text
    assert "The channel's files: 30 of 10,000" in await world.alice.asks("!status", thread)


async def test_screens_have_them_when_every_thread_is_erased(world):
    thread = await does(world, world.alice, write(LOG, "needle one"), edit("one", "two"))
    await world.alice.asks("!forget confirm", thread)
    assert LOG in (await world.bob.opens_home()).text
    assert (await world.bob.slash("needle")).text.count(LOG) == 1
    history = await (await (await world.bob.slash()).click("Open")).click("History")
    assert "Restored from v1" in (await history.click("Restore")).text
    assert world.sql("SELECT person, made_in FROM versions WHERE number = 3") == [(world.bob.id, "")]


async def test_a_button_on_a_channels_version_checks_the_viewer(world):
    await does(world, world.alice, write(LOG, "zqpay"), channel="G1")
    ((version,),), ((space,),) = world.sql("SELECT id FROM versions"), world.sql("SELECT id FROM spaces")
    his = await world.bob.starts()
    verbs = (Verb.OPEN, Verb.DIFF, Verb.HISTORY, Verb.GET, Verb.RESTORE)
    for action in [*(Action(verb, version) for verb in verbs), Action(Verb.CHANNEL, (1 << 30) + space)]:
        assert (await pressed(world, world.bob, his, action)).text == HIDDEN, action
    assert LOG not in (await world.bob.opens_home()).text + (await world.bob.slash("zqpay")).text


async def test_a_teams_version_opens_only_where_the_thread_sees_the_team_and_never_changes(world, monkeypatch):
    team, thread = spaces.of_team("slack", "T1"), await world.alice.starts()
    old = await saved(world, team, {"team/skills/a/SKILL.md": "zqfirst"})
    await saved(world, team, {"team/skills/a/SKILL.md": "zqsecond"})

    def sees(key):
        async def seen_from(stores, directory, thread, scopes):
            return stores.seen_from(spaces.Spaces(thread.key, "", key))

        monkeypatch.setattr("bot.commands.browser.seen_from", seen_from)

    sees("")
    assert (await pressed(world, world.alice, thread, Action(Verb.OPEN, old.id))).text == HIDDEN
    sees(team)
    assert "zqfirst" in (await pressed(world, world.alice, thread, Action(Verb.OPEN, old.id))).text
    assert (await pressed(world, world.alice, thread, Action(Verb.RESTORE, old.id))).text == spaces.READ_ONLY


async def test_each_search_finds_a_channels_file_once(world):
    thread = await does(world, world.alice, write(LOG, "needle"))
    results = await told(world, world.bob, "C1", *(search("needle", scope) for scope in ("thread", "channel", "all")))
    assert [result.count("Exact text") for result in results] == [1, 1, 1]
    assert not any("thread=" in result for result in results)
    assert (await world.alice.asks("!search needle", thread)).count(LOG) == 1


async def test_another_channels_file_is_found_and_read_under_the_scope(world):
    for channel, word in (("C1", "zqpublic"), ("G1", "zqprivate")):
        thread = await does(world, world.alice, write(LOG, f"needle {word}"), channel=channel)
        await world.alice.asks("!forget confirm", thread)
    private = spaces.of_channel("slack", "G1")
    found, text = await told(world, world.alice, "G1", search("needle"), read(LOG, thread=OURS))
    assert OURS in found
    assert "zqpublic" in text
    found, text = await told(world, world.alice, "C1", search("needle"), read(LOG, thread=private))
    assert "zqprivate" not in found
    assert NOT_FOUND in text
    await world.restart(THREADPAD_ALLOWED_CHANNELS="G1")
    assert "zqpublic" not in str(await told(world, world.alice, "G1", search("needle"), read(LOG, thread=OURS)))


async def test_a_large_file_that_a_person_moved_there_is_found_by_meaning(idle):
    async with FakeEmbeddings() as embeddings:
        world = await idle.start(**embeddings.env)
        thread = await world.alice.starts(files=[("big.txt", b"car\n" * 500 + b"filler words here\n" * 20_000)])
        await world.alice.asks("!mv uploads/big.txt channel/", thread)
        await until(lambda: world.sql("SELECT 1 FROM vectors WHERE passage >> 32 > 1000"))
        assert "channel/big.txt" in await world.bob.asks("!search automobile", await world.bob.starts())
        await world.stop()


async def test_discord_lists_and_completes_them(discord):
    files = [write(f"{folder}{n}.md", "x").calls[0] for folder in ("channel/", "own") for n in range(21)]
    thread = await asks(discord, discord.alice, discord.general, "go", Say(calls=files))
    assert "own0.md" in (await shown(await discord.alice.slash(thread, "files"))).content
    assert "channel/0.md" in (await shown(await discord.bob.slash(discord.general, "files"))).content
    completed = await actors._autocomplete_result(discord.bob, thread, "show", "path", "channel/20", {})
    assert [option["value"] for option in await until(lambda: completed.autocomplete_choices)] == ["channel/20.md"]


async def test_they_are_closed_where_discord_hides_the_history(discord):
    lobby = discord.guild.create_text_channel("lobby", overwrites={discord.bob: NO_HISTORY})
    await saved(discord.world, key := spaces.of_channel("discord", str(lobby.id)), {LOG: "needle zqold"})
    calls = [*(search("needle", scope) for scope in ("thread", "channel", "all")), read(LOG, thread=key)]
    his = await asks(discord, discord.bob, lobby, "go", *calls)
    assert "zqold" not in discord.world.model.last.text
    for place, command, options in [(lobby, "files", {}), (his, "files", {}), (lobby, "find", {"words": "needle"})]:
        assert LOG not in (await shown(await discord.bob.slash(place, command, **options))).content


async def test_the_terminals_threads_share_them(idle):
    await saved(idle, spaces.of_channel("terminal", "terminal"), {LOG: "needle"})
    ran = await idle.cli(
        "chat", "--thread", "two", stdin=f"/files\n/find needle\n/search needle\n/purge {LOG} confirm\n"
    )
    assert ran.out.count(LOG) == 4, ran.out
    assert idle.sql("SELECT path FROM versions") == []


async def test_a_restore_in_a_modal_is_of_the_thread_that_it_was_opened_from(world):
    await does(world, world.alice, write(LOG, "one"), edit("one", "two"))
    his = await does(world, world.bob, write("own.md", "x"))
    history = await (await (await world.bob.shortcut(his)).click("Open")).click("History")
    restored = await history.click("Restore")
    assert world.sql("SELECT thread FROM messages WHERE kind = 'note'") == [(his.key,)]
    assert "own.md" in (await restored.click("All files")).text
