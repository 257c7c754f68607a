"""A thread's files. Every change, even a delete, is a new version, and no version is ever altered.

Contents are stored once by hash. Each change names its cause, so a step that runs twice saves once.
"""

import asyncio
import hashlib
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Final

from agent.db.database import Database, Reader, Transaction, columns, insert
from agent.errors import Refused
from agent.store.search.index import Index
from agent.store.search.terms import text_terms
from agent.text import paths
from agent.text.lines import lines_of, size_label, storable

FILE_BYTES = 50 << 20
THREAD_BYTES = 1 << 30
THREAD_FILES = 10_000
PASSAGE_CHARS = 2000
INDEXED_CHARS = 5_000_000  # of each file; `grep` reads the rest
_CACHED_CHARS = 60_000_000
_INLINE_BYTES = 100_000  # more than this is worked on in a thread

# A file's form is the name of its text encoding, or one of these.
DOCUMENT: Final = "document"  # its reading is the text extracted from it
IMAGE: Final = "image"  # its reading is a small JPEG
OPAQUE: Final = "opaque"  # its reading is a sentence on why it cannot be read

_PRESENT = "latest = 1 AND hash IS NOT NULL"


def has_files(thread: str) -> str:
    """A condition for another table's query. `thread` is its column with a thread's key."""
    return f"EXISTS (SELECT 1 FROM versions WHERE thread = {thread})"


async def saved_since(reader: Reader, thread: str, moment: float) -> bool:
    return bool(await reader.rows("SELECT 1 FROM versions WHERE thread = ? AND saved_at >= ? LIMIT 1", thread, moment))


class Conflict(Refused):
    """The file is not at the version that the change was based on."""


@dataclass(frozen=True)
class Author:
    """Who asked for a change, and in which message."""

    name: str
    message_id: str = ""
    link: str = ""
    turn: int | None = None  # set when the agent made the change


@dataclass(frozen=True)
class Content:
    data: bytes
    form: str = "utf-8"
    reading: bytes | None = None

    @classmethod
    def of(cls, text: str, encoding: str) -> "Content":
        """Text in the encoding that its file came in, if that can hold it."""
        try:
            return cls(text.encode(encoding), encoding)
        except UnicodeEncodeError:
            return cls(text.encode("utf-8-sig"), "utf-8-sig")  # the mark tells Windows programs of the change

    @property
    def text(self) -> str:
        if self.form == IMAGE:
            return ""
        return storable(self.data.decode(self.form, "replace")) if self.reading is None else self.reading.decode()


@dataclass(frozen=True)
class Version:
    id: int
    thread: str
    path: str
    number: int
    latest: int
    hash: str | None  # None marks a delete
    size: int
    stored: int  # bytes that the thread holds, up to and with this version
    form: str
    reading: str | None
    action: str
    author: str
    message_id: str
    link: str
    turn: int | None
    saved_at: float
    cause: str

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]

    @property
    def exists(self) -> bool:
        return self.hash is not None


@dataclass(frozen=True)
class _Prepared:
    hash: str | None
    reading: str | None
    blobs: dict[str, bytes]
    passages: list[tuple[int, list[str]]]


def _prepare(path: str, content: Content | None, searchable: bool) -> _Prepared:
    if content is None:
        return _Prepared(None, None, {}, [])
    blobs = {(digest := hashlib.sha256(content.data).hexdigest()): content.data}
    reading = None
    if content.reading is not None:
        blobs[reading := hashlib.sha256(content.reading).hexdigest()] = content.reading
    text = content.text[:INDEXED_CHARS] if content.form != OPAQUE else ""
    # Passages overlap, so that no word is lost at a cut.
    starts = range(0, max(len(text), 1), PASSAGE_CHARS - 100) if searchable else ()
    passages = [(at, text_terms(f"{'' if at else path} {text[at : at + PASSAGE_CHARS]}")) for at in starts]
    return _Prepared(digest, reading, blobs, passages)


class FileStore:
    def __init__(self, database: Database, index: Index) -> None:
        self._database = database
        self._index = index
        self._large: OrderedDict[int, tuple[str, list[str]]] = OrderedDict()

    async def save(
        self,
        thread: str,
        path: str,
        content: Content | None,
        author: Author,
        *,
        cause: str,
        action: str,
        based_on: int | None = None,
        searchable: bool = True,
    ) -> Version:
        """Add a version; no content deletes. With `based_on`, a file at another version is a Conflict."""
        size = len(content.data) if content else 0
        if size > FILE_BYTES:
            raise Refused(f"{path} is {size_label(size)}, and a file can hold {size_label(FILE_BYTES)}.")
        if content and size + len(content.reading or b"") > _INLINE_BYTES:
            ready = await asyncio.to_thread(_prepare, path, content, searchable)
        else:
            ready = _prepare(path, content, searchable)
        async with self._database.transaction(thread) as tx:
            if done := await tx.rows(
                f"SELECT {columns(Version)} FROM versions WHERE thread = ? AND cause = ?", thread, cause
            ):
                return Version(**done[0])
            replaced = await tx.rows(
                "UPDATE versions SET latest = 0 WHERE thread = ? AND path = ? AND number = "
                "(SELECT MAX(number) FROM versions WHERE thread = ? AND path = ?) RETURNING number, hash",
                thread,
                path,
                thread,
                path,
            )
            number, present = (replaced[0]["number"], replaced[0]["hash"]) if replaced else (0, None)
            if present and based_on is not None and based_on != number:
                raise Conflict(f"{path} is now at version {number}.")
            stored = await self._store(tx, thread, path, ready.blobs, is_new=bool(content and not present))
            new = {
                "thread": thread,
                "path": path,
                "number": number + 1,
                "latest": 1,
                "hash": ready.hash,
                "size": size,
                "stored": stored,
                "form": content.form if content else "",
                "reading": ready.reading,
                "action": action,
                "author": author.name,
                "message_id": author.message_id,
                "link": author.link,
                "turn": author.turn,
                "saved_at": time.time(),
                "cause": cause,
            }
            (row,) = await insert(tx, "versions", new, f"RETURNING {columns(Version)}")
            await self._index.put_file(tx, thread, path, ready.passages)
        return Version(**row)

    async def _store(self, tx: Transaction, thread: str, path: str, blobs: dict[str, bytes], is_new: bool) -> int:
        (use,) = await tx.rows("SELECT COALESCE(MAX(stored), 0) AS stored FROM versions WHERE thread = ?", thread)
        stored = before = int(use["stored"])
        for digest, data in blobs.items():
            if await tx.rows(
                "INSERT INTO blobs (thread, hash, data) VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING hash",
                thread,
                digest,
                data,
            ):
                stored += len(data)
        if path.startswith(paths.CONTEXT):
            return stored  # a full thread must still be able to talk
        if stored > max(before, THREAD_BYTES):
            raise Refused(
                f"This thread holds its limit of {size_label(THREAD_BYTES)}, counting old versions, so "
                f"{path} was not saved. Carry on in a new thread."
            )
        if is_new:
            (use,) = await tx.rows(f"SELECT COUNT(*) AS n FROM versions WHERE thread = ? AND {_PRESENT}", thread)
            if use["n"] >= THREAD_FILES:
                raise Refused(
                    f"This thread holds its limit of {THREAD_FILES:,} files, so {path} was not saved. "
                    "Delete some first."
                )
        return stored

    async def purge(self, tx: Transaction, thread: str, path: str) -> None:
        """Every version of a file, for good. This is only for the copy of a message that was deleted."""
        gone = await tx.rows("DELETE FROM versions WHERE thread = ? AND path = ? RETURNING hash", thread, path)
        await tx.many(
            "DELETE FROM blobs WHERE thread = ? AND hash = ? AND NOT EXISTS "
            "(SELECT 1 FROM versions WHERE thread = ? AND blobs.hash IN (versions.hash, versions.reading))",
            [(thread, row["hash"], thread) for row in gone],
        )
        await self._index.put_file(tx, thread, path, [])

    async def _select(self, condition: str, *values: object) -> list[Version]:
        rows = await self._database.rows(f"SELECT {columns(Version)} FROM versions WHERE {condition}", *values)
        return [Version(**row) for row in rows]

    async def _one(self, condition: str, *values: object) -> Version | None:
        return next(iter(await self._select(condition, *values)), None)

    async def by_id(self, version_id: int) -> Version | None:
        return await self._one("id = ?", version_id)

    async def caused_by(self, thread: str, cause: str) -> Version | None:
        return await self._one("thread = ? AND cause = ?", thread, cause)

    async def numbered(self, thread: str, path: str, number: int) -> Version | None:
        return await self._one("thread = ? AND path = ? AND number = ?", thread, path, number)

    async def latest(self, thread: str, path: str) -> Version | None:
        return await self._one("thread = ? AND path = ? ORDER BY number DESC LIMIT 1", thread, path)

    async def require(self, thread: str, path: str, *, deleted_too: bool = False) -> Version:
        """The file's latest version, or a refusal that suggests near names."""
        version = await self.latest(thread, path)
        if version and (version.exists or deleted_too):
            return version
        if version:
            raise Refused(f"{path} was deleted in version {version.number}.")
        rows = await self._database.rows(f"SELECT path FROM versions WHERE thread = ? AND {_PRESENT}", thread)
        close = await asyncio.to_thread(paths.near, path, [row["path"] for row in rows])
        raise Refused(f"{path} was not found." + (f" Did you mean {' or '.join(close)}?" if close else ""))

    async def history(self, thread: str, path: str) -> list[Version]:
        return await self._select("thread = ? AND path = ? ORDER BY number DESC", thread, path)

    async def listing(
        self, thread: str, folder: str | None = "", offset: int = 0, limit: int = 1 << 30
    ) -> tuple[list[Version], int]:
        """A page of the files in `folder`, and their number. "" leaves out context/, and None nothing."""
        where, values = f"thread = ? AND {_PRESENT}", [thread]
        if folder:
            where += " AND (path = ? OR (path > ? AND path < ?))"
            values += [folder, folder + "/", folder + "0"]  # "0" follows "/"
        elif folder is not None:
            where += " AND NOT (path > 'context/' AND path < 'context0')"
        (row,) = await self._database.rows(f"SELECT COUNT(*) AS n FROM versions WHERE {where}", *values)
        if not limit or offset >= row["n"]:
            return [], row["n"]
        return await self._select(f"{where} ORDER BY path LIMIT ? OFFSET ?", *values, limit, offset), row["n"]

    async def paths_holding(self, thread: str, text: str, limit: int) -> list[str]:
        """Deleted files too, newest first, and those in context/ last."""
        rows = await self._database.rows(
            "SELECT path FROM versions WHERE thread = ? AND latest = 1 ORDER BY id DESC", thread
        )
        found = [row["path"] for row in rows if text.casefold() in row["path"].casefold()]
        return sorted(found, key=lambda path: path.startswith(paths.CONTEXT))[:limit]

    async def deleted(self, thread: str) -> list[Version]:
        return await self._select("thread = ? AND latest = 1 AND hash IS NULL ORDER BY path", thread)

    async def of_turn(self, thread: str, turn: int) -> list[Version]:
        return sorted(await self._select("thread = ? AND turn = ?", thread, turn), key=lambda v: v.id)

    async def last_changing_turn(self, thread: str) -> int | None:
        version = await self._one(
            "thread = ? AND turn IS NOT NULL AND path NOT LIKE ? AND path <> ? ORDER BY id DESC LIMIT 1",
            thread,
            paths.CONTEXT + "%",
            paths.SAVED_REQUEST,
        )
        return version.turn if version else None

    async def changed_since(self, thread: str, moment: float) -> list[Version]:
        return await self._select("thread = ? AND latest = 1 AND saved_at > ? ORDER BY path", thread, moment)

    async def _blob(self, thread: str, digest: str | None) -> bytes:
        rows = await self._database.rows("SELECT data FROM blobs WHERE thread = ? AND hash = ?", thread, digest)
        return bytes(rows[0]["data"]) if rows else b""

    async def data(self, version: Version) -> bytes:
        """The bytes as they were saved."""
        return await self._blob(version.thread, version.hash)

    async def reading(self, version: Version) -> bytes:
        return await self._blob(version.thread, version.reading)

    async def content(self, version: Version) -> Content:
        reading = await self.reading(version) if version.reading else None
        return Content(await self.data(version), version.form, reading)

    async def text(self, version: Version) -> str:
        if version.id in self._large:
            return self._large[version.id][0]
        if not version.exists or version.form == IMAGE:
            return ""
        if version.reading:
            return (await self.reading(version)).decode()
        return Content(await self.data(version), version.form).text

    async def lines(self, version: Version) -> list[str]:
        """The text as lines. Large files stay split, so that paging through one costs each page once."""
        if version.id in self._large:
            self._large.move_to_end(version.id)
            return self._large[version.id][1]
        text = await self.text(version)
        if len(text) <= _INLINE_BYTES:
            return lines_of(text)
        lines = await asyncio.to_thread(lines_of, text)
        self._large[version.id] = (text, lines)
        while len(self._large) > 1 and sum(len(kept) for kept, _ in self._large.values()) > _CACHED_CHARS:
            self._large.popitem(last=False)
        return lines
