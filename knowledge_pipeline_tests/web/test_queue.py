import pytest

from knowledge_pipeline.actions.review import PAGE
from knowledge_pipeline.memory.notes import Category, Kind
from knowledge_pipeline.upkeep.staleness import update_flags
from knowledge_pipeline_tests.homes import put
from knowledge_pipeline_tests.web.visits import signed_in, submit, words


@pytest.fixture
def admin(home):
    return signed_in(home)


def test_each_empty_page_says_what_would_fill_it(admin):
    for path, title in [
        ("/queue", "The queue is empty"),
        ("/queue?subject=orders", "Nothing waits here"),
        ("/proposals", "Nothing to apply"),
        ("/changesets", "No changesets yet"),
        ("/stale", "Nothing is stale"),
        ("/archived", "Nothing is archived"),
        ("/mine", "Nothing here yet"),
        ("/search", "Ask as you would"),
        ("/search?q=cents", "No note matches"),
    ]:
        assert title in words(admin.get(path)), path


def test_the_queue_narrows_by_category_and_by_subject_beside_the_catalog(runtime, admin):
    put(runtime, "Amounts are in cents.", "orders.amount", kind=Kind.INSIGHT, category=Category.CORRECTION)
    put(runtime, "Regions are often blank.", "customers.region", kind=Kind.INSIGHT, category=Category.DATA_QUALITY)

    for query in ("category=correction", "subject=orders"):
        page = words(admin.get(f"/queue?{query}"))
        assert ("in cents" in page, "often blank" in page) == (True, False)
    assert "amount INTEGER" in page


def test_deciding_the_last_note_of_a_later_page_leads_to_the_first(runtime, admin):
    *_, last = [put(runtime, f"Insight number {number}.", kind=Kind.INSIGHT) for number in range(PAGE + 1)]
    assert f"/queue?offset={PAGE}" in admin.get("/queue").text

    page = submit(admin, "/reject", id=last.id, back=f"/queue?offset={PAGE}")

    assert (page.url.query, f"Rejected note {last.id}." in words(page)) == (b"", True)
    assert "Rejected note" not in words(admin.get("/queue"))


def test_a_decision_from_an_outdated_page_is_told_the_state_that_it_found(home, runtime, admin):
    note = put(runtime, "Amounts are in cents.", kind=Kind.INSIGHT)
    submit(signed_in(home, "second@example.com"), "/reject", id=note.id)

    assert "is rejected, so it cannot be approved" in words(submit(admin, "/approve", id=note.id))


def test_only_a_note_on_a_retyped_column_is_offered_to_be_confirmed(home, runtime, admin):
    retyped, dropped = put(runtime, "Regions are codes.", "region"), put(runtime, "Status 3 is a refund.", "status")
    home.database("shop", "ALTER TABLE customers DROP region; ALTER TABLE customers ADD region INTEGER")
    home.database("shop", "ALTER TABLE orders DROP status")
    runtime.directory.read("shop")
    with runtime.store.transaction() as db:
        update_flags(db, runtime.now())

    assert words(admin.get("/stale")).count("It still holds") == 1
    page = words(submit(admin, "/confirm", id=retyped.id, back="/stale"))
    assert (retyped.text in page, "shop.orders.status was dropped" in page) == (False, True)
    submit(admin, f"/notes/{dropped.id}/forget")
    assert dropped.text in words(admin.get("/archived"))
