"""Runs one of Dagster's commands, such as `dagster-daemon`, with this Python, whose scripts may not be on the PATH."""

import os
import sys
from importlib.metadata import entry_points

if __name__ == "__main__":
    # The policies count in hours, and each look loads every asset's last materialization.
    os.environ.setdefault("FRESHNESS_DAEMON_INTERVAL_SECONDS", "300")
    from knowledge_pipeline.operations.internals import poll_code_less

    poll_code_less()
    del sys.argv[0]
    entry_points(group="console_scripts")[sys.argv[0]].load()()
