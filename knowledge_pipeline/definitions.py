"""All our definitions, as `defs`: those of every module in `defs/`, joined into one graph."""

import pkgutil
from collections.abc import Collection
from importlib import import_module

import dagster as dg

import knowledge_pipeline.defs as domains
from knowledge_pipeline.defs.automation import with_deps, with_note_deps
from knowledge_pipeline.defs.conditions import ConditionsSensor
from knowledge_pipeline.defs.dbt_models import SOURCES, matching_models
from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.resources import KnowledgeResource
from knowledge_pipeline.settings import load_settings


def assemble(*more: dg.Definitions, dbt_models: Collection[dg.AssetKey] = ()) -> dg.Definitions:
    """Our definitions as one graph, with any `more` that were declared in the same way."""
    modules = [import_module(found.name) for found in pkgutil.iter_modules(domains.__path__, f"{domains.__name__}.")]
    parts = dg.Definitions.merge(*(module.defs for module in modules if hasattr(module, "defs")), *more)
    assets = with_note_deps([asset for asset in parts.assets or () if isinstance(asset, dg.AssetsDefinition)])
    assets = [with_deps(asset, dbt_models) if asset.keys <= SOURCES else asset for asset in assets]
    keys = sorted(key for asset in assets for key in asset.keys)
    refresh = dg.define_asset_job(
        "refresh",
        selection=keys,
        description="Observe every source and bring every asset up to date.",
        executor_def=executor,
    )
    return dg.Definitions(
        assets=assets,
        asset_checks=parts.asset_checks,
        jobs=[*(parts.jobs or ()), refresh],
        sensors=[*(parts.sensors or ()), ConditionsSensor(keys)],
        schedules=parts.schedules,
        resources={"knowledge": KnowledgeResource()},
    )


def merged_with(project: dg.Definitions) -> dg.Definitions:
    """A project's definitions and ours, with our sources downstream of its dbt models that build our tables."""
    specs = [spec for asset in project.assets or () if isinstance(asset, dg.AssetsDefinition) for spec in asset.specs]
    return dg.Definitions.merge(project, assemble(dbt_models=matching_models(specs, load_settings())))


defs = assemble()
refresh_job = next(job for job in defs.jobs or () if job.name == "refresh")
