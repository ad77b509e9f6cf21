"""What the proxy adds to a query of 50 ms, and what the hook adds to Python's start."""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psycopg
from mcp import Client, StdioServerParameters

from benchmarks.bird import import_notes, open_home
from benchmarks.query_overhead import EMPTY_SERVER, SLOW, WORDS, timed

SCRIPT = str(Path(sys.executable).with_name("knowledge-pipeline"))


async def proxy(home, url, calls):
    """By turns with the same statement sent straight to their server, so that both meet the same machine."""
    theirs = [sys.executable, "-c", EMPTY_SERVER, url]
    straight = StdioServerParameters(command=theirs[0], args=theirs[1:])
    through = StdioServerParameters(command=SCRIPT, args=["proxy", "--no-housekeeping", "--", *theirs], env=home.env)
    ours, bare, empty, pushed = [], [], [], 0
    async with Client(straight) as plain, Client(through) as agent:
        await agent.call_tool("memory_search", {"query": "refund"})  # waits for the model to load
        for n in range(calls):
            asked = {"sql": SLOW.format(n=n + 10)}
            empty += [(await timed(plain, "nothing", {}))[0] for _ in range(5)]
            bare.append((await timed(plain, "run", asked))[0])
            seconds, result = await timed(agent, "run", asked)
            ours.append(seconds)
            pushed += len(result.structured_content["team_knowledge"]["notes"])
            await asyncio.sleep(0.03)  # so that logging the statement slows none of the empty calls
    query, without, nothing = (statistics.median(times) * 1000 for times in (ours, bare, empty))
    print(
        f"a 50 ms query through the proxy: {query:.2f} ms, {pushed / calls:.1f} notes a call; straight "
        f"{without:.2f} ms; empty call {nothing:.2f} ms; adds {(query - without) / nothing:.2f} of them (at most 2)"
    )
    return query - without <= 2 * nothing


def hook(home, runs):
    def milliseconds(command, shell_command):
        event = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": shell_command}}
        started = time.perf_counter()
        done = subprocess.run(command, input=json.dumps(event), env=home.env, text=True, capture_output=True)
        assert ("Rule" in done.stdout) == ("psql" in shell_command), done
        return (time.perf_counter() - started) * 1000

    python, idle = zip(
        *((milliseconds([sys.executable, "-c", ""], ""), milliseconds([SCRIPT, "hook"], "ls")) for _ in range(runs)),
        strict=True,
    )
    busy = [milliseconds([SCRIPT, "hook"], 'psql -c "SELECT sum(amount) FROM sales"') for _ in range(runs // 5)]
    print(
        f"the hook: {statistics.median(idle):.0f} ms with no SQL, {statistics.median(busy):.0f} ms with SQL; "
        f"Python's start {statistics.median(python):.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200)
    calls, chance = parser.parse_args().calls, random.Random(0)
    with open_home() as home:
        url = home.runtime().store.companion("warehouse").set(drivername="postgresql").render_as_string()
        with psycopg.connect(url) as warehouse:
            warehouse.execute("CREATE TABLE sales AS SELECT n AS sale_id, n AS amount FROM generate_series(1, 3) AS n")
        home.configure(connections={"far": {"url": url}})
        texts = [f"Rule {n}: the amount includes {' and '.join(chance.sample(WORDS, 3))}." for n in range(200)]
        import_notes(home, [{"text": text, "subjects": ["sales.amount"]} for text in texts])
        home.run("refresh")
        hook(home, max(5, calls // 5))
        sys.exit(not asyncio.run(proxy(home, url, calls)))


if __name__ == "__main__":
    main()
