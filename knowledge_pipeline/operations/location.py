"""The code location that `up`, `dg dev` and `dagster dev` serve.

Runs that belong to no job, as those of conditions and of "Materialize all" do, take the location's executor. Dagster's
default starts a process for each step. `definitions.defs` names none, so that a project that merges it keeps its own.
"""

import dagster as dg

from knowledge_pipeline import definitions
from knowledge_pipeline.defs.executor import executor

defs = dg.Definitions.merge(definitions.defs, dg.Definitions(executor=executor))
