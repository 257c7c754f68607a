"""What the channel's files outlast, and what removes them."""

import gzip
import json
import time

import pytest

from agent.errors import Refused
from agent.store import spaces
from bot.cli import data, transfer
from bot.store import erasure
from bot.store.opening import open_stores
from tests.bot.commands.test_channel_files import LOG, OURS, does, saved
from tests.bot.intake.test_new_channel_id import shared
from tests.bot.scope.test_discord_scope import asks
from tests.fakes import postgres
from tests.fakes.model import write
from tests.fakes.people import Thread
from tests.fakes.serving import until
from tests.releases.sample import FOLDER

MARKER = "zqxjsecret"
on_sqlite = pytest.mark.only_on("sqlite")


async def scrubbed(world):
    await until(lambda: not world.sql("SELECT 1 FROM facts WHERE name LIKE ?", "purge:%"))
    await world.settled()
    await until(lambda: not world.sql("SELECT 1 FROM traces UNION SELECT 1 FROM erased WHERE scrubbed = 0"))


def traces(world):
    return world.tables_holding(MARKER), MARKER.encode() in world.bytes_on_disk()


async def test_an_erased_threads_versions_stay_with_nothing_that_leads_back_to_it(world):
    moves = [(f"{MARKER}.md", "channel/a.md"), ("channel/a.md", LOG), ("channel/b.md", f"{MARKER}2.md")]
    thread = await does(world, world.alice, write(f"{MARKER}.md", "one"), write("channel/b.md", "x"), text=MARKER)
    for old, new in moves:
        await world.alice.asks(f"!mv {old} {new}", thread)
    for command in ("!forget", "!forget confirm"):
        assert "`channel/` stay, with what this thread wrote to them. `!purge" in await world.alice.asks(
            command, thread
        )
    await scrubbed(world)
    assert traces(world) == (set(), False)
    assert set(world.sql("SELECT made_in, link, message_id, COALESCE(turn, 0) FROM versions")) == {("", "", "", 0)}
    assert not any(said["ts"] in str(world.sql("SELECT cause FROM versions")) for said in thread.messages)
    await (await world.alice.mentions("afresh", thread)).answer()
    assert "nothing to undo" in await world.alice.asks("!undo", thread)
    assert "also as `channel/a.md`" in await world.alice.asks(f"!purge {LOG}", thread)


@on_sqlite
async def test_they_outlast_retention(world):
    await does(world, world.alice, write(LOG, "one"))

    async def read_back(thread):
        return True

    async with open_stores(world.database) as stores:
        assert await erasure.forget_idle(stores, time.time() + 60, read_back) == 1
    assert world.sql("SELECT path, made_in FROM versions") == [(LOG, "")]


@on_sqlite
async def test_what_went_to_the_channel_stays_as_a_copy_does_and_people_are_told(world):
    thread = await world.alice.starts()
    await (await world.alice.mentions("see", thread, files=[("a.txt", b"one"), ("b.txt", b"two")])).answer()
    upload = next(said for said in thread.messages if said.get("files"))
    for name in "ab":
        await world.alice.asks(f"!mv uploads/{name}.txt channel/", thread)
    assert "is in `channel/a.txt`, which must be" in await world.alice.asks("!purge uploads/a.txt confirm", thread)
    await world.alice.deletes(thread, upload)
    assert "the channel keeps what was copied or moved from it: `channel/b.txt`" in await thread.answer()
    assert sorted(world.sql("SELECT path FROM versions")) == [("channel/a.txt",), ("channel/b.txt",)]


async def test_a_deleted_channel_takes_its_files_with_it(world):
    await does(world, world.alice, write(LOG, "kept"))
    await world.alice.asks("!forget confirm", await does(world, world.alice, write(LOG, MARKER), channel="G1"))
    await world.slack.event({"type": "channel_deleted", "channel": "G1"})
    await until(lambda: world.sql("SELECT key FROM spaces") == [(OURS,)])
    await scrubbed(world)
    assert traces(world) == (set(), False)
    assert world.sql("SELECT thread FROM versions") == [(OURS,)]


@on_sqlite
async def test_so_does_a_deleted_private_thread_on_discord(discord):
    made = await discord.env.bot.get_channel(discord.general.id).create_thread(name="aside")
    await made.add_user(discord.env.bot.get_guild(discord.guild.id).get_member(discord.alice.id) or discord.alice)
    thread = next(thread for thread in discord.general.threads if thread.id == made.id)
    await asks(discord, discord.alice, thread, "go", write(LOG, "x"))
    assert discord.world.sql("SELECT thread FROM versions") == [(spaces.of_channel("discord", str(made.id)),)]
    await made.delete()
    await until(lambda: not discord.world.sql("SELECT 1 FROM versions UNION SELECT 1 FROM spaces"))


@on_sqlite
async def test_a_channel_that_gets_a_new_id_keeps_them(world):
    thread = await does(world, world.alice, write(LOG, "the log"), channel="G1")
    await world.alice.asks("!forget confirm", thread)
    await world.slack.event(shared(world, thread))
    assert "the log" in await world.alice.asks(f"!show {LOG}", await world.alice.starts(channel="C9"))


@on_sqlite
async def test_the_operator_lists_exports_and_erases_them(idle, capsys):
    await saved(idle, OURS, {LOG: MARKER})
    async with open_stores(idle.database) as stores:
        await data.list_threads(stores, as_json=True)
        assert [row["key"] for row in json.loads(capsys.readouterr().out)] == [OURS]
        await data.export(stores, OURS, idle.folder / "out")
        assert (idle.folder / "out/files" / LOG).read_text() == MARKER
        await data.forget(stores, OURS)
    assert traces(idle) == (set(), False)


@on_sqlite
async def test_a_backup_and_the_move_to_postgres_keep_them(idle, empty_postgres):
    await saved(idle, OURS, {LOG: "needle"})
    await transfer.backup(idle.database, backup := idle.folder / "backup.db")
    await transfer.migrate(backup, empty_postgres)
    idle.database = empty_postgres
    await saved(idle, spaces.of_channel("slack", "G1"), {LOG: "needle elsewhere"})
    async with open_stores(empty_postgres) as stores:
        assert [hit.text for hit in await stores.finder.search(OURS, "needle")] == ["needle"]


async def test_a_thread_from_before_keeps_its_own_folders(idle):
    if idle.postgres_url:
        dump = gzip.decompress((FOLDER / "format-4.sql.gz").read_bytes()).decode()
        postgres.query(idle.postgres_url, f"DROP SCHEMA public CASCADE; CREATE SCHEMA public; {dump}")
    else:
        idle.database.write_bytes(gzip.decompress((FOLDER / "format-4.db.gz").read_bytes()))
    for old, new in (("plan.md", LOG), ("late.md", "team/skills/late.md")):
        idle.sql("UPDATE versions SET path = ? WHERE path = ?", new, old)
    for table in ("turns", "follow_ups", "inbox"):
        idle.sql(f"DELETE FROM {table}")
    ((key,),) = idle.sql("SELECT key FROM threads")
    idle.alice.writes("the first message", ts=(thread := Thread(idle.slack, *key.split(":")[2:])).ts)
    world = await idle.start()
    other = await does(world, world.bob, write(LOG, "shared"))

    assert "this thread's own" in await world.alice.asks("!show team/skills/late.md", thread)
    assert "(this thread's own) from v1" in await world.alice.asks(f"!restore {LOG} 1", thread)
    listed = await world.alice.asks("!files", thread)
    assert (listed.count(LOG), listed.count(f"`{LOG}` · this thread's own")) == (2, 1)
    assert "Nothing was deleted" in await world.alice.asks(f"!rm {LOG}", thread)
    assert "The shared file of that name stays" in await world.alice.asks(f"!purge {LOG}", thread)
    await world.alice.asks(f"!mv {LOG} mine.md", thread)
    await world.alice.asks("!undo", thread)
    assert (await world.alice.asks(f"!show {LOG}", thread)).endswith("one\n")
    assert "v1 ·" in await world.bob.asks(f"!show {LOG}", other)


@on_sqlite
@pytest.mark.parametrize(("is_there", "hint"), [(True, f" Did you mean {LOG}?"), (False, "")])
async def test_a_miss_suggests_the_channels_file_of_that_name(idle, is_there, hint):
    await saved(idle, OURS if is_there else spaces.of_channel("slack", "G1"), {LOG: "x"})
    async with open_stores(idle.database) as stores:
        with pytest.raises(Refused) as refusal:
            await stores.seen_from(spaces.Spaces("t", OURS)).files.require("t", "log.md")
    assert str(refusal.value) == f"log.md was not found.{hint}"
