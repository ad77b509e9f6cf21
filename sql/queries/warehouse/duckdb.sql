-- name: tables
-- The file's tables, and its views with their definitions.
SELECT schema_name, table_name, 'table', comment, NULL FROM duckdb_tables() WHERE database_name = current_database()
UNION ALL
SELECT schema_name, view_name, 'view', comment, sql FROM duckdb_views()
WHERE database_name = current_database() AND NOT internal
ORDER BY 1, 2

-- name: columns
-- A view that cannot be bound has one column without a name.
SELECT schema_name, table_name, column_name, data_type, is_nullable, comment FROM duckdb_columns()
WHERE database_name = current_database() AND column_name IS NOT NULL ORDER BY column_index

-- name: constraints
-- Primary, unique and foreign keys. A foreign key stays within its schema.
SELECT schema_name, table_name, constraint_type, constraint_name, constraint_column_names, referenced_table,
       referenced_column_names
FROM duckdb_constraints() WHERE database_name = current_database() AND constraint_type <> 'NOT NULL'
ORDER BY constraint_index

-- name: indexes
-- Those made by CREATE INDEX.
SELECT schema_name, table_name, index_name, try_cast(expressions AS VARCHAR[]), is_unique FROM duckdb_indexes()
WHERE database_name = current_database() ORDER BY index_name

-- name: enums
-- With their labels in order.
SELECT schema_name, type_name, labels FROM duckdb_types()
WHERE database_name = current_database() AND labels IS NOT NULL ORDER BY 1, 2
