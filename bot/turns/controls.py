"""The buttons that act on a turn: Stop, Approve, Deny and a question's choices."""

from dataclasses import replace

from agent.store.stores import Stores
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.records import Origin, Viewer
from bot.intake.intake import Intake
from bot.intake.stopping import stop
from bot.intake.workers import GetWorkers
from bot.store import approvals, inbox, questions
from bot.store.questions import CLOSED


class Controls:
    def __init__(self, stores: Stores, access: Access, intake: Intake, workers: GetWorkers) -> None:
        self._stores = stores
        self._database = stores.database
        self._access = access
        self._intake = intake
        self._workers = workers

    async def stop(self, viewer: Viewer) -> bool:
        """Returns whether there was anything to stop."""
        if self._access.refusal_of(viewer):
            return False
        async with self._database.transaction(viewer.thread, urgent=True) as tx:
            stopped = await stop(tx, self._stores, viewer.thread)
        if stopped.turn:
            self._workers().interrupt(viewer.thread, stopped.turn)
        for lane in stopped.lanes:
            self._workers().wake(viewer.thread, lane)
        return stopped.anything

    async def _choose(self, thread: str, person: str, action: Action) -> str:
        wait = await questions.asked_by(self._database, thread, action.target)
        if wait and not wait.decided and 0 < action.page <= len(wait.choices):
            if wait.person != person:
                return "That question is for somebody else, so only they can answer it."
            click = wait.asked.standing_in(Origin.CLICK, wait.click_id, str(action.page))
            if person != click.speaker_id:
                click = replace(click, speaker_id=person, speaker="", zone="")
            await self._intake.receive(click)
            wait = await questions.asked_by(self._database, thread, action.target)
            if wait and wait.decision == str(action.page):  # else another answer was quicker
                return "Chosen."
        if wait and wait.decision not in (None, CLOSED):
            return "That question has been answered already."
        return "Nothing is waiting for that any more."

    async def decide(self, viewer: Viewer, action: Action) -> str:
        """Returns a line for that person alone."""
        database = self._database
        thread = viewer.thread or await inbox.thread_of(database, action.target)  # a reply may be outside a thread
        if action.verb == Verb.CHOOSE:
            return self._access.refusal_of(viewer) or await self._choose(thread, viewer.id, action)
        waiting = await approvals.pending(database, thread)
        refusal = self._access.refusal_of(viewer) or await approvals.refusal(database, thread, viewer.id, action.target)
        if waiting and not refusal:
            command = f"!{action.verb.replace('_', ' ')} {waiting.turn}"
            click = waiting.asked.standing_in(Origin.CLICK, waiting.click_id, command)
            await self._intake.receive(click)
        return refusal or ("Denied." if action.verb == Verb.DENY else "Approved.")
