-- Together these stamps change with every transaction that changes what a statement may be handed, and so tell a
-- server whether what it remembers of the store still holds. There are many, so that no writer waits for another.
CREATE TABLE memory_stamps (slot integer PRIMARY KEY, stamp bigint NOT NULL) WITH (fillfactor = 50);
INSERT INTO memory_stamps SELECT slot, 0 FROM generate_series(0, 63) AS slot;

CREATE FUNCTION restamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('knowledge.stamped', true) IS DISTINCT FROM 'yes' THEN
        UPDATE memory_stamps SET stamp = hashtextextended(CAST(gen_random_uuid() AS text), 0)
        WHERE slot = coalesce((SELECT slot FROM memory_stamps LIMIT 1 FOR UPDATE SKIP LOCKED), 0);
        PERFORM set_config('knowledge.stamped', 'yes', true);
    END IF;
    RETURN NULL;
END
$$;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'memory_records', 'note_terms', 'term_statistics', 'note_usage', 'catalog_entities', 'catalog_annotations',
        'catalog_reads'
    ] LOOP
        EXECUTE format(
            'CREATE TRIGGER restamp AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON %I EXECUTE FUNCTION restamp()', name
        );
    END LOOP;
END
$$;
