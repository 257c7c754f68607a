"""`!purge`: every version of a file, for good."""

import asyncio
import random

from agent.store.files.store import FileStore
from tests.fakes.model import call, read, write
from tests.fakes.serving import until

MARKER = "zqxjsecret"


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


async def test_purge_asks_first_and_then_leaves_no_version_no_word_and_no_byte(world):
    world.model.will(
        *(read("uploads/keys.txt"), write("other.md", "kept"), call("grep", pattern="zq.j")),
        *(call("edit_file", file_path="uploads/keys.txt", old_string="one", new_string=f"{MARKER}2"), "Edited."),
    )
    thread = await world.alice.starts("see this", files=[("keys.txt", f"{MARKER} one".encode())])
    assert "or an admin" in await world.bob.asks("!purge uploads/keys.txt confirm", thread)
    assert "2 versions" in await world.alice.asks("!purge uploads/keys.txt", thread) and world.tables_holding(MARKER)
    assert "Did you mean" in await world.alice.asks("!purge keys.txt confirm", thread)
    assert "`!purge PATH [confirm]`" in await world.alice.asks("!purge", thread)

    assert "removed every version" in await world.alice.asks("!purge uploads/keys.txt confirm", thread)
    await until(lambda: not world.sql("SELECT 1 FROM traces"))
    assert not world.tables_holding(MARKER) and MARKER.encode() not in world.bytes_on_disk()
    assert "not found" in await world.alice.asks("!history uploads/keys.txt", thread)
    assert "kept" in await world.alice.asks("!show other.md", thread)

    await world.alice.edits(thread, thread.messages[0], "<@UBOT> see this, please")  # which must not fetch it again
    await (await world.alice.mentions("what is left?", thread)).answer()
    assert "removed for good" in world.model.last.text and MARKER not in world.model.last.raw
    assert world.sql("SELECT path FROM versions") == [("other.md",)]


async def test_purge_makes_room_in_a_full_thread(world, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_BYTES", 250_000)
    thread = await world.alice.starts(files=[("a.bin", noise(100_000)), ("a.bin", noise(100_000, 2))])
    await world.alice.asks("!rm uploads/a.bin", thread)
    assert "!purge" in await world.alice.asks("!files", thread, files=[("b.bin", noise(200_000, 3))])
    await world.alice.asks("!purge uploads/a.bin confirm", thread)
    assert "Saved" in await world.alice.asks("!files", thread, files=[("b.bin", noise(200_000, 3))])
    await until(lambda: not world.sql("SELECT 1 FROM traces"))
    assert noise(100_000)[5000:5040].lower() not in world.bytes_on_disk()


async def test_a_web_pages_markup_goes_with_it(world):
    thread = await world.alice.starts(files=[("a.html", f"<p>{MARKER}</p>".encode())])
    await world.alice.asks("!purge uploads/a.html confirm", thread)
    assert world.sql("SELECT path FROM versions") == world.sql("SELECT hash FROM blobs") == []


async def test_an_edit_that_is_under_way_does_not_bring_it_back(world, monkeypatch):
    world.model.will("Seen.")
    thread = await world.alice.starts(files=[("a.txt", f"{MARKER} one".encode())])
    save, saving, purged = FileStore.save, asyncio.Event(), asyncio.Event()

    async def slowly(*arguments, **named):
        saving.set()
        await purged.wait()
        return await save(*arguments, **named)

    monkeypatch.setattr(FileStore, "save", slowly)
    edit = call("edit_file", file_path="uploads/a.txt", old_string="one", new_string="two")
    world.model.will(edit, write("uploads/a.txt", "afresh"), "Done.")
    await world.alice.says("edit it", thread)
    await saving.wait()
    await world.alice.says("!purge uploads/a.txt confirm", thread)
    await until(lambda: "removed every version" in "".join(thread.replies))
    purged.set()
    await world.settled()
    assert world.sql("SELECT number, size FROM versions") == [(1, 6)] and not world.tables_holding(MARKER)
