"""What the model is shown of an attachment, and what it can go on to read."""

import base64
import io
import json

import pytest
from PIL import Image

from tests.fakes import documents
from tests.fakes.documents import archive, sample
from tests.fakes.model import Say, call, read
from tests.fakes.serving import until

EXPECTED = json.loads(sample("expected.json"))
NAMES = sorted(EXPECTED)


def pictures(request):
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("L") for url in request.images]


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("names", [NAMES[at::4] for at in range(4)], ids=lambda names: names[0])
async def test_each_sample_gives_its_expected_result(world, names):
    for name in names:
        thread = await world.alice.starts("read", files=[(name, sample(name))])
        expected, seen = EXPECTED[name], world.model.last.asked
        assert [phrase for phrase in expected["must_contain"] if phrase not in seen] == [], name
        assert [phrase for phrase in expected["must_not_contain"] if phrase in seen] == [], name
        if expected.get("image") or name == "grey16.png":
            darkest, lightest = pictures(world.model.last)[0].getextrema()
            assert darkest < 100 < lightest, name
        assert thread.replies == [f"You said: {seen[:200]}".strip()], name  # with no notice under it


async def test_an_outline_comes_first_and_a_guessed_encoding_is_named(world):
    files = [(name, sample(name)) for name in ("docx_redline.docx", "cp1250.csv")] + [("plain.txt", "żółta".encode())]
    world.model.will(read("uploads/cp1250.csv"), "Read.")
    await world.alice.starts(files=files)
    seen = world.model.last.texts("user")[0]
    assert "<material>\n[Outline: 3 tracked changes, 1 comment\nHeadings, with their offsets: Order Form (2)]" in seen
    assert seen.count("[Read as ") == 1 and "[Read as windows-1250, which may be a guess." in seen
    assert "[Read as windows-1250" in world.model.last.results[0]


async def test_scans_go_as_images_a_few_at_a_time_and_any_page_on_request(either_api):
    world, path = either_api, "uploads/a.pdf"
    world.model.will(read(path), read(path, page=1), read(path, page=9), "Read.")
    await world.alice.starts(files=[("a.pdf", documents.pdf("a typed cover", *[None] * 7))])
    attached, paged, asked, past = world.model.requests
    assert "8 pages, 7 pages that read_file shows as an image" in attached.asked and len(attached.images) == 1
    assert [f"[Page {n} of {path}:]" in paged.asked for n in (2, 6, 7)] == [True, True, False]
    assert f'Next: read_file(file_path="{path}", offset=18)' in paged.texts("tool")[0]
    assert pictures(asked)[-1].size == (1200, 1600) and f"[Page 1 of {path}:]" in asked.asked
    assert "its pages are 1 to 8" in past.results[0]


async def test_grep_finds_a_phrase_that_a_pdf_wraps(world):
    page = "The supplier's total\nliability is capped, and the indem-\nnity is not."
    phrases = ["total liability", "indemnity", r"total\s+liab", "total indemnity", "not\\. Nor is"]
    world.model.will(Say(calls=[("grep", {"pattern": phrase}) for phrase in phrases]), "Found.")
    await world.alice.starts(files=[("a.pdf", documents.pdf(page, "Nor is this")), ("a.txt", page.encode())])
    plain, hyphened, pattern, absent, overleaf = world.model.last.results
    assert "uploads/a.pdf:2: The supplier" in plain and "[1 matching line.]" in plain and pattern == plain
    assert "uploads/a.pdf:3: " in hyphened and "uploads/a.pdf:4: " in overleaf and absent == "No matches."


async def test_an_archives_members_are_files_that_follow_its_versions_and_its_purge(world):
    first = archive({"docs/terms.docx": documents.docx("The zanzibar clause"), "old.txt": "stale"})
    world.model.will(read("uploads/a.zip/docs/terms.docx"), "Read.")
    thread = await world.alice.starts(files=[("a.zip", first)])
    assert "Holds 2 files: uploads/a.zip/docs/terms.docx, uploads/a.zip/old.txt" in world.model.last.texts("user")[0]
    assert world.model.last.results == ["<material>\n     1\tThe zanzibar clause\n</material>"]
    assert "terms.docx" in await world.alice.asks("!search zanzibar", thread)

    world.model.will("Seen.")
    await world.alice.asks("newer", thread, files=[("a.zip", archive({"docs/terms.docx": documents.docx("Mended")}))])
    assert "was deleted" in await world.alice.asks("!show uploads/a.zip/old.txt", thread)
    assert "+Mended" in await world.alice.asks("!diff uploads/a.zip/docs/terms.docx", thread)
    assert "with the 2 files unpacked from it" in await world.alice.asks("!purge uploads/a.zip", thread)
    await world.alice.asks("!purge uploads/a.zip confirm", thread)
    assert await world.alice.asks("!files", thread) == "No files yet."
    await world.alice.asks("next", thread)
    assert "zanzibar" not in world.model.last.text and "Mended" not in world.model.last.text


async def test_an_archive_that_comes_again_costs_no_edit_and_a_broken_one_no_member(world):
    data, path = archive({"a.txt": "one", "b.txt": "two"}), "uploads/p.zip/a.txt"
    world.model.will(call("edit_file", file_path=path, old_string="one", new_string="edited"), "Edited.")
    thread = await world.alice.starts(files=[("p.zip", data)])
    await world.alice.asks("cut short", thread, files=[("p.zip", data[:60])])
    assert "two" in await world.alice.asks("!show uploads/p.zip/b.txt", thread)
    await world.alice.asks("again", thread, files=[("p.zip", data)])
    assert f"{path} has been changed here, and keeps that change" in world.model.last.asked
    assert "edited" in await world.alice.asks(f"!show {path}", thread)
    await world.alice.asks("newer", thread, files=[("p.zip", archive({"a.txt": "theirs"}))])
    assert f"{path} replaced version 2, which had been changed here" in world.model.last.asked
    assert "stay as they are" in await world.alice.asks("!restore uploads/p.zip 1", thread)


async def test_a_kill_while_an_archive_is_saved_leaves_each_member_once(idle):
    world = idle
    await world.spawn()
    thread = await world.alice.mentions("read", files=[("a.zip", archive({f"{n}.txt": str(n) for n in range(300)}))])
    await until(lambda: world.sql("SELECT 1 FROM versions"))
    await world.kill()
    await world.spawn()
    assert "Holds 300 files" in await thread.answer()
    assert world.sql("SELECT COUNT(*), MAX(number) FROM versions") == [(301, 1)]


async def test_an_old_upload_keeps_the_reading_that_it_has(world):
    thread = await world.alice.starts(files=[("a.docx", documents.docx("as it reads today"))])
    await world.alice.asks("more", thread, files=[("b.docx", documents.docx("as it was once read"))])
    await world.stop()
    world.sql("UPDATE versions SET reading = (SELECT reading FROM versions WHERE path = 'uploads/b.docx')")
    await world.start()
    world.model.will(call("copy_file", source="uploads/a.docx", destination="c.docx"), read("c.docx"), "Read.")
    await world.alice.asks("read it", thread)
    assert "as it was once read" in world.model.last.results[0]
    assert "as it was once read" in await world.alice.asks("!show uploads/a.docx", thread)
