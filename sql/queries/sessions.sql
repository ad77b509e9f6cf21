-- name: deliver
-- Record deliveries, and return those that no other request or server made first.
INSERT INTO note_deliveries (note_id, session, caller, via, at)
SELECT note_id, :session, :caller, :via, :now FROM unnest(CAST(:ids AS bigint[])) AS note_id ORDER BY note_id
ON CONFLICT DO NOTHING
RETURNING note_id

-- name: brief
-- Returns a row only to the first who asks.
INSERT INTO briefed_sessions (session, at) VALUES (:session, :now) ON CONFLICT DO NOTHING RETURNING true

-- name: continue_idle
-- When the caller's running session began. A long pause starts another.
INSERT INTO idle_sessions AS s (caller_key, started_at, last_seen_at) VALUES (:caller_key, :now, :now)
ON CONFLICT (caller_key) DO UPDATE
SET started_at = CASE WHEN s.last_seen_at < :now - :idle THEN :now ELSE s.started_at END, last_seen_at = :now
RETURNING started_at
