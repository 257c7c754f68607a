"""A skill's scripts, run as a model runs them, and what is left when a skill is removed."""

from tests.bot.commands.test_skills import MAIN, published
from tests.fakes.asking import told
from tests.fakes.model import call, read, write
from tests.fakes.report import python
from tests.fakes.skills import TOP, copy, does, skill, stored, text_of, zipped


def running(script):
    return f"import runpy; runpy.run_path('{TOP}/{script}', run_name='__main__')"


async def printed(world, files, code, *steps):
    """What the model is told of the code, once the skills `a` and `b` have these files."""
    files = [("s.zip", zipped({"a/SKILL.md": text_of("a"), "b/SKILL.md": text_of("b"), **files}))]
    await does(world, world.alice, copy("uploads/s.zip"), *steps, python(code), files=files)
    return world.model.last.results[0].removeprefix("<material>\n").removesuffix("\n</material>")


async def test_a_script_gets_the_files_that_it_names_and_only_what_it_prints_is_shown(sandbox, world):
    files = {"a/run.py": "import logs", "a/logs.py": "import glob; print(glob.glob('channel/logs/*.csv'))"}
    assert (
        await printed(world, files, running("a/run.py"), write("channel/logs/1.csv", "1")) == "['channel/logs/1.csv']"
    )


async def test_each_skill_has_its_own_modules_however_it_is_named(sandbox, world):
    files = {f"{name}/run.py": "import utils; print(utils.NAME)" for name in "ab"}
    files |= {f"{name}/utils.py": f"NAME = '{name}'" for name in "ab"}
    assert await printed(world, files, f"import channel.skills.a.run; {running('b/run.py')}") == "a\nb"


async def test_a_failure_shows_the_scripts_line_and_what_it_printed_through_streams_of_its_own(sandbox, world):
    wrapping = "".join(f"sys.{name} = io.TextIOWrapper(sys.{name}.buffer)\n" for name in ("stdout", "stderr"))
    told = await printed(world, {"a/run.py": f"import io, sys\n{wrapping}print('begun')\n1 / 0"}, running("a/run.py"))
    assert f"{TOP}/a/run.py, line 5: 1 / 0\nZeroDivisionError" in told
    assert "begun" in told


async def test_a_skill_is_deleted_whole_once_it_has_been_read(world):
    await does(world, world.bob, skill(), write(f"{TOP}/report/run.py", "1"))
    deleting = call("delete_file", file_path=f"{TOP}/report")
    assert "Read it first" in (await told(world, world.alice, "C1", deleting))[0]
    thread = await does(world, world.alice, read(MAIN), deleting)
    assert "Removed the skill `report`" in thread.replies[0]
    assert stored(world) == []


async def test_a_purge_says_that_the_team_still_has_the_file(world):
    thread = await published(world)
    assert "`!skills withdraw report`" in await world.alice.asks(f"!purge {MAIN} confirm", thread)
