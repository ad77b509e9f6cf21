-- name: catalogs
-- Those that hold data, not the server's own state.
SELECT catalog_name FROM system.metadata.catalogs WHERE connector_name NOT IN ('system', 'jmx') ORDER BY 1

-- name: tables
-- The tables and views of one catalog, with their comments.
SELECT t.table_schem, t.table_name, t.table_type, c.comment
FROM system.jdbc.tables t
LEFT JOIN system.metadata.table_comments c
  ON c.catalog_name = {catalog} AND c.schema_name = t.table_schem AND c.table_name = t.table_name
WHERE t.table_cat = {catalog} AND t.table_schem <> 'information_schema' ORDER BY 1, 2

-- name: columns
-- The columns of one catalog.
SELECT table_schem, table_name, column_name, type_name, is_nullable <> 'NO', remarks
FROM system.jdbc.columns WHERE table_cat = {catalog} AND table_schem <> 'information_schema'
ORDER BY ordinal_position

-- name: definitions
-- Of one catalog's views, materialized or not.
SELECT table_schema, table_name, view_definition FROM {quoted_catalog}.information_schema.views
UNION ALL
SELECT schema_name, name, definition FROM system.metadata.materialized_views WHERE catalog_name = {catalog}
