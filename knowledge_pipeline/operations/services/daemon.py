"""The `dagster-daemon` command, run with this Python, whose scripts may not be on the PATH."""

from importlib.metadata import entry_points

if __name__ == "__main__":
    entry_points(group="console_scripts")["dagster-daemon"].load()()
