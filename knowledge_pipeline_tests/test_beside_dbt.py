"""Our definitions merged with a real dagster-dbt project's, in the environment that holds dagster-dbt."""

import json
import subprocess
from pathlib import Path

import pytest

from knowledge_pipeline_tests.programs import ROOT, program

PROJECT = {
    "dbt_project.yml": "name: sales\nprofile: sales\n",
    "profiles.yml": "sales:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: sales.duckdb}\n",
    "models/orders.sql": "select 1 as order_id, 1250 as amount",
    "models/revenue.sql": "select sum(amount) as cents from {{ ref('orders') }}",
}
THEIRS = """
import json
import dagster as dg
from dagster_dbt import DbtCliResource, dbt_assets
from knowledge_pipeline.definitions import merged_with

@dbt_assets(manifest="target/manifest.json")
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["run"], context=context).stream()

@dg.asset(metadata={"dagster_dbt/unique_id": "model.finance.costs"})
def elsewhere(): ...

resources = {"dbt": DbtCliResource(project_dir=".")}
defs = merged_with(dg.Definitions([models, elsewhere], resources=resources, executor=dg.in_process_executor))
dg.Definitions.validate_loadable(defs)

specs = defs.resolve_all_asset_specs()
parents = {spec.key.path[-1]: sorted(dep.asset_key.path[-1] for dep in spec.deps) for spec in specs}
selection = [dg.AssetKey(name) for name in ("orders", "revenue", "warehouse_schemas", "catalog_entities")]
run = defs.resolve_implicit_global_asset_job_def().execute_in_process(asset_selection=selection)
[stored] = run.asset_materializations_for_node("catalog_entities")
refreshed = sorted(key.path[-1] for key in defs.resolve_job_def("refresh").asset_layer.executable_asset_keys)
print(json.dumps([parents, stored.metadata["tables_in_all"].value, refreshed]))
"""


@pytest.mark.slow
def test_our_sources_come_after_the_dbt_models_that_build_a_connections_tables(new_home):
    tools = Path(program("dbt")).parent
    with new_home() as home:
        project = home.path / "sales"
        for name, content in PROJECT.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(content)
        home.configure(connections={"sales": {"url": f"duckdb:///{project}/sales.duckdb", "dbt": "sales"}})
        quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "PYTHONPATH": str(ROOT)}
        environment = home.env | quiet | {"PATH": f"{tools}:{home.env['PATH']}"}
        for command in ([tools / "dbt", "parse"], [tools / "python", "-c", THEIRS]):
            done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

    parents, tables, refreshed = json.loads(done.stdout.splitlines()[-1])
    assert parents["warehouse_schemas"] == parents["dbt_project"] == ["orders", "revenue"]
    assert (parents["datahub_catalog"], tables) == ([], 2)
    assert "catalog_notes" in refreshed and "orders" not in refreshed
