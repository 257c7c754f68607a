"""Tables that SQLite stores by their primary key. An ordinary one keeps that key a second time, in an index."""

from agent.db.database import Reader, Transaction


async def store_by_key(tx: Transaction, table: str) -> None:
    """Makes it anew WITHOUT ROWID, with its rows and indexes. That suits small rows whose key is never NULL."""
    query = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type <> 'table'"
    made, *indexes = [row["sql"] for row in await tx.rows(query, table)]
    named = ", ".join(await columns_of(tx, table))
    await tx.rows(f"ALTER TABLE {table} RENAME TO by_rowid")
    await tx.rows(f"{made} WITHOUT ROWID")
    await tx.rows(f"INSERT INTO {table} ({named}) SELECT {named} FROM by_rowid")
    for statement in ("DROP TABLE by_rowid", *indexes):
        await tx.rows(statement)


async def columns_of(reader: Reader, table: str) -> list[str]:
    return [row["name"] for row in await reader.rows("SELECT name FROM pragma_table_info(?)", table)]


async def row_key(reader: Reader, table: str) -> list[str]:
    """The columns that tell its rows apart, in the order in which they are stored."""
    if not await reader.rows("SELECT 1 FROM sqlite_master WHERE name = ? AND sql LIKE '%WITHOUT ROWID'", table):
        return ["rowid"]
    rows = await reader.rows("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", table)
    return [row["name"] for row in rows]
