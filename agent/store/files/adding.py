"""Adding one version to a space, within its limits, unless the file has changed meanwhile."""

import time

from agent.db.database import Database, Reader, Row, Transaction, insert
from agent.errors import Refused
from agent.store import blobs, spaces
from agent.store.content import Prepared
from agent.store.files.rows import COLUMNS, PRESENT
from agent.store.versions import Base, Change, Version
from agent.text import paths
from agent.text.lines import size_label

FILE_BYTES = 50 << 20
THREAD_BYTES, THREAD_FILES = 1 << 30, 10_000
SHARED_BYTES, SHARED_FILES = 2 << 30, 10_000


class Conflict(Refused):
    """The file is not at the version that the change was based on. Its text begins with the path."""


class BaseIsGone(Exception):
    """The version that a new one was packed against has been purged meanwhile."""


async def within_limits(tx: Reader, space: str, path: str, added: int, *, is_new: bool) -> int:
    """Returns how many bytes the space now holds."""
    (use,) = await tx.rows("SELECT COALESCE(MAX(stored), 0) AS stored FROM versions WHERE thread = ?", space)
    stored = int(use["stored"]) + added
    if paths.is_the_bots_own(path):
        return stored  # a full thread must still be able to talk
    who, most_bytes, most_files, way = "This thread", THREAD_BYTES, THREAD_FILES, "carry on in a new thread"
    if spaces.is_shared(space):
        who = "This channel" if spaces.is_a_channels(space) else "The team"
        most_bytes, most_files, way = SHARED_BYTES, SHARED_FILES, "keep it in the thread"
    if added and stored > most_bytes:
        raise Refused(
            f"{who} holds its limit of {size_label(most_bytes)}, counting old versions, so "
            f"{path} was not saved. Make room with !purge, or {way}."
        )
    if is_new:
        (use,) = await tx.rows(f"SELECT COUNT(*) AS n FROM versions WHERE thread = ? AND {PRESENT}", space)
        if use["n"] >= most_files:
            raise Refused(f"{who} holds its limit of {most_files:,} files, so {path} was not saved. Delete some first.")
    return stored


def _require_its_base(path: str, based_on: Base, last: Row | None) -> None:
    number, exists = (last["number"], last["hash"] is not None) if last else (0, False)
    if isinstance(based_on, Version):
        is_stale, is_gone = last is None or last["id"] != based_on.id, last is None or last["id"] < based_on.id
    else:
        is_stale, is_gone = exists and based_on not in (None, number), (based_on or 0) > number
    if is_stale and exists:
        raise Conflict(f"{path} is now at version {number}.")
    if is_gone:
        raise Conflict(f"{path} has been removed for good.")
    if is_stale:
        raise Conflict(f"{path} has been deleted or moved, in version {number}.")


async def add(database: Database, tx: Transaction, change: Change, ready: Prepared | None, base: str | None) -> Version:
    space, path, content, author = change.space, change.path, change.content, change.author
    replaced = await tx.rows(
        "UPDATE versions SET latest = 0 WHERE thread = ? AND path = ? AND number = "
        "(SELECT MAX(number) FROM versions WHERE thread = ? AND path = ?) RETURNING id, number, hash, outside, unread",
        space,
        path,
        space,
        path,
    )
    number, present = (replaced[0]["number"], replaced[0]["hash"]) if replaced else (0, None)
    _require_its_base(path, change.based_on, next(iter(replaced), None))
    if base and await blobs.size(tx, space, base) is None:
        raise BaseIsGone
    added = 0
    if content and ready:
        link = ready.data.link(content.data)
        database.check_room(len(link.data))
        added += await blobs.add(tx, space, ready.data.hash, link, base)
        if ready.reading:
            added += await blobs.add(tx, space, ready.reading.hash, ready.reading.link(content.reading or b""), None)
    source = change.source
    was_from_outside = (replaced and replaced[0]["outside"]) or (source and source.is_from_outside)
    new = {
        "thread": space,
        "path": path,
        "number": number + 1,
        "latest": 1,
        "hash": ready.data.hash if ready else None,
        "size": len(content.data) if content else 0,
        "stored": await within_limits(tx, space, path, added, is_new=bool((content or source) and not present)),
        "form": content.form if content else "",
        "reading": ready.reading.hash if ready and ready.reading else None,
        "made_in": change.made_in if spaces.is_shared(space) else None,
        "person": author.person if spaces.is_shared(space) else "",
        "act": change.act.value,
        "action": change.action,
        "author": author.name,
        "message_id": author.message_id,
        "link": author.link,
        "turn": author.turn,
        "saved_at": time.time(),
        "cause": change.cause,
        "outside": int(bool(was_from_outside or change.is_from_outside)),
        "recipe": change.recipe,
        "made_as": change.made_as,
        "unread": replaced[0]["unread"] if ready and ready.data.hash == present else int(change.is_unread),
    }
    if source:
        new |= {name: getattr(source, name) for name in ("hash", "size", "form", "reading", "unread")}
        new["origin"] = source.id
    (row,) = await insert(tx, "versions", new, f"RETURNING {COLUMNS}")
    return Version(**row)
