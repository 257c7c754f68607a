"""The bot's tables, as forward-only steps. A released step is never edited: add another."""

from agent.db.migrate import Migration, Schema
from bot.store import format5, jobs

_FORMAT_1 = """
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
CREATE INDEX follow_ups_waiting ON follow_ups (due_at) WHERE done = 0
"""

# While an erased thread still has rows, `clearing` holds the number that it had.
_FORMAT_3 = """
ALTER TABLE erased ADD COLUMN clearing INTEGER;
INSERT INTO traces (number) SELECT 0 FROM erased WHERE scrubbed = 0;
CREATE TABLE unread_channels (
    platform TEXT NOT NULL,
    channel TEXT NOT NULL,
    behind_since REAL NOT NULL,
    active_at REAL NOT NULL,
    gap INTEGER NOT NULL,
    PRIMARY KEY (platform, channel)
)
"""

_FORMAT_4 = """
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL, at REAL NOT NULL);
ALTER TABLE follow_ups ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE follow_ups ADD COLUMN channel TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN rule TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN starts TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN source TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN source_id TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE follow_ups ADD COLUMN ran_at REAL;
ALTER TABLE follow_ups ADD COLUMN outcome TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN posts TEXT NOT NULL DEFAULT '[]';
ALTER TABLE turns ADD COLUMN crashed_alone INTEGER NOT NULL DEFAULT 0;
ALTER TABLE approvals ADD COLUMN to_notify TEXT NOT NULL DEFAULT '{}'
"""

# A time of 1e15 stood for "never": a watch, a paused routine, or one in its last run.
_FORMAT_5 = """
ALTER TABLE follow_ups ADD COLUMN kind TEXT NOT NULL DEFAULT 'follow-up';
ALTER TABLE follow_ups ADD COLUMN state TEXT NOT NULL DEFAULT 'active';
ALTER TABLE follow_ups ADD COLUMN passed_over_at REAL;
ALTER TABLE follow_ups ADD COLUMN in_channel INTEGER NOT NULL DEFAULT 0;
ALTER TABLE follow_ups ADD COLUMN unposted TEXT NOT NULL DEFAULT '';
ALTER TABLE follow_ups ADD COLUMN unposted_in TEXT NOT NULL DEFAULT '';
UPDATE follow_ups SET
    kind = CASE WHEN source <> '' THEN 'watch' WHEN rule <> '' THEN 'routine' ELSE 'follow-up' END,
    state = CASE
        WHEN done = 1 THEN 'ended'
        WHEN failures >= 3 THEN 'paused'
        WHEN due_at >= 1e15 AND source = '' THEN 'last run'
        ELSE 'active'
    END,
    due_at = CASE WHEN due_at >= 1e15 THEN 0 ELSE due_at END;
DROP INDEX follow_ups_waiting;
ALTER TABLE follow_ups DROP COLUMN done;
CREATE INDEX follow_ups_due ON follow_ups (due_at) WHERE state = 'active' AND kind <> 'watch';
CREATE INDEX follow_ups_standing ON follow_ups (channel) WHERE state <> 'ended';
ALTER TABLE inbox ADD COLUMN run_thread TEXT;
ALTER TABLE inbox ADD COLUMN run_number INTEGER;
CREATE INDEX inbox_runs ON inbox (run_thread, run_number) WHERE run_thread IS NOT NULL;
CREATE TABLE spaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    channel TEXT NOT NULL,
    parent TEXT NOT NULL
);
CREATE TABLE questions (
    thread TEXT NOT NULL,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    calls TEXT NOT NULL,
    decision TEXT,
    to_notify TEXT NOT NULL,
    person TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL DEFAULT '',
    choices TEXT NOT NULL DEFAULT '[]',
    post TEXT,
    answer TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (thread, kind, person, turn)
);
INSERT INTO questions (thread, turn, kind, message, calls, decision, to_notify)
    SELECT thread, turn, 'approval', message, calls, decision, to_notify FROM approvals;
DROP TABLE approvals;
CREATE TABLE loose_ends (id INTEGER PRIMARY KEY AUTOINCREMENT, thread TEXT NOT NULL, message_id TEXT NOT NULL)
"""

SCHEMA: Schema = {
    1: Migration(_FORMAT_1, on_postgres=jobs.schema),
    # A title is read from the record.
    2: Migration("ALTER TABLE threads DROP COLUMN title"),
    3: Migration(_FORMAT_3),
    4: Migration(_FORMAT_4),
    5: Migration(_FORMAT_5, then=format5.convert, by_key=["erased", "overtaken", "refusals", "unread_channels"]),
}

DISPOSABLE = (
    "facts",
    "refusals",
    "overtaken",
    "unread_channels",
)  # what a mere start, or `doctor`, leaves in a database
