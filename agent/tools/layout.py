"""How the tools are laid out for one model: which fit its budget whole, and which its server has refused."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol
from weakref import WeakKeyDictionary

from agent import prompts
from agent.text.lines import storable
from agent.text.tokens import tokens
from agent.tools.finding import call_tool, call_tool_that_saves
from agent.tools.offer import Offer, Own, framed, instructions_within, message_size, names_within, size, within
from agent.tools.spec import Spec

log = logging.getLogger(__name__)

MOST_TOOLS = 128  # in one request to OpenAI, and to several others
MOST_FOR_SERVERS = 3900  # tokens that they add to a prompt: schemas, names, instructions and the two tools that find
_MOST_SHARE = 0.5  # of the budget, for the instructions and the tools
_LEAST_SHARE_FOR_SERVERS = 0.1
_FEW = 5  # of the servers' tools stay direct when not all can
_ALWAYS_DIRECT = ("ls", "read_file", "write_file")
_NEXT_DIRECT = ("search_history", "share_file", "edit_file", "run_python", "web_search", "fetch_url", "grep")
_MOST_OFFERS = 64  # that are kept


class Tools(Protocol):
    """What a layout needs of the toolbox."""

    specs: dict[str, Spec]
    finders: tuple[Spec, Spec]
    left_out: dict[str, str]
    instructions: dict[str, str]

    @property
    def personal(self) -> Mapping[str, object]: ...

    @property
    def servers(self) -> frozenset[str]: ...

    def changed(self) -> None: ...


class Layout:
    def __init__(self, tools: Tools) -> None:
        self.refused: list[str] = []
        self._tools = tools
        self._refused_of: WeakKeyDictionary[Own, set[str]] = WeakKeyDictionary()
        self._ours_hidden: set[str] = set()
        self._for_servers: float = MOST_FOR_SERVERS
        self._offers: dict[tuple[frozenset[str], bool, tuple[Own, ...]], Offer] = {}

    def follow(self) -> None:
        """The tools have changed."""
        self.refused = [name for name in self.refused if name in self._tools.specs]
        self._offers.clear()

    def refuse(self, names: Iterable[str], own: Sequence[Own] = ()) -> None:
        for name in names:
            if theirs := next((one for one in own if name in one.specs), None):
                log.warning(
                    "One of a person's tools from %s is left out: the model's server refused it.", theirs.server
                )
                self._refused_of.setdefault(theirs, set()).add(name)
                self._offers.clear()
            elif name in self._tools.specs and name not in self.refused:
                log.warning("The tool %s is left out: the model's server refused it.", name)
                self.refused.append(name)
                self._tools.changed()

    def _has(self, spec: Spec) -> bool:
        return spec.name not in self._tools.left_out and spec.name not in self.refused

    def _usable(self) -> list[Spec]:
        return [spec for spec in self._tools.specs.values() if self._has(spec) and not spec.reaches_others]

    def _taken_of(self, own: Own) -> list[Spec]:
        return [spec for name, spec in own.specs.items() if name not in self._refused_of.get(own, ())]

    @property
    def names(self) -> set[str]:
        """Of those that can be reached, directly or not."""
        return {spec.name for spec in self._usable()} - {*self.out_of_reach()}

    def offer(
        self, servers: Iterable[str] | None = None, *, to_a_subagent: bool = False, own: Sequence[Own] = ()
    ) -> Offer:
        """For a turn that is granted `servers`, or all. It is the same until the tools or the budget change."""
        key = (self._tools.servers if servers is None else frozenset(servers), to_a_subagent, tuple(own))
        if (offer := self._offers.pop(key, None)) is None:
            for_all = key[0] - {one.server for one in own}
            specs = [spec for spec in self._usable() if not spec.foreign or spec.server in for_all]
            specs += [spec for one in own for spec in self._taken_of(one) if spec.name not in self._tools.specs]
            if to_a_subagent:  # which cannot start another, speak to people, or wait for them
                specs = [spec for spec in specs if spec.for_subagents and not spec.needs_approval]
            said = self._tools.instructions | {one.server: storable(one.instructions).strip() for one in own}
            offer = replace(self._laid_out(specs, said), own=own)
        self._offers[key] = offer
        if len(self._offers) > _MOST_OFFERS:
            del self._offers[next(iter(self._offers))]
        return offer

    def _laid_out(self, specs: Sequence[Spec], instructions: dict[str, str]) -> Offer:
        theirs = [spec for spec in specs if spec.foreign]
        counts, room = Counter(spec.server for spec in theirs), self._for_servers
        words = {server: text for server in counts if (text := instructions.get(server))}
        said = instructions_within(words, room / 4)
        calls = call_tool_that_saves if theirs else call_tool
        room -= message_size(said) + size([calls]) - (size([call_tool]) if self._ours_hidden else 0)
        hidden = {spec.name for spec in specs} & self._ours_hidden
        names = _ours_by_name(spec for spec in specs if spec.name in hidden)
        if size(theirs) > room or len(specs) + len(self._tools.finders) > MOST_TOOLS:
            room -= 0 if self._ours_hidden else self._to_find - size([call_tool])
            # Somebody chose the trusted ones, and a small server is soon shown whole.
            few = within(sorted(theirs, key=lambda spec: (spec.needs_approval, counts[spec.server])), room / 8)[:_FEW]
            hidden |= {spec.name for spec in theirs} - {spec.name for spec in few}
            names += names_within((spec for spec in theirs if spec.name in hidden), room - size(few))
        direct = [spec for spec in specs if spec.name not in hidden]
        if not hidden or self._cannot_find:
            return Offer([*direct, calls] if theirs and self._has(calls) else direct, instructions=said)
        rest = [spec for spec in specs if spec.name in hidden]
        untold = {server: text for server, text in words.items() if framed(server, text) not in said}
        return Offer([*direct, self._tools.finders[0], calls], rest, prompts.MORE_TOOLS + names, said, untold)

    @property
    def _cannot_find(self) -> bool:
        return not all(map(self._has, self._tools.finders))

    def out_of_reach(self) -> list[str]:
        if not self._cannot_find:
            return []
        direct = {spec.name for spec in self.offer().direct}
        return [spec.name for spec in self._usable() if spec.name not in direct]

    @property
    def _to_find(self) -> float:
        return size(self._tools.finders) + tokens(prompts.MORE_TOOLS)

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
            room -= (
                self._for_servers if self._tools.personal else self.offer().tokens - size(ours)
            )  # what the servers take
            places = {name: place for place, name in enumerate(_NEXT_DIRECT)}
            kept = within(sorted(others, key=lambda spec: places.get(spec.name, len(places))), room)
            self._ours_hidden = {spec.name for spec in others} - {spec.name for spec in kept}
            self._offers.clear()
        # With fewer grants, more may be shown whole. And a person's own tools may take all of the servers' room.
        if self._tools.personal or any(spec.foreign for spec in self.offer().hidden):
            return max(self.offer().tokens, self.offer(()).tokens + self._for_servers)
        return self.offer().tokens


def _ours_by_name(specs: Iterable[Spec]) -> str:
    names = " ".join(spec.name for spec in specs)
    return f"\n{names}" if names else ""
