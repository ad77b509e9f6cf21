-- name: is_versioned
-- Whether a migration ever ran here. A scan, since a cached lookup could miss one that just committed.
SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'knowledge_version' AND schemaname = ANY (current_schemas(false)))

-- name: revision
-- The store's format.
SELECT version_num FROM knowledge_version

-- name: lock_transaction
-- Wait for a named lock, held until the transaction ends.
SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))

-- name: try_lock_transaction
-- Take that lock only if it is free.
SELECT pg_try_advisory_xact_lock(hashtextextended(:name, 0))

-- name: database_exists
-- Whether this server has the database.
SELECT EXISTS (SELECT FROM pg_database WHERE datname = :name)

-- name: has_server_role
-- Whether sql/roles.sql was ever run here, so that its role needs grants on the new tables too.
SELECT EXISTS (
    SELECT FROM pg_roles WHERE rolname = 'knowledge_server' AND has_table_privilege(oid, 'memory_records', 'INSERT')
)
