"""What the model calls each server's tools. It is stored, since threads, routines and approvals outlast a restart."""

import asyncio
import re
from collections.abc import Collection
from itertools import chain, count

from agent.store.facts import Facts

_FACT = "mcp_tool_names"


def _free(server: str, wanted: str, taken: Collection[str]) -> str:
    spellings = chain((wanted, f"{server}_{wanted}"), (f"mcp{n}_{wanted}" for n in count(2)))
    names = (re.sub(r"[^\w-]", "_", spelling, flags=re.ASCII)[:64] for spelling in spellings)
    return next(name for name in names if name and name not in taken)


class Names:
    """A name stays its tool's for as long as the server is configured, even while it is down or the tool is gone."""

    def __init__(self, facts: Facts, servers: Collection[str], built_in: Collection[str]) -> None:
        self.servers = servers
        self._facts = facts
        self._built_in = built_in
        self._giving = asyncio.Lock()

    async def give(self, server: str, wanted: dict[str, str]) -> dict[str, str]:
        """Takes and returns names by the server's own name for each tool."""
        async with self._giving:
            stored = await self._facts.get(_FACT) or {}
            given = {
                one: {tool: name for tool, name in stored.get(one, {}).items() if name not in self._built_in}
                for one in self.servers
            }
            taken = {*self._built_in, *(name for names in given.values() for name in names.values())}
            for tool in wanted:
                if tool not in given[server]:
                    given[server][tool] = _free(server, wanted[tool], taken)
                    taken.add(given[server][tool])
            if given != stored:
                await self._facts.set(_FACT, given)
            return given[server]
