"""Taking versions out of a space for good, and an erased thread out of the shared ones that it has made."""

from collections.abc import Sequence

from agent.db.database import Database, Reader, Transaction, parameters
from agent.store import blobs
from agent.store.files.rows import of_paths, select
from agent.store.search.index import Index, lots
from agent.store.versions import LEAVING, Act, Version


async def drop(index: Index, tx: Transaction, space: str, versions: Sequence[Version]) -> None:
    """For good. Each file is then at the newest version that it has left. See `purge` for their bytes.

    It takes a few statements for hundreds of them, since an acknowledgement may wait for it.
    """
    for some in lots([version.id for version in versions]):
        await tx.rows(
            "UPDATE versions SET hash = NULL, size = 0, form = '', reading = NULL, act = ?, message_id = '', "
            "action = 'removed for good', "
            "link = '', turn = NULL, cause = 'removed:' || CAST(id AS TEXT), origin = NULL, sent_at = NULL, "
            f"recipe = NULL, made_as = NULL WHERE id IN ({parameters(some)})",
            Act.REMOVED.value,
            *some,
        )
    newest = "SELECT MAX(number) FROM versions AS its WHERE its.thread = versions.thread AND its.path = versions.path"
    for names in lots(sorted({version.path for version in versions})):
        theirs = f"thread = ? AND path IN ({parameters(names)})"
        await tx.rows(
            f"DELETE FROM versions WHERE {theirs} AND path IN (SELECT path FROM versions WHERE {theirs} "
            "GROUP BY path HAVING COUNT(hash) = 0)",
            space,
            *names,
            space,
            *names,
        )
        await tx.rows(
            f"DELETE FROM versions WHERE {theirs} AND act = ? AND number > ({newest} AND its.act <> ?)",
            space,
            *names,
            Act.REMOVED.value,
            Act.REMOVED.value,
        )
        await tx.rows(f"UPDATE versions SET latest = 1 WHERE {theirs} AND number = ({newest})", space, *names)
    changed = {version.path for version in versions if version.latest}
    now = {version.path: version.id for version in await of_paths(tx, space, changed, latest=True)}
    await index.put_off(tx, space, {path: now.get(path, 0) for path in changed})


async def recount(tx: Transaction, space: str) -> None:
    """After blobs have gone, so that the room which they took is free again."""
    stored = await blobs.total(tx, space)
    newest = "SELECT MAX(id) FROM versions WHERE thread = ?"
    update = f"UPDATE versions SET stored = ? WHERE thread = ? AND (stored > ? OR id = ({newest}))"
    await tx.rows(update, stored, space, stored, space)


async def drop_all(index: Index, tx: Transaction, space: str) -> None:
    """As `drop`, for all of a space's files."""
    gone = await tx.rows("DELETE FROM versions WHERE thread = ? RETURNING path", space)
    await index.put_off(tx, space, dict.fromkeys((row["path"] for row in gone), 0))


async def shared_copies(reader: Reader, thread: str, versions: Sequence[Version]) -> list[str]:
    """The paths of the shared files that the thread has copied or moved from these. Dropping these leaves them."""
    found = list[Version]()
    for some in lots([version.id for version in versions]):
        found += await select(reader, f"made_in = ? AND origin IN ({parameters(some)})", thread, *some)
    return sorted({version.path for version in found})


async def detach(database: Database, tx: Transaction, thread: str) -> None:
    """The shared versions that it made stay, with nothing that leads back to it or names one of its files.

    A cause can hold a message's id. The halves of a move keep causes that match, and a turn's number becomes 0, which
    still says that the agent made the change.
    """
    for row in await tx.rows("SELECT DISTINCT thread FROM versions WHERE made_in = ? ORDER BY thread", thread):
        await database.lock(tx, row["thread"])
    beside = "FROM versions AS other WHERE other.thread = versions.thread"
    arrival = f"{beside} AND other.cause = substr(versions.cause, 1, length(versions.cause) - {len(LEAVING)})"
    await tx.rows(
        f"UPDATE versions SET action = CASE WHEN EXISTS (SELECT 1 {arrival}) THEN action ELSE 'moved to a thread' END, "
        f"cause = 'erased:' || CAST(COALESCE((SELECT other.id {arrival}), id) AS TEXT) || '{LEAVING}' "
        "WHERE made_in = ? AND act = ?",
        thread,
        Act.MOVED_AWAY.value,
    )
    await tx.rows(
        "UPDATE versions SET action = CASE WHEN act = ? THEN 'moved' ELSE 'copied' END || ' from a thread', "
        "origin = NULL WHERE made_in = ? AND origin IS NOT NULL AND NOT EXISTS "
        "(SELECT 1 FROM versions AS other WHERE other.id = versions.origin AND other.made_in IS NOT NULL)",
        Act.MOVED_HERE.value,
        thread,
    )
    await tx.rows(
        "UPDATE versions SET made_in = '', link = '', message_id = '', turn = turn * 0, "
        "cause = CASE WHEN act = ? THEN cause ELSE 'erased:' || CAST(id AS TEXT) END WHERE made_in = ?",
        Act.MOVED_AWAY.value,
        thread,
    )
