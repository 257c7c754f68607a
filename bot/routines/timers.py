"""When a follow-up or a routine is due it enters the inbox as a message, whose fixed id makes it fire once."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from agent import prompts
from agent.bounds import processes
from agent.store import reports
from agent.store.stores import Stores
from agent.store.transcript import FOLLOW_UP, zone_named
from agent.text import recurrence
from agent.text.lines import head
from bot.chat.records import Message, Origin
from bot.store import followups, inbox, questions, turns
from bot.store.followups import FollowUp, FollowUpKind
from bot.store.inbox import AGENT

_EARLY_SECONDS = 0.05  # by which a timer may be ahead of the clock
_REPORT_TOKENS = 600


async def next_time(routine: FollowUp, after: float) -> float | None:
    """Raises TimeoutError if its rule takes too long to search."""
    work = partial(recurrence.following, routine.rule, routine.starts, after)
    return next(iter(await processes.run(work, size=0, seconds=recurrence.SECONDS * 4)), None)


async def _next_to_come(routine: FollowUp, after: float = 0) -> float | None:
    """After downtime it is in the future, so one run stands for all that were missed."""
    try:
        return await next_time(routine, max(time.time(), after))
    except TimeoutError:
        return None


def _where(item: FollowUp) -> str:
    return prompts.IN_CHANNEL if item.in_channel else ""


class Timers:
    def __init__(
        self, stores: Stores, receive: Callable[[Message], Awaitable[None]], wake_at: Callable[[str, str, float], None]
    ) -> None:
        """`receive` is the intake's, and `wake_at` the dispatcher's."""
        self._stores = stores
        self._database = stores.database
        self._receive = receive
        self._wake_at = wake_at

    def wake(self, thread: str, lane: str) -> None:
        self._wake_at(thread, lane, time.time())

    def wake_for(self, thread: str, due_at: float) -> None:
        self._wake_at(thread, followups.LANE, due_at)

    async def is_a_follow_up_due(self, thread: str) -> bool:
        waiting = await followups.waiting(self._database, thread)
        return any(i.kind == FollowUpKind.FOLLOW_UP and i.due_at <= time.time() + _EARLY_SECONDS for i in waiting)

    async def fire_due(self, thread: str) -> None:
        for item in await followups.waiting(self._database, thread):
            if not item.is_timed or item.due_at > time.time() + _EARLY_SECONDS:
                return
            if item.kind == FollowUpKind.ROUTINE:
                await self._start_a_run(item)
                continue
            text = f"(This is follow-up {item.number}, which you scheduled. It is now due.{_where(item)}) {item.note}"
            await self._receive(item.asked.standing_in(Origin.TIMER, f"{FOLLOW_UP}{item.number}", text))
            await followups.close(self._database, thread, item.number)

    async def _is_under_way(self, routine: FollowUp, id_start: str) -> bool:
        waits = await inbox.has_waiting(self._database, routine.thread, id_start)
        turn = await turns.current(self._database, routine.thread, AGENT)
        is_running = turn is not None and turn.message.run_of == routine.key
        return waits or is_running or await questions.holds_up_a_run(self._database, routine.key)

    async def _start_a_run(self, routine: FollowUp) -> None:
        """None starts while the last is under way, or waits for approval or for a login."""
        id_start, due_at = f"{FOLLOW_UP}{routine.number}:", await _next_to_come(routine, routine.due_at)
        if not await self._is_under_way(routine, id_start):
            run = routine.asked.standing_in(Origin.TIMER, f"{id_start}{routine.due_at:.0f}", await self._words(routine))
            await self._receive(replace(run, run_of=routine.key))
        await followups.move_on(self._database, routine, due_at)
        if due_at is not None:
            self.wake_for(routine.thread, due_at)
        elif not await self._is_under_way(routine, id_start):
            await followups.close(self._database, *routine.key)  # else the end of its last run does

    async def _words(self, routine: FollowUp) -> str:
        asked, last, path = routine.asked, prompts.FIRST_RUN, reports.path_of(routine.number)
        if routine.ran_at:
            when = f"{datetime.fromtimestamp(routine.ran_at, zone_named(asked.zone)):%A %Y-%m-%d %H:%M}"
            last = prompts.LAST_RUN.format(when=when, outcome=routine.outcome)
        words = prompts.ROUTINE.format(
            number=routine.number,
            owner=asked.speaker,
            last=last,
            where=_where(routine),
            note=routine.note,
            quiet=prompts.QUIET,
        )
        if (report := await self._stores.files.latest(routine.thread, path)) and report.exists:
            start = head(await self._stores.reader.start(report), _REPORT_TOKENS)
            words += prompts.LAST_REPORT.format(path=path, report=prompts.material(start))
        return words

    async def resume(self, item: FollowUp) -> None:
        if item.kind == FollowUpKind.WATCH:
            await followups.resume(self._database, item.key, 0)
        elif due_at := await _next_to_come(item):
            await followups.resume(self._database, item.key, due_at)
            self.wake_for(item.thread, due_at)
        else:
            await followups.close(self._database, *item.key)
