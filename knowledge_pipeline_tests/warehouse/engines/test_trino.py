import pytest

from knowledge_pipeline.warehouse.model import QueryError
from knowledge_pipeline_tests.warehouse.engines.sites import LIMITS, ON_A_JVM

pytestmark = ON_A_JVM


def test_every_catalog_is_read_the_default_one_first_and_a_broken_one_is_unread(trino_shop, connect):
    warehouse = connect(trino_shop.url)

    inventory = warehouse.discover()

    assert inventory.unread == ("broken",)
    assert inventory.find("customers").schema == inventory.find("customers", "shop").schema == "memory.shop"
    assert warehouse.sample(inventory.find("customers", "archive.shop"), LIMITS).columns == ["old_id"]
    orders = inventory.find("orders")
    assert (orders.comment, orders.columns[2].comment) == ("One row a sale", "In cents")
    assert "memory.shop" in warehouse.ground_rules


def test_a_url_without_a_catalog_needs_full_names(trino_shop, connect):
    warehouse = connect(trino_shop.url.removesuffix("/memory/shop").replace("analyst@", ""))

    assert warehouse.query("SELECT count(*) FROM memory.shop.orders", LIMITS).rows == [[20]]
    with pytest.raises(QueryError, match="must be specified"):
        warehouse.query("SELECT count(*) FROM orders", LIMITS)
