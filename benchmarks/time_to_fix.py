"""With `up` running, how long after one agent mends a statement the next agent's error comes with the fix."""

import argparse
import asyncio
import time

from benchmarks.bird import open_home, stdio_agent
from knowledge_pipeline_tests.homes import SHOP, Home, call, failure
from knowledge_pipeline_tests.programs import free_port

GIVE_UP_SECONDS = 300


async def measure(home: Home, rounds: int) -> None:
    async with stdio_agent(home) as agent:
        for number in range(rounds):
            wrong = f"SELECT sum(amount) FROM orders WHERE day{number}_date > '2024-03-01'"
            await failure(agent, "execute_query", sql=wrong, session="first")
            await call(agent, "execute_query", sql=wrong.replace(f"day{number}_date", "created_at"), session="first")
            started = time.monotonic()
            while time.monotonic() - started < GIVE_UP_SECONDS:
                reply = await failure(agent, "execute_query", sql=wrong, session="next")
                if any(note["kind"] == "fix" and f"day{number}" in note["text"] for note in reply["notes"]):
                    print(f"fix {number + 1} came after {time.monotonic() - started:.0f} s (target 30)")
                    break
                await asyncio.sleep(1)
            else:
                raise SystemExit(f"No fix came in {GIVE_UP_SECONDS} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the first starts as soon as `up` returns")
    rounds = parser.parse_args().rounds
    with open_home() as home:
        home.database("shop", SHOP)
        home.configure(server={"port": free_port(), "dagster_port": free_port()})
        try:
            home.run("up")
            asyncio.run(measure(home, rounds))
        finally:
            home.run("down")


if __name__ == "__main__":
    main()
