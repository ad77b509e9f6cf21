-- name: begin
-- Start the transaction of one statement. The SELECT keeps an account's shorter time limit. It also takes a snapshot,
-- after which the transaction cannot be made writable.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL standard_conforming_strings = on;
SET LOCAL datestyle = ISO;
SET LOCAL intervalstyle = iso_8601;
SET LOCAL extra_float_digits = 3;
SELECT set_config('statement_timeout', least({milliseconds}, nullif(own, 0))::int::text, true)
FROM extract(epoch FROM current_setting('statement_timeout')::interval * 1000) AS own

-- name: search_path
-- Where a bare name is looked up. Also turns off compiling, which takes longer than the queries below do.
SELECT current_schemas(false), set_config('jit', 'off', true)

-- name: stamp
-- A change to a row of the system catalogs gives it a new xmin. Temporary tables come and go, and are left out.
-- A view that is locked is read without its definition, so the locks count too.
WITH temporary AS MATERIALIZED (SELECT oid FROM pg_class WHERE relpersistence = 't')
SELECT count(*), sum(xmin::text::bigint), current_schemas(false)::text,
       (SELECT rolsuper::text || rolinherit::text FROM pg_roles WHERE rolname = current_user),
       (SELECT sum(relation::bigint) FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
        WHERE mode = 'AccessExclusiveLock' AND relpersistence <> 't')
FROM (
    SELECT xmin FROM pg_class WHERE relpersistence <> 't'
    UNION ALL SELECT xmin FROM pg_attribute WHERE attnum > 0 AND attrelid NOT IN (SELECT oid FROM temporary)
    UNION ALL SELECT xmin FROM pg_constraint WHERE conrelid NOT IN (SELECT oid FROM temporary)
    UNION ALL SELECT xmin FROM pg_type WHERE typrelid = 0 AND typelem = 0
    UNION ALL SELECT xmin FROM pg_namespace WHERE nspname !~ '^pg_'
    UNION ALL SELECT xmin FROM pg_description
    UNION ALL SELECT xmin FROM pg_enum
    UNION ALL SELECT xmin FROM pg_inherits
    UNION ALL SELECT xmin FROM pg_rewrite
    UNION ALL SELECT xmin FROM pg_auth_members
) AS catalog_rows

-- name: tables
-- What the account may read. A partition is left out if its parent can be read.
-- Given a name, only the tables of that name, and those that their foreign keys refer to.
SELECT c.oid, n.nspname, c.relname, c.relkind, d.description,
       CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
  AND NOT (c.relispartition AND has_any_column_privilege(pg_partition_root(c.oid), 'SELECT'))
  AND (%s::name IS NULL OR c.oid = ANY (ARRAY(
      SELECT unnest(ARRAY[t.oid, k.confrelid])
      FROM pg_class t LEFT JOIN pg_constraint k ON k.conrelid = t.oid WHERE t.relname = %s::name
  )))
ORDER BY n.nspname, c.relname

-- name: columns
-- The columns of those tables that the account may read.
SELECT a.attrelid, a.attnum, a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, d.description,
       coalesce(nullif(t.typbasetype, 0), t.oid)
FROM pg_attribute a
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_description d ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
WHERE a.attrelid IN (SELECT unnest(%s::oid[])) AND a.attnum > 0 AND NOT a.attisdropped
  AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
ORDER BY a.attrelid, a.attnum

-- name: foreign_keys
-- With their columns as numbers.
SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint
WHERE contype = 'f' AND conrelid IN (SELECT unnest(%s::oid[])) ORDER BY conname

-- name: indexes
-- With their key columns or expressions. A partial index makes nothing unique across the table.
SELECT i.indrelid, c.relname, i.indisprimary, i.indisunique AND i.indpred IS NULL,
       ARRAY(SELECT coalesce(a.attname::text, pg_get_indexdef(i.indexrelid, place, true))
             FROM generate_series(1, i.indnkeyatts) AS place
             LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[place - 1]
             ORDER BY place)
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
WHERE i.indrelid IN (SELECT unnest(%s::oid[]))
ORDER BY c.relname

-- name: partitions
-- Each under the table at the top of its tree.
SELECT pg_partition_root(oid)::oid, relname FROM pg_class
WHERE relispartition AND relkind IN ('r', 'p', 'f') ORDER BY relname

-- name: enums
-- With the type of their arrays, and their labels in order.
SELECT t.oid, t.typarray, n.nspname, t.typname, string_agg(quote_literal(e.enumlabel), ', ' ORDER BY e.enumsortorder)
FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace JOIN pg_enum e ON e.enumtypid = t.oid
GROUP BY 1, 2, 3, 4

-- name: no_search_path
-- For the rest of the transaction, so that a view's definition names each table with its schema.
SELECT set_config('search_path', '', true)

-- name: definitions
-- Of those views. Printing one waits for the locks on all that it reads, so one that would wait is left out.
SELECT ev_class, pg_get_viewdef(ev_class, true) FROM pg_rewrite
WHERE rulename = '_RETURN' AND ev_class IN (SELECT unnest(%s::oid[])) AND oid NOT IN (
    SELECT d.objid
    FROM pg_locks l
    JOIN pg_database b ON b.oid = l.database AND b.datname = current_database()
    JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = l.relation
    WHERE l.mode = 'AccessExclusiveLock' AND d.classid = 'pg_rewrite'::regclass
)

-- name: array_types
-- Those of some types that are arrays, or hold arrays through a domain: each with its elements' type, past any
-- domains, and what separates them.
WITH RECURSIVE arrays AS (
    SELECT typarray AS array_type, oid AS element, typbasetype AS base, typdelim FROM pg_type
    WHERE typarray = ANY (%s::oid[])
    UNION
    SELECT next.*
    FROM arrays a, LATERAL (
        SELECT a.array_type, oid, typbasetype, a.typdelim FROM pg_type WHERE oid = a.base
        UNION ALL
        SELECT typarray, oid, typbasetype, typdelim FROM pg_type WHERE typarray = a.element
    ) AS next
)
SELECT array_type, element, typdelim FROM arrays WHERE base = 0

-- name: role_search_paths
-- What ALTER ROLE and ALTER DATABASE have set it to here, the weakest first. The role is '' for all roles.
SELECT coalesce(r.rolname, ''), substr(setting, length('search_path=') + 1)
FROM pg_db_role_setting s LEFT JOIN pg_roles r ON r.oid = s.setrole, unnest(s.setconfig) AS setting
WHERE s.setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
  AND starts_with(setting, 'search_path=')
ORDER BY s.setdatabase <> 0
