-- name: allowed
-- The notes that a search may return. It opens each query below. In those, `(SELECT :x)` hides a value from the planner,
-- so that it keeps one plan: planning anew would cost more than running the query.
WITH allowed AS NOT MATERIALIZED (
    SELECT r.id, r.content_hash, r.anchor_ids, r.subject_ids, r.kind, r.connections, r.created_at, state.*
    FROM memory_records r, LATERAL ({state}) state
    WHERE note_visible(r, :caller, :persona, CAST(:usable AS text[]))
      AND state.status = ANY (CAST(:statuses AS text[])) AND (state.stale_reason IS NULL OR :include_stale)
      AND r.kind = ANY (CAST(:kinds AS text[]))
      AND (CAST(:owner AS text) IS NULL OR r.owner = :owner)
      AND (CAST(:connections AS text[]) IS NULL OR r.connections && :connections OR r.connections = '{}')
)

-- name: state_now
-- A note's state now. This or the next fills {state} above.
SELECT r.status, r.trust, r.reviewed, r.stale_reason

-- name: state_then
-- A note's state as the last event before `as_of` left it. A redacted note has no past.
SELECT status, trust, reviewed, stale_reason FROM memory_events e
WHERE e.note_id = r.id AND e.at <= :as_of AND NOT starts_with(r.content_hash, 'redacted')
ORDER BY e.id DESC LIMIT 1

-- name: by_terms
-- The best notes among those with one of `keys`. OFFSET 0 keeps the order of work: score, then filter until enough pass.
SELECT s.* FROM (
    SELECT note_id FROM note_terms WHERE keys && (SELECT CAST(:keys AS integer[]))
    ORDER BY keys @> CAST(:exact AS integer[]) DESC, weights <#> CAST(:weights AS sparsevec), note_id DESC OFFSET 0
) scored, LATERAL (SELECT * FROM allowed WHERE id = note_id OFFSET 0) s
LIMIT (SELECT :limit)

-- name: by_terms_within
-- The same among the notes on some subjects.
SELECT s.* FROM (
    SELECT note_id FROM note_terms
    WHERE keys && (SELECT CAST(:keys AS integer[]))
      AND (anchor_ids && (SELECT CAST(:anchors AS bigint[])) OR note_id = ANY (CAST(:inherited AS bigint[])))
    ORDER BY keys @> CAST(:exact AS integer[]) DESC, weights <#> CAST(:weights AS sparsevec), note_id DESC OFFSET 0
) scored, LATERAL (SELECT * FROM allowed WHERE id = note_id OFFSET 0) s
LIMIT (SELECT :limit)

-- name: by_meaning
-- The nearest notes among a thousand neighbours. The model's HNSW index is used only with its two numbers written in.
-- By default it misses a small topic among large ones, and stops early. The statement sets that, as a pooler keeps no setting.
SELECT s.* FROM (
    SELECT content_hash FROM note_embeddings WHERE model_id = {model}
      AND (SELECT set_config('hnsw.ef_search', '150', true) || set_config('hnsw.iterative_scan', 'relaxed_order', true)) <> ''
    ORDER BY CAST(embedding AS halfvec({dimensions})) <#> CAST(:vector AS halfvec({dimensions})) LIMIT 1000
) near, LATERAL (SELECT * FROM allowed WHERE content_hash = near.content_hash OFFSET 0) s
LIMIT (SELECT :limit)

-- name: by_meaning_exactly
-- The nearest notes by comparing with each that is allowed, for filters that let few through. Any with no vector are last.
SELECT * FROM allowed s
ORDER BY (SELECT embedding <#> CAST(:vector AS halfvec) FROM note_embeddings
          WHERE content_hash = s.content_hash AND model_id = :model), id DESC
LIMIT (SELECT :limit)

-- name: by_meaning_within
-- The same among the notes on some subjects.
SELECT * FROM allowed s WHERE anchor_ids && (SELECT CAST(:anchors AS bigint[])) OR id = ANY (CAST(:inherited AS bigint[]))
ORDER BY (SELECT embedding <#> CAST(:vector AS halfvec) FROM note_embeddings
          WHERE content_hash = s.content_hash AND model_id = :model), id DESC
LIMIT (SELECT :limit)

-- name: by_subject
-- The notes on some subjects: people's before the catalog's, those on the subject itself first, then the newest.
SELECT * FROM allowed WHERE anchor_ids && (SELECT CAST(:anchors AS bigint[])) OR id = ANY (CAST(:inherited AS bigint[]))
ORDER BY kind = 'catalog', :subject = ANY (subject_ids) DESC, id DESC LIMIT (SELECT :limit)

-- name: ids
-- Of the notes that one of the queries above has {found}.
SELECT id FROM ({found}) s

-- name: evidence
-- The same with what the ranking weighs. It has each vector, so that it can be read before the query's own is made.
SELECT s.id, coalesce(t.profile, '') AS profile, halfvec_send(e.embedding) AS vector,
       coalesce(s.connections[1], '') AS connection, s.kind = 'catalog' AS catalog,
       s.subject_ids && CAST(:subjects AS bigint[]) AS direct,
       s.trust, coalesce(u.usefulness, 0) AS usefulness, date_part('epoch', s.created_at) AS written
FROM ({found}) s
LEFT JOIN LATERAL (SELECT profile FROM note_terms WHERE note_id = s.id OFFSET 0) t ON true
LEFT JOIN LATERAL (SELECT usefulness FROM note_usage WHERE note_id = s.id OFFSET 0) u ON true
LEFT JOIN LATERAL (
    SELECT embedding FROM note_embeddings WHERE content_hash = s.content_hash AND model_id = :model OFFSET 0
) e ON true

-- name: linked
-- The notes one link away from some notes, either way, and those that link to some subjects, which have no origin.
SELECT DISTINCT step.origin, s.id FROM (
    SELECT note_id, to_note FROM memory_links WHERE note_id = ANY (CAST(:ids AS bigint[]))
    UNION ALL
    SELECT to_note, note_id FROM memory_links WHERE to_note = ANY (CAST(:ids AS bigint[]))
    UNION ALL
    SELECT l.note_id, r.id FROM memory_links l JOIN memory_records r ON r.anchor_ids @> ARRAY[l.to_subject]
    WHERE l.note_id = ANY (CAST(:ids AS bigint[])) AND l.to_subject IS NOT NULL
    UNION ALL
    SELECT NULL, note_id FROM memory_links WHERE to_subject = ANY (CAST(:anchors AS bigint[]))
) step (origin, id), LATERAL (SELECT id FROM allowed WHERE id = step.id OFFSET 0) s
ORDER BY s.id DESC LIMIT 1000

-- name: notes
-- The notes, with their state at the time that the search asks about.
SELECT r.*, s.status AS then_status, s.trust AS then_trust, s.reviewed AS then_reviewed,
       s.stale_reason AS then_stale_reason
FROM unnest((SELECT CAST(:ids AS bigint[]))) WITH ORDINALITY AS given (id, place)
CROSS JOIN LATERAL (SELECT * FROM allowed WHERE id = given.id OFFSET 0) s
JOIN memory_records r ON r.id = s.id
ORDER BY given.place

-- name: within
-- The tables of a connection or a schema, and whatever else of it has no table.
SELECT id FROM catalog_entities
WHERE connection = :connection AND kind IN ('table', 'datatype', 'schema')
  AND (CAST(:schema AS text) IS NULL OR schema_name = :schema)

-- name: datatypes
-- The named types that a table uses.
SELECT used ->> 'schema' AS schema, used ->> 'name' AS name
FROM catalog_entities, jsonb_array_elements(details -> 'datatypes') AS used WHERE id = :table
