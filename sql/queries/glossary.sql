-- name: definitions
-- Every visible definition in use, by term, and within a term the most trusted first.
SELECT id, text, terms, term_keys FROM memory_records r
WHERE term_keys <> '{}' AND in_force(r, :caller)
  AND note_visible(r, :caller, :persona, CAST(:usable AS text[]))
ORDER BY lower(terms[1]), reviewed DESC, id DESC

-- name: labelled
-- Each glossary term of dbt or DataHub, with the tables and columns that it labels.
SELECT label, array_agg(e.full_name ORDER BY e.full_name)
FROM catalog_annotations a JOIN catalog_entities e ON e.id = a.entity_id, unnest(a.terms) AS label
WHERE e.dropped_at IS NULL AND a.connection = ANY (CAST(:usable AS text[]))
GROUP BY label

-- name: defining
-- The visible notes that define one of some terms, the most trusted first.
SELECT * FROM memory_records r
WHERE term_keys && CAST(:keys AS text[]) AND is_live(status) AND note_visible(r, :caller, :persona, CAST(:usable AS text[]))
ORDER BY reviewed DESC, id DESC LIMIT :limit
