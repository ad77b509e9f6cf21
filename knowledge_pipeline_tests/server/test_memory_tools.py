from datetime import UTC, datetime

import pytest

from knowledge_pipeline_tests.homes import COLLEAGUE, STEWARD, call, failure, texts

pytestmark = pytest.mark.anyio
CENTS, DOLLARS = "The amount is in cents.", "The amount is in dollars."


async def test_a_write_answers_with_the_full_name_and_a_repeat_changes_nothing(home):
    async with home.agent() as agent:
        first = await call(agent, "memory_write", text=CENTS, subjects=["AMOUNT"])
        repeat = await call(agent, "memory_write", text="the amount  is in cents", subjects=["shop.orders.amount"])
    assert (first["action"], first["subjects"], first["trust"]) == ("created", ["shop.orders.amount"], "claimed")
    assert (repeat["action"], repeat["id"]) == ("unchanged", first["id"])


async def test_a_near_match_is_shown_and_only_replaces_retires_it(home):
    async with home.agent() as agent:
        old = await call(agent, "memory_write", text=DOLLARS, subjects=["orders.amount"])
        before = datetime.now(UTC).isoformat()
        new = await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"])
        both = await call(agent, "memory_search", subject="orders")
        replaced = await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"], replaces=old["id"])
        now = await call(agent, "memory_search", query="amount")
        then = await call(agent, "memory_search", query="amount", as_of=before)
        history = await call(agent, "memory_manage", command="history", id=int(new["id"]))
    assert texts(new["similar"]) == [DOLLARS]
    assert set(texts(both["memories"])) == {CENTS, DOLLARS}
    assert replaced["action"] == "superseded"
    assert (texts(now["memories"]), texts(then["memories"])) == ([CENTS], [DOLLARS])
    assert texts(history["versions"]) == [DOLLARS, CENTS]


async def test_a_day_as_of_means_its_end(home):
    async with home.agent() as agent:
        await call(agent, "memory_write", text=CENTS)
        [note] = (await call(agent, "memory_search", query="cents"))["memories"]
        that_day = await call(agent, "memory_search", query="cents", as_of=note["created_at"][:10])
        earlier = await call(agent, "memory_search", query="cents", as_of="2020-01-01")
    assert (texts(that_day["memories"]), earlier["memories"]) == ([CENTS], [])


async def test_a_search_can_follow_links(home):
    async with home.agent() as agent:
        linked = await call(agent, "memory_write", text="Regions were redrawn.", subjects=["customers.region"])
        await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"], links=[int(linked["id"])])
        plain = await call(agent, "memory_search", subject="orders")
        followed = await call(agent, "memory_search", subject="orders", follow_links=True)
    assert texts(plain["memories"]) == [CENTS]
    assert texts(followed["memories"]) == [CENTS, "Regions were redrawn."]


@pytest.mark.parametrize(
    ("arguments", "kind", "hint"),
    [
        ({"subjects": ["orders.amuont"]}, "not_found", "shop.orders.amount"),
        ({"subjects": ["customer_id"]}, "ambiguous", "shop.customers.customer_id"),
        ({"links": ["999"]}, "not_found", "999"),
        ({"replaces": "999"}, "not_found", "999"),
        ({"connection": "shoop"}, "not_found", "shop"),
        ({"check_sql": "SELECT count(*) = 0 FROM orders"}, "check_failed", "false"),
        ({"check_sql": "DELETE FROM orders"}, "not_read_only", "check_sql"),
        ({"text": "short"}, "invalid", "10 to 4,000"),
        ({"text": "x" * 4001}, "too_large", "10 to 4,000"),
    ],
)
async def test_a_refused_write_says_why_and_leaves_nothing(home, arguments, kind, hint):
    async with home.agent() as agent:
        error = (await failure(agent, "memory_write", **{"text": CENTS, **arguments}))["error"]
        left = await call(agent, "memory_manage", command="list")
    assert error["kind"] == kind
    assert hint in error["message"]
    assert left["memories"] == []


async def test_a_note_can_be_edited_forgotten_and_restored_by_its_owner_alone(home):
    async with home.agent() as agent, home.agent(COLLEAGUE) as colleague:
        first = await call(agent, "memory_write", text=DOLLARS, subjects=["orders.amount"])
        edited = await call(agent, "memory_manage", command="update", id=first["id"], text=CENTS)
        refused = await failure(colleague, "memory_manage", command="forget", id=edited["id"])
        await call(colleague, "memory_manage", command="helpful", id=edited["id"])
        await call(agent, "memory_manage", command="forget", id=edited["id"], reason="unsure")
        gone = await call(agent, "memory_search", query="amount")
        archived = await call(agent, "memory_manage", command="list", status="archived")
        await call(agent, "memory_manage", command="restore", id=edited["id"])
        back = await call(agent, "memory_search", query="amount")
    assert edited["subjects"] == ["shop.orders.amount"]
    assert refused["error"]["kind"] == "forbidden"
    assert (gone["memories"], texts(archived["memories"]), texts(back["memories"])) == ([], [CENTS], [CENTS])


async def test_recall_insight_finds_the_callers_own_and_their_state(home):
    async with home.agent() as agent, home.agent(COLLEAGUE) as colleague, home.agent(STEWARD, "admin") as steward:
        await call(colleague, "capture_insight", insight_text="The amount has tax in it.", category="correction")
        await call(agent, "memory_write", text="The amount is never null.")
        await call(agent, "capture_insight", insight_text=CENTS, category="correction")
        wrong = await call(agent, "capture_insight", insight_text=DOLLARS, category="correction")
        await call(steward, "apply_knowledge", action="reject", insight_ids=[wrong["id"]])
        assert texts((await call(agent, "recall_insight", query="amount"))["memories"]) == [CENTS]
        assert texts((await call(agent, "recall_insight"))["memories"]) == [CENTS]
        assert texts((await call(agent, "recall_insight", query="amount", status="rejected"))["memories"]) == [DOLLARS]


async def test_only_an_admin_makes_a_preference_global(home):
    async with home.agent() as agent, home.agent(STEWARD, "admin") as steward:
        refused = await failure(agent, "remember_preference", text="Show money in euros.", everyone=True)
        await call(steward, "remember_preference", text="Name every column.", scope="shop", everyone=True)
        briefing = (await call(agent, "list_datasets"))["briefing"]
    assert refused["error"]["kind"] == "forbidden"
    assert "Name every column. (in shop)" in briefing
