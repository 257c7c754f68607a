"""Results know their inputs, and are made again when those change."""

import asyncio
import io
import re
import zipfile

import docx
import pytest

from agent.text.rows import changed_rows
from tests.fakes import report
from tests.fakes.model import Say, call, read, write
from tests.fakes.report import download, python, results
from tests.fakes.serving import until

pytestmark = pytest.mark.usefixtures("sandbox")


def doubling(source, *targets):
    writes = "".join(f"open({target!r}, 'w').write(str(2 * n))\n" for target in targets)
    return python(f"n = int(open({source!r}).read())\nprint('read', n)\n{writes}")


async def gives(world, thread, number, name="n.txt"):
    return await world.alice.asks("!files", thread, files=[(name, str(number).encode())])


def stale(listing):
    return re.findall(r"`([^`]+)` · .*out of date", listing)


async def test_a_corrected_workbook_goes_through_to_the_memo(world):
    thread, _ = await results(world, *report.steps(), files=[("sales.xlsx", report.workbook(40))])
    history = await world.bob.asks("!history totals.csv", thread)
    assert "totals.csv v1 was made from uploads/sales.xlsx v1, by this code" in history
    assert "load_workbook" in history and "It printed" in history and "out of date" not in history
    corrected = [("sales.xlsx", report.workbook(40, correction=500_000))]
    _, (listed, shown) = await results(world, call("ls"), read("totals.csv"), thread=thread, files=corrected)
    everything = ["chart.png", "cleaned.xlsx", "memo.docx", "memo.md", "totals.csv"]
    assert re.findall(r"(\S+) \(.*out of date", listed) == everything and "out of date" in shown
    assert "now out of date" in world.model.last.asked and "5 results out of date" in thread.footer
    reply, calls, sent = world.bob.sees(thread), len(world.model.requests), len(thread.uploads)
    assert stale(await world.alice.asks("!files", thread)) == everything

    reread = asyncio.Event()
    world.model.will(Say(calls=read("memo.md").calls, wait=reread), call("share_file", file_path="memo.docx"), "Sound.")
    assert "Rebuilding" in (await reply.click("Rebuild")).text
    told, west = await thread.reply(), sum(row[2] for row in report.orders(40, 500_000) if row[1] == "West")
    assert told.startswith("Rebuilt 5 files.\n")
    assert told.index(f"+West,{west}") < told.index("`chart.png` v2: drawn again")
    assert sorted(name for name, _ in thread.uploads[sent:]) == ["chart.png", "cleaned.xlsx"]
    reread.set()
    assert await thread.answer() == "Sound."
    assert len(world.model.requests) == calls + 3
    memo = docx.Document(io.BytesIO(dict(thread.uploads[sent:])["memo.docx"]))
    assert f"West leads, with ${west:,}" in memo.paragraphs[1].text
    history = await world.alice.asks("!history memo.docx", thread)
    assert "rebuilt by Bob" in history and "made from memo.md v2, chart.png v2" in history
    assert "made from memo.md v1, chart.png v1" in await world.alice.asks("!history memo.docx 1", thread)
    assert await world.alice.asks("!rebuild", thread) == "Nothing is out of date."
    await results(world, thread=thread)
    assert "were made again" in world.model.last.text
    assert "The last rebuild" in await world.alice.asks("!undo", thread)
    assert stale(await world.alice.asks("!files", thread)) == everything


async def test_an_edited_result_is_left_alone_and_a_failure_keeps_the_old_version(world):
    steps = [
        doubling("uploads/n.txt", "a.txt", "b.txt", "gone.txt"),
        doubling("a.txt", "c.txt"),
        write("b.txt", "mine"),
    ]
    thread, _ = await results(world, *steps, call("delete_file", file_path="gone.txt"), files=[("n.txt", b"1")])
    assert stale(await gives(world, thread, "oops")) == ["a.txt", "c.txt"]
    told = await world.alice.asks("!rebuild", thread)
    assert "`a.txt` keeps its old version" in told and "ValueError" in told and "It needs a.txt" in told
    assert await download(world, thread, "a.txt") == b"2"
    assert stale(await gives(world, thread, 1)) == []
    await gives(world, thread, 5)
    told = await world.alice.asks("!rebuild a.txt", thread)
    assert told.startswith("Rebuilt 1 file. 1 result is still out of date.")
    assert "`b.txt` is left alone" in await world.alice.asks("!rebuild", thread)
    assert [await download(world, thread, f"{name}.txt") for name in "abc"] == [b"10", b"mine", b"20"]
    assert "gone.txt" not in await world.alice.asks("!files", thread)
    await world.alice.asks("!restore b.txt 1", thread)
    assert stale(await world.alice.asks("!files", thread)) == ["b.txt"]


async def test_moves_are_followed_and_only_files_that_were_read_count(world):
    code = doubling("uploads/n.txt", "a.txt").calls[0][1]["code"]
    copied = call("copy_file", source="a.txt", destination="kept.txt")
    thread, _ = await results(world, python(code, "uploads"), copied, files=[("n.txt", b"1"), ("other.txt", b"1")])
    assert stale(await gives(world, thread, 2, "other.txt")) == []
    await world.alice.asks("!mv a.txt out/z.txt", thread)
    await world.alice.asks("!mv uploads/n.txt m.txt", thread)
    await results(world, read("m.txt"), write("m.txt", "4"), thread=thread)
    assert "`out/z.txt` v2" in await world.alice.asks("!rebuild m.txt", thread)
    assert [await download(world, thread, name) for name in ("out/z.txt", "kept.txt")] == [b"8", b"2"]
    assert "`kept.txt` is left alone: it is a copy" in await world.alice.asks("!rebuild kept.txt", thread)
    assert "neither a result" in await world.alice.asks("!rebuild uploads/other.txt", thread)


async def test_a_slow_rebuild_holds_up_no_command_and_can_be_stopped(world):
    code = "n = open('uploads/n.txt').read()\nwhile n == '2': pass\nopen('a.txt', 'w').write(n)"
    thread, _ = await results(world, python(code), files=[("n.txt", b"1")])
    await gives(world, thread, 2)
    await world.alice.says("!rebuild", thread)
    await until(lambda: world.sql("SELECT 1 FROM turns WHERE lane = 'rebuild' AND running = 1"))
    assert stale(await world.alice.asks("!files", thread)) == ["a.txt"]
    assert (await world.alice.asks("!stop", thread)).startswith("Stopped. Nothing was rebuilt. 1 result is still")


async def test_the_browser_shows_a_recipe_and_a_purge_takes_it_away(world):
    thread, _ = await results(world, doubling("uploads/n.txt", "a.txt"), files=[("n.txt", b"73914")])
    await gives(world, thread, 2)
    listing = await world.alice.shortcut(thread)
    assert "out of date" in listing.text and "Rebuild (1)" in listing.labels
    opened = await listing.click("Open")
    assert "made from uploads/n.txt v1" in opened.text and "because of uploads/n.txt v2" in opened.text
    recipe = (await opened.click("Recipe")).text
    assert "str(2 * n)" in recipe and "read 73914" in recipe
    assert "made from it stays: `a.txt`" in await world.alice.asks("!purge uploads/n.txt confirm", thread)
    assert world.sql("SELECT printed FROM recipes") == [("",)]
    await world.alice.asks("!purge a.txt confirm", thread)
    assert world.sql("SELECT 1 FROM recipes") == []


@pytest.mark.only_on("sqlite")
async def test_an_output_that_is_no_longer_made_and_an_upload_that_was_cleaned(world):
    cleaning = python("t = open('uploads/n.txt').read(); open('uploads/n.txt', 'w').write(t.strip())")
    each = python("for word in (t := open('uploads/n.txt').read()).split(): open(f'{word}.txt', 'w').write(t)")
    thread, _ = await results(world, cleaning, each, files=[("n.txt", b"a b ")])
    for words, left in (("a c", "keeps its old version. Its code no longer"), ("a c d", "is left alone")):
        await gives(world, thread, words)
        told = await world.alice.asks("!rebuild", thread)
        assert f"`b.txt` {left}" in told
        assert "used as it came" in told
    assert await download(world, thread, "c.txt") == b"a c d"


async def test_sheets_and_charts_need_no_model_and_moved_rows_are_no_news(world):
    ranking = python(
        "rows = [line.split(',') for line in open('uploads/n.csv').read().split()]\n"
        "rows.sort(key=lambda row: -int(row[1]))\n"
        "print(*map(','.join, rows), sep='\\n', file=open('ranks.csv', 'w'))"
    )
    rows = [f"r{number},{number}" for number in range(40)]
    shared = call("share_file", file_path="ranks.csv")
    thread, _ = await results(world, ranking, shared, files=[("n.csv", "\n".join(rows).encode())])
    calls = len(world.model.requests)
    await gives(world, thread, "\n".join(["r0,99", *rows[1:]]), "n.csv")
    told = await world.alice.asks("!rebuild", thread)
    assert re.findall(r"^[-+]r.*", told, re.MULTILINE) == ["-r0,0", "+r0,99"]
    assert thread.uploads[-1][1].startswith(b"r0,99\n")
    await world.settled()
    assert len(world.model.requests) == calls


async def test_a_purged_result_is_not_made_again(world):
    steps = [doubling("uploads/n.txt", "a.txt", "secret.txt", "moved.txt")]
    thread, _ = await results(world, *steps, files=[("n.txt", b"1")])
    await world.alice.asks("!mv moved.txt elsewhere.txt", thread)
    await world.alice.asks("!purge secret.txt confirm", thread)
    await world.alice.asks("!purge elsewhere.txt confirm", thread)
    await gives(world, thread, 2)
    assert (await world.alice.asks("!rebuild", thread)).startswith("Rebuilt 1 file.")
    assert world.sql("SELECT DISTINCT path FROM versions ORDER BY path") == [("a.txt",), ("uploads/n.txt",)]


@pytest.mark.parametrize("listed", [(), ("uploads",)])
async def test_a_folder_that_has_gained_a_file_is_summed_whole_but_for_the_sum_itself(world, listed):
    code = "import glob\nn = sum(int(open(p).read()) for p in glob.glob('uploads/*.txt'))\n"
    summing = python(code + "open('uploads/sum.txt', 'w').write(str(n))", *listed)
    thread, _ = await results(world, summing, files=[("n.txt", b"1"), ("m.txt", b"10")])
    await gives(world, thread, 100, "new.txt")
    await gives(world, thread, 2)
    assert "now also draws on uploads/new.txt" in await world.alice.asks("!rebuild", thread)
    assert await download(world, thread, "uploads/sum.txt") == b"112"


def summing(pattern):
    code = f"import glob\nopen('sum.txt', 'w').write(str(sum(int(open(p).read()) for p in glob.glob({pattern!r}))))"
    return python(code)


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.txt", text)
    return [("q.zip", out.getvalue())]


async def test_a_sum_over_an_archive_follows_the_members_that_come_and_go(world):
    thread, _ = await results(world, summing("uploads/q.zip/*.txt"), files=zipped(a="1", b="10"))
    for members, total in (({"a": "1", "b": "10", "c": "100"}, b"111"), ({"a": "1"}, b"1")):
        await world.alice.asks("!rebuild", thread, files=zipped(**members))
        assert await download(world, thread, "sum.txt") == total


async def test_a_sum_takes_in_a_new_result_of_the_job_before_it_and_drops_a_file_that_was_moved_away(world):
    each = python("import glob\nfor p in glob.glob('uploads/*.txt'): open(p[8:11] + '.in', 'w').write(open(p).read())")
    thread, _ = await results(world, each, summing("*.in"), files=[("jan.txt", b"100"), ("feb.txt", b"10")])
    await world.alice.asks("!mv feb.in old/feb.txt", thread)
    told = await world.alice.asks("!rebuild", thread, files=[("jan.txt", b"200"), ("mar.txt", b"1")])
    assert "no longer draws on feb.in" in told
    assert await download(world, thread, "sum.txt") == b"201"


async def test_a_sum_is_not_made_again_over_a_file_that_may_count_twice(world):
    backup = call("copy_file", source="uploads/n.txt", destination="uploads/backup.txt")
    thread, _ = await results(world, summing("uploads/*.txt"), backup, files=[("n.txt", b"1")])
    told = await world.alice.asks("!rebuild", thread, files=[("n.txt", b"2")])
    assert "would now also read uploads/backup.txt, which may count twice" in told
    assert await download(world, thread, "sum.txt") == b"1"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("rank,name\n1,a,9\n2,b,8\n3,c,7", "rank,name\n1,c,10\n2,a,9\n3,b,8", ["-3,c,7", "+1,c,10"]),
        ("Sales," + "100," * 60 + "5", "Sales," + "100," * 60 + "77", ["-Sales … 5", "+Sales … 77"]),
        ("a,1\nb,2", "b,2\na,1", []),
        ("2025,1\n2026,2", "2026,1\n2027,2", ["-2026,2", "+2026,1", "-2025,1", "+2027,2"]),
    ],
)
def test_the_rows_that_are_shown_are_those_whose_values_changed(old, new, shown):
    assert changed_rows(old, new).shown == shown


async def test_a_rebuilt_workbook_and_chart_come_with_what_was_calculated_not_drawn_or_only_typed(world):
    code = (
        "import csv, openpyxl\nbook = openpyxl.Workbook()\n"
        "for name, n in list(csv.reader(open('uploads/n.csv')))[1:]: book.active.append([name, int(n or 0)])\n"
        "book.active.append(['Total', '=SUM(B1:B2)'])\nbook.active.append(['West leads, as ever.'])\n"
        "book.save('total.xlsx')\n"
        "print(openpyxl.load_workbook('total.xlsx', data_only=True).active['B3'].value)"
    )
    bars = {"mark": "bar", "encoding": {"x": {"field": "name"}, "y": {"field": "n", "type": "quantitative"}}}
    steps = [python(code), report.chart(bars | {"title": "West leads with 67%"}, "c.png", "uploads/n.csv")]
    steps += [call("share_file", file_path=name) for name in ("total.xlsx", "c.png")]
    thread, _ = await results(world, *steps, files=[("n.csv", b"name,n\nEast,1\nWest,2\n")])
    calls, sent = len(world.model.requests), len(thread.uploads)
    told = await world.alice.asks("!rebuild", thread, files=[("n.csv", b"name,n\nEast,70\nWest,\n")])
    assert "+Total,70" in told
    assert 'c.png: "n" has no value to draw' in told
    assert told.partition("typed for the old figures")[2].splitlines()[1:] == [
        "- `total.xlsx`: “West leads, as ever.”",
        "- `c.png`: “West leads with 67%”",
    ]
    await world.settled()
    assert [name for name, _ in thread.uploads[sent:]] == ["total.xlsx", "c.png"]
    assert len(world.model.requests) == calls
    await results(world, thread=thread)
    assert "Words that were typed into total.xlsx, c.png are unchanged" in world.model.last.text
