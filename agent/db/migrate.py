"""The schema, as forward-only steps. A released step is never edited: add another.

A step is written for SQLite. Each database turns it into its own statements, and adds its own parts.
"""

from collections.abc import Callable, Iterable

from agent.db.database import Database
from agent.errors import StorageError

MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE threads (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        platform TEXT NOT NULL,
        channel TEXT NOT NULL,
        parent TEXT NOT NULL DEFAULT '',
        title TEXT NOT NULL DEFAULT '',
        starter TEXT NOT NULL,
        joined_at REAL NOT NULL,
        active_at REAL NOT NULL,
        crowded INTEGER NOT NULL DEFAULT 0,
        follow INTEGER,
        behind_since REAL,
        gaps INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX threads_by_channel ON threads (channel, active_at);

    CREATE TABLE epochs (thread TEXT NOT NULL, lane TEXT NOT NULL, epoch INTEGER NOT NULL, PRIMARY KEY (thread, lane));
    CREATE TABLE erased (
        thread TEXT PRIMARY KEY,
        heard REAL NOT NULL,
        erased_at REAL NOT NULL,
        scrubbed INTEGER NOT NULL
    );
    CREATE TABLE overtaken (thread TEXT PRIMARY KEY, sent_at REAL NOT NULL);
    CREATE TABLE refusals (person TEXT PRIMARY KEY, sent_at REAL NOT NULL);

    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        thread TEXT NOT NULL,
        message_id TEXT NOT NULL,
        speaker_id TEXT NOT NULL,
        sent_at REAL NOT NULL,
        edited_at REAL NOT NULL,
        mentioned INTEGER NOT NULL,
        lane TEXT NOT NULL,
        addressed INTEGER NOT NULL,
        marked INTEGER NOT NULL DEFAULT 0,
        turn INTEGER,
        payload TEXT,
        UNIQUE (thread, message_id)
    );
    CREATE INDEX inbox_unrecorded ON inbox (thread, lane) WHERE payload IS NOT NULL;
    CREATE INDEX inbox_marked ON inbox (thread) WHERE marked = 1;
    CREATE INDEX inbox_by_speaker ON inbox (thread, speaker_id, sent_at);

    CREATE TABLE turns (
        id INTEGER PRIMARY KEY,
        thread TEXT NOT NULL,
        lane TEXT NOT NULL,
        message TEXT NOT NULL,
        begun INTEGER NOT NULL DEFAULT 0,
        running INTEGER NOT NULL DEFAULT 0,
        crashes INTEGER NOT NULL DEFAULT 0,
        verdict TEXT,
        answer TEXT,
        memo TEXT NOT NULL DEFAULT '{}',
        UNIQUE (thread, lane)
    );

    CREATE TABLE approvals (
        thread TEXT PRIMARY KEY,
        turn INTEGER NOT NULL,
        message TEXT NOT NULL,
        calls TEXT NOT NULL,
        decision TEXT
    );

    CREATE TABLE follow_ups (
        thread TEXT NOT NULL,
        number INTEGER NOT NULL,
        due_at REAL NOT NULL,
        note TEXT NOT NULL,
        message TEXT NOT NULL,
        cause TEXT NOT NULL,
        done INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (thread, number)
    );
    CREATE INDEX follow_ups_waiting ON follow_ups (due_at) WHERE done = 0;

    CREATE TABLE usage (
        thread TEXT NOT NULL,
        turn INTEGER NOT NULL,
        person TEXT NOT NULL,
        day INTEGER NOT NULL,
        calls INTEGER NOT NULL,
        sent INTEGER NOT NULL,
        cached INTEGER NOT NULL,
        received INTEGER NOT NULL,
        PRIMARY KEY (thread, turn, person, day)
    );
    CREATE INDEX usage_by_person ON usage (person, day);

    CREATE TABLE messages (
        thread TEXT NOT NULL,
        number INTEGER NOT NULL,
        message_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        speaker_id TEXT NOT NULL,
        speaker TEXT NOT NULL,
        zone TEXT NOT NULL,
        sent_at REAL NOT NULL,
        link TEXT NOT NULL,
        text TEXT NOT NULL,
        attached TEXT NOT NULL,
        amends INTEGER,
        turn INTEGER,
        PRIMARY KEY (thread, number),
        UNIQUE (thread, message_id)
    );

    CREATE TABLE blobs (
        thread TEXT NOT NULL,
        hash TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (thread, hash)
    );

    CREATE TABLE versions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        thread TEXT NOT NULL,
        path TEXT NOT NULL,
        number INTEGER NOT NULL,
        latest INTEGER NOT NULL,
        hash TEXT,
        size INTEGER NOT NULL,
        stored INTEGER NOT NULL,
        form TEXT NOT NULL,
        reading TEXT,
        action TEXT NOT NULL,
        author TEXT NOT NULL,
        message_id TEXT NOT NULL,
        link TEXT NOT NULL,
        turn INTEGER,
        saved_at REAL NOT NULL,
        cause TEXT NOT NULL,
        UNIQUE (thread, path, number),
        UNIQUE (thread, cause)
    );
    CREATE INDEX versions_present ON versions (thread, path) WHERE latest = 1 AND hash IS NOT NULL;
    CREATE INDEX versions_by_turn ON versions (thread, turn);
    CREATE INDEX versions_by_stored ON versions (thread, stored);

    CREATE TABLE passages (
        id INTEGER PRIMARY KEY,
        thread TEXT NOT NULL,
        source TEXT NOT NULL,
        position INTEGER NOT NULL,
        length INTEGER NOT NULL
    );
    CREATE INDEX passages_by_source ON passages (thread, source)
    """,
)


async def migrate(database: Database, statements: Callable[[int, list[str]], Iterable[str]]) -> None:
    """Bring the schema up to date, wholly or not at all, while any other process that starts waits."""
    async with database.transaction() as tx:
        await tx.rows("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
        (row,) = await tx.rows("SELECT COALESCE(MAX(version), 0) AS version FROM migrations")
        if row["version"] > len(MIGRATIONS):
            raise StorageError(
                f"The database has format {row['version']}, and this Threadpad reads up to "
                f"{len(MIGRATIONS)}. It was left untouched. Upgrade Threadpad."
            )
        for version, script in enumerate(MIGRATIONS[row["version"] :], start=row["version"] + 1):
            for statement in statements(version, script.split(";")):
                await tx.rows(statement)
            await tx.rows("INSERT INTO migrations (version) VALUES (?)", version)
