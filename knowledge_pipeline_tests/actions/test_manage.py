import pytest

from knowledge_pipeline.memory.notes import Kind
from knowledge_pipeline_tests.homes import COLLEAGUE, STEWARD, call, put, texts

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("kind", [Kind.WARNING, Kind.CATALOG])
async def test_an_owners_edit_of_an_imported_note_waits_for_review_whatever_its_kind(home, runtime, kind):
    imported = put(runtime, "Amounts are in cents.", "orders.amount", kind=kind, persona=None, reviewed=True)

    async with home.agent() as owner, home.agent(COLLEAGUE) as colleague, home.agent(STEWARD, "admin") as admin:
        await call(owner, "memory_manage", command="update", id=imported.id, text="Amounts are in dollars.")
        pushed = await call(colleague, "execute_query", sql="SELECT amount FROM orders")
        queue = await call(admin, "apply_knowledge", action="bulk_review")

    assert texts(pushed["notes"]) == ["Amounts are in cents."]
    assert texts(queue["insights"]) == ["Amounts are in dollars."]
