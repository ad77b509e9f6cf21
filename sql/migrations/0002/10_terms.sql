ALTER TABLE memory_records
    ADD COLUMN terms text[] NOT NULL DEFAULT '{}',
    ADD COLUMN term_keys text[] NOT NULL DEFAULT '{}';
CREATE INDEX memory_records_terms ON memory_records USING gin (term_keys) WITH (fastupdate = off);
COMMENT ON COLUMN memory_records.terms IS 'The business term that it defines, then that term''s other names.';
COMMENT ON COLUMN memory_records.term_keys IS 'The same, in a form that ignores letter case, spacing and plurals.';
