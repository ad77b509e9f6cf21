-- name: tables
-- The tables and views that the account may see, without those that hold a materialized view's rows.
SELECT database, name, multiIf(engine = 'View', 'view', engine = 'MaterializedView', 'materialized view', 'table'),
       comment, as_select, partition_key
FROM system.tables
WHERE lower(database) NOT IN ('system', 'information_schema') AND NOT is_temporary AND NOT startsWith(name, '.inner')

-- name: columns
-- Their columns, in order.
SELECT database, table, name, type, match(type, '^(LowCardinality[(])?Nullable'), comment
FROM system.columns WHERE lower(database) NOT IN ('system', 'information_schema') ORDER BY position

-- name: keys
-- Each sorting key and skipping index. A primary key is not unique here, so none is given as one.
SELECT database, name, 'index', 'sorting_key', sorting_key FROM system.tables WHERE sorting_key != ''
UNION ALL
SELECT database, table, 'index', name, expr FROM system.data_skipping_indices
