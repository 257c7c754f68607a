"""The agent's public face. Its caller sees to it that a thread runs one turn at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, cast

from langchain_core.messages import HumanMessage
from langgraph.types import Command

from agent import prompts
from agent.compute import folders
from agent.compute.fetched import Fetch
from agent.config import AgentConfig, McpServer
from agent.context.budget import DEFAULT_TOKENS, LEAST_WINDOW, Budget, window_tokens
from agent.context.catchup import catch_up
from agent.context.cleaning import cleaned
from agent.context.deletions import without_its_request
from agent.context.lineup import Lineup, Seat
from agent.context.meter import Meter
from agent.context.model_rows import note_as_cut_off
from agent.context.reasoning import with_the_borrowed_returned
from agent.context.state import Graph, Run, ThreadState, at
from agent.context.steps import calls_of, flat, is_aside, set_aside_id, steps_of, turn_of, update_between
from agent.errors import ModelFailed, Overflow, Refused
from agent.events import Decision, Grants, Noticed, Outcome, Plan, PlanChanged, TextChanged, Turn
from agent.graph import build_graph
from agent.logins.logins import Logins
from agent.middleware.decisions import answers_to, as_asked, proposal_of
from agent.middleware.window import is_half_full, tidied
from agent.model import probe
from agent.model.client import Model
from agent.model.response import text_of
from agent.model.stamp import revised, stamp_of
from agent.store.recipes import Called
from agent.store.skills import catalogue, guards
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.store.usage import NO_TURN, Account
from agent.tools.fitting import fit
from agent.tools.layout import Layout
from agent.tools.mcp import Accounts, open_servers
from agent.tools.mcp import check as check_server
from agent.tools.saving import repeat_of
from agent.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Status:
    plan: Plan
    window_tokens: int
    budget_tokens: int


def _plan(state: ThreadState) -> Plan:
    return tuple((todo["content"], todo["status"]) for todo in state.get("todos", ()))


def _has_borrowed(state: ThreadState) -> bool:
    return any(stamp_of(message).borrowed for message in state["messages"])


@dataclass(frozen=True)
class Agent:
    config: AgentConfig
    toolbox: Toolbox
    servers: Accounts
    logins: Logins
    _stores: Stores
    _first: Seat
    _fallback: Seat | None
    _graph: Graph

    @classmethod
    @asynccontextmanager
    async def open(cls, config: AgentConfig, stores: Stores) -> AsyncIterator["Agent"]:
        toolbox = Toolbox(can_search=config.search.is_chosen)
        logins = Logins(config, stores)
        await asyncio.to_thread(folders.sweep)
        async with AsyncExitStack() as stack:
            model = await stack.enter_async_context(Model(config.model))
            other = await stack.enter_async_context(Model(config.fallback)) if config.fallback else None
            servers = await stack.enter_async_context(open_servers(config.mcp_servers, toolbox, stores.facts, logins))
            fits = []

            async def seated(model: Model, layout: Layout) -> Seat:
                seat = Seat(model, Budget(config.context_tokens, model, stores.facts))
                await seat.budget.load()
                fits.append(partial(fit, config, seat, layout))
                seat.budget.keep_fitted(fits[-1])
                return seat

            def fit_all() -> None:
                for one in fits:
                    one()

            toolbox.on_change = fit_all
            first = await seated(model, toolbox.layout)
            fallback = await seated(other, toolbox.fallback_layout) if other else None
            await (budget := first.budget).measure()
            if budget.is_cramped:
                raise Refused(budget.too_small)
            if (configured := config.context_tokens or DEFAULT_TOKENS) < budget.fixed + LEAST_WINDOW:
                raise Refused(
                    f"THREADPAD_CONTEXT_TOKENS is {configured}, but the instructions and tools alone take "
                    f"about {budget.fixed:.0f}. Raise it, or cut down THREADPAD_INSTRUCTIONS."
                )
            graph = build_graph(toolbox, await stores.database.saver(), has_a_fallback=fallback is not None)
            yield cls(config, toolbox, servers, logins, stores, first, fallback, graph)

    @staticmethod
    async def try_a_server(server: McpServer, logins: Logins | None = None) -> str:
        """Returns what it offers, or raises Refused with the cause."""
        return await check_server(server, logins)

    async def try_a_tool_round(self, *, on_the_fallback: bool = False) -> str:
        """Returns what it found, or raises Refused with the provider's own words."""
        seat, layout = self._first, self.toolbox.layout
        if on_the_fallback and self._fallback:
            seat, layout = self._fallback, self.toolbox.fallback_layout
            await seat.budget.measure()
        offer = layout.offer()
        schemas = {spec.name: spec.schema for spec in offer.direct}
        return await probe.tool_round(seat.model, seat.system + offer.names, schemas)

    def _run(self, turn: Turn) -> Run:
        meter = Meter(
            self._stores.usage, self._stores.trail, self.config, turn.thread, turn.id, turn.asker, turn.account
        )
        stores = guards.for_a_turn(self._stores, turn.spaces, is_a_persons_own=turn.is_a_persons_own)
        lineup = Lineup(self._first, self._fallback)
        return Run(turn, stores, self.config, lineup, self._first, meter, self.toolbox.specs, self._graph)

    async def _state(self, thread: str) -> ThreadState:
        return cast(ThreadState, {"messages": [], **(await self._graph.aget_state(at(thread))).values})

    async def run(self, turn: Turn, *, resume: bool = False, decision: Decision | None = None) -> Outcome:
        """Answer what is new in the transcript. With `resume`, go on from this turn's last checkpoint, if any.

        `decision` settles the calls that the turn before proposed. Raises ModelFailed or StorageError,
        and may be cancelled at any point.
        """
        run = self._run(turn)
        run.skills = await catalogue.offered(run.stores)
        run.carries_on = bool(decision and decision.approved)
        if resume:
            run.meter.calls = await self._stores.usage.calls_of_turn(turn.thread, turn.id)
            await self._warn_again(turn)
        start = await self._start(run, resume, decision)
        end = await self._graph.ainvoke(start, at(turn.thread), context=run, durability="sync")
        uploads = await self._as_they_are_now([v for v in end.get("shared") or () if v not in end.get("sent", ())])
        if waiting := end.get("__interrupt__"):
            return Outcome(end["said"], uploads, proposals=tuple(map(proposal_of, waiting)))
        state, last = cast(ThreadState, end), text_of(end["messages"][-1]).strip()
        untidy = _has_borrowed(state) or is_half_full(run, state)
        return Outcome(end["said"], uploads, untidy, is_cut_short=run.is_cut_short, last_words=last)

    async def _as_they_are_now(self, shared: Sequence[int]) -> tuple[int, ...]:
        """A file that was shared and then changed is sent as it is now, unless it is deleted or unread."""
        files, current = self._stores.files, []
        for version_id in shared:
            version = await files.by_id(version_id)
            latest = await files.latest(version.space, version.path) if version else None
            current.append(latest.id if latest and latest.exists and not latest.unread else version_id)
        return tuple(dict.fromkeys(current))

    async def _warn_again(self, turn: Turn) -> None:
        """What its finished calls had for people to be told was lost with the process."""
        stores = self._stores.seen_from(turn.spaces)
        for details in await stores.recipes.details_of(await stores.files.of_turn(turn.thread, turn.id)):
            for warning in details.remarks.warnings:
                turn.emit(Noticed(warning))

    async def _start(self, run: Run, resume: bool, decision: Decision | None) -> Any:
        turn = run.turn
        begin = {"turn": turn.id, "said": ""}
        if resume or decision:
            saved = await self._graph.aget_state(at(turn.thread))
            state = cast(ThreadState, saved.values)
            if begun := state.get("turn") == turn.id:
                turn.emit(TextChanged(state.get("said", "")))
            await run.go_on_from(state)
            if decision and "refused" in state and state["refused"] == state.get("turn"):  # the same work goes on
                run.lineup.was_refused = True
            if state.get("planned") == turn.id:
                turn.emit(PlanChanged(_plan(state)))
            waiting = list(map(proposal_of, saved.interrupts))
            run.proposed = waiting
            if decision and any(call.id in decision.ids for call in waiting):
                update = None if begun else {**begin, "sent": state.get("shared", [])}
                return Command(resume=answers_to(decision, saved.interrupts), update=update)
            if begun and saved.next == ("model",) and saved.created_at:
                model, since = run.seat.model.config.name, datetime.fromisoformat(saved.created_at).timestamp()
                await note_as_cut_off(self._stores.trail, turn.thread, await turn.number(), turn.id, model, since)
            if begun:
                return None
        return {**begin, "messages": [], "shared": None, "sent": []}

    async def tidy(self, turn: Turn) -> None:
        """After a finished turn, drop what it has borrowed, and compact."""
        run, state = self._run(turn), await self._state(turn.thread)
        if _has_borrowed(state):
            kept = flat(with_the_borrowed_returned(steps_of(state["messages"])))
            changes = {"messages": update_between(state["messages"], kept)}
            await self._graph.aupdate_state(at(turn.thread), changes, as_node="model")
            if not is_half_full(run, state := await self._state(turn.thread)):
                return
        await run.go_on_from(state)
        if update := await tidied(run, state):
            await self._graph.aupdate_state(at(turn.thread), update, as_node="model")

    async def set_aside(self, turn: Turn, *, gently: bool = False) -> None:
        """Take a turn's messages out of the window, so that they cannot break the next turn too.

        `gently` spares what was not said to the agent.
        """
        state = await self._state(turn.thread)
        unseen = await self._stores.transcript.after(turn.thread, state.get("cursor", 0))
        steps = steps_of(state["messages"])
        kept = flat(step for step in steps if turn_of(step) != turn.id or (gently and is_aside(step)))
        called = [call["name"] for step in steps if turn_of(step) == turn.id for call in calls_of(step)]
        text = prompts.SET_ASIDE + (
            prompts.ALREADY_RUN.format(names=", ".join(dict.fromkeys(called))) if called else ""
        )
        note = revised(HumanMessage(text, id=set_aside_id(turn.id)), turn=turn.id)
        skipped = [
            entry.number
            for entry in unseen
            if entry.kind == Kind.REQUEST or not (gently or entry.deletes or entry.purges)
        ]
        update = {"messages": update_between(state["messages"], [*kept, note]), "skipped": skipped}
        await self._graph.aupdate_state(at(turn.thread), update, as_node="model")

    async def drop_deleted(self, thread: str, *, a_call_waits: bool) -> None:
        """Between turns, take what was deleted out of the saved window and the brief. A model call does so too."""
        saved = await self._graph.aget_state(at(thread))
        state = cast(ThreadState, saved.values)
        if not state.get("messages"):
            return
        unseen = await self._stores.transcript.after(thread, state.get("cursor", 0))
        steps, room = steps_of(state["messages"]), self._first.budget.room(state.get("scale", 1.0))
        if any(proposal_of(waiting).question.text for waiting in saved.interrupts):  # its answer needs no open call
            steps[-1] = as_asked(steps[-1])
        elif saved.interrupts and not a_call_waits:  # it has lapsed
            steps[-1] = without_its_request(steps[-1])
        steps, update = await cleaned(self._stores, thread, state, steps, unseen, room, self.toolbox.specs)
        if update and not (saved.interrupts and a_call_waits):  # an update would drop the call
            update |= {"messages": update_between(state["messages"], flat(steps)), "said": ""}
            await self._graph.aupdate_state(at(thread), update, as_node="model")

    async def repeat_of(self, called: Called, thread: int, grants: Grants) -> Fetch:
        """Raises Refused, unless the tool is trusted and only reads. Any consent is for the caller to get."""
        return repeat_of(await self.toolbox.of_a_server(called.server, called.tool, grants), called, thread, grants)

    async def status(self, thread: str) -> Status:
        state = await self._state(thread)
        size = (self._first.budget.fixed + window_tokens(state["messages"])) * state.get("scale", 1.0)
        limit = self._first.budget.limit
        return Status(_plan(state), int(size), limit if size <= limit else self._first.budget.limit_in_a_turn)

    async def catch_up(self, thread: str, person: str, account: Account, entries: Sequence[Entry]) -> str | None:
        """Decisions and open questions in `entries`, or None if the model cannot say."""
        meter = Meter(self._stores.usage, self._stores.trail, self.config, thread, NO_TURN, person, account)
        try:
            return await catch_up(Lineup(self._first, self._fallback), meter, entries)
        except (ModelFailed, Overflow):
            return None
