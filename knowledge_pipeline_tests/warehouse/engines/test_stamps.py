import pytest

PORTABLE = (
    "CREATE TABLE visits (day INTEGER)",
    "ALTER TABLE visits ADD COLUMN page TEXT",
    "ALTER TABLE visits RENAME COLUMN page TO path",
    "CREATE VIEW days AS SELECT day FROM visits",
    "DROP VIEW days",
    "CREATE INDEX by_day ON visits (day)",
)
OF_POSTGRES = (
    "COMMENT ON COLUMN visits.day IS 'Local'",
    "COMMENT ON COLUMN visits.day IS 'UTC'",
    "ALTER TABLE visits ALTER day SET NOT NULL",
    "ALTER TABLE visits ADD FOREIGN KEY (day) REFERENCES orders",
    "CREATE OR REPLACE VIEW large_orders AS SELECT id, amount FROM orders WHERE amount > 5",
    "CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE visits ADD mood mood",
    "ALTER TYPE mood ADD VALUE 'bad'",
    "ALTER TYPE mood RENAME TO temper",
    "ALTER TABLE visits DROP path",
    "ALTER SCHEMA public RENAME TO shop",
)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_the_stamp_changes_with_every_change_of_schema_and_not_with_a_read(engine, connect, request):
    site = request.getfixturevalue(f"{engine}_shop")
    warehouse = connect(site.url)
    for change in PORTABLE + (OF_POSTGRES if engine == "postgres" else ()):
        before = warehouse.schema_stamp()
        site.as_owner(change)
        assert warehouse.schema_stamp() not in (before, None), change
    before = warehouse.schema_stamp()
    warehouse.discover()
    assert warehouse.schema_stamp() == before


def test_new_rows_and_statistics_leave_the_stamp_of_postgres_alone(postgres_shop, connect):
    warehouse = connect(postgres_shop.url)
    before = warehouse.schema_stamp()
    for statement in ("INSERT INTO customers VALUES (3, 'Cog')", "ANALYZE", "CREATE TEMP TABLE t (a int PRIMARY KEY)"):
        postgres_shop.as_owner(statement)
    assert warehouse.schema_stamp() == before


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ("ALTER TABLE customers ADD COLUMN tier TEXT", {"customers"}),
        ("CREATE INDEX by_name ON customers (name)", {"customers"}),
        ("DROP VIEW names; CREATE VIEW names AS SELECT upper(name) AS name FROM customers", {"names"}),
        ("DROP VIEW names", {"names"}),
        ("ALTER TABLE orders RENAME TO sales", {"orders"}),
        ("ALTER TABLE customers RENAME COLUMN customer_id TO id", {"customers", "orders"}),
        ("INSERT INTO customers VALUES (3, 'Cog', 'East')", set()),
    ],
)
def test_sqlite_tells_of_one_table_whether_it_is_as_it_was_read(home, change, changed):
    home.database("shop", "CREATE VIEW names AS SELECT name FROM customers")
    warehouse = home.runtime().directory.warehouse("shop")
    before = warehouse.discover().tables
    home.database("shop", change)
    assert {table.name for table in before if not warehouse.still_has(table)} == changed
