"""Where the columns of views and dbt models come from."""

import dagster as dg

from knowledge_pipeline.catalog.lineage.building import refresh_lineage
from knowledge_pipeline.defs.automation import memory_asset
from knowledge_pipeline.defs.catalog import RebuildConfig
from knowledge_pipeline.defs.metadata import read_frame, table_metadata, this_run
from knowledge_pipeline.defs.resources import KnowledgeResource
from knowledge_pipeline.memory.callers import open_connections
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("lineage")


@memory_asset(group="catalog", deps=["catalog_entities", "dbt_project"], awaited=True)
def column_lineage(knowledge: KnowledgeResource, config: RebuildConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
    """For each column of a view or dbt model, the columns that it is a copy of or is derived from. Notes and required
    filters follow it downstream. It also holds the keys that dbt tests, for warnings of fan-out.

    Only SQL that changed, or whose tables did, is parsed. A cycle or SQL that cannot be parsed is counted, and stops
    nothing.
    """
    runtime = knowledge.open()
    parsed = refresh_lineage(runtime.settings, runtime.store, runtime.directory, rebuild=config.rebuild)
    with runtime.store.reading() as db:
        counts = db.execute(QUERIES["summary"], {"connections": list(runtime.settings.connections)}).one()._asdict()
        preview = read_frame(db, QUERIES["preview"], open=open_connections(runtime.settings))
        metadata = table_metadata(db, "column_lineage", preview, counts.pop("tables"), **counts)
    return dg.MaterializeResult(metadata=metadata | this_run(parsed=parsed))


defs = dg.Definitions(assets=[column_lineage])
