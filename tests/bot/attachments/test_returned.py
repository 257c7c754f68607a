"""A file that the bot sent, and that someone attaches again."""

from tests.fakes.model import call, read, write


async def sent(world, path="docs/plan.md"):
    world.model.will(write(path, "draft"), call("share_file", file_path=path), "Here.")
    return await world.alice.starts()


async def test_it_becomes_the_next_version_which_the_agent_must_read_before_it_overwrites(world):
    thread = await sent(world)
    world.model.will(write("docs/plan.md", "blind"), read("docs/plan.md"), "Thanks.")
    await world.alice.asks("mended", thread, files=[("plan.md", b"mended")])
    assert "docs/plan.md was sent earlier and has come back, so this is now also its version 2" in world.model.last.text
    refused, text = world.model.last.texts("tool")[-2:]
    assert "Read it first" in refused and text == "<material>\n     1\tmended\n</material>"
    assert "v2 · came back as uploads/plan.md v1 by Alice" in await world.alice.asks("!history docs/plan.md", thread)
    assert "mended" in await world.alice.asks("!show uploads/plan.md", thread)


async def test_it_does_not_replace_a_file_that_has_changed_meanwhile(world):
    thread = await sent(world)
    world.model.will(write("docs/plan.md", "newer"), "Changed.")
    await world.alice.asks("change it", thread)
    await world.alice.asks("mine", thread, files=[("plan.md", b"mended")])
    assert "It was not replaced by this attachment: it has changed since" in world.model.last.asked
    assert (await world.alice.asks("!show docs/plan.md", thread)).endswith("newer")


async def test_only_a_file_that_was_sent_and_has_come_back_changed_gets_a_version(world):
    world.model.will(write("my plan.md", "draft"), "Saved.")
    thread = await world.alice.starts()
    await world.alice.asks("unrelated", thread, files=[("my plan.md", b"another plan")])
    assert "sent earlier" not in world.model.last.asked
    await world.alice.asks("!get my plan.md", thread)
    await world.alice.asks("the same", thread, files=[("my plan.md", b"draft")])
    assert "has come back unchanged" in world.model.last.asked
    await world.alice.asks("as Discord names it", thread, files=[("my_plan.md", b"mended")])
    assert "now also its version 2" in world.model.last.asked


async def test_of_two_that_were_sent_under_one_name_neither_is_replaced(world):
    thread = await sent(world, "api/plan.md")
    world.model.will(write("web/plan.md", "other"), call("share_file", file_path="web/plan.md"), "Here.")
    await world.alice.asks("and the other", thread)
    await world.alice.asks("mine", thread, files=[("plan.md", b"mended")])
    assert "api/plan.md and web/plan.md were sent under this name. It replaced none" in world.model.last.asked
    assert world.sql("SELECT MAX(number) FROM versions") == [(1,)]


async def test_somebody_elses_download_of_a_newer_version_does_not_cost_its_change(world):
    thread = await sent(world)
    world.model.will(write("docs/plan.md", "newer"), "Changed.")
    await world.alice.asks("change it", thread)
    await (await (await world.bob.shortcut(thread)).click("Open")).click("Download")
    await world.alice.asks("mine", thread, files=[("plan.md", b"mended")])
    assert "It was not replaced" in world.model.last.asked
    await world.alice.asks("!get docs/plan.md", thread)
    await world.alice.asks("again", thread, files=[("plan.md", b"mended again")])
    assert "also its version 3. Its version 1 was sent too" in world.model.last.asked


async def test_it_follows_a_move(world):
    thread = await sent(world)
    await world.alice.asks("!mv docs/plan.md final.md", thread)
    await world.alice.asks("mine", thread, files=[("plan.md", b"mended")])
    assert "final.md was sent earlier and has come back, so this is now also its version 2" in world.model.last.asked
