-- name: candidates
-- The notes that may be pushed with a statement, likeliest first, with counts of all in one of the two pools below.
-- A pool of `too_many` is only counted.
WITH pushable AS NOT MATERIALIZED (
    SELECT id, r.xmin AS version, anchor_ids, kind = 'catalog' AS catalog, source IS NOT NULL AS mined, trust, created_at,
           subject_ids && CAST(:columns AS bigint[]) AS on_column,
           may_push(kind, owner, reviewed, :caller, :share_unreviewed) AS allowed,
           (kind = 'catalog' AND starts_with(source_key, 'index')) IS TRUE AS of_index,
           id IN (
               SELECT unnest((SELECT CAST(:seen AS bigint[])))
               UNION ALL
               SELECT note_id FROM note_deliveries
               WHERE session = (SELECT CAST(:session AS text)) AND via IN ('ambient', 'error')
                 AND at > coalesce(CAST(:since AS timestamptz), '-infinity')
           ) AS seen
    FROM memory_records r
    WHERE is_live(status) AND stale_reason IS NULL AND kind <> 'preference'
      AND (kind <> 'fix' OR subject_ids && CAST(:columns AS bigint[]))  -- else it comes with its error
      AND note_visible(r, :caller, :persona, CAST(:usable AS text[]))
), on_tables AS MATERIALIZED (  -- read only as far as needed; with a LIMIT here, the planner would scan the whole store
    SELECT * FROM pushable WHERE anchor_ids && (SELECT CAST(:anchors AS bigint[]))
), found AS MATERIALIZED (
    {pool}
), best AS (
    SELECT f.*, coalesce(t.profile, '') AS profile
    FROM (
        SELECT * FROM found
        WHERE allowed AND NOT seen AND (SELECT count(*) FROM found) IS DISTINCT FROM CAST(:too_many AS integer)
    ) f LEFT JOIN LATERAL (SELECT weights, profile FROM note_terms WHERE note_id = f.id OFFSET 0) t ON true
    ORDER BY catalog, on_column DESC, mined, of_index, t.weights <#> CAST(:weights AS sparsevec), id DESC
    LIMIT (SELECT :limit)
)
SELECT best.id, version, profile, catalog, of_index, mined, on_column, trust,
       coalesce((SELECT usefulness FROM note_usage WHERE note_id = best.id), 0) AS usefulness,
       date_part('epoch', created_at) AS written, totals.*
FROM (
    SELECT count(*) FILTER (WHERE allowed AND NOT seen) AS fresh, count(*) FILTER (WHERE NOT allowed) AS withheld,
           count(*) FILTER (WHERE seen) AS seen, count(*) FILTER (WHERE allowed AND NOT mined) AS by_people,
           (SELECT count(*) FROM found) AS found, (SELECT fingerprint FROM term_statistics)
    FROM found WHERE NOT catalog
) totals LEFT JOIN best ON true

-- name: on_tables
-- All the tables' notes, unless they fill the pool.
SELECT * FROM on_tables LIMIT (SELECT :pool)

-- name: on_busy_tables
-- The newest notes on the columns, the best of those with the statement's rarest words, and others to fill up.
SELECT DISTINCT ON (id) * FROM (
    (SELECT * FROM (SELECT * FROM pushable WHERE anchor_ids && (SELECT CAST(:columns AS bigint[])) OFFSET 0) on_columns
     WHERE allowed AND NOT seen ORDER BY mined, id DESC LIMIT (SELECT :pool))
    UNION ALL
    (SELECT p.* FROM (
        SELECT note_id FROM note_terms
        WHERE keys && (SELECT CAST(:keys AS integer[])) AND anchor_ids && (SELECT CAST(:anchors AS bigint[]))
        ORDER BY weights <#> CAST(:weights AS sparsevec) OFFSET 0
    ) scored, LATERAL (SELECT * FROM pushable WHERE id = note_id AND allowed AND NOT seen OFFSET 0) p
    LIMIT (SELECT 2 * :limit))
    UNION ALL
    (SELECT * FROM on_tables WHERE allowed AND NOT seen LIMIT (SELECT :limit))
) several
