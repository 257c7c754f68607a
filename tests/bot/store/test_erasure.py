"""Erased threads, deleted messages, and retention."""

import asyncio
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from bot.store.opening import SCHEMAS
from tests.fakes.model import Say, call, tomorrow, write
from tests.fakes.people import Person
from tests.fakes.serving import until

MARKER = "zqxjmarker"
TOMORROW = (datetime.now(UTC) + timedelta(days=1)).isoformat()
ERASED = "I have erased this thread."


def holders(world):
    """SQLite's index keeps a deleted word in its inner pages until it is next rewritten."""
    return world.tables_holding(MARKER) - {"passage_terms_0_data", "passage_terms_0_idx"}


async def a_full_thread(world):
    world.model.will(
        *(write("same.md", "in both threads"), write(f"{MARKER}.md", MARKER), write(f"{MARKER}.md", MARKER * 2)),
        *(call("schedule", when=TOMORROW, note=MARKER), call("task", description=MARKER), MARKER, f"Kept {MARKER}."),
    )
    thread = await world.alice.starts(f"remember {MARKER}", files=[("a.txt", f"{MARKER} word ".encode() * 9000)])
    await world.settled()
    assert holders(world) >= {"messages", "passage_terms", "blobs", "versions", "follow_ups"}
    return thread


async def assert_gone(world, thread):
    await until(lambda: not world.sql("SELECT 1 FROM erased WHERE scrubbed = 0"))
    assert not world.tables_holding(MARKER) and MARKER.encode() not in world.bytes_on_disk()
    assert world.tables_holding(thread.key) <= {"erased", "epochs", "procrastinate_jobs"}


async def test_forget_stops_the_turn_and_leaves_no_trace_and_spares_other_threads(world):
    thread = await a_full_thread(world)
    world.model.will(
        write("same.md", "in both threads"), "Saved.", Say(MARKER * 9, wait=asyncio.Event(), midway=True, chunk=9)
    )
    other = await world.bob.starts()
    assert "`!forget confirm`" in await world.alice.asks("!forget", thread) and holders(world)
    await world.alice.says(f"more {MARKER}", thread)
    await until(lambda: len(thread.replies) == 3 and MARKER in thread.replies[2])
    await world.alice.says(f"waiting {MARKER}", thread)
    await world.alice.says("!forget confirm", thread)
    assert "Stopped" in await thread.reply() and (await thread.answer()).startswith(ERASED)
    await world.settled()
    await assert_gone(world, thread)
    assert "in both threads" in await world.bob.asks("!show same.md", other)
    assert "same.md" in await world.bob.asks("!search both", other)


async def test_forget_waits_for_the_files_that_were_asked_for_before_it(world):
    thread = await a_full_thread(world)
    world.slack.faults["files.getUploadURLExternal"].append(slow := asyncio.Event())
    await world.alice.says("!get all", thread)
    await world.alice.says("!forget confirm", thread)
    await until(lambda: world.sql("SELECT 1 FROM turns WHERE lane = 'forget' AND running = 1"))
    await world.bob.starts()  # which takes longer than an erasure
    slow.set()
    assert "files.zip" in await thread.reply() and (await thread.answer()).startswith(ERASED)
    assert [name for name, _ in thread.uploads] == ["files.zip"]


async def test_neither_history_nor_a_late_event_brings_it_back(world):
    thread = await a_full_thread(world)
    first = thread.messages[0]
    await world.alice.asks("!forget confirm", thread)
    await world.slack.announce("C1", first)
    await world.alice.edits(thread, first, first["text"] + " again")
    await world.restart()
    await (await world.bob.mentions("what was said here?", thread)).answer()
    await world.caught_up()
    assert world.model.last.said[0].endswith("what was said here?") and len(thread.replies) == 3
    assert not world.tables_holding(MARKER)
    assert (await world.alice.asks("!forget confirm", thread)).startswith("Only the person")  # it is now Bob's


async def test_only_the_starter_or_an_admin_may_forget(world):
    thread = await world.alice.starts(MARKER)
    for text in ("!forget", "!forget confirm"):
        assert "or an admin" in await world.bob.asks(text, thread)
    assert "`!forget [confirm]`" in await world.alice.asks("!forget it", thread)
    admin = Person(world.slack, "Root", is_admin=True)
    world.slack.refuse["users.info"] = "service_unavailable"
    assert "Nothing was erased" in await admin.asks("!forget confirm", thread) and holders(world)
    del world.slack.refuse["users.info"]
    assert (await admin.asks("!forget confirm", thread)).startswith(ERASED) and not holders(world)


async def test_the_operator_forgets_beside_a_server_whose_reply_is_stuck(world):
    thread, stuck = await a_full_thread(world), asyncio.Event()
    world.slack.trouble = lambda method: stuck if method.startswith("chat.") else None
    await world.alice.says(f"more {MARKER}", thread)
    await until(lambda: "more" in world.model.last.asked)
    assert (await world.cli("forget", thread.key)).out == f"Erased {thread.key}.\n"
    stuck.set()
    assert (await world.bob.starts()).replies == ["You said: hello"]
    await world.settled()
    await assert_gone(world, thread)
    assert "Stopped, as the thread was erased." in thread.replies
    missing = await world.cli("forget", "slack:nothing")
    assert missing.status == 1 and "no thread" in missing.err


@pytest.mark.only_on("sqlite")
async def test_while_another_program_reads_it_says_so_and_the_next_start_finishes(idle, monkeypatch):
    monkeypatch.setattr("bot.commands.erase.SCRUB_SECONDS", 0.3)
    world = await idle.start()
    thread = await world.alice.starts(MARKER)
    with closing(sqlite3.connect(world.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM messages").fetchall()
        assert "may still be on the disk" in await world.alice.asks("!forget confirm", thread)
        assert (await world.bob.starts()).replies == ["You said: hello"]
        await world.stop()
        reader.execute("COMMIT")
        await world.start()
        await until(lambda: world.sql("SELECT scrubbed FROM erased") == [(1,)])
    await world.settled()
    await assert_gone(world, thread)


@pytest.mark.only_on("sqlite")
async def test_the_terminal_forgets_its_own_thread_and_goes_on(idle):
    ran = await idle.cli("chat", stdin=f"{MARKER}\n/forget confirm\nwhat now\n")
    assert ERASED in ran.out and ran.out.endswith("You said: what now\n") and MARKER not in idle.model.last.text
    assert MARKER.encode() not in idle.bytes_on_disk()


async def test_a_deleted_message_leaves_the_record_the_index_and_the_window(world):
    world.model.brain = Say("Noted.")
    thread = await world.alice.starts(f"first {MARKER}")
    await world.alice.asks("a neighbour", thread)
    await world.alice.asks(f"{MARKER} is long. " * 2000, thread)
    long = world.alice.last
    world.model.will(call("search_history", query=MARKER), f"It was {MARKER}.")
    await world.alice.asks("look it up", thread)
    reply = thread.posts[-1]
    await world.alice.says(f"<@UBOB> between us: {MARKER}", thread)
    await world.settled()
    for message in (thread.messages[0], long, reply, aside := world.alice.last):
        await world.alice.deletes(thread, message)
    await world.slack.announce("C1", aside)  # a late copy
    await world.settled()
    assert world.sql("SELECT kind, text FROM messages WHERE text LIKE ?", f"%{MARKER}%") == []
    assert holders(world) <= {"checkpoints", "checkpoint_blobs"}  # the model's own query
    assert (await world.cli("search", "--thread", thread.key, MARKER)).out == "Nothing matches.\n"
    assert "a neighbour" in (await world.cli("search", "--thread", thread.key, "neighbour")).out
    await world.alice.mentions("and now?", thread)
    await until(lambda: world.model.last.asked == "and now?")
    assert [item.role for item in world.model.last.items if MARKER in item.text] == ["call"]


@pytest.mark.parametrize("path", ["context/history/1", "context\\history\\1", "context / history/1"])
async def test_a_reading_of_the_record_goes_with_the_message_however_its_path_was_spelled(world, path):
    world.model.will(call("read_file", file_path=path), "Noted.")
    thread = await world.alice.starts(MARKER)
    assert MARKER in world.model.last.results[0]
    await world.alice.deletes(thread, thread.messages[0])
    await world.settled()
    assert not holders(world)


async def test_the_saved_window_is_cleaned_without_waiting_for_another_turn(world):
    world.model.brain = Say("Noted.")
    thread = await world.alice.starts()
    await world.alice.asks(MARKER, thread)
    await world.alice.deletes(thread, world.alice.last)
    await world.settled()
    assert not holders(world)


async def test_deleting_a_request_stops_its_turn_and_a_waiting_one_is_never_seen(world):
    thread = await world.alice.starts()
    world.model.will(Say("Never.", wait=asyncio.Event()))
    await world.alice.says(f"running {MARKER}", thread)
    running = world.alice.last
    await until(lambda: len(world.model.requests) == 2)
    await world.alice.says(f"waiting {MARKER}", thread)
    await world.alice.deletes(thread, world.alice.last)
    await world.alice.says("kept", thread)
    await world.alice.deletes(thread, running)
    assert "Stopped" in await thread.reply() and await thread.answer() == "You said: kept"
    await world.settled()
    assert MARKER not in world.model.last.text and not holders(world)


async def test_retention_spares_a_thread_that_was_written_in_while_the_bot_was_down(world):
    woken, idle = await world.alice.starts(MARKER), await world.alice.starts()
    await world.settled()
    await world.stop()
    world.sql("UPDATE threads SET active_at = active_at - 86400 * 31")
    world.alice.writes("still here", woken)
    await world.start(THREADPAD_RETENTION_DAYS="30")
    assert await woken.answer() == "You said: still here" and MARKER in world.model.last.text
    await until(lambda: world.sql("SELECT thread FROM erased WHERE scrubbed = 1") == [(idle.key,)])


async def test_retention_erases_idle_threads_but_not_one_with_a_follow_up(world):
    idle, recent = await world.alice.starts(MARKER), await world.alice.starts()
    world.model.will(call("schedule", when=TOMORROW, note="later"), "Will do.")
    expecting = await world.alice.starts()
    await world.settled()
    await world.stop()
    world.sql("UPDATE threads SET active_at = active_at - 86400 * CASE WHEN key = ? THEN 29 ELSE 31 END", recent.key)
    await world.start(THREADPAD_RETENTION_DAYS="30")
    await until(lambda: world.sql("SELECT thread FROM erased WHERE scrubbed = 1") == [(idle.key,)])
    assert world.sql("SELECT key FROM threads ORDER BY id") == [(recent.key,), (expecting.key,)]
    await assert_gone(world, idle)


async def test_no_table_with_a_thread_escapes_erasure(world):
    world.model.will(write("a.md", "x"), call("schedule", when=tomorrow(), note="later"))
    world.model.will(call("remember", note="a note"), "Done.")
    thread = await world.alice.starts()
    await world.settled()
    world.sql("CREATE TABLE a_later_feature (thread TEXT NOT NULL)")
    for insert in (
        "a_later_feature (thread) VALUES (?)",
        "unindexed (thread, path, version) VALUES (?, 'a.md', 1)",
        "addresses (thread, digest, message_id) VALUES (?, 'a', 'a')",
        "overtaken (thread, sent_at) VALUES (?, 1e12)",
        "recipes (thread, cause, family, inputs, job, printed) VALUES (?, 'a', 'a', '[]', '{}', '')",
        "questions (thread, turn, kind, message, calls, to_notify) "
        "SELECT thread, 1, 'approval', message, '[]', '{}' FROM follow_ups WHERE thread = ?",
    ):
        world.sql(f"INSERT INTO {insert}", thread.key)
    scripts = [step.script for schema in SCHEMAS for step in schema.values()]
    with_a_thread = set(re.findall(r"CREATE TABLE (\w+) \([^;]*?\bthread TEXT", ";".join(scripts)))
    with_a_thread -= set(re.findall(r"DROP TABLE (\w+)", ";".join(scripts)))
    passing = {"erased", "turns", "loose_ends"}  # which empty themselves, or are filled by the erasure
    assert with_a_thread - world.tables_holding(thread.key) == passing  # or this test must fill it too
    await world.alice.asks("!forget confirm", thread)
    await world.settled()
    assert world.tables_holding(thread.key) - {"procrastinate_jobs"} == {"erased", "epochs"}  # a job is only the key


async def test_a_deleted_pastes_file_goes_with_the_edits_that_were_made_to_it(world):
    world.model.will(
        call("edit_file", file_path="context/message-1.txt", old_string="the end", new_string="fin"), "Done."
    )
    thread = await world.alice.starts(f"{MARKER} is long. " * 2000 + "the end")
    assert world.sql("SELECT COUNT(base) FROM blobs") == [(1,)]
    await world.alice.deletes(thread, thread.messages[0])
    assert world.sql("SELECT path FROM versions") == []
    await world.settled()
    assert world.sql("SELECT hash FROM blobs") == []


async def test_an_erasure_ends_the_sign_of_work_that_a_cut_off_turn_has_left(world):
    thread = await world.alice.starts()
    await world.settled()
    world.slack.status["C1", thread.ts] = "processing"
    await world.alice.says("!forget confirm", thread)
    await world.settled()
    assert thread.replies[1].startswith(ERASED) and not thread.spinning
