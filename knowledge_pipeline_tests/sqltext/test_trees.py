import pytest

from knowledge_pipeline.advice.teaching import validate_filter
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.sqltext.trees import MAX_DEPTH, parse


@pytest.mark.parametrize(
    ("opening", "closing"), [("(", ")"), ("f(", ")"), ("NOT ", ""), ("- ", ""), ("CASE WHEN a THEN ", " END")]
)
def test_the_depth_that_is_parsed_is_the_same_in_every_build_of_sqlglot(opening, closing):
    def nested(depth):
        return parse(opening * depth + "a" + closing * depth, "postgres")

    assert nested(MAX_DEPTH) is not None
    assert nested(MAX_DEPTH + 1) is nested(2000) is None


def test_a_type_nested_too_deep_is_not_parsed_since_the_compiled_build_would_crash():
    def nested(depth):
        return parse(f"CAST(a AS {'ARRAY<' * depth}INT{'>' * depth})", "bigquery")

    assert nested(MAX_DEPTH - 1) is not None
    assert nested(MAX_DEPTH) is nested(35_000) is None


def test_a_filter_nested_too_deep_is_refused():
    with pytest.raises(KnowledgeError, match="must be one SQL condition"):
        validate_filter("(" * 400 + "a" + ")" * 400, "postgres", Inventory(), ())
