import json
from pathlib import Path

import pytest

from knowledge_pipeline.advice.suggestions import suggest
from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.sqltext.analysis import analyze, terms_of
from knowledge_pipeline.sqltext.inventory import Column, Inventory, Table
from knowledge_pipeline.warehouse.engines import all_engines, dialect_of
from knowledge_pipeline.warehouse.failures import classify, masked_failure
from knowledge_pipeline.warehouse.model import MAX_ERROR, QueryError

# Each says where it came from: an engine that ran, or the wording in its maker's documents and in bug reports.
ERRORS = [json.loads(line) for line in Path(__file__).with_name("errors.jsonl").read_text().splitlines()]
ORDERS = Table("", "orders", tuple(Column(name, "int") for name in ("id", "customer_id", "amount", "status")))
SHOP = Inventory((ORDERS, Table("", "customers", (Column("id", "int"), Column("name", "text")))))
# As other tools pass an error on.
WRAPPERS = [str, "Error executing tool query:\n{}".format, lambda error: json.dumps({"error": error})]

# As Trino 434 and AsterixDB 0.9.8 gave them. learning/test_fixes.py runs the other engines.
RECORDED = [
    ("line 1:8: Column 'o.total' cannot be resolved", "unknown_column", "o.total"),
    ("line 1:8: Function 'nvl' not registered", "unknown_function", "nvl"),
    ("line 1:8: Unknown type: STRING", "unknown_type", "STRING"),
    ("line 1:40: Cannot apply operator: timestamp(3) < integer", "type_mismatch", ""),
    ("line 1:8: Unexpected parameters (varchar) for function sum. Expected: sum(bigint)", "type_mismatch", "sum"),
    ("line 1:18: mismatched input 'order'. Expecting: <identifier>", "syntax", "order"),
    ("No nodes available to run query", "unavailable", ""),
    ("ASX1073: Cannot resolve alias reference for undefined identifier status (in line 1", "unknown_column", "status"),
    ("ASX1074: Cannot resolve ambiguous alias reference for identifier name (in line 1", "ambiguous_column", "name"),
    ('ASX1001: Syntax error: In line 1 >>SELECT group;<< Encountered "group" at column 8. ', "syntax", "group"),
    ("ASX0002: Type mismatch: function len expects its 1st input parameter to be of type array", "type_mismatch", ""),
    ("The planets are out of line.", "other", ""),
]


@pytest.mark.parametrize(("error", "error_class", "name"), RECORDED)
def test_an_error_has_a_class_and_the_name_that_it_is_about(error, error_class, name):
    failure = classify(error)
    assert (failure.error_class, failure.name) == (error_class, name)


def test_the_gateways_own_errors_are_classed_by_their_kind():
    assert classify("no such table: x", ErrorKind.TIMEOUT).error_class == "timeout"
    assert classify("no such table: x", ErrorKind.NOT_READ_ONLY).error_class == "refused"


@pytest.mark.parametrize(
    ("error", "name", "message"),
    [
        ('column "total" does not exist\nHINT: Ada', "total", 'column "total" does not exist'),
        ('column "Ada Byron" does not exist', "", 'column "?" does not exist'),
        ('invalid input syntax for type integer: "from a row"', "", 'invalid input syntax for type integer: "?"'),
        ("Cannot cast 4111-1111 of ada@example.com to integer", "", "Cannot cast ? of ? to integer"),
    ],
)
def test_an_error_keeps_its_prose_and_the_statements_names_but_no_value(error, name, message):
    statement = analyze('SELECT total FROM orders WHERE name = "Ada Byron"', "postgres", Inventory())
    failure = masked_failure(error, statement)
    assert (failure.name, failure.message) == (name, message)


@pytest.mark.parametrize("engine", all_engines(), ids=lambda engine: engine.engine)
def test_each_engines_errors_are_classed_and_named_and_a_wrong_name_gets_the_right_suggestion(engine):
    cases = [case for case in ERRORS if case["engine"] == engine.engine]
    meant = {"amont": "amount", "ordrs": "orders"}
    assert any(case["name"] == "amont" for case in cases)

    for case in cases:
        statement = analyze(case["sql"], engine.dialect, SHOP)
        for error in (wrap(case["error"]) for wrap in WRAPPERS):
            failure = masked_failure(error, statement)
            assert (failure.error_class, failure.word) == (case["class"], case["name"]), error
            assert "private" not in repr(failure)
            if case["name"] in meant and "FROM ord" in case["sql"]:
                terms = terms_of(case["sql"], engine.dialect, SHOP)
                assert suggest(terms, failure, SHOP, {})[0] == meant[case["name"]], error


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ("snowflake", "invalid identifier 'AMONT'"),
        ("bigquery", "? Unrecognized name: amont"),
        ("databricks", "A column, variable, or function parameter with name `amont` cannot be resolved"),
        ("clickhouse", "Unknown expression identifier `amont`"),
        ("mysql", "Unknown column 'amont' in '?'"),
        ("redshift", 'column "amont" does not exist in orders'),
        ("sqlserver", "Invalid column name 'amont'."),
    ],
)
def test_what_is_logged_is_the_cause_without_the_drivers_words_around_it(engine, message):
    case = next(case for case in ERRORS if case["engine"] == engine)

    assert masked_failure(case["error"], analyze(case["sql"], dialect_of(engine), SHOP)).message == message


def test_a_long_error_keeps_both_its_ends():
    message = QueryError(f"Could not convert string '{'x' * 5_000_000}' to INT32").message

    assert len(message) == MAX_ERROR and "(cut from 5,000,036 characters)" in message
    assert message.startswith("Could not convert string 'x") and message.endswith("x' to INT32")
