"""Lists, search and erasure in a full channel: `python -m tests.benchmarks.channel_files [FILES [THREADS]]`."""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from agent.store import spaces
from agent.store.content import Content
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author, Change
from agent.text.paths import BRIEF
from bot.adapters.terminal.directory import TerminalDirectory
from bot.chat.access import MEMBERS
from bot.chat.actions import Action, Verb
from bot.chat.records import Viewer
from bot.commands.browser import Browser
from bot.commands.finding import Finding
from bot.intake.shared_purges import Purge, tell_the_threads
from bot.scope.rule import Scopes
from bot.store import erasure, threads
from bot.store.opening import open_stores

CHANNEL, THREAD = spaces.of_channel("terminal", "terminal"), "terminal:0"


class Idle:
    """A platform that answers at once."""

    platform = installation = "terminal"
    directory = TerminalDirectory()

    def serves(self, thread):
        return True

    async def describe(self, message):
        return message


async def fill(stores, files, count):
    rng, words = random.Random(1), [f"word{n}" for n in range(5000)]
    async with stores.database.transaction() as tx:
        for n in range(count):
            key = f"terminal:{n}"
            await threads.add(tx, threads.Thread(key, "terminal", key, "", "ann", 0, time.time()))
            await stores.transcript.put(tx, key, Entry("1", Kind.REQUEST, "Ann", "hello"))
    for n in range(0, count, 10):
        await stores.files.save(
            f"terminal:{n}", BRIEF, Content(b"x"), Author("Ann"), cause="brief", action="summarized"
        )
    for start in range(0, files, 100):
        changes = []
        for n in range(start, min(start + 100, files)):
            text = Content(" ".join(["budget", *rng.choices(words, k=100)]).encode())
            changes.append(
                Change(CHANNEL, f"channel/{n}.md", text, Author("Ann"), str(n), "written", 0, made_in=THREAD)
            )
        await stores.files.save_all(changes)


async def timed(name, work, times=5):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        await work()
        taken.append(time.perf_counter() - began)
    print(f"{name:40}{statistics.median(taken) * 1000:10,.0f} ms", flush=True)


async def measure(location, files=10_000, count=2000):
    async with open_stores(location) as stores:
        await fill(stores, files, count)
        idle, viewer = Idle(), Viewer("ann", THREAD, THREAD)
        scopes = Scopes(idle, stores.database, MEMBERS)
        browser, finding = Browser(idle, stores, MEMBERS, scopes, None, None), Finding(idle, stores, MEMBERS, scopes)
        seen = stores.seen_from(spaces.Spaces(THREAD, CHANNEL))
        await stores.database.saver()  # which a server has loaded
        await timed("A thread's list", lambda: browser.browse(viewer, Action(Verb.FILES)))
        await timed("The channel's last page", lambda: browser.browse(viewer, Action(Verb.CHANNEL, 1, files // 20 - 1)))
        await timed("!files channel, last page", lambda: seen.files.listing(THREAD, "channel", files - 50, 50))
        await timed("Completing a path", lambda: browser.paths(viewer, "99"))
        await timed("Home", lambda: finding.home(viewer))
        await timed("Search, a word in every file", lambda: stores.finder.search(THREAD, "budget", channel=CHANNEL))
        await timed("Find, a word in every file", lambda: finding.find(viewer, "budget"))
        gone = Purge(CHANNEL, ["x"], 0, "1")
        await timed("A purge, with a brief in a tenth", lambda: tell_the_threads(stores, gone), 1)
        await timed("Erasing the thread that wrote them", lambda: erasure.forget(stores, THREAD), 1)
        await timed("Putting them all out of reach", lambda: erasure.forget_files(stores, CHANNEL), 1)
        await timed("Taking them off the disk", lambda: erasure.scrub(stores), 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder, "bench.db"), *map(int, sys.argv[1:])))
