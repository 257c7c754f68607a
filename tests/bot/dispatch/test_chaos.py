from tests.benchmarks.chaos import Chaos, count
from tests.fakes.model import Say


async def test_a_short_chaos_run(idle):
    chaos = Chaos(idle, seed=1)
    assert await chaos.run(100, 8) == {"lost": 0, "doubled": 0, "out of order": 0, "broken": 0}
    assert chaos.done["kills"] >= 2 and all(
        chaos.done[name] for name in ("duplicates", "dropped sockets", "Slack errors")
    )


async def test_the_count_notices_each_fault(world):
    world.model.will(Say("Got m0.2 m0.0 m0.0 and mo"))
    thread = await world.alice.starts()
    assert count(world, [(thread, ["m0.0", "m0.1", "m0.2"])]) == {
        "lost": 1,
        "doubled": 1,
        "out of order": 1,
        "broken": 1,
    }
