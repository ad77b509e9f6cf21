"""A small query with ambient recall and logging, beside a call to an MCP tool that does nothing."""

import argparse
import asyncio
import random
import statistics
import sys
import time

from mcp import Client, StdioServerParameters

from benchmarks.bird import import_notes, open_home, stdio_agent
from knowledge_pipeline_tests.homes import SHOP

EMPTY_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("empty", log_level="ERROR")
@server.tool()
def nothing() -> str:
    return ""
server.run()
"""
WORDS = ["refund", "discount", "tax", "shipping", "currency", "rounding", "invoice", "voucher", "deposit", "fee"]
BLOCK = 50
STATEMENTS = {
    "a new literal each call": "SELECT sum(amount) FROM orders WHERE order_id < {n}",
    "a new alias too, so no parse is reused": "SELECT sum(amount) AS total_{n} FROM orders WHERE order_id < {n}",
}


async def timed(client, tool, arguments):
    started = time.perf_counter()
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return time.perf_counter() - started, result


async def measure(home, calls):
    empty_server = StdioServerParameters(command=sys.executable, args=["-c", EMPTY_SERVER])
    async with stdio_agent(home) as agent, Client(empty_server) as empty:
        await agent.call_tool("memory_search", {"query": "refund"})  # waits for the model to load
        for label, statement in STATEMENTS.items():
            ours, theirs, pushed = [], [], 0
            for start in range(0, calls + BLOCK, BLOCK):  # by turns, so that both meet the same machine
                theirs += [(await timed(empty, "nothing", {}))[0] for _ in range(BLOCK)]
                for n in range(start, start + BLOCK):
                    asked = {"sql": statement.format(n=n + 10), "session": f"{label} {n // 10}"}
                    seconds, result = await timed(agent, "execute_query", asked)
                    ours.append(seconds)
                    pushed += len(result.structured_content["notes"])
            query, nothing = (statistics.median(times[BLOCK:]) * 1000 for times in (ours, theirs))
            print(
                f"{label}: {query:.2f} ms, {pushed / len(ours):.1f} notes a call; empty call {nothing:.2f} ms; "
                f"{query / nothing:.2f} times (at most 3)"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    calls, chance = parser.parse_args().calls, random.Random(0)
    with open_home() as home:
        home.database("shop", SHOP)
        texts = (f"Rule {n}: the amount includes {' and '.join(chance.sample(WORDS, 3))}." for n in range(200))
        import_notes(home, [{"text": text, "subjects": ["orders.amount"]} for text in texts])
        home.run("refresh")
        asyncio.run(measure(home, calls))


if __name__ == "__main__":
    main()
