"""The graph is held against what a run over everything really does."""

import re
from collections import defaultdict
from contextlib import suppress

import dagster as dg
import pytest
from sqlalchemy import Engine, event

from knowledge_pipeline.definitions import defs
from knowledge_pipeline.defs.automation import HOLDS_NOTES
from knowledge_pipeline.defs.resources import close_all
from knowledge_pipeline.operations import location
from knowledge_pipeline_tests.homes import SHOP, put
from knowledge_pipeline_tests.learning.sessions import RIGHT, WRONG, play
from knowledge_pipeline_tests.programs import ROOT

SPECS = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
SOURCES = {asset.key.path[0] for asset in defs.assets if asset.is_observable}


@pytest.fixture(scope="module")
def run(new_home):
    """The metadata of each asset, and the statements of each step."""
    statements = defaultdict(list)

    def record(connection, cursor, statement, *_):
        with suppress(dg.DagsterInvariantViolationError):
            if connection.dialect.name == "postgresql":
                statements[dg.OpExecutionContext.get().op.name].append(statement)

    with new_home() as home:
        home.database("shop", SHOP)
        runtime = home.runtime()
        put(runtime, "Amounts are in cents.", "orders.amount", check_sql="SELECT min(amount) > 0 FROM orders")
        play(runtime, "a", WRONG, RIGHT)
        event.listen(Engine, "before_cursor_execute", record)
        try:
            result = home.materialize()
        finally:
            event.remove(Engine, "before_cursor_execute", record)
            close_all()
    events = [each.materialization for each in result.get_asset_materialization_events()]
    events += [each.asset_observation_data.asset_observation for each in result.get_asset_observation_events()]
    return {each.asset_key.path[0]: each.metadata for each in events}, statements


def test_each_asset_declares_every_asset_whose_table_it_reads(run):
    shown, statements = run
    owners = {data["dagster/table_name"].value: name for name, data in shown.items() if "dagster/table_name" in data}
    owners |= {"catalog_reads": "catalog_entities", "catalog_annotations": "catalog_entities"}
    del owners["memory_records"], owners["memory_events"]  # which all kinds of note share
    undeclared = set()
    for name in SPECS.keys() - SOURCES:
        tables = {table for sql in statements[name] for table in re.findall(r"(?:FROM|JOIN)\s+(\w+)", sql)}
        declared = {name, *(dep.asset_key.path[0] for dep in SPECS[name].deps)}
        undeclared |= {(name, owners[table]) for table in tables & owners.keys() if owners[table] not in declared}
        if "memory_records" in tables and not any(HOLDS_NOTES in SPECS[each].tags for each in declared):
            undeclared.add((name, "notes"))
    assert not undeclared, sorted(undeclared)


def test_every_source_is_observed_and_no_observation_writes(run):
    shown, statements = run
    assert shown.keys() >= SOURCES and statements["captured_notes"]
    writes = re.compile(r"\b(INSERT INTO|UPDATE \w+|DELETE FROM)\b")
    assert [sql for source in SOURCES for sql in statements[source] if writes.search(sql)] == []


def test_each_count_says_whether_it_is_of_all_or_of_this_run(run):
    counts = {name for data in run[0].values() for name, entry in data.items() if isinstance(entry.value, int)}
    assert {name for name in counts if not name.endswith(("_in_all", "_in_this_run"))} == {"dagster/row_count"}


def test_materialize_all_runs_in_one_process_and_a_project_that_merges_us_keeps_its_executor():
    assert location.defs.resolve_implicit_global_asset_job_def().executor_def.name == "local_or_celery"
    theirs = dg.Definitions(executor=dg.multiprocess_executor)
    assert dg.Definitions.merge(theirs, defs).executor is dg.multiprocess_executor


def test_the_manual_names_every_asset_and_source():
    manual = (ROOT / "docs/architecture.md").read_text()
    assert [name for name in SPECS if f"`{name}`" not in manual] == []
