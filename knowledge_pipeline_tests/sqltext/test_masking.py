"""Properties of masking. Every generated value holds MARK or DIGITS, which nothing kept may hold."""

import json
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.sqltext.analysis import UNREADABLE, analyze
from knowledge_pipeline.sqltext.inventory import Column, Inventory, Table
from knowledge_pipeline.sqltext.masking import holds_values
from knowledge_pipeline.warehouse.engines import all_engines
from knowledge_pipeline.warehouse.failures import masked_failure

MARK, DIGITS = "zq", "7391"
SHOP = Inventory((Table("", "orders", (Column("id", "int"), Column("status", "text"))),))
many = settings(max_examples=200)

DIALECTS = [*(engine.dialect for engine in all_engines()), ""]
dialects = st.sampled_from(DIALECTS)
noise = st.text("ab '\"`\\$-/*#;\n()[]{}é1%\0", max_size=5)
secrets = st.builds("{}zq{}zq{}".format, noise, noise, noise)
numbers = st.sampled_from(
    [
        "7391",
        "-7391",
        "0.7391",
        ".7391",
        "7391.",
        "7391e5",
        "1e7391",
        "0x7391",
        "7_391_7391",
        "7391L",
        "7391.5BD",
        "$7391",
        "0b7391",
    ]
)
phrases = st.sampled_from(["zq", "zq zq", "a zq b", "zq.zq", "zq-7391", "zq@zq.org"])
# Every engine's ways to write text. Each is tried on all, since agents mix dialects up.
WAYS = [
    *("'{}'", '"{}"', "`{}`", "$${}$$", "$tag${}$tag$", "$$ {} $$", "$tag$ {} $tag$", "'''{}'''", '"""{}"""'),
    *(
        "N'{}'",
        "E'{}'",
        "r'{}'",
        'R"{}"',
        "b'{}'",
        "rb'{}'",
        "U&'{}'",
        'U&"{}"',
        "_utf8mb4'{}'",
        "q'[{}]'",
        "\u2018{}\u2019",
    ),
    *("'a' '{}'", "'a''{}'", "'a\\' {} \\'b'", "JSON '{}'", "INTERVAL '{}' DAY", "['{}']", "{{'a': '{}'}}"),
    *('"{}".lower()', '"{}" . upper().trim()', "'{}'.lower()", '("{}").lower()', '"{}"::text', '"{}"[1]', '"{}".5'),
    *("1 // {}\n", "/*+ {} */ 1"),
]
places = st.sampled_from(
    [
        "SELECT {} FROM orders",
        "SELECT id FROM orders WHERE status={}",
        "SELECT id FROM orders WHERE status IN (1, {}) LIMIT 7391",
        "SELECT concat(status,{}) FROM orders GROUP BY 1",
        "EXPLAIN SELECT CASE WHEN id = 1 THEN {} END FROM orders",
        "SHOW TABLES LIKE {}",
        "SELEKT id,, FROM orders WHERE ({}",
    ]
)
errors = st.sampled_from(
    [
        "no such column: {}",
        'column "{}" does not exist',
        'invalid input syntax for type integer: "{}"',
        "Conversion Error: Could not convert string '{}' to INT32",
        "line 1:8: Cannot cast {} to INT",
        "No function matches the given name and argument types '{}(VARCHAR)'.",
        'ASX1001: Syntax error: In line 1 >>SELECT {0};<< Encountered "{0}" at column 8.',
        "{}",
    ]
)


def ways(dialect):
    """Without the two that are no text there: a field of an open type, and a division."""
    return [way for way in WAYS if (dialect, way) not in (("sqlpp", "`{}`"), ("duckdb", "1 // {}\n"))]


def without(text, characters):
    return "".join(character for character in text if character not in characters)


@st.composite
def literals(draw, dialect):
    secret = draw(secrets)
    by_backslash = dialect in ("sqlpp", "bigquery", "mysql", "snowflake", "databricks", "clickhouse", "redshift")
    escaped = secret.replace("\\", "\\\\").replace("'", "\\'")
    plain = without(secret, '"\\*/\n$')
    forms = [f"'{escaped}'" if by_backslash else "'" + secret.replace("'", "''") + "'", f'"{plain}"', draw(numbers)]
    forms += [f"1 /* {plain} */", f"1 -- {plain}\n", f"DATE '{DIGITS}'", f"x'{DIGITS}'"]
    if dialect in ("postgres", "duckdb"):
        forms += [f"E'{escaped}'"]
    if dialect in ("postgres", "duckdb", "snowflake", "clickhouse", "redshift"):
        forms += [f"$${without(secret, '$')}$$"]
    forms += [form.format(draw(phrases)) for form in ways(dialect)]
    return draw(st.sampled_from(forms))


statements = dialects.flatmap(lambda each: st.tuples(st.just(each), st.builds(str.format, places, literals(each))))


def assert_clean(*kept):
    stored = json.dumps([text for text in kept if not text.startswith(UNREADABLE)])
    assert MARK not in stored.lower() and DIGITS not in stored and "\\u0000" not in stored


@many
@given(statements)
def test_no_literal_or_comment_survives_in_a_statement(generated):
    dialect, sql = generated
    statement = analyze(sql, dialect, SHOP)
    assert_clean(statement.masked, *statement.names)
    assert statement.masked.startswith(UNREADABLE) or not holds_values(statement.masked, dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_way_to_write_text_survives_in_any_dialect(dialect):
    for value in (way.format(text) for way in ways(dialect) for text in ("zq", "a zq b")):
        statement = analyze(f"SELECT id FROM orders WHERE status = {value}", dialect, SHOP)
        assert MARK not in " ".join((statement.masked, *statement.names)).lower(), value


@many
@given(statements, errors, secrets | numbers)
def test_no_value_survives_in_an_error_whether_it_is_the_statements_or_a_rows(generated, error, value):
    dialect, sql = generated
    assert_clean(*astuple(masked_failure(error.format(value), analyze(sql, dialect, SHOP))))


@many
@given(statements)
def test_masking_a_masked_statement_changes_nothing(generated):
    dialect, sql = generated
    once = analyze(sql, dialect, SHOP)
    if not once.masked.startswith(UNREADABLE):
        twice = analyze(once.masked, dialect, SHOP)
        assert (twice.masked, twice.fingerprint, twice.columns) == (once.masked, once.fingerprint, once.columns)


@given(dialects, st.text("ab é%_", max_size=5), st.integers(min_value=10))
def test_statements_that_differ_in_their_values_share_a_fingerprint_but_not_their_literals(dialect, text, number):
    sql = "SELECT id FROM orders WHERE status = '{}' AND id > {}"
    first, second = analyze(sql.format("zq", DIGITS), dialect, SHOP), analyze(sql.format(text, number), dialect, SHOP)
    assert (first.masked, first.fingerprint) == (second.masked, second.fingerprint)
    assert second.literals == (text, str(number))
