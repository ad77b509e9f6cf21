"""The code location: `knowledge_pipeline.definitions:defs`."""

import dagster as dg

from knowledge_pipeline.defs import catalog, datahub, expectations, learning, notes, search, upkeep
from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.resources import KnowledgeResource

_domains = dg.Definitions.merge(
    dg.Definitions(resources={"knowledge": KnowledgeResource()}),
    catalog.defs,
    notes.defs,
    learning.defs,
    search.defs,
    upkeep.defs,
    datahub.defs,
    expectations.defs,
)

refresh_job = dg.define_asset_job(
    "refresh",
    selection=[spec.key for spec in _domains.resolve_all_asset_specs()],
    description="Observe every source and bring every asset up to date.",
    executor_def=executor,
)

defs = dg.Definitions.merge(_domains, dg.Definitions(jobs=[refresh_job]))
del _domains  # `dagster dev -m` refuses a module that holds two Definitions
