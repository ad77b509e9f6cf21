-- What each part of a connection's catalog was last built from, so that a pass with nothing new does nothing.
CREATE TABLE catalog_versions (
    connection text NOT NULL,
    part text NOT NULL,  -- dbt, datahub or notes
    version text NOT NULL,
    PRIMARY KEY (connection, part)
);

-- The latest runs of each note's check_sql.
CREATE TABLE note_verifications (
    note_id bigint PRIMARY KEY,
    held boolean,  -- its last answer, which a run that could not check leaves as it was
    answered_at timestamptz,
    tried_at timestamptz NOT NULL,
    problem text  -- the kind of error that stopped the last run; never its message, which may hold literals
);
