-- name: range
-- The ids of a log that can be tallied now.
SELECT tallied(:log) AS after, settled_id(CAST(:log AS regclass)) AS upto

-- name: query_events
-- Add a range of queries to their tallies.
INSERT INTO query_tallies AS t SELECT * FROM queries_between(:after, :upto)
ON CONFLICT (table_id, day, persona) DO UPDATE
SET queries = t.queries + excluded.queries, by_agents = t.by_agents + excluded.by_agents,
    failures = t.failures + excluded.failures, repeated = t.repeated + excluded.repeated

-- name: note_deliveries
-- Add a range of deliveries to theirs.
INSERT INTO delivery_tallies AS t SELECT * FROM deliveries_between(:after, :upto)
ON CONFLICT (note_id, day) DO UPDATE
SET deliveries = t.deliveries + excluded.deliveries, last_at = greatest(t.last_at, excluded.last_at)

-- name: mark
-- How far a log is tallied.
INSERT INTO tally_marks (log, upto) VALUES (:log, :upto) ON CONFLICT (log) DO UPDATE SET upto = excluded.upto
