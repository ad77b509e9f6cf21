"""Runs one of Dagster's commands, such as `dagster-daemon`, with this Python, whose scripts may not be on the PATH."""

import sys
from importlib.metadata import entry_points

if __name__ == "__main__":
    from knowledge_pipeline.operations.internals import poll_code_less

    poll_code_less()
    del sys.argv[0]
    entry_points(group="console_scripts")[sys.argv[0]].load()()
