"""Finding the turn that kills the process, without blaming one that only ran beside it.

A turn is set aside only for crashes that it had to itself. So turns that have been in several crashes run one
at a time, and after a few more, with nothing else. That lasts until they have got a step further.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from agent.errors import StorageError
from bot.store.turns import OpenTurn
from bot.store.turns.crashes import TRIES

ALONE_AFTER = 4  # crashes
TRIAL_SECONDS = 60.0  # up to half of which is for the others to finish


class Suspects:
    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self.others_may_start, self._is_quiet = asyncio.Event(), asyncio.Event()
        self.others_may_start.set()
        self._is_quiet.set()
        self._at_work = 0

    @contextlib.asynccontextmanager
    async def trial(self, turn: OpenTurn) -> AsyncIterator[None]:
        """It ends in time whatever the turn does, which may be to wait for another suspect."""
        await self._one_at_a_time.acquire()
        with contextlib.ExitStack() as ending:
            ending.callback(self._one_at_a_time.release)
            ending.callback(asyncio.get_running_loop().call_later(TRIAL_SECONDS, ending.close).cancel)
            if turn.crashes >= ALONE_AFTER:
                self.others_may_start.clear()
                ending.callback(self.others_may_start.set)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._is_quiet.wait(), TRIAL_SECONDS / 2)
            yield

    def count(self, change: int) -> None:
        self._at_work += change
        if self._at_work > 0:  # several subagents of one turn may be resting
            self._is_quiet.clear()
        else:
            self._is_quiet.set()


class Running:
    """Entered for as long as a crash would count against the turn."""

    def __init__(self, suspects: Suspects, turn: OpenTurn) -> None:
        self._suspects = suspects
        self._turn = turn
        self._trial = contextlib.AsyncExitStack()
        self._has_crashes = turn.crashes > 0

    async def __aenter__(self) -> None:
        if self._turn.crashes >= TRIES - 1:
            await self._trial.enter_async_context(self._suspects.trial(self._turn))
        else:
            await self._suspects.others_may_start.wait()
        self._suspects.count(+1)
        try:
            await self._turn.began()
        except BaseException as error:
            await self.__aexit__(type(error), error, None)
            raise

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error:
                with contextlib.suppress(StorageError):
                    await self._turn.paused()
        finally:
            self._suspects.count(-1)
            await self._trial.aclose()

    async def progressed(self) -> None:
        if self._has_crashes:
            await self._turn.progressed()
            self._has_crashes = False
            await self._trial.aclose()

    @contextlib.asynccontextmanager
    async def resting(self) -> AsyncIterator[None]:
        """It has lived through a call of the model, and now does nothing that could kill the process."""
        await self.progressed()
        await self._turn.paused()
        self._suspects.count(-1)
        try:
            yield
            await self._suspects.others_may_start.wait()
        finally:
            self._suspects.count(+1)
        await self._turn.began()
