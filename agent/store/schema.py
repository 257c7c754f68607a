"""The agent's tables, as forward-only steps. A released step is never edited: add another."""

from agent.db.migrate import Migration, Schema
from agent.db.sqlite_words import split_the_index
from agent.store import format5

_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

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
"""

_SQLITE_TERMS = (
    "CREATE VIRTUAL TABLE passage_terms USING fts5 (terms, tokenize = 'porter ascii', detail = none, columnsize = 0)"
)

# A stem begins with its thread's id, so a common word costs only what it does in that thread.
_POSTGRES_TERMS = """
CREATE FUNCTION stems_of(passage BIGINT, terms TEXT) RETURNS TEXT[] LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    RETURN ARRAY(
        SELECT (passage >> 32) || ':' || COALESCE((ts_lexize('pg_catalog.english_stem', term))[1], term)
        FROM unnest(string_to_array(terms, ' ')) AS term
    );
END $$;
CREATE TABLE passage_terms (
    rowid BIGINT PRIMARY KEY,
    terms TEXT NOT NULL,
    stems TEXT[] COLLATE "C" GENERATED ALWAYS AS (stems_of(rowid, terms)) STORED
);
CREATE INDEX passage_terms_by_stem ON passage_terms USING gin (stems) WITH (gin_pending_list_limit = 256)
"""

# Format 1 guessed a model's context size from a single error. The index finds a thread's title.
_FORMAT_2 = """
DELETE FROM facts WHERE name LIKE 'window:%';
CREATE INDEX messages_asked ON messages (thread, number) WHERE kind = 'request'
"""

# A blob that has no size is stored as it is.
_FORMAT_3 = """
ALTER TABLE blobs ADD COLUMN size INTEGER;
ALTER TABLE blobs ADD COLUMN base TEXT;
CREATE INDEX blobs_by_base ON blobs (thread, base, hash) WHERE base IS NOT NULL;
CREATE TABLE unindexed (
    thread TEXT NOT NULL,
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    added INTEGER,
    PRIMARY KEY (thread, path)
);
CREATE TABLE traces (id INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER NOT NULL)
"""

_FORMAT_4 = """
ALTER TABLE versions ADD COLUMN origin INTEGER;
ALTER TABLE versions ADD COLUMN outside INTEGER NOT NULL DEFAULT 0;
ALTER TABLE versions ADD COLUMN sent_at REAL;
ALTER TABLE versions ADD COLUMN recipe TEXT;
ALTER TABLE versions ADD COLUMN made_as TEXT;
CREATE TABLE recipes (
    thread TEXT NOT NULL,
    cause TEXT NOT NULL,
    family TEXT NOT NULL,
    inputs TEXT NOT NULL,
    job TEXT NOT NULL,
    printed TEXT NOT NULL,
    PRIMARY KEY (thread, cause)
);
CREATE TABLE vectors (passage INTEGER PRIMARY KEY, model INTEGER NOT NULL, data BLOB);
CREATE TABLE sketches (passage INTEGER PRIMARY KEY, model INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    thread TEXT NOT NULL,
    turn INTEGER NOT NULL,
    cause TEXT NOT NULL,
    text TEXT NOT NULL,
    author TEXT NOT NULL,
    message_id TEXT NOT NULL,
    link TEXT NOT NULL,
    taught_at REAL NOT NULL,
    replaces INTEGER,
    removed_by TEXT
);
CREATE INDEX notes_by_channel ON notes (channel);
CREATE INDEX notes_by_thread ON notes (thread)
"""

# For a search over many threads, which would else look each word up once for each of them.
_POSTGRES_ANYWHERE = (
    "CREATE INDEX passage_terms_anywhere ON passage_terms USING gin (stems_of(0, terms)) "
    "WITH (gin_pending_list_limit = 256)"
)

# The bot's step fills the new `usage` from the old one, since it knows the channels and the routines.
_FORMAT_5 = """
DROP INDEX usage_by_person;
ALTER TABLE usage RENAME TO usage_by_turn;
CREATE TABLE usage (
    thread TEXT NOT NULL,
    day INTEGER NOT NULL,
    person TEXT NOT NULL,
    routine_in INTEGER NOT NULL,
    routine INTEGER NOT NULL,
    model TEXT NOT NULL,
    person_name TEXT NOT NULL,
    channel TEXT NOT NULL,
    channel_name TEXT NOT NULL,
    channel_tells_thread INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    turn_calls INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    turns_begun INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    sent INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    received INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    PRIMARY KEY (thread, day, person, routine_in, routine, model)
);
CREATE INDEX usage_by_person ON usage (person, day);
CREATE TABLE addresses (
    thread TEXT NOT NULL,
    digest TEXT NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (thread, digest, message_id)
);
CREATE TABLE logins (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    server TEXT NOT NULL,
    person TEXT NOT NULL,
    serial TEXT NOT NULL,
    home TEXT NOT NULL,
    sealed BLOB NOT NULL,
    expires_at REAL
);
CREATE TABLE trail (
    thread_number INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    at INTEGER NOT NULL,
    took INTEGER NOT NULL,
    ending INTEGER NOT NULL,
    mark INTEGER,
    sent INTEGER,
    cached INTEGER,
    received INTEGER,
    read TEXT,
    wrote TEXT,
    pointers TEXT,
    words TEXT,
    PRIMARY KEY (thread_number, turn, number)
);
ALTER TABLE messages ADD COLUMN title TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN purges TEXT;
ALTER TABLE recipes ADD COLUMN is_unrepeatable INTEGER NOT NULL DEFAULT 0;
ALTER TABLE recipes ADD COLUMN remarks TEXT NOT NULL DEFAULT '{}';
ALTER TABLE recipes ADD COLUMN kept_in TEXT;
ALTER TABLE recipes ADD COLUMN shared TEXT;
CREATE INDEX recipes_kept ON recipes (kept_in) WHERE kept_in IS NOT NULL;
CREATE INDEX recipes_shared ON recipes (shared, thread) WHERE shared IS NOT NULL;
ALTER TABLE versions ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
CREATE INDEX versions_unread ON versions (thread, id) WHERE unread = 1;
CREATE INDEX versions_sent ON versions (thread, path, sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX versions_made ON versions (thread, path, id) WHERE recipe IS NOT NULL;
CREATE INDEX versions_results ON versions (thread, path) WHERE latest = 1 AND hash IS NOT NULL AND recipe IS NOT NULL;
ALTER TABLE versions ADD COLUMN made_in TEXT;
ALTER TABLE versions ADD COLUMN person TEXT NOT NULL DEFAULT '';
CREATE INDEX versions_shared ON versions (made_in, id) WHERE made_in IS NOT NULL;
ALTER TABLE versions ADD COLUMN act TEXT NOT NULL DEFAULT '';
CREATE INDEX versions_copied ON versions (thread, id) WHERE act = 'copied';
UPDATE versions SET act = CASE
    WHEN action = 'saved' THEN 'kept'
    WHEN action = 'unpacked' THEN 'unpacked'
    WHEN action = 'removed for good' THEN 'removed'
    WHEN action LIKE 'moved from %' THEN 'moved_here'
    WHEN action LIKE 'moved to %' THEN 'moved_away'
    ELSE 'copied'
END WHERE action IN ('saved', 'unpacked', 'removed for good') OR action LIKE 'moved %'
    OR (action LIKE 'copied from %' AND origin IS NOT NULL)
"""

# As text search vectors, the stems can be looked up by how they begin.
_POSTGRES_BEGINNINGS = """
DROP INDEX passage_terms_by_stem, passage_terms_anywhere;
CREATE INDEX passage_terms_by_stem ON passage_terms USING gin (array_to_tsvector(stems))
    WITH (gin_pending_list_limit = 256);
CREATE INDEX passage_terms_anywhere ON passage_terms USING gin (array_to_tsvector(stems_of(0, terms)))
    WITH (gin_pending_list_limit = 256)
"""

SCHEMA: Schema = {
    1: Migration(_FORMAT_1, on_sqlite=lambda: [_SQLITE_TERMS], on_postgres=lambda: [_POSTGRES_TERMS]),
    2: Migration(_FORMAT_2),
    3: Migration(_FORMAT_3, then_on_sqlite=split_the_index),
    4: Migration(_FORMAT_4, on_postgres=lambda: [_POSTGRES_ANYWHERE]),
    5: Migration(
        _FORMAT_5,
        on_postgres=lambda: [format5.RESPELL_ON_POSTGRES, _POSTGRES_BEGINNINGS],
        then_on_sqlite=format5.respell_on_sqlite,
        then=format5.convert,
        by_key=["epochs", "facts", "unindexed", "addresses", "logins", "trail"],
    ),
}
