"""What was said while the bot was away."""

import asyncio
import json
import time

from bot.intake.scan import in_order
from tests.fakes.serving import until
from tests.fakes.slack import BOT

DAY = 86_400


def ago(seconds):
    return f"{time.time() - seconds:.6f}"


async def test_what_was_sent_while_it_was_down_gets_one_answer(world):
    old = await world.alice.starts()
    await world.stop()
    world.alice.writes("a follow-up", old)
    mention, dm = world.bob.writes(f"<@{BOT}> a mention"), world.bob.writes("a DM", channel="D1")
    chatter, deep = world.bob.writes("just talk"), world.bob.writes("a new topic")
    world.alice.writes(f"<@{BOT}> a mention in a new thread", deep)
    await world.start()
    await world.caught_up()
    assert old.replies[1:] == ["You said: a follow-up"] and mention.replies == ["You said: a mention"]
    assert dm.replies == ["You said: a DM"] and deep.replies == ["You said: a mention in a new thread"]
    assert chatter.replies == []


async def test_a_gap_costs_one_read_of_each_thread(world):
    threads = [await world.alice.starts() for _ in range(3)]
    await world.settled()  # a turn that the stop cuts off reads its thread for itself
    await world.stop()
    mention = world.bob.writes(f"<@{BOT}> meanwhile")
    await world.start()
    await mention.answer()
    await world.caught_up()
    await until(lambda: not world.sql("SELECT 1 FROM unread_channels WHERE platform = 'slack'"))
    read = [given["ts"] for given in world.slack.called("conversations.replies")]
    assert [read.count(thread.ts) for thread in threads] == [1, 1, 1]


async def test_a_missed_mention_goes_before_the_rest_of_an_earlier_scan(world):
    world.slack.rate = 20
    await asyncio.gather(*(world.alice.starts() for _ in range(6)))
    await world.settled()  # or a turn that the stop cuts off would meet the stall, in place of the scan
    await world.stop()
    world.sql(
        "UPDATE facts SET value = ? WHERE name = 'listening:slack'",
        json.dumps({"first_start": time.time(), "heard": time.time()}),
    )
    world.slack.faults["conversations.replies"].append(scanning := asyncio.Event())
    await world.start()
    await until(lambda: not world.slack.faults["conversations.replies"])
    world.slack.drop_sockets()
    mention = world.bob.writes(f"<@{BOT}> meanwhile")
    assert await mention.answer() == "You said: meanwhile"
    assert world.sql("SELECT 1 FROM threads WHERE behind_since IS NOT NULL AND key <> ?", mention.key)
    scanning.set()


async def test_the_first_start_scans_nothing_and_later_ones_never_go_before_it(idle):
    early = idle.alice.writes(f"<@{BOT}> before it was ever started")
    world = await idle.start()
    await world.alice.starts()
    assert world.slack.called("users.conversations") == []
    await world.restart()
    await until(lambda: world.slack.called("conversations.history"))
    await world.caught_up()
    assert early.replies == []


async def test_the_scan_goes_back_a_day_and_visits_active_threads_newest_first(world):
    stale, older, newer = [await world.alice.starts() for _ in range(3)]
    await world.settled()
    await world.stop()
    world.sql(
        "UPDATE facts SET value = ?",
        json.dumps({"first_start": time.time() - 30 * DAY, "heard": time.time() - 3 * DAY}),
    )
    world.sql("UPDATE threads SET active_at = active_at - ? WHERE key = ?", 8 * DAY, stale.key)
    too_old = world.bob.writes(f"<@{BOT}> two days ago", channel="C2", ts=ago(2 * DAY))
    recent = world.bob.writes(f"<@{BOT}> an hour ago", channel="C2", ts=ago(3600))
    world.alice.writes("missed in a stale thread", stale)
    world.slack.faults["conversations.history"].append("channel_not_found")  # C1's own posts are too new here
    await world.start()
    assert await recent.answer() == "You said: an hour ago"
    assert await stale.answer() == "You said: missed in a stale thread"
    visited = [given["ts"] for given in world.slack.called("conversations.replies") if given["channel"] == "C1"]
    assert visited[:3] == [newer.ts, older.ts, stale.ts] and too_old.replies == []


async def test_reconnecting_five_times_answers_nothing_twice(world):
    thread = await world.alice.starts()
    for number in range(5):
        connections = world.slack.connections
        world.slack.drop_sockets()
        world.alice.writes(f"missed {number}", thread)
        await until(lambda: world.slack.connections > connections)  # noqa: B023
        await thread.answer()
    await world.caught_up()
    assert thread.replies[1:] == [f"You said: missed {number}" for number in range(5)]


async def test_a_planned_refresh_is_no_gap(world):
    await world.alice.starts()
    await world.slack.sockets[0].send_json({"type": "disconnect", "reason": "refresh_requested"})
    await until(lambda: world.slack.connections == 2 and len(world.slack.sockets) == 1)
    await world.alice.starts()
    assert world.slack.called("users.conversations") == []


async def test_a_socket_that_goes_silent_is_replaced(idle, monkeypatch):
    monkeypatch.setattr("bot.adapters.slack.socket.PING_SECONDS", 0.5)
    world = await idle.start()
    await world.alice.starts()
    world.slack.silent.update(world.slack.sockets)
    assert await world.alice.writes(f"<@{BOT}> anyone?").answer() == "You said: anyone?"


async def test_live_traffic_does_not_wait_for_the_scan(world):
    old = await world.alice.starts()
    await world.settled()
    await world.stop()
    world.alice.writes("missed", old)
    for method in ("users.conversations", "conversations.replies"):
        world.slack.faults[method].append(asyncio.Event())
    await world.start()
    await until(lambda: world.slack.called("conversations.replies"))
    assert (await world.bob.starts("live")).replies == ["You said: live"]
    assert await world.alice.asks("and now", old) == "You said: and now"
    assert world.model.last.said[-2].endswith("missed")


async def test_a_scan_that_was_interrupted_is_made_again(world):
    await world.alice.starts()
    await world.stop()
    missed = world.bob.writes(f"<@{BOT}> missed")
    world.slack.faults["users.conversations"].append(asyncio.Event())
    await world.start()
    await until(lambda: world.slack.called("users.conversations"))
    world.slack.faults["conversations.history"].extend([429, 500])
    await world.restart()
    assert await missed.answer() == "You said: missed"


async def test_a_failed_look_up_does_not_make_a_member_an_outsider(world):
    await world.alice.starts()
    await world.stop()
    missed = world.bob.writes(f"<@{BOT}> missed", team=None)
    world.slack.faults["users.info"].append(500)
    await world.start()
    assert await missed.answer() == "You said: missed"


def read_channels(world):
    return [given["channel"] for given in world.slack.called("conversations.history")]


async def test_a_channel_that_keeps_failing_holds_up_no_other_and_is_not_forgotten(world):
    await world.alice.starts(channel="C9")
    active = await world.alice.starts(channel="C5")
    await world.stop()
    mentions = {number: world.bob.writes(f"<@{BOT}> in {number}", channel=f"C{number}") for number in range(1, 10)}
    world.alice.writes("in an active thread", active)
    world.slack.trouble = lambda method: (
        500 if method == "conversations.history" and read_channels(world)[-1] == "C2" else None
    )
    await world.start()
    assert await active.answer() == "You said: in an active thread"
    for number in (1, *range(3, 10)):
        assert await mentions[number].answer() == f"You said: in {number}"
    assert read_channels(world)[:2] == ["C5", "C9"] and all(read_channels(world).count(f"C{n}") == 1 for n in (1, 3, 9))
    await world.stop()
    heard_since = json.dumps({"first_start": time.time() - DAY, "heard": time.time() + 60})
    world.sql("UPDATE facts SET value = ? WHERE name = 'listening:slack'", heard_since)
    world.slack.trouble = None
    await world.start()
    assert await mentions[2].answer() == "You said: in 2"


async def test_a_thread_that_keeps_failing_holds_up_no_other(world):
    older, failing = await world.alice.starts(), await world.alice.starts()
    await world.stop()
    world.sql("UPDATE facts SET value = ?", json.dumps({"first_start": time.time(), "heard": time.time()}))
    for thread in (older, failing):
        world.alice.writes("missed", thread)
    world.slack.trouble = lambda method: 500 if world.slack.calls[-1][1].get("ts") == failing.ts else None
    await world.start()
    assert await older.answer() == "You said: missed" and len(failing.replies) == 1
    world.slack.trouble = None
    assert await failing.answer() == "You said: missed"


def test_after_another_gap_the_scan_also_goes_on_from_its_place():
    assert in_order(dict.fromkeys("abcdef", 1.0)) == list("abcdef")
    assert in_order({**dict.fromkeys("abc", 2.0), **dict.fromkeys("def", 1.0)}) == list("adbecf")


async def test_active_threads_wait_for_no_channel_and_retention_waits_for_both(world):
    idle, active = await world.alice.starts(), await world.alice.starts()
    await world.settled()
    await world.stop()
    world.sql("UPDATE facts SET value = ?", json.dumps({"first_start": time.time(), "heard": time.time()}))
    world.sql("UPDATE threads SET active_at = active_at - ? WHERE key = ?", 31 * DAY, idle.key)
    world.alice.writes("missed", active)
    world.slack.faults["users.conversations"].append(listed := asyncio.Event())
    await world.start(THREADPAD_RETENTION_DAYS="30")
    assert await active.answer() == "You said: missed"
    assert idle.ts not in [given["ts"] for given in world.slack.called("conversations.replies")]
    listed.set()
    await until(lambda: world.sql("SELECT thread FROM erased") == [(idle.key,)])


async def test_a_first_message_that_is_sent_again_after_a_gap_brings_the_replies_that_were_missed(world):
    await world.stop()
    thread = world.alice.writes(f"<@{BOT}> first")
    world.alice.writes("second", thread)
    world.slack.faults["users.conversations"].append(asyncio.Event())
    await world.start()
    await world.slack.announce("C1", thread.messages[0])
    await thread.answer()
    assert world.model.requests[0].said == ["first", "second"]
