"""Imports without embedding, and the upkeep passes over a large store. Each is timed as a whole."""

import argparse
import csv
import json
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import text

from knowledge_pipeline.upkeep import staleness, usage
from knowledge_pipeline.upkeep.watch import look_for_changes
from knowledge_pipeline_tests.homes import Home

TABLES, COLUMNS, DELIVERIES_PER_NOTE = 200, 20, 10
DELIVER = text("""
    INSERT INTO note_deliveries (note_id, session, caller, via, at)
    SELECT 1 + n % :notes, 'session', 'analyst@example.com', 'search', now() - n % 365 * interval '1 day'
    FROM generate_series(1, :deliveries) AS n
""")


def write_notes(file, count, chance):
    with file.open("w") as out:
        for number in range(count):
            subject = f"t{chance.randrange(TABLES)}.c{chance.randrange(COLUMNS)}"
            words = " ".join(f"word{int(chance.paretovariate(0.5)) % 20_000}" for _ in range(12))
            print(json.dumps({"text": f"Code {number} of {subject} means {words}.", "subjects": [subject]}), file=out)


def write_history(file, count, chance):
    with file.open("w", newline="") as out:
        rows = csv.writer(out)
        rows.writerow(["query_text", "session_id", "start_time"])
        for number in range(count):
            source = f"c{chance.randrange(COLUMNS)} FROM t{chance.randrange(TABLES)}"
            at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=number)
            rows.writerow([f"SELECT {source} WHERE c0 > {number + 10}", number // 20, at])


def timed(what, work):
    started = time.perf_counter()
    result = work()
    print(f"{what}: {time.perf_counter() - started:.2f} s ({result})")


def measure(home, size):
    columns = ", ".join(f"c{number} INTEGER" for number in range(COLUMNS))
    home.database("shop", "".join(f"CREATE TABLE t{number} ({columns});" for number in range(TABLES)))
    notes, history, runtime = home.path / "notes.jsonl", home.path / "history.csv", home.runtime()
    write_notes(notes, size, random.Random(0))
    write_history(history, size, random.Random(0))
    runtime.directory.read("shop")
    for kind, file in (("notes", notes), ("queries", history)):
        timed(f"import {kind}", lambda kind=kind, file=file: home.spawn("import", kind, file).stdout.splitlines()[0])

    home.database("shop", "DROP TABLE t0; ALTER TABLE t1 DROP c1")
    settings, now = runtime.settings, runtime.now()
    timed(
        "a look of staleness_sensor", lambda: look_for_changes(settings, runtime.store, runtime.directory, now).changed
    )
    runtime.directory.read("shop")
    with runtime.store.transaction() as db:
        db.execute(DELIVER, {"notes": size, "deliveries": size * DELIVERIES_PER_NOTE})
        db.execute(text("ANALYZE"))
    for state in ("first", "with nothing new"):
        with runtime.store.transaction() as db:
            timed(f"stale_notes, {state}", lambda: staleness.update_all(db, settings, runtime.directory, now))
            timed(f"note_usage, {state}", lambda: f"{usage.count_usage(db)} changed")
            timed(f"archived_notes, {state}", lambda: f"{usage.decay(db, settings.memory, now)} decayed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="Notes, and queries.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Home(Path(folder))
        try:
            measure(scratch, parser.parse_args().size)
        finally:
            scratch.close()
            scratch.run("down")
