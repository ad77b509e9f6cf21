import json

import pytest

from knowledge_pipeline.sqltext.inventory import Column, Datatype, Index
from knowledge_pipeline.warehouse.engines.asterixdb_catalog import describe_datasets
from knowledge_pipeline.warehouse.engines.asterixdb_statement import lacks_limit, projected_names
from knowledge_pipeline.warehouse.model import QueryError
from knowledge_pipeline_tests.warehouse.engines.sites import LIMITS, on_a_jvm


@on_a_jvm
def test_nested_types_array_indexes_and_open_fields_are_discovered(asterixdb_shop, connect):
    asterixdb_shop.as_owner("""
        CREATE DATAVERSE eu.north; USE eu.north;
        CREATE TYPE Basket AS {id: int, items: [{sku: string}], tags: {{string}}?};
        CREATE DATASET baskets(Basket) PRIMARY KEY id;
        CREATE INDEX by_sku ON baskets (UNNEST items SELECT sku) EXCLUDE UNKNOWN KEY;
        INSERT INTO baskets [{'id': 1, 'items': [], 'type': 'gift'}, {'id': 2, 'items': [], 'type': 9007199254740993}]
    """)
    warehouse = connect(asterixdb_shop.url.replace("/shop", "/eu.north"))
    try:
        baskets = warehouse.discover().find("baskets", "eu.north")
        sample = warehouse.sample(baskets, LIMITS)
        assert warehouse.query("SELECT VALUE count(*) FROM baskets", LIMITS).rows == [[2]]
    finally:
        asterixdb_shop.as_owner("DROP DATAVERSE eu.north")

    assert baskets.columns[-1] == Column("type", "int64 or string", sampled=True)
    assert baskets.indexes == (Index("by_sku", ("items[].sku",)),)
    definition = "open {id: int64, items: [open {sku: string}], tags: {{string}}?}"
    assert baskets.datatypes == (Datatype("eu.north", "Basket", definition),)
    assert (sample.columns, len(sample.rows)) == (["id", "items", "type"], 2)


@on_a_jvm
def test_records_of_different_shapes_share_columns_and_a_syntax_error_quotes_only_the_caller(asterixdb_shop, connect):
    warehouse = connect(asterixdb_shop.url)

    result = warehouse.query("SELECT VALUE r FROM [{'a': 1}, {'b': 2}] r", LIMITS)

    assert (result.columns, result.rows) == (["a", "b"], [[1, None], [None, 2]])
    with pytest.raises(QueryError, match="ASX1001") as caught:
        warehouse.query("SELECT id FROM", LIMITS)
    assert "LIMIT" not in caught.value.message.upper()


@on_a_jvm
def test_a_misspelt_field_or_a_wrong_type_gives_null_and_a_warning(asterixdb_shop, connect):
    warehouse = connect(asterixdb_shop.url)

    result = warehouse.query("SELECT o.amont, o.id, o.status + 1 AS next FROM orders o WHERE o.id = 1", LIMITS)
    empty = warehouse.query("SELECT o.id, o.amount FROM orders o WHERE o.id = 0", LIMITS)

    assert (result.columns, result.rows) == (["amont", "id", "next"], [[None, 1, None]])
    assert "`amont` is MISSING" in result.warnings[0] and "Type mismatch" in result.warnings[1]
    assert (empty.columns, empty.rows, empty.warnings) == (["id", "amount"], [], ())


@pytest.mark.parametrize(
    ("sql", "names", "unlimited"),
    [
        ("SELECT DISTINCT a, o.b.`type`, f(c, d) AS e, o.f + o.g, o.*, 1, null, $p FROM o", ["a", "type", "e"], True),
        ("FROM o GROUP BY o.a SELECT a, (SELECT b FROM c LIMIT 1) AS d ORDER BY a, b", ["a", "d"], True),
        ("SELECT VALUE o.a FROM o LIMIT 5", [], False),
        ("SELECT * EXCLUDE a, b FROM o WHERE o.c = 'limit'", [], True),
        ("EXPLAIN SELECT a FROM o", [], False),
        ("array_count((SELECT a FROM o))", [], False),
    ],
)
def test_the_outermost_select_tells_its_fields_and_whether_it_needs_a_limit(sql, names, unlimited):
    assert (projected_names(sql), lacks_limit(sql)) == (names, unlimited)


def test_a_columnar_dataset_is_marked_and_its_sample_index_is_skipped():
    names = {"DataverseName": "shop", "DatasetName": "events"}
    dataset = {**names, "DatasetType": "INTERNAL", "DatatypeName": "Any", "DatasetFormat": {"Format": "COLUMN"}}
    index = {**names, "IndexName": "sample_idx_1_events", "IndexStructure": "SAMPLE", "IsPrimary": False}

    [(table, is_open)] = describe_datasets([dataset], [], [index])

    assert (table.columnar, table.indexes, is_open) == (True, (), True)


def test_the_metadata_of_a_newer_release_is_understood(shared_data):
    def records(name):
        text = (shared_data / f"asterixdb/{name}.adm").read_text().replace('"Metadata"', '"copy"')
        return [json.loads(line.replace("{{", "[").replace("}}", "]")) for line in text.splitlines() if line]

    datasets = records("metadata_dataset.1")
    formats = [datasets[0] | record for record in records("metadata.002")]

    described = describe_datasets([*datasets, *formats], records("metadata_datatype.1"), records("metadata_index.1"))

    tables = {table.name: table for table, _ in described}
    assert [name for name, table in tables.items() if table.columnar] == [f"ColumnDataset{n}" for n in (1, 2, 3, 4)]
    assert tables["Dataset"].primary_key == ("DataverseName", "DatasetName")
    assert all(table.columns and table.datatypes for table in tables.values())
