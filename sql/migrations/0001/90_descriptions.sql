-- Shown beside each column on an asset's page in the Dagster UI.
COMMENT ON COLUMN memory_records.kind IS 'insight, note, preference, fix, pattern, warning or catalog.';
COMMENT ON COLUMN memory_records.text IS 'The claim. It never changes: an edit is a new row.';
COMMENT ON COLUMN memory_records.content_hash IS 'Of the normalised text, kind, subjects and connections.';
COMMENT ON COLUMN memory_records.owner IS 'Who may change it: an email, or "pipeline".';
COMMENT ON COLUMN memory_records.persona IS 'Who may see it. Null: all personas.';
COMMENT ON COLUMN memory_records.connections IS 'A reader must be allowed to use all of these.';
COMMENT ON COLUMN memory_records.subjects IS 'The full names of what it is about.';
COMMENT ON COLUMN memory_records.subject_ids IS 'The same, as ids of catalog_entities.';
COMMENT ON COLUMN memory_records.subject_types IS 'Each column''s type when the claim was made or last confirmed.';
COMMENT ON COLUMN memory_records.anchor_ids IS 'The subjects, and the tables that hold them.';
COMMENT ON COLUMN memory_records.category IS 'Of an insight. It chooses the catalog change.';
COMMENT ON COLUMN memory_records.confidence IS 'Of an insight''s author: high, medium or low.';
COMMENT ON COLUMN memory_records.suggested_actions IS 'Catalog changes that an insight''s author asks for.';
COMMENT ON COLUMN memory_records.check_sql IS 'A query that is true while the claim holds.';
COMMENT ON COLUMN memory_records.required_filter IS 'A predicate that queries on the subject should have.';
COMMENT ON COLUMN memory_records.source IS 'The asset that owns the row. Null: a person or an agent wrote it.';
COMMENT ON COLUMN memory_records.source_key IS 'What a derived note is about, which stays when its text changes.';
COMMENT ON COLUMN memory_records.status IS 'Live while active, pending, approved or applied.';
COMMENT ON COLUMN memory_records.reviewed IS 'An admin approved or imported it.';
COMMENT ON COLUMN memory_records.verified IS 'Its check held, or it was read from the catalog.';
COMMENT ON COLUMN memory_records.trust IS 'verified, reviewed, observed or claimed.';
COMMENT ON COLUMN memory_records.stale_reason IS 'Why it is withheld. Null: it is not.';
COMMENT ON COLUMN memory_records.replaces IS 'The note that it supersedes, or will once it is approved.';
COMMENT ON COLUMN memory_records.superseded_by IS 'Its next version.';
COMMENT ON COLUMN memory_records.last_change IS 'The latest of its rows in memory_events.';

COMMENT ON COLUMN memory_events.actor IS 'An email, or "pipeline".';
COMMENT ON COLUMN memory_events.change IS 'What happened. The columns after `reason` are the state that it left.';

COMMENT ON COLUMN catalog_entities.id IS 'A hash of the name, so a rebuild gives the same ids.';
COMMENT ON COLUMN catalog_entities.kind IS 'connection, schema, table, column, index or datatype.';
COMMENT ON COLUMN catalog_entities.table_name IS 'Of a column or an index, else empty.';
COMMENT ON COLUMN catalog_entities.full_name IS 'As a note''s subject shows it.';
COMMENT ON COLUMN catalog_entities.name_key IS 'The name, case-folded.';
COMMENT ON COLUMN catalog_entities.table_id IS 'The table itself, or the one that holds this column or index.';
COMMENT ON COLUMN catalog_entities.type IS 'Of a column.';
COMMENT ON COLUMN catalog_entities.sampled IS 'Seen in sample rows, not declared.';
COMMENT ON COLUMN catalog_entities.details IS 'Of a table: its columns, keys and indexes.';
COMMENT ON COLUMN catalog_entities.dropped_at IS 'When the warehouse first lacked it. Null: it is there.';

COMMENT ON COLUMN note_deliveries.session IS 'A hash of the caller and their session''s name.';
COMMENT ON COLUMN note_deliveries.via IS 'ambient (with a result), error, search or briefing.';

COMMENT ON COLUMN note_usage.usefulness IS 'From -1 to 1. It breaks near-ties in ranking.';

COMMENT ON COLUMN note_verifications.held IS 'The check''s last answer. A run that could not check leaves it as it was.';
COMMENT ON COLUMN note_verifications.problem IS 'The kind of error that stopped the last run.';

COMMENT ON COLUMN query_events.fingerprint IS 'Of the statement, whatever its literals, spacing and letter case.';
COMMENT ON COLUMN query_events.shape_id IS 'Its row in query_shapes.';
COMMENT ON COLUMN query_events.persona IS 'Who may see what it teaches. Null: all personas.';
COMMENT ON COLUMN query_events.sql IS 'Without its literals and comments.';
COMMENT ON COLUMN query_events.reads IS 'The tables and columns that it read.';
COMMENT ON COLUMN query_events.error_class IS 'Null if the statement ran.';
COMMENT ON COLUMN query_events.error IS 'The engine''s message, without its literals.';
COMMENT ON COLUMN query_events.import_key IS 'Of an imported event, so that a second import adds nothing.';

COMMENT ON COLUMN datahub_proposals.subject_id IS 'The table or column to change, in catalog_entities.';
COMMENT ON COLUMN datahub_proposals.kind IS 'description, tag, term, link or deprecation.';
COMMENT ON COLUMN datahub_proposals.problem IS 'Why it can never be made, such as a link with no URL.';
