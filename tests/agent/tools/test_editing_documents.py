"""An edit of a document is a version like any other."""

import asyncio
import time
from datetime import UTC, datetime

from tests.fakes import documents
from tests.fakes.asking import runs
from tests.fakes.model import Say, call, read, write
from tests.fakes.redlines import clause, contract, reading
from tests.fakes.report import export, results
from tests.fakes.serving import until

PATH, TERMS = "uploads/terms.docx", contract(clause("Pay within thirty days."))


def edit(path, old, new, **more):
    return call("edit_file", file_path=path, old_string=old, new_string=new, **more)


async def test_a_redline_is_searched_shared_compared_and_undone(world):
    calls = edit(PATH, "thirty", "sixty", comment="As agreed"), call("grep", pattern="sixty")
    thread, (told, found, _) = await results(
        world, *calls, call("share_file", file_path=PATH), files=[("terms.docx", TERMS)]
    )
    assert told == f"Edited {PATH} (version 2). The change is tracked as Alice's, with the comment."
    assert found.startswith(f"<material>\n{PATH}:1: 1. Pay within [Deleted by Alice: thirty][Inserted by Alice: sixty]")
    assert "terms.docx" in thread.footer
    assert "As agreed" in reading(thread.uploads[-1][1])
    assert "+1. Pay within [Deleted by Alice" in await world.alice.asks(f"!diff {PATH}", thread)
    await world.alice.asks("!undo", thread)
    await world.alice.asks(f"!get {PATH}", thread)
    assert thread.uploads[-1][1] == TERMS


async def test_an_archive_is_said_to_lack_the_edit_of_its_member(world):
    steps = edit("uploads/p.zip/terms.docx", "thirty", "sixty"), call("share_file", file_path="uploads/p.zip")
    _, told = await results(world, *steps, files=[("p.zip", documents.archive({"terms.docx": TERMS}))])
    assert "lacks the changes to uploads/p.zip/terms.docx" in told[1]


async def test_a_rebuild_leaves_an_edited_export_alone(world):
    steps = write("memo.md", "Pay within thirty days."), export("memo.md", "memo.docx")
    thread, _ = await results(world, *steps, edit("memo.docx", "thirty", "sixty"), edit("memo.md", "Pay", "Bill"))
    assert "not updated" in await world.alice.asks("!files", thread)
    await world.alice.asks("!rebuild", thread)
    assert world.sql("SELECT number, recipe FROM versions WHERE path = 'memo.docx' AND latest = 1") == [(2, None)]


async def test_other_kinds_are_refused_with_what_to_do_instead(world):
    files = [("a.pdf", documents.pdf("a")), ("a.xlsx", documents.xlsx()), ("a.txt", b"a"), ("b.docx", b"\0\1")]
    step = Say(calls=[edit(f"uploads/{name}", "a", "b", comment="Why").calls[0] for name, _ in files])
    await results(world, step, files=files)
    pdf, workbook, text, broken = world.model.last.texts("tool")
    assert "Ask for the Word file" in pdf
    assert "run_python" in workbook
    assert "only be added in Word" in text
    assert "is corrupt" in broken


async def test_the_model_is_shown_a_slide_that_it_has_edited(world):
    steps = edit("uploads/d.pptx", "Roadmap", "Plan"), read("uploads/d.pptx", page=1)
    _, told = await results(world, *steps, files=[("d.pptx", documents.slides())])
    assert told == ["Edited uploads/d.pptx (version 2).", "This is page 1 of uploads/d.pptx."]
    assert len(world.model.last.images) == 1


async def test_a_crash_repeats_no_edit(idle):
    world = idle
    world.search.wait = asyncio.Event()
    world.model.will(Say(calls=[*edit(PATH, "days", "days net").calls, ("web_search", {"query": "slow"})]), "Done.")
    await world.spawn()
    thread = await world.alice.mentions("go", files=[("terms.docx", TERMS)])
    await until(lambda: world.search.queries and world.sql("SELECT 1 FROM versions WHERE number = 2"))
    await world.kill()
    world.search.wait = None
    await world.spawn()
    await thread.reply()
    assert world.sql("SELECT MAX(number) FROM versions") == [(2,)]


async def test_a_routines_edit_bears_its_owners_name(clock, world):
    soon = datetime.fromtimestamp(time.time() + 3600, UTC).isoformat()
    schedule = call("schedule", when=soon, note="Extend the term", repeat="FREQ=DAILY")
    await results(world, schedule, files=[("terms.docx", TERMS)])
    await runs(world, clock, edit(PATH, "thirty", "sixty"), "Extended.")
    assert world.model.last.results[0].endswith("The change is tracked as Alice's.")
