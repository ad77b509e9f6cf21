"""How long a large Postgres catalog takes to become catalog notes, in how many queries, and its briefing's size."""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import tomlkit
from mcp import Client, StdioServerParameters

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.operations.instance import open_instance
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.embedded import EmbeddedPostgres

TARGET_SECONDS, TARGET_BYTES = 60, 4000
SCHEMAS, TABLES_A_COMMIT = 20, 200
TABLE = """
    CREATE TABLE {name} (
        id bigint PRIMARY KEY, parent_id bigint REFERENCES {parent}, state state, day date, amount numeric(12, 2),
        quantity int, region varchar(20), label varchar(80), is_test boolean, created_at timestamptz
    );
    COMMENT ON TABLE {name} IS 'One row an event of feed {number}';
"""


def build_warehouse(server: EmbeddedPostgres, tables: int) -> str:
    """Returns its URL. The server logs each statement that it is sent afterwards."""
    admin, url = (
        server.url(database=name).set(drivername="postgresql").render_as_string() for name in ("postgres", "large")
    )
    with psycopg.connect(admin, autocommit=True) as db:
        db.execute("CREATE DATABASE large")
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("CREATE TYPE state AS ENUM ('new', 'done')")
        db.execute("".join(f"CREATE SCHEMA area_{number};" for number in range(SCHEMAS)))
        names = [f"area_{number % SCHEMAS}.events_{number}" for number in range(tables)]
        statements = [TABLE.format(name=name, parent=names[n // 2], number=n) for n, name in enumerate(names)]
        for start in range(0, tables, TABLES_A_COMMIT):
            db.execute("".join(statements[start : start + TABLES_A_COMMIT]))
        db.execute("ALTER DATABASE large SET log_statement = 'all'")
    return url


def refresh(label: str, target: str = "") -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "knowledge_pipeline", "refresh"], check=True, stdout=subprocess.DEVNULL)
    print(f"{label}: {time.perf_counter() - started:.1f} s{target}")


async def visit(table: str) -> None:
    arguments = ["-m", "knowledge_pipeline", "mcp", "--user", "analyst@example.com", "--no-housekeeping"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as agent:
        query = ("execute_query", {"sql": f"SELECT amount FROM {table}"})
        for tool, given in (query, query, ("list_datasets", {"filter": table})):
            started = time.perf_counter()
            reply = (await agent.call_tool(tool, given)).structured_content
            print(f"{tool}: {time.perf_counter() - started:.2f} s")
            assert "error" not in reply, reply
            if briefing := reply.get("briefing"):
                print(f"  its briefing: {len(briefing.encode()):,} bytes (target under {TARGET_BYTES:,})")
                print(f"  it says how to find the rest: {'list_datasets' in briefing}")


def measure(home: Path, warehouse: EmbeddedPostgres, tables: int) -> None:
    settings = {
        "embedding": {"provider": "none"},
        "connections": {"large": {"url": build_warehouse(warehouse, tables)}},
    }
    (home / "knowledge.toml").write_text(tomlkit.dumps(settings))
    refresh(f"refresh of {tables:,} tables in a new home, every asset", f" (target {TARGET_SECONDS} s)")
    statements = len(re.findall("LOG:  (?:statement|execute)", (warehouse.data / "server.log").read_text()))
    runtime = Runtime(load_settings(home))
    with runtime.store.reading() as db:
        notes = db.exec_driver_sql("SELECT count(*) FROM memory_records WHERE kind = 'catalog'").scalar_one()
    runtime.close()
    assert notes >= tables
    print(f"  {notes:,} catalog notes, from {statements} statements by the warehouse's own log")
    with open_instance(runtime.settings) as instance:
        steps = instance.get_run_step_stats(instance.get_runs()[0].run_id)
    slowest = sorted(((step.end_time - step.start_time, step.step_key) for step in steps), reverse=True)[:8]
    print("  its slowest steps: " + ", ".join(f"{name} {seconds:.1f} s" for seconds, name in slowest))
    refresh("refresh with nothing changed")
    asyncio.run(visit("area_1.events_1"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10_000)
    tables = parser.parse_args().tables
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as elsewhere:
        os.environ["KNOWLEDGE_HOME"] = home
        warehouse = EmbeddedPostgres(Path(elsewhere))
        try:
            warehouse.start()
            measure(Path(home), warehouse, tables)
        finally:
            warehouse.stop()
            EmbeddedPostgres(Path(home)).stop()


if __name__ == "__main__":
    main()
