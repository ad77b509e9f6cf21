import pytest

from knowledge_pipeline.learning.log.evidence import evidence_of
from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.lifecycle import Transition
from knowledge_pipeline_tests.homes import stamp, texts
from knowledge_pipeline_tests.learning.sessions import FIX, JOINED, RIGHT, WRONG, advice_for, learn, play

WARNING = "`orders` has no `order_date`, though queries keep asking for it."


def change(runtime, note, how):
    with runtime.store.transaction() as db:
        lifecycle.move(db, [note.id], how, stamp())


def alter(home, runtime, script):
    home.database("shop", script)
    runtime.directory.read("shop")


def test_one_session_teaches_a_fix_that_leads_back_to_its_statements(runtime):
    play(runtime, "a", WRONG, "SELECT * FROM orders LIMIT 5", RIGHT)
    [note] = learn(runtime)
    assert (note.kind, note.text, note.trust, note.persona) == ("fix", FIX, "observed", "analyst")
    assert note.subjects == ("shop.orders.created_at",)
    with runtime.store.reading() as db:
        [evidence] = evidence_of(db, note)
    assert evidence.sql == "SELECT sum(amount) FROM orders WHERE order_date > '?'"
    assert evidence.then_sql == "SELECT sum(amount) FROM orders WHERE created_at > '?'"
    assert evidence.error == "no such column: order_date"


def test_a_success_in_another_session_or_before_the_failure_is_no_fix(runtime):
    play(runtime, "a", RIGHT, WRONG)
    play(runtime, "b", RIGHT)
    assert learn(runtime) == []


def test_a_join_becomes_a_pattern_in_its_third_session_however_it_is_spelled(runtime):
    play(runtime, "a", *[JOINED] * 20)
    play(runtime, "b", "select amount from CUSTOMERS, orders where orders.CUSTOMER_ID=customers.customer_id")
    assert learn(runtime) == []
    play(runtime, "c", "SELECT region FROM orders JOIN customers USING (customer_id)")
    [note] = learn(runtime)
    assert note.text == "`customers` is joined to `orders` on `customers.customer_id = orders.customer_id`."
    with runtime.store.reading() as db:
        assert [(each.runs, each.sessions) for each in evidence_of(db, note)] == [(20, 1), (1, 1), (1, 1)]


def test_the_number_of_sessions_is_a_setting(home):
    home.configure(learning={"min_sessions": 2})
    runtime = home.runtime()
    play(runtime, "ab", JOINED)
    assert len(learn(runtime)) == 1


def test_a_filter_on_a_masked_value_is_a_pattern_only_while_most_queries_have_it(runtime):
    play(runtime, "abc", "SELECT name FROM customers WHERE region = 'East'")
    assert texts(learn(runtime)) == ["Most queries on `customers` filter by `region`."]
    play(runtime, "a", "SELECT name FROM customers", "SELECT region FROM customers")
    assert learn(runtime) == []


def test_each_persona_learns_from_its_own_queries(runtime):
    play(runtime, "ab", JOINED, persona="analyst")
    play(runtime, "cd", JOINED, persona="viewer")
    assert learn(runtime) == []
    play(runtime, "e", JOINED, persona="viewer")
    assert [note.persona for note in learn(runtime)] == ["viewer"]
    play(runtime, "fgh", JOINED, persona=None)
    assert [note.persona for note in learn(runtime)] == [None]


def test_a_recurring_error_is_a_warning_until_a_fix_appears(runtime):
    play(runtime, "abc", WRONG)
    assert texts(learn(runtime)) == texts(advice_for(runtime, WRONG).notes) == [WARNING]
    play(runtime, "d", WRONG, RIGHT)
    assert texts(learn(runtime)) == texts(advice_for(runtime, WRONG).notes) == [FIX]


@pytest.mark.parametrize("statements", [[WRONG], [WRONG, RIGHT]])
def test_a_note_that_denies_a_column_is_withdrawn_when_the_column_appears(home, runtime, statements):
    play(runtime, "abc", *statements)
    assert any("has no" in text for text in texts(learn(runtime)))
    alter(home, runtime, "ALTER TABLE orders ADD order_date TEXT")
    assert not any("has no" in text for text in texts(learn(runtime)))


def test_an_error_is_no_warning_once_its_statement_runs(home, runtime):
    sql = "SELECT json(name) FROM customers"
    play(runtime, "abc", sql)
    assert texts(learn(runtime)) == ["Queries on `customers` keep failing with: malformed JSON"]
    alter(home, runtime, "UPDATE customers SET name = '1'")
    play(runtime, "d", sql)
    assert learn(runtime) == []


def test_a_dropped_column_keeps_its_note_for_staleness_to_judge_but_gains_no_new_one(home, runtime):
    play(runtime, "abc", "SELECT amount FROM orders WHERE is_test = 0")
    before = learn(runtime)
    play(runtime, "abc", "SELECT amount FROM orders WHERE is_test IS NULL")
    alter(home, runtime, "ALTER TABLE orders DROP is_test")
    assert learn(runtime) == before != []


def test_the_fix_that_more_sessions_found_wins_unless_a_person_rejects_it(home, runtime):
    alter(home, runtime, "ALTER TABLE orders ADD paid_at TEXT")
    play(runtime, "a", WRONG, RIGHT.replace("created_at", "paid_at"))
    play(runtime, "bc", WRONG, RIGHT)
    [note] = [note for note in learn(runtime) if note.kind == "fix"]
    assert note.text == FIX
    change(runtime, note, Transition.REJECTED)
    fixes = [note for note in learn(runtime, rebuild=True) if note.kind == "fix"]
    assert texts(fixes) == [FIX.replace("created_at", "paid_at")]


@pytest.mark.parametrize("statements", [[WRONG, RIGHT], [JOINED]])
def test_a_note_that_decayed_comes_back_only_with_new_evidence(runtime, statements):
    play(runtime, "abc", *statements)
    notes = learn(runtime)
    for note in notes:
        change(runtime, note, Transition.DECAYED)
    assert learn(runtime) == []
    play(runtime, "d", *statements, at=runtime.now())
    assert learn(runtime) == notes != []
