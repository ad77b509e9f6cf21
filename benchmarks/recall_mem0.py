"""Importing and `memory_search` through MCP, beside mem0's `add` and `search`, and beside BM25.

All three get the same input: each note's text and nothing else. mem0 has our model and our Postgres.

mem0 needs an environment of its own:

    micromamba create -y -p .tools/mem0 -c conda-forge python=3.11 pip spacy-model-en_core_web_sm
    .tools/mem0/bin/pip install 'mem0ai[nlp]==2.2.1' fastembed 'psycopg[binary,pool]'
"""

import argparse
import asyncio
import json
import os
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.bird import DATA, Bird, Bm25, import_notes, open_home, stdio_agent
from knowledge_pipeline_tests.homes import call, texts
from knowledge_pipeline_tests.programs import ROOT

MEM0_PYTHON = ROOT / ".tools" / "mem0" / "bin" / "python"
OURS = {"hybrid": "auto", "keywords only": "lexical"}
WARM_UP = 20


@dataclass(frozen=True)
class Point:
    recall: float
    median: float
    p95: float


@contextmanager
def open_mem0(home):
    url = home.runtime().store.companion("mem0").set(drivername="postgresql").render_as_string(hide_password=False)
    command = [MEM0_PYTHON, Path(__file__).with_name("mem0_worker.py"), url]
    environment = os.environ | {"MEM0_DIR": str(home.path / "mem0")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as worker:

        def ask(**request):
            print(json.dumps(request), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield ask


def compare_imports(home, mem0, lines):
    """Ours is the whole command, from its start until the vectors are indexed. mem0's start is not counted."""
    started = time.perf_counter()
    import_notes(home, lines)
    ours = len(lines) / (time.perf_counter() - started)
    mem0(query="load the models", limit=1)
    theirs = len(lines) / mem0(add=[line["text"] for line in lines])["seconds"]
    print(f"import: {ours:.0f} notes a second, mem0 {theirs:.0f}: {ours / theirs:.1f}x (target 3x, go for 5x)")


async def compare_searches(home, mem0, bird, queries):
    """Each question goes to each in turn, so that a busy machine slows all alike."""
    runs, bm25 = defaultdict(list), Bm25([line["text"] for line in bird.lines()])
    async with stdio_agent(home) as agent:
        for query in queries:
            asked = {"query": query["question"], "limit": 10 + len(query["own"])}
            for name, strategy in OURS.items():
                started = time.perf_counter()
                reply = await call(agent, "memory_search", strategy=strategy, **asked)
                runs[name].append((time.perf_counter() - started, bird.recall_at(10, query, texts(reply["memories"]))))
            reply = mem0(**asked)
            runs["mem0"].append((reply["seconds"], bird.recall_at(10, query, reply["texts"])))
            started, found = time.perf_counter(), bm25.search(asked["query"], asked["limit"])
            runs["BM25"].append((time.perf_counter() - started, bird.recall_at(10, query, found)))
    return {
        name: Point(np.mean(run, axis=0)[1], *np.percentile(run[WARM_UP:], [50, 95], axis=0)[:, 0] * 1000)
        for name, run in runs.items()
    }


def draw(points, file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, point), lift in zip(points.items(), (9, -18, 9, -18), strict=True):
        colour, label = ("#2563eb", f"knowledge-pipeline, {name}") if name in OURS else ("#6b7280", name)
        axes.plot([point.median, point.p95], [point.recall] * 2, "o-", color=colour, markevery=[0], markersize=8)
        axes.annotate(label, (point.median, point.recall), (0, lift), textcoords="offset points", color=colour)
    axes.set(xlim=0, ylim=(0, 1), xlabel="Milliseconds a search: median, with a line to the 95th percentile")
    axes.set(ylabel="Recall at 10", title="Recall against latency, on BIRD's evidence")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(file, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--notes", type=int, help="import only this many, which makes recall meaningless")
    parser.add_argument("--queries", type=int, help="ask only this many")
    parser.add_argument("--chart", type=Path, help="draw recall against latency in this file")
    options = parser.parse_args()
    if not MEM0_PYTHON.exists():
        raise SystemExit("mem0 is not in .tools/mem0. See --help for how to install it.")
    bird = Bird.read(options.data)
    with open_home() as home, open_mem0(home) as mem0:
        compare_imports(home, mem0, bird.lines(())[: options.notes])
        with home.runtime().store.reading() as db:
            db.exec_driver_sql("CHECKPOINT")  # or it would fall among the timed calls
        queries = bird.held_out()[: options.queries]
        points = asyncio.run(compare_searches(home, mem0, bird, queries))
    for name, point in points.items():
        print(f"{name}: recall at 10 {point.recall:.3f}, median {point.median:.1f} ms, p95 {point.p95:.1f} ms")
    ours, theirs = points["hybrid"], points["mem0"]
    print(f"hybrid beside mem0: median {ours.median / theirs.median:.2f}, p95 {ours.p95 / theirs.p95:.2f} (target 0.3)")
    if options.chart:
        draw(points, options.chart)


if __name__ == "__main__":
    main()
