"""Tracked edits of a long contract, through the real process. Each makes a version with a new reading."""

import random
import time

from tests.benchmarks.scale import a_world
from tests.fakes.model import Say, call
from tests.fakes.redlines import clause, contract, r
from tests.fakes.report import results

CLAUSES_A_PAGE, RUNS, WORDS = 10, 5, 10  # so 500 words a page


def a_contract(pages):
    dice = random.Random(pages)
    words = ["".join(dice.choices("aeioubcdlmnrst", k=dice.randint(2, 9))) for _ in range(3000)]

    def runs():
        return (r(" ".join(dice.choices(words, k=WORDS)) + " ", '<w:sz w:val="22"/>') for _ in range(RUNS))

    return contract(*(clause(*runs(), f"within {n} days.") for n in range(pages * CLAUSES_A_PAGE)))


async def _seconds(world, pages, edits):
    thread, _ = await results(world, files=[("contract.docx", a_contract(pages))])
    calls = [
        call("edit_file", file_path="uploads/contract.docx", old_string=f"within {n} days", new_string="within a week")
        for n in range(0, pages * CLAUSES_A_PAGE, pages * CLAUSES_A_PAGE // edits)
    ]
    began = time.monotonic()
    _, told = await results(world, Say(calls=[step.calls[0] for step in calls]), thread=thread, seconds=600)
    assert f"version {edits + 1})" in told[-1], told
    return time.monotonic() - began


async def figures():
    async with a_world() as world:
        await world.spawn()
        usual, long = await _seconds(world, 100, 20), await _seconds(world, 1000, 4)
    print(f"An edit takes {usual / 20:.2f} s at 100 pages, and {long / 4:.2f} s at 1,000")
    return [
        ("Twenty edits of a 100-page contract, s", usual, "<=", 8),
        ("An edit at 1,000 pages, over one at 100", long / 4 / (usual / 20), "<=", 12),
    ]
