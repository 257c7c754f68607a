"""One worker drains a thread's lane at a time. Two runs on one thread would silently lose a turn."""

from abc import ABC, abstractmethod

from agent.db.database import Database
from bot.background import Background
from bot.chat.ports import Adapter
from bot.dispatch.claims import Claims
from bot.intake.workers import Workers
from bot.turns.lane import Lanes


class Dispatcher(Workers, ABC):
    def __init__(self, database: Database, lanes: Lanes, adapter: Adapter) -> None:
        self._database = database
        self._lanes = lanes
        self._adapter = adapter
        self._background = Background()
        self._claims = Claims(database, lanes, self._background, self.wake)

    def wake(self, thread: str, lane: str) -> None:
        self._lanes.notice_news(thread)
        self._find_a_worker(thread, lane)

    def interrupt(self, thread: str, turn: int) -> None:
        self._lanes.interrupt(thread, turn)

    @abstractmethod
    def _find_a_worker(self, thread: str, lane: str) -> None: ...

    @abstractmethod
    async def start(self) -> None:
        """Take up what earlier processes left."""

    @abstractmethod
    async def idle(self) -> None: ...

    @abstractmethod
    async def close(self, grace: float) -> None:
        """Give running work a moment to finish. The rest stays stored, for the next worker."""
