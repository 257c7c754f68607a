"""Finding versions. Given the thread of its `spaces`, a path leads where it does in that thread.

Given any other key, whether a thread's or a shared space's, it looks in that one space. A thread's own file comes
before a shared one of the same path, which only a thread from before shared files can have.
"""

import asyncio
from collections.abc import Collection

from agent.db.database import Database, parameters, under
from agent.errors import NoSuchFile, Refused
from agent.store.files.rows import IS_THERE, PRESENT, latest_in, of_paths, select
from agent.store.search.index import lots
from agent.store.spaces import Spaces
from agent.store.versions import BY_COMMAND, LEAVING, REBUILD, Act, Version
from agent.text import paths


class Lookup:
    def __init__(self, database: Database, spaces: Spaces) -> None:
        self._database = database
        self.spaces = spaces

    async def _select(self, condition: str, *values: object) -> list[Version]:
        return await select(self._database, condition, *values)

    async def _one(self, condition: str, *values: object) -> Version | None:
        return next(iter(await self._select(condition, *values)), None)

    def _seen(self, thread: str) -> tuple[str, list[str]]:
        """A condition, with its values: the version is in one of the spaces, and no file of the thread hides it."""
        if not (shared := self.spaces.shared_with(thread)):
            return "thread = ?", [thread]
        hiding = f"SELECT 1 FROM versions AS own WHERE own.thread = ? AND own.path = versions.path AND {PRESENT}"
        within = f"thread IN (?, {parameters(shared)}) AND (thread = ? OR NOT EXISTS ({hiding}))"
        return within, [thread, *shared, thread, thread]

    async def _made_in(self, thread: str, condition: str, *values: object) -> list[Version]:
        """Of the versions that came from the thread, in its own space or its channel's. Oldest first in each."""
        found = await self._select(f"thread = ? AND {condition}", thread, *values)
        if channel := self.spaces.holding(thread, paths.CHANNEL):
            found += await self._select(f"thread = ? AND made_in = ? AND {condition}", channel, thread, *values)
        return sorted(found, key=lambda version: version.id)

    async def by_id(self, version_id: int) -> Version | None:
        """In any space."""
        return await self._one(f"id = ? AND {IS_THERE}", version_id)

    async def by_ids(self, ids: Collection[int]) -> dict[int, Version]:
        found = [await self._select(f"id IN ({parameters(some)}) AND {IS_THERE}", *some) for some in lots([*ids])]
        return {version.id: version for some in found for version in some}

    async def caused_by(self, thread: str, cause: str) -> Version | None:
        return next(iter(await self._made_in(thread, "cause = ?", cause)), None)

    async def latest(self, thread: str, path: str) -> Version | None:
        own = await latest_in(self._database, thread, path)
        if (own and own.exists) or not (shared := self.spaces.holding(thread, path)):
            return own
        return await latest_in(self._database, shared, path) or own

    async def _space_of(self, thread: str, path: str) -> str:
        latest = await self.latest(thread, path) if self.spaces.holding(thread, path) else None
        return latest.space if latest else thread

    async def numbered(self, thread: str, path: str, number: int) -> Version | None:
        return await self._one(
            "thread = ? AND path = ? AND number = ?", await self._space_of(thread, path), path, number
        )

    async def require(self, thread: str, path: str, *, deleted_too: bool = False) -> Version:
        """The file's latest version, or a refusal that suggests near names."""
        version = await self.latest(thread, path)
        if version and (version.exists or deleted_too):
            return version
        if version:
            raise Refused(f"{path} was {version.action} in version {version.number}.")
        inside, _ = await self.listing(thread, path, limit=1)
        if inside or f"{path}/" == paths.CHANNEL:
            example = inside[0].path if inside else f"{path}/notes.md"
            raise Refused(f"{path} is a folder. Name a file in it, like {example}.")
        seen, values = self._seen(thread) if paths.is_shared(path) else ("thread = ?", [thread])
        rows = await self._database.rows(f"SELECT path FROM versions WHERE {seen} AND {PRESENT}", *values)
        close = await asyncio.to_thread(paths.near, path, [row["path"] for row in rows])
        if not close and (namesake := await self.latest(thread, paths.CHANNEL + path)) and namesake.exists:
            close = [namesake.path]
        if close:
            raise Refused(f"{path} was not found. Did you mean {' or '.join(close)}?")
        raise NoSuchFile(f"{path} was not found.")

    async def required_number(self, latest: Version, number: int) -> Version:
        version = await self.numbered(latest.space, latest.path, number) if 0 < number <= latest.number else None
        if version is None:
            raise Refused(f"{latest.path} has no version {number}. Its versions are 1 to {latest.number}.")
        return version

    async def at(self, thread: str, path: str, number: int | None = None) -> Version:
        """The version of that number, or else the latest. It is one that has content."""
        latest = await self.require(thread, path, deleted_too=bool(number))
        return (await self.required_number(latest, number)).with_content() if number else latest

    async def history(self, thread: str, path: str) -> list[Version]:
        return await self._select(
            "thread = ? AND path = ? ORDER BY number DESC", await self._space_of(thread, path), path
        )

    async def trail(self, thread: str, path: str) -> list[Version]:
        """Its versions, and then those of the file that it was last moved or copied from, and so on. Newest first."""
        return await self.trail_from(thread, await self._space_of(thread, path), path)

    async def trail_from(self, thread: str, space: str, path: str) -> list[Version]:
        """The same, for the file in that one space, even if the path now leads elsewhere."""
        found = newest = await self._select("thread = ? AND path = ? ORDER BY number DESC", space, path)
        while link := next((v for v in newest if v.origin and v.act in (Act.MOVED_HERE, Act.COPIED)), None):
            source = await self.by_id(link.origin or 0)
            if source is None or source.space not in (thread, *self.spaces.shared_with(thread)):
                break
            earlier = "thread = ? AND path = ? AND id <= ? ORDER BY number DESC"
            newest = await self._select(earlier, source.space, source.path, source.id)
            found = list(dict.fromkeys([*found, *newest]))
        return found

    async def made_from(self, thread: str, path: str) -> list[Version]:
        """The versions of other files that were copied or moved from this one."""
        its = "SELECT id FROM versions WHERE thread = ? AND path = ?"
        keys = [thread, *self.spaces.shared_with(thread)]
        condition = f"thread IN ({parameters(keys)}) AND path <> ? AND origin IN ({its})"
        return await self._select(condition, *keys, path, await self._space_of(thread, path), path)

    async def members(self, thread: str, path: str) -> list[Version]:
        """The latest version of each file that was ever unpacked from this one."""
        thread = await self._space_of(thread, path)
        unpacked = "SELECT path FROM versions WHERE thread = ? AND path > ? AND path < ? AND act = ?"
        return await self._select(
            f"thread = ? AND latest = 1 AND path IN ({unpacked})",
            thread,
            thread,
            f"{path}/",
            f"{path}0",
            Act.UNPACKED.value,
        )

    async def rebuilt_by(self, thread: str, message_id: str) -> list[Version]:
        return await self._made_in(
            thread, "cause > ? AND cause < ?", f"{REBUILD}{message_id}:", f"{REBUILD}{message_id};"
        )

    async def sent_before(self, upload: Version) -> list[Version]:
        return await self._select("thread = ? AND sent_at < ? ORDER BY id", upload.space, upload.saved_at)

    async def followed(self, thread: str, path: str) -> Version | None:
        """The file's latest version, wherever it has been moved to."""
        version = await self.latest(thread, path)
        while version and (moved := await self.other_half(version)) and moved.exists:
            version = await self.latest(thread, moved.path)
        return version

    async def all_followed(self, thread: str, names: Collection[str]) -> dict[str, Version]:
        """Those of the files that still exist, by the names given."""
        found = dict[str, Version]()
        seen, values = self._seen(thread)
        for some in lots(sorted(names)):
            condition = f"{seen} AND {PRESENT} AND path IN ({parameters(some)})"
            found |= {version.path: version for version in await self._select(condition, *values, *some)}
        for space in (thread, *self.spaces.shared_with(thread)):
            for gone in await of_paths(self._database, space, set(names) - found.keys(), latest=True):
                if gone.is_of_a_move and (moved := await self.followed(thread, gone.path)) and moved.exists:
                    found[gone.path] = moved
        return found

    async def other_half(self, version: Version) -> Version | None:
        """A move is two versions: the old name's deletion, and the new name's. None if that is out of sight."""
        if not version.is_of_a_move:
            return None
        cause = version.cause + LEAVING if version.exists else version.cause.removesuffix(LEAVING)
        keys = [self.spaces.thread, *self.spaces.shared_with(self.spaces.thread)]
        keys = keys if version.space in keys else [version.space]
        return await self._one(f"thread IN ({parameters(keys)}) AND cause = ?", *keys, cause)

    async def listing(
        self, thread: str, folder: str | None = "", offset: int = 0, limit: int = 1 << 30
    ) -> tuple[list[Version], int]:
        """A page of the files in `folder`, and their number.

        "" is the thread's own, without context/. None is all that it sees.
        """
        where, values = self._seen(thread) if folder is None or paths.is_shared(folder) else ("thread = ?", [thread])
        where += f" AND {PRESENT}"
        if folder:
            where += " AND (path = ? OR (path > ? AND path < ?))"
            values += [folder, *under(folder + "/")]
        elif folder is not None:
            where += " AND NOT (path > 'context/' AND path < 'context0')"
        (row,) = await self._database.rows(f"SELECT COUNT(*) AS n FROM versions WHERE {where}", *values)
        if not limit or offset >= row["n"]:
            return [], row["n"]
        return await self._select(f"{where} ORDER BY path LIMIT ? OFFSET ?", *values, limit, offset), row["n"]

    async def paths_holding(self, thread: str, text: str, limit: int) -> list[str]:
        """Deleted files too, newest first, and those in context/ last."""
        seen, values = self._seen(thread)
        rows = await self._database.rows(
            f"SELECT path FROM versions WHERE {seen} AND latest = 1 ORDER BY id DESC", *values
        )
        found = dict.fromkeys(row["path"] for row in rows if text.casefold() in row["path"].casefold())
        return sorted(found, key=lambda path: path.startswith(paths.CONTEXT))[:limit]

    async def newest(self, thread: str, limit: int) -> list[Version]:
        condition = f"thread = ? AND {PRESENT} AND path NOT LIKE ? AND path <> ? ORDER BY id DESC LIMIT ?"
        return await self._select(condition, thread, paths.CONTEXT + "%", paths.SAVED_REQUEST, limit)

    async def stored(self, space: str) -> int:
        """The bytes that count toward its limit."""
        (row,) = await self._database.rows("SELECT COALESCE(MAX(stored), 0) AS n FROM versions WHERE thread = ?", space)
        return int(row["n"])

    async def deleted(self, thread: str) -> list[Version]:
        return await self._select("thread = ? AND latest = 1 AND hash IS NULL ORDER BY path", thread)

    async def of_turn(self, thread: str, turn: int) -> list[Version]:
        return await self._made_in(thread, "turn = ?", turn)

    async def came_with(self, thread: str, message_id: str) -> list[Version]:
        """Of the files as they are now."""
        return await self._select(f"thread = ? AND {PRESENT} AND message_id = ?", thread, message_id)

    async def last_changes(self, thread: str) -> list[Version]:
        """Those of the last turn that changed a file, or of a person's move or rebuild, if that came later."""
        found = await self._made_in(
            thread,
            "(cause LIKE ? OR cause LIKE ? OR (turn IS NOT NULL AND path NOT LIKE ? AND path <> ?)) "
            "ORDER BY id DESC LIMIT 1",
            BY_COMMAND + "%",
            REBUILD + "%",
            paths.CONTEXT + "%",
            paths.SAVED_REQUEST,
        )
        if not found:
            return []
        if (last := found[-1]).cause.startswith(REBUILD):
            return await self.rebuilt_by(thread, last.message_id)
        if last.turn is None:
            return await self._made_in(thread, "cause IN (?, ?)", last.cause, last.cause + LEAVING)
        return await self.of_turn(thread, last.turn)

    async def changed_since(self, thread: str, moment: float) -> list[Version]:
        """Of its channel's files, those that it was the last to change."""
        return sorted(await self._made_in(thread, "latest = 1 AND saved_at > ?", moment), key=lambda v: v.path)
