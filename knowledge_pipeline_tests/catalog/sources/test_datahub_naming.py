import pytest

from knowledge_pipeline.catalog.sources.datahub_naming import Naming, match, naming
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.sqltext.inventory import Inventory, Table

ORDERS = Table("public", "orders")


def urn(name, platform="postgres", env="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"


def named(**connections):
    return naming(Settings(connections=connections), "shop")


@pytest.mark.parametrize(
    ("connection", "table", "expected"),
    [
        ({"url": "postgresql+psycopg://u:p@host/shop"}, ORDERS, urn("shop.public.orders")),
        ({"url": "trino://host/hive"}, Table("hive.sales", "orders"), urn("hive.sales.orders", "trino")),
        ({"url": "sqlite:///a.db"}, Table("", "a, (b)"), urn("a%2C %28b%29", "sqlite")),
        (
            {"url": "postgresql:///a", "datahub_platform": "Redshift", "datahub_prefix": "eu.b.", "datahub_env": "dev"},
            ORDERS,
            urn("eu.b.public.orders", "redshift", "DEV"),
        ),
    ],
)
def test_a_table_is_named_as_datahubs_ingestion_names_it(connection, table, expected):
    names = named(shop=connection)
    assert names.urn(names.name(table)) == expected
    assert match(names, Inventory((table,)), [table], [expected]) == {table: [expected]}


def test_a_platform_instance_may_come_first_but_no_other_database_platform_or_environment_matches():
    ours = urn("eu.SHOP.public.orders")
    others = [urn("workshop.public.orders"), urn("shop.public.orders", "dbt"), urn("shop.public.orders", env="DEV")]
    names = named(shop={"url": "postgresql:///shop"})
    assert match(names, Inventory((ORDERS,)), [ORDERS], [ours, *others]) == {ORDERS: [ours]}


def test_two_connections_that_are_named_alike_match_only_whole_names():
    names, table = named(shop={"url": "sqlite:///a.db"}, hr={"url": "sqlite:///b.db"}), Table("", "orders")
    assert match(names, Inventory((table,)), [table], [urn("hr.orders", "sqlite")]) == {}


def test_tables_that_differ_only_in_case_do_not_share_a_dataset():
    tables, ours = (ORDERS, Table("public", "Orders")), urn("shop.public.orders")
    assert match(named(shop={"url": "postgresql:///shop"}), Inventory(tables), tables, [ours]) == {ORDERS: [ours]}


def test_a_three_part_name_is_not_given_its_database_twice():
    names = Naming("snowflake", "PROD", "db", exact=False)

    assert [names.name(Table(schema, "TRIP")) for schema in ("DB.SRC", "db")] == ["DB.SRC.TRIP", "db.db.TRIP"]
