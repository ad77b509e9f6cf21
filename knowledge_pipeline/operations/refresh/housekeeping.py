"""The pass that an MCP launch sets off, so that memory is kept up without a daemon."""

import logging

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.operations.refresh import passes
from knowledge_pipeline.operations.services.processes import spawn

BUDGET_SECONDS = 60
log = logging.getLogger(__name__)


def launch_pass(runtime: Runtime) -> bool:
    """Create or migrate the store, and start a detached `refresh` if one is due. Says whether it started one."""
    try:
        runtime.store.prepare()
        wanted = runtime.settings.memory.writes and passes.is_due(runtime.store, runtime.now())
        if not wanted or passes.is_running(runtime.store):
            return False
        arguments = ("refresh", "--budget", BUDGET_SECONDS, "--at-launch")
        spawn(runtime.settings.home, "refresh", "knowledge_pipeline", *arguments)
    except (KnowledgeError, OSError) as error:
        log.warning("No housekeeping at this launch: %s", error)
        return False
    return True
