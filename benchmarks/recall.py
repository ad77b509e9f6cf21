"""Recall on BIRD's evidence and on paraphrases, at several blends and without each signal; bytes pushed with a result.

It calls the library, and embeds each question once.
"""

import argparse
import csv
import random
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np

from benchmarks.bird import DATA, Bird, import_notes, open_home
from knowledge_pipeline.actions.query import execute_query
from knowledge_pipeline.actions.visits import Visit
from knowledge_pipeline.recall import ranking
from knowledge_pipeline.recall.ambient import Reading, ambient
from knowledge_pipeline.recall.search import SearchRequest, search
from knowledge_pipeline.sqltext.analysis import analyze
from knowledge_pipeline_tests.homes import ANALYST, texts

PARAPHRASES = Path(__file__).with_name("data") / "paraphrases.tsv"
BLENDS = (0.4, 0.6, 1.0)


class Trial:
    def __init__(self, home, bird, queries):
        self.runtime, self.bird, self.queries = home.runtime(), bird, queries
        self.caller = self.runtime.caller(ANALYST, "analyst")
        self.blend = self.runtime.settings.recall.semantic_weight
        embed = cache(self.runtime.embedder.embed_quickly)
        self.runtime.embedder.embed_quickly = lambda words, purpose: embed(tuple(words), purpose)

    def found(self, words, blend, limit=10):
        """With no blend, there is no embedder."""
        embedder, request = blend and self.runtime.embedder, SearchRequest(query=words, limit=limit)
        return [hit.note.text for hit in search(self.runtime.store, embedder, self.caller, request, blend or 0).hits]

    def search(self, blend):
        found = (self.found(query["question"], blend, 10 + len(query["own"])) for query in self.queries)
        return [self.bird.recall_at(10, *pair) for pair in zip(self.queries, found, strict=True)]

    def ambient(self, asked):
        with self.runtime.store.reading() as db:
            return [self.bird.recall_at(5, query, self._pushed(db, query, asked)) for query in self.queries]

    def _pushed(self, db, query, asked):
        read = analyze(query["sql"], "sqlite", self.runtime.directory.stored(db, query["db"]))
        reading = Reading.of(query["db"], read, query["question"] if asked else None)
        return texts(ambient(db, self.caller, reading, (), 5 + len(query["own"]), False).notes)


def headline(trial):
    """The quarters are of the databases. Their spread shows what to expect on others."""
    names = sorted(schema["db"] for schema in trial.bird.schemas)
    quarters = np.array([names.index(query["db"]) % 4 for query in trial.queries])
    for name, scores, target in (
        ("hybrid, at 10", trial.search(trial.blend), 0.62),
        ("no embedder, at 10", trial.search(None), 0.57),
        ("ambient, at 5", trial.ambient(asked=False), 0.47),
        ("ambient with the question, at 5", trial.ambient(asked=True), 0.57),
    ):
        spread = ", ".join(f"{np.array(scores)[quarters == quarter].mean():.2f}" for quarter in range(4))
        print(f"{name}: {mean(scores):.3f} (target {target}); by quarter {spread}")
    for blend in {*BLENDS} - {trial.blend}:
        print(f"hybrid with semantic_weight {blend}: {mean(trial.search(blend)):.3f}")


def ablations(trial):
    for name in ranking.SEARCH_WEIGHTS:
        with patch.dict(ranking.SEARCH_WEIGHTS, {name: 0}):
            print(f"search without {name}: {mean(trial.search(trial.blend)):.3f}")
    for name in ranking.AMBIENT_WEIGHTS:
        with patch.dict(ranking.AMBIENT_WEIGHTS, {name: 0}):
            alone, asked = mean(trial.ambient(asked=False)), mean(trial.ambient(asked=True))
            print(f"ambient without {name}: {alone:.3f}; with the question {asked:.3f}")


def bytes_pushed(trial):
    """Each call is the first of its session, which gets the most."""
    text, whole = [], []
    for number, query in enumerate(trial.queries):
        notes = execute_query(Visit(trial.runtime, trial.caller, str(number)), query["sql"], query["db"]).notes
        text.append(sum(len(note.text.encode()) for note in notes))
        whole.append(sum(len(note.model_dump_json().encode()) for note in notes))
    print(f"pushed with a result: {mean(text):.0f} bytes of text (at most {max(text)}), {mean(whole):.0f} as JSON")


def add_paraphrased_notes(home, rows):
    columns = defaultdict(set)
    for row in rows:
        table, column = row["subject"].split(".")
        columns[table].add(column)
    home.database("shop", "".join(f"CREATE TABLE {table} ({', '.join(names)});" for table, names in columns.items()))
    import_notes(home, [{"text": row["note"], "connection": "shop", "subjects": [row["subject"]]} for row in rows])


def paraphrases(trial, rows, where):
    """A paraphrase shares no word with its note or its subject. The keywords are a word or two that it does have."""
    for label, fields in (("paraphrases", ["paraphrase"]), ("with keywords", ["paraphrase", "keywords"])):
        for blend in (None, *BLENDS):
            found = [(row["note"], trial.found(" ".join(map(row.get, fields)), blend)) for row in rows]
            first, ten = (mean(note in notes[:places] for note, notes in found) for places in (1, 10))
            print(f"{label} {where}, semantic_weight {blend}: first {first:.2f}, in ten {ten:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--queries", type=int, help="use only this many")
    parser.add_argument("--no-ablations", action="store_true")
    options = parser.parse_args()
    bird = Bird.read(options.data)
    queries = random.Random(0).sample(bird.queries, options.queries) if options.queries else bird.queries
    rows = list(csv.DictReader(PARAPHRASES.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    with open_home() as home:
        add_paraphrased_notes(home, rows)
        paraphrases(Trial(home, bird, queries), rows, "alone")
    with open_home() as home:
        bird.connect(home)
        import_notes(home, bird.lines())
        trial = Trial(home, bird, queries)
        headline(trial)
        if not options.no_ablations:
            ablations(trial)
        bytes_pushed(trial)
        add_paraphrased_notes(home, rows)
        paraphrases(Trial(home, bird, queries), rows, "among BIRD's notes")


if __name__ == "__main__":
    main()
