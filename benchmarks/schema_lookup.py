"""`get_schema` in a catalog of 10,000 tables, beside one of 100, on Postgres and on SQLite."""

import argparse
import asyncio
import statistics
import sys
import time
from contextlib import AsyncExitStack, ExitStack

from benchmarks.bird import open_home, stdio_agent
from benchmarks.large_catalog import build_warehouse
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.homes import call

SMALL, WARM_UP = 100, 10
TABLE = (
    "CREATE TABLE events_{number} (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES events_{parent}, state TEXT, "
    "day TEXT, amount REAL, quantity INTEGER, region TEXT, label TEXT, is_test INTEGER, created_at TEXT);"
)


def fill(home, tables):
    home.configure(embedding={"provider": "none"})
    home.runtime().store.prepare()
    url = build_warehouse(EmbeddedPostgres(home.path), tables)
    home.configure(connections={"postgres": {"url": url}})
    script = "".join(TABLE.format(number=number, parent=number // 2) for number in range(tables))
    home.database("sqlite", f"BEGIN; {script} COMMIT;")
    home.run("refresh")
    with home.runtime().store.reading() as db:
        db.exec_driver_sql("CHECKPOINT")  # or it would fall among the timed calls


async def measure(homes):
    """Another table each call, and the two homes by turns."""
    ratios = []
    async with AsyncExitStack() as stack:
        agents = [await stack.enter_async_context(stdio_agent(home)) for home in homes]
        for engine in ("postgres", "sqlite"):
            times = [[] for _ in agents]
            for number in range(SMALL):
                for agent, own in zip(agents, times, strict=True):
                    started = time.perf_counter()
                    reply = await call(agent, "get_schema", dataset=f"events_{number}", connection=engine)
                    own.append(time.perf_counter() - started)
                    assert len(reply["columns"]) == 10 and not reply["warnings"], reply
            small, large = (statistics.median(own[WARM_UP:]) * 1000 for own in times)
            ratios.append(large / small)
            print(f"{engine}: {small:.1f} ms and {large:.1f} ms, {large / small:.2f} times (at most 2)", end="; ")
            print(f"the first call took {times[0][0]:.2f} s and {times[1][0]:.2f} s")
    return max(ratios) <= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10_000)
    sizes = SMALL, parser.parse_args().tables
    with ExitStack() as stack:
        homes = [stack.enter_context(open_home()) for _ in sizes]
        for home, tables in zip(homes, sizes, strict=True):
            fill(home, tables)
        sys.exit(not asyncio.run(measure(homes)))


if __name__ == "__main__":
    main()
