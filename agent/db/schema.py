"""The fence's table, and the functions that Postgres needs. A released step is never edited: add another."""

from agent.db.migrate import Migration, Schema

# Two statements, so that the epoch is read after the wait for the lock.
_LOCKED_EPOCH = """
CREATE FUNCTION locked_epoch(of_thread TEXT, of_lane TEXT) RETURNS BIGINT LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(of_thread, 0));
    RETURN (SELECT epoch FROM epochs WHERE thread = of_thread AND lane = of_lane);
END $$
"""

_PRUNE_CHECKPOINTS = """
CREATE FUNCTION prune_checkpoints(thread TEXT, tasks_from TEXT, tasks_to TEXT) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE newest TEXT; versions JSONB;
BEGIN
    SELECT checkpoint_id, checkpoint -> 'channel_versions' INTO newest, versions FROM checkpoints
        WHERE thread_id = thread AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT 1;
    DELETE FROM checkpoints WHERE thread_id = thread AND checkpoint_id <> newest
        OR thread_id > tasks_from AND thread_id < tasks_to;
    DELETE FROM checkpoint_writes WHERE thread_id = thread AND checkpoint_id <> newest
        OR thread_id > tasks_from AND thread_id < tasks_to;
    DELETE FROM checkpoint_blobs WHERE thread_id = thread AND version IS DISTINCT FROM versions ->> channel
        OR thread_id > tasks_from AND thread_id < tasks_to;
END $$
"""

SCHEMA: Schema = {
    1: Migration(
        "CREATE TABLE epochs "
        "(thread TEXT NOT NULL, lane TEXT NOT NULL, epoch INTEGER NOT NULL, PRIMARY KEY (thread, lane))",
        on_postgres=lambda: [_LOCKED_EPOCH, _PRUNE_CHECKPOINTS],
    ),
}
