from tests.benchmarks.chaos import SECRET, Chaos, broken_erasures, count, lost_attachments
from tests.benchmarks.shared_log import SharedLog
from tests.fakes.model import Say


async def test_a_short_chaos_run(idle):
    chaos = Chaos(idle, seed=1)
    assert await chaos.run(100, 8) == {"lost": 0, "doubled": 0, "out of order": 0, "broken": 0}
    upsets = ("duplicates", "dropped sockets", "Slack errors", "erasures", "attachments", "calls in an outage")
    upsets += ("stale writes refused",)
    assert chaos.done["kills"] >= 2
    assert [name for name in upsets if not chaos.done[name]] == []


async def test_the_count_notices_each_fault(world):
    world.model.will(Say("Got m0.2 m0.0 m0.0 and mo"))
    thread = await world.alice.starts()
    assert count(world, [(thread, ["m0.0", "m0.1", "m0.2"])]) == {
        "lost": 1,
        "doubled": 1,
        "out of order": 1,
        "broken": 1,
    }
    kept = await world.alice.starts(SECRET, files=[("a.txt", b"kept"), ("b.txt", b"other bytes")])
    assert lost_attachments(world, [("a.txt", b"kept"), ("b.txt", b"changed"), ("c.txt", b"")]) == 2
    assert broken_erasures(world, [kept]) > 1


async def test_the_count_notices_each_fault_in_the_shared_log(world):
    log = SharedLog(world, 1, {})
    log.sent[0] = await world.alice.starts(), ["zqxjline0x0", "zqxjline0x1", "zqxjline0x2"]
    assert +log.count("zqxjline0x2 zqxjline0x0 zqxjline0x0") == {"lost": 1, "doubled": 1, "out of order": 1}
