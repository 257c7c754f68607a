"""`make chaos`: the real process under seeded kills, duplicates, dropped sockets and injected errors.

Each message carries a tag such as m7.3. The scripted model saves a file, and then answers with every
tag that has come since its last answer. So the replies in Slack show which turn consumed which message.
"""

import argparse
import asyncio
import contextlib
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter

from bot.store.jobs import STALLED_SECONDS
from tests.fakes import postgres
from tests.fakes.model import Fail, Say, write
from tests.fakes.people import is_finished
from tests.fakes.serving import until
from tests.fakes.slack import BOT
from tests.fakes.world import World

WORKERS = {"sqlite": 1, "postgres": 3}
TAG = r"m\d+\.\d+"
WHOLE = re.compile(rf"Got( {TAG})+ (and more )+END")


def unanswered(request):
    """The tags since the last answer, and the tool results since then."""
    answers = [index for index, item in enumerate(request.items) if item.role == "assistant" and item.text]
    fresh = request.items[answers[-1] + 1 if answers else 0 :]
    tags = [tag for item in fresh if item.role == "user" for tag in re.findall(TAG, item.text)]
    return tags, [item for item in fresh if item.role == "tool"]


class Chaos:
    def __init__(self, world, seed, workers=1):
        self.workers, self._paused = workers, None
        world.slack.pick = random.Random(seed).choice
        self.world, self.plan, self.dice = world, random.Random(seed), random.Random(-seed)
        self.done = Counter()
        self._failed = Counter()
        world.slack.rate = 20  # the run packs hours of traffic into minutes
        world.slack.trouble = self.slack_trouble
        world.model.brain = self.brain

    def slack_trouble(self, method):
        if method not in ("auth.test", "users.info") and self.dice.random() < 0.03:
            self.done["Slack errors"] += 1
            return self.dice.choice([429, 500, "lost", "lost"])

    async def brain(self, request):
        tags, results = unanswered(request)
        step = Say(f"Got {' '.join(tags)} {'and more ' * 20}END", chunk=20) if results else write(f"{tags[0]}.md", "x")
        await asyncio.sleep(self.dice.random() * 0.4)
        if self._failed[tags[0]] < 2 and self.dice.random() < 0.06:  # more in a row is an outage, and is reported
            self._failed[tags[0]] += 1
            self.done["model errors"] += 1
            return self.dice.choice([Fail(429), Fail(500), Say(""), Say("Got half of it", cut="abort", chunk=3)])
        if results and self.dice.random() < 0.3:
            step.wait, step.midway = asyncio.Event(), True
            asyncio.get_running_loop().call_later(self.dice.random(), step.wait.set)
        return step

    async def crash(self):
        self.done["kills"] += 1
        awake = [process for process in self.world.processes if process is not self._paused]
        await self.world.kill(process=self.dice.choice(awake))
        await self.world.spawn()

    async def keep_pausing(self):
        """One worker at a time, for long enough to be taken for dead."""
        while True:
            await asyncio.sleep(5 + self.dice.random() * 5)
            self.done["pauses"] += 1
            self._paused = self.dice.choice(self.world.processes)
            with contextlib.suppress(ProcessLookupError):
                self._paused.send_signal(signal.SIGSTOP)
                try:
                    await asyncio.sleep(STALLED_SECONDS + 5 + self.dice.random() * 5)
                finally:
                    self._paused.send_signal(signal.SIGCONT)
            self._paused = None

    async def drop(self):
        self.done["dropped sockets"] += 1
        self.world.slack.drop_sockets()

    async def send(self, messages, thread_count):
        world, threads, sent = self.world, {}, {}
        events, upset = [], asyncio.create_task(asyncio.sleep(0))
        every = min(messages // 4, 60)
        upsets = {at + self.plan.randrange(every // 3): n for n, at in enumerate(range(every // 2, messages, every))}
        for number in range(messages):
            index = number if number < thread_count else self.plan.randrange(thread_count)
            tags = sent.setdefault(index, [])
            tags.append(f"m{index}.{len(tags)}")
            mention = f"<@{BOT}> " if index not in threads or self.plan.random() < 0.3 else ""
            threads[index] = world.alice.writes(mention + tags[-1], threads.get(index), channel=f"C{index % 5}")
            for copy in range(2 if self.plan.random() < 0.1 else 1):
                self.done["duplicates"] += copy
                delay = copy * self.plan.random() * 5
                events.append(asyncio.create_task(self.announce(threads[index].channel, world.alice.last, delay)))
            if number in upsets:
                await upset
                upset = asyncio.create_task(self.drop() if upsets[number] % 3 == 1 else self.crash())
            await asyncio.sleep(self.plan.random() * 0.25)
        await asyncio.gather(upset, *events)
        return [(threads[index], tags) for index, tags in sent.items()]

    async def announce(self, channel, message, delay):
        """An event that finds no listener is never sent again: the worst that Slack does."""
        await asyncio.sleep(delay)
        await self.world.slack.announce(channel, message)

    async def run(self, messages, thread_count):
        world = self.world
        for _ in range(self.workers):
            await world.spawn()
        pausing = asyncio.create_task(self.keep_pausing() if self.workers > 1 else asyncio.sleep(0))
        expected = await self.send(messages, thread_count)
        await until(lambda: not self._paused, 60)
        pausing.cancel()
        await until(lambda: world.slack.live_sockets)
        try:
            await until(lambda: world.sql("SELECT COUNT(*) FROM inbox") == [(messages,)], 400)
            await world.caught_up(400)
        except AssertionError:
            print("The bot did not come to rest.", file=sys.stderr)
        return count(world, expected)


def count(world, expected):
    counts = dict.fromkeys(["lost", "doubled", "out of order", "broken"], 0)
    for thread, tags in expected:
        got = re.findall(TAG, " ".join(thread.replies))
        counts["lost"] += len(set(tags) - set(got))
        counts["doubled"] += len(got) - len(set(got))
        order = [tags.index(tag) for tag in dict.fromkeys(got)]
        counts["out of order"] += sum(a > b for a, b in zip(order, order[1:], strict=False))  # noqa: RUF007
        whole = [
            WHOLE.fullmatch(text) and is_finished(post) for post, text in zip(thread.posts, thread.replies, strict=True)
        ]
        counts["broken"] += sum(not is_whole for is_whole in whole) + thread.spinning
        if got != tags or not all(whole) or thread.spinning:
            print(thread.key, tags, [text[:60] for text in thread.replies], thread.spinning, file=sys.stderr)
    counts["doubled"] += world.sql("SELECT COUNT(*) FROM versions WHERE number > 1 AND path LIKE 'm%'")[0][0]
    return counts


async def one_run(database, seed, messages, threads):
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(postgres.PostgresServer()).new_database() if database == "postgres" else None
        async with World(stack.enter_context(tempfile.TemporaryDirectory()), url) as world:
            chaos, started = Chaos(world, seed, WORKERS[database]), time.monotonic()
            counts = await chaos.run(messages, threads)
            chaos.done["turns dropped by late workers"] += world.log.count("Work is dropped")
            if any(counts.values()):
                print(world.log[-6000:], file=sys.stderr)
    print(
        f"{database}, seed {seed}: {counts} after {dict(+chaos.done)} in {time.monotonic() - started:.0f} s", flush=True
    )
    return sum(counts.values())


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=50)
    parser.add_argument("--on", nargs="+", choices=WORKERS, default=WORKERS)
    options, faults = parser.parse_args(), 0
    for database in options.on:
        if database == "postgres" and not postgres.programs():
            sys.exit(postgres.MISSING)
        for seed in options.seeds:
            faults += await one_run(database, seed, options.messages, options.threads)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
