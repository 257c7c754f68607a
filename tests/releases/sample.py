"""A database with a little of everything, kept for each format. `python -m tests.releases.sample` writes today's.

A sample that has been released is never written again, and `check` must pass on all of them.
"""

import asyncio
import gzip
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from agent.db.migrate import MIGRATIONS
from tests.fakes import documents
from tests.fakes.model import Say, call, write
from tests.fakes.people import Thread
from tests.fakes.serving import until
from tests.fakes.world import World

FOLDER = Path(__file__).parent


async def fill(world):
    await world.start(THREADPAD_CONTEXT_TOKENS="8000")
    world.model.will(write("plan.md", "one\n"), write("plan.md", "two 둘\n"), write("old.md", "gone"), "Saved.")
    thread = await world.alice.starts("the door code is 4711", files=[("report.pdf", documents.pdf("Sales rose"))])
    await world.alice.asks("!rm old.md", thread)
    while not world.model.summaries:
        await world.alice.asks("filler " * 300, thread)
    todos = [{"content": "Ship it", "status": "pending"}]
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    world.model.will(
        call("write_todos", todos=todos), call("schedule", when=tomorrow, note="Check the build"), "Planned."
    )
    await world.alice.asks("plan it", thread)
    await world.alice.asks("!forget confirm", await world.alice.starts("to be erased"))
    await world.settled()
    world.model.will(write("late.md", "x"), Say("Never.", wait=asyncio.Event()))
    await world.alice.says("an unfinished turn", thread)
    await until(lambda: not world.model.script)
    await world.stop()


async def check(world):
    await world.cli("threads")
    ((key,),) = world.sql("SELECT key FROM threads")
    world.sql("UPDATE follow_ups SET due_at = ?", time.time() + 86_400)  # or it would have come due long ago
    thread = Thread(world.slack, *key.split(":")[2:])
    world.alice.writes("the first message", ts=thread.ts)
    world.model.will("Finished.")
    world.expects_pings = True  # the turn has taken long
    await world.start()
    await world.settled()
    for _ in thread.posts:
        await thread.answer()
    assert thread.replies[0] == "Finished." and "late.md v1" in str(thread.posts[0])
    assert world.model.last.step == 1 and "A brief of the thread" in world.model.last.text
    for command, words in {
        "show plan.md 1": "one",
        "show plan.md": "two 둘",
        "show uploads/report.pdf": "Sales rose",
        "show old.md 1": "gone",
        "search door code": "4711",
        "search sales": "report.pdf",
        "status": "Check the build",
        "status ": "Ship it",
    }.items():
        assert words in await world.alice.asks(f"!{command}", thread), command
    world.model.will(write("new.md", "x"), "Saved.")
    assert await world.alice.asks("go on", thread) == "Saved." and "new.md v1" in thread.footer
    assert world.sql("SELECT COUNT(*) FROM erased") == [(1,)]


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with World(folder) as world:
            await fill(world)
            world.sql("VACUUM")
            with open(FOLDER / f"format-{len(MIGRATIONS)}.db.gz", "xb") as file:
                file.write(gzip.compress(world.database.read_bytes(), mtime=0))


if __name__ == "__main__":
    asyncio.run(main())
