import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import make_url

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.sqltext.inventory import Datatype, Index
from knowledge_pipeline.warehouse.engines import open_warehouse
from knowledge_pipeline.warehouse.engines.generic import Generic
from knowledge_pipeline.warehouse.model import QueryError
from knowledge_pipeline_tests.programs import eventually
from knowledge_pipeline_tests.warehouse.engines.sites import LIMITS

OURS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


def test_schemas_enums_partitions_comments_and_quoted_names_are_discovered(postgres_shop, connect):
    postgres_shop.as_owner("""
        CREATE SCHEMA "Sales EU";
        CREATE TYPE mood AS ENUM ('ok', 'it''s bad');
        CREATE TABLE "Sales EU"."Visits" ("Day" date NOT NULL, moods mood[], note text) PARTITION BY RANGE ("Day");
        CREATE TABLE "Sales EU".visits_2024 PARTITION OF "Sales EU"."Visits" DEFAULT;
        CREATE INDEX by_note ON "Sales EU"."Visits" (lower(note), "Day") INCLUDE (moods);
        COMMENT ON TABLE "Sales EU"."Visits" IS 'One a visit';
        COMMENT ON COLUMN "Sales EU"."Visits"."Day" IS 'Local';
        CREATE MATERIALIZED VIEW totals AS SELECT sum(amount) FROM orders
    """)
    warehouse = connect(postgres_shop.url)

    inventory = warehouse.discover()

    visits = inventory.find("visits", "sales eu")
    assert (visits.qualified_name, visits.comment) == ("Sales EU.Visits", "One a visit")
    assert (visits.columns[0].comment, visits.columns[0].nullable, visits.columns[1].type) == ("Local", False, "mood[]")
    assert visits.datatypes == (Datatype("public", "mood", "enum ('ok', 'it''s bad')"),)
    assert visits.indexes == (Index("by_note", ("lower(note)", "Day")),)
    assert (visits.partitioning, inventory.find("visits_2024")) == ('RANGE ("Day")', visits)
    assert (inventory.find("totals").kind, inventory.search_path) == ("materialized view", ("public",))
    assert warehouse.sample(visits, LIMITS).columns == ["Day", "moods", "note"]


def test_sakila_is_discovered_and_every_table_can_be_sampled(postgres_shop, connect, shared_data):
    schema = (shared_data / "databases/sakila_postgres_schema.sql").read_text()
    postgres_shop.as_owner(
        re.sub(r"(?m)^(ALTER .* OWNER TO|CREATE .*LANGUAGE plpgsql|GRANT|REVOKE|COMMENT ON SCHEMA).*$", "", schema)
    )
    warehouse = connect(postgres_shop.url)

    inventory = warehouse.discover()

    film = inventory.find("film")
    assert [datatype.name for datatype in film.datatypes] == ["mpaa_rating"]
    assert {key.table for key in film.foreign_keys} == {"language"}
    assert inventory.find("film_actor").primary_key == ("actor_id", "film_id")
    for table in inventory.tables:
        assert warehouse.sample(table, LIMITS).columns == [column.name for column in table.columns]


def test_an_account_is_shown_only_the_tables_and_columns_it_was_granted(postgres_shop, connect):
    reader = f"reader_{make_url(postgres_shop.url).database}"
    postgres_shop.as_owner(f"CREATE ROLE {reader}; GRANT SELECT (id, amount) ON orders TO {reader}")
    warehouse = connect(f"{postgres_shop.url}&options=--role%3D{reader}")

    [orders] = warehouse.discover().tables

    assert ([column.name for column in orders.columns], orders.foreign_keys) == (["id", "amount"], ())
    assert warehouse.sample(orders, replace(LIMITS, rows=1)).rows == [[1, 100]]


def test_the_engine_alone_refuses_writes_that_hide_in_a_read(postgres_shop, connect, unguarded):
    postgres_shop.as_owner("""
        CREATE SEQUENCE ticket;
        CREATE FUNCTION tidy() RETURNS void LANGUAGE sql AS 'DELETE FROM orders'
    """)
    warehouse = connect(postgres_shop.url)

    for sql in (
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT * INTO made FROM orders",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "SELECT tidy()",
        "SELECT nextval('ticket')",
        "SELECT set_config('transaction_read_only', 'off', true), tidy()",
        "SELECT * FROM orders FOR UPDATE",
        "COMMIT; DELETE FROM orders",
    ):
        with pytest.raises(QueryError):
            warehouse.query(sql, LIMITS)
    warehouse.query("SELECT set_config('search_path', 'elsewhere', false)", LIMITS)

    assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]


def test_an_error_keeps_its_hint_and_does_not_echo_the_statement(postgres_shop, connect):
    with pytest.raises(QueryError) as caught:
        connect(postgres_shop.url).query("SELECT amont FROM orders WHERE status = 'private'", LIMITS)

    assert caught.value.message == (
        'column "amont" does not exist\nHINT: Perhaps you meant to reference the column "orders.amount".'
    )


def test_a_dropped_connection_is_reopened_and_none_idles_in_a_transaction(postgres_shop, connect):
    warehouse = connect(postgres_shop.url)
    assert warehouse.query("SELECT * FROM orders", replace(LIMITS, rows=1)).truncated
    assert postgres_shop.as_owner(f"SELECT state {OURS} AND application_name = 'knowledge-pipeline'") == [("idle",)]

    postgres_shop.as_owner(f"SELECT pg_terminate_backend(pid, 30000) {OURS}")

    assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]


def test_a_connection_that_drops_during_a_query_is_unavailable_not_a_failed_query(postgres_shop, connect):
    warehouse = connect(postgres_shop.url)
    with ThreadPoolExecutor() as pool, pytest.raises(KnowledgeError, match="dropped") as caught:
        slow = pool.submit(warehouse.query, postgres_shop.slow, LIMITS)
        eventually(
            lambda: postgres_shop.as_owner(f"SELECT pg_terminate_backend(pid) {OURS} AND wait_event = 'PgSleep'")
        )
        slow.result()

    assert caught.value.kind == ErrorKind.UNAVAILABLE
    assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]


def test_a_time_zone_is_kept_whatever_the_databases_own_formats(postgres_shop, connect):
    database = make_url(postgres_shop.url).database
    for setting in ("timezone = 'America/Chicago'", "datestyle = German"):
        postgres_shop.as_owner(f'ALTER DATABASE "{database}" SET {setting}')

    result = connect(postgres_shop.url).query("SELECT timestamptz '2024-03-01 12:00Z'", LIMITS)

    assert result.rows == [["2024-03-01 06:00:00-06"]]


def test_a_shorter_time_limit_of_the_account_is_kept(postgres_shop, connect):
    postgres_shop.as_owner(f"ALTER DATABASE {make_url(postgres_shop.url).database} SET statement_timeout = '1500ms'")

    with pytest.raises(KnowledgeError, match="statement timeout") as caught:
        connect(postgres_shop.url).query(postgres_shop.slow, LIMITS)

    assert caught.value.kind == ErrorKind.TIMEOUT


def test_the_generic_engine_discovers_reads_and_stops_a_query(postgres_shop, tmp_path, unguarded):
    url = make_url(postgres_shop.url).set(drivername="postgresql+psycopg2")
    postgres_shop.as_owner('CREATE TABLE "top 1%" (share int)')
    with closing(Generic("shop", url, tmp_path)) as warehouse:
        inventory = warehouse.discover()
        orders = inventory.find("orders")
        assert (orders.primary_key, orders.foreign_keys[0].table) == (("id",), "customers")
        assert (orders.indexes[0].columns, inventory.find("large_orders").kind) == (("status",), "view")
        assert warehouse.sample(inventory.find(postgres_shop.odd_name), LIMITS).columns == ["Unit Price"]
        assert warehouse.sample(inventory.find("top 1%"), LIMITS).columns == ["share"]
        assert warehouse.query("SELECT '100%', 1.50", LIMITS).rows == [["100%", "1.50"]]
        assert warehouse.query(postgres_shop.vast, LIMITS).truncated

        with pytest.raises(QueryError):
            warehouse.query("DELETE FROM orders", LIMITS)
        with pytest.raises(KnowledgeError) as caught:
            warehouse.query(postgres_shop.slow, replace(LIMITS, seconds=0.5))

        assert caught.value.kind == ErrorKind.TIMEOUT
        eventually(lambda: not postgres_shop.as_owner(f"SELECT 1 {OURS} AND wait_event = 'PgSleep'"))
        assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE lines ADD note text",
        "ALTER TABLE lines ALTER id TYPE bigint",
        "ALTER TABLE lines ADD FOREIGN KEY (id) REFERENCES parts",
        "CREATE INDEX ON lines (id)",
        "COMMENT ON COLUMN lines.id IS 'Its number.'",
        "DROP TABLE lines",
    ],
)
def test_a_change_to_one_table_is_seen_without_reading_the_others(postgres_url, tmp_path, change):
    with (
        psycopg.connect(postgres_url, autocommit=True) as db,
        closing(open_warehouse("w", postgres_url, tmp_path)) as wh,
    ):
        db.execute("CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE parts (id int PRIMARY KEY)")
        db.execute("CREATE TABLE lines (id int, order_id int REFERENCES orders)")
        before = wh.discover()
        assert all(map(wh.still_has, before.tables))

        db.execute(change)

        assert [wh.still_has(before.find(name)) for name in ("lines", "orders")] == [False, True]


def test_arrays_of_the_databases_own_types_arrive_as_lists(postgres_shop, connect):
    postgres_shop.as_owner("""
        CREATE TYPE mood AS ENUM ('ok', 'so, so'); CREATE TYPE span AS RANGE (subtype = float8);
        CREATE TYPE pair AS (a int, b text); CREATE DOMAIN cents AS int; CREATE DOMAIN price AS cents;
        CREATE DOMAIN moods AS mood[]; CREATE DOMAIN born AS date; CREATE DOMAIN doc AS jsonb
    """)
    expected = {
        """'{{ok,NULL},{"so, so",ok}}'::mood[]""": [["ok", None], ["so, so", "ok"]],
        "'{1,2}'::price[]": [1, 2],
        "'{ok}'::moods": ["ok"],
        "ARRAY['{ok}'::moods]": [["ok"]],
        "'{infinity}'::born[]": ["infinity"],
        """ARRAY['{"a": 1}'::doc]""": [{"a": 1}],
        "span(1.5, 2)": "[1.5,2)",
        "ARRAY[span(1.5, 2), 'empty']": ["[1.5,2)", "empty"],
        "ARRAY[(1, 'x')::pair]": ["(1,x)"],
        "'{}'::mood[]": [],
    }
    assert connect(postgres_shop.url).query(f"SELECT {', '.join(expected)}", LIMITS).rows == [[*expected.values()]]


def test_a_sql_ascii_database_is_read_with_a_mark_for_each_bad_byte(postgres_shop, connect):
    name = f"bytes_{make_url(postgres_shop.url).database}"
    postgres_shop.as_owner(f"CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    url = make_url(postgres_shop.url).set(database=name).render_as_string()
    with psycopg.connect(url, client_encoding="SQL_ASCII") as db:
        db.execute(
            b"CREATE TYPE size AS ENUM ('gro\xdf');"
            b"CREATE TABLE towns AS SELECT 'K\xf6ln'::text AS name, '{gro\xdf}'::size[] AS \"gr\xf6\xdfe\";"
            b"COMMENT ON TABLE towns IS 'St\xe4dte';" + "CREATE VIEW städte AS SELECT 'Åre'::text AS é".encode()
        )
    warehouse = connect(url)

    inventory = warehouse.discover()

    towns = inventory.find("towns")
    assert (towns.comment, towns.datatypes[0].definition) == ("St\ufffddte", "enum ('gro\ufffd')")
    sample = warehouse.sample(towns, LIMITS)
    assert (sample.columns, sample.rows) == (["name", "gr\ufffd\ufffde"], [["K\ufffdln", ["gro\ufffd"]]])
    found = warehouse.query("SELECT é, to_json(name), ROW(name) FROM städte, towns WHERE é = 'Åre'", LIMITS)
    assert (found.columns[0], found.rows) == ("é", [["Åre", "K\ufffdln", ["K\ufffdln"]]])
    with pytest.raises(QueryError, match='column "ö" does not exist'):
        warehouse.query("SELECT ö FROM towns", LIMITS)


def test_a_view_over_a_locked_table_is_listed_at_once_without_its_definition(postgres_shop, connect):
    with psycopg.connect(postgres_shop.url) as other:
        other.execute("LOCK orders")
        assert connect(postgres_shop.url).discover().find("large_orders").definition is None
