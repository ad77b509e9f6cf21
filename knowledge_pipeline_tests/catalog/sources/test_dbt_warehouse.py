import json

import pytest

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.upkeep.staleness import update_flags
from knowledge_pipeline_tests.catalog.manifests import model, write_catalog, write_manifest
from knowledge_pipeline_tests.homes import call, failure, put, texts

pytestmark = pytest.mark.anyio
CENTS = "The amount is in cents."
ORDERS = model("orders", database="analytics", schema="marts", columns={"amount": {"name": "amount"}})


@pytest.fixture
def cloud(new_home):
    with new_home() as home:
        write_manifest(home.path / "dbt", ORDERS, adapter="snowflake")
        home.configure(connections={"cloud": {"dbt": "dbt"}})
        yield home


def catalogue(home, **types):
    write_catalog(home.path / "dbt", {"model.shop.orders": ("ORDERS", types)})


async def test_tables_and_types_come_from_dbt_and_the_dialect_from_its_adapter(cloud):
    catalogue(cloud, ID="NUMBER", AMOUNT="NUMBER", PAYLOAD="VARIANT")
    async with cloud.agent() as agent:
        await call(agent, "capture_insight", insight_text=CENTS, category="correction", subjects=["orders.amount"])
        advice = await call(agent, "advise_query", sql="SELECT payload:a::int, amount FROM analytics.marts.orders")
        schema = await call(agent, "get_schema", dataset="orders")
    assert texts(advice["notes"]) == [CENTS]
    assert cloud.runtime().directory.warehouse("cloud").dialect == "snowflake"
    assert schema["dataset"] == "cloud.ANALYTICS.MARTS.ORDERS"
    assert [(column["name"], column["type"]) for column in schema["columns"]][-1] == ("PAYLOAD", "VARIANT")


async def test_an_error_of_its_engine_is_explained_with_no_driver(cloud):
    catalogue(cloud, ID="NUMBER", AMOUNT="NUMBER")
    error = "000904 (42000): SQL compilation error: error line 1 at position 7\ninvalid identifier 'AMONT'"
    async with cloud.agent() as agent:
        advice = await call(agent, "advise_query", sql="SELECT amont FROM orders, elsewhere.things", error=error)
    assert advice["suggestions"][0].upper() == "AMOUNT"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("execute_query", {"sql": "SELECT 1"}),
        ("sample_dataset", {"dataset": "orders"}),
        ("memory_write", {"text": CENTS, "subjects": ["orders"], "check_sql": "SELECT true"}),
    ],
)
async def test_a_tool_that_would_run_something_says_why_it_cannot(cloud, tool, arguments):
    async with cloud.agent() as agent:
        assert "has no `url`" in (await failure(agent, tool, **arguments))["error"]["message"]


def test_a_note_goes_stale_only_when_a_catalog_shows_that_its_column_is_gone(cloud):
    runtime = cloud.runtime()
    note = put(runtime, CENTS, "orders.amount")

    def is_stale():
        runtime.directory.read("cloud")
        with runtime.store.transaction() as db:
            update_flags(db, runtime.now())
            return db.exec_driver_sql(f"SELECT stale_reason FROM memory_records WHERE id = {note.id}").scalar()

    catalogue(cloud, ID="NUMBER", AMOUNT="NUMBER")
    assert not is_stale()
    write_manifest(cloud.path / "dbt", model("orders", database="analytics", schema="marts"), adapter="snowflake")
    (cloud.path / "dbt/target/catalog.json").unlink()
    assert not is_stale()
    catalogue(cloud, ID="NUMBER")
    assert "AMOUNT" in is_stale()


def test_a_real_projects_tables_are_those_of_its_catalog(home, shared_data):
    for name, file in (("manifest", "manifest_v12_1.12.json"), ("catalog", "catalog_1.12.json")):
        (home.path / f"{name}.json").write_bytes((shared_data / "dbt" / file).read_bytes())
    home.configure(connections={"jaffle": {"dbt": "."}})
    inventory = home.runtime().directory.inventory("jaffle")
    for relation in json.loads((home.path / "catalog.json").read_text())["nodes"].values():
        table = inventory.find(relation["metadata"]["name"], relation["metadata"]["schema"])
        assert {column.name: column.type for column in table.columns} == {
            name: column["type"] for name, column in relation["columns"].items()
        }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs a `url`, or a `dbt` project"),
        ({"url": "sqlite:///a.db", "dialect": "trino"}, "`dialect` is for a connection with no `url`"),
        ({"dbt": "dbt", "dialect": "snowflak"}, "unknown dialect `snowflak`"),
        ({"dbt": "elsewhere"}, "no dbt manifest"),
    ],
)
def test_a_connection_that_cannot_be_known_names_the_cause(cloud, given, message):
    cloud.configure(connections={"cloud": given})
    with pytest.raises(KnowledgeError, match=message):
        load_settings(cloud.path)
        cloud.runtime().directory.inventory("cloud")
