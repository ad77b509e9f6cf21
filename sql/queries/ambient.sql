-- name: candidates
-- The notes that may be pushed with a statement, likeliest first, with counts of all that were looked at.
-- It looks at `pool` notes on the tables. If there are more, it adds as many on the columns, and as many with rare words.
WITH pushable AS NOT MATERIALIZED (
    SELECT id, CAST(r.xmin AS text) AS version, anchor_ids, kind = 'catalog' AS catalog, source IS NOT NULL AS mined, trust, created_at,
           subject_ids && CAST(:columns AS bigint[]) AS on_column,
           may_push(kind, owner, reviewed, :caller, :share_unreviewed) AS allowed
    FROM memory_records r
    WHERE is_live(status) AND stale_reason IS NULL AND kind <> 'preference'
      AND (kind <> 'fix' OR subject_ids && CAST(:columns AS bigint[]))  -- else it comes with its error
      AND note_visible(r, :caller, :persona, CAST(:usable AS text[]))
), on_tables AS MATERIALIZED (  -- read only as far as needed; with a LIMIT here, the planner would scan the whole store
    SELECT * FROM pushable WHERE anchor_ids && (SELECT CAST(:anchors AS bigint[]))
), pool AS MATERIALIZED (
    SELECT * FROM on_tables LIMIT (SELECT :pool)
), more AS (
    (SELECT * FROM (SELECT * FROM pushable WHERE anchor_ids && (SELECT CAST(:columns AS bigint[])) OFFSET 0) on_columns
     ORDER BY mined, id DESC LIMIT (SELECT :pool))
    UNION
    (SELECT p.* FROM (
        SELECT note_id FROM note_terms
        WHERE keys && (SELECT CAST(:keys AS integer[])) AND anchor_ids && (SELECT CAST(:anchors AS bigint[]))
        ORDER BY weights <#> CAST(:weights AS sparsevec) OFFSET 0
    ) scored, LATERAL (SELECT * FROM pushable WHERE id = note_id OFFSET 0) p LIMIT (SELECT :pool))
), found AS MATERIALIZED (
    SELECT id, version, catalog, mined, on_column, trust, created_at, allowed,
           id IN (SELECT unnest((SELECT CAST(:seen AS bigint[])))) AS seen
    FROM (
        SELECT * FROM pool
        UNION ALL
        SELECT * FROM more WHERE (SELECT count(*) FROM pool) = :pool AND id NOT IN (SELECT id FROM pool)
    ) either
), best AS (
    SELECT f.*, coalesce(t.profile, '') AS profile
    FROM found f LEFT JOIN LATERAL (SELECT weights, profile FROM note_terms WHERE note_id = f.id OFFSET 0) t ON true
    WHERE allowed AND NOT seen
    ORDER BY catalog, on_column DESC, mined, t.weights <#> CAST(:weights AS sparsevec), id DESC LIMIT (SELECT :limit)
)
SELECT best.id, version, profile, catalog, mined, on_column, trust,
       coalesce((SELECT usefulness FROM note_usage WHERE note_id = best.id), 0), date_part('epoch', created_at), totals.*
FROM (
    SELECT count(*) FILTER (WHERE allowed AND NOT seen) AS fresh, count(*) FILTER (WHERE NOT allowed) AS withheld,
           count(*) FILTER (WHERE seen) AS seen, count(*) FILTER (WHERE allowed AND NOT mined) AS by_people,
           (SELECT fingerprint FROM term_statistics)
    FROM found WHERE NOT catalog
) totals LEFT JOIN best ON true
