"""A small dbt project for the shop."""

import json


def model(name, **fields):
    return {f"model.shop.{name}": {"name": name, "resource_type": "model", "schema": "main", **fields}}


def write_manifest(folder, nodes, version=12):
    metadata = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/manifest/v{version}.json"}
    (folder / "target").mkdir(parents=True, exist_ok=True)
    (folder / "target" / "manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes}))
    return folder
