"""The table `traces`: the numbers of threads in which something was deleted for good, until it is off the disk too."""

from agent.db.database import Database, Transaction, insert


async def note(tx: Transaction, thread_number: int) -> None:
    await insert(tx, "traces", {"number": thread_number})


async def scrub(database: Database) -> None:
    """Raises StorageError, and can then be tried again."""
    if rows := await database.rows("SELECT id, number FROM traces"):
        await database.scrub([row["number"] for row in rows])
        await database.write("DELETE FROM traces WHERE id <= ?", max(row["id"] for row in rows))
