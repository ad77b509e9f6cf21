ALTER TABLE memory_records
    ADD COLUMN rewords boolean NOT NULL DEFAULT false,
    ADD COLUMN declined text[] NOT NULL DEFAULT '{}',
    ADD COLUMN inherited text[] NOT NULL DEFAULT '{}',
    ADD COLUMN audience text[] NOT NULL DEFAULT '{}',
    ADD COLUMN catalog_due boolean NOT NULL DEFAULT false,
    ADD COLUMN kept_at timestamptz,
    ADD COLUMN corrected_by bigint,
    ADD COLUMN correctors text[] NOT NULL DEFAULT '{}',
    ADD COLUMN rivals bigint[] NOT NULL DEFAULT '{}',
    ADD COLUMN disputed text;
COMMENT ON COLUMN memory_records.rewords IS 'It is an edit of the note that it replaces, and not a correction.';
COMMENT ON COLUMN memory_records.declined IS 'Which of filter, check and terms it will not take from a note that it replaces.';
COMMENT ON COLUMN memory_records.inherited IS 'Which of them it took on being approved, and gives back if that is undone.';
COMMENT ON COLUMN memory_records.audience IS 'The personas and people who saw what it replaced, and so see it; * is everyone.';
COMMENT ON COLUMN memory_records.catalog_due IS 'Agents have it as applied, but no changeset has written it to the catalog.';
COMMENT ON COLUMN memory_records.kept_at IS 'When a steward last kept it, which settled the doubts raised until then.';
COMMENT ON COLUMN memory_records.corrected_by IS 'The newest correction of it that waits for review.';
COMMENT ON COLUMN memory_records.correctors IS 'The people who are handed their own correction in its place.';
COMMENT ON COLUMN memory_records.rivals IS 'The other waiting corrections of the note that it corrects.';
COMMENT ON COLUMN memory_records.disputed IS 'Why it is doubted, in our own words, since everyone who gets the note reads this.';

ALTER TABLE memory_events ADD COLUMN earlier_types text[];
COMMENT ON COLUMN memory_events.earlier_types IS 'Of a confirmation: the types that the note was about until then.';

CREATE INDEX memory_records_corrections ON memory_records (replaces) WHERE replaces IS NOT NULL;
CREATE INDEX memory_records_labelled ON memory_records (id) WHERE disputed IS NOT NULL OR corrected_by IS NOT NULL;
CREATE INDEX memory_records_rejected ON memory_records USING gin (anchor_ids) WHERE status IN ('rejected', 'rolled_back');
CREATE INDEX memory_events_doubts ON memory_events (note_id) WHERE change IN ('contradicted', 'forget_requested');

CREATE OR REPLACE FUNCTION note_visible(r memory_records, caller text, caller_persona text, usable text[])
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN may_see(
    r.kind, r.status, r.owner, CASE WHEN NOT r.audience && ARRAY['*', caller, caller_persona] THEN r.persona END,
    r.connections, caller, caller_persona, usable
);

-- Whether a note holds for the caller: it is live, it is not stale, and they have not corrected it.
CREATE FUNCTION in_force(r memory_records, caller text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN is_live(r.status) AND r.stale_reason IS NULL AND caller <> ALL (r.correctors);

CREATE FUNCTION corrections_of(target bigint) RETURNS SETOF memory_records LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_records WHERE replaces = target AND is_live(status) AND NOT reviewed
$$;

-- The doubts about a live note that no steward has settled. Only each person's last verdict counts.
-- A correction shares its target's terms, and two warehouses may each have their own meaning of a word.
CREATE FUNCTION doubts_of(r memory_records)
RETURNS TABLE (cause text, raised_by text, reason text, at timestamptz, other_id bigint) LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT 'wrong', caller, reason, at, CAST(NULL AS bigint)
        FROM (SELECT DISTINCT ON (caller) * FROM note_feedback WHERE note_id = r.id ORDER BY caller, id DESC) latest
        WHERE verdict = 'wrong'
        UNION ALL
        SELECT CASE change WHEN 'contradicted' THEN 'rows' ELSE 'forget' END, actor, reason, at, NULL
        FROM memory_events WHERE note_id = r.id AND change IN ('contradicted', 'forget_requested')
        UNION ALL (
            SELECT 'term', o.owner, r.terms[(SELECT min(array_position(r.term_keys, key)) FROM unnest(o.term_keys) key)],
                   o.created_at, o.id
            FROM memory_records o
            WHERE r.term_keys <> '{}' AND r.stale_reason IS NULL AND o.term_keys && r.term_keys
              AND is_live(o.status) AND o.stale_reason IS NULL AND lower(o.text) <> lower(r.text)
              AND (o.connections && r.connections OR o.connections = '{}' OR r.connections = '{}')
              AND (o.replaces IS NULL OR o.reviewed)
              AND (r.replaces IS NULL OR r.reviewed OR NOT EXISTS (SELECT FROM corrections_of(o.id)))
              AND o.created_at > coalesce(r.kept_at, '-infinity')
            LIMIT 20
        )
    ) doubt (cause, raised_by, reason, at, other_id)
    WHERE is_live(r.status) AND at > coalesce(r.kept_at, '-infinity')
$$;

-- Derive `corrected_by`, `correctors`, `rivals` and `disputed` for some notes, and for those that they bear on.
CREATE FUNCTION label_notes(ids bigint[]) RETURNS integer LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    keys text[] := ARRAY(SELECT DISTINCT unnest(term_keys) FROM memory_records WHERE id = ANY (ids));
    changed integer;
BEGIN
    -- Both locks make two writers take turns, so that the second sees what the first did.
    ids := ARRAY(
        WITH RECURSIVE reached (id) AS (
            SELECT unnest(ids)
            UNION
            SELECT replaces FROM memory_records JOIN reached USING (id) WHERE replaces IS NOT NULL
        )
        SELECT id FROM memory_records WHERE id = ANY (ARRAY(SELECT id FROM reached)) ORDER BY id FOR NO KEY UPDATE
    );
    IF keys <> '{}' THEN
        PERFORM pg_advisory_xact_lock(hashtextextended('terms', 2));
        ids := ids || ARRAY(SELECT id FROM memory_records WHERE term_keys && keys AND is_live(status));
    END IF;
    ids := ids || ARRAY(SELECT id FROM memory_records WHERE replaces = ANY (ids));

    WITH labels AS MATERIALIZED (
        SELECT r.id, (SELECT max(c.id) FROM corrections_of(r.id) c WHERE is_live(r.status)) AS corrected_by,
               ARRAY(
                   WITH RECURSIVE waiting AS (
                       SELECT id, owner, stale_reason FROM corrections_of(r.id) WHERE is_live(r.status)
                       UNION
                       SELECT c.id, c.owner, c.stale_reason FROM waiting, corrections_of(waiting.id) c WHERE c.id <> r.id
                   )
                   SELECT DISTINCT owner FROM waiting WHERE stale_reason IS NULL ORDER BY owner
               ) AS correctors,
               ARRAY(
                   SELECT c.id FROM corrections_of(r.replaces) c
                   WHERE c.id <> r.id AND is_live(r.status) AND NOT r.reviewed ORDER BY c.id
               ) AS rivals,
               (
                   SELECT string_agg(said, ' ' ORDER BY cause DESC) FROM (
                       SELECT cause, CASE cause
                           WHEN 'wrong' THEN CASE count(*) WHEN 1 THEN 'Someone' ELSE count(*) || ' people' END
                                             || ' called it wrong.'
                           WHEN 'term' THEN 'Another note also defines "' || min(reason) || '".'
                           WHEN 'rows' THEN 'Returned rows contradicted it.'
                           ELSE 'Its author asked to withdraw it.'
                       END AS said
                       FROM doubts_of(r) GROUP BY cause
                   ) causes
               ) AS disputed
        FROM memory_records r WHERE r.id = ANY (ids)
    )
    UPDATE memory_records r
    SET corrected_by = l.corrected_by, correctors = l.correctors, rivals = l.rivals, disputed = l.disputed
    FROM labels l
    WHERE r.id = l.id AND (r.corrected_by, r.correctors, r.rivals, r.disputed)
                          IS DISTINCT FROM (l.corrected_by, l.correctors, l.rivals, l.disputed);
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END
$$;

-- The same for every note that has a label or might need one. A waiting correction first catches up with its target.
CREATE FUNCTION label_all_notes() RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    FOR step IN 1..100 LOOP
        UPDATE memory_records c SET replaces = t.superseded_by FROM memory_records t
        WHERE t.id = c.replaces AND t.superseded_by <> c.id AND NOT c.reviewed AND c.status <> 'superseded';
        EXIT WHEN NOT FOUND;
    END LOOP;
    RETURN label_notes(ARRAY(
        SELECT id FROM memory_records WHERE disputed IS NOT NULL OR corrected_by IS NOT NULL
        UNION SELECT id FROM memory_records WHERE is_live(status) AND (replaces IS NOT NULL AND NOT reviewed OR term_keys <> '{}')
        UNION SELECT note_id FROM note_feedback WHERE verdict = 'wrong'
        UNION SELECT note_id FROM memory_events WHERE change IN ('contradicted', 'forget_requested')
    ));
END
$$;

SELECT label_all_notes();
