"""context/ counts toward a thread's limits. A full thread still talks, and says what it could not keep."""

import base64
import io
import re
import zipfile

import pytest

from tests.fakes import documents
from tests.fakes.model import call, read, write
from tests.fakes.report import python, results

pytestmark = pytest.mark.only_on("sqlite")

LONG = "".join(f"row {number} of the ledger\n" for number in range(5000))


@pytest.mark.parametrize(("limit", "value"), [("THREAD_BYTES", 5), ("THREAD_FILES", 1)])
async def test_the_model_has_no_more_room_in_context_than_elsewhere(world, monkeypatch, limit, value):
    monkeypatch.setattr(f"agent.store.files.adding.{limit}", value)
    _, told = await results(
        world,
        write("a.md", "12345"),
        write("context/b.md", "more"),
        write("context/brief.md", "more"),
        call("copy_file", source="a.md", destination="context/routine-1.md"),
    )
    assert "holds its limit" in told[1]
    assert "can only be read" in told[2]
    assert "can only be read" in told[3]
    assert world.sql("SELECT path FROM versions") == [("a.md",)]


async def test_nor_has_code(world, sandbox, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_BYTES", 5)
    _, told = await results(world, python("import os; os.mkdir('context'); open('context/a', 'w').write('123456')"))
    assert "holds its limit" in told[0]


async def test_a_paste_is_read_from_the_record_and_a_page_is_shown_in_part(idle, site, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_BYTES", 0)
    world = await idle.start(THREADPAD_FETCH_ALLOW="127.0.0.1")
    world.model.will(lambda request: read(re.search(r"All of it is in (\S+):", request.asked)[1], offset=2500, limit=5))
    world.model.will(call("fetch_url", url=f"{site.url}/otters"), call("web_search", query="otters"), "Done.")
    thread = await world.alice.starts(f"{LONG} and read <{site.url}/otters>")
    middle, page, found = world.model.last.texts("tool")
    assert "row 2501 of" in middle
    assert re.search("수달은.*holds its limit.*is not kept", page, re.DOTALL)
    assert re.search("<material>.*holds its limit.*is not kept", found, re.DOTALL)
    assert thread.replies == ["Done."]
    assert world.sql("SELECT path FROM versions") == []


async def test_a_call_whose_result_cannot_be_kept_has_not_failed(idle, server, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_BYTES", 0)
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(documents.picture((9, 9))).decode()}
    server.results["count"] = {"content": [{"type": "text", "text": LONG}, image]}
    world = await idle.start()
    thread, (told,) = await results(world, call("count"))
    assert told.startswith("<material>\nrow 0 of")
    assert re.search(r"It gave a file\. This thread holds.*Only the start and end.*is not kept", told, re.DOTALL)
    assert "row 0 of" in (await world.alice.asks("!search ledger", thread)).replace("*", "")


async def test_grep_says_that_it_has_not_searched_a_paste_in_the_record(world, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_BYTES", 0)
    thread = await world.alice.starts(LONG)
    path = re.search(r"All of it is in (\S+):", world.model.last.asked)[1]
    searches = call("grep", pattern="row 2500 "), call("grep", pattern="row 2500 ", path=path)
    _, told = await results(world, *searches, thread=thread)
    assert path in told[-2]
    assert "row 2500 of" in told[-1]


async def test_a_page_and_its_source_are_both_saved_or_neither(world, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_FILES", 1)
    await world.alice.starts(files=[("p.html", b"<html><body><h1>Hi</h1><p>text</p></body></html>")])
    assert "p.html was not saved" in world.model.last.asked
    assert world.sql("SELECT path FROM versions") == []


async def test_an_archive_without_room_says_that_its_files_are_kept(world, monkeypatch):
    monkeypatch.setattr("agent.store.files.adding.THREAD_FILES", 1)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "text")
    await world.alice.starts(files=[("z.zip", packed.getvalue())])
    assert "are kept, in uploads/z.zip/" in world.model.last.asked
