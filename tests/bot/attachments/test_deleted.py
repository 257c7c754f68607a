"""An upload goes with its message, unless somebody has since changed it."""

import asyncio
import io
import zipfile

import pytest

from agent.api import Agent
from agent.store import uploads
from agent.store.content import Content
from agent.store.versions import Act, Author
from bot.attachments.receive import Receiver
from tests.fakes.asking import search, told
from tests.fakes.discord import answers, started
from tests.fakes.model import Say, call, read, write
from tests.fakes.serving import until

MARKER = "zqxjsecret"
WRONG = ("wrong.txt", f"{MARKER} salaries".encode())


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.txt", text)
    return data.getvalue()


def present(world):
    return [
        path for (path,) in world.sql("SELECT path FROM versions WHERE latest = 1 AND hash IS NOT NULL ORDER BY path")
    ]


async def assert_gone(world):
    await world.settled()
    await until(lambda: not world.sql("SELECT 1 FROM traces"))
    assert world.tables_holding(MARKER) == set()
    assert MARKER.encode() not in world.bytes_on_disk()


async def test_the_wrong_file_goes_with_all_that_read_it(world):
    world.model.will(write("user_request.txt", MARKER), read("uploads/wrong.txt"), call("task", description=MARKER))
    world.model.will(f"It says {MARKER}.", "Seen.")
    page, archive = ("page.html", f"<p>{MARKER}</p>".encode()), ("all.zip", zipped(a=MARKER, b=MARKER * 2))
    thread = await world.alice.starts("see these", files=[WRONG, page, archive])
    await world.alice.asks("!mv uploads/all.zip/a.txt moved.txt", thread)
    await world.alice.deletes(thread, thread.messages[0])
    assert world.sql("SELECT path FROM versions") == []  # by the time of the acknowledgement
    await assert_gone(world)
    assert "wrong.txt" not in (await told(world, world.bob, "C1", search("salaries")))[0]


async def test_the_wrong_file_goes_on_discord(discord):
    thread = await started(discord)
    discord.world.model.will(read("uploads/wrong.txt"), "Seen.")
    message = await discord.alice.send(thread, "see this", attachments=[WRONG])
    await answers(discord, thread, 2)
    await discord.alice.delete(message)
    await until(lambda: not present(discord.world))
    await assert_gone(discord.world)


async def test_nobody_finds_it_while_the_threads_worker_is_busy(world):
    thread = await world.alice.starts(files=[("wrong.txt", b"harmless")])
    world.model.will("Seen.", Say("Done.", wait=(gate := asyncio.Event())))
    await world.alice.asks("and this", thread, files=[WRONG])
    upload = world.alice.last
    await world.alice.says("think hard", thread)
    await until(lambda: world.model.last.asked == "think hard")
    await world.alice.deletes(thread, upload)
    assert "wrong.txt" not in (await told(world, world.bob, "C1", search(MARKER)))[0]
    gate.set()


@pytest.mark.parametrize(("deleted", "left"), [(0, "two"), (1, "one")])
async def test_of_two_uploads_with_one_name_only_the_deleted_one_goes(world, deleted, left):
    world.model.brain = Say("Seen.")
    thread, messages = await world.alice.starts(), []
    for number, word in enumerate(("one", "two")):
        await world.alice.asks(
            "see", thread, files=[("a.txt", (MARKER if number == deleted else f"zebra{word}").encode())]
        )
        messages.append(world.alice.last)
    await world.alice.deletes(thread, messages[deleted])
    await assert_gone(world)
    assert f"zebra{left}" in await world.alice.asks("!show uploads/a.txt", thread)
    assert "uploads/a.txt" in await world.alice.asks(f"!search zebra{left}", thread)
    assert "attached" in await world.alice.asks("!history uploads/a.txt", thread)
    await world.alice.asks("and now?", thread)
    assert f"zebra{left}" in world.model.last.text


async def test_a_file_that_came_back_is_again_as_it_was_sent(world):
    world.model.will(write("plan.md", "as sent"), call("share_file", file_path="plan.md"), "Here.", "Seen.")
    thread = await world.alice.starts()
    await world.alice.asks("changed", thread, files=[("plan.md", MARKER.encode())])
    upload = world.alice.last
    assert world.sql("SELECT MAX(number) FROM versions WHERE path = 'plan.md'") == [(2,)]
    await world.alice.deletes(thread, upload)
    await assert_gone(world)
    assert "as sent" in await world.alice.asks("!show plan.md", thread)


async def test_deleting_a_newer_archive_brings_back_the_members_of_the_older(world):
    thread = await world.alice.starts(files=[("all.zip", zipped(a="first", b="second"))])
    await world.alice.asks("!files", thread, files=[("all.zip", zipped(a=MARKER, c=MARKER))])
    await world.alice.deletes(thread, world.alice.last)  # a command, too, takes its files with it
    await assert_gone(world)
    assert present(world) == ["uploads/all.zip", "uploads/all.zip/a.txt", "uploads/all.zip/b.txt"]


@pytest.mark.parametrize("text", ["<@UBOB> for you", "!files"])
async def test_a_deletion_that_lands_during_the_download_leaves_nothing(world, monkeypatch, text):
    thread, download = await world.alice.starts(), Receiver._download
    fetched, deleted = asyncio.Event(), asyncio.Event()

    async def slowly(*arguments):
        data = await download(*arguments)
        fetched.set()
        await deleted.wait()
        return data

    monkeypatch.setattr(Receiver, "_download", slowly)
    await world.alice.says(text, thread, files=[WRONG])
    await fetched.wait()
    await world.alice.deletes(thread, world.alice.last)
    deleted.set()
    await world.settled()
    assert world.tables_holding(MARKER) == set()
    assert MARKER.encode() not in world.bytes_on_disk()
    assert present(world) == []


async def test_the_next_start_finishes_what_a_stop_has_cut_off(world, monkeypatch):
    world.model.will("Seen.")
    thread, cleaning = await world.alice.starts(files=[WRONG]), asyncio.Event()

    async def never(*_, **__):
        cleaning.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(Agent, "drop_deleted", never)
        await world.alice.deletes(thread, thread.messages[0])
        await cleaning.wait()
        await world.stop()
    assert "blobs" in world.tables_holding(MARKER)
    await world.start()
    await assert_gone(world)


async def test_an_edit_that_drops_one_of_two_namesakes_takes_just_that_one(world):
    world.model.brain = Say("Seen.")
    thread = await world.alice.starts(files=[("a.txt", MARKER.encode()), ("a.txt", b"zebra kept")])
    message = thread.messages[0]
    message["files"][0] = {"id": message["files"][0]["id"], "mode": "tombstone"}
    await world.alice.edits(thread, message, message["text"])
    await assert_gone(world)
    await world.alice.asks("and now?", thread)
    assert "zebra kept" in world.model.last.said[0]


async def test_an_attachment_that_is_taken_off_a_discord_message_goes(discord):
    discord.world.model.brain = Say("Seen.")
    thread = await started(discord)
    message = await discord.alice.send(thread, "see these", attachments=[WRONG, ("right.txt", b"kept")])
    await answers(discord, thread, 2)
    del discord.backend.get_message(thread.id, message.id).attachments[0]
    await discord.alice.edit(message, "see these")
    await until(lambda: present(discord.world) == ["uploads/right.txt"])
    await assert_gone(discord.world)


async def test_an_edit_by_somebody_who_is_now_refused_loses_no_file(world):
    thread = await world.alice.starts(files=[("a.txt", b"kept")])
    await world.restart(THREADPAD_ALLOWED_USERS="UBOB")
    await world.alice.edits(thread, thread.messages[0], "edited")
    await world.settled()
    assert present(world) == ["uploads/a.txt"]


# Steps, and what is left of them once the message `wrong` is deleted. An empty version keeps a later one's number.
HISTORIES = {
    "wrong edit": "a:wrong a:edit",
    "wrong rm": "",
    "wrong other": "a: a:other",
    "wrong other edit": "a: a:other a:edit",
    "other edit wrong": "a:other a:edit",
    "other wrong restore-other": "a:other a: a:other",
    "wrong other restore-wrong": "a: a:other",
    "wrong rm restore-wrong edit": "a:wrong a: a:wrong a:edit",
    "wrong mv": "",
    "wrong mv edit": "a:wrong a: b:wrong b:edit",
    "other wrong mv": "a:other",
    "wrong cp": "b:wrong",
}


async def test_which_versions_go(stores):
    files, author, left = stores.files, Author("Alice"), {}
    for number, steps in enumerate(HISTORIES):
        first, second, message = f"{number}/a", f"{number}/b", f"m{number}"
        path = first
        for step in steps.split():
            cause = uploads.cause_of(message + step, "") if step in ("wrong", "other") else f"{number}:{step}"
            if step in ("mv", "cp"):
                how = {"act": Act.MOVED_HERE} if step == "mv" else {}
                await files.copy(
                    "a", await files.latest("a", path), path := second, author, cause=cause, based_on=0, **how
                )
            else:
                content = None if step == "rm" else Content(step.removeprefix("restore-").encode())
                await files.save("a", path, content, author, cause=cause, action=step)
        async with stores.database.transaction("a") as tx:
            await files.drop(tx, "a", await uploads.going_with(tx, "a", message + "wrong"))
        versions = [version for path in (first, second) for version in reversed(await files.history("a", path))]
        left[steps] = " ".join([f"{version.name}:{await stores.reader.start(version)}" for version in versions])
    assert left == HISTORIES


async def test_editing_the_words_beside_a_file_that_came_back_changes_no_file(world):
    world.model.will(write("plan.md", "as sent"), call("share_file", file_path="plan.md"), "Here.", "Seen.")
    thread = await world.alice.starts()
    await world.alice.asks("changed", thread, files=[("plan.md", b"changed")])
    before = world.sql("SELECT id FROM versions")
    await world.alice.edits(thread, world.alice.last, "I changed it")
    await world.settled()
    assert world.sql("SELECT id FROM versions") == before


@pytest.mark.parametrize("now", [{"mode": "hidden_by_limit"}, {"name": "b.txt", "size": 4, "url_private": "renamed"}])
async def test_a_file_that_slack_shows_otherwise_at_an_edit_is_still_that_file(world, now):
    thread = await world.alice.starts(files=[("a.txt", b"kept")])
    message, before = thread.messages[0], world.sql("SELECT id, path FROM versions")
    message["files"] = [{"id": message["files"][0]["id"], **now}]
    await world.alice.edits(thread, message, "edited")
    await world.settled()
    assert world.sql("SELECT id, path FROM versions") == before
