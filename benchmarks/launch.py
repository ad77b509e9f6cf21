"""What a first use costs: the launch, the server's memory, the tool list and the demo."""

import argparse
import asyncio
import statistics
import time

import psutil

from benchmarks.bird import open_home, stdio_agent
from knowledge_pipeline_tests.homes import SHOP, call

LAUNCHES = 7


async def launch(home):
    started = time.perf_counter()
    async with stdio_agent(home) as agent:
        tools = await agent.list_tools()
        seconds = time.perf_counter() - started
    return seconds, len(tools.model_dump_json(by_alias=True, exclude_none=True).encode())


async def megabytes(home):
    async with stdio_agent(home) as agent:
        for number in range(100):
            await call(agent, "memory_write", text=f"Status {number} means step {number}.", subjects=["orders.status"])
            await call(agent, "execute_query", sql=f"SELECT count(*) FROM orders WHERE status = {number}")
            assert (await call(agent, "memory_search", query=f"what is status {number}?"))["ranking"] == "hybrid"
        [server] = [child for child in psutil.Process().children() if "mcp" in child.cmdline()]
        return server.memory_info().rss / 1e6


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with open_home() as home:
        home.database("shop", SHOP)
        home.run("refresh")
        seconds, sizes = zip(*(asyncio.run(launch(home)) for _ in range(LAUNCHES)), strict=True)
        print(
            f"launch to tools/list: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s (under 2.5)"
        )
        print(f"an analyst's tool list: {sizes[0]:,} bytes (under 12,000)")
        print(f"server with the built-in model: {asyncio.run(megabytes(home)):.0f} MB resident (under 400)")
        started = time.perf_counter()
        home.run("demo", "--no-serve")
        print(f"demo --no-serve: {time.perf_counter() - started:.0f} s (under 60)")


if __name__ == "__main__":
    main()
