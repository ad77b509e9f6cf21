-- name: ready
-- Approved insights and the successors of applied ones, if they are not stale, oldest first. For an export, also those
-- that were applied to the store alone.
SELECT r.id
FROM memory_records r
LEFT JOIN changeset_insights i ON i.insight_id = r.id AND i.stage <> 'rolled_back'
LEFT JOIN changesets c ON c.id = i.changeset_id
WHERE r.reviewed AND is_live(r.status) AND r.stale_reason IS NULL
  AND (r.status = 'approved' OR r.catalog_due OR (:exporting AND i.stage = 'applied' AND c.destination = 'store'))
  AND (CAST(:anchors AS bigint[]) IS NULL OR r.anchor_ids && CAST(:anchors AS bigint[]))
  AND (CAST(:connection AS text) IS NULL OR :connection = ANY (r.connections))
ORDER BY r.id

-- name: proposed
-- Which of the insights have their proposals stored.
SELECT DISTINCT insight_id FROM datahub_proposals WHERE insight_id = ANY (CAST(:ids AS bigint[]))

-- name: entities_named
-- The tables, columns and indexes that suggested actions name.
SELECT connection, kind, schema_name, table_name, name, type FROM catalog_entities
WHERE connection = ANY (:connections) AND full_name = ANY (:names) AND table_id IS NOT NULL

-- name: propose
-- Store the proposals of some insights.
INSERT INTO datahub_proposals SELECT * FROM json_populate_recordset(CAST(NULL AS datahub_proposals), CAST(:rows AS json))

-- name: proposals
-- With their subjects, and what their marks are made from.
SELECT p.insight_id, p.position, p.kind AS change_kind, p.value, p.problem, r.category, r.created_at,
       e.connection, e.kind, e.schema_name, e.table_name, e.name, e.type
FROM datahub_proposals p
JOIN memory_records r ON r.id = p.insight_id
JOIN catalog_entities e ON e.id = p.subject_id
WHERE p.insight_id = ANY (CAST(:ids AS bigint[]))
ORDER BY p.insight_id, p.position

-- name: withdraw
-- Drop the proposals of insights that no longer wait to be applied.
DELETE FROM datahub_proposals WHERE insight_id NOT IN (SELECT unnest(CAST(:ids AS bigint[])))

-- name: preview
-- The newest proposals. An insight is not public until it is applied, so only a public one shows its words.
SELECT p.insight_id, p.kind AS change, r.category, r.changed_at AS approved_at,
       CASE WHEN note_public(r, :open) THEN e.full_name END AS subject,
       CASE WHEN note_public(r, :open) THEN p.value ELSE '(not public)' END AS value
FROM datahub_proposals p
JOIN memory_records r ON r.id = p.insight_id
JOIN catalog_entities e ON e.id = p.subject_id
ORDER BY p.insight_id DESC, p.position LIMIT 10

-- name: decision_counts
-- What reviewers decided. The total grows with every decision, even one that commits late.
SELECT count(*) AS total,
       count(*) FILTER (WHERE change = 'approved') AS approved,
       count(*) FILTER (WHERE change = 'rejected') AS rejected,
       count(*) FILTER (WHERE change = 'applied') AS applied,
       count(*) FILTER (WHERE change = 'rolled_back') AS rolled_back
FROM memory_events WHERE change IN ('approved', 'rejected', 'applied', 'rolled_back')

-- name: latest_decisions
-- Without who decided or why, which not every persona may see.
SELECT note_id, change AS decision, at FROM memory_events
WHERE change IN ('approved', 'rejected', 'applied', 'rolled_back') ORDER BY id DESC LIMIT 10

-- name: insight_changes
-- Grows whenever an insight that a person approved changes its state, and whenever a decision is undone or inherited.
SELECT count(*) FROM memory_events e JOIN memory_records r ON r.id = e.note_id
WHERE r.kind = 'insight' AND e.reviewed OR e.change IN ('undone', 'inherited')

-- name: erase
-- Remove the insights' words from proposals and the journal, and list the datasets that they were sent to.
WITH proposals AS (
    DELETE FROM datahub_proposals WHERE insight_id = ANY (CAST(:ids AS bigint[]))
), notes AS (
    UPDATE changesets SET review_notes = NULL
    WHERE id IN (SELECT changeset_id FROM changeset_insights WHERE insight_id = ANY (CAST(:ids AS bigint[])))
)
UPDATE changeset_changes SET value = '', detail = NULL WHERE insight_id = ANY (CAST(:ids AS bigint[])) RETURNING urn

-- name: resample
-- The planner's statistics keep samples of each column's values.
ANALYZE datahub_proposals, changesets, changeset_changes
