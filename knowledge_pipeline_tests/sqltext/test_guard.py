import json
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.sqltext.guard import MAX_NESTING, MAX_SQL_BYTES, require_read

DIALECTS = (
    "postgres",
    "sqlite",
    "duckdb",
    "trino",
    "sqlpp",
    "mysql",
    "snowflake",
    "bigquery",
    "databricks",
    "redshift",
    "clickhouse",
    "",
)
SEEDED = settings(max_examples=150)

READS = [
    "select 1;",
    "\ufeffSELECT 1",
    "; SELECT 1 ;; -- the end",
    "(SELECT 1) UNION (SELECT 2)",
    "/* DELETE FROM t; */ SELECT 'DROP TABLE t; --' AS a",
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT * FROM r",
    "SELECT replace(a, 'x', 'y'), t.update, t.into, 1 AS delete, updated_at, lo_orderkey FROM t",
    "SELECT comment, start, load, lock, copy FROM t",
    "SELECT substring(a FROM 1 FOR 2) FROM t",
    "EXPLAIN SELECT 1",
    "EXPLAIN ANALYZE SELECT replace(a, 'x', 'y') FROM t",
    "EXPLAIN QUERY PLAN WITH a AS (SELECT 1) SELECT * FROM a",
    "SHOW CREATE TABLE t",
    "DESCRIBE t",
    "DESCRIBE comment",
    "DESCRIBE shop.comment",
    "VALUES (1)",
]
WRITES = [
    *("INSERT INTO t VALUES (1)", "UPDATE t SET a = 1", "DELETE FROM t", "TRUNCATE t", "REPLACE INTO t VALUES (1)"),
    *("MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE", "UPSERT INTO t [1]", "LOAD DATASET t USING localfs"),
    *("DROP TABLE t", "CREATE TABLE t AS SELECT 1", "ALTER TABLE t ADD b int", "GRANT ALL ON t TO u", "CALL p()"),
    *("BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK", "SAVEPOINT s", "SET a = 1", "RESET ALL", "USE other"),
    *("COPY t TO 'out'", "ATTACH 'other' AS o", "VACUUM INTO 'out'", "ANALYZE t", "PRAGMA query_only = 0"),
    *("PRAGMA main.journal_mode(wal)", "PREPARE p AS SELECT 1", "EXECUTE IMMEDIATE 'DROP TABLE t'"),
    "SELECT 1; SELECT 2",
    "SHOW TABLES; DROP TABLE t",
    "SELECT * INTO u FROM t",
    "SELECT * FROM t FOR UPDATE",
    "SELECT * FROM t FOR KEY SHARE",
    "WITH a AS (DELETE FROM t RETURNING *) SELECT * FROM a",
    "WITH a AS MATERIALIZED (UPDATE t SET b = 1 RETURNING *) SELECT * FROM a",
    "WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a",
    "WITH a AS (SELECT 1) DELETE FROM t",
    "EXPLAIN ANALYZE DELETE FROM t",
    "EXPLAIN (ANALYZE, VERBOSE) CREATE TABLE u AS SELECT 1",
    "EXPLAIN ANALYZE WITH a AS (SELECT 1) UPDATE t SET b = 1",
    "EXPLAIN PRAGMA query_only = 0",
    "EXPLAIN ANALYZE CHECKPOINT",
]


def verdict(sql, dialect):
    try:
        require_read(sql, dialect)
    except KnowledgeError as error:
        return error.kind
    return None


@pytest.mark.parametrize("dialect", DIALECTS)
def test_reads_pass_and_everything_else_is_refused(dialect):
    assert [sql for sql in READS if verdict(sql, dialect)] == []
    assert [sql for sql in WRITES if verdict(sql, dialect) != ErrorKind.NOT_READ_ONLY] == []


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT $a$; DROP TABLE t$a$, E'it\\'s; DELETE', \"delete\" FROM t /* a /* b */ c */"),
        ("postgres", "SELECT pg_size_pretty(pg_total_relation_size('t')), 'pg_read_file(1)', t.lo_export_date FROM t"),
        ("postgres", "SELECT * FROM crosstab('SELECT a, b, c FROM t', $$VALUES (1)$$) AS c(a int, b int)"),
        ("sqlite", "SELECT [insert into], `delete from` FROM t"),
        ("sqlite", "PRAGMA main.table_info(t)"),
        ("sqlite", "PRAGMA user_version"),
        ("duckdb", "UNPIVOT t ON a, b INTO NAME month VALUE sales"),
        ("duckdb", "FROM\u00a0t"),
        ("duckdb", "FROM t WHERE a GLOB ('x' || '*')"),
        ("trino", "SELECT query FROM system.runtime.queries"),
        ("sqlpp", 'SELECT VALUE {"a": {"b": {{1}}}} FROM `delete` d WHERE d.a = "x\\"; DROP" // ; DROP'),
        ("sqlpp", "SELECT * FROM a /*+ indexnl */ JOIN b ON SOME x IN a.xs SATISFIES x = b.id"),
        ("mysql", "SELECT insert('abc', 1, 1, 'x'), truncate(1.5, 0)"),
        ("postgres", 'SELECT U&"caf\\00e9" FROM t'),
        ("mysql", "SELECT /*+ NO_ICP(t) */ 1--1, `delete` FROM t USE INDEX (i) # DROP"),
        ("snowflake", "SELECT a:b.c::string, $$; DROP$$, system$typeof(a) FROM IDENTIFIER('t') // DROP"),
        ("snowflake", 'SHOW TABLES ->> SELECT "name" FROM $1'),
        ("bigquery", "SELECT commit, count(commit), r'\\d' FROM my-cloud-1.shop.t WHERE url = '' GROUP BY commit"),
        ("databricks", "SELECT transform(a, x -> x + 1L) FROM t JOIN u USING (id) /* a comment */"),
        ("clickhouse", "SELECT URLHash(url), $$; DROP$$ FROM merge('shop', 't') FINAL"),
        ("tsql", "SELECT TOP (3) [set], N'x', 0x1F, 1.5e3 FROM db..t WITH (NOLOCK) INNER MERGE JOIN #u ON 1 = 1"),
    ],
)
def test_a_read_in_an_engines_own_syntax_passes(dialect, sql):
    assert verdict(sql, dialect) is None


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT pg_catalog.PG_READ_FILE /* */ ('f')"),
        ("postgres", "SELECT \"pg_ls_dir\"('.')"),
        ("postgres", "SELECT U&\"pg_read_fil\\0065\"('f')"),
        ("postgres", "SELECT ('f'::text).pg_read_file"),
        ("postgres", "SELECT * FROM pg_hba_file_rules"),
        ("postgres", "EXPLAIN ANALYZE ANALYZE t"),
        ("postgres", "SELECT pg_terminate_backend(1)"),
        ("postgres", "SELECT pg_advisory_lock(1)"),
        ("postgres", "SELECT lo_export(1, 'f')"),
        ("postgres", "SELECT set_config('a.b', 'c', false)"),
        ("postgres", "SELECT query_to_xml('SELECT 1', true, true, '')"),
        ("postgres", "SELECT * FROM crosstab('SELECT pg_notify(1, 2)') AS c(a int)"),
        ("postgres", "SELECT * FROM crosstab('SELECT ' || 'x') AS c(a int)"),
        ("postgres", "SELECT /*/* */ ' */ pg_read_file('f') -- '"),
        ("postgres", "SELECT E'a'\n'\\' ', pg_read_file($$f$$) --'"),
        ("postgres", "SELECT 1 AS a\u00a0$$, pg_read_file('f') AS b\u00a0$$"),
        ("postgres", "SELECT 1 -- \r, pg_read_file('f')"),
        ("sqlite", "SELECT load_extension('f')"),
        ("sqlite", "PRAGMA user_version = 2"),
        ("duckdb", "SELECT * FROM read_csv_auto('f')"),
        ("duckdb", "FROM t, glob('*')"),
        ("duckdb", "FROM query('SELECT 1')"),
        ("trino", "SELECT * FROM TABLE(other.system.query(query => 'DELETE FROM t'))"),
        ("mysql", "SELECT load_file('f')"),
        ("mysql", "SELECT 1 /*! INTO OUTFILE 'f' */"),
        ("postgres", "SELECT u&\"pg_read_fil\\+000065\"('f')"),
        ("postgres", "SELECT U&\"pg_read_fil!0065\" UESCAPE '!' ('f')"),
        ("redshift", "SELECT pg_terminate_backend(1)"),
        ("mysql", "SELECT @a := 1"),
        ("mysql", "SELECT * FROM t LOCK IN SHARE MODE"),
        ("mysql", "SELECT NEXT VALUE FOR s"),
        ("mysql", "SELECT 1 /* /* */, load_file('f') -- */"),
        ("mysql", "SELECT 1 -- \r'\n, load_file('f') -- '"),
        ("snowflake", "SELECT 1 ->> UNDROP TABLE t"),
        ("snowflake", "SELECT system$abort_session(1)"),
        ("snowflake", "SELECT IDENTIFIER('system$abort_session')(1)"),
        ("snowflake", "SELECT s.nextval"),
        ("snowflake", "WITH p AS PROCEDURE () RETURNS int LANGUAGE SQL AS $$ x $$ CALL p()"),
        ("bigquery", "SELECT * FROM EXTERNAL_QUERY('c', 'DELETE FROM t')"),
        ("databricks", "FROM t INSERT OVERWRITE u SELECT *"),
        ("databricks", "SELECT reflect('a', 'b')"),
        ("databricks", "SELECT TRANSFORM (a) USING 'cat' FROM t"),
        ("clickhouse", "SELECT * FROM s3Cluster('c', 'f')"),
        ("clickhouse", "SELECT 1 // '\n, file('f') -- '"),
        ("clickhouse", "SELECT \u2018 ' \u2019, file('f') -- '"),
        ("tsql", "SELECT 0xDROP TABLE t"),
        ("tsql", "SELECT 1\x01DROP TABLE t"),
        ("tsql", "SELECT $1. DROP TABLE t"),
        ("tsql", "SELECT 1 SET IMPLICIT_TRANSACTIONS OFF"),
        ("tsql", "SELECT 1 AS a DISABLE TRIGGER ALL ON t"),
        ("tsql", "SELECT * FROM t WITH (TABLOCKX)"),
        ("tsql", "SELECT 1 DROP TABLE t"),
        ("tsql", "SELECT 1 EXEC('DROP TABLE t')"),
    ],
)
def test_a_read_that_could_have_effects_is_refused(dialect, sql):
    assert verdict(sql, dialect) in (ErrorKind.NOT_READ_ONLY, ErrorKind.INVALID)


@pytest.mark.parametrize("sql", ["", " ; ", "-- nothing", "SELECT 'open", "SELECT 1\0", "SELECT '\ud800'"])
def test_text_that_is_no_statement_is_invalid(sql):
    assert verdict(sql, "postgres") == ErrorKind.INVALID


def test_size_and_nesting_are_limited():
    def padded(size):
        return "SELECT '" + "é" * ((size - 10) // 2) + "' "

    def nested(depth):
        return "SELECT " + "(" * depth + "1" + ")" * depth

    assert [verdict(sql, "sqlite") for sql in (padded(MAX_SQL_BYTES), nested(MAX_NESTING))] == [None, None]
    for sql in (padded(MAX_SQL_BYTES + 2), nested(MAX_NESTING + 1), nested(100_000)):
        assert verdict(sql, "sqlite") == ErrorKind.TOO_LARGE


def test_the_semicolon_is_taken_off():
    assert require_read("; SELECT ';' ; -- done", "postgres").strip() == "SELECT ';'"


@SEEDED
@given(
    st.sampled_from([sql for sql in WRITES if "'DROP" not in sql]),
    st.sampled_from(DIALECTS),
    st.randoms(use_true_random=False),
)
def test_no_spacing_comment_or_letter_case_lets_a_write_pass(sql, dialect, random):
    gaps = [" ", "\n", "\t", "\r\n", " /* SELECT ' */ ", "/**/", " -- SELECT '\n"]
    respelt = "".join(random.choice(gaps) + random.choice([word, word.lower(), word.title()]) for word in sql.split())

    assert verdict(respelt, dialect) == ErrorKind.NOT_READ_ONLY


@SEEDED
@given(st.lists(st.sampled_from([*WRITES, "'", '"', ";", "--", "/*", "*/", "\n", "$$", "\\"])).map("".join))
def test_any_text_inside_a_string_or_quoted_name_is_harmless(text):
    literal, name = text.replace("'", "''"), text.replace('"', '""')

    for dialect in ("postgres", "sqlite", "duckdb", "trino"):
        assert verdict(f"SELECT '{literal}' AS \"a{name}\"", dialect) is None


FRAGMENTS = ["SELECT 1", "WITH a AS (SELECT 1)", "EXPLAIN", "DELETE FROM t", "UPDATE t SET a = 2", *"();'\"`[]\n\\ "]


@SEEDED
@given(
    st.sampled_from(["", "SELECT 1", "WITH a AS (SELECT 1)", "EXPLAIN"]),
    st.lists(st.sampled_from([*FRAGMENTS, "--", "/*", "*/"]), max_size=6).map(" ".join),
)
def test_what_the_guard_passes_changes_nothing_in_a_writable_database(opening, rest):
    sql = f"{opening} {rest}"
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
        if verdict(sql, "sqlite") is None:
            with suppress(sqlite3.Error):
                connection.executescript(sql)

        assert connection.execute("SELECT a FROM t").fetchall() == [(1,)]


@SEEDED
@given(st.text(), st.sampled_from(DIALECTS))
def test_any_text_gets_a_verdict(text, dialect):
    assert verdict(text, dialect) in (None, ErrorKind.INVALID, ErrorKind.NOT_READ_ONLY)


def test_no_recorded_read_that_sqlite_would_run_is_refused(shared_data):
    def lines(name):
        return [json.loads(line) for line in (shared_data / name).read_text().splitlines()]

    assert [query["sql"] for query in lines("recall/queries.jsonl") if verdict(query["sql"], "sqlite")] == []
    for error in lines("fixes/trino_errors.jsonl"):
        assert verdict(error["next_success"] or "SELECT 1", "trino") is None
    for session in lines("fixes/sessions.jsonl"):
        file = shared_data / f"databases/spider/{session['db']}.sqlite"
        for sql in (sql for sql in (*session["statements"], session["gold_sql"]) if verdict(sql, "sqlite")):
            with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db, pytest.raises(sqlite3.Error):
                db.execute(sql)
