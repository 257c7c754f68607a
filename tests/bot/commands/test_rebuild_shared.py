"""Results that are the channel's, or are made from its files."""

import pytest

from agent.compute import inputs
from agent.compute.making import Made, save
from agent.compute.rebuild import Rebuild
from agent.store import spaces
from agent.store.content import Content
from agent.store.recipes import Job, JobKind
from agent.store.results import results_of
from agent.store.standing import standing_of
from agent.store.versions import Act, Author
from bot.commands.recipes import recipe_of
from tests.fakes.model import call, read, write
from tests.fakes.report import download, python, results

CHANNEL = spaces.of_channel("slack", "C1")
DATA, TOTAL = "channel/n.txt", "channel/total.txt"
ALICE = Author("Alice")


def adding(sources, *targets):
    writes = "".join(f"open({target!r}, 'w').write(str(n))\n" for target in targets)
    return python(f"n = sum(int(open(name).read()) for name in {sources!r})\nprint('read', n)\n{writes}")


async def changes(world, text):
    return (await results(world, read(DATA), write(DATA, text)))[0]


@pytest.mark.usefixtures("sandbox")
async def test_each_thread_rebuilds_what_it_sees_of_one_job(world):
    first, _ = await results(world, write(DATA, "1"), adding([DATA], TOTAL, "own.txt"))
    second = await changes(world, "5")
    assert "1 result out of date" in second.footer
    assert (await world.alice.asks("!rebuild", second)).startswith("Rebuilt 1 file.\n")
    assert world.sql("SELECT path FROM versions WHERE thread = ?", second.key) == []
    assert await download(world, second, TOTAL) == b"5"
    await world.alice.asks("!rebuild", first)
    assert await download(world, first, "own.txt") == b"5"


@pytest.mark.usefixtures("sandbox")
async def test_a_result_of_one_threads_own_files_is_rebuilt_only_there(world):
    first, _ = await results(world, write(DATA, "1"), write("m.txt", "700"), adding([DATA, "m.txt"], TOTAL))
    second = await changes(world, "5")
    await results(world, write("m.txt", "9000"), thread=second)
    assert "can only be rebuilt there: http" in await world.alice.asks("!rebuild", second)
    assert "read 701" not in await world.alice.asks(f"!history {TOTAL}", second)
    assert "read 701" in await world.alice.asks(f"!history {TOTAL}", first)
    await world.alice.asks("!rebuild", first)
    assert await download(world, second, TOTAL) == b"705"


@pytest.mark.usefixtures("sandbox")
async def test_a_shared_job_finds_no_file_of_the_thread_that_rebuilds_it(world):
    code = f"import os\nname = 'm.txt' if os.path.exists('m.txt') else {DATA!r}\n"
    await results(world, write(DATA, "1"), python(f"{code}open({TOTAL!r}, 'w').write(open(name).read())"))
    second = await changes(world, "5")
    await results(world, write("m.txt", "private"), thread=second)
    await world.alice.asks("!rebuild", second)
    assert await download(world, second, TOTAL) == b"5"


@pytest.mark.usefixtures("sandbox")
async def test_code_does_not_replace_another_threads_result_unseen(world):
    await results(world, python(f"open({TOTAL!r}, 'w').write('1')"))
    _, (refusal,) = await results(world, python(f"open('own.txt', 'w').write('2')\nopen({TOTAL!r}, 'w').write('2')"))
    assert "have not seen" in refusal
    assert world.sql("SELECT path FROM versions") == [(TOTAL,)]


@pytest.mark.usefixtures("sandbox")
async def test_the_channels_markdown_is_exported_with_a_chart_of_the_thread(world):
    spec = {"mark": "bar", "encoding": {"x": {"field": "a"}, "y": {"field": "b", "type": "quantitative"}}}
    _, told = await results(
        world,
        write("channel/d.csv", "a,b\nx,1\n"),
        call("make_chart", spec=spec, file_path="c.png", data_path="channel/d.csv"),
        write("channel/memo.md", "![](c.png)"),
        call("export_document", source_path="channel/memo.md", file_path="channel/memo.docx"),
    )
    assert "Saved channel/memo.docx" in told[-1]


class Side:
    """One thread of the channel, whose jobs are saved without being run."""

    def __init__(self, stores, key):
        self.key, self.stores = key, stores.seen_from(spaces.Spaces(key, CHANNEL))
        self.files = self.stores.files

    async def writes(self, path, text):
        content = Content(text.encode())
        return await self.files.save(self.key, path, content, ALICE, cause=f"{self.key}{path}{text}", action="written")

    async def makes(self, path, *sources, code="its code"):
        given = {name: await self.files.require(self.key, name) for name in sources}
        is_shared = all(file.space == CHANNEL for file in given.values())
        job = Job(kind=JobKind.CODE, body=code, given=sources, is_shared=is_shared)
        channel = CHANNEL if any(file.space == CHANNEL for file in given.values()) else ""
        made = Made(job, given, {path: Content(b"made")}, "its output", frozenset(), channel=channel)
        await save(self.stores, self.key, made, {path: (path, 0)}, ALICE, self.key + path)

    async def takes(self, old, new, act):
        source = await self.files.require(self.key, old)
        await self.files.copy(self.key, source, new, ALICE, cause=self.key + new, based_on=0, act=act)

    async def mark(self, path):
        standing = (await standing_of(self.stores, [await self.files.require(self.key, path)])).get(path)
        return standing and standing.mark

    async def recipe(self, path):
        return await recipe_of(self.stores, await self.files.require(self.key, path))


@pytest.fixture
async def a(stores):
    await (side := Side(stores, "a")).writes("n.txt", "1")
    await side.writes(DATA, "1")
    return side


@pytest.fixture
def b(stores):
    return Side(stores, "b")


async def test_a_namesake_is_no_input(a, b):
    await a.makes(TOTAL, "n.txt")
    await b.writes("n.txt", "2")
    assert await b.mark(TOTAL) is None
    await a.writes("n.txt", "3")
    assert await b.mark(TOTAL) == "out of date"


async def test_a_change_shows_through_another_threads_own_result(a, b):
    await a.makes("step.txt", DATA)
    await a.makes(TOTAL, "step.txt")
    await b.writes(DATA, "2")
    assert [await b.mark(TOTAL), await a.mark("step.txt")] == ["out of date"] * 2


async def test_an_old_own_file_that_hides_an_input_is_not_taken_for_it(stores, a, b):
    await a.makes(TOTAL, DATA)
    await b.writes("old.txt", "2")
    await stores.database.write("UPDATE versions SET path = ? WHERE path = 'old.txt'", DATA)
    assert await b.mark(TOTAL) is None


@pytest.mark.parametrize(("act", "mark"), [(Act.MOVED_HERE, "out of date"), (Act.COPIED, "not updated")])
async def test_a_result_that_goes_into_the_channel_still_follows_its_input(a, b, act, mark):
    await a.makes("total.txt", "n.txt")
    await a.takes("total.txt", TOTAL, act)
    await a.writes("n.txt", "2")
    await a.writes("total.txt", "made again")
    assert [await a.mark(TOTAL), await b.mark(TOTAL)] == [mark] * 2


@pytest.mark.parametrize(("act", "mark"), [(Act.MOVED_HERE, "out of date"), (Act.COPIED, "not updated")])
async def test_a_result_that_goes_into_a_thread_still_follows_its_input(a, b, act, mark):
    await a.makes(TOTAL, DATA)
    await b.takes(TOTAL, "total.txt", act)
    await a.writes(DATA, "2")
    assert await b.mark("total.txt") == mark


@pytest.mark.parametrize("way", ["copied", "edited", "edited and moved", "a copy of the channel's"])
async def test_every_thread_sees_that_a_file_came_of_an_old_one_in_another_thread(a, b, way):
    await a.makes(made := "channel/step.txt" if way == "a copy of the channel's" else "step.txt", DATA)
    if way == "a copy of the channel's":
        await a.takes(made, "step.txt", Act.COPIED)
    elif way != "copied":
        await a.writes("step.txt", "edited")
    if act := {"copied": Act.COPIED, "edited and moved": Act.MOVED_HERE}.get(way):
        await a.takes("step.txt", TOTAL, act)
    else:
        await a.makes(TOTAL, "step.txt")
    assert await b.mark(TOTAL) is None
    await b.writes(DATA, "2")
    assert [await a.mark(TOTAL), await b.mark(TOTAL)] == ["not updated"] * 2


@pytest.fixture
async def old(stores, a):
    """A thread from before the upgrade, with a result of its own channel/n.txt."""
    await (side := Side(stores, "b")).writes("old.txt", "70")
    await stores.database.write("UPDATE versions SET path = ? WHERE path = 'old.txt'", DATA)
    await side.makes("total.txt", DATA)
    return side


async def rebuilt(side):
    """Returns the problems."""
    before, work = await results_of(side.stores, side.key), Rebuild(side.stores, side.key, Author("Alice", "m"))
    await work.run(before, set(before.out_of_date))
    return work.problems


async def test_an_old_own_input_is_followed_past_its_namesake_in_the_channel(old):
    await old.takes(DATA, "mine.txt", Act.MOVED_HERE)
    assert await old.mark("total.txt") is None
    await old.writes("mine.txt", "71")
    assert await old.mark("total.txt") == "out of date"


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("is_moved", [False, True])
async def test_an_old_job_on_a_threads_own_folder_is_rebuilt_from_none_of_the_channels_files(a, old, is_moved):
    await a.writes("channel/theirs.txt", "5")
    code = "import glob\nopen('sum.txt', 'w').write(str(sum(int(open(n).read()) for n in glob.glob('channel/*'))))"
    await old.makes("sum.txt", DATA, code=f"{code}  # n.txt")
    await old.writes("total.txt", "edited")
    if is_moved:
        await old.takes(DATA, "mine.txt", Act.MOVED_HERE)
    await old.writes("mine.txt" if is_moved else DATA, "71")
    assert await rebuilt(old) == {}
    assert await old.stores.reader.start(await old.files.require("b", "sum.txt")) == "71"


@pytest.mark.usefixtures("sandbox")
async def test_a_rebuild_shares_nothing_of_a_job_that_has_shared_nothing(old):
    await old.makes("sum.txt", DATA, code="for name in 'sum.txt', 'channel/new.txt': open(name, 'w').write('71')")
    await old.writes(DATA, "71")
    assert "all of the channel's threads would see" in (await rebuilt(old))["sum.txt"]
    assert await old.files.latest("b", "channel/new.txt") is None


async def test_a_moved_result_takes_no_words_of_its_job_along(stores, a):
    await a.makes("total.txt", "n.txt")
    await a.takes("total.txt", TOTAL, Act.MOVED_HERE)
    assert "its " not in repr(await stores.database.rows("SELECT * FROM recipes WHERE thread = ?", CHANNEL))


async def test_a_purge_in_the_thread_keeps_the_recipe_of_its_shared_result(stores, a):
    await a.makes(TOTAL, "n.txt")
    async with stores.database.transaction("a") as tx:
        await stores.recipes.after_a_purge(tx, "a")
    assert (await a.recipe(TOTAL)).body == "its code"


async def test_a_purge_in_the_channel_takes_what_threads_printed_of_its_files(stores, a):
    await a.makes("total.txt", DATA)
    async with stores.database.transaction(CHANNEL) as tx:
        await stores.recipes.after_a_purge(tx, CHANNEL)
    assert (await a.recipe("total.txt")).printed == ""


async def test_a_result_outlasts_its_thread_and_says_so(stores, a, b):
    await a.writes("salaries.txt", "1")
    await a.makes(TOTAL, "salaries.txt", DATA)
    async with stores.database.transaction("a") as tx:
        await stores.recipes.detach(tx, "a")
    await b.writes(DATA, "2")
    assert "salaries" not in repr(await stores.database.rows("SELECT * FROM recipes WHERE thread = ?", CHANNEL))
    assert (await b.recipe(TOTAL)).sentence.endswith("of a thread that has been erased.")
    assert await b.mark(TOTAL) == "not updated"


@pytest.mark.parametrize(
    ("code", "given"),
    [
        ("row['channel']", []),
        ("glob('*.txt')", ["n.txt"]),
        ("glob('channel/*.txt')", [DATA]),
        ("os.listdir('channel')", [DATA]),
    ],
)
async def test_code_is_given_the_channels_files_only_where_it_names_them(a, code, given):
    assert [*await inputs.named_in(a.stores, "a", code)] == given
