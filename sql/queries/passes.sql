-- name: begin
-- Record a new pass. Its caller holds the lock, so any other pass that says it is running was killed.
WITH killed AS (UPDATE refresh_passes SET outcome = 'interrupted' WHERE outcome = 'running')
INSERT INTO refresh_passes (at_launch, started_at, last_event, outcome)
SELECT :at_launch, :now, coalesce(max(id), 0), 'running' FROM query_events
RETURNING id

-- name: finish
-- Record how a pass ended.
UPDATE refresh_passes SET finished_at = :now, outcome = :outcome, problems = :problems, warnings = :warnings
WHERE id = :id
RETURNING at_launch, started_at, finished_at, outcome, problems, warnings

-- name: last
-- The latest pass.
SELECT at_launch, started_at, finished_at, outcome, problems, warnings FROM refresh_passes ORDER BY id DESC LIMIT 1

-- name: is_due
-- True unless a pass that tried every step started after :since, and no query was logged after it started.
SELECT NOT EXISTS (
    SELECT FROM (SELECT * FROM refresh_passes ORDER BY id DESC LIMIT 1) AS latest
    WHERE outcome IN ('succeeded', 'failed') AND started_at > :since
      AND last_event >= (SELECT coalesce(max(id), 0) FROM query_events)
)

-- name: is_locked
-- Whether anyone holds the named lock. Trying to take it would make a pass that starts just then give way.
SELECT EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (classid::bigint << 32 | objid::bigint) = hashtextextended(:name, 0)
)
