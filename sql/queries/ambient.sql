-- name: candidates
-- The notes that may be pushed with a statement, likeliest first, with counts of all that were looked at.
-- At most `pool` are looked at on its columns, and as many on its tables; in a fuller store, those with rare words too.
WITH pushable AS NOT MATERIALIZED (
    SELECT id, anchor_ids, subject_ids, kind = 'catalog' AS catalog, source IS NOT NULL AS mined, trust, created_at,
           may_push(kind, owner, reviewed, :caller, :share_unreviewed) AS allowed
    FROM memory_records r
    WHERE is_live(status) AND stale_reason IS NULL AND kind <> 'preference'
      AND (kind <> 'fix' OR subject_ids && CAST(:columns AS bigint[]))  -- else it comes with its error
      AND note_visible(r, :caller, :persona, CAST(:usable AS text[]))
), pool AS MATERIALIZED (
    SELECT * FROM pushable WHERE anchor_ids && CAST(:anchors AS bigint[]) LIMIT :pool
), more AS (
    (SELECT * FROM pushable WHERE anchor_ids && CAST(:columns AS bigint[]) ORDER BY id DESC LIMIT :pool)
    UNION
    (SELECT p.* FROM (
        SELECT note_id FROM note_terms
        WHERE keys && CAST(:keys AS integer[]) AND anchor_ids && CAST(:anchors AS bigint[])
        ORDER BY weights <#> CAST(:weights AS sparsevec) OFFSET 0
    ) scored, LATERAL (SELECT * FROM pushable WHERE id = note_id OFFSET 0) p LIMIT :pool)
), found AS MATERIALIZED (
    SELECT *, id IN (SELECT unnest(CAST(:seen AS bigint[]))) AS seen FROM (
        SELECT * FROM pool UNION SELECT * FROM more WHERE (SELECT count(*) FROM pool) = :pool
    ) either
), best AS (
    SELECT f.*, f.subject_ids && CAST(:columns AS bigint[]) AS on_column, coalesce(t.profile, '') AS profile
    FROM found f LEFT JOIN LATERAL (SELECT weights, profile FROM note_terms WHERE note_id = f.id OFFSET 0) t ON true
    WHERE allowed AND NOT seen
    ORDER BY catalog, on_column DESC, mined, t.weights <#> CAST(:weights AS sparsevec), id DESC LIMIT :limit
)
SELECT best.id, profile, catalog, mined, on_column, trust,
       coalesce((SELECT usefulness FROM note_usage WHERE note_id = best.id), 0), date_part('epoch', created_at), totals.*
FROM (
    SELECT count(*) FILTER (WHERE allowed AND NOT seen) AS fresh, count(*) FILTER (WHERE NOT allowed) AS withheld,
           count(*) FILTER (WHERE seen) AS seen, count(*) FILTER (WHERE allowed AND NOT mined) AS by_people
    FROM found WHERE NOT catalog
) totals LEFT JOIN best ON true
