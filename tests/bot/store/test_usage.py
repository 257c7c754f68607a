"""`threadpad usage`, the cost in `!status`, and what an erasure leaves of both."""

import contextlib
import gzip
import json
import sqlite3
import sys
import time
from datetime import UTC, datetime

import pytest

from agent.config import AgentConfig, ModelConfig
from agent.context.meter import Meter
from agent.model.calls import ModelCall, Outcome, Tokens
from agent.store.usage import NO_TURN, Account
from bot.cli import data, usage
from bot.store.opening import open_stores
from tests.bot.turns.test_routines import routine
from tests.fakes.asking import runs
from tests.fakes.discord import answers, started
from tests.releases.sample import FOLDER

SOME = Tokens(100_000, 60_000, 0, 1000)  # $0.13 on gpt-5.4


async def spend(stores, turn, model="gpt-5.4", *, thread="a", person="U1", name="Ann", url=None, used=SOME):
    meter = Meter(
        stores.usage, stores.trail, AgentConfig(ModelConfig(model, "chat")), thread, turn, person, Account(name)
    )
    made = ModelCall(model, "openai", url, time.time(), 1, Outcome.ANSWERED, None, "stop", used, True, "")
    await meter.count(made, estimate=999)


@pytest.fixture
def shown(capsys):
    async def shown(stores, by="person", since=None, as_json=True):
        capsys.readouterr()
        await usage.report(stores, by, usage.first_day(since), as_json)
        out = capsys.readouterr().out
        return json.loads(out) if as_json else out

    return shown


async def test_a_turn_counts_once_with_two_models_and_across_midnight(clock, stores, shown):
    await spend(stores, 7)
    await spend(stores, 7, "mine", url="http://localhost:1/v1")
    await spend(stores, NO_TURN)
    await spend(stores, 7)
    clock.move(days=1)
    await spend(stores, 7)
    assert await stores.usage.calls_of_turn("a", 7) == 4
    await spend(stores, 8, name="Anne")
    assert await stores.usage.calls_of_turn("a", 8) == 1

    counts = {"name": "Anne", "turns": 2, "tokens": 606_000, "cached": 360_000}
    assert await shown(stores) == [{**counts, "cost": None, "known_cost": 0.65}]
    assert await shown(stores, "model") == [
        {"name": "gpt-5.4", "turns": 2, "tokens": 505_000, "cached": 300_000, "cost": 0.65},  # each below the tier
        {"name": "mine", "turns": 1, "tokens": 101_000, "cached": 60_000, "cost": None},
    ]
    assert (await shown(stores, "model", as_json=False)).splitlines()[:6] == [
        "Model    Turns   Tokens   Cached     Cost",
        "gpt-5.4      2  505,000  300,000    $0.65",
        "mine         1  101,000   60,000  unknown",
        "Total        2  606,000  360,000   $0.65+",
        "",
        "101,000 tokens have no known price. A cost with + leaves some of them out.",
    ]
    today = datetime.fromtimestamp(time.time(), UTC).date().isoformat()
    assert [(line["turns"], line["cost"]) for line in await shown(stores, since=today)] == [(1, 0.26)]


@pytest.mark.only_on("sqlite")
async def test_names_stay_text_and_apart_and_an_estimate_is_marked(stores, shown):
    await spend(stores, 1, name="[red]\x1b[2J\nTotal")
    await spend(stores, 2, person="U2")
    await spend(stores, 3, person="U3", used=None)
    assert (await shown(stores, as_json=False)).splitlines()[1:7] == [
        "Ann (U2)             1   101,000   60,000     $0.13",
        "[red] [2J Total      1   101,000   60,000     $0.13",
        "Ann (U3)             1    ~1,000        0  ~$0.0025",
        "Total                3  ~203,000  120,000    ~$0.26",
        "",
        "1,000 tokens are estimated (~), since the server did not count them.",
    ]


@pytest.mark.only_on("sqlite")
async def test_in_a_narrow_terminal_a_long_name_has_a_line_of_its_own(stores, shown, monkeypatch):
    await spend(stores, 1, name="Ann " * 8 + "Lee")
    monkeypatch.setenv("COLUMNS", "50")
    assert len((await shown(stores, as_json=False)).splitlines()[1]) > 50  # a pipe has no width
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert (await shown(stores, as_json=False)).splitlines()[:3] == [
        "Person  Turns   Tokens  Cached   Cost",
        "Ann " * 8 + "Lee",
        "            1  101,000  60,000  $0.13",
    ]


async def test_the_counts_outlast_an_erasure_without_the_thread(clock, world, shown):
    world.model.will(routine(note="Chase the zebra"), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, "Chased.")
    direct = await world.bob.says("hello", channel="DBOB")
    await direct.reply()
    await world.settled()

    async with open_stores(world.database) as stores:

        async def turns(by):
            return {line["name"]: line["turns"] for line in await shown(stores, by)}

        before = await shown(stores)
        assert await turns("person") == {"Alice": 2, "Bob": 1}
        assert await turns("channel") == {"#general": 2, "(direct messages)": 1}
        assert await turns("routine") == {"(no routine)": 2, f"Chase the zebra (routine 1 in {thread.key})": 1}
        for key in (thread.key, direct.key):
            await data.forget(stores, key)
        assert json.loads((await world.cli("usage", "--json", SLACK_BOT_TOKEN="", SLACK_APP_TOKEN="")).out) == before
        assert await turns("channel") == {"#general": 2, "(erased threads)": 1}
        assert await turns("routine") == {"(no routine)": 2, "(routines of erased threads)": 1}
    for trace in ("zebra", thread.ts, direct.ts, "DBOB"):
        assert "usage" not in world.tables_holding(trace)


@pytest.mark.only_on("sqlite")
async def test_status_gives_the_threads_cost_and_says_what_it_leaves_out(world):
    thread = await world.alice.starts()
    assert "Cost: unknown" in await world.alice.asks("!status", thread)
    async with open_stores(world.database) as stores:
        local = (await stores.usage.of_thread(thread.key)).tokens
        await spend(stores, 99, thread=thread.key)
        await spend(stores, 100, thread="another")
    expected = f"Cost: $0.13 at list prices, without {local:,} tokens that have no known price"
    assert expected in await world.alice.asks("!status", thread)
    assert "needs a date" in (await world.cli("usage", "--since", "last week")).err


@pytest.mark.only_on("sqlite")
async def test_a_discord_threads_channel_is_its_parent(discord):
    thread = await started(discord)
    await discord.bob.send(thread, f"{discord.bot} and in the thread")
    await answers(discord, thread, 2)
    assert discord.world.sql("SELECT channel, channel_name FROM usage") == [(str(discord.general.id), "general")] * 2


@pytest.mark.only_on("sqlite")
async def test_a_releases_rows_keep_their_counts_channel_and_routine_and_get_no_price(location, shown):
    location.write_bytes(gzip.decompress((FOLDER / "format-4.db.gz").read_bytes()))
    with contextlib.closing(sqlite3.connect(location)) as old, old:
        ((turn,),) = old.execute("SELECT MIN(turn) FROM usage WHERE thread LIKE 'slack:%'")
        old.execute("UPDATE inbox SET message_id = 'follow-up:1:5' WHERE id = ?", [turn])
        past_midnight = "SELECT thread, turn, person, day + 1, 1, 9, 0, 1 FROM usage WHERE turn = ?"
        old.execute(f"INSERT INTO usage {past_midnight}", [turn])
        ((turns, tokens, cached),) = old.execute("SELECT COUNT(*) - 1, SUM(sent + received), SUM(cached) FROM usage")
    async with open_stores(location) as stores:
        whole = {"turns": turns, "tokens": tokens, "cached": cached, "cost": None}
        assert await shown(stores) == [{"name": "Alice", **whole}]
        assert await shown(stores, "model") == [{"name": "(not recorded)", **whole}]
        assert [line["name"] for line in await shown(stores, "channel")] == ["C1", "(erased threads)"]
        assert [line["turns"] for line in await shown(stores, "routine")] == [turns - 1, 1]
