"""Finding results and copies, from which `results` and `not_updated` work out what is behind."""

from collections.abc import Sequence

from agent.db.database import parameters
from agent.store.files.lookup import Lookup
from agent.store.files.rows import PRESENT
from agent.store.search.index import lots
from agent.store.versions import Act, Version


class MadeLookup(Lookup):
    async def results(self, thread: str) -> list[Version]:
        return await self._select(f"thread = ? AND {PRESENT} AND recipe IS NOT NULL ORDER BY path", thread)

    async def unread(self, thread: str) -> list[Version]:
        return await self._select(f"thread = ? AND {PRESENT} AND unread = 1 ORDER BY id", thread)

    async def copies(self, thread: str) -> list[tuple[Version, Version]]:
        """Each version that is a copy, oldest first, with the version that it was taken from."""
        copied = f"thread = ? AND act = '{Act.COPIED}'"
        if not (found := await self._select(f"{copied} ORDER BY id", thread)):
            return []
        sources = {v.id: v for v in await self._select(f"id IN (SELECT origin FROM versions WHERE {copied})", thread)}
        return [(copy, sources[copy.origin]) for copy in found if copy.origin in sources]

    async def last_made(self, thread: str) -> dict[str, str]:
        """By each path that a recipe has ever made, the last one to do so."""
        newest = "SELECT MAX(id) FROM versions WHERE thread = ? AND recipe IS NOT NULL GROUP BY path"
        rows = await self._database.rows(
            f"SELECT path, recipe FROM versions WHERE id IN ({newest}) ORDER BY id", thread
        )
        return {row["path"]: row["recipe"] for row in rows}

    async def recipes_by_id(self, ids: Sequence[int]) -> dict[int, str]:
        """Of those versions that have one."""
        found = dict[int, str]()
        for some in lots(ids):
            query = f"SELECT id, recipe FROM versions WHERE id IN ({parameters(some)}) AND recipe IS NOT NULL"
            found |= {row["id"]: row["recipe"] for row in await self._database.rows(query, *some)}
        return found

    async def made_by(self, thread: str, recipe: str) -> list[Version]:
        return await self._select("thread = ? AND recipe = ? ORDER BY id", thread, recipe)
