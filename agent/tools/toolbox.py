"""The tools that the model is offered: ours, in this order, and then the team's."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Protocol

from agent.compute.offer import why_not
from agent.context.state import Run
from agent.events import Grants, Noticed, Use
from agent.text.lines import storable
from agent.tools import compute, files, history, reading, web
from agent.tools.ask import ask
from agent.tools.chat import read_chat
from agent.tools.finding import call_tool, finder
from agent.tools.layout import Layout
from agent.tools.notes import remember
from agent.tools.offer import Offer, Own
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


class Personal(Protocol):
    """A server whose tools each person has by their own login."""

    prefix: str  # of their names
    unlisted: Spec  # in place of any of them, while their list cannot be read. It says why, or asks for a login

    async def of(self, person: str) -> Own | None: ...

    async def for_a_call(self, person: str) -> Own | None: ...


class Toolbox:
    def __init__(self, *, can_search: bool = True) -> None:
        self.missing = {spec.name: why for kind, spec in compute.BY_KIND.items() if (why := why_not(kind))}
        self.finders = (finder(self.offer_to), call_tool)
        self.specs = {spec.name: spec for spec in (*OUR_TOOLS, *self.finders) if spec.name not in self.missing}
        if not can_search:
            del self.specs[web.web_search.name]
        self.left_out: dict[str, str] = {}  # why, by the tool's name
        self.servers_down: list[str] = []
        self.logins_needed: dict[str, str] = {}  # what the operator must do, by server
        self.personal: dict[str, Personal] = {}  # by server. Of these, `specs` has only the stand-ins
        self.on_change: Callable[[], None] = lambda: None  # the instructions and the budget must follow
        self.instructions: dict[str, str] = {}  # by server
        self.layout, self.fallback_layout = Layout(self), Layout(self)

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
        self.instructions[name] = storable(instructions).strip()
        self.changed()

    def changed(self) -> None:
        self.layout.follow()
        self.fallback_layout.follow()
        self.on_change()

    def layout_for(self, run: Run) -> Layout:
        return self.fallback_layout if run.is_on_the_fallback else self.layout

    @property
    def servers(self) -> frozenset[str]:
        return frozenset(spec.server for spec in self.specs.values() if spec.foreign)

    async def _own(self, server: str, grants: Grants) -> Own | None:
        return await self.personal[server].for_a_call(grants.person) if self._reaches(server, grants) else None

    def _reaches(self, server: str, grants: Grants) -> bool:
        return grants.of(server) != Use.NONE and bool(grants.person or server not in self.personal)

    async def offer_to(self, run: Run) -> Offer:
        own: list[Own | None] = []
        if servers := self.servers:
            grants = await run.turn.grants()
            if grants.notice:
                run.turn.emit(Noticed(grants.notice))
            usable = (Use.TRUSTED,) if run.is_subagent else (Use.TRUSTED, Use.APPROVED)
            servers = frozenset(
                server for server in servers if grants.of(server) in usable and self._reaches(server, grants)
            )
            theirs = (personal.of(grants.person) for server, personal in self.personal.items() if server in servers)
            own = await asyncio.gather(*theirs)
        return self.layout_for(run).offer(servers, to_a_subagent=run.is_subagent, own=[one for one in own if one])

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

    def leave_out(self, name: str, reason: str) -> None:
        log.warning("The tool %s is left out: %s.", name, reason)
        self.left_out[name] = reason
        self.changed()

    def omissions(self, *, of_logins: bool = True) -> list[str]:
        """A line for each reason."""
        lines = [*self.logins_needed.values()] if of_logins else []
        left_out = self.left_out | dict.fromkeys(self.layout.refused, "the model's server refused it")
        left_out |= dict.fromkeys(self.layout.out_of_reach(), "they do not fit, and cannot be found")
        for reason in dict.fromkeys(left_out.values()):
            names = [name for name, its in left_out.items() if its == reason]
            more = f" and {len(names) - 10} more" if len(names) > 10 else ""
            lines.append(f"Tools left out: {', '.join(names[:10])}{more} ({reason})")
        return lines
