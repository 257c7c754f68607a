"""The progress card in a stream: a title, and a task for each tool or item of the plan.

Slack draws a card whose tasks are all complete as finished, and one that stops with a task open as an error.
So one task is in progress for as long as the stream runs, and none is open when it stops.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from bot.adapters.slack.blocks import clip
from bot.adapters.slack.links import unlinked
from bot.chat.records import Activity, Draft

_MOST_TASKS = 18  # and a plan of 30 may follow them
_THINKING = Activity("thinking", "Thinking", "in_progress")
_OPEN = ("pending", "in_progress")


def _tasks_of(draft: Draft) -> list[Activity]:
    activities = list(draft.activities)
    if draft.plan:  # one checklist, with only the newest tool under it
        return [*draft.plan, *(replace(newest, id="latest") for newest in activities[-1:])]
    if len(activities) > _MOST_TASKS:
        activities[_MOST_TASKS - 1 :] = [replace(activities[-1], id="latest")]
    return activities


def _left_behind(task: Activity) -> Activity:
    """A stream cannot take a task back."""
    return Activity(task.id, "(dropped from the plan)" if task.id.startswith("todo:") else task.label, "complete")


def _closed(task: Activity) -> Activity:
    if task.status not in _OPEN:
        return task
    return Activity(task.id, task.label if task == _THINKING else f"Not done yet: {task.label}", "complete")


def ending_of(draft: Draft) -> str:
    if draft.needs_a_login:
        return "Waiting for a login"
    if draft.waits:
        return "Waiting for approval"
    if draft.asks:
        return "Waiting for an answer"
    if draft.failed:
        return "Not finished"
    return "Partly done" if any(item.status in _OPEN for item in draft.plan) else "Done"


@dataclass(frozen=True)
class Card:
    title: str = ""
    tasks: dict[str, Activity] = field(default_factory=dict)

    def showing(self, draft: Draft) -> "Card":
        """An answer that needs no tool gets no card."""
        tasks = {task.id: _left_behind(task) for task in self.tasks.values()}
        tasks |= {task.id: task for task in _tasks_of(draft)}
        if not tasks and draft.text:
            return self
        if not any(task.status == "in_progress" for task in tasks.values()):
            tasks[_THINKING.id] = _THINKING
        return Card("Working", tasks)

    def closed(self, title: str) -> "Card":
        return Card(title, {task.id: _closed(task) for task in self.tasks.values()})

    def since(self, earlier: "Card") -> list[dict[str, Any]]:
        """The chunks that turn `earlier` into this card."""
        unneeded = None if _THINKING.id in earlier.tasks else _closed(_THINKING)  # there was no pause to fill
        changed = [task for task in self.tasks.values() if task not in (earlier.tasks.get(task.id), unneeded)]
        chunks: list[dict[str, Any]] = [
            {
                "type": "task_update",
                "id": task.id[-200:],
                "title": clip(unlinked(task.label), 250) or "…",
                "status": task.status,
            }
            for task in changed
        ]
        if self.title != earlier.title and (changed or earlier.tasks):
            chunks.insert(0, {"type": "plan_update", "title": self.title})
        return chunks
