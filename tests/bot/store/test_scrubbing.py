"""An erased thread's rows and bytes go in steps, behind everything else."""

import asyncio
import gzip
import random
import re
import sqlite3
from contextlib import closing

import pytest

from agent.db import sqlite_gaps, sqlite_words
from agent.store.content import Content
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author
from bot.store import erasure, threads
from bot.store.opening import open_stores
from tests.fakes.serving import until
from tests.releases.sample import FOLDER

MARKER = "zqxjmarker"
on_sqlite = pytest.mark.only_on("sqlite")


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


async def test_a_large_thread_is_gone_at_once_and_its_key_is_free_only_when_its_rows_are(world):
    thread, other = await world.alice.starts(MARKER), await world.bob.starts()
    await world.settled()
    async with open_stores(world.database) as stores:
        for number in range(3):
            content = Content(random.Random(number).randbytes(3 << 20), "image", b"")
            await stores.files.save(
                thread.key, f"{number}.png", content, Author("A"), cause=str(number), action="saved"
            )
        async with stores.database.transaction(thread.key) as tx:
            for number in range(450):
                await stores.transcript.put(tx, thread.key, Entry(str(number), Kind.ASIDE, "Bob", MARKER))
        await erasure.forget(stores, thread.key)  # and then this process is killed, before any step
    assert thread.key not in (await world.cli("threads")).out and world.tables_holding(MARKER)
    assert await world.bob.asks("still here?", other) == "You said: still here?"

    await world.slack.announce("C1", world.alice.writes("<@UBOT> afresh", thread).messages[-1])
    assert await thread.answer() == "You said: afresh" and MARKER not in world.model.last.text
    assert "No files" in await world.alice.asks("!files", thread)
    await world.restart()
    await until(lambda: world.sql("SELECT scrubbed FROM erased") == [(1,)])
    assert not world.tables_holding(MARKER) and MARKER.encode() not in world.bytes_on_disk()
    assert "afresh" in await world.alice.asks("!search afresh", thread)


@on_sqlite
async def test_an_erasure_rewrites_no_other_threads_index_and_not_the_file(stores, location):
    async with stores.database.transaction() as tx:
        await tx.rows("UPDATE sqlite_sequence SET seq = 1000 WHERE name = 'threads'")
        await threads.add(tx, threads.Thread("far", "", "", "", "", 0, 0))
    for number in range(20):
        content = Content(random.Random(number).randbytes(50_000).hex(" ", 3).encode())
        await stores.files.save("far", f"{number}.txt", content, Author("A"), cause=str(number), action="saved")
    for key in "ab":
        await stores.transcript.add(key, Entry("1", Kind.ASIDE, "Bob", f"{MARKER}{key} words"))
    await stores.database.scrub([])
    before = location.read_bytes()
    await erasure.forget(stores, "a")
    await erasure.scrub(stores)
    after = location.read_bytes()
    changed = sum(before[at : at + 4096] != after[at : at + 4096] for at in range(0, len(before), 4096))
    assert changed < len(before) / 4096 / 20 and f"{MARKER}a".encode() not in on_disk(location)
    assert [len(await stores.finder.search(key, "words")) for key in "ab"] == [0, 1]


@on_sqlite
async def test_an_index_is_made_anew_while_others_write_delete_and_search(stores, location, monkeypatch):
    monkeypatch.setattr(sqlite_words, "_STEP_ROWS", 1)
    for number in range(80):
        await stores.transcript.add(
            "ab"[number % 2], Entry(str(number), Kind.ASIDE, "Bob", f"old {MARKER}{'ab'[number % 2]}")
        )
    await erasure.forget(stores, "b")
    scrubbing = asyncio.create_task(erasure.scrub(stores))
    await until(lambda: stores.database.rows("SELECT 1 FROM passage_terms_refills"))
    for count in range(10):  # from both ends, so on both sides of how far it has come
        async with stores.database.transaction("a") as tx:
            await stores.transcript.put(tx, "a", Entry(str(2 * count), Kind.ASIDE, "Bob", "edited"))
            await stores.transcript.remove(tx, "a", str(78 - 2 * count))
            await stores.transcript.put(tx, "a", Entry(f"new{count}", Kind.ASIDE, "Bob", "meanwhile"))
    for _ in ("during", "after"):
        assert [len(await stores.finder.search("a", word, 100)) for word in ("old", "edited", "meanwhile")] == [
            20,
            10,
            10,
        ]
        await scrubbing
    assert b"zqxjmarkerb" not in on_disk(location) and b"zqxjmarkera" in on_disk(location)


@on_sqlite
async def test_an_index_outlasts_any_number_of_erasures(stores):
    """SQLite 3.40 adds a level with each full merge, and calls the index malformed at 2,000."""
    sizes = []
    for number in range(30):
        await stores.transcript.add("a", Entry(str(number), Kind.ASIDE, "Bob", "word"))
        await stores.database.words.make_anew([1])
        sizes += await stores.database.rows("SELECT length(block) AS n FROM passage_terms_0_data WHERE id = 10")
    assert sizes[-1] == sizes[1] and len(await stores.finder.search("a", "word", 100)) == 30


@on_sqlite
async def test_retention_goes_on_while_the_disk_cannot_be_cleared(idle):
    world = await idle.start()
    old, erased = await world.alice.starts(), await world.alice.starts()
    await world.settled()
    await world.stop()
    with closing(sqlite3.connect(world.database)) as db:
        db.executescript("PRAGMA auto_vacuum = 1; VACUUM; UPDATE threads SET active_at = active_at - 86400 * 31")
    assert "auto_vacuum = 0" in (await world.cli("forget", erased.key)).err
    await world.start(THREADPAD_RETENTION_DAYS="30")
    await until(lambda: world.sql("SELECT 1 FROM erased WHERE thread = ?", old.key))


def test_copies_that_secure_delete_misses_are_cleared_and_nothing_else_changes(tmp_path):
    path, dice, erased = tmp_path / "db", random.Random(1), set()

    def remnants():
        return {int(number) for number in re.findall(rb"M(\d{5})zz", on_disk(path))} & erased

    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA secure_delete = ON; PRAGMA journal_mode = WAL; CREATE TABLE m (thread, text); BEGIN")
        db.execute("CREATE INDEX by_thread ON m (thread)")
        for number in range(60_000):
            thread = number // 40 + dice.randrange(15)
            db.execute("INSERT INTO m VALUES (?, ?)", (thread, f"M{thread:05}zz " * dice.choice([*range(1, 40), 900])))
        erased.update(dice.sample(range(1500), 700))
        db.executemany("DELETE FROM m WHERE thread = ?", [(thread,) for thread in dice.sample(sorted(erased), 700)])
        db.execute("COMMIT")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        rows = db.execute("SELECT rowid, * FROM m").fetchall()
        assert remnants()

        stale = sqlite_gaps.find(path, 0, path.stat().st_size)
        db.execute("BEGIN IMMEDIATE")
        assert not sqlite_gaps.clear(path, stale)
        db.execute("COMMIT")
        assert sqlite_gaps.clear(path, stale) and not remnants()
        assert db.execute("SELECT rowid, * FROM m").fetchall() == rows
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@on_sqlite
async def test_the_promise_holds_in_a_file_of_format_1_that_was_written_without_secure_delete(idle):
    idle.database.write_bytes(gzip.decompress((FOLDER / "format-1.db.gz").read_bytes()))
    ((key,),) = idle.sql("SELECT key FROM threads")
    with closing(sqlite3.connect(idle.database, isolation_level=None)) as old:
        old.execute("PRAGMA secure_delete = OFF")
        for text in (MARKER * 5000, MARKER * 9, None):  # in free pages, and inside a page that is in use
            old.execute("UPDATE inbox SET payload = ? WHERE payload IS NULL OR payload LIKE 'zq%'", (text,))
    assert MARKER.encode() in idle.bytes_on_disk() and b"4711" in idle.bytes_on_disk()
    assert (await idle.cli("forget", key)).status == 0
    assert not re.search(rb"zqxjmarker|door code|sales", idle.bytes_on_disk())


@on_sqlite
async def test_an_urgent_writer_waits_for_one_other_at_most(stores):
    order = []

    async def write(name, urgent=False):
        async with stores.database.transaction(urgent=urgent):
            order.append(name)

    await asyncio.gather(*(write(number) for number in range(50)), write("urgent", urgent=True))
    assert order.index("urgent") == 1 and len(order) == 51
