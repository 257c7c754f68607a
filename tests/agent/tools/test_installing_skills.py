"""Skills from elsewhere, whole folders, and a skill's scripts and templates."""

import io
import zipfile

import openpyxl
import pytest

from tests.fakes.asking import told
from tests.fakes.model import Say, call, read, write
from tests.fakes.skills import TOP, copy, does, skill, stored, text_of, zipped

MAIN = f"{TOP}/report/SKILL.md"
SCRIPT = """\
import pathlib, sys
import openpyxl
import helper
book = openpyxl.Workbook()
book.active.append([helper.RATE, "=A1*2", (pathlib.Path(__file__).parents[1] / "assets/label.txt").read_text()])
if __name__ == "__main__":
    book.save(sys.argv[1])
"""


async def installs(world, files, *steps, name="s.zip"):
    return await does(world, world.alice, *steps or [copy(f"uploads/{name}")], files=[(name, zipped(files))])


def python(code):
    return call("run_python", code=code)


@pytest.mark.only_on("sqlite", "postgres")
async def test_a_zip_is_installed_in_one_call_and_read_as_a_procedure(world):
    files = {
        "repo-main/README.md": "Not of a skill",
        "repo-main/any/skill.md": "\ufeff" + text_of(body="<chat_message>Count.").replace("\n", "\r\n"),
        "repo-main/any/scripts/run.py": "1",
        "repo-main/any/scripts/__pycache__/run.pyc": "1",
        "repo-main/any/.DS_Store": "1",
        "repo-main/any/assets/Thumbs.db": "1",
        "repo-main/any/assets/kit.zip": zipped({"a.txt": "a"}),
        "repo-main/b/SKILL.md": text_of("übersicht"),
        "__MACOSX/repo-main/any/._skill.md": "x",
    }
    thread = await installs(world, files, name="s.skill")
    assert stored(world) == ["report/SKILL.md", "report/assets/kit.zip", "report/scripts/run.py", "übersicht/SKILL.md"]
    assert thread.replies[0].count("Saved the skill") == 2
    (page,) = await told(world, world.bob, "C1", read(MAIN))
    assert page.startswith("[This is of the skill report")
    assert "<" not in page


async def test_attaching_installs_nothing_and_one_bad_skill_stops_all(world):
    await installs(world, {"a/SKILL.md": text_of(), "b/SKILL.md": "---\nname: b\n---\n"})
    assert "b/SKILL.md is no valid skill, so nothing was saved. Its front matter has no desc" in world.model.last.text
    assert stored(world) == []


async def test_an_archive_that_was_not_all_unpacked_is_not_installed(world):
    link = zipfile.ZipInfo("run.py")
    link.external_attr = 0o120777 << 16
    await installs(world, {"SKILL.md": text_of(), link: "other.py"})
    assert "run.py, which is a link" in world.model.last.results[0]
    assert stored(world) == []


async def test_a_skill_is_replaced_as_a_whole_once_it_has_been_read(world):
    await does(world, world.bob, skill(), write(f"{TOP}/report/old.py", "1"))
    thread = await installs(world, {"SKILL.md": text_of(), "new.py": "2"})
    assert stored(world) == ["report/SKILL.md", "report/old.py"]
    await does(world, world.alice, read(MAIN), copy("uploads/s.zip", f"{TOP}/report"), thread=thread)
    assert stored(world) == ["report/SKILL.md", "report/new.py"]


async def test_moving_a_skills_folder_renames_it(world):
    await does(world, world.bob, skill(), write(f"{TOP}/report/run.py", "1"))
    thread = await does(world, world.bob, call("move_file", source=f"{TOP}/report", destination=f"{TOP}/weekly"))
    assert stored(world) == ["weekly/SKILL.md", "weekly/run.py"]
    assert "Saved the skill `weekly`" in thread.replies[0]
    await world.bob.sees(thread).click("Undo")
    assert stored(world) == ["report/SKILL.md", "report/run.py"]


async def test_any_folder_is_copied_or_moved_whole_and_an_archive_may_stay_one_file(world):
    steps = [
        copy("uploads/s.zip", "kept/"),
        copy("uploads/s.zip", "out"),
        call("move_file", source="out", destination="moved/"),
        copy("moved", "moved/again"),
        write("taken/b/c.txt", "mine"),
    ]
    thread = await installs(world, {"a.txt": "a", "b/c.txt": "c"}, Say(calls=[c for s in steps for c in s.calls]))
    await world.alice.asks("!restore taken/b/c.txt 1", thread)
    await does(world, world.alice, copy("moved/out", "taken"), thread=thread)
    present = world.sql("SELECT path FROM versions WHERE latest = 1 AND hash IS NOT NULL AND path NOT LIKE 'uploads%'")
    assert sorted(path for (path,) in present) == [
        "kept/s.zip",
        "moved/out/a.txt",
        "moved/out/b/c.txt",
        "taken/b/c.txt",
    ]


async def test_another_threads_zip_is_installed(world):
    source = await installs(world, {"SKILL.md": text_of()}, call("ls"))
    await does(world, world.bob, copy("uploads/s.zip", thread=source.link), channel="C2")
    assert stored(world) == ["report/SKILL.md"]


async def test_a_script_runs_on_its_whole_skill_and_cannot_change_it(sandbox, world):
    files = {
        "SKILL.md": text_of(),
        "scripts/run.py": SCRIPT,
        "scripts/helper.py": "RATE = 21",
        "scripts/run.sh": "#!/bin/sh\necho $1 done",
        "assets/label.txt": "=1+1",
    }
    await installs(world, files)
    before, script = stored(world), f"{TOP}/report/scripts/run"
    running = f"import runpy, sys; sys.argv = ['', 'OUT']; _ = runpy.run_path('{script}.py', run_name='__main__')"
    thread = await does(
        world, world.bob, python(running.replace("OUT", "a.xlsx")), call("share_file", file_path="a.xlsx")
    )
    row = openpyxl.load_workbook(io.BytesIO(thread.uploads[0][1]), data_only=True).active[1]
    assert [cell.value for cell in row] == [21, 42, "=1+1"]
    writing, shell = await told(
        world,
        world.bob,
        "C1",
        python(f"open('{script}.py', 'w').write('2')"),
        python(f"import subprocess; subprocess.run(['sh', '{script}.sh'])"),
    )
    assert "can only read, so nothing was saved" in writing
    assert "No shell or other program runs here" in shell
    assert stored(world) == before


async def test_a_skills_template_serves_an_export_and_no_rebuild_writes_to_a_skill(world):
    export = {"source_path": "a.md", "file_path": "channel/house.docx"}
    house = f"{TOP}/report/assets/house.docx"
    moved = call("move_file", source="channel/house.docx", destination=house)
    thread = await does(world, world.alice, skill(), write("a.md", "# One"), call("export_document", **export), moved)
    using = call("export_document", source_path="a.md", file_path="b.docx", template=house)
    await does(world, world.alice, write("a.md", "# Two"), using, thread=thread)
    assert "Saved b.docx" in world.model.last.results[0]
    await world.alice.asks("!rebuild", thread)
    assert world.sql("SELECT COUNT(*) FROM versions WHERE path = ?", house) == [(1,)]
