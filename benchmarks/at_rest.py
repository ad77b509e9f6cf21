"""The CPU time of everything that `up` starts, the store included, while nothing changes.

Also how long the first run over every asset takes, and how soon a dropped column then withholds its note.
"""

import argparse
import time
from collections import Counter
from contextlib import suppress

import psutil
from dagster import RunsFilter
from sqlalchemy import text

from benchmarks.bird import open_home
from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.operations.instance import open_instance
from knowledge_pipeline.operations.services.processes import background_processes
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.homes import SHOP, Home, put
from knowledge_pipeline_tests.programs import eventually, free_port

QUIET_SECONDS = 65  # two turns of the conditions
PARTS = ("supervisor", "dagster-daemon", "dagster-webserver", "grpc", "mcp", "postgres")


def cpu_seconds(home: Home) -> Counter[str]:
    """By part. A process that has ended is counted with the parent that waited for it."""
    postgres = EmbeddedPostgres(home.path).process()
    used = Counter()
    for process in {*background_processes(home.path), postgres, *postgres.children()}:
        with suppress(psutil.NoSuchProcess):
            words = [process.name(), *(word.rpartition(".")[2] for word in process.cmdline())]
            used[next((part for part in PARTS if part in words), "others")] += sum(process.cpu_times()[:4])
    return used


def measure(home: Home, seconds: int) -> None:
    with open_instance(load_settings(home.path)) as instance:

        def has_settled() -> bool:
            time.sleep(5)
            runs = instance.get_run_records()
            return bool(runs) and all(run.end_time and run.end_time < time.time() - QUIET_SECONDS for run in runs)

        eventually(has_settled, 900)
        first = instance.get_run_records(RunsFilter(job_name="__ASSET_JOB"))[-1]
        took = first.end_time - first.create_timestamp.timestamp()
        print(f"a run over every asset, outside any job, took {took:.0f} s from its request (target 60)")
        runs, before, started = instance.get_runs_count(), cpu_seconds(home), time.monotonic()
        time.sleep(seconds)
        used, took = cpu_seconds(home) - before, time.monotonic() - started
        runs = instance.get_runs_count() - runs
    print(f"at rest for {took:.0f} s: {used.total() / took:.1%} of a core (target 3%), and {runs} runs (target 0)")
    print("  " + ", ".join(f"{part} {spent / took:.2%}" for part, spent in used.most_common()))


def time_to_notice(home: Home, runtime: Runtime) -> None:
    def is_withheld() -> bool:
        time.sleep(0.5)
        with runtime.store.reading() as db:
            return db.scalar(text("SELECT bool_or(stale_reason IS NOT NULL) FROM memory_records WHERE source IS NULL"))

    home.database("shop", "ALTER TABLE orders DROP amount")
    started = time.monotonic()
    eventually(is_withheld, 300)
    print(f"a dropped column withheld its note after {time.monotonic() - started:.0f} s (target 60)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=180)
    seconds = parser.parse_args().seconds
    with open_home() as home:
        home.database("shop", SHOP)
        home.configure(server={"port": free_port(), "dagster_port": free_port()})
        put(runtime := home.runtime(), "Amounts are in cents.", "orders.amount")
        try:
            home.run("up")
            measure(home, seconds)
            time_to_notice(home, runtime)
        finally:
            home.run("down")


if __name__ == "__main__":
    main()
