"""Changing files. Each change names its cause, so a step that runs twice saves once."""

import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from agent.bounds import large_files, processes
from agent.db.database import Database, Transaction, parameters
from agent.errors import NoRoom, Refused
from agent.store import blobs, evidence, packing
from agent.store.content import Content, Prepared, prepare
from agent.store.files import adding, removing, rows
from agent.store.files.made import MadeLookup
from agent.store.reader import FileReader
from agent.store.recipes import carry
from agent.store.search.index import Index, lots
from agent.store.spaces import NO_CHANNEL, READ_ONLY, Spaces, is_shared
from agent.store.transcript import FOLLOW_UP
from agent.store.versions import LEAVING, Act, Author, Base, Change, Version
from agent.text import paths
from agent.text.lines import size_label

Also = Callable[[Transaction], Awaitable[None]]
Guard = Callable[[Sequence[Change]], Awaitable[None]]  # sees each change in its space before it is made, and may refuse

_A_ROUTINES_RUN = re.compile(rf"{FOLLOW_UP}\d+:")  # how the ids of all its runs begin


async def _require_still_there(tx: Transaction, source: Version, act: Act) -> None:
    if not await rows.select(tx, f"id = ? AND {rows.IS_THERE}", source.id):
        raise Refused(f"{source.path} has been removed for good.")
    now = await rows.latest_in(tx, source.space, source.path) if act == Act.MOVED_HERE else None
    if now and now.number != source.number + 1:  # which is the move's own deletion
        raise Refused(f"{source.path} has just changed, so it was not moved. Try again.")


class FileStore(MadeLookup):
    def __init__(self, database: Database, index: Index, spaces: Spaces, guard: Guard | None = None) -> None:
        super().__init__(database, spaces)
        self._index = index
        self._guard = guard

    async def save(
        self,
        thread: str,
        path: str,
        content: Content | None,
        author: Author,
        *,
        cause: str,
        action: str,
        act: Act = Act.OTHER,
        based_on: Base = None,
        searchable: bool = True,
        also: Also | None = None,
    ) -> Version:
        """Add a version; no content deletes. With `based_on`, a file at another version is a Conflict."""
        change = Change(thread, path, content, author, cause, action, based_on, act=act, is_searchable=searchable)
        return (await self.save_all([change], also))[0]

    async def _placed(self, change: Change) -> Change:
        """In the space that its path leads to. A thread's own file stays its own, also when it is restored."""
        thread, path = change.space, change.path
        if is_shared(thread):
            is_seen = thread in self.spaces.shared_with(self.spaces.thread)
            if is_seen and thread == self.spaces.team:
                raise Refused(READ_ONLY)
            return replace(change, made_in=self.spaces.thread if is_seen else change.made_in)
        if not paths.is_shared(path):
            return change
        own = await rows.latest_in(self._database, thread, path)
        if own and (own.exists or change.is_in_place):
            return change
        if not f"{path}/".startswith(paths.CHANNEL):
            raise Refused(READ_ONLY)
        if not (channel := self.spaces.holding(thread, path)):
            raise Refused(NO_CHANNEL)
        if not path.startswith(paths.CHANNEL):
            raise Refused(f"{path} is the folder of the channel's files. Name a file in it, like {path}/notes.md.")
        if await self._is_new_in_an_own_folder(change, channel):
            return change
        return replace(change, space=channel, made_in=thread)

    async def _is_new_in_an_own_folder(self, change: Change, channel: str) -> bool:
        """A routine that has kept files in its thread's own channel/, from before that was shared, goes on doing so."""
        routine = _A_ROUTINES_RUN.match(change.author.message_id)
        if not routine or change.path.startswith(paths.CHANNEL_SKILLS):
            return False
        own = (
            f"SELECT path FROM versions WHERE thread = ? AND path > 'channel/' AND path < 'channel0' AND {rows.PRESENT}"
        )
        its = f"thread = ? AND path IN ({own}) AND message_id LIKE ? LIMIT 1"
        if not await self._select(its, change.space, change.space, f"{routine[0]}%"):
            return False
        shared = await rows.latest_in(self._database, channel, change.path)
        return not (shared and shared.exists)

    async def require_room(self, change: Change, size: int) -> None:
        """Refuses now, if a change of that size would be refused for its place or for a limit."""
        placed = await self._placed(change)
        await adding.within_limits(self._database, placed.space, placed.path, size, is_new=not placed.based_on)
        try:
            self._database.check_room(size)
        except NoRoom:
            raise Refused(f"There is no room on my disk for {placed.path}.") from None

    async def save_all(self, changes: Sequence[Change], also: Also | None = None) -> list[Version]:
        """All of them, and what `also` writes, or nothing. They are of one thread and its channel, or of one space."""
        placed = [await self._placed(change) for change in changes]
        sizes = {change.path: len(change.content.data) if change.content else 0 for change in placed}
        for path, size in sizes.items():
            if size > adding.FILE_BYTES:
                raise Refused(f"{path} is {size_label(size)}, and a file can hold {size_label(adding.FILE_BYTES)}.")
        if self._guard:
            await self._guard(placed)
        try:
            async with large_files.holding(total := sum(sizes.values())):
                try:
                    return await self._save(placed, also, on_the_earlier=True)
                except adding.BaseIsGone:
                    return await self._save(placed, also, on_the_earlier=False)
        except NoRoom:
            raise Refused(
                f"There is no room on my disk for {', '.join(sizes)} ({size_label(total)}), so it was not saved."
            ) from None

    async def _prepared(self, change: Change, *, on_the_earlier: bool) -> tuple[Prepared | None, str | None]:
        """With the hash of the version that it is packed against, if it is."""
        space, path, content = change.space, change.path, change.content
        if content is None:
            return None, None
        before = await rows.latest_in(self._database, space, path) if on_the_earlier and change.is_searchable else None
        base = before.hash if before and packing.is_near(len(content.data), before.size) else None
        earlier = await blobs.chain(self._database, space, base) if base else ()
        size = len(content.data) + len(content.reading or b"")
        ready = await processes.run_if_heavy(
            partial(prepare, path, content, earlier, searchable=change.is_searchable), size
        )
        return ready, base if ready.data.is_on_the_earlier else None

    async def _save(self, changes: Sequence[Change], also: Also | None, *, on_the_earlier: bool) -> list[Version]:
        prepared = [await self._prepared(c, on_the_earlier=on_the_earlier) for c in changes]
        versions, content = [], changes[0].content if len(changes) == 1 and also is None else None
        is_small = content is not None and not content.reading and len(content.data) <= processes.INLINE_BYTES
        first, *others = sorted({change.space for change in changes}, key=is_shared)
        async with self._database.transaction(first, small=is_small) as tx:
            for space in others:
                await self._database.lock(tx, space)
            for change, (ready, base) in zip(changes, prepared, strict=True):
                if done := await rows.caused_by(tx, change.space, change.cause):
                    versions.append(done)
                    also = None
                    continue
                if change.source:
                    await _require_still_there(tx, change.source, change.act)
                versions.append(new := await adding.add(self._database, tx, change, ready, base))
                passages = ready.passages if ready else None if change.source else []
                await self._index.put_file(tx, new.space, new.path, new.id, passages)
            if also:
                await also(tx)
        evidence.note_read(change.source for change in changes if change.source)
        evidence.note_written(versions)
        return versions

    async def copy(
        self,
        thread: str,
        source: Version,
        path: str,
        author: Author,
        *,
        cause: str,
        based_on: Base,
        act: Act = Act.COPIED,
        action: str = "",
    ) -> Version:
        """Within a space, no bytes are read or added. A move deletes the source in the same transaction.

        `action` precedes the source's name.
        """
        if path == source.path and (source.latest or act == Act.MOVED_HERE):
            raise Refused(f"{path} is both the source and the destination.")
        if act in (Act.COPIED, Act.MOVED_HERE) and path != source.path:
            paths.require_a_true_name(path, None if source.is_text else source.path)
        words = action or ("moved from" if act == Act.MOVED_HERE else "copied from")
        words = f"{words} {source.path} v{source.number}"
        is_in_place = path == source.path and source.space == thread
        change = await self._placed(
            Change(thread, path, None, author, cause, words, based_on, source, act=act, is_in_place=is_in_place)
        )
        leaving = Change(source.space, source.path, None, author, cause + LEAVING, f"moved to {path}", None)
        then = [replace(leaving, act=Act.MOVED_AWAY, is_in_place=True)] if act == Act.MOVED_HERE else []
        if act == Act.MOVED_HERE or path == source.path:  # a copy under another name is kept as it is, not made again
            change = replace(change, recipe=source.recipe, made_as=source.made_as)
        if change.space != source.space:
            also = partial(carry, result=source, to=change.space) if change.recipe else None
            async with FileReader(self._database).as_content(source) as content:
                return (await self.save_all([*then, replace(change, content=content)], also))[-1]
        return (await self.save_all([*then, change]))[-1]

    async def note_sent(self, version: Version) -> None:
        await self._database.write(
            "UPDATE versions SET sent_at = COALESCE(sent_at, ?) WHERE id = ?", time.time(), version.id
        )

    async def set_unread(self, versions: Sequence[Version], *, is_unread: bool) -> None:
        for some in lots([version.id for version in versions]):
            update = f"UPDATE versions SET unread = ? WHERE id IN ({parameters(some)})"
            await self._database.write(update, int(is_unread), *some)

    async def drop(self, tx: Transaction, space: str, versions: Sequence[Version]) -> None:
        await removing.drop(self._index, tx, space, versions)

    async def drop_versions(self, tx: Transaction, space: str, path: str) -> int:
        """All of a file's. Returns how many there were."""
        if versions := await rows.of_paths(tx, space, [path]):
            await self.drop(tx, space, versions)
        return len(versions)
