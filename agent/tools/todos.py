"""The plan: a list that lasts across turns, and that people see as a checklist."""

from typing import Literal

from pydantic import BaseModel

from agent.errors import Refused
from agent.events import PlanChanged
from agent.text.tokens import tokens
from agent.tools.spec import Call, Result, result, room, tool

MOST = 30


class Item(BaseModel):
    content: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


@tool(
    "Updating the plan",
    "Replace your plan, which people see as a checklist. Keep each item's status up to date.",
    paged=True,
    recorded=False,
    for_subagents=False,
)
async def write_todos(runtime: Call, todos: list[Item]) -> Result:
    if len(todos) > MOST or sum(tokens(todo.content) + 8 for todo in todos) > room(runtime).brief:
        raise Refused(f"That list is too long. Keep to {MOST} short items, and put details in a file.")
    turn = runtime.context.turn
    turn.emit(PlanChanged(tuple((todo.content, todo.status) for todo in todos)))
    left = sum(todo.status != "completed" for todo in todos)
    return result(
        runtime, f"Saved: {left} of {len(todos)} open.", todos=[todo.model_dump() for todo in todos], planned=turn.id
    )
