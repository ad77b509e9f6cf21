import json
import os
import shutil
from datetime import UTC, datetime

import pytest

from knowledge_pipeline.catalog.sources.dbt import annotate
from knowledge_pipeline.catalog.sources.dbt_artifacts import MAX_BYTES, read_project
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.sqltext.inventory import Column, Inventory, Table
from knowledge_pipeline_tests.catalog.manifests import model, write_manifest

NOW = datetime(2025, 6, 1, tzinfo=UTC)
ORDERS = (Column("order_id", "int"), Column("customer_id", "int"), Column("Status", ""))


def said(path, schema=""):
    inventory = Inventory((Table(schema, "orders", ORDERS), Table(schema, "customers", (Column("customer_id", ""),))))
    found = annotate(read_project(path), "shop", inventory, NOW)
    return {".".join(filter(None, (one.subject.table, one.subject.name))): one for one in found}


@pytest.mark.parametrize("name", ["manifest_v7.json", "manifest_v11.json", "manifest_v12_1.12.json"])
def test_real_manifests_give_descriptions_tests_relationships_and_lineage(shared_data, name):
    found = said(shared_data / "dbt" / name)
    assert "order" in found["orders"].description.lower()
    assert any(fact.startswith("It is built from") and "stg_orders" in fact for fact in found["orders"].facts)
    assert {"Tested: it is unique.", "Tested: it is never null."} <= set(found["orders.order_id"].facts)
    assert any("joins to" in fact and "customers.customer_id" in fact for fact in found["orders.customer_id"].facts)


def test_a_real_catalog_beside_the_manifest_gives_the_types_that_the_warehouse_does_not(shared_data, tmp_path):
    shutil.copy(shared_data / "dbt" / "manifest_v12_1.12.json", tmp_path / "manifest.json")
    shutil.copy(shared_data / "dbt" / "catalog_1.12.json", tmp_path / "catalog.json")
    assert "Its type is VARCHAR." in said(tmp_path)["customers.customer_id"].facts


@pytest.mark.parametrize("version", range(7, 13))
def test_each_supported_version_is_read_with_its_nulls(tmp_path, version):
    columns = {"status": {"name": '"STATUS"', "description": "3 is refunded.", "meta": None}}
    write_manifest(tmp_path, model("orders", description=None, database=None, columns=columns), version)
    assert {name: one.description for name, one in said(tmp_path).items()} == {"orders.Status": "3 is refunded."}


@pytest.mark.parametrize(
    ("fields", "deprecation"),
    [
        ({"deprecation_date": "2025-05-31T00:00:00+02:00"}, "deprecated in dbt since 2025-05-31"),
        ({"deprecation_date": "2025-06-02T00:00:00"}, None),
        ({"meta": {"deprecated": True}}, "deprecated in dbt"),
        ({"config": {"meta": {"deprecated": "use sales"}}}, "deprecated in dbt: use sales"),
        ({"meta": {"deprecated": "false"}}, None),
    ],
)
def test_a_model_is_deprecated_by_its_meta_or_once_its_date_has_come(tmp_path, fields, deprecation):
    write_manifest(tmp_path, model("orders", description="Orders.", **fields))
    assert said(tmp_path)["orders"].deprecation == deprecation


def test_a_model_describes_the_table_of_its_alias_in_its_own_schema_only(tmp_path):
    write_manifest(tmp_path, model("fct_orders", alias="orders", description="Orders."))
    assert (list(said(tmp_path, "main")), list(said(tmp_path, "staging"))) == (["orders"], [])


def test_lineage_looks_through_ephemeral_models_even_in_a_cycle(tmp_path):
    nodes = model("orders", depends_on={"nodes": ["model.shop.step"]}) | model("customers")
    parents = {"nodes": ["model.shop.customers", "model.shop.step"]}
    write_manifest(tmp_path, nodes | model("step", config={"materialized": "ephemeral"}, depends_on=parents))
    assert said(tmp_path)["orders"].facts == ("It is built from customers.",)


def header(kind):
    return {"metadata": {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}.json"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"metadata": {"dbt_sch', "Invalid JSON"),
        ("[" * 100_000, "Invalid JSON"),
        ("[]", "cannot be read as a dbt manifest"),
        (json.dumps(header("catalog/v1")), "is not a dbt manifest"),
        (json.dumps(header("manifest/v6")), "v7 to v12 can be read"),
        (json.dumps(header("manifest/v12") | {"nodes": {"a": {}}}), "nodes.a.name: Field required"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_usable_manifest_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(KnowledgeError, match=cause):
        read_project(tmp_path)


def test_a_missing_or_oversized_manifest_is_refused_unread(tmp_path):
    with pytest.raises(KnowledgeError, match="There is no dbt manifest"):
        read_project(tmp_path)
    (tmp_path / "manifest.json").touch()
    os.truncate(tmp_path / "manifest.json", MAX_BYTES + 1)
    with pytest.raises(KnowledgeError, match="is over"):
        read_project(tmp_path)
