"""Taking versions out of a space for good."""

from collections.abc import Sequence

from agent.db.database import Transaction, parameters
from agent.store import blobs
from agent.store.files.rows import of_paths
from agent.store.search.index import Index, lots
from agent.store.versions import Act, Version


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
