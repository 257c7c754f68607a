"""Opening whichever database a location names."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from agent.db.database import Database
from agent.db.migrate import Schema
from agent.db.schema import SCHEMA
from agent.db.sqlite import Sqlite
from agent.errors import Refused, needs_extra


async def open_database(location: Path | str, schemas: Sequence[Schema]) -> Database:
    """`location` is a SQLite file, or a Postgres URL."""
    if isinstance(location, Path):
        return await Sqlite.open(location, [SCHEMA, *schemas])
    if not all(map(find_spec, ("procrastinate", "psycopg", "psycopg_pool", "langgraph.checkpoint.postgres"))):
        raise Refused(needs_extra("Postgres", "postgres"))
    from agent.db.postgres import Postgres

    return await Postgres.open(location, [SCHEMA, *schemas])
