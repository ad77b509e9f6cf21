-- name: versions
-- What one part of each connection's catalog was last built from.
SELECT connection, version FROM catalog_versions WHERE part = :part

-- name: record_version
-- Note what a part was just built from.
INSERT INTO catalog_versions (connection, part, version) VALUES (:connection, :part, :version)
ON CONFLICT (connection, part) DO UPDATE SET version = excluded.version

-- name: catalog_states
-- For each connection that was ever read: the version of its catalog, and the one that its notes were made from.
SELECT r.connection,
       concat_ws(' ', r.fingerprint, string_agg(v.version, ' ' ORDER BY v.part) FILTER (WHERE v.part <> 'notes')) AS version,
       min(v.version) FILTER (WHERE v.part = 'notes') AS noted
FROM catalog_reads r LEFT JOIN catalog_versions v USING (connection)
WHERE r.connection = ANY (:connections)
GROUP BY r.connection, r.fingerprint
ORDER BY r.connection

-- name: forget_reads
-- Make the next read of these warehouses rewrite their entities.
UPDATE catalog_reads SET fingerprint = 'rebuild ' || fingerprint WHERE connection = ANY (:connections)

-- name: notes_summary
-- How many catalog notes are live, and the newest of them.
SELECT count(*) AS live,
       ARRAY(SELECT id FROM memory_records WHERE source = 'catalog_notes' AND is_live(status)
             ORDER BY id DESC LIMIT 10) AS newest
FROM memory_records WHERE source = 'catalog_notes' AND is_live(status)

-- name: tables_without_notes
-- How many present tables never got a catalog note. One that a person retired counts as made.
SELECT count(*) FROM (
    SELECT id FROM catalog_entities WHERE kind = 'table' AND dropped_at IS NULL AND connection = ANY (:connections)
    EXCEPT
    SELECT subject_ids[1] FROM memory_records WHERE source = 'catalog_notes'
) AS missing

-- name: annotation_counts
-- How much dbt and DataHub say.
SELECT count(*) FILTER (WHERE source = 'dbt') AS from_dbt, count(*) FILTER (WHERE source = 'datahub') AS from_datahub,
       count(DISTINCT entity_id) FILTER (WHERE deprecation IS NOT NULL) AS deprecated
FROM catalog_annotations WHERE connection = ANY (:connections)

-- name: authors
-- What tells the marks of these notes from those of another store's.
SELECT id, created_at FROM memory_records WHERE id = ANY (CAST(:ids AS numeric[]))
