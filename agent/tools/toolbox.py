"""The tools that the model is offered: ours, in this order, and then the team's."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from agent import prompts
from agent.compute.offer import why_not
from agent.context.state import Run
from agent.events import Grants, Noticed, Use
from agent.text.lines import storable
from agent.text.tokens import tokens
from agent.tools import compute, files, history, reading, web
from agent.tools.ask import ask
from agent.tools.chat import read_chat
from agent.tools.finding import call_tool, call_tool_that_saves, finder
from agent.tools.notes import remember
from agent.tools.offer import Offer, Own, framed, instructions_within, message_size, names_within, size, within
from agent.tools.schedule import notify, schedule, unschedule, watch
from agent.tools.spec import Spec
from agent.tools.subagent import task
from agent.tools.todos import write_todos

log = logging.getLogger(__name__)

OUR_TOOLS = (
    reading.ls,
    reading.read_file,
    files.write_file,
    files.edit_file,
    files.delete_file,
    files.copy_file,
    files.move_file,
    reading.grep,
    files.share_file,
    *compute.BY_KIND.values(),
    history.search_history,
    read_chat,
    remember,
    web.web_search,
    web.fetch_url,
    write_todos,
    task,
    schedule,
    watch,
    unschedule,
    notify,
    ask,
)
MOST_TOOLS = 128  # in one request to OpenAI, and to several others
MOST_FOR_SERVERS = 3900  # tokens that they add to a prompt: schemas, names, instructions and the two tools that find
_MOST_SHARE = 0.5  # of the budget, for the instructions and the tools
_LEAST_SHARE_FOR_SERVERS = 0.1
_FEW = 5  # of the servers' tools stay direct when not all can
_ALWAYS_DIRECT = ("ls", "read_file", "write_file")
_NEXT_DIRECT = ("search_history", "share_file", "edit_file", "run_python", "web_search", "fetch_url", "grep")
_MOST_OFFERS = 64  # that are kept


class Personal(Protocol):
    """A server whose tools each person has by their own login."""

    prefix: str  # of their names
    unlisted: Spec  # in place of any of them, while their list cannot be read. It says why, or asks for a login

    async def of(self, person: str) -> Own | None: ...

    async def for_a_call(self, person: str) -> Own | None: ...


class Toolbox:
    def __init__(self, *, can_search: bool = True) -> None:
        self.missing = {spec.name: why for kind, spec in compute.BY_KIND.items() if (why := why_not(kind))}
        self._finders = (finder(self.offer_to), call_tool)
        self.specs = {spec.name: spec for spec in (*OUR_TOOLS, *self._finders) if spec.name not in self.missing}
        if not can_search:
            del self.specs[web.web_search.name]
        self.left_out: dict[str, str] = {}  # why, by the tool's name
        self.servers_down: list[str] = []
        self.logins_needed: dict[str, str] = {}  # what the operator must do, by server
        self.personal: dict[str, Personal] = {}  # by server. Of these, `specs` has only the stand-ins
        self.on_change: Callable[[], None] = lambda: None  # the instructions and the budget must follow
        self._instructions: dict[str, str] = {}  # by server
        self._ours_hidden: set[str] = set()
        self._for_servers: float = MOST_FOR_SERVERS
        self._offers: dict[tuple[frozenset[str], bool, tuple[Own, ...]], Offer] = {}

    def set_server(self, name: str, specs: Iterable[Spec], instructions: str = "") -> None:
        """Replace all of one server's tools, and its instructions. No tool may have the name of another's."""
        others = {key: spec for key, spec in self.specs.items() if spec.server != name}
        its = {spec.name: spec for spec in specs}
        if wrong := [key for key, spec in its.items() if key in others or spec.server != name]:
            raise ValueError(f"These tools are not {name}'s to set: {', '.join(wrong)}")
        for gone in self.specs.keys() - others.keys() - its.keys():
            self.left_out.pop(gone, None)
        ordered = sorted((others | its).items(), key=lambda item: item[1].server)  # whichever answered first
        self.specs.clear()  # in place, since running turns hold it
        self.specs.update(ordered)
        self._instructions[name] = storable(instructions).strip()
        self._changed()

    def _changed(self) -> None:
        self._offers.clear()
        self.on_change()

    def _usable(self) -> list[Spec]:
        return [spec for spec in self.specs.values() if spec.name not in self.left_out and not spec.reaches_others]

    def _servers(self) -> frozenset[str]:
        return frozenset(spec.server for spec in self.specs.values() if spec.foreign)

    def offer(
        self, servers: Iterable[str] | None = None, *, to_a_subagent: bool = False, own: Sequence[Own] = ()
    ) -> Offer:
        """For a turn that is granted `servers`, or all. It is the same until the tools or the budget change."""
        key = (self._servers() if servers is None else frozenset(servers), to_a_subagent, tuple(own))
        if (offer := self._offers.pop(key, None)) is None:
            for_all = key[0] - {one.server for one in own}
            specs = [spec for spec in self._usable() if not spec.foreign or spec.server in for_all]
            specs += [spec for one in own for spec in one.specs.values() if spec.name not in self.specs]
            if to_a_subagent:  # which cannot start another, speak to people, or wait for them
                specs = [spec for spec in specs if spec.for_subagents and not spec.needs_approval]
            said = self._instructions | {one.server: storable(one.instructions).strip() for one in own}
            offer = replace(self._laid_out(specs, said), own=own)
        self._offers[key] = offer
        if len(self._offers) > _MOST_OFFERS:
            del self._offers[next(iter(self._offers))]
        return offer

    async def _own(self, server: str, grants: Grants) -> Own | None:
        return await self.personal[server].for_a_call(grants.person) if self._reaches(server, grants) else None

    def _reaches(self, server: str, grants: Grants) -> bool:
        return grants.of(server) != Use.NONE and bool(grants.person or server not in self.personal)

    async def offer_to(self, run: Run) -> Offer:
        own: list[Own | None] = []
        if servers := self._servers():
            grants = await run.turn.grants()
            if grants.notice:
                run.turn.emit(Noticed(grants.notice))
            usable = (Use.TRUSTED,) if run.is_subagent else (Use.TRUSTED, Use.APPROVED)
            servers = frozenset(
                server for server in servers if grants.of(server) in usable and self._reaches(server, grants)
            )
            theirs = (personal.of(grants.person) for server, personal in self.personal.items() if server in servers)
            own = await asyncio.gather(*theirs)
        return self.offer(servers, to_a_subagent=run.is_subagent, own=[one for one in own if one])

    async def named(self, name: str, run: Run) -> Spec | None:
        """What a call of that name runs."""
        if found := self.specs.get(name):
            return found
        for server, personal in self.personal.items():
            if name.startswith(personal.prefix):
                if (own := await self._own(server, await run.turn.grants())) is None:
                    found = personal.unlisted
                elif name in own.specs:
                    return own.specs[name]
        return found

    async def of_a_server(self, server: str, tool: str, grants: Grants) -> Spec | None:
        """By the server's own name for it, if these grants reach it."""
        own = await self._own(server, grants) if server in self.personal else None
        specs = own.specs if own else self.specs
        its = (spec for spec in specs.values() if spec.server == server and grants.of(server) != Use.NONE)
        return next((spec for spec in its if spec.remote and spec.remote.tool == tool), None)

    def _laid_out(self, specs: Sequence[Spec], instructions: dict[str, str]) -> Offer:
        theirs = [spec for spec in specs if spec.foreign]
        counts, room = Counter(spec.server for spec in theirs), self._for_servers
        words = {server: text for server in counts if (text := instructions.get(server))}
        said = instructions_within(words, room / 4)
        calls = call_tool_that_saves if theirs else call_tool
        room -= message_size(said) + size([calls]) - (size([call_tool]) if self._ours_hidden else 0)
        hidden = {spec.name for spec in specs} & self._ours_hidden
        names = _ours_by_name(spec for spec in specs if spec.name in hidden)
        if size(theirs) > room or len(specs) + len(self._finders) > MOST_TOOLS:
            room -= 0 if self._ours_hidden else self._to_find - size([call_tool])
            # Somebody chose the trusted ones, and a small server is soon shown whole.
            few = within(sorted(theirs, key=lambda spec: (spec.needs_approval, counts[spec.server])), room / 8)[:_FEW]
            hidden |= {spec.name for spec in theirs} - {spec.name for spec in few}
            names += names_within((spec for spec in theirs if spec.name in hidden), room - size(few))
        direct = [spec for spec in specs if spec.name not in hidden]
        if not hidden or self._cannot_find:
            return Offer([*direct, calls] if theirs and calls.name not in self.left_out else direct, instructions=said)
        rest = [spec for spec in specs if spec.name in hidden]
        untold = {server: text for server, text in words.items() if framed(server, text) not in said}
        return Offer([*direct, self._finders[0], calls], rest, prompts.MORE_TOOLS + names, said, untold)

    @property
    def _cannot_find(self) -> bool:
        return any(spec.name in self.left_out for spec in self._finders)

    def _out_of_reach(self) -> list[str]:
        if not self._cannot_find:
            return []
        direct = {spec.name for spec in self.offer().direct}
        return [spec.name for spec in self._usable() if spec.name not in direct]

    @property
    def _to_find(self) -> float:
        return size(self._finders) + tokens(prompts.MORE_TOOLS)

    def leave_out(self, name: str, reason: str) -> None:
        log.warning("The tool %s is left out: %s.", name, reason)
        self.left_out[name] = reason
        self._changed()

    def refused(self, names: Iterable[str], own: Sequence[Own] = ()) -> None:
        for name in names:
            if theirs := next((one for one in own if name in one.specs), None):
                log.warning(
                    "One of a person's tools from %s is left out: the model's server refused it.", theirs.server
                )
                del theirs.specs[name]
                self._offers.clear()
            elif name in self.specs:
                self.leave_out(name, "the model's server refused it")

    @property
    def names(self) -> set[str]:
        """Of those that can be reached, directly or not."""
        return {spec.name for spec in self._usable()} - {*self._out_of_reach()}

    def omissions(self, *, of_logins: bool = True) -> list[str]:
        """A line for each reason."""
        lines = [*self.logins_needed.values()] if of_logins else []
        left_out = self.left_out | dict.fromkeys(self._out_of_reach(), "they do not fit, and cannot be found")
        for reason in dict.fromkeys(left_out.values()):
            names = [name for name, its in left_out.items() if its == reason]
            more = f" and {len(names) - 10} more" if len(names) > 10 else ""
            lines.append(f"Tools left out: {', '.join(names[:10])}{more} ({reason})")
        return lines

    def fit(self, budget: float, instructions: float) -> float:
        """Hide tools until the rest take about half of the budget. Returns the most that any turn's offer takes."""
        self._offers.clear()
        ours = [spec for spec in self._usable() if not spec.foreign]
        room = budget * _MOST_SHARE - instructions
        self._for_servers = min(MOST_FOR_SERVERS, max(room - size(ours), budget * _LEAST_SHARE_FOR_SERVERS))
        self._ours_hidden = set()
        if size(ours) > room:
            others = [spec for spec in ours if spec.name not in _ALWAYS_DIRECT]
            room -= size(ours) - size(others) + self._to_find + tokens(_ours_by_name(others))
            room -= self._for_servers if self.personal else self.offer().tokens - size(ours)  # what the servers take
            places = {name: place for place, name in enumerate(_NEXT_DIRECT)}
            kept = within(sorted(others, key=lambda spec: places.get(spec.name, len(places))), room)
            self._ours_hidden = {spec.name for spec in others} - {spec.name for spec in kept}
            self._offers.clear()
        # With fewer grants, more may be shown whole. And a person's own tools may take all of the servers' room.
        if self.personal or any(spec.foreign for spec in self.offer().hidden):
            return max(self.offer().tokens, self.offer(()).tokens + self._for_servers)
        return self.offer().tokens


def _ours_by_name(specs: Iterable[Spec]) -> str:
    names = " ".join(spec.name for spec in specs)
    return f"\n{names}" if names else ""
