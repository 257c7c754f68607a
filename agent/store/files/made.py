"""Finding results and copies, from which `results` and `not_updated` work out what is behind.

And the lookups that spare a thread from going through all of its channel's files.
"""

from collections.abc import Iterator, Sequence

from agent.db.database import parameters, under
from agent.store import evidence
from agent.store.files.lookup import Lookup
from agent.store.files.rows import PRESENT
from agent.store.search.index import lots
from agent.store.versions import Act, Version
from agent.text import paths

Place = tuple[str, str]  # a space and a path

_PAIRS = 100  # in one statement


def _at(places: Sequence[Place]) -> Iterator[tuple[str, list[str]]]:
    """Conditions, each with its values."""
    for start in range(0, len(places), _PAIRS):
        some = places[start : start + _PAIRS]
        condition = " OR ".join(["(thread = ? AND path = ?)"] * len(some))
        yield f"({condition})", [part for place in some for part in place]


class MadeLookup(Lookup):
    async def results(self, thread: str) -> list[Version]:
        return await self._select(f"thread = ? AND {PRESENT} AND recipe IS NOT NULL ORDER BY path", thread)

    async def unread(self, thread: str) -> list[Version]:
        """With those of its channel."""
        spaces = filter(None, (thread, self.spaces.holding(thread, paths.CHANNEL)))
        condition = f"thread = ? AND {PRESENT} AND unread = 1 ORDER BY id"
        return [version for space in spaces for version in await self._select(condition, space)]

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
        """In the thread, or from it in its channel. A call asks so for what it made before a crash."""
        evidence.note_written(made := await self._made_in(thread, "recipe = ?", recipe))
        return made

    async def has_changed_or_copied(self, thread: str, channel: str) -> bool:
        """Any file of the channel."""
        copied = f"SELECT origin FROM versions WHERE thread = ? AND act = '{Act.COPIED}'"
        query = (  # `|| ''` keeps the planner off the channel's indexes, which are far longer than the thread's
            "SELECT 1 WHERE EXISTS (SELECT 1 FROM versions WHERE made_in = ? AND thread || '' = ?) "
            f"OR EXISTS (SELECT 1 FROM ({copied}) AS its WHERE (SELECT thread FROM versions WHERE id = its.origin) = ?)"
        )
        return bool(await self._database.rows(query, thread, channel, thread, channel))

    async def files_of(self, space: str, limit: int = 1 << 30) -> list[Version]:
        """Of that one space, with context/."""
        return await self._select(f"thread = ? AND {PRESENT} ORDER BY path LIMIT ?", space, limit)

    async def paths_under(self, space: str, folder: str) -> dict[str, bool]:
        """With whether each still exists. `folder` ends in a slash."""
        query = "SELECT path, hash FROM versions WHERE thread = ? AND latest = 1 AND path > ? AND path < ?"
        rows = await self._database.rows(query, space, *under(folder))
        return {row["path"]: row["hash"] is not None for row in rows}

    async def latest_at(self, places: Sequence[Place]) -> list[Version]:
        return [
            found for some, values in _at(places) for found in await self._select(f"latest = 1 AND {some}", *values)
        ]

    async def ever_derived(self, places: Sequence[Place]) -> set[Place]:
        """Those of the files that have a version which was made, copied or moved. No other can be behind."""
        query = "SELECT DISTINCT thread, path FROM versions WHERE (recipe IS NOT NULL OR origin IS NOT NULL) AND "
        rows = [row for some, values in _at(places) for row in await self._database.rows(query + some, *values)]
        return {(row["thread"], row["path"]) for row in rows}

    async def taken_from_threads(self, channel: str) -> list[Place]:
        """The threads' own files that were copied or moved into it."""
        origins = "SELECT origin FROM versions WHERE thread = ? AND origin IS NOT NULL"
        query = f"SELECT DISTINCT thread, path FROM versions WHERE id IN ({origins}) AND made_in IS NULL"
        return [(row["thread"], row["path"]) for row in await self._database.rows(query, channel)]

    async def paths_sent(self, space: str, before: float) -> list[str]:
        query = "SELECT DISTINCT path FROM versions WHERE thread = ? AND sent_at IS NOT NULL AND sent_at < ?"
        return [row["path"] for row in await self._database.rows(query, space, before)]
