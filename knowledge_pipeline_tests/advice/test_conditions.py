import itertools
import sqlite3
from contextlib import closing

import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.advice.conditions import implies, read_condition
from knowledge_pipeline.advice.readings import by_name

FORMS = ["= {0}", "<> {0}", "< {0}", ">= {0}", "IN ({0}, {1})", "NOT IN ({0})", "BETWEEN {0} AND {1}", "IS NOT NULL"]
numbers = st.integers(0, 3)
tests = st.builds(
    lambda term, form, *values: f"{term} {form.format(*values)}",
    st.sampled_from(["a", "b", "coalesce(a, 1)"]),
    st.sampled_from(FORMS),
    numbers,
    numbers,
)
conditions = st.recursive(
    tests,
    lambda parts: (
        parts.map("NOT ({})".format) | st.builds("({}) {} ({})".format, parts, st.sampled_from(["AND", "OR"]), parts)
    ),
    max_leaves=4,
)


def judged(given_sql, required_sql):
    return implies(*(read_condition(sqlglot.parse_one(sql), by_name) for sql in (given_sql, required_sql)))


@settings(max_examples=300)
@given(conditions, conditions)
def test_a_condition_judged_sufficient_lets_no_excluded_row_through_a_real_engine(given_sql, required_sql):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE t (a, b)")
        db.executemany(
            "INSERT INTO t VALUES (?, ?)", itertools.product([None, *(n / 2 for n in range(-1, 8))], repeat=2)
        )
        [(leaked,)] = db.execute(f"SELECT count(*) FROM t WHERE ({given_sql}) AND NOT ({required_sql})")
    assert not (judged(given_sql, required_sql) and leaked)


@given(conditions, conditions)
def test_a_filter_with_anything_added_still_has_the_filter(required_sql, other_sql):
    assert judged(f"({other_sql}) AND ({required_sql})", required_sql)
