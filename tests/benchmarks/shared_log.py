"""The part of the chaos run in which several threads add lines to one of the channel's files, all at once.

The scripted model reads the log, writes it back with one more line, and starts again if that is refused. It never
looks for its own line, so a write that was made twice shows.
"""

import asyncio
import random
import re
import sys
from collections import Counter

from tests.fakes.model import call, read, write
from tests.fakes.serving import until
from tests.fakes.slack import BOT

CHANNEL, PATH, WRITERS = "C7", "channel/log.md", 4
LINE = r"zqxjline\d+x\d+"
_END = "The end."


class SharedLog:
    def __init__(self, world, seed, done):
        self.world, self.dice, self.done = world, random.Random(seed), done
        self.sent = {}  # each thread's lines
        self._is_writing = asyncio.Event()

    async def brain(self, request):
        asked = next(text for text in reversed(request.texts("user")) if re.search(LINE, text))
        line, last = re.findall(LINE, asked)[-1], request.results[-1] if request.results else ""
        if last.startswith(("Saved", "Edited")):
            return f"Logged {line}"
        if not (_END in last or "was not found" in last):
            self.done["stale writes refused"] += bool(last)
            return read(PATH)
        await asyncio.sleep(self.dice.random() * 0.3)
        self._is_writing.set()
        if _END in last and self.dice.random() < 0.5:
            return call("edit_file", file_path=PATH, old_string=_END, new_string=f"{line}\n{_END}")
        return write(PATH, "\n".join([*re.findall(LINE, last), line, _END]))

    async def _says(self, text, thread=None):
        """Returns when it is answered."""
        before = len(thread.replies) if thread else 0
        thread = self.world.alice.writes(f"<@{BOT}> {text}", thread, CHANNEL)
        await self.world.slack.announce(CHANNEL, self.world.alice.last)
        await until(lambda: any(text.split()[-1] in reply for reply in thread.replies[before:]), 400)
        return thread

    async def a_round(self):
        """All write at once, so that they meet."""
        number = len(self.sent[0][1]) if self.sent else 0
        lines = [f"zqxjline{writer}x{number}" for writer in range(WRITERS)]
        threads = [thread for thread, _ in self.sent.values()] or [None] * WRITERS
        for writer, thread in enumerate(await asyncio.gather(*map(self._says, lines, threads))):
            self.sent.setdefault(writer, (thread, []))[1].append(lines[writer])
        self.done["lines in a shared file"] += WRITERS

    async def a_round_with(self, crash):
        """It comes as a write is on its way to the bot, or just after."""
        self._is_writing.clear()
        writing = asyncio.create_task(self.a_round())
        await asyncio.wait_for(self._is_writing.wait(), 400)
        await asyncio.sleep(self.dice.random() * 0.1)
        await asyncio.gather(crash(), writing)

    async def keep_writing(self, is_over):
        while not is_over():
            await self.a_round()
            await asyncio.sleep(self.dice.random() * 4)

    async def fetched(self):
        """As a person gets it, in yet another thread."""
        thread = await self.world.alice.mentions(f"!get {PATH}", channel=CHANNEL)
        await until(lambda: thread.uploads or thread.replies, 120)
        await self.world.settled(120)
        return b"".join(data for _, data in thread.uploads[:1]).decode()

    def count(self, log):
        counts, kept = Counter(), re.findall(LINE, log)
        for thread, lines in self.sent.values():
            its, answered = [line for line in kept if line in lines], re.findall(LINE, " ".join(thread.replies))
            counts["lost"] += len(set(lines) - set(its))
            counts["doubled"] += len(its) - len(set(its)) + len(answered) - len(set(answered))
            counts["out of order"] += [*dict.fromkeys(its)] != [line for line in lines if line in its]
            counts["broken"] += thread.spinning
        if +counts:
            print("The shared log:", kept, file=sys.stderr)
        return counts
