"""How long the impact report takes when the whole of a large log falls in its period."""

import argparse
import statistics
import time

from sqlalchemy import text

from benchmarks.bird import open_home
from knowledge_pipeline.actions.impact import impact
from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.memory.lifecycle import Stamp
from knowledge_pipeline.memory.notes import Draft, Kind
from knowledge_pipeline.memory.records import insert_notes
from knowledge_pipeline_tests.homes import ANALYST, STEWARD, Home

TABLES, NOTES, SESSION = 500, 10_000, 10
# A cube of a random number gives tables, errors and notes a long tail. One query in ten fails.
EVENTS = text("""
INSERT INTO query_events (at, fingerprint, shape_id, session_id, connection, session, caller, dialect, sql, reads,
                          table_ids, error_class, error_name)
SELECT now() - interval '11 weeks' * (1 - CAST(n AS float) / :size), n, n, n / :session, 'shop', md5(CAST(n AS text)),
       'analyst@example.com', 'sqlite', repeat('SELECT x ', 25), '[]',
       ARRAY[(CAST(:tables AS bigint[]))[1 + floor(cardinality(:tables) * random() ^ 3)]],
       CASE WHEN random() < 0.1 THEN 'unknown_column' END, floor(:size * random() ^ 3 / 20)
FROM generate_series(1, :size) AS n""")
DELIVERIES = text("""
INSERT INTO note_deliveries (note_id, session, caller, via, at)
SELECT 1 + floor(:notes * random() ^ 3), n / :session, 'analyst@example.com', 'search',
       now() - interval '11 weeks' * (1 - CAST(n AS float) / :size)
FROM generate_series(1, :size) AS n""")


def fill(home: Home, size: int) -> Runtime:
    home.database("shop", "".join(f"CREATE TABLE t{number} (id INTEGER);" for number in range(TABLES)))
    home.configure(embedding={"provider": "none"})
    runtime = home.runtime()
    tables = [runtime.directory.resolve(f"t{number}", ["shop"]) for number in range(TABLES)]
    drafts = [
        Draft(Kind.NOTE, f"Note number {n}.", ANALYST, "analyst", (tables[2 * n % TABLES],)) for n in range(NOTES)
    ]
    sizes = {"size": size, "session": SESSION, "notes": NOTES, "tables": [table.id for table in tables]}
    with runtime.store.transaction() as db:
        insert_notes(db, drafts, Stamp(ANALYST, runtime.now()))
        for statement in (text("SELECT setseed(0)"), EVENTS, DELIVERIES):
            db.execute(statement, sizes)
    with runtime.store.reading() as db:
        db.execute(text("VACUUM ANALYZE"))
    return runtime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="Queries, and as many deliveries.")
    with open_home() as home:
        runtime = fill(home, parser.parse_args().events)
        for weeks in (12, 1):
            seconds = []
            for _ in range(5):
                started = time.perf_counter()
                total = impact(runtime, runtime.caller(STEWARD, "admin"), weeks).total
                seconds.append(time.perf_counter() - started)
            print(f"{weeks} week(s), {total.queries:,} queries: median {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
