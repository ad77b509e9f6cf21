-- name: prepare
-- Room to add up a large log without spilling to disk.
SELECT set_config('work_mem', '64MB', true), set_config('jit', 'off', true)

-- name: deliveries
-- Deliveries in each week and of each note. `weeks` holds the weeks' starts, and `week` counts from 1.
SELECT week, note_id, CAST(sum(deliveries) AS bigint) AS deliveries
FROM (
    SELECT width_bucket(at, CAST(:weeks AS timestamptz[])) AS week, note_id, count(*) AS deliveries
    FROM note_deliveries WHERE at >= :since AND at <= :now GROUP BY 1, 2
) AS counted
GROUP BY GROUPING SETS ((week), (note_id))

-- name: verdicts
-- Each person's last verdict on a note, if they gave it in the period.
SELECT width_bucket(at, CAST(:weeks AS timestamptz[])) AS week, note_id, verdict
FROM (SELECT DISTINCT ON (note_id, caller) note_id, verdict, at FROM note_feedback ORDER BY note_id, caller, id DESC) AS v
WHERE at >= :since AND at <= :now

-- name: queries
-- Queries and failures in each week and on each table. An outage is nobody's mistake, so is no failure here.
WITH counted AS MATERIALIZED (
    SELECT width_bucket(at, CAST(:weeks AS timestamptz[])) AS week, table_ids, count(*) AS queries,
           count(*) FILTER (WHERE error_class <> 'unavailable') AS failures
    FROM query_events WHERE at >= :since AND at <= :now GROUP BY 1, 2
)
SELECT week, NULL AS table_id, CAST(sum(queries) AS bigint) AS queries, CAST(sum(failures) AS bigint) AS failures
FROM counted GROUP BY week
UNION ALL
SELECT NULL, table_id, CAST(sum(queries) AS bigint), CAST(sum(failures) AS bigint)
FROM counted, unnest(table_ids) AS table_id GROUP BY table_id

-- name: repeats
-- Failures with an error that another session met within `memory` before, by week. Among one error's failures in order,
-- another session last met it just before the latest change of session.
WITH met AS (
    SELECT hashtextextended(concat_ws(' ', connection, error_class, coalesce(nullif(error_name, ''), error)), 0) AS error,
           session_id, at, id
    FROM query_events
    WHERE error_class IS NOT NULL AND error_class <> 'unavailable' AND at >= :since - :memory AND at <= :now
), turns AS (
    SELECT error, at, id, CASE WHEN lag(session_id) OVER earlier <> session_id THEN lag(at) OVER earlier END AS turned_at
    FROM met WINDOW earlier AS (PARTITION BY error ORDER BY at, id)
), gaps AS (
    SELECT at, at - max(turned_at) OVER (PARTITION BY error ORDER BY at, id) AS gap FROM turns
)
SELECT width_bucket(at, CAST(:weeks AS timestamptz[])) AS week, count(*) AS repeated
FROM gaps WHERE gap <= :memory GROUP BY 1

-- name: queue
-- How long the notes in the review queue have waited.
SELECT count(*) AS waiting, min(created_at) AS oldest_at,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY created_at) AS median_at,
       count(*) FILTER (WHERE created_at < :now - interval '7 days') AS over_a_week,
       count(*) FILTER (WHERE created_at < :now - interval '30 days') AS over_a_month
FROM memory_records WHERE awaits_review(kind, status, reviewed)

-- name: unexplained
-- Of these tables, those that exist, and that no written note, comment or dbt or DataHub description explains.
SELECT e.id, e.full_name
FROM catalog_entities e
WHERE e.id = ANY (CAST(:ids AS bigint[])) AND e.dropped_at IS NULL AND e.connection = ANY (:usable)
  AND coalesce(e.details ->> 'comment', '') = ''
  AND NOT EXISTS (SELECT FROM catalog_annotations a WHERE a.entity_id = e.id AND a.description <> '')
  AND e.id NOT IN (
      SELECT unnest(anchor_ids) FROM memory_records
      WHERE source IS NULL AND kind <> 'preference' AND is_live(status) AND stale_reason IS NULL
  )
