"""What happened while the bot was not listening. Platforms replay nothing, so it is read back.

How far the bot has heard is saved as it runs, and moves past a gap only once each thread and channel
is marked as behind. Then two scans read them side by side, since each has a rate limit of its own.
Two slow scans follow them: of idle threads, and of each channel's older threads.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from agent.store.spaces import place_of
from agent.store.stores import Stores
from bot.background import Background
from bot.chat.budget import Rank, at_most, ranked
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Message, Origin
from bot.chat.retry import backoff, persist
from bot.intake import shared_purges
from bot.intake.intake import Intake
from bot.intake.reconciler import Reconciler
from bot.intake.rereading import reread
from bot.intake.scan import Scan
from bot.intake.workers import GetWorkers
from bot.logs import loggable
from bot.store import channels, questions, restores, threads
from bot.store.threads import Thread

log = logging.getLogger(__name__)

ANSWER_SECONDS = 24 * 3600
ACTIVE_SECONDS = 7 * 24 * 3600
_MARGIN = 60  # for events in flight, and clocks that differ
_BEAT_SECONDS = 15
_FILL_SECONDS, _ORDER_SECONDS = 5, 300

_LISTENING = "listening:"  # the start of a fact's name: when a platform was first started, and how far it is heard


async def answer_nothing_missed(stores: Stores) -> None:
    """At its next start the bot only remembers what it has missed, whether or not the chat shows an answer."""
    for name in await stores.facts.names(_LISTENING):
        await stores.facts.set(name, {**await stores.facts.get(name), "first_start": None})
    await questions.restored(stores.database)  # the calls may have run since


class Backfill:
    def __init__(
        self, adapter: Adapter, stores: Stores, intake: Intake, reconciler: Reconciler, workers: GetWorkers
    ) -> None:
        self._reconciler = reconciler
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._facts = stores.facts
        self._intake = intake
        self._store = intake.receive_missed
        self._workers = workers
        self._fact = _LISTENING + adapter.platform
        self._first_start = self._heard = 0.0
        self._has_a_gap = asyncio.Event()
        self._dropped = False
        self._is_marked = asyncio.Event()  # no gap is known that the scans have not been told of
        self._is_marked.set()
        self._thread_scan = Scan(self._threads_behind, self._read_in_background)
        self._channel_scan = Scan(self._channels_behind, self._read_channel)
        self._further_back = f"{adapter.platform}, further back"  # stands for the platform, among the unread channels
        self._idle_scan = Scan(self._idle_threads_behind, self._read_idle_thread)
        self._older_scan = Scan(self._channels_behind_further_back, self._read_further_back)
        self._releasing = Background()

    async def opened(self) -> None:
        """The adapter listens again, or for the first time."""
        if not self._first_start:
            platform, installation = self._adapter.platform, self._adapter.installation
            for space in await restores.hold_if_a_copy(self._database, platform, installation):
                self._is_marked.clear()
                self._releasing.keep_running(partial(self._release, space), "Reading back a restored channel")
            if (saved := await self._facts.get(self._fact)) is None:
                await self._save(time.time(), time.time())
                return
            self._first_start, self._heard = saved["first_start"] or time.time(), saved["heard"]
        self._intake.listening_since = time.time()
        await threads.fell_behind(self._database, self._adapter.platform, self._heard - _MARGIN)
        self._thread_scan.start()
        self._is_marked.clear()
        self._idle_scan.start()
        self._has_a_gap.set()

    async def _release(self, space: str) -> None:
        """Once the channel has been searched for new threads, and all of its threads that can be read have been."""
        _, channel = place_of(space)
        log.warning("The database is a copy, so the files of %s are held until its threads have been read.", channel)
        await self._is_marked.wait()
        with ranked(Rank.ROUTINE):
            await reread(self._adapter, self._database, channel, self._read_channel, self._read_in_background)
        await restores.release(self._database, self._adapter.installation, space)

    async def close(self) -> None:
        await self._releasing.close()

    def note_gap(self) -> None:
        """A message could not be stored, or its worker has gone. The platform may give up on it: a gap too."""
        self._dropped = True
        self._has_a_gap.set()

    async def _save(self, first_start: float, heard: float) -> None:
        await self._facts.set(self._fact, {"first_start": first_start, "heard": heard})
        self._first_start, self._heard = first_start, heard

    @property
    def _answer_from(self) -> float:
        return max(self._first_start, time.time() - ANSWER_SECONDS)

    def start(self, background: Background) -> None:
        background.keep_running(self._watch, "The backfill")
        background.keep_running(self._thread_scan.run, "The scan of threads")
        background.keep_running(self._channel_scan.run, "The scan of channels")
        background.keep_running(self._idle_scan.run, "The scan of idle threads")
        background.keep_running(self._older_scan.run, "The scan of older threads")

    async def _watch(self) -> None:
        failures = 0
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_a_gap.wait(), _BEAT_SECONDS)
            heard, has_a_gap = self._adapter.heard_at, self._has_a_gap.is_set()
            try:
                if self._dropped:
                    await self.opened()
                    self._dropped = False
                self._has_a_gap.clear()
                if has_a_gap:
                    await self._mark_channels()
                if self._first_start and heard > self._heard and not self._has_a_gap.is_set():
                    await self._save(self._first_start, heard)
                if not self._has_a_gap.is_set():
                    self._is_marked.set()
                failures = 0
            except Exception as error:
                log.warning("Could not look for missed messages, and will try again: %s", loggable(error))
                failures += 1
                if has_a_gap:
                    self._has_a_gap.set()
                await asyncio.sleep(backoff(failures))

    async def _mark_channels(self) -> None:
        since = max(self._heard - _MARGIN, self._answer_from)
        try:
            with ranked(Rank.ROUTINE):
                listed = await self._adapter.channels()
        except Rejected as error:
            log.warning("Cannot look for missed mentions (%s). `threadpad doctor` may say why.", error)
            return
        ours = await threads.channels_active_at(self._database, self._adapter.platform)
        active_at = {channel: max(at, ours.get(channel, 0)) for channel, at in listed.items()}
        with_news = {channel: at for channel, at in active_at.items() if not 0 < listed[channel] < since}
        await channels.fell_behind(self._database, self._adapter.platform, with_news, since)
        await channels.fell_behind(self._database, self._further_back, active_at, since)
        self._channel_scan.start()
        self._older_scan.start()

    async def _channels_behind(self) -> dict[str, float]:
        return {
            unread.channel: unread.behind_since
            for unread in await channels.behind(self._database, self._adapter.platform)
        }

    async def _is_on_the_scan_of_threads(self, key: str) -> bool:
        """One that was there at any gap was there at the last."""
        return (thread := await threads.get(self._database, key)) is not None and thread.gaps > 0

    async def _read_channel(self, channel: str) -> None:
        if unread := await channels.get(self._database, self._adapter.platform, channel):  # else a peer has read it
            with contextlib.suppress(Rejected):  # it has gone since it was listed
                since = max(unread.behind_since, self._answer_from)
                async for message in self._adapter.missed(channel, since, self._is_on_the_scan_of_threads):
                    await self._store([message], self._answer_from)
            await channels.was_read(self._database, unread)

    async def _channels_behind_further_back(self) -> dict[str, float]:
        return {row.channel: row.behind_since for row in await channels.behind(self._database, self._further_back)}

    async def _read_further_back(self, channel: str) -> None:
        await self._after_the_scans()
        if unread := await channels.get(self._database, self._further_back, channel):
            since = max(unread.behind_since, self._answer_from)
            with contextlib.suppress(Rejected):
                async for message in self._adapter.missed_further_back(channel, since):
                    if max(message.sent_at, message.edited_at) > since and not message.is_from_a_bot:
                        await self._store([message], self._answer_from)
            await channels.was_read(self._database, unread)
            await self._rest()

    async def _idle_threads_behind(self) -> dict[str, float]:
        listed = await threads.behind_and_idle(self._database, self._adapter.platform, time.time() - ACTIVE_SECONDS + 1)
        return {thread.key: thread.behind_since or 0 for thread in listed}

    async def _read_idle_thread(self, key: str) -> None:
        await self._after_the_scans()
        if await self._read_in_background(key):
            await self._rest()

    async def _rest(self) -> None:
        await asyncio.sleep(self._adapter.rest_seconds * self._workers().processes)

    async def _after_the_scans(self) -> None:
        waits = (self._is_marked, self._thread_scan.is_idle, self._channel_scan.is_idle)
        while unfinished := [event for event in waits if not event.is_set()]:
            await unfinished[0].wait()

    async def _threads_behind(self) -> dict[str, float]:
        listed = await threads.behind(self._database, self._adapter.platform, time.time() - ACTIVE_SECONDS)
        return {thread.key: thread.behind_since or 0 for thread in listed}

    async def _read_in_background(self, key: str) -> bool:
        """Returns whether it was still behind."""
        thread = await threads.get(self._database, key)  # its own turn, or another process, may have read it meanwhile
        if thread and thread.behind_since is not None and self._adapter.serves(key):
            await self._read(thread)
            return True
        return False

    async def before_work(self, key: str, tell: Callable[[str], None] | None) -> bool:
        """No work begins on a thread that was here before a gap until it has been read, however long that takes.

        The chat may show that the work is done, or the thread erased. With `tell`, the work is the agent's,
        and a thread that was joined since is read too. Returns whether it was behind.
        """
        if (thread := await threads.get(self._database, key)) is None:
            return False
        if tell:
            await shared_purges.tell_before_a_turn(self._stores, thread)
        if thread.behind_since is None:
            return False
        if not thread.gaps and thread.joined_at > self._intake.listening_since:
            return await self.read_missed(key, tell) if tell else False

        async def read() -> None:
            if (now := await threads.get(self._database, key)) and now.behind_since is not None:
                await self._read(now, tell or log.warning)

        await persist(read)
        return True

    async def read_missed(self, key: str, tell: Callable[[str], None]) -> bool:
        """Read what a thread has missed, before its messages are recorded. Returns whether it was behind."""
        thread = await threads.get(self._database, key)
        if thread is None or thread.behind_since is None:
            return False
        try:
            await self._read(thread, tell)
        except Unavailable as error:
            log.warning("Going on without the thread's history for now: %s", error)
        return True

    async def read_back(self, key: str) -> bool:
        """Like `read_missed`, but behind live traffic and the scans. Returns whether the thread is now up to date."""
        await self._after_the_scans()
        try:
            with ranked(Rank.ROUTINE):
                await self._read_in_background(key)
        except Unavailable:
            return False
        return True

    async def read_overtaken(self, waiting: Sequence[Message]) -> bool:
        """Look for messages that these have overtaken, which a slow or dead worker holds. Returns whether it did."""
        replies = [m for m in waiting if m.origin == Origin.POST and not m.starts_thread]
        if self._adapter.hears_all or not self._workers().has_peers or not replies:
            return False

        async def read() -> None:
            if found := await self._adapter.history(replies[0].thread, replies[0].sent_at - _MARGIN):
                await self._store(found, self._answer_from)

        if self._adapter.has_reads_to_spare:
            with contextlib.suppress(Unavailable, Rejected, TimeoutError), at_most(Rank.ASKED):
                await asyncio.wait_for(read(), _FILL_SECONDS)
                return True
        if not await self._workers().all_keep_up():
            try:
                await asyncio.wait_for(persist(read), _ORDER_SECONDS)
            except (Rejected, TimeoutError):
                log.warning("The platform's history cannot be read, so messages are taken as they come.")
        return True

    async def _read(self, thread: Thread, tell: Callable[[str], None] = log.warning) -> None:
        try:
            await self._reconciler.reconcile(thread, self._answer_from, tell)
        except Rejected as error:
            log.info("The history of %s cannot be read: %s", thread.key, error)
            if error.lacks_a_permission:
                tell(f"I cannot read this thread's earlier messages: {error}.")
        await threads.was_read(self._database, thread)
