import pytest

from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.sqltext.analysis import analyze
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.failures import classify, masked_failure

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
