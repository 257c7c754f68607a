"""A rebuild passes off neither typed words nor a lost day as the new figures."""

import json

import pytest

from agent.compute.typed_words import in_a_chart, in_a_sheet
from tests.fakes.report import download, python, results

BARS = {"mark": "bar", "encoding": {"x": {"field": "region", "title": "Sales region"}, "y": {"field": "n"}}}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (BARS, []),
        (BARS | {"title": {"text": ["Up", "again"], "subtitle": "By 4%"}}, ["Up again", "By 4%"]),
        ({"hconcat": [BARS | {"title": "Falling"}]}, ["Falling"]),
        ({"layer": [BARS, {"mark": {"type": "text", "text": "Peak"}}]}, ["Peak"]),
        ({"mark": "text", "encoding": {"text": {"value": "Peak"}}}, ["Peak"]),
        ({"mark": "text", "encoding": {"text": {"field": "n"}}}, []),
        ({"mark": "text", "data": {"values": [{"n": "Peak"}]}, "encoding": {"text": {"field": "n"}}}, ["Peak"]),
        ({"mark": "bar", "encoding": {"y": {"field": "n", "title": "Units, 50 in all"}}}, ["Units, 50 in all"]),
    ],
)
def test_a_charts_typed_words(spec, words):
    assert in_a_chart(json.dumps(spec)) == words


@pytest.mark.parametrize(
    ("code", "text", "words"),
    [
        ("f'{best} leads on one order'", "a,b\nx,East leads on one order", ["East leads on one order"]),
        ("'Up by %d since May' % n", "Up by 4 since May\na,b", ["Up by 4 since May"]),
        ("'Unit price;Order date\\nWest leads;'", "Unit price;Order date\nWest leads;\nx;1", ["West leads"]),
        ("['Summary', 'West leads by far']", "Summary,West leads by far", ["West leads by far"]),
        ("# it's so\nw('''West's on top''')", "West's on top", ["West's on top"]),
        ("'West leads, by far'", '[Sheet: a]\n"West leads, by far"\na,b', ["West leads, by far"]),
        ("'Net sales'", "[Sheet: Net sales]\na,Net sales\nNet sales fell,1", ["Net sales fell"]),
        ("password = 'open sesame'", "a,b\nkey,open sesame", ["(hidden)"]),
        ("print('all is well')  # came late", "a,b\ncame late,1", []),
    ],
)
def test_a_sheets_typed_words_are_those_of_its_code(code, text, words):
    assert in_a_sheet(text, code) == words


@pytest.mark.only_on("sqlite")
@pytest.mark.usefixtures("sandbox")
async def test_a_logs_first_day_is_seen_to_go_and_comes_back(world):
    starting = python("open('log.csv', 'w').write(open('uploads/day.csv').read())")
    thread, _ = await results(world, starting, files=[("day.csv", b"Monday,5\n")])
    told = await world.alice.asks("!rebuild", thread, files=[("day.csv", b"Tuesday,7\n")])
    assert "-Monday,5\n+Tuesday,7" in told
    assert "`log.csv` v2: 1 line added, 1 removed" in told
    await world.alice.asks("!undo", thread)
    assert await download(world, thread, "log.csv") == b"Monday,5\n"
