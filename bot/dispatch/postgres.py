"""Dispatch by Procrastinate, for any number of processes on one Postgres.

A job only says that a lane may have work. The work itself is in the inbox, so a job that is lost,
fails or dies with its worker is simply made again by the next sweep.
"""

import asyncio
import contextlib
import logging
import math
import time
import weakref
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

import procrastinate
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from agent.db.database import Transaction
from agent.db.postgres import Postgres
from agent.errors import StorageError, Superseded
from bot import metrics
from bot.chat.ports import Adapter
from bot.dispatch.base import Dispatcher
from bot.logs import loggable
from bot.store import followups, jobs
from bot.store.turns.crashes import count_crash, note_pause
from bot.turns.lane import Lanes

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
GRACE_SECONDS = 5.0
_HEARTBEAT_SECONDS = 1
_LAPSE_SECONDS = 4  # without a heartbeat, after which a worker may be holding events that it has not stored
_POLL_SECONDS = 0.25  # a job that waited for its lock is announced to nobody
_PEER_SECONDS = 60  # for which events that a vanished worker took may still be missing

_own_workers: weakref.WeakKeyDictionary[Postgres, set[int]] = weakref.WeakKeyDictionary()  # one for each platform


class _Jobs(JobManager):
    def __init__(self, connector: procrastinate.BaseConnector, on_registered: Callable[[int], Awaitable[None]]) -> None:
        super().__init__(connector)
        self._on_registered = on_registered

    async def register_worker(self) -> int:
        await self._on_registered(worker := await super().register_worker())
        return worker

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        """If this were given up, the job would hold its lock for as long as its worker lives."""
        while True:
            try:
                return await self.connector.execute_query_async(jobs.DELETE, id=job.id)
            except ConnectorException:
                await asyncio.sleep(1)


class PostgresDispatcher(Dispatcher):
    def __init__(self, database: Postgres, lanes: Lanes, adapter: Adapter, on_peer_gone: Callable[[], None]) -> None:
        super().__init__(database, lanes, adapter)
        self._on_peer_gone = on_peer_gone
        self._pool = database.new_pool(3)  # its own, so that no heartbeat waits behind a turn's queries
        self._app = app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        self._own_workers = _own_workers.setdefault(database, set())
        app.job_manager = _Jobs(app.connector, self._registered)
        self._postgres = database
        self._signs_of_life = contextlib.AsyncExitStack()
        self._registrations: list[int] = []
        self._drain_job = app.task(name="drain", queue=adapter.installation, pass_context=True)(self._drain)
        self._timer_job = app.task(name="timer", queue=adapter.installation)(self._defer)
        self._worker: asyncio.Task[None] | None = None
        self._running: set[asyncio.Task[bool]] = set()
        self._workers: set[int] = set()
        self._alone_from = self._unsettled_until = 0.0
        self._swept_at = math.inf
        logging.getLogger("procrastinate").setLevel(logging.CRITICAL)

    @property
    def has_peers(self) -> bool:
        return time.monotonic() < self._alone_from

    @property
    def processes(self) -> int:
        in_each = max(len(self._own_workers & self._workers), 1)  # a process has a worker for each platform
        return 1 + math.ceil(len(self._peers) / in_each)

    @property
    def _peers(self) -> set[int]:
        return self._workers - self._own_workers

    async def all_keep_up(self) -> bool:
        began = time.monotonic()
        while time.monotonic() > self._unsettled_until:
            waited, silences = time.monotonic() - began, await self._silences()
            if max(silences.values(), default=0) < waited:
                return time.monotonic() > self._unsettled_until
            await asyncio.sleep(_POLL_SECONDS)
        return False

    async def _silences(self) -> dict[int, float]:
        """Also notes whether some worker, this one too, has stood still or gone."""
        silences, now = await jobs.silences(self._database), time.monotonic()
        longest = max([now - self._swept_at - SWEEP_SECONDS, *silences.values()])
        if longest > _LAPSE_SECONDS or self._peers - silences.keys():
            self._unsettled_until = now + _PEER_SECONDS
        return silences

    async def start(self) -> None:
        await self._pool.open()
        await self._app.open_async(self._pool)
        await self._count_peers()
        self._worker = self._background.spawn(self._keep_working())
        self._background.keep_running(self._keep_sweeping, "The sweep")

    def _find_a_worker(self, thread: str, lane: str) -> None:
        if self._worker:
            self._background.spawn(self._defer(thread, lane))

    def wake_at(self, thread: str, lane: str, moment: float) -> None:
        async def schedule() -> None:  # without the lane's lock, which it would hold until then
            timer = self._timer_job.configure(schedule_at=datetime.fromtimestamp(moment, UTC))
            with contextlib.suppress(ConnectorException):
                await timer.defer_async(thread=thread, lane=lane)

        self._background.spawn(schedule())

    async def _defer(self, thread: str, lane: str) -> None:
        await self._postgres.after_the_urgent()
        lock, priority = jobs.lock_of(thread, lane), -(lane == followups.LANE)
        job = self._drain_job.configure(lock=lock, queueing_lock=lock, priority=priority)
        with contextlib.suppress(AlreadyEnqueued, ConnectorException):
            await job.defer_async(thread=thread, lane=lane)

    async def _drain(self, context: procrastinate.JobContext, thread: str, lane: str) -> None:
        async def still_ours(tx: Transaction) -> None:
            if not await jobs.exists(tx, context.job.id):
                raise Superseded("This worker was taken for dead before it could begin.")

        self._running.add(task := asyncio.create_task(self._claims.run(thread, lane, still_ours)))
        task.add_done_callback(self._running.discard)
        await task

    async def _registered(self, worker: int) -> None:
        """Its jobs from before it lost the database are still under its last id, and it did not die of them."""
        self._own_workers.add(worker)
        self._registrations = [*self._registrations[-1:], worker]
        await self._signs_of_life.aclose()
        await self._signs_of_life.enter_async_context(self._postgres.sign_of_life(self._registrations))

    async def _keep_working(self) -> None:
        """Procrastinate's worker ends whenever it loses the database, or finds that it was taken for dead."""
        while True:
            try:
                await self._app.run_worker_async(
                    queues=[self._adapter.installation],
                    concurrency=10_000,  # turns mostly wait; each person's share is bounded in `fairness`
                    fetch_job_polling_interval=_POLL_SECONDS,
                    update_heartbeat_interval=_HEARTBEAT_SECONDS,
                    stalled_worker_timeout=3600,  # the sweep prunes them, once it has counted their crashes
                    shutdown_graceful_timeout=GRACE_SECONDS,
                    install_signal_handlers=False,
                )
            except Exception as error:
                log.warning("The worker has lost its place in the database, and starts again: %s", loggable(error))
            if (me := asyncio.current_task()) and me.cancelling():
                return
            await asyncio.sleep(1)

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self._release_stalled()
                await self._count_peers()
                await self._defer_forgotten()
            except (StorageError, ConnectorException) as error:
                metrics.ERRORS.labels("database").inc()
                log.warning("Cannot look for work that was left: %s", loggable(error))
            await asyncio.sleep(SWEEP_SECONDS)

    async def _release_stalled(self) -> None:
        manager = self._app.job_manager
        if stalled := [job.id for job in await manager.get_stalled_jobs(seconds_since_heartbeat=jobs.STALLED_SECONDS)]:
            # Deleted and counted in one step, since every worker sweeps. A retry could collide with a waiting job.
            async with self._database.transaction() as tx:
                for worker, lanes in (await jobs.take_away(tx, stalled)).items():
                    is_only_paused = await self._postgres.lives(tx, worker)
                    await (note_pause if is_only_paused else count_crash)(tx, lanes)
        await jobs.forget_stalled_workers(self._database)

    async def _count_peers(self) -> None:
        workers = set(await self._silences())
        before, self._workers, self._swept_at = self._peers, workers, time.monotonic()
        if before - self._peers:
            self._on_peer_gone()
        if before or self._peers:
            self._alone_from = time.monotonic() + _PEER_SECONDS

    async def _defer_forgotten(self) -> None:
        for thread, lane in await jobs.lanes_without_one(self._database):
            if self._adapter.serves(thread):
                await self._defer(thread, lane)

    async def idle(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def close(self, grace: float) -> None:
        if self._worker:
            self._worker.cancel()  # it takes no more jobs, and waits for those that it has
            await asyncio.wait([self._worker], timeout=grace)
            for task in self._running:
                task.cancel()
            await asyncio.wait([self._worker], timeout=8)
        await self._background.close()
        await self._signs_of_life.aclose()
        await self._pool.close(timeout=2)
