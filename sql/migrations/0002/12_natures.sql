ALTER TABLE note_terms ADD COLUMN nature text NOT NULL DEFAULT 'other';
COMMENT ON COLUMN note_terms.nature IS 'What its wording makes it: a unit, a rule, a definition or other.';
-- However many notes a table has, its rules and its glossary are found without reading the others.
CREATE INDEX note_terms_rules ON note_terms USING gin (anchor_ids) WITH (fastupdate = off)
WHERE nature IN ('unit', 'rule');
CREATE INDEX memory_records_glossary ON memory_records USING gin (anchor_ids) WITH (fastupdate = off)
WHERE term_keys <> '{}';
