import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.warehouse.model import Limits
from knowledge_pipeline.warehouse.values import collect, load_json, to_json


@given(st.integers() | st.decimals(allow_nan=False))
def test_a_number_survives_a_client_that_reads_json_numbers_as_floats(number):
    assert Decimal(json.loads(json.dumps(to_json(number)), parse_int=float)) == number


@given(st.text(), st.integers(1, 50), st.integers(1, 500))
def test_an_endless_result_is_cut_within_both_limits(text, rows, size):
    result = collect(["n", "text"], ((number, text) for number in count()), Limits(rows, size, 1))

    assert result.truncated and result.rows == [[number, text] for number in range(len(result.rows))]
    assert len(result.rows) <= rows
    assert len(json.dumps(result.rows, ensure_ascii=False, separators=",:").encode()) <= size + 1


def test_json_that_no_python_value_holds_still_arrives():
    document = load_json('["a\\ud800", 1e999, 1e-99999999999999999999]')

    assert collect(["json"], [[document]], Limits(1, 100, 1)).rows == [
        [["a\ufffd", "1e999", "1e-99999999999999999999"]]
    ]


def test_a_moment_keeps_its_offset_and_a_duration_its_sign():
    assert to_json(timedelta(minutes=-90)) == "-1:30:00"
    assert to_json(datetime(2024, 3, 1, tzinfo=timezone(timedelta(hours=-6)))) == "2024-03-01T00:00:00-06:00"


@pytest.mark.parametrize("depth", [100, 100_000])
def test_a_value_nested_too_deep_is_refused(depth):
    with pytest.raises(KnowledgeError, match="nested"):
        to_json(load_json("[" * depth + "]" * depth))
