"""Files of notes and of queries, read into the store."""
