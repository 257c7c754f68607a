"""What the model calls each server's tools. A name holds, since threads, routines and approvals outlast a restart."""

import hashlib
import re
from collections.abc import Callable, Collection
from itertools import chain, count

from agent.store.facts import Facts

_FACT = "mcp_tool_names"
_LONGEST = 64

_Given = dict[str, dict[str, str]]  # by server, and then by its own name for each tool


def _spelled(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST]


def _free(server: str, wanted: str, is_taken: Callable[[str], bool]) -> str:
    spellings = chain((wanted, f"{server}_{wanted}"), (f"mcp{n}_{wanted}" for n in count(2)))
    return next(name for name in map(_spelled, spellings) if name and not is_taken(name))


class Names:
    """A name stays its tool's for as long as the server is configured, even while it is down or the tool is gone."""

    def __init__(
        self, facts: Facts, servers: Collection[str], built_in: Collection[str], personal: Collection[str] = ()
    ) -> None:
        self.servers = servers
        self.prefixes = {server: _spelled(server)[:24] + "_" for server in personal}  # kept for people's own tools
        self.taken = {*built_in}
        self._facts = facts
        self._built_in = built_in

    def _is_taken(self, name: str) -> bool:
        return name in self.taken or name.startswith(tuple(self.prefixes.values()))

    async def give(self, server: str, wanted: dict[str, str]) -> dict[str, str]:
        """Takes and returns names by the server's own name for each tool."""

        def with_the_new(stored: _Given | None) -> _Given:
            given = {
                one: {tool: name for tool, name in (stored or {}).get(one, {}).items() if name not in self._built_in}
                for one in self.servers
            }
            self.taken = {*self._built_in, *(name for names in given.values() for name in names.values())}
            for tool in wanted:
                if tool not in given[server]:
                    given[server][tool] = _free(server, wanted[tool], self._is_taken)
                    self.taken.add(given[server][tool])
            return given

        return (await self._facts.change(_FACT, with_the_new))[server]


class OwnNames:
    """For a person's tools. These follow from the server's name and the tool's, so none need be stored."""

    def __init__(self, names: Names, server: str) -> None:
        self.servers = names.servers
        self.prefix = names.prefixes[server]
        self._names = names
        others = (prefix for other, prefix in names.prefixes.items() if other != server)
        self._anothers = tuple(prefix for prefix in others if len(prefix) >= len(self.prefix))

    def _name(self, server: str, tool: str) -> str:
        name = self.prefix + tool
        if name == _spelled(name) and name not in self._names.taken and not name.startswith(self._anothers):
            return name
        digest = hashlib.sha256(f"{server} {tool}".encode(errors="replace")).hexdigest()[:8]
        return f"{_spelled(name)[: _LONGEST - 9]}_{digest}"

    async def give(self, server: str, wanted: dict[str, str]) -> dict[str, str]:
        return {tool: self._name(server, tool) for tool in wanted}
