-- name: pushable
-- The notes that may come unasked, if they are `allowed`, and those that the session has had. It opens each query below.
WITH pushable AS NOT MATERIALIZED (
    SELECT id, text, anchor_ids, subject_ids, connections, terms, term_keys, trust, reviewed, created_at,
           kind = 'catalog' AS catalog, source IS NOT NULL AND kind IN ('fix', 'pattern', 'warning') AS mined,
           may_push(kind, owner, reviewed, :caller, :share_unreviewed) AS allowed, kind,
           content_hash, CASE kind WHEN 'catalog' THEN split_part(coalesce(source_key, ''), ' ', 1) END AS topic
    FROM memory_records r
    WHERE in_force(r, :caller) AND kind <> 'preference' AND NOT incidental
      AND note_visible(r, :caller, :persona, CAST(:usable AS text[])) AND words_cleared(r, :caller)
), had AS MATERIALIZED (
    SELECT unnest((SELECT CAST(:seen AS bigint[]))) AS id
)

-- name: candidates
-- The `wanted` notes, and the likeliest in one of the two pools below, with counts of all in that pool.
-- A pool of `too_many` is only counted. A note with `terms` is `termed`, unless it is a unit or a rule.
, placed AS NOT MATERIALIZED (
    SELECT *, id IN (SELECT id FROM had) AS seen, subject_ids && CAST(:columns AS bigint[]) AS on_column,
           anchor_ids && CAST(:anchors AS bigint[])
           -- What was mined upstream, and what the catalog says of a whole table there, is in names that a view lacks.
           OR subject_ids && CAST(:upstream AS bigint[]) AND NOT mined AND NOT (catalog AND anchor_ids <@ subject_ids)
           AS on_tables
    FROM pushable WHERE kind <> 'fix' OR subject_ids && CAST(:columns AS bigint[])  -- else it comes with its error
), on_tables AS MATERIALIZED (  -- read only as far as needed; with a LIMIT here, the planner would scan the whole store
    SELECT * FROM placed WHERE anchor_ids && (SELECT CAST(:reach AS bigint[])) AND on_tables
), found AS MATERIALIZED (
    {pool}
), best AS (
    SELECT f.*, coalesce(t.profile, '') AS profile, coalesce(t.nature, 'other') AS nature,
           terms <> '{}' AND coalesce(t.nature, '') NOT IN ('unit', 'rule') AS termed
    FROM (
        SELECT * FROM found
        WHERE allowed AND NOT seen AND id <> ALL (CAST(:wanted AS bigint[]))
          AND (SELECT count(*) FROM found) IS DISTINCT FROM CAST(:too_many AS integer)
        UNION ALL
        SELECT p.* FROM unnest((SELECT CAST(:wanted AS bigint[]))) AS given (id),
                        LATERAL (SELECT * FROM placed WHERE id = given.id AND allowed AND NOT seen OFFSET 0) p
    ) f LEFT JOIN LATERAL (SELECT weights, profile, nature FROM note_terms WHERE note_id = f.id OFFSET 0) t ON true
    ORDER BY id = ANY (CAST(:wanted AS bigint[])) DESC, catalog, mined, termed, catalog AND NOT on_column,
             (t.nature = 'rule' OR t.nature = 'unit' AND on_column) IS TRUE DESC,
             on_column AND t.nature IS DISTINCT FROM 'definition' DESC, t.weights <#> CAST(:weights AS sparsevec), id DESC
    LIMIT (SELECT :limit + cardinality(CAST(:wanted AS bigint[])))
), totals AS MATERIALIZED (
    SELECT count(*) FILTER (WHERE allowed AND NOT seen AND terms = '{}') AS fresh,
           count(*) FILTER (WHERE NOT allowed) AS withheld, count(*) FILTER (WHERE seen) AS seen,
           count(*) FILTER (WHERE allowed AND NOT mined) AS by_people, (SELECT count(*) FROM found) AS found,
           (SELECT count(*) > 0 FROM pushable WHERE term_keys && (SELECT CAST(:term_keys AS text[]))) AS defined,
           ARRAY(SELECT terms[1] FROM (
                     SELECT * FROM placed
                     WHERE term_keys <> '{}' AND anchor_ids && (SELECT CAST(:reach AS bigint[])) OFFSET 0
                 ) glossary
                 WHERE on_tables AND allowed AND NOT seen ORDER BY on_column DESC, reviewed DESC, id DESC
                 LIMIT (SELECT :named)) AS glossary
    FROM found WHERE NOT catalog
)
SELECT best.id, profile, nature, termed, catalog, topic, mined, reviewed, on_column, on_tables,
       text, subject_ids[1] AS subject,
       subject_ids && CAST(:wholes AS bigint[]) AS on_whole,
       -- dbt and DataHub give a note to a column that has only tests or tags, too.
       NOT catalog OR topic NOT IN ('dbt', 'datahub') OR (
           SELECT bool_or(description <> '') FROM catalog_annotations WHERE entity_id = subject_ids[1]
       ) AS describes,
       subject_ids = '{}' AS unfiled, NOT anchor_ids <@ subject_ids AS on_part,
       (SELECT count(*) FROM (SELECT unnest(anchor_ids)) own (anchor)
        WHERE anchor = ANY (CAST(:reach AS bigint[])) OR anchor = ANY (CAST(:columns AS bigint[])))
       / CAST(greatest(cardinality(anchor_ids), 1) AS real) AS share_read,
       CASE WHEN on_tables AND NOT anchor_ids && CAST(:anchors AS bigint[]) THEN (
           SELECT min(array_position(CAST(:upstream AS bigint[]), subject)) FROM unnest(subject_ids) AS subject
       ) END AS upstream,
       CASE WHEN :model <> 0 THEN (
           SELECT -(embedding <#> (SELECT CAST(:vector AS halfvec))) FROM note_embeddings e
           WHERE model_id = :model AND e.content_hash = best.content_hash
       ) END AS cosine,
       trust, coalesce((SELECT usefulness FROM note_usage WHERE note_id = best.id), 0) AS usefulness,
       date_part('epoch', created_at) AS written, CASE WHEN row_number() OVER () = 1 THEN to_json(totals) END AS totals
FROM totals LEFT JOIN best ON true

-- name: on_tables
-- All the tables' notes, unless they fill the pool.
SELECT * FROM on_tables LIMIT (SELECT :pool)

-- name: on_busy_tables
-- The newest rules and notes on the columns, the best of those with the statement's rarest words, and others to fill up.
SELECT DISTINCT ON (id) * FROM (
    (SELECT p.* FROM (
        SELECT note_id FROM note_terms
        WHERE nature IN ('unit', 'rule') AND anchor_ids && (SELECT CAST(:reach AS bigint[])) OFFSET 0
    ) rules, LATERAL (SELECT * FROM placed WHERE id = note_id AND on_tables AND allowed AND NOT seen OFFSET 0) p
    ORDER BY id DESC LIMIT (SELECT :pool))
    UNION ALL
    (SELECT * FROM (SELECT * FROM placed WHERE anchor_ids && (SELECT CAST(:columns AS bigint[])) OFFSET 0) on_columns
     WHERE allowed AND NOT seen ORDER BY mined, id DESC LIMIT (SELECT :pool))
    UNION ALL
    (SELECT p.* FROM (
        SELECT note_id FROM note_terms
        WHERE keys && (SELECT CAST(:keys AS integer[])) AND anchor_ids && (SELECT CAST(:reach AS bigint[]))
        ORDER BY weights <#> CAST(:weights AS sparsevec) OFFSET 0
    ) scored, LATERAL (SELECT * FROM placed WHERE id = note_id AND on_tables AND allowed AND NOT seen OFFSET 0) p
    LIMIT (SELECT 2 * :limit))
    UNION ALL
    (SELECT * FROM on_tables WHERE allowed AND NOT seen LIMIT (SELECT :limit))
) several

-- name: definitions
-- Each definition of these terms. Another connection's counts only where this one has none.
, defining AS (
    SELECT id, key, rank() OVER (PARTITION BY key ORDER BY connections = '{}' OR :connection = ANY (connections) DESC)
    FROM pushable, unnest(term_keys) AS key
    WHERE term_keys && (SELECT CAST(:term_keys AS text[])) AND key = ANY (CAST(:term_keys AS text[])) AND allowed
)
SELECT r.*, key, id IN (SELECT id FROM had) AS seen FROM defining JOIN memory_records r USING (id) WHERE rank = 1
ORDER BY r.reviewed DESC, r.kind = 'catalog', id DESC LIMIT 100

-- name: facts
-- What people taught, for a briefing: first what is filed on nothing, which no statement brings, then the most used.
SELECT r.*, total FROM (
    SELECT id, count(*) OVER () AS total,
           row_number() OVER (ORDER BY subject_ids <> '{}', usefulness DESC NULLS LAST, reviewed DESC, id DESC) AS place
    FROM pushable LEFT JOIN note_usage ON note_id = id
    WHERE allowed AND kind IN ('insight', 'note') ORDER BY place LIMIT :limit
) first JOIN memory_records r USING (id) ORDER BY place
