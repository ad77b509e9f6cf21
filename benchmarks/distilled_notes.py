"""Replays the recorded agent sessions into a store, and prints a seeded sample of the notes distilled from them.

The default sample is model-labelled in data/distilled_notes.csv. A wanted note is true, and spares the next analyst a
failed query or a look at the schema. Its names are from Spider (Yu et al. 2018, CC BY-SA 4.0).
"""

import argparse
import random
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.bird import open_home
from benchmarks.distillation import learn
from benchmarks.sessions import replay
from knowledge_pipeline.learning.log.episodes import Outcome, record_many
from knowledge_pipeline.memory.reading import list_notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--sample", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sessions, now = list(replay(options.data)), datetime.now(UTC)
    outcomes = (
        Outcome(session.database, str(number), "agent@example.com", None, run.statement, "sqlite", run.error, 1, 1, now)
        for number, session in enumerate(sessions)
        for run in session.runs
    )
    with open_home() as home:
        home.configure(connections={session.database: {"url": f"sqlite:///{session.file}"} for session in sessions})
        runtime = home.runtime()
        runtime.directory.read_all(runtime.settings.connections)
        with runtime.store.transaction() as db:
            record_many(db, outcomes)
        learn(runtime)
        with runtime.store.reading() as db:
            notes = list_notes(db, runtime.caller("admin@example.com", "admin"), owner="pipeline", limit=100_000)
    print(f"{len(notes)} notes:", ", ".join(f"{n} {kind}" for kind, n in Counter(note.kind for note in notes).items()))
    lines = sorted(f"{note.connections[0]}, {note.kind}: {note.text}" for note in notes)
    print(*sorted(random.Random(options.seed).sample(lines, min(options.sample, len(lines)))), sep="\n")


if __name__ == "__main__":
    main()
