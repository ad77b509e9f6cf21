-- name: search_path
-- The database, and its schemas in which a bare name is looked up.
SELECT current_database(), array_to_string(current_schemas(false), ',')

-- name: tables
-- This database's tables, views and external tables.
SELECT table_schema, table_name,
       CASE table_type WHEN 'VIEW' THEN 'view' WHEN 'EXTERNAL TABLE' THEN 'foreign table' ELSE 'table' END, remarks
FROM svv_tables
WHERE table_catalog = current_database() AND table_schema <> 'information_schema' AND left(table_schema, 3) <> 'pg_'

-- name: columns
-- Their columns, in order. Unlike pg_attribute, this has those of late-binding views and external tables.
SELECT table_schema, table_name, column_name, data_type, coalesce(upper(is_nullable), '') NOT IN ('NO', 'FALSE'), remarks
FROM svv_columns
WHERE table_catalog = current_database() AND table_schema <> 'information_schema' AND left(table_schema, 3) <> 'pg_'
ORDER BY ordinal_position

-- name: definitions
-- Each view's statement.
SELECT schemaname, viewname, definition FROM pg_views WHERE schemaname NOT IN ('information_schema', 'pg_catalog')

-- name: keys
-- The columns of each declared key, in order. Redshift cannot unnest an array of the catalog, and a key has at most 32.
SELECT n.nspname, t.relname, CASE k.contype WHEN 'p' THEN 'primary' WHEN 'f' THEN 'foreign' ELSE 'unique' END,
       k.conname, a.attname, rn.nspname, r.relname, ra.attname
FROM pg_constraint k
CROSS JOIN (SELECT generate_series(1, 32) AS place) places
JOIN pg_class t ON t.oid = k.conrelid
JOIN pg_namespace n ON n.oid = t.relnamespace
JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = k.conkey[place]
LEFT JOIN pg_class r ON r.oid = k.confrelid
LEFT JOIN pg_namespace rn ON rn.oid = r.relnamespace
LEFT JOIN pg_attribute ra ON ra.attrelid = k.confrelid AND ra.attnum = k.confkey[place]
WHERE k.contype IN ('p', 'f', 'u')
ORDER BY place
