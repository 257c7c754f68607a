"""The agent's events into a draft, shown as often as the platform allows. The agent never waits for it."""

import asyncio
import contextlib
import logging

from agent.errors import StorageError
from agent.events import Event, Noticed, Plan, PlanChanged, StoodIn, TextChanged, ToolChanged
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Reply
from bot.chat.records import Activity, Draft

log = logging.getLogger(__name__)

REFRESH_SECONDS = 10.0  # a platform's streams and statuses expire, even while a tool runs in silence


def checklist(plan: Plan) -> tuple[Activity, ...]:
    return tuple(
        Activity(f"todo:{number}", " ".join(content.split()), "complete" if status == "completed" else status)
        for number, (content, status) in enumerate(plan)
    )


class Presenter:
    def __init__(self, reply: Reply) -> None:
        self.text = ""
        self.plan: tuple[Activity, ...] = ()
        self.notices: list[str] = []
        self.stood_in = ""
        self._reply = reply
        self._activities: dict[str, Activity] = {}
        self._changed = asyncio.Event()
        self._closing = asyncio.Event()

    def on(self, event: Event) -> None:
        match event:
            case TextChanged(text):
                if text == self.text:
                    return
                self.text = text
            case PlanChanged(plan):
                self.plan = checklist(plan)
            case Noticed(text):
                self.notices.append(text)
            case StoodIn(text):
                self.stood_in = text
            case ToolChanged(step_id, label, status):
                self._activities[step_id] = Activity(step_id, label, status)
        self._changed.set()

    @property
    def activities(self) -> tuple[Activity, ...]:
        return tuple(self._activities.values())

    async def __aenter__(self) -> "Presenter":
        self._pump = asyncio.create_task(self._keep_showing())
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._closing.set()
        self._changed.set()
        if error:
            self._pump.cancel()
        try:
            await asyncio.wait([self._pump])  # a call under way is finished, so that its outcome is known
        finally:
            self._pump.cancel()

    async def _keep_showing(self) -> None:
        try:
            with contextlib.suppress(Unavailable):
                await self._reply.begin()
            while not self._closing.is_set():
                self._changed.clear()
                draft = Draft(self.text, self.activities, self.plan)
                try:
                    await self._reply.show(draft)
                except Unavailable:
                    self._changed.set()
                if draft != Draft() or self._changed.is_set():
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._closing.wait(), self._reply.interval)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(REFRESH_SECONDS):
                        await self._changed.wait()
        except (Rejected, StorageError) as error:
            log.info("Progress cannot be shown: %s", error)
        except Exception:
            log.exception("Progress could not be shown")
