"""Queries on one space's versions that others run in their own transactions, or put into their own SQL."""

from collections.abc import Collection

from agent.db.database import Reader, columns, parameters, under
from agent.store.search.index import lots
from agent.store.versions import Act, Version
from agent.text import paths

COLUMNS = (
    columns(Version).replace("space", "thread AS space").replace("made_in", "COALESCE(made_in, thread) AS made_in")
)
IS_THERE = f"act <> '{Act.REMOVED}'"
PRESENT = "latest = 1 AND hash IS NOT NULL"
# A subquery for `blobs`. Its parameter is the space.
HASHES_IN_USE = (
    "SELECT CASE WHEN side = 0 THEN hash ELSE COALESCE(reading, hash) END FROM versions, "
    "(SELECT 0 AS side UNION ALL SELECT 1) AS sides WHERE thread = ? AND hash IS NOT NULL"
)
# A subquery for `recipes`. Its parameter is the space.
RECIPES_IN_USE = "SELECT recipe FROM versions WHERE thread = ? AND recipe IS NOT NULL"
# Likewise, of the files as they are now.
RECIPES_OF_RESULTS = f"{RECIPES_IN_USE} AND {PRESENT}"
# Likewise, of each file's last versions. Its second parameter is how many.
RECIPES_OF_LATE = (
    "SELECT its.recipe FROM (SELECT thread, path, (SELECT MAX(number) FROM versions AS its "
    "WHERE its.thread = versions.thread AND its.path = versions.path) AS newest "
    "FROM versions WHERE thread = ? AND recipe IS NOT NULL GROUP BY thread, path) AS made "
    "JOIN versions AS its ON its.thread = made.thread AND its.path = made.path "
    "WHERE its.number > made.newest - ? AND its.recipe IS NOT NULL"
)


def has_files(thread: str) -> str:
    """A condition for another table's query. `thread` is its column with a thread's key."""
    return f"EXISTS (SELECT 1 FROM versions WHERE thread = {thread})"


async def saved_since(reader: Reader, thread: str, moment: float) -> bool:
    return bool(await reader.rows("SELECT 1 FROM versions WHERE thread = ? AND saved_at >= ? LIMIT 1", thread, moment))


async def select(reader: Reader, condition: str, *values: object) -> list[Version]:
    return [Version(**row) for row in await reader.rows(f"SELECT {COLUMNS} FROM versions WHERE {condition}", *values)]


async def latest_in(reader: Reader, space: str, path: str) -> Version | None:
    return next(iter(await select(reader, "thread = ? AND path = ? ORDER BY number DESC LIMIT 1", space, path)), None)


async def of_paths(reader: Reader, thread: str, names: Collection[str], *, latest: bool = False) -> list[Version]:
    """Every version of these files, each file's oldest first."""
    found = []
    for some in lots(sorted(set(names))):
        condition = f"thread = ? AND path IN ({parameters(some)}) AND latest >= ? ORDER BY path, number"
        found += await select(reader, condition, thread, *some, int(latest))
    return found


async def caused_by(reader: Reader, thread: str, cause: str) -> Version | None:
    return next(iter(await select(reader, "thread = ? AND cause = ?", thread, cause)), None)


async def with_a_cause_under(reader: Reader, thread: str, start: str) -> list[Version]:
    return await select(reader, "thread = ? AND cause > ? AND cause < ?", thread, *under(start))


async def moved_to(reader: Reader, thread: str) -> list[str]:
    """The paths that any file has been moved to."""
    query = "SELECT DISTINCT path FROM versions WHERE thread = ? AND origin IS NOT NULL AND act = ?"
    return [row["path"] for row in await reader.rows(query, thread, Act.MOVED_HERE.value)]


async def kept_for(reader: Reader, thread: str, message_id: str) -> list[Version]:
    """The agent's copy of the request, and the pages and large results, that this message's turn has saved."""
    is_a_result = f"path LIKE ? AND act = '{Act.KEPT}' AND path NOT LIKE ?"
    values = (paths.SAVED_REQUEST, paths.CONTEXT + "%", paths.PASTED + "%")
    return await select(
        reader, f"thread = ? AND message_id = ? AND (path = ? OR ({is_a_result}))", thread, message_id, *values
    )
