"""The graph's state, which is checkpointed, and a run's context, which is not."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired, TypedDict, TypeVar

from langchain.agents import AgentState
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from agent.config import AgentConfig
from agent.context.budget import Budget
from agent.context.lineup import Lineup, Seat
from agent.context.meter import Meter
from agent.context.steps import KnownTools
from agent.events import Proposal, StoodIn, Turn
from agent.model.client import Model
from agent.store.skills.catalogue import Skill
from agent.store.stores import Stores

T = TypeVar("T")

MOST_SUBAGENTS = 3  # at once, in one turn


def file_reducer(left: dict[str, int] | None, right: dict[str, int | None] | None) -> dict[str, int]:
    """Merge maps of path to version. The right side wins, and None deletes."""
    merged = {**(left or {}), **(right or {})}
    return {path: version for path, version in merged.items() if version is not None}


def newest(_left: T, right: T) -> T:
    return right


def extend(left: list[int], right: list[int] | None) -> list[int]:
    """Append, or start afresh on None."""
    return [] if right is None else [*left, *right]


class Todo(TypedDict):
    content: str
    status: str


class ThreadState(AgentState[Any]):
    # Tools run in parallel, so every key that one writes has a reducer.
    files: NotRequired[Annotated[dict[str, int], file_reducer]]  # the version last read or written
    todos: NotRequired[Annotated[list[Todo], newest]]
    planned: NotRequired[Annotated[int, newest]]  # the turn that last wrote the todos
    shared: NotRequired[Annotated[list[int], extend]]  # versions to send with this turn's reply
    # A step that waits twice is taken up by two turns, and each writes these three.
    sent: NotRequired[Annotated[list[int], newest]]  # those of `shared` that have gone out already, with a question
    turn: NotRequired[Annotated[int, newest]]
    said: NotRequired[Annotated[str, newest]]  # this turn's answer so far
    cursor: NotRequired[int]  # the last entry of the transcript that entered the window
    skipped: NotRequired[list[int]]  # entries past the cursor that were set aside
    brief: NotRequired[str]
    briefed: NotRequired[list[str]]  # the ids of messages that the brief has taken in, and that are still in the window
    brief_is_due: NotRequired[bool]  # it only stands in for one that held something which has been taken back
    brief_tried: NotRequired[int]  # the turn that last tried to make it again
    cleaned: NotRequired[int]  # the last entry whose deletion, purge or edit the window and the brief have followed
    scale: NotRequired[float]  # the provider's token count over our estimate, at least 1
    stood_in: NotRequired[Annotated[int, newest]]  # the last turn in which the fallback answered
    refused: NotRequired[
        Annotated[int, newest]
    ]  # the last whose content the first model refused, if there is a fallback


@dataclass(frozen=True)
class Narrowed:
    """The window as the fallback was last shown it."""

    whole: list[AnyMessage]
    shown: list[AnyMessage]
    brief: str


@dataclass
class Run:
    turn: Turn
    stores: Stores
    config: AgentConfig
    lineup: Lineup
    seat: Seat  # for this step
    meter: Meter
    tools: KnownTools
    subagent: "Graph"
    is_subagent: bool = False
    skills: Sequence[Skill] = ()  # as they stood when it began
    skill_lines: dict[float, list[tuple[int, str]]] = field(default_factory=dict)  # by the size of the window
    subagents: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_SUBAGENTS))
    stepped: bool = False  # the model has answered at least once in this run
    carries_on: bool = False  # from the turn before, whose call has been approved
    proposed: list[Proposal] = field(default_factory=list)  # by the turn before
    has_borrowed: bool = False  # it has read beyond the thread
    after_borrowing: dict[str, bool] = field(default_factory=dict)  # by model message: whether it had by then
    overflows: int = 0
    failing_since: float | None = None  # in this step. The wait for a slot, or a stream that ran well, is no part of it
    outage_began: float | None = None  # while it waits for the model
    narrowed: Narrowed | None = None
    is_cut_short: bool = False  # by a limit
    pages: dict[tuple[int, int], bytes] = field(default_factory=dict)  # of PDFs, drawn: by version's id and number
    chats: dict[str, str] = field(default_factory=dict)  # as `read_chat` read them, by path
    # By model message: whose turn it is among its file calls, and the results so far.
    file_calls: dict[str, tuple[asyncio.Lock, dict[str, dict[str, Any]]]] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        return self.seat.model

    @property
    def budget(self) -> Budget:
        return self.seat.budget

    @property
    def is_on_the_fallback(self) -> bool:
        return self.seat is not self.lineup.first

    def scale(self, state: Mapping[str, Any]) -> float:
        return self.lineup.scale if self.is_on_the_fallback else float(state.get("scale", 1.0))

    def unsaved(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """What the state must be told of the lineup, so that it outlasts a crash."""
        lineup = self.lineup
        known = {"stood_in": lineup.has_stood_in, "refused": lineup.was_refused and lineup.fallback}
        return {key: self.turn.id for key, is_so in known.items() if is_so and state.get(key) != self.turn.id}

    async def go_on_from(self, state: Mapping[str, Any]) -> None:
        """Take up what this turn has saved of the lineup."""
        lineup = self.lineup
        lineup.was_refused |= state.get("refused") == self.turn.id
        if lineup.fallback and state.get("stood_in") == self.turn.id:
            lineup.has_stood_in = True
            lineup.choose(lineup.fallback)
            self.turn.emit(StoodIn(lineup.notice))
        self.seat = await lineup.seat()


Graph = CompiledStateGraph[Any, Run, Any, Any]


def at(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread}, "recursion_limit": 1_000_000}  # the meter is the limit
