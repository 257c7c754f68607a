"""Results know their inputs, and are made again when those change."""

import io
import re

import docx
import pytest

from tests.fakes import report
from tests.fakes.model import call, read, write
from tests.fakes.report import download, export, python, results
from tests.fakes.serving import until

pytestmark = pytest.mark.usefixtures("sandbox")


def doubling(source, *targets):
    writes = "".join(f"open({target!r}, 'w').write(str(2 * n))\n" for target in targets)
    return python(f"n = int(open({source!r}).read())\nprint('read', n)\n{writes}")


async def gives(world, thread, number, name="n.txt"):
    return await world.alice.asks("!files", thread, files=[(name, str(number).encode())])


def stale(listing):
    return re.findall(r"`([^`]+)` · .*out of date", listing)


async def test_a_corrected_workbook_goes_through_to_the_memo_without_the_model(world):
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

    assert "Rebuilding" in (await reply.click("Rebuild")).text
    told, west = await thread.reply(), sum(row[2] for row in report.orders(40, 500_000) if row[1] == "West")
    assert told.startswith("Rebuilt 5 files.\n") and f"+West,{west}" in told and "`chart.png` v2: drawn again" in told
    again = dict(thread.uploads[sent:])
    assert sorted(again) == ["chart.png", "cleaned.xlsx", "memo.docx"] and len(world.model.requests) == calls
    assert f"West leads, with ${west:,}" in docx.Document(io.BytesIO(again["memo.docx"])).paragraphs[1].text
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
    assert "neither a result" in await world.alice.asks("!rebuild kept.txt", thread)


async def test_a_file_that_was_changed_in_place_is_not_changed_twice(world):
    scaling = python(
        "n = int(open('a.txt').read()) * int(open('uploads/n.txt').read()); open('a.txt', 'w').write(str(n))"
    )
    steps = [write("a.txt", "10"), scaling, write("x.txt", "1"), doubling("x.txt", "y.txt"), doubling("y.txt", "x.txt")]
    thread, _ = await results(world, *steps, files=[("n.txt", b"2")])
    assert stale(await world.alice.asks("!files", thread)) == []
    for factor in (3, 4):
        assert stale(await gives(world, thread, factor)) == ["a.txt"]
        await world.alice.asks("!rebuild", thread)
        assert await download(world, thread, "a.txt") == b"%d0" % factor


@pytest.mark.only_on("sqlite")
async def test_typed_figures_beside_a_rebuilt_chart_are_pointed_out(world):
    spec = {"mark": "bar", "encoding": {"y": {"field": "n"}}}
    steps = [
        report.chart(spec, "c.png", "uploads/n.csv"),
        write("m.md", "It is 1.\n\n![](c.png)"),
        export("m.md", "m.pdf"),
    ]
    thread, _ = await results(world, *steps, files=[("n.csv", b"n\n1\n")])
    await gives(world, thread, "n\n2\n", "n.csv")
    assert "`m.md`, which is not calculated: check any figures" in await world.alice.asks("!rebuild", thread)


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


async def test_a_result_that_later_code_touched_up_is_made_by_both_again(world):
    touch_up = python("n = int(open('a.txt').read()); assert n < 99; open('a.txt', 'w').write(str(n + 1))")
    steps = [doubling("uploads/n.txt", "a.txt", "b.txt"), touch_up, touch_up, doubling("a.txt", "c.txt")]
    thread, _ = await results(world, *steps, files=[("n.txt", b"1")])
    assert stale(await gives(world, thread, 10)) == ["a.txt", "b.txt", "c.txt"]
    assert (await world.alice.asks("!rebuild", thread)).startswith("Rebuilt 3 files.\n")
    assert [await download(world, thread, f"{name}.txt") for name in "abc"] == [b"22", b"20", b"44"]
    await gives(world, thread, 50)
    assert "`a.txt` keeps its old version" in await world.alice.asks("!rebuild", thread)
    assert await download(world, thread, "a.txt") == b"22"
    assert stale(await world.alice.asks("!files", thread)) == ["a.txt", "c.txt"]


@pytest.mark.only_on("sqlite")
async def test_an_output_that_is_no_longer_made_and_an_upload_that_was_cleaned(world):
    cleaning = python("t = open('uploads/n.txt').read(); open('uploads/n.txt', 'w').write(t.strip())")
    each = python("for word in (t := open('uploads/n.txt').read()).split(): open(f'{word}.txt', 'w').write(t)")
    thread, _ = await results(world, cleaning, each, files=[("n.txt", b"a b ")])
    for words in ("a c", "a c d"):
        await gives(world, thread, words)
        told = await world.alice.asks("!rebuild", thread)
        assert "`b.txt` keeps its old version. Its code no longer" in told and "used as it came" in told
    assert await download(world, thread, "c.txt") == b"a c d"
