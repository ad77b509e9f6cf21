import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.catalog.lineage.derivations import Flow, Recipe, TableName
from knowledge_pipeline.sqltext.inventory import Column, Inventory, Table
from knowledge_pipeline_tests.catalog.lineages import inventory_of, lineage_of, sources, subject


def table(name, *columns, sampled=False, **fields):
    return Table("", name, tuple(Column(column, "int", sampled=sampled) for column in columns), **fields)


TABLES = (
    table("orders", "id", "cust", "amt", "ts"),
    table("refunds", "id", "cust", "amt", "ts"),
    table("customers", "cust", "tier", "address"),
    table("twins", "Amt", "amt"),
    table("partly", "amt", sampled=True),
)


def traced(sql, dialect="duckdb"):
    return lineage_of(Inventory((*TABLES, table("v", "x", kind="view", definition=sql))), dialect)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT AMT AS X FROM Orders", "orders.amt"),
        ("SELECT (coalesce(amt, 0::int))::bigint AS x FROM orders", "orders.amt"),
        ("CREATE VIEW v (x) AS SELECT ts FROM orders", "orders.ts"),
        ("WITH a AS (SELECT * FROM orders), b (i, c, x) AS (SELECT a.* FROM a) SELECT x FROM b", "orders.amt"),
        ("WITH orders AS (SELECT ts AS amt FROM orders) SELECT amt AS x FROM orders", "orders.ts"),
        ("SELECT r.amt AS x FROM orders o JOIN refunds r ON r.id = o.id", "refunds.amt"),
        ("SELECT tier AS x FROM ((orders o JOIN refunds r ON true) JOIN customers c ON true)", "customers.tier"),
        ("SELECT cust AS x FROM orders JOIN customers USING (cust)", "customers.cust orders.cust"),
        ("SELECT coalesce(o.id, r.id) AS x FROM orders o FULL JOIN refunds r ON o.id = r.id", "orders.id refunds.id"),
        ("SELECT amt AS x FROM orders UNION ALL SELECT ts FROM refunds", "orders.amt refunds.ts"),
        (
            "SELECT x FROM (SELECT id, amt AS x FROM orders UNION BY NAME SELECT ts AS x FROM refunds)",
            "orders.amt refunds.ts",
        ),
        ("SELECT amt AS x FROM orders EXCEPT SELECT amt FROM refunds", "orders.amt"),
        ("SELECT x FROM (SELECT * RENAME (amt AS x) FROM orders)", "orders.amt"),
        ("SELECT amt AS x FROM (SELECT o.* EXCLUDE (amt), r.amt FROM orders o, refunds r)", "refunds.amt"),
        ("SELECT (SELECT tier FROM customers c WHERE c.cust = o.cust) AS x FROM orders o", "customers.tier"),
        ("SELECT x FROM (SELECT amt AS cents, cents AS x FROM orders)", "orders.amt"),
        ("SELECT amt AS x FROM (SELECT amt FROM orders), (SELECT tier FROM customers)", "orders.amt"),
        pytest.param(" UNION ALL ".join(["SELECT amt AS x FROM orders"] * 600), "orders.amt", id="a long union"),
        ("SELECT c AS x FROM orders AS o (a, b, c)", "orders.amt"),
        ("SELECT cust AS x FROM orders GROUP BY 1", "orders.cust"),
        ("WITH RECURSIVE r AS (SELECT id FROM orders UNION SELECT id FROM r) SELECT id AS x FROM r", "orders.id"),
        ("SELECT amt / 100 AS x FROM orders", "~orders.amt"),
        ("SELECT amt / 100 FROM orders", "~orders.amt"),
        ("SELECT amt AS x FROM (SELECT * REPLACE (amt / 100 AS amt) FROM orders)", "~orders.amt"),
        ("SELECT amt AS x FROM orders UNION ALL SELECT amt / 100 FROM orders", "~orders.amt"),
        ("SELECT coalesce(amt, id) AS x FROM orders", "~orders.amt ~orders.id"),
        ("SELECT sum(amt) OVER (PARTITION BY cust ORDER BY ts) AS x FROM orders", "~orders.amt"),
        ("SELECT ts AT TIME ZONE 'UTC' AS x FROM orders", "~orders.ts"),
        ("SELECT c.address.city AS x FROM customers c", "~customers.address"),
        ("SELECT 1 AS x FROM orders", ""),
        ("SELECT amt AS x FROM elsewhere", ""),
        ("SELECT (SELECT amt FROM elsewhere) AS x FROM orders", ""),
        ("SELECT amt AS x FROM (SELECT * FROM partly UNION ALL SELECT * FROM orders)", "partly.amt"),
        ("SELECT amt AS x FROM orders WHERE (", ""),
    ],
)
def test_a_column_is_traced_as_a_copy_as_derived_or_not_at_all(sql, expected):
    assert sources(traced(sql), "v.x") == expected


@pytest.mark.parametrize(("written", "expected"), [('"Amt"', "twins.Amt"), ("AMT", "twins.amt")])
def test_names_that_differ_only_by_case_are_told_apart(written, expected):
    assert sources(traced(f"SELECT {written} AS x FROM twins", "postgres"), "v.x") == expected


@pytest.mark.parametrize(
    ("sql", "flow"),
    [
        ("SELECT amt AS x FROM orders WHERE amt > 0", Flow.KEPT),
        ("SELECT sum(amt) OVER () AS x FROM customers JOIN orders USING (cust)", Flow.KEPT),
        ("SELECT sum(amt) AS x FROM orders", Flow.GROUPED),
        ("SELECT DISTINCT cust AS x FROM orders", Flow.GROUPED),
        ("SELECT amt AS x FROM customers LEFT JOIN orders USING (cust)", Flow.LOOKED_UP),
        ("SELECT tier AS x FROM customers WHERE cust IN (SELECT cust FROM orders)", Flow.NONE),
        ("WITH unused AS (SELECT * FROM orders) SELECT tier AS x FROM customers", Flow.NONE),
    ],
)
def test_how_much_of_a_tables_rows_gets_through_is_known(sql, flow):
    lineage = traced(sql)
    assert {each.subject.name: each.flow for each in lineage.upstream(subject(lineage, "v"))}["orders"] is flow


def test_changes_add_up_on_the_way_and_both_directions_agree():
    lineage = lineage_of(
        inventory_of("""CREATE TABLE raw (amt int); CREATE VIEW stg AS SELECT r.amt / 100.0 AS usd FROM raw r;
                        CREATE VIEW mart AS SELECT sum(usd) AS total FROM stg""")
    )
    up, down = lineage.upstream(subject(lineage, "mart.total")), lineage.downstream(subject(lineage, "raw.amt"))
    whole = "amt / 100.0, then sum(usd)"
    assert [(each.subject.name, each.distance, each.expression) for each in up] == [
        ("usd", 1, "sum(usd)"),
        ("amt", 2, whole),
    ]
    assert [(each.subject.name, each.expression) for each in down] == [("usd", "amt / 100.0"), ("total", whole)]


def test_lineage_passes_through_a_model_whose_columns_the_catalog_lacks():
    models = {"stg": "SELECT amt AS cents FROM orders", "mart": "SELECT * FROM stg"}
    inventory = Inventory((table("mart", "cents", sampled=True), table("stg"), *TABLES))
    recipes = {TableName("", name): Recipe(dbt_sql=sql) for name, sql in models.items()}
    assert sources(lineage_of(inventory, "duckdb", recipes), "mart.cents") == "orders.amt"


STEPS = (
    "SELECT b AS a, a AS b FROM {0}",
    "SELECT * FROM {0}",
    "SELECT a + 1000 AS a, CAST(b AS int) AS b FROM {0}",
    "WITH c (b, a) AS (SELECT a, b FROM {0}) SELECT a, coalesce(b, 0) AS b FROM c",
    "SELECT x.a, y.b FROM {0} x, {1} y",
    "SELECT a, b FROM {0} UNION SELECT b, a FROM {1}",
)


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9)), min_size=1, max_size=5))
def test_a_value_arrives_unchanged_only_from_a_source_and_always_from_a_copied_one(steps):
    script = "CREATE TABLE v0 (a int, b int); INSERT INTO v0 VALUES (1, 2);"
    for at, (step, other) in enumerate(steps):
        script += f"CREATE VIEW v{at + 1} AS {step.format(f'v{at}', f'v{other % (at + 1)}')};"
    with closing(sqlite3.connect(":memory:")) as db:
        values = {a for (a,) in db.executescript(script).execute(f"SELECT a FROM v{len(steps)}")}
    found = sources(lineage_of(inventory_of(script)), f"v{len(steps)}.a").split()
    for name, value in (("v0.a", 1), ("v0.b", 2)):
        seen = {each for each in values if each % 1000 == value}
        assert (name in found, f"~{name}" in found) == (seen == {value}, bool(seen - {value}))
