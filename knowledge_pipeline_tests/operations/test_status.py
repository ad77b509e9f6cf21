import json

from knowledge_pipeline.memory.notes import Category, Kind
from knowledge_pipeline.operations.refresh import passes
from knowledge_pipeline.operations.refresh.passes import PassOutcome
from knowledge_pipeline_tests.homes import put


def test_status_counts_the_notes_and_shows_what_failed_in_the_last_pass(home, runtime):
    put(runtime, "Amounts are in cents.", "orders.amount", kind=Kind.INSIGHT, category=Category.CORRECTION)
    put(runtime, "Regions are sales regions.", "customers.region", reviewed=True)
    id = passes.begin(runtime.store, runtime.now(), at_launch=True)
    passes.finish(runtime.store, id, runtime.now(), PassOutcome.FAILED, ["stale_notes: It broke."], [])

    status = json.loads(home.run("status", "--json").stdout)
    assert status["notes"] == {
        "insight": {"live": 1, "stale": 0, "to_review": 1, "retired": 0},
        "note": {"live": 1, "stale": 0, "to_review": 0, "retired": 0},
    }
    assert (status["connections"], status["services"]) == ({"shop": 2}, None)
    printed = home.run("status").stdout
    assert "Last pass    failed; started" in printed
    assert "stale_notes: It broke." in printed
