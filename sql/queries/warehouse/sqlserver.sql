-- name: default
-- The database, and its schema in which a bare name is looked up first.
SELECT DB_NAME(), SCHEMA_NAME()

-- name: tables
-- The tables and views that the account has a right to. A view's definition needs VIEW DEFINITION.
SELECT SCHEMA_NAME(o.schema_id), o.name, CASE o.type WHEN 'V' THEN 'view' ELSE 'table' END,
       CAST(p.value AS nvarchar(4000)), m.definition
FROM sys.objects o
LEFT JOIN sys.sql_modules m ON m.object_id = o.object_id
LEFT JOIN sys.extended_properties p
  ON p.class = 1 AND p.major_id = o.object_id AND p.minor_id = 0 AND p.name = 'MS_Description'
WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0

-- name: columns
-- Their columns, in order.
SELECT SCHEMA_NAME(o.schema_id), o.name, c.name, COALESCE(TYPE_NAME(c.user_type_id), TYPE_NAME(c.system_type_id), ''),
       c.is_nullable, CAST(p.value AS nvarchar(4000))
FROM sys.objects o
JOIN sys.columns c ON c.object_id = o.object_id
LEFT JOIN sys.extended_properties p
  ON p.class = 1 AND p.major_id = c.object_id AND p.minor_id = c.column_id AND p.name = 'MS_Description'
WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0
ORDER BY c.column_id

-- name: keys
-- The columns of each index and foreign key, in order. A filtered index is unique only among some rows.
SELECT OBJECT_SCHEMA_NAME(held_by), OBJECT_NAME(held_by), kind, title, COL_NAME(held_by, part),
       OBJECT_SCHEMA_NAME(to_table), OBJECT_NAME(to_table), COL_NAME(to_table, to_column)
FROM (
    SELECT i.object_id AS held_by,
           CASE WHEN i.is_primary_key = 1 THEN 'primary' WHEN i.is_unique = 1 AND i.has_filter = 0 THEN 'unique'
                ELSE 'index' END AS kind,
           i.name AS title, c.column_id AS part, NULL AS to_table, NULL AS to_column, c.key_ordinal AS place
    FROM sys.indexes i
    JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
    WHERE c.key_ordinal > 0 AND i.is_hypothetical = 0
    UNION ALL
    SELECT parent_object_id, 'foreign', OBJECT_NAME(constraint_object_id), parent_column_id, referenced_object_id,
           referenced_column_id, constraint_column_id
    FROM sys.foreign_key_columns WHERE OBJECT_NAME(referenced_object_id) IS NOT NULL
) parts
ORDER BY place
