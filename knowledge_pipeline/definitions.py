"""The code location: `knowledge_pipeline.definitions:defs`."""

import importlib
import pkgutil

import dagster as dg

from knowledge_pipeline import defs as package
from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.resources import KnowledgeResource

_modules = [
    importlib.import_module(f"{package.__name__}.{found.name}") for found in pkgutil.iter_modules(package.__path__)
]
_domains = dg.Definitions.merge(
    dg.Definitions(resources={"knowledge": KnowledgeResource()}),
    *(module.defs for module in _modules if hasattr(module, "defs")),
)

refresh_job = dg.define_asset_job(
    "refresh",
    selection=[spec.key for spec in _domains.resolve_all_asset_specs()],
    description="Observe every source and bring every asset up to date.",
    executor_def=executor,
)

defs = dg.Definitions.merge(_domains, dg.Definitions(jobs=[refresh_job]))
