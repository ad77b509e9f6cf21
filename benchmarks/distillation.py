"""Time and memory to log a million query events, read them into the episodic log, and distil them.

Each event's SQL has new literals and is analyzed as an import would. One statement in twenty fails first.
"""

import argparse
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, permutations

import psutil

from benchmarks.bird import open_home
from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.learning import distillation
from knowledge_pipeline.learning.log import episodic_log
from knowledge_pipeline.learning.log.episodes import Outcome, record_many
from knowledge_pipeline.sqltext.analysis import analyze

TABLES = 50
FACTS = ("amount", "quantity", "discount", "weight", "score", "fee")
SCHEMA = "".join(
    f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, parent_id INTEGER, region TEXT, created_at TEXT, {', '.join(FACTS)});"
    for n in range(TABLES)
)
SESSION_LENGTH = 20
FAILING_SHARE = 0.05
COMMIT_EVERY = 20_000


def templates(count: int) -> list[str]:
    every = (
        f"SELECT b.region, sum(a.{summed}) FROM t{n} a JOIN t{(n + 1) % TABLES} b ON b.id = a.parent_id "
        f"WHERE a.created_at >= '{{day}}' AND a.{bounded} > {{number}} AND b.{flag} = 0 GROUP BY b.region"
        for summed, bounded, flag in permutations(FACTS, 3)
        for n in range(TABLES)
    )
    return list(islice(every, count))


def outcomes(runtime: Runtime, events: int, shapes: int) -> Iterator[Outcome]:
    inventory, chance, start = runtime.directory.inventory("shop"), random.Random(0), datetime.now(UTC)
    working = templates(shapes - int(shapes * FAILING_SHARE))
    to_mend = None
    for event in range(events):
        shape = chance.randrange(shapes) if to_mend is None else to_mend
        to_mend = shape - len(working) if shape >= len(working) else None
        template = working[shape] if to_mend is None else working[to_mend].replace("created_at", "order_date")
        sql = template.format(day=f"2025-{chance.randrange(1, 13):02}-15", number=chance.randrange(10, 10**6))
        error = None if to_mend is None else "no such column: a.order_date"
        session, at = str(event // SESSION_LENGTH), start + timedelta(seconds=event)
        statement = analyze(sql, "sqlite", inventory)
        yield Outcome("shop", session, "analyst@example.com", "analyst", statement, "sqlite", error, 4, 2.5, at)


def learn(runtime: Runtime) -> None:
    episodic_log.read_log(runtime.store)
    distillation.distill(runtime.store, runtime.directory, runtime.settings, runtime.now())


@contextmanager
def peak_memory(runtime: Runtime) -> Iterator[list[int]]:
    """Of this process and the store's together, with shared pages counted once where the system tells."""
    postmaster = psutil.Process(int((runtime.store.embedded.data / "postmaster.pid").read_text().split()[0]))
    samples, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(1):
            with suppress(psutil.NoSuchProcess):
                sizes = [each.memory_full_info() for each in (psutil.Process(), postmaster, *postmaster.children())]
                samples.append(sum(getattr(size, "pss", size.rss) for size in sizes))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


@contextmanager
def empty_store() -> Iterator[Runtime]:
    with open_home() as home:
        home.database("shop", SCHEMA)
        runtime = home.runtime()
        runtime.directory.read("shop")
        yield runtime


def measure(events: int, shapes: int) -> float:
    with empty_store() as runtime, peak_memory(runtime) as memory:
        remaining = outcomes(runtime, events, shapes)
        started = time.perf_counter()
        for _ in range(0, events, COMMIT_EVERY):
            with runtime.store.transaction() as db:
                record_many(db, islice(remaining, COMMIT_EVERY))
        logged = time.perf_counter()
        learn(runtime)
        learned = time.perf_counter()
        learn(runtime)
        idle = time.perf_counter() - learned
        with runtime.store.reading() as db:
            log, notes = episodic_log.totals(db), distillation.totals(db)
    print(
        f"{log.events:,} events, {log.shapes:,} shapes, {log.repairs:,} repairs: {notes.fixes:,} fixes, "
        f"{notes.patterns:,} patterns\n"
        f"  {learned - started:.1f} s (target 240 for a million), of which logging {logged - started:.1f} s\n"
        f"  peak memory with Postgres {max(memory) / 1e6:,.0f} MB (target 1,000)\n"
        f"  a pass with nothing new {idle:.2f} s (target 5)"
    )
    return learned - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--shapes", type=int, default=5000)
    options = parser.parse_args()
    tenth, whole = (measure(events, options.shapes) for events in (options.events // 10, options.events))
    print(f"ten times the events took {whole / tenth:.1f} times as long (target 12)")


if __name__ == "__main__":
    main()
