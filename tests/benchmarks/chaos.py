"""`make chaos`: the real process under seeded kills, duplicates, dropped sockets and injected errors.

Each message carries a tag such as m7.3. The scripted model saves a file, and then answers with every
tag that has come since its last answer. So the replies in Slack show which turn consumed which message.
Some messages have an attachment, the model is down for a while, and further threads are begun and then erased.
Routines are made due at each kill, and each time must give one report. Other threads write one shared file.
"""

import argparse
import asyncio
import contextlib
import hashlib
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter

from bot.store.jobs import STALLED_SECONDS
from tests.benchmarks import shared_log
from tests.fakes import documents, postgres
from tests.fakes.model import Fail, Say, call, tomorrow, write
from tests.fakes.people import is_finished
from tests.fakes.serving import until
from tests.fakes.slack import BOT
from tests.fakes.world import World

WORKERS = {"sqlite": 1, "postgres": 3}
TAG = r"m\d+\.\d+"
WHOLE = re.compile(rf"Got( {TAG})+ (and more )+END")
LONG_TURNS_PING = "<@UALICE> this is done."
ELSEWHERE = "thread NOT LIKE '%:C5:%' AND thread NOT LIKE '%:C6:%' AND thread NOT LIKE '%:C7:%'"
ERASED = "I have erased this thread."
ROUTINE, ROUTINES = "zqxjroutine", 3
SECRET = "zqxjsecret"  # in the threads that are erased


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
        self._failed, self._down_until, self._next_outage = Counter(), 0, 0
        self.threads, self.sent, self.attached, self.doomed = {}, {}, [], []
        self.routines = {}  # how often each thread's has come due
        self.log = shared_log.SharedLog(world, seed, self.done)
        world.expects_pings = True  # `count` checks them
        world.slack.trouble = self.slack_trouble
        world.model.brain = self.brain

    def slack_trouble(self, method):
        is_first = self.sent and not self.done["Slack errors"]  # so that a short run has one too
        if method not in ("auth.test", "users.info") and (self.dice.random() < 0.03 or is_first):
            self.done["Slack errors"] += 1
            return self.dice.choice([429, 500, "lost", "lost"])

    async def brain(self, request):
        if self._next_outage:  # it begins with a call, or it could pass while no worker is up
            self._down_until, self._next_outage = time.monotonic() + self._next_outage, 0
        if time.monotonic() < self._down_until:
            self.done["calls in an outage"] += 1
            return self.dice.choice([Fail(503), Fail(500), Say("Got half of it", cut="abort", chunk=3)])
        if SECRET in request.text:
            return Say(f"Kept {SECRET}.") if request.step else write(f"{SECRET}.md", SECRET)
        if re.search(shared_log.LINE, request.text):
            return await self.log.brain(request)
        if ROUTINE in request.text:
            await asyncio.sleep(self.dice.random() * 3)
            if "This is a run" in request.asked:
                return "Reported." if request.step else call("ls")
            return "Set." if request.step else call("schedule", when=tomorrow(), note=ROUTINE, repeat="FREQ=DAILY")
        tags, results = unanswered(request)
        if not tags:  # if this answer reaches Slack, it counts as broken
            self.done["calls with nothing to answer"] += 1
            print("Nothing to answer:", [(item.role, item.text[:200]) for item in request.items[-6:]], file=sys.stderr)
            return "Nobody asked for this."
        step = Say(f"Got {' '.join(tags)} {'and more ' * 20}END", chunk=20) if results else write(f"{tags[0]}.md", "x")
        await asyncio.sleep(self.dice.random() * 0.4)
        if self._failed[tags[0]] < 2 and self.dice.random() < 0.06:  # four empty answers in a row are reported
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
        self.make_routines_due()
        await self.spawn()

    async def spawn(self):
        """One that exits before it is ready, as when it is frozen while it connects, is left to `supervise`."""
        try:
            await self.world.spawn()
        except AssertionError:
            if not self.done["pauses"]:
                raise

    async def supervise(self):
        """A worker that exits by itself is started again. The run's report says how often."""
        while True:
            await asyncio.sleep(0.5)
            for process in [process for process in self.world.processes if process.returncode is not None]:
                if process in self.world.processes:
                    self.world.processes.remove(process)
                    self.done["restarts of a worker that exited"] += 1
                    await self.spawn()

    def make_routines_due(self):
        """Each whose last run is over: no run starts while one is under way."""
        for thread in self.routines:
            is_busy = self.world.sql("SELECT 1 FROM turns WHERE thread = ?", thread.key)
            update = "UPDATE follow_ups SET due_at = ? WHERE thread = ? AND due_at > ? RETURNING 1"
            if not is_busy and self.world.sql(update, time.time() - 1, thread.key, time.time()):
                self.routines[thread] += 1
                self.done["routines' runs"] += 1

    async def set_routines(self):
        threads = [await self.world.alice.mentions(ROUTINE, channel="C6") for _ in range(ROUTINES)]
        for thread in threads:
            await thread.reply(200)
        self.routines = dict.fromkeys(threads, 0)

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

    async def begin_and_erase(self):
        alice = self.world.alice
        files = [(f"{SECRET}.txt", f"{SECRET} word\n".encode() * 20_000)]
        self.doomed.append(thread := alice.writes(f"<@{BOT}> keep {SECRET}", channel="C5", files=files))
        await self.announce(thread.channel, alice.last, 0)
        await thread.reply(400)
        alice.writes("!forget confirm", thread)
        self.done["erasures"] += 1
        await self.announce(thread.channel, alice.last, 0)
        await until(lambda: any(ERASED in reply for reply in thread.replies), 400)

    def attachment(self, number):
        kinds = {
            "txt": f"text {number}\n".encode() * self.plan.choice([1, 20_000]),
            "png": documents.picture((9 + number, 9)),
        }
        ending = self.plan.choice(list(kinds))
        self.done["attachments"] += 1
        self.attached.append(file := (f"file-{number}.{ending}", kinds[ending]))
        return file

    async def send(self, messages, thread_count):
        world, threads, sent = self.world, self.threads, self.sent
        events, erasures, upset = [], [], asyncio.create_task(asyncio.sleep(0))
        every = min(messages // 4, 60)
        upsets = {at + self.plan.randrange(every // 3): n for n, at in enumerate(range(every // 2, messages, every))}
        for number in range(messages):
            index = number if number < thread_count else self.plan.randrange(thread_count)
            tags = sent.setdefault(index, [])
            tags.append(f"m{index}.{len(tags)}")
            mention = f"<@{BOT}> " if index not in threads or self.plan.random() < 0.3 else ""
            files = [self.attachment(number)] if self.plan.random() < 0.05 else []
            threads[index] = world.alice.writes(mention + tags[-1], threads.get(index), f"C{index % 5}", files)
            for copy in range(2 if self.plan.random() < 0.1 else 1):
                self.done["duplicates"] += copy
                delay = copy * self.plan.random() * 5
                events.append(asyncio.create_task(self.announce(threads[index].channel, world.alice.last, delay)))
            if number % 80 == 10:
                erasures.append(asyncio.create_task(self.begin_and_erase()))
            if number == messages // 2:
                self._next_outage = min(messages / 15, 25)
            if number in upsets:
                await upset
                upset = asyncio.create_task(self.drop() if upsets[number] % 3 == 1 else self.crash())
            await asyncio.sleep(self.plan.random() * 0.25)
        await asyncio.gather(upset, *events)
        return erasures

    async def announce(self, channel, message, delay):
        """An event that finds no listener is never sent again: the worst that Slack does."""
        await asyncio.sleep(delay)
        await self.world.slack.announce(channel, message)

    async def _run(self, messages, thread_count):
        world = self.world
        for _ in range(self.workers):
            await world.spawn()
        await self.set_routines()
        for _ in range(messages // 200):  # later, a kill leaves so many threads to be read back that few rounds end
            await self.log.a_round_with(self.crash)
        pausing = asyncio.create_task(self.keep_pausing() if self.workers > 1 else asyncio.sleep(0))
        sending = asyncio.create_task(self.send(messages, thread_count))
        logging = asyncio.create_task(self.log.keep_writing(sending.done))
        try:
            erasures = await sending
            await until(lambda: not self._paused, 60)
        finally:
            pausing.cancel()
        await asyncio.gather(logging, *erasures)
        await until(lambda: world.sql("SELECT COUNT(*) FROM inbox WHERE " + ELSEWHERE) == [(messages,)], 400)
        await world.caught_up(400)
        if world.sql("SELECT 1 FROM erased WHERE scrubbed = 0"):  # a kill may have left that to the next start
            await self.crash()
        await until(lambda: not world.sql("SELECT 1 FROM erased WHERE scrubbed = 0"), 120)
        await until(lambda: not world.sql("SELECT 1 FROM follow_ups WHERE due_at < ?", time.time()), 120)
        await world.settled(400)
        world.slack.trouble = lambda method: None  # an upload is not tried twice
        return await self.log.fetched()

    async def run(self, messages, thread_count):
        """A run that fails, or does not come to rest, counts as broken."""
        log, has_failed, supervisor = "", False, asyncio.create_task(self.supervise())
        try:
            log = await self._run(messages, thread_count)
        except Exception:
            traceback.print_exc()
            has_failed = True
        finally:
            supervisor.cancel()
        counts = count(self.world, [(self.threads[index], tags) for index, tags in self.sent.items()])
        counts["lost"] += lost_attachments(self.world, self.attached)
        counts["broken"] += has_failed + broken_erasures(self.world, self.doomed)
        for name, number in self.log.count(log).items():
            counts[name] += number
        for thread, due in self.routines.items():
            reports = thread.replies.count("Reported.")
            counts["lost" if reports < due else "doubled"] += abs(reports - due)
            counts["broken"] += len(set(thread.replies) - {"Set.", "Reported.", LONG_TURNS_PING}) + thread.spinning
        for fault in (*self.world.slack.violations, *self.world.model.violations):
            print(fault, file=sys.stderr)
            counts["broken"] += 1
        return counts


def lost_attachments(world, attached):
    saved = dict(world.sql("SELECT path, hash FROM versions WHERE path LIKE 'uploads/%' AND form <> 'opaque'"))
    return sum(saved.get(f"uploads/{name}") != hashlib.sha256(data).hexdigest() for name, data in attached)


def broken_erasures(world, doomed):
    unsaid = [thread for thread in doomed if sum(ERASED in reply for reply in thread.replies) != 1 or thread.spinning]
    left = world.tables_holding(SECRET) | ({"the file"} if SECRET.encode() in world.bytes_on_disk() else set())
    if unsaid or left:
        print("Erasures:", [(thread.key, thread.replies) for thread in unsaid], left, file=sys.stderr)
    return len(unsaid) + len(left)


def count(world, expected):
    counts = dict.fromkeys(["lost", "doubled", "out of order", "broken"], 0)
    for thread, tags in expected:
        got = re.findall(TAG, " ".join(thread.replies))
        counts["lost"] += len(set(tags) - set(got))
        counts["doubled"] += len(got) - len(set(got))
        order = [tags.index(tag) for tag in dict.fromkeys(got)]
        counts["out of order"] += sum(a > b for a, b in zip(order, order[1:], strict=False))  # noqa: RUF007
        whole = [
            (WHOLE.fullmatch(text) or text == LONG_TURNS_PING) and is_finished(post)
            for post, text in zip(thread.posts, thread.replies, strict=True)
        ]
        counts["broken"] += sum(not is_whole for is_whole in whole) + thread.spinning
        if got != tags or not all(whole) or thread.spinning:
            print(thread.key, tags, [text[:60] for text in thread.replies], thread.spinning, file=sys.stderr)
    again = "SELECT COUNT(*) FROM versions WHERE number > 1 AND path NOT LIKE ? AND path <> ?"
    counts["doubled"] += world.sql(again, "context/%", shared_log.PATH)[0][0]
    return counts


async def one_run(database, seed, messages, threads):
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(postgres.PostgresServer()).new_database() if database == "postgres" else None
        async with World(stack.enter_context(tempfile.TemporaryDirectory()), url) as world:
            chaos, started = Chaos(world, seed, WORKERS[database]), time.monotonic()
            counts = await chaos.run(messages, threads)
            chaos.done["turns dropped by late workers"] += world.log.count("Work is dropped")
            took = time.monotonic() - started
            print(f"{database}, seed {seed}: {counts} after {dict(+chaos.done)} in {took:.0f} s", flush=True)
            if any(counts.values()):
                kept = shutil.copytree(world.folder, tempfile.mkdtemp(prefix="chaos-"), dirs_exist_ok=True)
                print(f"Its log is kept in {kept}", flush=True)
            world.slack.violations.clear()  # they have been counted
            world.model.violations.clear()
    return sum(counts.values())


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 42])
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
