-- name: derivations
-- All of a connection's, as JSON text.
SELECT schema_name, table_name, CAST(derivation AS text) AS derivation FROM column_lineage WHERE connection = :connection

-- name: upsert
-- Add rows, and rewrite only those that changed.
INSERT INTO column_lineage AS l (connection, schema_name, table_name, problem, copied, derived, derivation)
SELECT :connection, schema_name, table_name, problem, copied, derived, CAST(derivation AS json)
FROM json_to_recordset(CAST(:rows AS json)) AS given (
    schema_name text, table_name text, problem text, copied integer, derived integer, derivation text
)
ON CONFLICT (connection, schema_name, table_name) DO UPDATE
SET problem = excluded.problem, copied = excluded.copied, derived = excluded.derived, derivation = excluded.derivation
WHERE (l.problem, CAST(l.derivation AS text)) IS DISTINCT FROM (excluded.problem, CAST(excluded.derivation AS text))

-- name: remove
-- Forget the tables that are gone.
DELETE FROM column_lineage
WHERE connection = :connection
  AND (schema_name, table_name) IN (SELECT * FROM unnest(CAST(:schemas AS text[]), CAST(:names AS text[])))

-- name: record_version
-- Note what the connection's lineage was just made from, which has each server load it again.
UPDATE catalog_reads SET lineage_version = :version WHERE connection = :connection

-- name: summary
-- The counts on the asset's page.
SELECT count(*) AS tables, coalesce(sum(copied), 0) AS copied_columns, coalesce(sum(derived), 0) AS derived_columns,
       count(*) FILTER (WHERE problem = 'unparsable') AS unparsable,
       count(*) FILTER (WHERE problem = 'cycle') AS in_cycles,
       count(*) FILTER (WHERE problem = 'no SQL') AS without_sql
FROM column_lineage WHERE connection = ANY (:connections)

-- name: preview
-- The tables with a problem first. No SQL is shown, since it may hold literals.
SELECT concat_ws('.', connection, nullif(schema_name, ''), table_name) AS "table", copied, derived, problem
FROM column_lineage WHERE connection = ANY (:open)
ORDER BY problem NULLS LAST, copied + derived DESC, schema_name, table_name LIMIT 10
