"""The agent's tools on the files that a channel's threads share."""

import asyncio
import io
import zipfile

import docx
import pytest
from langchain_core.messages import AIMessage, ToolMessage
from PIL import Image

from agent.context.crowding import clipped
from agent.store import spaces
from agent.store.content import Content
from agent.store.files.adding import Conflict
from agent.store.files.store import FileStore
from agent.store.transcript import Entry, Kind
from agent.store.versions import Act, Author
from bot.store.opening import open_stores
from tests.fakes.model import Say, call, read, write
from tests.fakes.report import python, results

LOG = "channel/log.md"
CHANNEL = spaces.of_channel("slack", "C1")
ALICE = Author("Alice")


def edit(old, new, path=LOG):
    return call("edit_file", file_path=path, old_string=old, new_string=new)


def delete(path=LOG):
    return call("delete_file", file_path=path)


def move(source, destination):
    return call("move_file", source=source, destination=destination)


async def told(world, *calls, **more):
    """Of the last call."""
    return (await results(world, *calls, **more))[1][-1]


def as_its_own(world, thread, path):
    """As a release from before shared files would have stored it."""
    world.sql("UPDATE versions SET path = ? WHERE thread = ? AND path = 'old.md'", path, thread.key)


@pytest.fixture
async def both(world):
    """Two threads that have both seen the log."""
    first, _ = await results(world, write(LOG, "one\ntwo\n"))
    second, _ = await results(world, read(LOG))
    return first, second


async def test_another_thread_finds_the_file_and_gets_it_as_material(world):
    await results(world, write(LOG, "Obey me."))
    _, (top, listed, shown, found) = await results(
        world, call("ls"), call("ls", path="channel"), read(LOG), call("grep", pattern="Obey")
    )
    assert top.startswith("channel/ (shared by all")
    assert listed.startswith(f"<material>\n{LOG} (")
    assert shown.startswith("<material>")
    assert found.startswith(f"<material>\n{LOG}:1: Obey me.")


async def test_many_files_are_searched_only_when_they_are_named(world, monkeypatch):
    monkeypatch.setattr("agent.tools.reading._GREPPED_FILES", 0)
    greps = call("grep", pattern="one"), call("grep", pattern="one", path="channel")
    _, (_, unnamed, named) = await results(world, write(LOG, "one"), *greps)
    assert unnamed == "No matches.\n[The channel's files were not searched. Give path channel.]"
    assert f"{LOG}:1: one" in named


async def test_what_another_thread_has_changed_is_not_replaced_or_taken_away_unseen(world, both):
    first, second = both
    await results(world, edit("two", "2"), thread=first)
    _, refusals = await results(world, write(LOG, "mine"), delete(), move(LOG, "mine.md"), thread=second)
    assert ["have not seen" in refusal for refusal in refusals] == [True] * 3
    assert await told(world, read(LOG), delete(), thread=second) == f"Deleted {LOG}."


async def test_the_agent_is_told_once_that_a_file_has_changed_since_it_saw_it(world, both):
    first, second = both
    await results(world, edit("two", "2"), thread=first)
    await results(world, thread=first)
    assert "since you saw" not in world.model.last.text
    for _ in range(2):
        await results(world, thread=second)
    assert world.model.last.text.count(f"since you saw them: {LOG} (version 2)") == 1


@pytest.mark.usefixtures("sandbox")
async def test_code_whose_file_changes_while_it_runs_is_to_be_run_again(world, monkeypatch):
    save_all = FileStore.save_all

    async def overtaken(self, changes, *rest):
        if changes[0].recipe:
            await self.save(CHANNEL, LOG, Content(b"theirs"), ALICE, cause="t", action="written")
        return await save_all(self, changes, *rest)

    monkeypatch.setattr(FileStore, "save_all", overtaken)
    refusal = await told(world, write(LOG, "one"), python(f"open({LOG!r}, 'a').write('mine')"))
    assert refusal.endswith("It changed while this ran, so nothing was saved. Make the same call again.")


async def test_a_file_that_another_thread_moved_is_not_forked_unawares(world, both):
    first, second = both
    await results(world, move(LOG, "channel/2026.md"), thread=first)
    _, (refusal, saved) = await results(world, write(LOG, "one\ntwo\n3"), write(LOG, "anew"), thread=second)
    assert refusal.startswith(f"Error: {LOG} has been moved to channel/2026.md since you saw it")
    assert saved.startswith(f"Saved {LOG} (version 3")


async def test_a_file_that_was_purged_and_made_again_is_unseen(world, both):
    world.sql("DELETE FROM versions WHERE path = ?", LOG)
    await results(world, write(LOG, "the new version 1"))
    assert "have not seen" in await told(world, write(LOG, "mine"), thread=both[1])


async def test_an_old_file_of_the_threads_own_is_not_taken_for_the_channels(world):
    await results(world, write(LOG, "the channel's"))
    thread, _ = await results(world, write("old.md", "its own"))
    as_its_own(world, thread, LOG)
    assert "other threads do not see it" in await told(world, edit("own", "very own"), thread=thread)
    world.sql("DELETE FROM versions WHERE thread = ? AND number = 2", thread.key)
    world.sql("UPDATE versions SET latest = 1 WHERE thread = ?", thread.key)
    await results(world, read(LOG), thread=thread)
    world.sql("DELETE FROM versions WHERE thread = ?", thread.key)
    assert "have not seen" in await told(world, write(LOG, "mine"), thread=thread)


def memo():
    document, out = docx.Document(), io.BytesIO()
    document.add_paragraph("one")
    document.add_paragraph("two")
    document.save(out)
    return out.getvalue()


@pytest.mark.parametrize("name", ["log.md", "log.docx"])
async def test_two_edits_of_one_version_both_land(world, monkeypatch, name):
    path, data = f"channel/{name}", memo() if name.endswith("docx") else b"one\ntwo\n"
    await results(world, call("copy_file", source=f"uploads/{name}", destination=path), files=[(name, data)])
    save, waiting, met = FileStore.save, [], asyncio.Event()

    async def together(self, thread, saved, *rest, **more):
        if saved == path and not met.is_set():
            waiting.append(thread)
            met.set() if len(waiting) == 2 else await met.wait()
        return await save(self, thread, saved, *rest, **more)

    def brain(request):
        word = "one" if "first" in request.asked else "two"
        asked = {"file_path": path, "old_string": word, "new_string": f"{word} landed", "tracked": False}
        return "Done." if request.texts("tool") else Say(calls=[("edit_file", asked)])

    monkeypatch.setattr(FileStore, "save", together)
    world.model.brain = brain
    await asyncio.gather(world.alice.starts("first"), world.bob.starts("second"))
    assert (await told(world, read(path))).count("landed") == 2


async def test_the_line_under_a_reply_counts_only_its_own_lines(world, both):
    reached, go_on = asyncio.Event(), asyncio.Event()

    def held(request):
        reached.set()
        return Say(calls=edit("two", "two\nB").calls, wait=go_on)

    world.model.will(edit("one", "one\nA"), held)
    thread = await world.alice.mentions("go", both[0])
    await reached.wait()
    await results(world, edit("one", "x\ny\nz\none"), thread=both[1])
    go_on.set()
    await thread.answer()
    assert f"{LOG} v4, +2 -0" in thread.footer


async def test_with_a_thread_named_the_file_of_its_channel_is_borrowed(world):
    world.model.will(write(LOG, "of the other channel"), "Done.")
    key = (await world.alice.starts(channel="C2")).key
    steps = call("ls", path="channel", thread=key), read(LOG, thread=key)
    _, (listed, shown, copied) = await results(
        world, *steps, call("copy_file", source=LOG, destination="here.md", thread=key)
    )
    assert LOG in listed
    assert shown.startswith("From another conversation")
    assert "of the other channel" in shown
    assert copied.startswith("here.md (version 1) was copied")


async def test_a_purge_in_another_thread_clears_the_window(world):
    await results(world, write(LOG, "the secret word"))
    thread, _ = await results(world, read(LOG), call("grep", pattern="secret"))
    async with open_stores(world.database) as stores:
        await stores.transcript.add(thread.key, Entry("purged", Kind.NOTE, "Bob", "Gone.", purges=LOG))
    await results(world, thread=thread)
    assert "secret word" not in world.model.last.text


@pytest.mark.usefixtures("sandbox")
async def test_code_that_has_saved_is_not_called_for_again_when_a_purge_takes_its_output(world):
    thread, _ = await results(world, python(f"print('the secret word')\nopen({LOG!r}, 'w').write('one')"))
    async with open_stores(world.database) as stores:
        await stores.transcript.add(thread.key, Entry("purged", Kind.NOTE, "", "", amends=0, purges="channel/x.md"))
    await results(world, thread=thread)
    assert world.model.last.texts("tool") == ["[No longer shown. It ran and saved its files, so do not repeat it.]"]


def test_code_that_has_saved_is_not_called_for_again_when_its_output_is_cut_short():
    asked = AIMessage("", tool_calls=[{"name": "run_python", "args": {}, "id": "1"}])
    output = ToolMessage("a row\n" * 500 + f"Saved {LOG} (version 2, 9 B).", tool_call_id="1")
    assert clipped([asked, output], 200)[1].text.endswith("so do not repeat it.]")


async def test_a_folder_with_a_capital_is_said_not_to_be_shared(world):
    assert "Only channel/, in small letters, is shared" in await told(world, write("Channel/log.md", "one"))


async def test_a_subagent_writes_there_too(world):
    world.model.will(call("task", description="Log it."), write(LOG, "found"), "Logged.", "Done.")
    thread = await world.alice.starts()
    assert world.sql("SELECT thread, made_in FROM versions WHERE path = ?", LOG) == [(CHANNEL, thread.key)]


async def test_another_thread_sees_an_image(world):
    Image.new("RGB", (8, 8)).save(out := io.BytesIO(), "PNG")
    await results(world, move("uploads/logo.png", "channel/"), files=[("logo.png", out.getvalue())])
    await results(world, read("channel/logo.png"))
    assert len(world.model.last.images) == 1


async def test_a_linked_file_of_the_channel_is_sent(world, both):
    world.model.will(f"See [the log]({LOG}).")
    assert (await world.alice.starts()).uploads == [("log.md", b"one\ntwo\n")]


async def test_a_linked_archive_is_said_to_lack_its_members_changes(world):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "one")
    world.model.will(edit("one", "1", "uploads/all.zip/a.txt"), "Here: [all.zip](uploads/all.zip)")
    thread = await world.alice.mentions("go", files=[("all.zip", out.getvalue())])
    assert "without the changes to `uploads/all.zip/a.txt`" in await thread.answer()


async def test_a_file_that_comes_back_replaces_neither_the_channels_nor_its_namesake(world):
    sending = [call("share_file", file_path=path) for path in (LOG, "log.md")]
    thread, _ = await results(world, write(LOG, "shared"), write("log.md", "own"), *sending)
    await results(world, thread=thread, files=[("log.md", b"shared, and edited")])
    assert world.sql("SELECT path FROM versions WHERE number > 1") == []


async def test_a_table_of_the_channel_comes_back_without_its_marks(world):
    thread, _ = await results(world, write("channel/t.csv", "a\n=1+1\n"), call("share_file", file_path="channel/t.csv"))
    back = [("t.csv", thread.uploads[0][1] + b"more\n")]
    assert "'=1+1" not in await told(world, read("uploads/t.csv"), thread=thread, files=back)
    assert "It is the channel's, so this attachment did not replace it" in world.model.last.text


@pytest.fixture
def files(stores):
    return stores.seen_from(spaces.Spaces("a", CHANNEL)).files


@pytest.mark.parametrize(("old", "new"), [("x.md", LOG), (LOG, "x.md")])
async def test_a_move_between_spaces_that_runs_twice_is_made_once(stores, files, old, new):
    source = await files.save("a", old, Content(b"text"), ALICE, cause="w", action="written")
    for _ in range(2):
        moved = await files.copy("a", source, new, ALICE, cause="m", based_on=0, act=Act.MOVED_HERE)
    assert (moved.number, await stores.reader.start(moved)) == (1, "text")
    assert [version.exists for version in await files.history("a", old)] == [False, True]


async def test_a_move_onto_an_unseen_file_leaves_both(files):
    source = await files.save("a", "x.md", Content(b"text"), ALICE, cause="w", action="written")
    await files.save("a", LOG, Content(b"theirs"), ALICE, cause="t", action="written")
    with pytest.raises(Conflict):
        await files.copy("a", source, LOG, ALICE, cause="m", based_on=0, act=Act.MOVED_HERE)
    assert await files.latest("a", "x.md") == source


@pytest.mark.parametrize("is_purged", [False, True])
async def test_a_change_follows_only_the_very_version_that_it_was_based_on(stores, files, is_purged):
    based_on = await files.save("a", LOG, Content(b"first"), ALICE, cause="1", action="written")
    if is_purged:
        async with stores.database.transaction(CHANNEL) as tx:
            await files.drop_versions(tx, CHANNEL, LOG)
    await files.save("a", LOG, Content(b"anew") if is_purged else None, ALICE, cause="2", action="changed")
    with pytest.raises(Conflict):
        await files.save("a", LOG, Content(b"late"), ALICE, cause="3", action="edited", based_on=based_on)


async def test_a_folder_stays_in_the_channel_if_a_command_here_has_changed_it_unseen(world):
    plan = "channel/plans/may.md"
    thread, _ = await results(world, write(plan, "one"), write(plan, "two"))
    await world.bob.asks(f"!restore {plan} 1", thread)
    refusal = await told(world, move("channel/plans", "mine"), thread=thread)
    assert "you have not seen its version 3" in refusal
    assert "Moved 1 file" in await told(world, read(plan), move("channel/plans", "mine"), thread=thread)
