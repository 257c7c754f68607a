"""One worker drains a thread's lane at a time. Two runs on one thread would silently lose a turn."""

from typing import Protocol


class Dispatcher(Protocol):
    @property
    def has_peers(self) -> bool:
        """Whether other processes may be taking some of the events."""

    @property
    def processes(self) -> int:
        """How many are serving now, this one too."""

    async def start(self) -> None:
        """Take up what earlier processes left."""

    def wake(self, thread: str, lane: str) -> None: ...

    def wake_at(self, thread: str, lane: str, moment: float) -> None: ...

    async def idle(self) -> None: ...

    async def close(self, grace: float) -> None:
        """Give running work a moment to finish. The rest stays stored, for the next worker."""
