-- name: columns
-- A table's columns, in order.
SELECT attname AS name, format_type(atttypid, atttypmod) AS type, col_description(attrelid, attnum) AS comment
FROM pg_attribute
WHERE attrelid = CAST(:table AS regclass) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum

-- name: notes
-- Notes in the order given, with the words of only those that every persona may see.
SELECT id, kind, status, trust, created_at,
       CASE WHEN note_public(r, :open) THEN subjects END AS subjects,
       CASE WHEN note_public(r, :open) THEN text ELSE '(not public)' END AS text
FROM memory_records r
WHERE id = ANY (CAST(:ids AS bigint[]))
ORDER BY array_position(CAST(:ids AS bigint[]), id)

-- name: captured
-- How many notes people and agents wrote, the newest of them, and the last change to any note.
SELECT count(*) FILTER (WHERE is_live(status)) AS live,
       count(*) FILTER (WHERE status = 'pending') AS pending,
       ARRAY(SELECT id FROM memory_records WHERE source IS NULL ORDER BY id DESC LIMIT 10) AS newest
FROM memory_records WHERE source IS NULL

-- name: human_changes
-- Grows with every note that a person or an agent writes or decides on, even one that commits late.
SELECT count(*) FROM memory_events WHERE actor <> 'pipeline'

-- name: entity_counts
-- The catalog's entities by kind.
SELECT kind, count(*) FILTER (WHERE dropped_at IS NULL) AS present, count(dropped_at) AS dropped
FROM catalog_entities WHERE connection = ANY (:connections) GROUP BY kind

-- name: tables
-- Some tables of the connections that every persona may use.
SELECT full_name AS "table", details ->> 'kind' AS kind, jsonb_array_length(details -> 'columns') AS columns,
       jsonb_array_length(details -> 'indexes') AS indexes
FROM catalog_entities
WHERE kind = 'table' AND dropped_at IS NULL AND connection = ANY (:open)
ORDER BY full_name LIMIT 10
