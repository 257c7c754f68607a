"""Where `catchup` starts."""

import time

import pytest

from agent.store.transcript import Entry, Kind
from bot.chat.records import Message
from bot.commands.recall import _last_present


async def test_catchup_does_not_count_a_hello_and_takes_a_date(clock, world):
    thread = await world.bob.starts("before Bob left")
    clock.move(days=2)
    await (await world.alice.mentions("We ship on Friday.", thread)).answer()
    await world.bob.says("hello, I am back", thread)
    await world.alice.says("welcome back", thread)
    for since in ("", "1d", time.strftime("%Y-%m-%d", time.gmtime(time.time() - 86_400))):
        world.model.summaries.clear()
        await world.bob.asks(f"!catchup {since}", thread)
        assert "We ship" in (text := world.model.summaries[0].text) and '">\nbefore Bob left' not in text
    assert "SINCE is a date" in await world.bob.asks("!catchup whenever", thread)


@pytest.mark.parametrize(
    ("minutes_ago", "since"),
    [
        ("B3000 A1000 B16", 3000),  # a hello, and then a coffee
        ("B3000 A1000 B120", 3000),
        ("B50 A40 A20 B2 A1", 50),  # back from a meeting, and welcomed
        ("A50 A20 B2 A1", None),  # new here
        ("B3000 A1000 B60 B45 B30 A10", 30),  # really there
        ("B3000 A1000 B200 A100", 200),
        ("B3000 B200", 200),
    ],
)
def test_when_somebody_was_last_present(minutes_ago, since):
    said = [Entry(m, Kind.ASIDE, m[0], "", 1e6 - 60 * int(m[1:]), speaker_id=m[0]) for m in minutes_ago.split()]
    assert _last_present(said, Message("t", "c", "m", "B", "", 1e6)) == (since and 1e6 - 60 * since)
