from knowledge_pipeline_tests.homes import texts
from knowledge_pipeline_tests.learning.sessions import FIX, RIGHT, WRONG, advice_for, learn, play


def test_a_fix_comes_with_its_own_error_and_leads_the_suggestions(runtime):
    play(runtime, "a", WRONG, RIGHT)
    learn(runtime)
    advice = advice_for(runtime, "SELECT o.ORDER_DATE FROM orders o")
    assert (texts(advice.notes), advice.suggestions[0]) == ([FIX], "created_at")
    assert advice_for(runtime, "SELECT order_date FROM customers").notes == []
    assert advice_for(runtime, "SELECT total FROM orders").notes == []
    assert advice_for(runtime, WRONG, persona="viewer").notes == []


def test_a_syntax_fix_follows_its_cause_and_not_the_word_that_the_engine_blames(runtime):
    play(runtime, "a", "SELECT TOP 5 name FROM customers", "SELECT name FROM customers LIMIT 5")
    play(runtime, "b", "SELECT extract(year FROM created_at) FROM orders", "SELECT date(created_at) FROM orders")
    learn(runtime)
    [note] = advice_for(runtime, "SELECT TOP 20 amount FROM orders").notes
    assert "LIMIT" in note.text
    assert advice_for(runtime, "SELECT amount, FROM orders").notes == []


def test_one_note_comes_with_each_error_that_taught_it(runtime):
    for value in ("east", "west"):
        sql = "SELECT name FROM customers WHERE region = {}"
        play(runtime, value[0], sql.format(value), sql.format(f"'{value}'"))
    [note] = learn(runtime)
    for value in ("east", "west"):
        assert advice_for(runtime, sql.format(value)).notes == [note]


def test_a_name_that_the_catalog_has_elsewhere_is_pointed_to(runtime):
    assert advice_for(runtime, "SELECT region FROM orders").hints == ["The catalog has `customers.region`."]
    assert advice_for(runtime, "SELECT * FROM sales.orders").hints == ["The catalog has `orders`."]
    assert advice_for(runtime, WRONG).hints == []
