ALTER TABLE memory_records ADD COLUMN origin text;
COMMENT ON COLUMN memory_records.origin IS 'The file and line that it was read from. It follows a passage that moves.';
