"""`/files` and the file browser. None of it calls the model."""

import re

from tests.fakes.model import Say, call, write
from tests.fakes.people import Person
from tests.fakes.serving import until


async def with_files(world, files, text="hello", person=None, **more):
    world.model.will(Say(calls=[write(path, content).calls[0] for path, content in files.items()]), "Saved.")
    return await (person or world.alice).starts(text, **more)


async def test_files_shows_the_callers_latest_thread_with_a_picker(world):
    await with_files(world, {"old.md": "1"}, "the old one")
    await with_files(world, {"new.md": "12345"}, "the new one")
    await with_files(world, {"bobs.md": "1"}, "from Bob", world.bob)
    calls, posts = len(world.model.requests), len(world.slack.messages["C1"])

    view = await world.alice.slash()
    assert re.search(r"new.md\n5 B · v1 · \d{4}-\d\d-\d\d \d\d:\d\d", view.text) and "old.md" not in view.text
    assert "12345" in (await view.click("Open")).text
    assert "old.md" in (await view.click("the old one")).text
    assert (len(world.model.requests), len(world.slack.messages["C1"])) == (calls, posts)


async def test_files_with_no_thread_says_how_to_start(world):
    assert "Mention me" in (await world.alice.slash()).text
    assert "Nothing that you can see" in (await world.alice.slash("nonsense")).text


async def test_a_link_works_only_for_those_who_can_see_its_channel(world):
    private = await with_files(world, {"salaries.md": "1"}, "pay review", channel="G1")
    reply_link = f"<https://acme.slack.com/archives/G1/p1111111111222222?thread_ts={private.ts}&amp;cid=G1>"
    assert "salaries.md" in (await world.alice.slash(private.link)).text
    assert "salaries.md" in (await world.alice.slash(reply_link)).text
    refused = await world.bob.slash(private.link)
    assert "not in" in refused.text and "salaries" not in refused.text and "pay review" not in refused.text


async def test_a_button_proves_nothing_about_who_presses_it(world):
    private = await with_files(world, {"salaries.md": "a lot"}, channel="G1")
    modal = await world.alice.shortcut(private)
    assert "a lot" not in (await modal.click("Open", by=world.bob)).text
    guest = Person(world.slack, "Guest", team="T2", channel="G1")
    assert "salaries" not in (await guest.shortcut(private)).text


async def test_inside_a_thread_there_are_four_ways_to_the_files(world):
    thread = await with_files(world, {"plan.md": "the plan"})
    assert "plan.md" in (await world.bob.sees(thread).click("Files")).text
    assert "plan.md" in (await world.bob.shortcut(thread)).text
    assert "`plan.md` · 8 B · v1" in await world.alice.asks("!files", thread)
    assert "`plan.md`" in await (await world.alice.mentions("/files", thread)).answer()
    assert "the plan" in (await world.alice.sees(thread).click("plan.md")).text
    assert len(world.model.requests) == 2


async def test_show_and_help(world):
    thread = await with_files(world, {"my notes 2": "```\ncode\n```", "plan.md": "x" * 30_000})
    assert (await world.alice.asks("!show my notes 2", thread)).endswith("````\n```\ncode\n```\n````")
    assert "Next: `!show plan.md 1 2`" in await world.alice.asks("!show <http://plan.md|plan.md>", thread)
    assert "Did you mean plan.md" in await world.alice.asks("!show plam.md", thread)
    assert "`!show PATH [VERSION [PAGE]]`" in await world.alice.asks("!help", thread)
    assert len(world.model.requests) == 2
    assert await world.alice.asks("!important news", thread) == "You said: !important news"


async def test_500_files_page_properly(world):
    names = [f"{'long-folder-name/' * 4}{number:03}.md" for number in range(500)]
    for start in range(0, 500, 50):
        world.model.will(Say(calls=[write(name, "x").calls[0] for name in names[start : start + 50]]))
    world.model.will("Saved.")
    thread = await world.alice.mentions("hello")
    await thread.reply()
    view, seen = await world.alice.slash(), []
    while seen.extend(re.findall(r"\S+\.md", view.text)) or "Next" in view.labels:
        view = await view.click("Next")
    assert seen == names
    pages = [await world.alice.asks(f"!files {page}", thread) for page in range(1, 11)]
    assert re.findall(r"`(\S+\.md)`", "".join(pages)) == names
    assert "no page 11" in await world.alice.asks("!files 11", thread)


async def test_the_agents_working_notes_are_folded_away(world):
    world.model.will(call("web_search", query="otters"), write("report.md", "x"), "Done.")
    thread = await world.alice.starts()
    view = await world.alice.slash()
    assert "otters" not in view.text and "otters" in (await view.click("context/")).text
    assert "otters" not in await world.alice.asks("!files", thread)
    assert "context/web/otters" in await world.alice.asks("!files context", thread)


async def test_history_diff_restore_and_download_are_buttons(world):
    world.model.will(write("plan.md", "first\n"), write("plan.md", "second\n"), "Done.")
    thread = await world.alice.starts()
    opened = await (await world.bob.shortcut(thread)).click("Open")
    assert "-first\n+second" in (await opened.click("Diff")).text
    history = await opened.click("History")
    assert "v2 · written for Alice" in history.text
    assert "Restored from v1" in (await history.click("Restore")).text
    again = await history.click("Restore")
    assert "already" in again.text and "Sent to you" in (await again.click("Download")).text
    (sent,) = world.slack.messages["DUBOB"]
    assert thread.uploads == [] and world.slack.files[sent["files"][0]["id"]]["data"] == b"first\n"
    assert "v3 · restored from v1 by Bob" in await world.alice.asks("!history plan.md", thread)

    await world.alice.asks("!rm plan.md", thread)
    deleted = await (await (await world.alice.slash()).click("Deleted")).click("History")
    assert "first" in (await deleted.click("Restore")).text


async def test_a_long_file_opens_in_pages(world):
    thread = await with_files(world, {"long.txt": "a" * 2800 + "the second page"})
    opened = await (await world.alice.shortcut(thread)).click("Open")
    assert "the second page" not in opened.text and "the second page" in (await opened.click("Next")).text


def titles(view):
    """The picker has a date after each."""
    return [label.rpartition(" · ")[0] for label in view.labels]


async def test_a_title_follows_edits_and_deletions(world):
    thread = await world.alice.starts("the merger with Initech")
    await world.alice.asks("a second question", thread)
    await world.alice.edits(thread, thread.messages[0], "<@UBOT> the merger with Hooli")
    await until(lambda: world.slack.titles["C1", thread.ts] == "the merger with Hooli")
    assert titles(await world.bob.slash()) == ["the merger with Hooli"]
    await world.alice.deletes(thread, thread.messages[0])
    await until(lambda: world.slack.titles["C1", thread.ts] == "a second question")
    assert "merger" not in (await world.bob.slash(thread.link)).text + (await world.cli("threads")).out


async def test_a_command_alone_leaves_no_thread_in_the_picker(world):
    await with_files(world, {"plan.md": "1"}, "the plan")
    await world.alice.starts("/files", files=[("a.txt", b"a")])
    await world.alice.starts("/files")
    assert titles(await world.bob.slash()) == ["(only files)", "the plan"]
    assert "uploads/a.txt" in (await world.alice.slash()).text


async def test_a_folder_whose_name_is_a_number_is_not_a_page(world):
    many = {f"2/{number}.md": "x" for number in range(51)}
    thread = await with_files(world, {"2024/plan.md": "1", "tax 2023/a.md": "1", **many})
    for folder in ("2024", "tax 2023"):
        assert f"**1 file**\n- `{folder}/" in await world.alice.asks(f"!files {folder}", thread)
    assert "Next: `!files 2 2`" in await world.alice.asks("!files 2", thread)
    assert "Next: `!files / 2`" in await world.alice.asks("!files", thread)
    assert "`tax 2023/a.md`" in await world.alice.asks("!files / 2", thread)
