-- Derived from each note's text and subjects, and narrow, so that thousands are scored in a millisecond.
CREATE TABLE note_terms (
    note_id bigint PRIMARY KEY REFERENCES memory_records,
    version smallint NOT NULL,
    anchor_ids bigint[] NOT NULL,
    keys integer[] NOT NULL,
    weights sparsevec NOT NULL,
    profile bytea NOT NULL
);
-- A pending list would slow every read after an import.
CREATE INDEX note_terms_keys ON note_terms USING gin (keys, anchor_ids) WITH (fastupdate = off);

-- One row, which each server reads whole when its fingerprint changes.
CREATE TABLE term_statistics (
    fingerprint text NOT NULL,
    notes integer NOT NULL,
    counts bytea NOT NULL
);
COMMENT ON COLUMN term_statistics.fingerprint IS 'Changes when the counts do, so that servers read them again.';
COMMENT ON COLUMN term_statistics.notes IS 'Live notes that were counted.';
COMMENT ON COLUMN term_statistics.counts IS 'The hash of each term that two or more notes have, and how many have it.';
INSERT INTO term_statistics VALUES ('', 0, '');

CREATE TABLE embedding_models (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    provider text NOT NULL,
    name text NOT NULL,
    dimensions integer NOT NULL,
    UNIQUE (provider, name, dimensions)
);

-- Each model's rows get an HNSW index of their own, which the note_embeddings asset makes.
CREATE TABLE note_embeddings (
    model_id integer NOT NULL REFERENCES embedding_models,
    content_hash text COLLATE "C" NOT NULL,
    embedding halfvec NOT NULL,
    PRIMARY KEY (content_hash, model_id)
);
ALTER TABLE note_embeddings ALTER embedding SET STORAGE MAIN;
COMMENT ON COLUMN note_embeddings.model_id IS 'The provider and model, in embedding_models.';
COMMENT ON COLUMN note_embeddings.content_hash IS 'Of the claim, so that its copies and versions share one vector.';
COMMENT ON COLUMN note_embeddings.embedding IS 'Of the subjects'' names and the text. Its length is 1.';

CREATE INDEX memory_records_content ON memory_records (content_hash COLLATE "C");
