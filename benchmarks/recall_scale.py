"""Search and ambient recall at 100,000 notes beside 10,000, through MCP on stdio; HNSW beside an exact search; memory.

Both stores have the same 41 warehouses, so each table of the large one is ten times as busy. They hold the recall set,
and notes made by a random walk over its words. The first run embeds them all, and keeps the vectors in .tools/.
"""

import argparse
import asyncio
import random
import time
from collections import defaultdict
from contextlib import AsyncExitStack, ExitStack
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import psutil

from benchmarks.bird import DATA, Bird, import_notes, open_home, stdio_agent
from knowledge_pipeline.embedding.model import Purpose
from knowledge_pipeline.search.candidates import Candidates, Filters
from knowledge_pipeline.search.vectors import embed_missing, meaning_of
from knowledge_pipeline_tests.homes import ANALYST
from knowledge_pipeline_tests.programs import ROOT

KEPT = ROOT / ".tools" / "recall-scale"
WARM_UP = 30


def varied_lines(bird):
    """Each is new: one or two walks from word to word of one warehouse's notes and questions, with other numbers."""
    chance, following = random.Random(1), defaultdict(list)
    sentences = [(note["db"], note["text"]) for note in bird.notes] + [(q["db"], q["question"]) for q in bird.queries]
    for connection, sentence in sentences:
        for word, after in pairwise(["", *sentence.split(), ""]):
            following[connection, word].append(after)

    def walk(connection, word):
        while word:
            yield "".join(chance.choice("0123456789") if letter.isdigit() else letter for letter in word)
            word = chance.choice(following[connection, word])

    lines = bird.lines()
    yield from lines
    seen = {line["text"].casefold() for line in lines}
    while True:
        like = chance.choice(lines)
        connection = like["connection"]
        starts = [like["text"].split()[0], chance.choice(following[connection, ""])][: chance.randint(1, 2)]
        text = "; ".join(" ".join(islice(walk(connection, start), 25)) for start in starts)
        if len(text) >= 30 and text.casefold() not in seen:
            seen.add(text.casefold())
            yield like | {"text": text}


def fill(home, bird, size):
    bird.connect(home)
    home.configure(embedding={"provider": "none"})
    import_notes(home, islice(varied_lines(bird), size))
    home.configure(embedding={"provider": "builtin"})
    runtime, kept = home.runtime(), KEPT / str(size)
    if kept.is_dir():
        _copy_vectors(runtime, kept, restore=True)
    if embed_missing(runtime.store, runtime.embedder).embedded:
        kept.mkdir(parents=True, exist_ok=True)
        _copy_vectors(runtime, kept, restore=False)


def _copy_vectors(runtime, folder, restore):
    with runtime.store.transaction() as db, db.connection.cursor() as cursor:
        for table in ("embedding_models", "note_embeddings"):
            with cursor.copy(f"COPY {table} {'FROM STDIN' if restore else 'TO STDOUT'} (FORMAT binary)") as copy:
                if restore:
                    copy.write((folder / table).read_bytes())
                else:
                    (folder / table).write_bytes(b"".join(copy))


async def timings(homes, queries):
    """Calls alternate between the stores, so that a busy machine slows both alike."""
    seconds = defaultdict(list)
    async with AsyncExitStack() as stack:
        agents = [await stack.enter_async_context(stdio_agent(home)) for home in homes]
        for number, query in enumerate(queries):
            statement = {"sql": query["sql"], "connection": query["db"], "session": str(number // 10)}
            calls = {"memory_search": {"query": query["question"]}, "execute_query": statement}
            for tool, arguments in calls.items():
                for place, agent in enumerate(agents):
                    started = time.perf_counter()
                    await agent.call_tool(tool, arguments)
                    seconds[tool, place].append(time.perf_counter() - started)
        servers = [child for child in psutil.Process().children() if "mcp" in child.cmdline()]
        megabytes = max(server.memory_info().rss for server in servers) / 1e6
    return {key: np.percentile(values[WARM_UP:], [50, 95]) * 1000 for key, values in seconds.items()}, megabytes


def hnsw_overlap(home, queries):
    """The share of the ten truly nearest notes that are among those that the index hands to the ranking."""
    runtime, shares = home.runtime(), []
    with runtime.store.reading() as db:
        candidates = Candidates(db, runtime.caller(ANALYST, "analyst"), Filters())
        for vector in runtime.embedder.embed_quickly([query["question"] for query in queries], Purpose.QUERY):
            meaning = meaning_of(db, runtime.embedder, vector)
            exact, indexed = candidates.by_meaning_exactly(meaning, 10), candidates.by_meaning(meaning, 30)
            shares.append(len({row.id for row in exact} & {row.id for row in indexed}))
    return np.mean(shares) / 10


def report(homes, bird, size):
    times, megabytes = asyncio.run(timings(homes, random.Random(0).sample(bird.queries, 500)))
    for tool in ("memory_search", "execute_query"):
        small, large = times[tool, 0], times[tool, 1]
        print(
            f"{tool}: median {large[0]:.1f} ms at {size:,} notes, {small[0]:.1f} at {size // 10:,}: "
            f"{large[0] / small[0]:.2f}x (target 2x); p95 {large[1]:.1f} and {small[1]:.1f}: {large[1] / small[1]:.2f}x"
        )
    print(f"the server's memory: {megabytes:.0f} MB (target 500)")
    print(
        f"HNSW finds {hnsw_overlap(homes[1], random.Random(0).sample(bird.queries, 50)):.1%} of the ten nearest notes"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--notes", type=int, default=100_000, help="in the large store; the small one has a tenth")
    options = parser.parse_args()
    bird = Bird.read(options.data)
    with ExitStack() as stack:
        homes = [stack.enter_context(open_home()) for _ in range(2)]
        for home, size in zip(homes, (options.notes // 10, options.notes), strict=True):
            fill(home, bird, size)
        report(homes, bird, options.notes)


if __name__ == "__main__":
    main()
