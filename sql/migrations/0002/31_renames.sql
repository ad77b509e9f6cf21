-- What tells a rename from a drop: something appeared in the same read, and in the same place.
ALTER TABLE catalog_entities ADD COLUMN added_at timestamptz, ADD COLUMN position integer;
COMMENT ON COLUMN catalog_entities.added_at IS 'The read that first found it, or found it again.';
COMMENT ON COLUMN catalog_entities.position IS 'Of a column, among its table''s.';
CREATE INDEX catalog_entities_dropped ON catalog_entities (name_key) WHERE dropped_at IS NOT NULL;
CREATE INDEX catalog_entities_table ON catalog_entities (table_id) WHERE kind = 'column';

ALTER TABLE memory_records ADD COLUMN waits_on bigint[];
COMMENT ON COLUMN memory_records.waits_on IS 'While a name that it uses is gone: the tables whose queries are told so.';
CREATE INDEX memory_records_waiting ON memory_records USING gin (waits_on) WITH (fastupdate = off)
WHERE waits_on IS NOT NULL;
