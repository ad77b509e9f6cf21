import random
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import text

from knowledge_pipeline.learning.log import episodic_log
from knowledge_pipeline.learning.log.episodes import record
from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.lifecycle import Transition
from knowledge_pipeline_tests.homes import stamp, texts
from knowledge_pipeline_tests.learning.sessions import FIX, JOINED, RIGHT, START, WRONG, learn, log, outcome, play

DERIVED = ("query_shapes", "query_lessons", "shape_lessons", "query_repairs")
STATEMENTS = [
    *(WRONG, RIGHT, JOINED, RIGHT.replace("created_at", "customer_id"), "SELECT * FROM orders LIMIT 5"),
    *("SELECT nvl(amount, 0) FROM orders", "SELECT coalesce(amount, 0) FROM orders", "SELECT 'open"),
    *("SELECT name FROM clients", "SELECT name FROM customers", "SELECT amount FROM orders WHERE is_test = 0"),
]


def derived(runtime):
    with runtime.store.reading() as db:
        return {table: sorted(db.scalars(text(f"SELECT CAST(t AS text) FROM {table} t"))) for table in DERIVED}


def test_an_event_holds_who_ran_what_on_which_columns_and_how_it_went(runtime):
    play(runtime, "a", WRONG)
    with runtime.store.reading() as db:
        event = db.execute(text("SELECT * FROM query_events")).one()
    assert (event.session, event.caller, event.connection) == ("a", "analyst@example.com", "shop")
    assert event.sql == "SELECT sum(amount) FROM orders WHERE order_date > '?'"
    assert event.reads == [{"schema": "", "table": "orders", "columns": ["amount"]}]
    assert (event.error_class, event.error_name, event.milliseconds) == ("unknown_column", "order_date", 2.5)


def test_an_imported_event_is_logged_once(runtime):
    imported = [replace(outcome(runtime, "a", RIGHT), import_key=key) for key in "112"]
    assert (log(runtime, imported), log(runtime, imported)) == (2, 0)


def test_an_event_that_commits_after_a_later_one_is_not_skipped(runtime):
    failure, success = outcome(runtime, "a", WRONG), outcome(runtime, "a", RIGHT)
    with runtime.store.transaction() as slow:
        record(slow, failure)
        log(runtime, [success])
        assert learn(runtime) == []
    assert texts(learn(runtime)) == [FIX]


@pytest.mark.parametrize("seed", range(3))
def test_events_in_any_order_and_batches_give_what_a_rebuild_gives(runtime, seed):
    chance = random.Random(seed)
    outcomes = [outcome(runtime, chance.choice("abcde"), chance.choice(STATEMENTS)) for _ in range(120)]
    chance.shuffle(outcomes)
    for start in range(0, len(outcomes), 30):
        log(runtime, outcomes[start : start + 30])
        notes = learn(runtime, batch=chance.randint(4, 20))
    stepwise = derived(runtime)
    assert {"fix", "pattern"} <= {note.kind for note in notes}
    assert learn(runtime, rebuild=True) == notes
    assert derived(runtime) == stepwise


def test_a_late_event_that_explains_the_failure_sooner_takes_the_place_of_the_first_fix(runtime):
    failure, sooner, later = (
        outcome(runtime, "a", f"SELECT count(*) FROM {name}") for name in ("x", "orders", "customers")
    )
    log(runtime, [failure, later])
    assert texts(learn(runtime)) == ["There is no table `x`; `customers` worked."]
    log(runtime, [sooner])
    assert texts(learn(runtime)) == ["There is no table `x`; `orders` worked."]
    stepwise = derived(runtime)
    learn(runtime, rebuild=True)
    assert derived(runtime) == stepwise


def test_a_rebuild_keeps_what_people_decided(runtime):
    play(runtime, "a", WRONG, RIGHT)
    play(runtime, "abc", JOINED, "SELECT amount FROM orders WHERE is_test = 0 AND status = 3")
    approved, rejected, forgotten, *others = learn(runtime)
    with runtime.store.transaction() as db:
        [approved] = lifecycle.approve(db, [approved.id], stamp())
        lifecycle.move(db, [rejected.id], Transition.REJECTED, stamp())
        lifecycle.move(db, [forgotten.id], Transition.FORGOTTEN, stamp())
    assert learn(runtime, rebuild=True) == [approved, *others]


def test_a_success_too_many_statements_or_hours_later_is_no_fix(runtime):
    play(runtime, "a", WRONG, *["SELECT 1"] * episodic_log.REACH, RIGHT)
    late = START + episodic_log.PATIENCE + timedelta(seconds=1)
    log(runtime, [outcome(runtime, "b", WRONG, at=START), outcome(runtime, "b", RIGHT, at=late)])
    assert learn(runtime) == []


def test_only_a_success_after_a_failure_calls_for_a_pass_at_once(runtime):
    def is_urgent():
        with runtime.store.reading() as db:
            return episodic_log.may_hold_a_fix(db)

    play(runtime, "a", JOINED, WRONG)
    assert not is_urgent()
    learn(runtime)
    play(runtime, "a", RIGHT)
    assert is_urgent()
    learn(runtime)
    assert not is_urgent()
