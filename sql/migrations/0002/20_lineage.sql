-- One row for each view and each table of a dbt project.
CREATE TABLE column_lineage (
    connection text NOT NULL,
    schema_name text NOT NULL,
    table_name text NOT NULL,
    problem text CHECK (problem IN ('unparsable', 'cycle', 'no SQL')),
    copied integer NOT NULL,
    derived integer NOT NULL,
    derivation json NOT NULL,
    PRIMARY KEY (connection, schema_name, table_name)
);
COMMENT ON COLUMN column_lineage.table_name IS 'A view, or a table of a dbt project.';
COMMENT ON COLUMN column_lineage.problem IS 'Why its lineage is not whole: unparsable, cycle or no SQL.';
COMMENT ON COLUMN column_lineage.copied IS 'How many of its columns are copies of others.';
COMMENT ON COLUMN column_lineage.derived IS 'How many are computed from others.';
COMMENT ON COLUMN column_lineage.derivation IS 'Its SQL, its parents, the inputs of each column, and its keys.';

-- Beside the fingerprint that each query reads anyway, so that a server learns of new lineage at no cost.
ALTER TABLE catalog_reads ADD COLUMN lineage_version text NOT NULL DEFAULT '';
