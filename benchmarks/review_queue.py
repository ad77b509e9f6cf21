"""How long `bulk_review` and the queue page take with many pending insights, from a real server over HTTP."""

import argparse
import asyncio
import os
import random
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from knowledge_pipeline.actions.keys import create_key
from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.memory.lifecycle import Stamp
from knowledge_pipeline.memory.notes import Category, Confidence, Draft, Kind
from knowledge_pipeline.memory.records import insert_notes
from knowledge_pipeline.recall.index import index_missing
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline.web.signin import sign_in_link

TARGET_SECONDS = 0.5
TABLES, COLUMNS, VOCABULARY = 100, 10, 5000


def fill(home: Path, insights: int) -> Runtime:
    """Subjects and words both have a long tail, so a few tables hold much of the queue."""
    with closing(sqlite3.connect(home / "shop.db")) as warehouse:
        for table in range(TABLES):
            warehouse.execute(f"CREATE TABLE t{table} ({', '.join(f'c{n} TEXT' for n in range(COLUMNS))})")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        (home / "knowledge.toml").write_text(
            f'memory.writes = true\nembedding.provider = "none"\nserver.port = {probe.getsockname()[1]}\n'
            'connections.shop.url = "sqlite:///shop.db"\n'
        )
    runtime, chance = Runtime(load_settings(home)), random.Random(0)
    subjects = [runtime.directory.resolve(f"t{t}.c{c}", ["shop"]) for t in range(TABLES) for c in range(COLUMNS)]
    words = ["".join(chance.choices("abcdeilmnoprstu", k=chance.randint(3, 9))) for _ in range(VOCABULARY)]
    tail = [1 / rank for rank in range(1, VOCABULARY + 1)]
    drafts = [
        Draft(
            Kind.INSIGHT,
            " ".join(chance.choices(words, tail, k=25)),
            f"analyst{number % 50}@example.com",
            "analyst",
            tuple(chance.choices(subjects, tail[: len(subjects)], k=chance.randint(1, 3))),
            category=chance.choice(list(Category)),
            confidence=chance.choice(list(Confidence)),
        )
        for number in range(insights)
    ]
    with runtime.store.transaction() as db:
        insert_notes(db, drafts, Stamp("benchmark", runtime.now()))
    index_missing(runtime.store)
    return runtime


async def report(name: str, request: Callable[[], Awaitable[object]], repeats: int) -> None:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        await request()
        seconds.append(time.perf_counter() - started)
    print(
        f"{name:26} median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s (target {TARGET_SECONDS} s)"
    )


async def measure(runtime: Runtime, insights: int, repeats: int) -> None:
    url, admin = runtime.settings.server.url, runtime.caller("steward@example.com", "admin")
    bearer = {"Authorization": f"Bearer {create_key(runtime, admin).key}"}
    waits_for_start = httpx2.AsyncHTTPTransport(retries=8)
    async with httpx2.AsyncClient(transport=waits_for_start) as browser, httpx2.AsyncClient(headers=bearer) as http:
        await browser.get(sign_in_link(runtime, admin))
        async with Client(streamable_http_client(f"{url}/mcp", http_client=http)) as agent:

            async def bulk_review() -> None:
                reply = await agent.call_tool("apply_knowledge", {"action": "bulk_review"})
                assert reply.structured_content["total_pending"] == insights

            await report("bulk_review", bulk_review, repeats)
        pages = {"": "", ", last page": f"offset={max(insights - 20, 0)}", ", busiest table": "subject=t0"}
        for name, query in pages.items():

            async def page(query: str = query) -> None:
                assert "Approve" in (await browser.get(f"{url}/queue?{query}")).text

            await report(f"queue page{name}", page, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--insights", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=20, help="the first, cold request counts too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stack.callback(EmbeddedPostgres(Path(folder)).stop)
        runtime = stack.enter_context(closing(fill(Path(folder), options.insights)))
        command = [sys.executable, "-m", "knowledge_pipeline", "mcp", "--http", "--no-housekeeping"]
        server = subprocess.Popen(command, env={**os.environ, "KNOWLEDGE_HOME": folder}, stderr=subprocess.DEVNULL)
        stack.enter_context(server)
        stack.callback(server.terminate)
        print(f"{options.insights:,} pending insights on {TABLES * COLUMNS:,} columns")
        asyncio.run(measure(runtime, options.insights, options.repeats))


if __name__ == "__main__":
    main()
