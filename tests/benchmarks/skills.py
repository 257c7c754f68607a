"""What skills add to a turn: `python -m tests.benchmarks.skills [POSTGRES_URL]`."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from agent.context.skills import lines_on
from agent.store import spaces
from agent.store.content import Content
from agent.store.skills import catalogue
from agent.store.versions import Author, Change
from agent.text.tokens import tokens
from bot.store.opening import open_stores
from tests.fakes.skills import TOP, text_of

WINDOW = 32_000
ABOUT = "Writes the weekly report on sales for one region, as a Word file. Use when asked for last week's figures. " * 2


async def _turn(seen):
    began = time.perf_counter()
    lines = [line for _, line in lines_on(await catalogue.offered(seen), WINDOW)]
    return (time.perf_counter() - began) * 1000, lines


async def main(location):
    async with open_stores(location) as stores:
        for count in (0, 20, 200, 2000):
            channel = spaces.of_channel("bench", str(count))
            files = {f"{TOP}/job-{n}/SKILL.md": text_of(f"job-{n}", ABOUT, f"{count}. " * 1000) for n in range(count)}
            for path, text in files.items():
                await stores.files.save_all(
                    [Change(channel, path, Content(text.encode()), Author("Al"), path, "written", None)]
                )
            seen = stores.seen_from(spaces.Spaces("thread", channel))
            first, lines = await _turn(seen)
            later = statistics.median([(await _turn(seen))[0] for _ in range(21)])
            described = sum("when this fits" in line for line in lines)
            print(
                f"{count} skills: {first:.1f} ms in the first turn, then {later:.1f} ms; "
                f"{tokens(chr(10).join(lines)):.0f} tokens in {len(lines)} lines, {described} with a description"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(sys.argv[1] if sys.argv[1:] else Path(folder, "skills.db")))
