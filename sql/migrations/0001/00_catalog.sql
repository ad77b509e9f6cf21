CREATE EXTENSION IF NOT EXISTS vector;

-- The last successful read of each connection's warehouse.
CREATE TABLE catalog_reads (
    connection text PRIMARY KEY,
    fingerprint text NOT NULL,
    search_path text[] NOT NULL,
    changed_at timestamptz NOT NULL
);

-- Everything that a note can be about. The id is a hash of the name, so a rebuild gives the same ids.
CREATE TABLE catalog_entities (
    id bigint PRIMARY KEY,
    connection text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('connection', 'schema', 'table', 'column', 'index', 'datatype')),
    schema_name text NOT NULL,
    table_name text NOT NULL,
    name text NOT NULL,
    full_name text NOT NULL,
    name_key text NOT NULL,
    table_id bigint,
    type text,
    sampled boolean NOT NULL DEFAULT false,
    details jsonb,
    dropped_at timestamptz
);
CREATE INDEX catalog_entities_name ON catalog_entities (name_key);
CREATE INDEX catalog_entities_connection ON catalog_entities (connection, kind);

-- What dbt and DataHub say about an entity.
CREATE TABLE catalog_annotations (
    entity_id bigint NOT NULL,
    source text NOT NULL,
    connection text NOT NULL,
    urn text,
    field_path text,
    description text,
    facts text[] NOT NULL,
    tags text[] NOT NULL,
    terms text[] NOT NULL,
    deprecation text,
    PRIMARY KEY (entity_id, source)
);
CREATE INDEX catalog_annotations_urn ON catalog_annotations (lower(urn));
