"""The warehouses and dbt, read into entities and notes."""

import hashlib
from collections.abc import Mapping

import dagster as dg
import pandas as pd
from pydantic import Field

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.catalog import entities
from knowledge_pipeline.catalog.sources import annotating
from knowledge_pipeline.defs.automation import memory_asset
from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.metadata import (
    markdown_table,
    notes_metadata,
    read_frame,
    shown_names,
    table_metadata,
    this_run,
    warning,
)
from knowledge_pipeline.defs.resources import KnowledgeResource
from knowledge_pipeline.defs.runs import observed_source, scheduled, still_running
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.callers import open_connections
from knowledge_pipeline.store.queries import named_queries
from knowledge_pipeline.upkeep.catalog_notes import outdated, update_notes

QUERIES = named_queries("catalog_upkeep")
PREVIEWS = named_queries("previews")
NO_WAREHOUSE = "No warehouse is configured. Add one with `knowledge-pipeline init URL`."


class RebuildConfig(dg.Config):
    rebuild: bool = Field(default=False, description="Derive everything again, even if nothing seems to have changed.")


@observed_source("sql", group="catalog")
def warehouse_schemas(knowledge: KnowledgeResource) -> dg.ObserveResult:
    """The tables, columns, keys and indexes of each warehouse under `[connections]`, which is only ever read.

    The data version changes when a schema does. A warehouse that does not answer keeps its last known schema.
    """
    runtime = knowledge.open()
    failures = runtime.directory.read_all(runtime.settings.connections)
    inventories = annotating.stored_inventories(runtime.settings, runtime.store, runtime.directory)
    with runtime.store.reading() as db:
        versions = {name: entities.stored_fingerprint(db, name) or "" for name in inventories}
    tables = {name: len(inventory.tables) for name, inventory in inventories.items()}
    return observation(runtime, versions, "tables", tables, failures)


@observed_source("dbt", group="catalog")
def dbt_project(knowledge: KnowledgeResource) -> dg.ObserveResult:
    """Descriptions, tests, relationships, lineage and deprecation, from dbt's `manifest.json` and `catalog.json`.

    Optional: set `dbt` under a connection to the project's folder.
    """
    runtime = knowledge.open()
    inventories = annotating.stored_inventories(runtime.settings, runtime.store, runtime.directory)
    reading = annotating.read_dbt(runtime.settings, inventories, runtime.now())
    described = {name: len(found) for name, found in reading.annotations.items() if found}
    versions = {name: version for name, version in reading.versions.items() if name in described}
    return observation(runtime, versions, "tables and columns described", described, reading.failures)


@memory_asset(
    group="catalog",
    deps=["warehouse_schemas", "dbt_project", "datahub_catalog"],
    check_specs=[
        dg.AssetCheckSpec("warehouses_answered", asset="catalog_entities", description="Every schema could be read."),
        dg.AssetCheckSpec("dbt_was_read", asset="catalog_entities", description="Every dbt project could be read."),
        dg.AssetCheckSpec("datahub_answered", asset="catalog_entities", description="DataHub could be read."),
    ],
)
def catalog_entities(knowledge: KnowledgeResource, config: RebuildConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
    """Everything that a note can be about: each schema, table, column, index and datatype, with what dbt and DataHub
    say of it.

    What disappears is kept, marked as dropped. A source that cannot be read changes nothing and fails its check.
    """
    runtime = knowledge.open()
    settings, names = runtime.settings, {"connections": list(runtime.settings.connections)}
    if config.rebuild:
        with runtime.store.transaction() as db:
            db.execute(QUERIES["forget_reads"], names)
    unanswered = runtime.directory.read_all(settings.connections)
    inventories = annotating.stored_inventories(settings, runtime.store, runtime.directory)
    dbt = annotating.read_dbt(settings, inventories, runtime.now())
    datahub = annotating.read_datahub(settings, runtime.store, inventories)
    with runtime.store.transaction() as db:
        for reading in (dbt, datahub):
            annotating.store_reading(db, reading, rebuild=config.rebuild)
        kinds = db.execute(PREVIEWS["entity_counts"], names).all()
        metadata = table_metadata(
            db,
            "catalog_entities",
            read_frame(db, PREVIEWS["tables"], open=open_connections(settings)),
            sum(row.present for row in kinds),
            tables=sum(row.present for row in kinds if row.kind == "table"),
            columns=sum(row.present for row in kinds if row.kind == "column"),
            dropped=sum(row.dropped for row in kinds),
            **db.execute(QUERIES["annotation_counts"], names).one()._asdict(),
        )
    has_dbt = any(connection.dbt for connection in settings.connections.values())
    return dg.MaterializeResult(
        metadata=metadata,
        check_results=[
            _source_check(runtime, "warehouses_answered", unanswered)
            if settings.connections
            else warning("warehouses_answered", False, NO_WAREHOUSE),
            _source_check(runtime, "dbt_was_read", dbt.failures, configured=has_dbt),
            _source_check(runtime, "datahub_answered", datahub.failures, configured=bool(settings.datahub.url)),
        ],
    )


@memory_asset(
    group="catalog",
    deps=[catalog_entities],
    holds_notes=True,
    awaited=True,
    check_specs=[dg.AssetCheckSpec("every_table_has_a_note", asset="catalog_notes")],
)
def catalog_notes(knowledge: KnowledgeResource, config: RebuildConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
    """The catalog as notes that agents can search and be handed: each table's columns, types and keys, each index,
    datatype and comment, and what dbt and DataHub say.

    Only connections whose catalog changed are looked at. A note whose facts changed is superseded.
    """
    runtime = knowledge.open()
    connections = list(runtime.settings.connections)
    synced = []
    with runtime.store.exclusive("catalog_notes"), runtime.store.reading() as db:
        for connection, version in outdated(db, connections, rebuild=config.rebuild).items():
            with runtime.store.transaction() as writing:
                synced.append(update_notes(writing, connection, version, runtime.now()))
        summary = db.execute(QUERIES["notes_summary"]).one()
        missing = db.scalar(QUERIES["tables_without_notes"], {"connections": connections})
    counts = {name: sum(getattr(one, name) for one in synced) for name in ("created", "superseded", "withdrawn")}
    return dg.MaterializeResult(
        metadata=notes_metadata(runtime, summary.newest, summary.live, **this_run(**counts)),
        check_results=[warning("every_table_has_a_note", not missing, f"{missing:,} tables have no catalog note.")],
    )


catalog_refresh = dg.define_asset_job(
    "catalog_refresh",
    selection=dg.AssetSelection.assets(
        "warehouse_schemas",
        "dbt_project",
        "datahub_catalog",
        "catalog_entities",
        "catalog_notes",
        "stale_notes",
        "term_statistics",
        "note_embeddings",
    ),
    description="Read the warehouses, dbt and DataHub, update the catalog notes, and flag the notes that went stale.",
    executor_def=executor,
)


@scheduled(catalog_refresh, "7 */6 * * *")
def catalog_refresh_schedule(
    context: dg.ScheduleEvaluationContext, knowledge: KnowledgeResource
) -> dg.RunRequest | dg.SkipReason:
    """Every six hours, so that the checks show a source that stopped answering. `staleness_sensor` acts on changes."""
    if not knowledge.open().settings.connections:
        return dg.SkipReason(NO_WAREHOUSE)
    return still_running(context, catalog_refresh.name) or dg.RunRequest()


def observation(
    runtime: Runtime,
    versions: Mapping[str, str],
    counted: str,
    counts: Mapping[str, int],
    failures: Mapping[str, KnowledgeError],
) -> dg.ObserveResult:
    shown = [name for name in open_connections(runtime.settings) if name in counts]
    preview = pd.DataFrame({"connection": shown, counted: [counts[name] for name in shown]})
    metadata = {counted: sum(counts.values()), "unreadable": len(failures), "preview": markdown_table(preview)}
    return dg.ObserveResult(
        data_version=dg.DataVersion(hashlib.sha256(repr(sorted(versions.items())).encode()).hexdigest()[:16]),
        metadata={**metadata, "problems": shown_names(runtime, failures) or "None."},  # type: ignore[dict-item]
    )


def _source_check(
    runtime: Runtime, name: str, failures: Mapping[str, KnowledgeError], *, configured: bool = True
) -> dg.AssetCheckResult:
    if failures:
        return warning(name, False, f"Nothing was marked stale for this.\n{shown_names(runtime, failures)}")
    return warning(name, True, "It was read." if configured else "It is optional, and not configured.")


defs = dg.Definitions(
    assets=[warehouse_schemas, dbt_project, catalog_entities, catalog_notes],
    jobs=[catalog_refresh],
    schedules=[catalog_refresh_schedule],
)
