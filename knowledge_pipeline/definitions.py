"""The code location: `knowledge_pipeline.definitions:defs`. It holds the `defs` of every module in `defs/`."""

import pkgutil
from importlib import import_module

import dagster as dg

import knowledge_pipeline.defs as domains
from knowledge_pipeline.defs.automation import with_note_deps
from knowledge_pipeline.defs.conditions import ConditionsSensor
from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.resources import KnowledgeResource


def assemble(*more: dg.Definitions) -> dg.Definitions:
    """Our definitions as one graph, with any `more` that were declared in the same way."""
    modules = [import_module(found.name) for found in pkgutil.iter_modules(domains.__path__, f"{domains.__name__}.")]
    parts = dg.Definitions.merge(*(module.defs for module in modules if hasattr(module, "defs")), *more)
    assets = with_note_deps([asset for asset in parts.assets or () if isinstance(asset, dg.AssetsDefinition)])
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
        executor=executor,  # for the runs that belong to no job: those of conditions, and of "Materialize all"
    )


defs = assemble()
refresh_job = next(job for job in defs.jobs or () if job.name == "refresh")
