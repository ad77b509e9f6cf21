import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from knowledge_pipeline.sqltext.inventory import ForeignKey
from knowledge_pipeline.warehouse.model import QueryError
from knowledge_pipeline_tests.warehouse.engines.sites import LIMITS


@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH '{folder}/made.db' AS made",
        "VACUUM INTO '{folder}/made.db'",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = WAL",
        "CREATE TEMP TABLE made (a)",
        "BEGIN",
        "SELECT load_extension('{folder}/made.db')",
    ],
)
def test_the_engine_alone_refuses_what_read_only_mode_would_let_through(sqlite_shop, connect, tmp_path, unguarded, sql):
    with pytest.raises(QueryError):
        connect(sqlite_shop.url).query(sql.format(folder=tmp_path), LIMITS)

    assert [file.name for file in tmp_path.iterdir()] == ["shop.db"]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_the_owner_can_take_the_whole_file_after_a_truncated_read(sqlite_shop, connect, journal):
    sqlite_shop.as_owner(f"PRAGMA journal_mode = {journal}")

    assert connect(sqlite_shop.url).query("SELECT * FROM orders", replace(LIMITS, rows=1)).truncated

    assert sqlite_shop.as_owner("PRAGMA journal_mode = truncate") == [("truncate",)]
    sqlite_shop.as_owner("VACUUM")


@pytest.mark.parametrize(
    ("sql", "unknown"),
    [
        ('SELECT sum("amont") FROM "orders"', "amont"),
        ('/* é */ SELECT 1 FROM orders WHERE "a ""b"" `c`" > 0;', 'a "b" `c`'),
        ('SELECT "amount" AS "a b", \'"text"\' FROM "orders" AS "o" ORDER BY "a b", "o"."amount" -- "x"', None),
        ('WITH "t"("n") AS (SELECT 1) SELECT "n" FROM "t"', None),
        ('EXPLAIN SELECT "amount" FROM orders', None),
        ('PRAGMA table_info("orders")', None),
    ],
)
def test_an_unknown_name_in_double_quotes_is_warned_of(sqlite_shop, connect, sql, unknown):
    warnings = connect(sqlite_shop.url).query(sql, LIMITS).warnings

    expected = [f'No column is named "{unknown}"'] if unknown else []
    assert [warning.partition(", so")[0] for warning in warnings] == expected


def test_a_file_that_is_replaced_is_read_afresh(sqlite_shop, connect, tmp_path):
    warehouse = connect("sqlite:///shop.db")
    assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]

    with closing(sqlite3.connect(tmp_path / "new.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    (tmp_path / "new.db").replace(tmp_path / "shop.db")

    assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[0]]


def test_an_immutable_file_is_read_without_its_journal_files(sqlite_shop, connect, tmp_path):
    sqlite_shop.as_owner("PRAGMA journal_mode = wal")

    assert connect("sqlite:///shop.db?immutable=1").query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]
    assert [file.name for file in tmp_path.iterdir()] == ["shop.db"]


def test_a_file_name_is_not_read_as_a_uri(sqlite_shop, connect, tmp_path):
    shutil.copy(tmp_path / "shop.db", tmp_path / "my shop #1 é.db")

    assert connect("sqlite:///my shop #1 é.db").discover().find("orders")


def test_the_error_text_is_sqlites_own(sqlite_shop, connect):
    with pytest.raises(QueryError, match=r"^no such column: o\.total$"):
        connect(sqlite_shop.url).query("SELECT o.total FROM orders o", LIMITS)


def test_loose_keys_generated_columns_full_text_and_a_broken_view_are_described(sqlite_shop, connect):
    for sql in (
        "CREATE TABLE lines (order_id REFERENCES ORDERS, twice AS (order_id * 2))",
        "CREATE VIRTUAL TABLE reviews USING fts5(body)",
        "INSERT INTO reviews VALUES ('very good')",
        "CREATE VIEW broken AS SELECT * FROM gone",
    ):
        sqlite_shop.as_owner(sql)
    warehouse = connect(sqlite_shop.url)

    inventory = warehouse.discover()

    assert inventory.find("lines").foreign_keys == (ForeignKey(("order_id",), "", "orders", ("id",)),)
    assert [column.name for column in inventory.find("lines").columns] == ["order_id", "twice"]
    assert [column.name for column in inventory.find("reviews").columns] == ["body"]
    assert inventory.find("reviews_data") is None
    assert inventory.find("broken").columns == ()
    assert warehouse.query("SELECT body FROM reviews('good')", LIMITS).rows == [["very good"]]
