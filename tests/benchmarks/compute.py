"""The sandbox, through the real process: its start, its speed beside plain CPython, and its memory."""

import asyncio
import random
import sys
import tempfile
import time
from asyncio.subprocess import PIPE
from pathlib import Path
from statistics import median

from tests.benchmarks.scale import Bystander
from tests.fakes.report import python, results
from tests.fakes.serving import until
from tests.fakes.world import World

GROUPING = """\
import collections, csv
totals = collections.Counter()
for row in csv.DictReader(open("uploads/orders.csv", newline="")):
    totals[row["region"]] += float(row["revenue"])
print(round(sum(totals.values())), len(totals))
"""
HOG = "kept = []\nwhile True: kept.append(b'x' * (1 << 20))"


def _orders():
    chance = random.Random(1)
    rows = (f"{n},region {chance.randrange(12)},{chance.random() * 900:.2f}\n" for n in range(1_000_000))
    return ("order,region,revenue\n" + "".join(rows)).encode()


async def _call(world, thread, code):
    """From the model's request that it answers with the call, to the one that brings the result."""
    _, (told,) = await results(world, python(code), thread=thread)
    return world.model.requests[-1].at - world.model.requests[-2].at, told


async def _plain(folder):
    began = time.monotonic()
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", GROUPING, cwd=folder, stdout=PIPE)
    printed, _ = await process.communicate()
    return time.monotonic() - began, printed.decode().strip()


async def figures():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "uploads").mkdir()
        Path(folder, "uploads/orders.csv").write_bytes(data := _orders())
        async with World(folder) as world:
            await world.spawn(XDG_CACHE_HOME=folder)
            thread = await world.alice.mentions("hello", files=[("orders.csv", data)])
            await thread.reply(120)
            await until(lambda: not world.sql("SELECT 1 FROM unindexed"), 300)
            print(f"The first call, which prepares the sandbox: {(await _call(world, thread, '1'))[0]:.1f} s")
            trivial = median([(await _call(world, thread, "print(1)"))[0] for _ in range(9)])
            ratios = []
            for _ in range(3):
                (ours, told), (plain, printed) = await _call(world, thread, GROUPING), await _plain(folder)
                assert printed in told, told
                print(f"A million rows: {ours:.1f} s, and {plain:.1f} s in plain CPython")
                ratios.append(ours / plain)
            async with Bystander(world).during("A million rows, and code that takes all it may") as meanwhile:
                await _call(world, thread, GROUPING)
                assert "out of memory" in (await _call(world, thread, HOG))[1]
            async with Bystander(world).during("A stop"):
                world.model.will(python("open('running', 'w').close()\nwhile True: pass"))
                await world.alice.mentions("loop", thread)
                await until(lambda: any(Path(folder).rglob("running")))
                began = time.monotonic()
                await world.alice.says("!stop", thread)
                await until(lambda: not any(Path(folder).rglob("running")))
                stopping = time.monotonic() - began
    return [
        ("A trivial call of run_python, s", trivial, "<=", 1),
        ("A million rows grouped, times plain CPython's time", median(ratios), "<=", 5),
        ("The bot and a sandbox at its limit, MB", meanwhile.peak, "<=", 512),
        ("From a stop to the sandbox's end, s", stopping, "<=", 1),
    ]
