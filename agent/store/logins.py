"""The table `logins`: tokens for MCP servers, and logins that have been begun. Every value is encrypted already.

A row counts only in the database that it was written in. A copy may hold a login that has since been disconnected.
Of such a login an empty row is left for a while, so that its person can be told why they must log in again.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from agent.db.database import Database, insert
from agent.store import traces

TOKENS = "tokens"
REPLACED = "replaced"  # tokens that are no longer used, and have yet to be revoked
_LOCK = "logins:"
_EXPLAINED_SECONDS = 30 * 86_400
_STANDS = "home = ? AND (expires_at IS NULL OR expires_at > ?)"


@dataclass(frozen=True)
class Slot:
    name: str
    kind: str
    server: str = ""
    person: str = ""  # empty for the team's login


@dataclass(frozen=True)
class Stored:
    sealed: bytes
    serial: str  # it lasts while tokens are refreshed, and changes with each login


class LoginRows:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._identity = ""

    async def _home(self) -> str:
        self._identity = self._identity or await self._database.identity()
        return self._identity

    async def get(self, name: str) -> Stored | None:
        query = f"SELECT sealed, serial FROM logins WHERE name = ? AND {_STANDS}"
        rows = await self._database.rows(query, name, await self._home(), time.time())
        return Stored(**rows[0]) if rows else None

    async def replace(
        self, slot: Slot, sealed: bytes | None, seconds: float | None, only_if: Callable[[bytes | None], bool]
    ) -> bool:
        """In one step, if the old value passes. None deletes."""
        home, now = await self._home(), time.time()
        async with self._database.transaction(_LOCK + slot.name, small=True) as tx:
            old = await tx.rows(f"SELECT sealed, serial FROM logins WHERE name = ? AND {_STANDS}", slot.name, home, now)
            if not only_if(old[0]["sealed"] if old else None):
                return False
            await tx.rows("DELETE FROM logins WHERE name = ?", slot.name)
            if sealed is not None:
                serial = old[0]["serial"] if old else secrets.token_hex(8)
                row = {"sealed": sealed, "serial": serial, "home": home, "expires_at": seconds and now + seconds}
                await insert(tx, "logins", asdict(slot) | row)
        return True

    async def new_serial(self, name: str) -> None:
        async with self._database.transaction(_LOCK + name, small=True) as tx:
            await tx.rows("UPDATE logins SET serial = ? WHERE name = ?", secrets.token_hex(8), name)

    async def are_from_a_copy(self, server: str, person: str) -> list[bool]:
        """For each of their logins under that server's name, whatever its url was."""
        query = "SELECT home FROM logins WHERE kind = ? AND server = ? AND person = ?"
        return [row["home"] != await self._home() for row in await self._database.rows(query, TOKENS, server, person)]

    async def people(self) -> list[str]:
        rows = await self._database.rows("SELECT DISTINCT person FROM logins WHERE person <> '' ORDER BY person")
        return [row["person"] for row in rows]

    async def slots_of(self, person: str) -> list[Slot]:
        rows = await self._database.rows("SELECT name, kind, server, person FROM logins WHERE person = ?", person)
        return [Slot(**row) for row in rows]

    async def drop(self, slots: list[Slot]) -> None:
        """For good: the next scrub takes them off the disk."""
        for slot in slots:
            async with self._database.transaction(_LOCK + slot.name, small=True) as tx:
                await tx.rows("DELETE FROM logins WHERE name = ?", slot.name)
                await traces.note(tx, 0)


async def _void_all_but(database: Database, home: str) -> None:
    await database.write("DELETE FROM logins WHERE home <> ? AND kind <> ?", home, TOKENS)
    emptied = "UPDATE logins SET sealed = ?, home = '', expires_at = NULL WHERE home NOT IN (?, '')"
    await database.write(emptied, b"", home)


async def drop_stale(database: Database) -> None:
    """Logins that were begun and abandoned, and all that came with a copy."""
    if await database.rows("SELECT 1 FROM logins LIMIT 1"):
        await _void_all_but(database, await database.identity())
        now = time.time()  # a backup may lie for long before it is served
        dated = "UPDATE logins SET expires_at = ? WHERE home = '' AND expires_at IS NULL"
        await database.write(dated, now + _EXPLAINED_SECONDS)
        await database.write("DELETE FROM logins WHERE expires_at <= ?", now)


async def void_all(database: Database) -> None:
    await _void_all_but(database, "")


async def carry_over(old: Database, new: Database) -> None:
    """After its rows have been moved."""
    await new.write("UPDATE logins SET home = ? WHERE home = ?", await new.identity(), await old.identity())
