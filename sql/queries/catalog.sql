-- name: fingerprint
-- What the connection's inventory hashed to when it was last read, and what its lineage was made from.
SELECT fingerprint, lineage_version FROM catalog_reads WHERE connection = :connection

-- name: fingerprints
-- The fingerprints of several connections.
SELECT connection, fingerprint FROM catalog_reads WHERE connection = ANY (:connections)

-- name: record_read
-- Note a read that found a change.
INSERT INTO catalog_reads (connection, fingerprint, search_path, changed_at)
VALUES (:connection, :fingerprint, :search_path, :now)
ON CONFLICT (connection) DO UPDATE
SET fingerprint = excluded.fingerprint, search_path = excluded.search_path, changed_at = excluded.changed_at

-- name: upsert_entities
-- Add entities, and rewrite only those that changed or came back.
INSERT INTO catalog_entities AS e (
    id, connection, kind, schema_name, table_name, name, full_name, name_key, table_id, type, sampled, details, position,
    added_at
)
SELECT id, :connection, kind, schema_name, table_name, name, full_name, name_key, table_id, type,
       coalesce(sampled, false), details, position, :now
FROM json_populate_recordset(CAST(NULL AS catalog_entities), CAST(:rows AS json))
ON CONFLICT (id) DO UPDATE
SET type = excluded.type, sampled = excluded.sampled, details = excluded.details, position = excluded.position,
    added_at = CASE WHEN e.dropped_at IS NULL THEN e.added_at ELSE excluded.added_at END, dropped_at = NULL
WHERE (e.type, e.sampled, e.details, e.position, e.dropped_at)
      IS DISTINCT FROM (excluded.type, excluded.sampled, excluded.details, excluded.position, NULL)

-- name: mark_dropped
-- Mark what a read did not find, unless it could not have: its schema did not answer, or a sample missed it.
WITH found AS MATERIALIZED (SELECT unnest(CAST(:ids AS bigint[])) AS id),
missing AS (
    SELECT id FROM catalog_entities WHERE connection = :connection AND dropped_at IS NULL
    EXCEPT SELECT id FROM found
)
UPDATE catalog_entities e SET dropped_at = :now
WHERE e.id IN (SELECT id FROM missing)
  AND (NOT e.sampled OR e.table_id IN (SELECT id FROM missing))
  AND NOT EXISTS (
      SELECT FROM unnest(CAST(:unread AS text[])) AS unread
      WHERE starts_with(CASE e.kind WHEN 'schema' THEN e.name ELSE e.schema_name END || '.', unread || '.')
  )

-- name: inventory
-- A connection's tables, as one JSON text.
SELECT CAST(json_agg(details ORDER BY schema_name, name) AS text) AS tables,
       (SELECT search_path FROM catalog_reads WHERE connection = :connection)
FROM catalog_entities
WHERE connection = :connection AND kind = 'table' AND dropped_at IS NULL

-- name: entities_by_id
-- Dropped ones too.
SELECT id, connection, kind, schema_name, table_name, name, type FROM catalog_entities WHERE id = ANY (:ids)

-- name: in_schema
-- The tables and datatypes of a schema, dropped ones too.
SELECT id FROM catalog_entities WHERE connection = :connection AND schema_name = :schema AND kind IN ('table', 'datatype')

-- name: entities_named
-- Entities that the case-folded `key` may mean: those whose own name is one of its endings, and every schema, since a
-- schema's name may have more parts than was written. Hundreds of tables may have an `id`, so one whose name is not in
-- the key is left out, unless that name is beyond ASCII, where Postgres and Python fold case differently.
SELECT connection, kind, schema_name, table_name, name, type, dropped_at
FROM (
    (SELECT * FROM catalog_entities
     WHERE name_key = ANY (:endings) AND kind <> 'schema' AND (
         name_key = :key OR strpos(:key, lower(table_name COLLATE "C")) > 0 OR octet_length(table_name) > length(table_name)
     ) OFFSET 0)  -- or else, until a new catalog is analyzed, the planner reads all of a connection's tables
    UNION ALL
    SELECT * FROM catalog_entities WHERE kind = 'schema'
) named
WHERE connection = ANY (:connections) AND kind = ANY (:kinds) AND (dropped_at IS NULL OR :dropped)

-- name: tables_with_urn
-- The tables that DataHub knows by this URN.
SELECT DISTINCT e.full_name
FROM catalog_annotations a JOIN catalog_entities e ON e.id = a.entity_id
WHERE lower(a.urn) = lower(:urn) AND e.kind = 'table' AND e.connection = ANY (:connections)

-- name: full_names
-- Every present name, for suggesting the closest.
SELECT full_name FROM catalog_entities
WHERE connection = ANY (:connections) AND kind = ANY (:kinds) AND dropped_at IS NULL
ORDER BY length(full_name), full_name

-- name: clear_annotations
-- Forget what one source said of one connection.
DELETE FROM catalog_annotations WHERE source = :source AND connection = :connection

-- name: insert_annotations
-- Store what it says now.
INSERT INTO catalog_annotations (
    entity_id, source, connection, urn, field_path, description, facts, tags, terms, deprecation, topics, entries
)
SELECT subject, :source, :connection, urn, field_path, description, facts, tags, terms, deprecation, topics, entries
FROM json_to_recordset(CAST(:rows AS json)) AS given (
    subject bigint, urn text, field_path text, description text, facts text[], tags text[], terms text[],
    deprecation text, topics jsonb, entries jsonb
)

-- name: annotations
-- With their entities, for a connection or for some tables.
SELECT a.*, e.kind, e.schema_name, e.table_name, e.name, e.type
FROM catalog_annotations a JOIN catalog_entities e ON e.id = a.entity_id
WHERE e.dropped_at IS NULL
  AND (CAST(:connection AS text) IS NULL OR a.connection = :connection)
  AND (CAST(:tables AS bigint[]) IS NULL OR e.table_id = ANY (:tables))
ORDER BY e.full_name, a.source
