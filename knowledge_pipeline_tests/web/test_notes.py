import pytest

from knowledge_pipeline.actions import manage
from knowledge_pipeline.actions.write import Claim, write_claim
from knowledge_pipeline.memory.notes import Kind
from knowledge_pipeline_tests.homes import ANALYST, COLLEAGUE, call, put
from knowledge_pipeline_tests.learning.sessions import learn, play
from knowledge_pipeline_tests.web.visits import signed_in, submit, words


@pytest.fixture
def analyst(home):
    return signed_in(home, ANALYST, "analyst")


def test_my_knowledge_lists_only_my_own_and_can_forget_and_restore(runtime, analyst):
    mine = put(runtime, "Amounts are in cents.", "orders.amount", kind=Kind.INSIGHT)
    put(runtime, "Show totals in thousands.", kind=Kind.PREFERENCE)
    put(runtime, "A colleague wrote this.", owner=COLLEAGUE)

    listed = words(analyst.get("/mine"))
    assert ("in cents" in listed, "in thousands" in listed, "colleague wrote" in listed) == (True, True, False)
    assert "in cents" not in words(analyst.get("/mine?kind=preference"))

    assert "in cents" not in words(submit(analyst, f"/notes/{mine.id}/forget", back="/mine"))
    assert "in cents" in words(analyst.get("/mine?retired=1"))
    assert "in cents" in words(submit(analyst, f"/notes/{mine.id}/restore", back="/mine"))


def test_my_knowledge_under_another_email_says_whose_it_is_and_how_to_sign_in_as_oneself(home, runtime):
    put(runtime, "Amounts are in cents.")

    admin, colleague = signed_in(home, "root@localhost"), signed_in(home, COLLEAGUE, "analyst")

    assert "root@localhost has no notes yet" in words(admin.get("/mine"))
    assert f"knowledge-pipeline sign-in --user {ANALYST}" in words(admin.get("/mine"))
    assert ANALYST not in colleague.get("/mine").text


def test_an_edit_is_a_new_version_whose_page_shows_the_difference(runtime, analyst):
    note = put(runtime, "Amounts are in dollars.", "orders.amount")

    edit = {
        "text": "Amounts are in cents.",
        "subjects": "shop.orders.amount\r\n\r\n customers ",
        "reason": "I misread.",
    }
    page = submit(analyst, f"/notes/{note.id}", **edit)

    assert page.url.path == f"/notes/{note.id + 1}"
    assert all(part in page.text for part in ("<del>dollars.</del>", "<ins>cents.</ins>", "shop.customers", "misread"))


def test_a_refused_edit_keeps_what_was_typed(runtime, analyst):
    note = put(runtime, "Amounts are in dollars.", "orders.amount")

    page = submit(analyst, f"/notes/{note.id}", text="A long and careful rewrite.", subjects="ordrs")

    assert "Nothing is named ordrs" in words(page)
    assert "A long and careful rewrite.</textarea>" in page.text


def test_with_writes_off_the_pages_say_so_and_take_decisions_but_no_edit(home, runtime):
    note = put(runtime, "Amounts are in cents.", kind=Kind.INSIGHT)
    home.configure(memory={"writes": False})
    admin = signed_in(home)

    assert "memory.writes is off" in words(admin.get("/queue"))
    assert submit(admin, f"/notes/{note.id}", text="Amounts are in euros.").status_code == 403
    assert f"Approved note {note.id}." in words(submit(admin, "/approve", id=note.id))
    assert f"Forgot note {note.id}." in words(submit(admin, f"/notes/{note.id}/forget"))


@pytest.mark.anyio
async def test_a_notes_page_shows_its_check_and_its_use_and_searching_here_is_no_use(home, runtime, analyst):
    claim = Claim(Kind.NOTE, "Amounts are in cents.", ["orders.amount"], check_sql="SELECT min(amount) > 9 FROM orders")
    note = write_claim(runtime, runtime.caller(ANALYST, "analyst"), claim)
    assert "in cents" in words(analyst.get("/search?q=cents"))
    assert "No agent has been handed it" in words(analyst.get(f"/notes/{note.id}"))

    async with home.agent() as agent:
        await call(agent, "execute_query", sql="SELECT amount FROM orders")
    manage.give_feedback(runtime, runtime.caller(ANALYST, "analyst"), note.id, manage.Verdict.HELPFUL, "It saved me.")

    page = words(analyst.get(f"/notes/{note.id}"))
    assert all(part in page for part in ("check returned true", "With a result1 time", "1 helpful", "It saved me."))


def test_a_mined_notes_totals_cover_the_statements_and_sessions_that_are_not_listed(runtime, analyst):
    filtered = [f"SELECT {'amount, ' * n}order_id FROM orders WHERE created_at > '2024'" for n in range(12)]
    play(runtime, "abc", *filtered, "SELECT sum(amount) FROM orders")
    play(runtime, [f"s{n}" for n in range(60)], filtered[0])
    [habit] = [note for note in learn(runtime) if note.text.startswith("Most queries")]

    page = words(analyst.get(f"/notes/{habit.id}"))

    assert "96 runs in at least 50 sessions, of 12 different statements. That is 12 of the 13" in page
    assert "The 10 most frequent are below" in page and "63 runs in at least 50 sessions" in page


def test_a_mined_notes_page_shows_the_masked_statements_behind_it(runtime, analyst):
    play(
        runtime, "abc", "SELECT amont FROM orders WHERE amount > 4711", "SELECT amount FROM orders WHERE amount > 4711"
    )
    [fix] = [note for note in learn(runtime) if note.kind is Kind.FIX]

    page = words(analyst.get(f"/notes/{fix.id}"))

    assert all(part in page for part in ("3 runs in 3 sessions", "SELECT amont", "Then this ranSELECT amount"))
    assert "4711" not in page
