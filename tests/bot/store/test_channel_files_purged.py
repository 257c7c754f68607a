"""A purge of a channel's file reaches every thread, also after a crash or a restore."""

import asyncio
from pathlib import Path

import pytest

from agent.errors import StorageError
from agent.store import purge
from bot.chat.errors import Unavailable
from bot.cli import data, transfer
from bot.intake import shared_purges
from bot.intake.reconciler import Reconciler
from bot.store import restores
from bot.store.opening import open_stores
from tests.bot.commands.test_channel_files import LOG, OURS, does, edit, saved
from tests.bot.intake.test_restoring import all_read, copy_of, put_back
from tests.bot.store.test_channel_files_kept import MARKER, on_sqlite, scrubbed, traces
from tests.fakes.asking import search, told
from tests.fakes.model import call, read, write
from tests.fakes.people import Person
from tests.fakes.serving import until
from tests.fakes.skills import skill


async def test_a_purge_leaves_no_byte_in_any_thread_that_read_it(world):
    first = await does(world, world.alice, write(LOG, MARKER))
    second = await does(world, world.bob, read(LOG), call("search_history", query="log"))
    await saved(world, second.key, {"context/brief.md": MARKER})
    assert "gone from all of the channel's threads" in await world.alice.asks(f"!purge {LOG} confirm", first)
    await scrubbed(world)
    assert traces(world) == (set(), False)
    await does(world, world.bob, thread=second)
    assert MARKER not in world.model.last.raw


@on_sqlite
async def test_a_purge_spares_the_threads_that_cannot_hold_the_file(world):
    idle, unconcerned = await does(world, world.bob, write("channel/other.md", "x")), await does(world, world.bob)
    world.sql("UPDATE messages SET sent_at = sent_at - 200000 WHERE thread = ?", idle.key)
    await world.alice.asks(f"!purge {LOG} confirm", await does(world, world.alice, write(LOG, "x")))
    told = {key for (key,) in world.sql("SELECT thread FROM messages WHERE purges IS NOT NULL")}
    assert told.isdisjoint({idle.key, unconcerned.key})


@on_sqlite
async def test_only_an_admin_purges_what_two_people_wrote(world):
    first = await does(world, world.alice, write(LOG, "one"))
    second = await does(world, world.bob, read(LOG), edit("one", "two"))
    await world.bob.asks(f"!mv {LOG} channel/his.md", second)
    for person, thread in ((world.alice, first), (world.bob, second)):
        assert "Only an admin" in await person.asks("!purge channel/his.md confirm", thread)
    await Person(world.slack, "Root", is_admin=True).asks("!purge channel/his.md confirm", first)
    assert world.sql("SELECT path FROM versions") == []


@on_sqlite
@pytest.mark.parametrize("then", ["!files", "!forget confirm"])
async def test_a_purge_is_honoured_after_a_restore(world, then):
    first = await does(world, world.alice, write(LOG, MARKER), write("channel/kept.md", "x"))
    await does(world, world.bob, read(LOG))
    copy = await copy_of(world)
    for command in (f"!purge {LOG} confirm", then):
        await world.alice.asks(command, first)
    await put_back(world, copy)
    await all_read(world)
    await until(lambda: world.sql("SELECT path FROM versions") == [("channel/kept.md",)])
    await scrubbed(world)
    assert traces(world) == (set(), False)


async def test_threads_forget_what_the_operator_has_erased_and_can_write_it_afresh(world):
    gone = write("channel/gone.md", MARKER), call("delete_file", file_path="channel/gone.md")
    thread = await does(world, world.alice, write(LOG, MARKER), *gone)
    async with open_stores(world.database) as stores:
        await data.forget(stores, OURS)
    await does(world, world.alice, write(LOG, "afresh"), thread=thread)
    assert MARKER not in world.model.last.raw
    assert world.sql("SELECT path, number FROM versions") == [(LOG, 1)]


@on_sqlite
async def test_a_purge_that_is_cut_short_still_reaches_the_other_threads(world, monkeypatch, faults):
    first = await does(world, world.alice, write(LOG, MARKER))
    await does(world, world.bob, read(LOG))
    tell = shared_purges.tell_the_threads

    async def fails_once(*arguments):
        monkeypatch.setattr(shared_purges, "tell_the_threads", tell)
        raise StorageError("The disk is away.")

    monkeypatch.setattr(shared_purges, "tell_the_threads", fails_once)
    assert "gone from all of the channel's threads" in await world.alice.asks(f"!purge {LOG} confirm", first)
    await scrubbed(world)
    assert traces(world) == (set(), False)
    assert faults() == []


@pytest.mark.parametrize("code", ['Path("channel").iterdir()', "listdir('channel')", 'open("channel/a")'])
def test_code_that_is_given_the_channels_files_marks_a_window_however_it_spells_them(code):
    assert purge.names_the_folder({"code": code})


@on_sqlite
async def test_a_purge_names_the_teams_copy_of_a_skill(world):
    thread, root = await does(world, world.alice, skill()), Person(world.slack, "Root", is_admin=True)
    await root.asks("!skills publish report", thread)
    said = await root.asks("!purge channel/skills/report/SKILL.md", thread)
    assert "stays with the team, until an admin types `!skills withdraw report`" in said


@on_sqlite
async def test_neither_the_reply_nor_a_turn_waits_for_a_purge_and_a_restart_finishes_it(world, monkeypatch):
    first = await does(world, world.alice, write(LOG, MARKER))
    second, _ = [await does(world, world.bob, read(LOG)) for _ in range(2)]
    with monkeypatch.context() as patch:
        patch.setattr(shared_purges, "tell_the_threads", lambda *arguments: asyncio.Event().wait())
        patch.setattr("bot.commands.erase._TELLING_SECONDS", 0)
        assert "in the background" in await world.alice.asks(f"!purge {LOG} confirm", first)
        await does(world, world.bob, thread=second)
        assert MARKER not in world.model.last.raw
    await world.restart()
    await scrubbed(world)
    assert traces(world) == (set(), False)


async def backed_up(world):
    if world.postgres_url:
        return await copy_of(world)
    await transfer.backup(world.database, file := world.folder / "backup.db")
    return file.read_bytes()


async def held_up(world, monkeypatch):
    """A restore, in which the thread with the purge's notice is read once the event is set. Bob's has read the file."""
    first = await does(world, world.alice, write(LOG, f"plan {MARKER}"))
    second, copy = await does(world, world.bob, read(LOG)), await backed_up(world)
    await world.alice.asks(f"!purge {LOG} confirm", first)
    await put_back(world, copy)
    reconcile, may_read = Reconciler.reconcile, asyncio.Event()

    async def slowly(self, thread, *rest):
        if thread.key == first.key:
            await may_read.wait()
        await reconcile(self, thread, *rest)

    monkeypatch.setattr(Reconciler, "reconcile", slowly)
    await world.start()
    await until(lambda: world.sql("SELECT 1 FROM threads WHERE gaps > 0"))
    return first, second, may_read


async def test_after_a_restore_nobody_reads_a_purged_file_before_the_notice_is_read_back(world, monkeypatch):
    carol = Person(world.slack, "Carol", channel="C2")
    first, second, may_read = await held_up(world, monkeypatch)
    for words in ("", "plan"):
        assert restores.IS_HELD in (await world.alice.slash(words)).text
    reads = [call("read_file", file_path=LOG, thread=key) for key in (first.key, OURS)]
    results = await told(world, carol, "C2", search("plan"), *reads)
    assert [restores.IS_HELD in text for text in results] == [True] * 3
    assert MARKER not in world.model.last.raw
    await world.bob.mentions("again", second)
    await until(lambda: "I will answer it then" in str(second.replies))
    may_read.set()
    await until(lambda: "You said: again" in str(second.replies))
    assert MARKER not in world.model.last.raw


@on_sqlite
async def test_what_can_do_without_the_held_files_is_served(world, monkeypatch):
    _, second, _ = await held_up(world, monkeypatch)
    fresh = await world.alice.starts("hello")
    assert restores.IS_HELD in fresh.replies[-1]
    world.model.will(read(LOG), "Done.")
    await world.alice.asks("read the log", fresh)
    assert MARKER not in world.model.last.raw
    assert "try it again later" in await world.bob.asks("!search plan", second)
    await world.bob.mentions("again", second)
    await until(lambda: "I will answer it then" in str(second.replies))
    await world.bob.mentions("!stop", second)
    await until(lambda: "Stopped." in str(second.replies))
    await world.bob.mentions("!forget confirm", second)
    await until(lambda: "I have erased" in str(second.replies))


@on_sqlite
async def test_a_thread_that_cannot_be_read_holds_no_channel_for_good(world, monkeypatch):
    first = await does(world, world.alice, write(LOG, MARKER), write("channel/kept.md", "still here"))
    broken, copy = await does(world, world.bob), await backed_up(world)
    await world.alice.asks(f"!purge {LOG} confirm", first)
    await put_back(world, copy)
    reconcile = Reconciler.reconcile

    async def but_for_one(self, thread, *rest):
        if thread.key == broken.key:
            raise Unavailable("internal_error")
        await reconcile(self, thread, *rest)

    monkeypatch.setattr(Reconciler, "reconcile", but_for_one)
    monkeypatch.setattr("bot.intake.rereading._TRIES", 1)
    await released(world)
    assert "still here" in await world.alice.asks("!show channel/kept.md", first)


async def released(world):
    await world.start()
    await until(lambda: world.sql("SELECT 1 FROM threads WHERE gaps > 0"))
    await until(lambda: not world.sql("SELECT 1 FROM facts WHERE name LIKE 'held:%'"))


@on_sqlite
async def test_a_purge_in_a_thread_that_the_backup_lacks_is_repeated_before_the_hold_ends(world):
    first, copy = await does(world, world.alice, write(LOG, MARKER)), await backed_up(world)
    await world.alice.asks(f"!purge {LOG} confirm", await world.alice.starts())
    await put_back(world, copy)
    await released(world)
    assert "was not found" in await world.alice.asks(f"!show {LOG}", first)


@on_sqlite
async def test_a_file_in_the_databases_place_is_a_restore_but_a_restart_or_a_move_is_none(idle, empty_postgres):
    async def is_held(location):
        async with open_stores(location) as stores:
            return OURS in await restores.hold_if_a_copy(stores.database, "slack", "slack:T9")

    await saved(idle, OURS, {LOG: "x"})
    assert [await is_held(idle.database) for _ in range(2)] == [False, False]
    for file in (idle.database, Path(f"{idle.database}.id")):  # as on a volume whose files are numbered anew
        file.write_bytes(file.rename(f"{file}.before").read_bytes())
    assert not await is_held(idle.database)
    await transfer.migrate(idle.database, empty_postgres)
    assert not await is_held(empty_postgres)
    assert "127.0.0.1" in empty_postgres
    assert not await is_held(empty_postgres.replace("127.0.0.1", "localhost"))
    idle.database.write_bytes(idle.database.rename(idle.folder / "away.db").read_bytes())
    assert await is_held(idle.database)


@on_sqlite
async def test_a_purge_takes_the_reports_of_subagents_that_used_the_channels_files_and_no_others(world):
    first = await does(world, world.alice, write(LOG, MARKER))
    tasks = call("task", description="Find the plan"), read(LOG), MARKER, call("task", description="Add"), "It is 42."
    long = call("task", description="Say more"), read(LOG), f"{MARKER} and so on.\n" * 1500
    await does(world, world.bob, *long, *tasks)
    assert world.sql("SELECT 1 FROM versions WHERE path LIKE 'context/task-%'")
    await world.alice.asks(f"!purge {LOG} confirm", first)
    await scrubbed(world)
    assert traces(world) == (set(), False)
    assert {"messages", "checkpoints"} <= world.tables_holding("It is 42.")
    assert not world.sql("SELECT 1 FROM versions WHERE path LIKE 'context/task-%'")


@on_sqlite
async def test_a_purge_leaves_no_byte_in_a_thread_of_another_channel_that_borrowed_the_file(world):
    first = await does(world, world.alice, write(LOG, MARKER))
    await told(world, Person(world.slack, "Carol", channel="C2"), "C2", call("read_file", file_path=LOG, thread=OURS))
    await world.settled()
    assert MARKER in world.model.last.raw
    await world.alice.asks(f"!purge {LOG} confirm", first)
    await scrubbed(world)
    assert traces(world) == (set(), False)
