"""One platform's way of a message, put together: intake, inbox, dispatcher, turn."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from agent.errors import Refused, StorageError
from agent.store.stores import Stores
from bot import metrics
from bot.background import Background
from bot.chat.access import MEMBERS, Access
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Message, Screen, Viewer
from bot.commands.browser import Browser
from bot.commands.runner import Commands
from bot.dispatch.base import Dispatcher
from bot.dispatch.claims import Drains
from bot.dispatch.local import LocalDispatcher
from bot.intake.backfill import Gaps
from bot.intake.intake import Intake, Stored
from bot.intake.recorder import Recorder
from bot.store import approvals, erasure, followups
from bot.store.inbox import Inbox, stop_turn
from bot.store.threads import Threads, find_thread
from bot.turns.agent_turn import AgentWork
from bot.turns.lane import Turns

if TYPE_CHECKING:
    from agent.api import Agent
    from agent.db.postgres import Postgres


class PlatformHost:
    def __init__(
        self, adapter: Adapter, stores: Stores, agent: "Agent | None", access: Access = MEMBERS, *, shared: bool = False
    ) -> None:
        """With `shared`, the database is Postgres, and other processes may serve the same threads."""
        threads = Threads(stores.database)
        self._adapter = adapter
        self._access = access
        self._stores = stores
        self._database = stores.database
        self._inbox = Inbox(stores.database)
        self._intake = Intake(stores, adapter.platform, access)
        self._gaps = Gaps(adapter, stores.facts, threads, self._store_missed, lambda: self._dispatcher)
        recorder = Recorder(adapter, stores, self._inbox, self._gaps)
        commands = Commands(adapter, stores, agent, self._inbox, recorder)
        self._follow_ups = followups.FollowUps(stores.database)
        work = AgentWork(adapter, stores, agent, self._inbox, recorder, self._schedule)
        self._turns = Turns(adapter, stores, self._inbox, recorder, commands, work)
        self._drains = Drains(stores.database, self._drain, self._turns)
        self._dispatcher: Dispatcher = self._new_dispatcher(shared)
        self._browser = Browser(adapter, stores, threads, access)
        self._background = Background()
        self._resumed = False

    def _new_dispatcher(self, shared: bool) -> Dispatcher:
        if not shared:
            return LocalDispatcher(self._database, self._drains, self._adapter.serves)
        from bot.dispatch.postgres import SharedDispatcher

        return SharedDispatcher(cast("Postgres", self._database), self._drains, self._adapter, self._gaps.dropped)

    async def connected(self) -> None:
        await self._gaps.opened()
        if await self.resume():
            self._background.spawn(self._gaps.watch())

    async def resume(self) -> bool:
        """Take up what the last process left. Returns False if that has been done."""
        if self._resumed:
            return False
        await self._dispatcher.start()
        self._resumed = True
        return True

    async def read_back(self, thread: str) -> bool:
        return await self._gaps.read_back(thread)

    def missed(self) -> None:
        self._gaps.dropped()

    async def has_joined(self, thread: str) -> bool:
        return await find_thread(self._database, thread) is not None

    async def gone(self, thread: str) -> None:
        if await self.has_joined(thread):
            await erasure.forget(self._stores, thread)
            with contextlib.suppress(Refused):  # housekeeping tries again
                await erasure.scrub(self._stores)

    async def _drain(self, thread: str, lane: str) -> None:
        if lane != followups.LANE:
            return await self._turns.drain(thread, lane)
        for follow_up in await self._follow_ups.due(thread):
            await self.receive(follow_up.as_message())
            await self._follow_ups.close(thread, follow_up.number)

    async def _schedule(self, asked: Message, due_at: float, note: str, cause: str) -> int:
        number = await self._follow_ups.add(asked, due_at, note, cause)
        self._dispatcher.wake_at(asked.thread, followups.LANE, due_at)
        return number

    async def receive(self, message: Message) -> None:
        try:
            self._act(await self._intake.store([message]))
        except StorageError:
            metrics.ERRORS.labels("database").inc()
            self._gaps.dropped()
            raise

    async def _store_missed(self, messages: Sequence[Message], answer_from: float) -> None:
        self._act(await self._intake.store(messages, answer_from=answer_from))

    def _act(self, stored: Stored) -> None:
        for thread, turn in stored.stopped:
            self._turns.interrupt(thread, turn)
        for message in stored.waiting:
            self._background.spawn(self._mark(message))
        for message, refusal in stored.refused:
            self._background.spawn(self._whisper(message, refusal))
        for thread, lane in stored.lanes:
            self._turns.nudge(thread)
            self._dispatcher.wake(thread, lane)

    async def _mark(self, message: Message) -> None:
        with contextlib.suppress(Unavailable, Rejected, StorageError):
            await self._adapter.mark(message.thread, message.id, waiting=True)
            if not await self._inbox.still_waits(message):  # its worker was quicker to take the mark off
                await self._adapter.mark(message.thread, message.id, waiting=False)

    async def _whisper(self, message: Message, text: str) -> None:
        with contextlib.suppress(Unavailable, Rejected):
            await self._adapter.whisper(message, text)

    def refusal(self, viewer: Viewer) -> str | None:
        return self._access.refusal(viewer.id, viewer.channel, viewer.parent, outsider=viewer.outsider)

    async def decide(self, viewer: Viewer, action: str) -> str:
        verb, _, turn = action.partition(":")
        thread = viewer.thread or await approvals.thread_of(self._database, turn)  # a reply may stand outside a thread
        waiting = await approvals.pending(self._database, thread)
        refusal = self.refusal(viewer) or await approvals.refusal(self._database, thread, viewer.id, turn)
        if waiting and not refusal:
            # Both buttons make the same id, so of two quick clicks the inbox keeps one.
            await self.receive(waiting.asked.standing_in(f"decision:{waiting.turn}", f"!{verb} {waiting.turn}"))
        return refusal or ("Approved." if verb == approvals.APPROVE else "Denied.")

    async def stop(self, viewer: Viewer) -> bool:
        if self.refusal(viewer):
            return False
        async with self._database.transaction(viewer.thread) as tx:
            turn = await stop_turn(tx, viewer.thread)
        if turn:
            self._turns.interrupt(viewer.thread, turn)
        return bool(turn)

    async def browse(self, viewer: Viewer, action: str) -> Screen:
        if refusal := self.refusal(viewer):
            return Screen("Files", refusal)
        return await self._browser.browse(viewer, action)

    async def paths(self, viewer: Viewer, typed: str) -> list[str]:
        return [] if self.refusal(viewer) else await self._browser.paths(viewer, typed)

    async def idle(self) -> None:
        await self._dispatcher.idle()

    async def close(self, grace: float = 0) -> None:
        await self._background.close()
        await self._dispatcher.close(grace)
        await self._drains.close()
