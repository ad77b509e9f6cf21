-- name: grounds
-- All in the store that a call's advice rests on: its stamp, which a transaction that writes has none of, and what the
-- session was handed. Also which of some words any note has, and which of some terms any defines.
SELECT (SELECT bit_xor(stamp) FROM memory_stamps WHERE pg_current_xact_id_if_assigned() IS NULL) AS stamp,
       md5(string_agg(concat(note_id, via, at > CAST(:since AS timestamptz)), '' ORDER BY id)) AS history,
       array_agg(note_id ORDER BY id) FILTER (WHERE via = 'briefing' AND at > CAST(:since AS timestamptz)) AS briefed,
       ARRAY(SELECT key FROM unnest((SELECT CAST(:keys AS integer[]))) AS key
             WHERE (SELECT count(*) FROM note_terms WHERE keys @> ARRAY[key]) > 0) AS written,
       ARRAY(SELECT key FROM unnest((SELECT CAST(:term_keys AS text[]))) AS key
             WHERE (SELECT count(*) FROM memory_records WHERE term_keys @> ARRAY[key]) > 0) AS defined
FROM note_deliveries WHERE session = (SELECT CAST(:session AS text))
