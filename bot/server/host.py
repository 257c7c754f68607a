"""One platform's way of a message, wired together. It decides nothing itself."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from agent.store.stores import Stores
from bot.background import Background
from bot.chat.access import MEMBERS, Access
from bot.chat.commands import COMMANDS
from bot.chat.ports import Adapter
from bot.chat.records import Message, Screen, Viewer
from bot.commands import erase
from bot.commands.browser import Browser
from bot.commands.call import CommandCall
from bot.commands.finding import Finding
from bot.commands.runner import Commands
from bot.dispatch.base import Dispatcher
from bot.dispatch.local import LocalDispatcher
from bot.intake.backfill import Backfill
from bot.intake.connecting import Connecting
from bot.intake.deletions import Aftermath
from bot.intake.intake import Intake
from bot.intake.leavers import Leavers
from bot.intake.reconciler import Reconciler
from bot.intake.recorder import Recorder
from bot.intake.screening import Screening
from bot.intake.shared_purges import SharedPurges
from bot.routines.runs import Runs
from bot.routines.timers import Timers
from bot.scope.reach import ThreadReach
from bot.scope.rule import Scopes
from bot.store import changes, spaces, threads
from bot.store.channel_ids import StoredChannelIds
from bot.store.scrubber import Scrubber
from bot.turns.agent_turn import AgentTurns
from bot.turns.controls import Controls
from bot.turns.lane import Lanes
from bot.turns.logins import TurnLogins

if TYPE_CHECKING:
    from agent.api import Agent
    from agent.db.postgres import Postgres


class PlatformHost:
    """The `Host` that an adapter calls."""

    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        agent: "Agent | None",
        access: Access = MEMBERS,
        *,
        with_peers: bool = False,
    ) -> None:
        """`with_peers` means that the database is Postgres, and other processes may serve the same threads."""
        self._platform = adapter.platform
        self.channel_ids = StoredChannelIds(stores, adapter.platform)
        access = replace(access, later_ids=self.channel_ids.as_last_read)
        database = self._database = stores.database
        self._adapter = adapter

        def workers() -> Dispatcher:
            return self._dispatcher

        self._scrubber = scrubber = Scrubber(stores)
        connecting = Connecting(adapter, stores, agent, access, scrubber, workers)
        self._leavers = Leavers(adapter, agent.logins, access, scrubber) if agent else None
        self._has_logins = connecting.is_in_use
        self._screening = Screening(adapter, database, access, connecting)
        self._intake = intake = Intake(adapter, stores, access, self._screening, workers, on_gap=self.missed)
        self._purges = purges = SharedPurges(stores, adapter.platform, adapter.serves, scrubber, workers)

        async def purge_again(command: Message, path: str, is_the_channels: bool) -> None:
            parts = (adapter, stores, recorder, scrubber, workers(), agent, finding, purges, connecting)
            reach = ThreadReach(adapter, stores, scopes, command)
            await erase.purge_again(
                CommandCall(COMMANDS["purge"], path, command, *parts, reach), is_the_channels=is_the_channels
            )

        self._reconciler = Reconciler(adapter, stores, intake, scrubber, workers, purge_again)
        self._backfill = Backfill(adapter, stores, intake, self._reconciler, workers)
        recorder = Recorder(
            adapter, stores, self._backfill, access, connecting.void if connecting.has_servers else None
        )
        timers = Timers(stores, intake.receive, lambda thread, lane, at: workers().wake_at(thread, lane, at))
        scopes = Scopes(adapter, database, access)
        self._finding = finding = Finding(adapter, stores, access, scopes)
        commands = Commands(adapter, stores, agent, recorder, scrubber, workers, finding, scopes, purges, connecting)
        aftermath, runs = Aftermath(stores, scrubber, workers), Runs(adapter, stores, access, scopes)
        logins = TurnLogins(database, connecting, self._leavers)
        agent_turns = AgentTurns(adapter, stores, agent, recorder, aftermath, timers, scopes, runs, access, logins)
        lanes = Lanes(adapter, stores, commands, agent_turns, timers, self._backfill, workers)
        self._dispatcher: Dispatcher
        if with_peers:
            from bot.dispatch.postgres import PostgresDispatcher

            self._dispatcher = PostgresDispatcher(
                cast("Postgres", database), lanes, adapter, on_peer_gone=self._peer_gone
            )
        else:
            self._dispatcher = LocalDispatcher(database, lanes, adapter)
        self._background = Background()
        self._is_started = False

        controls = Controls(stores, access, intake, workers)
        browser = Browser(adapter, stores, access, scopes, intake.receive, timers)
        self.receive = intake.receive
        self.refusal = access.refusal_of
        self.stop, self.decide = controls.stop, controls.decide
        self.browse, self.paths = browser.browse, browser.paths
        self.home, self.log_in = finding.home, connecting.from_the_menu
        self.gone = self._scrubber.forget_if_joined
        self.read_back = self._backfill.read_back
        self.idle = self._dispatcher.idle

    async def resume(self) -> None:
        await self._dispatcher.start()
        self._purges.finish()

    async def connected(self) -> None:
        await self.channel_ids.later_ids()  # before the lists of channels are asked
        await self._backfill.opened()
        if not self._is_started:
            await self.resume()
            self._is_started = True
            self._backfill.start(self._background)
            if self._leavers:
                self._background.keep_running(self._leavers.keep_sweeping, "The sweep of logins")
        elif self._leavers:
            self._leavers.after_a_gap()

    async def find(self, viewer: Viewer, words: str) -> Screen:
        return await self._finding.find(viewer, await self._screening.words(words))

    async def changed(self, subjects: Collection[str]) -> None:
        self._adapter.directory.forget(subjects)
        await changes.add(self._database, subjects)
        if self._leavers and self._has_logins:
            self._background.spawn(self._leavers.sweep(subjects))

    def processes(self) -> int:
        return self._dispatcher.processes

    def missed(self) -> None:
        self._backfill.note_gap()

    def _peer_gone(self) -> None:
        self.missed()
        self._purges.finish()

    async def has_joined(self, thread: str) -> bool:
        return await threads.get(self._database, thread) is not None

    async def has_threads_in(self, channels: Collection[str]) -> bool:
        ours = await spaces.channels_of(self._database, self._platform)
        return any(channel in channels or parent in channels for channel, parent in ours.items())

    async def thread_holding(self, channel: str, message_id: str) -> str | None:
        return await threads.holding(self._database, channel, message_id)

    async def starter_of(self, thread: str) -> str | None:
        joined = await threads.get(self._database, thread)
        return joined.starter if joined else None

    async def channel_gone(self, channel: str) -> None:
        for thread in await threads.under(self._database, self._platform, channel):
            await self.gone(thread.key)
        await self._scrubber.forget_files_of(self._platform, channel)

    async def close(self, grace: float = 0) -> None:
        await self._background.close()
        await self._backfill.close()
        await self._intake.close()
        await self._screening.close()
        await self._dispatcher.close(grace)
        await self._reconciler.close()
        await self._purges.close()
        await self._scrubber.close()
