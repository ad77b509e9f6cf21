-- name: filters
-- The required filters on these tables that may be pushed to the caller, the most trusted first.
SELECT * FROM memory_records r
WHERE required_filter IS NOT NULL AND anchor_ids && CAST(:tables AS bigint[])
  AND is_live(status) AND stale_reason IS NULL
  AND note_visible(r, :caller, :persona, :usable) AND may_push(kind, owner, reviewed, :caller, :share_unreviewed)
ORDER BY reviewed DESC, id

-- name: changed_subjects
-- The subjects of live notes that were dropped, deprecated or given another type. A catalog note follows
-- the catalog by itself, and is how an agent hears of a deprecation, so only a drop counts against it.
WITH deprecations AS (
    SELECT DISTINCT ON (entity_id) entity_id, deprecation, full_name
    FROM catalog_annotations JOIN catalog_entities ON id = entity_id
    WHERE deprecation IS NOT NULL ORDER BY entity_id, source
), subjects AS (
    SELECT r.id AS note_id, s.place, e.full_name, s.old_type, e.type,
           CASE WHEN e.dropped_at IS NOT NULL THEN coalesce(dropped_table.full_name, e.full_name) END AS dropped,
           CASE WHEN r.kind <> 'catalog' THEN coalesce(whole.full_name, own.full_name) END AS deprecated,
           coalesce(whole.deprecation, own.deprecation) AS deprecation,
           r.kind <> 'catalog' AND NOT e.sampled AND s.old_type <> e.type AS retyped
    FROM memory_records r
    CROSS JOIN unnest(r.subject_ids, r.subject_types) WITH ORDINALITY AS s (id, old_type, place)
    JOIN catalog_entities e ON e.id = s.id
    LEFT JOIN catalog_entities dropped_table ON dropped_table.id = e.table_id AND dropped_table.dropped_at IS NOT NULL
    LEFT JOIN deprecations own ON own.entity_id = e.id
    LEFT JOIN deprecations whole ON whole.entity_id = e.table_id
    WHERE is_live(r.status) AND (CAST(:ids AS bigint[]) IS NULL OR r.id = ANY (CAST(:ids AS bigint[])))
)
SELECT * FROM subjects WHERE dropped IS NOT NULL OR deprecated IS NOT NULL OR retyped ORDER BY note_id, place

-- name: failed_checks
-- Live notes whose check last answered false.
SELECT id FROM note_verifications JOIN memory_records ON id = note_id
WHERE NOT held AND is_live(status) AND (CAST(:ids AS bigint[]) IS NULL OR id = ANY (CAST(:ids AS bigint[])))

-- name: flags
-- Live notes that are stale now, the latest change first.
SELECT id, stale_reason FROM memory_records
WHERE stale_reason IS NOT NULL AND is_live(status)
  AND (CAST(:ids AS bigint[]) IS NULL OR id = ANY (CAST(:ids AS bigint[])))
ORDER BY changed_at DESC, id

-- name: adopt_types
-- Take the columns' present types as the ones that the note is about.
UPDATE memory_records r
SET subject_types = ARRAY(
    SELECT coalesce(e.type, s.old_type)
    FROM unnest(r.subject_ids, r.subject_types) WITH ORDINALITY AS s (id, old_type, place)
    LEFT JOIN catalog_entities e ON e.id = s.id
    ORDER BY s.place
)
WHERE r.id = :id
