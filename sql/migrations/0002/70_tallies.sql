-- Running totals of the two logs, so that no report reads a whole one. A row whose subject is 0 counts all of a day,
-- in UTC. Any other counts one table or note in the week that starts on that day. Read them through the two views,
-- which add the rows that are not tallied yet.
CREATE TABLE tally_marks (log text PRIMARY KEY, upto bigint NOT NULL);

CREATE TABLE query_tallies (
    table_id bigint,
    day date,
    persona text,  -- '': imported, or a day's total
    queries bigint NOT NULL,
    by_agents bigint NOT NULL,  -- not imported
    failures bigint NOT NULL,
    repeated bigint NOT NULL,  -- failures with an error that another session had met; counted by day only
    PRIMARY KEY (table_id, day, persona)
);

CREATE TABLE delivery_tallies (
    note_id bigint,
    day date,
    deliveries bigint NOT NULL,
    last_at timestamptz NOT NULL,
    PRIMARY KEY (note_id, day)
);

CREATE FUNCTION utc_start(unit text, at timestamptz) RETURNS date LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CAST(date_trunc(unit, at AT TIME ZONE 'UTC') AS date);

CREATE FUNCTION tallied(name text) RETURNS bigint LANGUAGE sql STABLE
RETURN coalesce((SELECT upto FROM tally_marks WHERE log = name), 0);

-- The id up to which no row can still arrive: the last one, at a moment when nobody is writing. NULL if somebody is.
CREATE FUNCTION settled_id(log regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    last bigint;
BEGIN
    EXECUTE format('LOCK %s IN SHARE MODE NOWAIT', log);
    EXECUTE format('SELECT max(id) FROM %s', log) INTO last;
    RAISE lock_not_available;  -- leaving by an error gives the lock back at once
EXCEPTION WHEN lock_not_available THEN
    RETURN last;
END
$$;

-- What makes two failures the same error. An outage is nobody's mistake, so it is none.
CREATE FUNCTION error_key(connection text, error_class text, error_name text, error text)
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(
    connection || ' ' || nullif(error_class, 'unavailable') || ' ' || coalesce(nullif(error_name, ''), error, ''), 0
);
CREATE INDEX query_events_errors ON query_events (error_key(connection, error_class, error_name, error), at, id)
WHERE error_class IS NOT NULL;

-- When each failure from `since` on met an error that another session had met in the 28 days before, among the
-- events up to an id. Another session last met it just before the latest change of session.
CREATE FUNCTION repeated_failures(since timestamptz, upto bigint) RETURNS SETOF timestamptz LANGUAGE sql STABLE AS $$
    WITH failures AS NOT MATERIALIZED (
        SELECT error_key(connection, error_class, error_name, error) AS error, session_id, at, id
        FROM query_events WHERE error_class IS NOT NULL AND id + 0 <= upto AND at >= since - interval '28 days'
    ), recent AS (
        SELECT * FROM failures WHERE at >= since AND error IS NOT NULL
    ), latest AS (
        SELECT f.* FROM (SELECT DISTINCT error FROM recent) AS met, LATERAL (
            SELECT * FROM failures WHERE error = met.error AND at < since ORDER BY at DESC, id DESC LIMIT 1
        ) AS f
    ), others AS (
        SELECT f.* FROM latest, LATERAL (
            SELECT * FROM failures WHERE error = latest.error AND at < since AND session_id <> latest.session_id
            ORDER BY at DESC, id DESC LIMIT 1
        ) AS f
    ), turns AS (
        SELECT error, at, id, CASE WHEN lag(session_id) OVER earlier <> session_id THEN lag(at) OVER earlier END AS turned
        FROM (TABLE others UNION ALL TABLE latest UNION ALL TABLE recent) AS met
        WINDOW earlier AS (PARTITION BY error ORDER BY at, id)
    )
    SELECT at FROM (SELECT at, at - max(turned) OVER (PARTITION BY error ORDER BY at, id) AS gap FROM turns) AS gaps
    WHERE at >= since AND gap <= interval '28 days'
$$;

-- What the events in a range of ids add. An imported failure can make a repeat of a later one that was tallied before.
CREATE FUNCTION queries_between(after bigint, upto bigint) RETURNS SETOF query_tallies LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    since timestamptz := (
        SELECT min(at) FILTER (WHERE error_class IS NOT NULL) FROM query_events WHERE id > after AND id <= upto
    );
BEGIN
    RETURN QUERY
    WITH new AS (
        SELECT utc_start('day', at) AS day, coalesce(persona, '') AS persona, table_ids, count(*) AS queries,
               count(*) FILTER (WHERE import_key IS NULL) AS by_agents,
               count(*) FILTER (WHERE error_class <> 'unavailable') AS failures
        FROM query_events WHERE id > after AND id <= upto GROUP BY 1, 2, 3
    ), parts AS (
        SELECT 0 AS table_id, day, '' AS persona, queries, by_agents, failures, 0 AS repeated FROM new
        UNION ALL
        SELECT table_id, CAST(date_trunc('week', CAST(day AS timestamp)) AS date), persona, queries, by_agents, failures, 0
        FROM new, unnest(table_ids) AS table_id
        UNION ALL
        SELECT 0, utc_start('day', at), '', 0, 0, 0, 1 FROM repeated_failures(since, upto) AS at
        UNION ALL
        SELECT 0, utc_start('day', at), '', 0, 0, 0, -1 FROM repeated_failures(since, after) AS at
    )
    SELECT table_id, day, persona, CAST(sum(queries) AS bigint), CAST(sum(by_agents) AS bigint),
           CAST(sum(failures) AS bigint), sum(repeated)
    FROM parts GROUP BY table_id, day, persona;
END
$$;

CREATE FUNCTION deliveries_between(after bigint, upto bigint) RETURNS SETOF delivery_tallies LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET jit = off SET work_mem = '64MB' AS $$
BEGIN
    RETURN QUERY
    SELECT coalesce(note_id, 0), coalesce(week, day), count(*), max(at)
    FROM (
        SELECT note_id, at, utc_start('week', at) AS week, utc_start('day', at) AS day
        FROM note_deliveries WHERE id > after AND id <= upto AND via <> 'notice'
    ) AS new
    GROUP BY GROUPING SETS ((note_id, week), (day));
END
$$;

CREATE VIEW query_traffic AS
TABLE query_tallies
UNION ALL SELECT * FROM queries_between(tallied('query_events'), (SELECT max(id) FROM query_events));

CREATE VIEW delivery_traffic AS
TABLE delivery_tallies
UNION ALL SELECT * FROM deliveries_between(tallied('note_deliveries'), (SELECT max(id) FROM note_deliveries));
