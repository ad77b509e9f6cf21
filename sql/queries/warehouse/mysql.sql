-- name: tables
-- The tables and views that the account has a right to. A view's definition needs SHOW VIEW.
SELECT t.table_schema, t.table_name, IF(t.table_type = 'VIEW', 'view', 'table'),
       IF(t.table_type = 'VIEW', '', t.table_comment), v.view_definition
FROM information_schema.tables t
LEFT JOIN information_schema.views v
  ON CAST(v.table_schema AS BINARY) = CAST(t.table_schema AS BINARY)
 AND CAST(v.table_name AS BINARY) = CAST(t.table_name AS BINARY)
WHERE t.table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')

-- name: columns
-- Their columns, in order. Some releases give a type as bytes.
SELECT table_schema, table_name, column_name, CAST(column_type AS CHAR), is_nullable = 'YES', column_comment
FROM information_schema.columns
WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
ORDER BY ordinal_position

-- name: keys
-- The columns of each index and foreign key, in order.
SELECT owner, held_by, kind, title, part, to_schema, to_table, to_column
FROM (
    SELECT table_schema AS owner, table_name AS held_by,
           CASE WHEN index_name = 'PRIMARY' THEN 'primary' WHEN non_unique = 0 THEN 'unique' ELSE 'index' END AS kind,
           index_name AS title, column_name AS part, NULL AS to_schema, NULL AS to_table, NULL AS to_column,
           seq_in_index AS place
    FROM information_schema.statistics
    UNION ALL
    SELECT table_schema, table_name, 'foreign', constraint_name, column_name, referenced_table_schema,
           referenced_table_name, referenced_column_name, ordinal_position
    FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL
) parts
WHERE owner NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
ORDER BY place
