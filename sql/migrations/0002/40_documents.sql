ALTER TABLE memory_records ADD COLUMN origin text;
COMMENT ON COLUMN memory_records.origin IS 'The file and line that it was read from. It follows a passage that moves.';

ALTER TABLE catalog_annotations ADD COLUMN topics jsonb NOT NULL DEFAULT '[]';
COMMENT ON COLUMN catalog_annotations.topics IS 'Fields of a struct and metrics, each of which gets a note of its own.';
