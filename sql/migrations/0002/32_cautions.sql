-- A notice tells a conversation that a note which it was handed has stopped holding.
ALTER TABLE note_deliveries DROP CONSTRAINT note_deliveries_via_check,
    ADD CONSTRAINT note_deliveries_via_check CHECK (via IN ('ambient', 'error', 'search', 'briefing', 'unsure', 'notice'));

-- A rough sieve, so that rows are held only against the few notes that may say what type they have, or that none is null.
ALTER TABLE memory_records ADD COLUMN describes_values boolean NOT NULL GENERATED ALWAYS AS (
    kind IN ('insight', 'note') AND text ~* (
        '\m(is|are|as|holds|contains|always) +(an? +)?(plain +)?(text|string|varchar|numeric|number|integer)'
        || '|(never|not|n.t|no|non)[ -]+(\w+ +)?(null|missing)|\malways +(set|filled|present|populated)'
    )
) STORED;
COMMENT ON COLUMN memory_records.describes_values IS 'Returned rows might contradict it.';
CREATE INDEX memory_records_describing ON memory_records USING gin (anchor_ids) WITH (fastupdate = off)
WHERE describes_values;

-- All that a reply must warn of beside its notes. It is a function with one plan of its own, so that it can ride in a
-- query that is made anyway: with nothing to say, it costs four index probes. `columns` is NULL for all of them.
CREATE FUNCTION cautions(
    chat text, unstored bigint[], tables bigint[], columns bigint[],
    reader text, reader_persona text, usable text[], share_unreviewed boolean
) RETURNS json LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_mergejoin = off SET enable_hashjoin = off SET jit = off AS $$
BEGIN
    RETURN json_agg(caution) FROM (
        SELECT CASE WHEN told THEN 'back' ELSE 'withdrawn' END AS kind, r.id AS note_id,
               CAST(NULL AS bigint[]) AS subject_ids, CASE WHEN told THEN r.text END AS text
        FROM (
            SELECT note_id, max(id) IS NOT DISTINCT FROM max(id) FILTER (WHERE via = 'notice') AS told
            FROM note_deliveries WHERE session = chat GROUP BY note_id
            UNION ALL
            SELECT unnest(unstored), false
        ) handed JOIN memory_records r ON r.id = note_id
        WHERE told = in_force(r, reader) AND (NOT told OR note_visible(r, reader, reader_persona, usable)
                                                          AND may_push(kind, owner, reviewed, reader, share_unreviewed))
        UNION ALL (
            SELECT 'waiting', id, NULL, stale_reason FROM memory_records r
            WHERE waits_on && tables AND is_live(status) AND stale_reason IS NOT NULL AND reader <> ALL (correctors)
              AND note_visible(r, reader, reader_persona, usable) AND may_push(kind, owner, reviewed, reader, share_unreviewed)
            LIMIT 100
        )
        UNION ALL
        SELECT DISTINCT ON (entity_id) 'deprecated', NULL, NULL,
               (SELECT full_name FROM catalog_entities WHERE id = entity_id) || ' is ' || deprecation
        FROM catalog_annotations WHERE entity_id = ANY (tables || columns) AND deprecation IS NOT NULL
        UNION ALL (
            SELECT 'describes', id, subject_ids, text FROM memory_records r
            WHERE describes_values AND anchor_ids && tables AND (columns IS NULL OR subject_ids && (tables || columns))
              AND in_force(r, reader) AND note_visible(r, reader, reader_persona, usable)
              AND may_push(kind, owner, reviewed, reader, share_unreviewed)
            LIMIT 20
        )
    ) caution;
END
$$;
