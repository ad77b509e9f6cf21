"""The assets of a dagster-dbt project that build our connections' tables."""

from collections.abc import Iterable

import dagster as dg

from knowledge_pipeline.catalog.sources.dbt import relations
from knowledge_pipeline.catalog.sources.dbt_artifacts import read_project
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.settings import Settings

UNIQUE_ID = "dagster_dbt/unique_id"
SOURCES = {dg.AssetKey("warehouse_schemas"), dg.AssetKey("dbt_project")}  # what a build of a model changes


def matching_models(specs: Iterable[dg.AssetSpec], settings: Settings) -> set[dg.AssetKey]:
    """The models, seeds and snapshots that are in the dbt project of a connection. Only files are read."""
    ours: set[str] = set()
    for connection in settings.connections.values():
        try:
            if connection.dbt:
                ours.update(relations(read_project(settings.home / connection.dbt.expanduser())))
        except KnowledgeError:  # the check `dbt_was_read` tells of it
            continue
    return {spec.key for spec in specs if spec.metadata.get(UNIQUE_ID) in ours}
