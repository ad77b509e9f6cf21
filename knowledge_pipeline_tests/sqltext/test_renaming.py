import pytest

from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.sqltext.renaming import names_in, rename_column, rename_table


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("TIER <> 'tier' -- tier", "plan <> 'tier' -- tier"),
        ("lower(\"tier\") IN ('a') AND tier_2 = tier(1)", "lower(\"plan\") IN ('a') AND tier_2 = tier(1)"),
        (
            "SELECT c.tier = o.tier FROM customers c, orders AS o",
            "SELECT c.plan = o.tier FROM customers c, orders AS o",
        ),
        ("SELECT max(tier) > 0 FROM orders", "SELECT max(tier) > 0 FROM orders"),
        (
            "SELECT shop.customers.tier::text FROM shop.customers",
            "SELECT shop.customers.plan::text FROM shop.customers",
        ),
    ],
)
def test_only_the_tables_own_column_is_renamed(before, after):
    assert rename_column(before, "customers", "tier", "plan", "postgres", own="SELECT" not in before) == after


@pytest.mark.parametrize(
    ("name", "dialect", "spelled"),
    [
        ("Plan", "postgres", '"Plan"'),
        ("PLAN", "snowflake", "PLAN"),
        ("order", "mysql", "`order`"),
        ('a"b', "", '"a""b"'),
    ],
)
def test_a_new_name_is_quoted_if_its_engine_needs_that(name, dialect, spelled):
    assert rename_column("tier = 1", "customers", "tier", name, dialect, own=True) == f"{spelled} = 1"


def test_a_table_is_renamed_with_its_schema_and_its_namesake_is_left():
    sql = "SELECT orders.id FROM orders JOIN old.orders a ON true JOIN other.orders b ON true"

    assert rename_table(sql, Table("old", "orders"), Table("new", "sales"), "postgres") == (
        "SELECT sales.id FROM new.sales JOIN new.sales a ON true JOIN other.orders b ON true"
    )


def test_functions_types_aliases_and_values_are_no_names():
    names = names_in(
        "SELECT count(o.id) AS n, CAST(date AS text) FROM orders o WHERE at > date '2024-01-01' ORDER BY n"
    )

    assert (names.tables, names.columns) == ({"orders"}, {("orders", "id"), (None, "date"), (None, "at")})
