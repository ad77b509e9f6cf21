from collections import Counter
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from knowledge_pipeline.upkeep.tallies import Log, tally

START = datetime(2025, 1, 6, tzinfo=UTC)
LOG = text("""
INSERT INTO query_events (at, fingerprint, shape_id, session_id, connection, session, caller, dialect, sql, reads,
                          table_ids, error_class, error_name)
VALUES (:at, 0, 0, :session, 'shop', '', '', 'sqlite', '', '[]', ARRAY[7], :error, 'amount')""")
DAYS = text("""
SELECT day, sum(queries), sum(failures), sum(repeated) FROM query_traffic WHERE table_id = 0 GROUP BY day""")
ERRORS = st.sampled_from([None, "unavailable", "syntax", "syntax", "unknown_column"])


def log(db, hours=0, session=1, error=None):
    db.execute(LOG, {"at": START + timedelta(hours=hours), "session": session, "error": error})


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(1, 3), ERRORS, st.booleans()), min_size=3, max_size=12))
def test_the_totals_are_those_of_the_whole_log_in_whatever_order_it_came_and_was_tallied(runtime, events):
    queries, failures, repeated = Counter(), Counter(), Counter()
    for place, (hours, session, error, _) in enumerate(events):
        day = (START + timedelta(hours=hours)).date()
        queries[day] += 1
        if error not in (None, "unavailable"):
            failures[day] += 1
            repeated[day] += any(
                (hours - 28 * 24, -1) < (when, other) < (hours, place) and who != session and what == error
                for other, (when, who, what, _) in enumerate(events)
            )

    with runtime.store.transaction() as db, db.begin_nested() as trial:
        for *event, then_tally in events:
            log(db, *event)
            if then_tally:
                tally(db, Log.QUERIES)
        days = {day: tuple(counts) for day, *counts in db.execute(DAYS)}
        on_table = db.scalar(text("SELECT sum(queries) FROM query_traffic WHERE table_id = 7"))
        trial.rollback()

    assert days == {day: (queries[day], failures[day], repeated[day]) for day in queries}
    assert on_table == len(events)


def test_a_query_that_commits_after_a_later_one_is_counted(runtime):
    with runtime.store.transaction() as slow:
        log(slow)
        with runtime.store.transaction() as quick:
            log(quick)
        with runtime.store.transaction() as db:
            tally(db, Log.QUERIES)
    with runtime.store.transaction() as db:
        tally(db, Log.QUERIES)
        assert db.scalar(text("SELECT sum(queries) FROM query_tallies WHERE table_id = 0")) == 2
