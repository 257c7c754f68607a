"""The tools that the model is offered: ours, in this order, and then the team's."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from agent.compute.offer import why_not
from agent.context.budget import LEAST_WINDOW, schema_tokens
from agent.tools import compute, files, history, reading, web
from agent.tools.ask import ask
from agent.tools.chat import read_chat
from agent.tools.notes import remember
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
_MOST_SHARE = 0.5  # of the budget, for the instructions and all of our tools
_NO_ROOM = "THREADPAD_CONTEXT_TOKENS, or the model's window, has no room for it"


def _size(specs: Iterable[Spec]) -> float:
    return sum(schema_tokens(spec.schema) for spec in specs)


class Toolbox:
    def __init__(self, *, can_search: bool = True) -> None:
        self.missing = {spec.name: why for kind, spec in compute.BY_KIND.items() if (why := why_not(kind))}
        self.specs = {spec.name: spec for spec in OUR_TOOLS if spec.name not in self.missing}
        if not can_search:
            del self.specs[web.web_search.name]
        self.left_out: dict[str, str] = {}  # why, by the tool's name
        self.servers_down: list[str] = []
        self.on_refusal: Callable[[], None] = lambda: None  # the instructions name tools, and must follow

    def offered(self, *, to_a_subagent: bool = False) -> list[Spec]:
        """A subagent cannot start another, speak to people, or wait for them."""
        specs = [spec for spec in self.specs.values() if spec.name not in self.left_out]
        return [spec for spec in specs if spec.for_subagents and not spec.needs_approval] if to_a_subagent else specs

    def leave_out(self, name: str, reason: str) -> None:
        log.warning("The tool %s is left out: %s.", name, reason)
        self.left_out[name] = reason

    def refused(self, names: Iterable[str]) -> None:
        for name in names:
            self.leave_out(name, "the model's server refused it")
            self.on_refusal()

    @property
    def names(self) -> set[str]:
        return {spec.name for spec in self.offered()}

    def omissions(self) -> list[str]:
        """A line for each reason."""
        lines = []
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, its in self.left_out.items() if its == reason]
            more = f" and {len(names) - 10} more" if len(names) > 10 else ""
            lines.append(f"Tools left out: {', '.join(names[:10])}{more} ({reason})")
        return lines

    def fit(self, budget: float, instructions: float) -> None:
        """Where the tools leave no room to talk, they are cut down to half of the budget. The core ones always stay."""
        if instructions + _size(spec for spec in self.specs.values() if not spec.foreign) > budget * _MOST_SHARE:
            self.missing |= {name: _NO_ROOM for name, spec in self.specs.items() if not (spec.core or spec.foreign)}
            kept = (spec for spec in self.specs.values() if spec.core or spec.foreign)
            self.specs = {spec.name: replace(spec, is_lean=True) for spec in kept}
        ours = [spec for spec in self.offered() if not spec.foreign]
        others = [spec for spec in self.offered() if spec.foreign]
        all_fit = instructions + _size(self.offered()) + LEAST_WINDOW <= budget
        room = (budget if all_fit else budget / 2) - instructions - _size(ours)
        places = MOST_TOOLS - len(ours)
        for spec in sorted(others, key=lambda spec: spec.needs_approval):  # somebody chose the trusted ones
            if places == 0:
                self.leave_out(spec.name, "a model takes only so many tools")
            elif _size([spec]) > room:
                self.leave_out(spec.name, _NO_ROOM)
            else:
                places, room = places - 1, room - _size([spec])
