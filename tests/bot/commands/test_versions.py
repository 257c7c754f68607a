"""Every change can be seen and taken back."""

from tests.fakes.model import call, read, write


async def two_versions(world):
    world.model.will(write("user_request.txt", "plan"), write("my plan.md", "a\nb\nc\n"), "One.")
    thread = await world.alice.starts()
    world.model.will(write("my plan.md", "a\nB\nc\nd\n"), write("new.md", "x"), "Two.")
    await (await world.bob.mentions("revise", thread)).answer()
    return thread


async def test_a_reply_that_changed_files_ends_with_one_quiet_line(world):
    thread = await two_versions(world)
    assert thread.posts[0]["blocks"][-2]["elements"][0]["text"] == "my plan.md v1, +3 -0"
    assert thread.footer == "my plan.md v2, +2 -1 · new.md v1, +1 -0"
    await (await world.bob.mentions("thanks", thread)).answer()
    assert thread.footer == ""


async def test_history_diff_and_show(world):
    thread = await two_versions(world)
    asked = world.bob.last["ts"].replace(".", "")
    history = await world.alice.asks("!history my plan.md", thread)
    assert "v2 · written for Bob, 8 B" in history and f"/p{asked}?thread_ts={thread.ts}" in history
    assert "v1 · written for Alice" in history
    assert "```diff\n@@ -1,3 +1,4 @@\n a\n-b\n+B\n c\n+d\n```" in await world.alice.asks("!diff my plan.md", thread)
    assert "-B\n+b" in await world.alice.asks("!diff “my plan.md” 2 1", thread)
    assert "a\nb\nc" in await world.alice.asks("!show `my plan.md` v1", thread)
    assert "versions are 1 to 2" in await world.alice.asks("!show my plan.md 3", thread)
    assert "`!restore PATH VERSION`" in await world.alice.asks("!restore my plan.md", thread)
    assert len(world.model.requests) == 6


async def test_a_deleted_file_is_restored_byte_for_byte(world):
    data = "é\r\n".encode("utf-16")
    thread = await world.alice.starts(files=[("a.txt", data)])
    assert "`!restore uploads/a.txt 1`" in await world.alice.asks("!rm uploads/a.txt", thread)
    assert await world.alice.asks("!files", thread) == "No files yet."
    assert "was deleted" in await world.alice.asks("!show uploads/a.txt", thread)
    assert "now v3" in await world.alice.asks("!restore uploads/a.txt 1", thread)
    await world.alice.asks("!get uploads/a.txt", thread)
    assert thread.uploads == [("a.txt", data)]


async def test_undo_takes_back_all_of_the_last_turn_and_only_once(world):
    thread = await two_versions(world)
    undone = await world.alice.asks("!undo", thread)
    assert "`my plan.md` restored from v1 (now v3)" in undone and "`new.md` deleted" in undone
    assert (await world.alice.asks("!undo", thread)).count("already undone") == 2
    assert "a\nb\nc" in await world.alice.asks("!show my plan.md", thread)


async def test_undo_brings_back_a_deleted_file_and_spares_a_later_change(world):
    world.model.will(write("keep.md", "x"), "Saved.")
    thread = await world.alice.starts()
    world.model.will(call("delete_file", file_path="keep.md"), write("uploads/a.txt", "agent's"), "Done.")
    await world.alice.asks("tidy up", thread)
    await world.bob.says("mine", thread, files=[("a.txt", b"Bob's")])
    await world.settled()
    undone = await world.alice.asks("!undo", thread)
    assert "`keep.md` restored from v1" in undone and "left alone: Bob changed it since" in undone


async def test_the_agent_learns_of_a_change_and_cannot_overwrite_it_unseen(world):
    thread = await two_versions(world)
    await world.alice.asks("!restore my plan.md 1", thread)
    world.model.will(write("my plan.md", "blind"), read("my plan.md"), write("my plan.md", "seen"), "Done.")
    await (await world.alice.mentions("go on", thread)).answer()
    refused, _, saved = world.model.last.texts("tool")[-3:]
    assert "my plan.md was restored from v1, and is now at version 3" in world.model.last.text
    assert "Read it first" in refused and "version 4" in saved


async def test_an_edit_does_not_count_as_seeing_a_teammates_version(world):
    edit = call("edit_file", file_path="uploads/a.txt", old_string="one", new_string="1")
    world.model.will(edit, write("uploads/a.txt", "blind"), "Done.")
    await world.alice.starts(files=[("a.txt", b"one two")])
    assert "Read it first" in world.model.last.results[0]


async def test_housekeeping_takes_neither_the_undo_nor_the_latest_thread(world):
    thread = await two_versions(world)
    world.model.will(write("user_request.txt", "more"), "Noted.")
    await (await world.alice.mentions("more", thread)).answer()
    await world.alice.starts("/help")
    assert "my plan.md" in (await world.alice.slash()).text
    assert "`my plan.md` restored" in await world.alice.asks("!undo", thread)
