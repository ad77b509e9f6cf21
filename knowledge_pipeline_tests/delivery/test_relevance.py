import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.actions.browse.impact import impact
from knowledge_pipeline.catalog.lineage.building import refresh_lineage
from knowledge_pipeline.delivery import ambient, datasets, query
from knowledge_pipeline.delivery.conversations import close_visit, open_visit
from knowledge_pipeline.delivery.readings import Reading
from knowledge_pipeline.delivery.relevance import mentioning
from knowledge_pipeline_tests.homes import texts
from knowledge_pipeline_tests.teams import AMOUNTS, CENTS, Team

CODES = "Status 3 is paid and 4 is refunded. Billed means either."
MARTS = """
CREATE VIEW sales AS SELECT amount AS total, amount / 100.0 AS dollars, status AS state, created_at AS at FROM orders;
CREATE VIEW real_sales AS SELECT total, state, at FROM sales WHERE state <> 9;
CREATE VIEW everything AS SELECT amount FROM orders UNION ALL SELECT 5;
CREATE VIEW sibling AS SELECT amount FROM orders;
"""


def asked(person, sql, question=None):
    return texts(person.call(query.advise_query, sql, None, question)["notes"])


def test_the_catalog_lists_columns_only_after_a_failure(team):
    team.home.materialize("warehouse_schemas", "catalog_entities", "catalog_notes")
    team.ana.teach(CENTS, "orders.amount")
    assert (texts(team.ana.ask()["notes"]), team.ana.ask("SELECT * FROM customers")["notes"]) == ([CENTS], [])
    assert "columns customer_id" in texts(team.ana.ask("SELECT area FROM customers")["notes"])[0]


def test_definitions_on_a_column_come_unless_they_are_too_many_and_then_a_value_picks_one(team):
    team.ana.teach(CODES, "orders.status", terms=["billed"])
    assert asked(team.ana, "SELECT status FROM orders") == [CODES]
    for number in range(11, 17):
        team.ana.teach(f"An order is in phase {number} of the process.", "orders.status", terms=[f"phase {number}"])
    assert asked(team.ana, "SELECT status FROM orders") == []
    assert asked(team.ana, "SELECT count(*) FROM orders WHERE status = 4") == [CODES]


def test_a_name_in_the_statement_brings_its_note_from_anywhere_and_an_everyday_word_does_not(team):
    launch = "Brooklyn had a soft launch until March, so its first weeks are no guide."
    team.ana.teach(launch)
    team.ana.teach("Invoices are paid within thirty days.", "orders.created_at")
    assert asked(team.ana, "SELECT count(*) FROM customers WHERE region LIKE 'Brooklyn%'") == [launch]
    assert asked(team.ana, "SELECT count(*) FROM customers WHERE region = 'paid'") == []


@pytest.mark.parametrize(
    ("text", "value", "picked"),
    [
        ("Store 17 opened late, and 7 never did.", "7", True),
        ("Rates of 1.7, 7.5 and 17 apply.", "7", False),
        ("The 'paid' state is set by hand.", "paid", True),
        ("Invoices are paid late, as 'unpaid' shows.", "paid", False),
        ("C++ (new) is a course.", "C++ (new)", True),
        ("The brooklynite discount ended.", "Brooklyn", False),
    ],
)
def test_a_value_counts_only_where_it_stands_whole(text, value, picked):
    yes, no = np.array([True]), np.array([False])
    assert mentioning(Reading("shop", literals=(value,)), [text], yes, no, yes).tolist() == [picked]


def test_a_code_in_the_question_brings_the_note_that_has_it_and_an_id_brings_none(team):
    halves = "The fiscal year starts in April, so H1 is April to September and H2 is October to March."
    team.ana.teach(halves, terms=["fiscal year"])
    team.ana.teach("Python 3.9 or higher")
    assert asked(team.ana, AMOUNTS, "What did we take in h2?") == [halves]
    assert asked(team.ana, AMOUNTS, "What did we take in H3?") == []
    assert asked(team.ana, AMOUNTS, "Show me order 0b9a75d9") == []


def test_a_prompt_gets_the_definitions_that_it_uses_before_any_statement(team):
    whale = "A whale is a customer with over ten orders."
    team.ana.teach(whale, "customers", terms=["whale"])
    team.ana.teach(CENTS, "orders.amount")
    replies = [team.ana.call(ambient.notes_for_question, "Who are our whales?", session="chat") for _ in range(2)]
    assert [texts(reply["notes"]) for reply in replies] == [[whale], []]


@pytest.mark.parametrize(
    ("text", "subject", "column", "climbs"),
    [
        ("The warehouse team fills this in by hand.", "sales.total", "amount", True),
        ("Their total is filled in by hand.", "sales", "amount", True),
        ("The sales team owns this.", "sales", "amount", False),
        ("It is in whole dollars.", "sales.dollars", "amount", False),
        ("It is stored in cents.", "everything.amount", "amount", False),
        ("It is stored in cents.", "real_sales.total", "amount", True),
        ("Times are in UTC.", "real_sales.at", "created_at", True),
        ("3 means refunded.", "real_sales.state", "status", True),
        ("It is never negative.", "real_sales.total", "amount", False),
    ],
)
def test_a_fact_climbs_copies_and_past_a_where_only_if_it_explains_values(team, text, subject, column, climbs):
    team.alter(MARTS)
    owner = team.home.runtime()
    refresh_lineage(owner.settings, owner.store, owner.directory)
    team.ana.teach(text, subject)
    notes = team.ana.ask(f"SELECT {column} FROM orders")["notes"]
    assert [(note["text"], note["via"]) for note in notes] == [(text, f"shop.orders.{column}")] * climbs
    assert team.bob.ask(f"SELECT {column} FROM orders")["notes"] == asked(team.ana, "SELECT * FROM sibling") == []


def test_long_notes_are_cut_to_share_the_room_and_short_ones_stay_whole(team):
    written = [CENTS, *(f"{word} amounts: " + "Prüfung läuft. " * 150 for word in ("Old", "New"))]
    for text in written:
        team.ana.teach(text, "orders.amount")

    @settings(max_examples=12)
    @given(st.integers(0, 6000))
    def holds(room):
        team.home.configure(recall={"ambient_bytes": room})
        ana = Team(team.home).ana
        pushed = asked(ana, AMOUNTS)
        ana.runtime.close()
        assert sum(len(text.encode()) for text in pushed) <= room
        assert (CENTS in pushed, len(pushed) == 3 or room < 700) == (room >= len(CENTS), True)
        assert all(any(whole.startswith(text.removesuffix(ambient.REST)) for whole in written) for text in pushed)

    holds()
    assert team.ana.find(asked(team.ana, AMOUNTS)[1][:100])[0] in [text.strip() for text in written[1:]]


def test_a_conversation_opens_with_the_facts_that_fit_and_first_those_on_no_table(team):
    weeks = team.ana.teach("Weeks start\non Sunday here.")
    team.steward.do("approve", weeks)
    team.approved(CENTS)
    team.ana.teach("Nobody has reviewed this claim.", "customers")

    def opening(chat):
        visit = open_visit(team.runtime, team.bob.caller, chat)
        return close_visit(visit, datasets.list_datasets(visit), lists=True)["briefing"]

    small = opening("small")
    assert small.splitlines()[1:4] == [
        f"- [#{weeks}] Weeks start on Sunday here.",
        f"- [#2] shop.orders.amount: {CENTS}",
        "Connections:",
    ]
    assert texts(team.bob.ask(session="small")["notes"]) == [CENTS]
    assert impact(team.runtime, team.steward.caller).total.deliveries == 1
    for number in range(12):
        team.bob.teach(f"Region {number} " + "is served from its own depot, " * 12, "customers.region")
    large = opening("large")
    assert len(large.encode()) <= 3900
    assert ("Sunday" in large.splitlines()[1], "more, which come" in large, "customers, orders" in large) == (True,) * 3
    team.steward.do("reject", weeks)
    assert "was rejected" in team.bob.ask("SELECT 1", "small")["warnings"][0]
