"""The table `blobs`: each of a thread's contents once, by its hash. `base` names what it is packed against."""

from agent.db.database import Reader, Row, Transaction, insert, parameters
from agent.store.packing import Chain, Link

STEP_BYTES = 4 << 20  # that one transaction deletes, since SQLite overwrites each of them
_STEP_ROWS = 200


async def chain(reader: Reader, thread: str, digest: str | None) -> Chain:
    rows = await reader.rows(
        "WITH RECURSIVE links (hash, base, depth) AS (SELECT hash, base, 0 FROM blobs WHERE thread = ? AND hash = ? "
        "UNION ALL SELECT b.hash, b.base, depth + 1 FROM links CROSS JOIN blobs AS b "
        "WHERE b.thread = ? AND b.hash = links.base) "
        "SELECT depth, data, size FROM links CROSS JOIN blobs WHERE blobs.thread = ? AND blobs.hash = links.hash",
        thread,
        digest,
        thread,
        thread,
    )
    return [Link(bytes(row["data"]), row["size"]) for row in sorted(rows, key=lambda row: -row["depth"])]


async def size(reader: Reader, thread: str, digest: str) -> int | None:
    """Unpacked. None if there is no such blob."""
    query = "SELECT COALESCE(size, length(data)) AS size FROM blobs WHERE thread = ? AND hash = ?"
    return next((row["size"] for row in await reader.rows(query, thread, digest)), None)


async def add(tx: Transaction, thread: str, digest: str, link: Link, base: str | None) -> int:
    """Returns how many bytes that has added."""
    row = {"thread": thread, "hash": digest, "data": link.data, "size": link.size, "base": base}
    return len(link.data) if await insert(tx, "blobs", row, "ON CONFLICT DO NOTHING RETURNING hash") else 0


async def stand_alone(tx: Transaction, thread: str, digest: str, link: Link) -> None:
    update = "UPDATE blobs SET data = ?, size = ?, base = NULL WHERE thread = ? AND hash = ?"
    await tx.rows(update, link.data, link.size, thread, digest)


async def total(reader: Reader, thread: str) -> int:
    (row,) = await reader.rows("SELECT COALESCE(SUM(length(data)), 0) AS n FROM blobs WHERE thread = ?", thread)
    return int(row["n"])


async def on_an_unused_base(reader: Reader, thread: str, used: str) -> str | None:
    """A blob that is still needed, and whose base is not. `used` selects the hashes in use, by a thread."""
    query = (
        f"SELECT hash FROM blobs WHERE thread = ? AND base IS NOT NULL AND base NOT IN ({used}) AND hash IN ({used})"
    )
    return next((row["hash"] for row in await reader.rows(f"{query} LIMIT 1", thread, thread, thread)), None)


async def drop_unused(tx: Transaction, thread: str, used: str) -> bool:
    """One step's worth, and none that another is packed against. Returns whether there were any."""
    bases = "SELECT base FROM blobs WHERE thread = ? AND base IS NOT NULL"
    return await _drop(tx, thread, f"AND hash NOT IN ({used}) AND hash NOT IN ({bases})", thread, thread)


async def drop_some(tx: Transaction, thread: str) -> bool:
    """One step of an erasure. Returns whether there were any."""
    return await _drop(tx, thread, "")


async def _drop(tx: Transaction, thread: str, condition: str, *values: object) -> bool:
    query = f"SELECT hash, length(data) AS bytes FROM blobs WHERE thread = ? {condition} LIMIT {_STEP_ROWS}"
    if going := _a_steps_worth(await tx.rows(query, thread, *values)):
        await tx.rows(f"DELETE FROM blobs WHERE thread = ? AND hash IN ({parameters(going)})", thread, *going)
    return bool(going)


def _a_steps_worth(rows: list[Row]) -> list[str]:
    digests: list[str] = []
    room = STEP_BYTES
    for row in rows:
        if (room := room - row["bytes"]) < 0 and digests:
            break
        digests.append(row["hash"])
    return digests
