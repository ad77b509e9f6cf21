import asyncio

import pytest

from knowledge_pipeline.operations.doctor import Health, examine
from knowledge_pipeline.operations.services.control import stop_home
from knowledge_pipeline.store.database import Role
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.homes import SHOP, Home, call, failure, texts
from knowledge_pipeline_tests.serving import http_agent, key_of, served
from knowledge_pipeline_tests.store.faults import filled, frozen, pooler, small_disk

pytestmark = pytest.mark.anyio
CENTS, SUM = "The amount is in cents.", "SELECT sum(amount) FROM orders"


async def recovered(agent):
    for _ in range(600):
        if CENTS in texts((await call(agent, "execute_query", sql=SUM))["notes"]):
            return True
        await asyncio.sleep(0.1)
    return False


async def test_a_frozen_store_costs_no_query_refuses_writes_and_is_taken_back(own_store):
    own_store.database("other", "CREATE TABLE visits (id int)")
    key = key_of(own_store)
    with served(own_store) as url:
        async with http_agent(url, key) as agent:
            await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"])
            with frozen(EmbeddedPostgres(own_store.path)):
                for _ in range(2):
                    reply = await call(agent, "execute_query", sql=SUM)
                    assert (reply["rows"], "gone silent" in reply["warnings"][0]) == ([[2150]], True)
                assert len((await call(agent, "sample_dataset", dataset="orders"))["rows"]) == 3
                assert (await call(agent, "get_schema", dataset="visits"))["columns"][0]["name"] == "id"
                refused = await failure(agent, "memory_write", text="This one is not saved.")
                assert refused["error"]["kind"] == "unavailable"
            assert await recovered(agent)


def test_a_slow_statement_is_not_taken_for_a_silent_store(home):
    with home.runtime(Role.SERVER).store.reading() as db:
        assert db.exec_driver_sql("SELECT 7 FROM pg_sleep(1.5)").scalar() == 7


async def test_every_call_works_through_a_pooler_in_transaction_mode(home, postgres):
    async def work(agent, number):
        for turn in range(7):  # past the five runs after which the driver would prepare a statement
            await call(agent, "memory_write", text=f"Batch {number}.{turn} came late.", subjects=["customers"])
            reply = await call(agent, "execute_query", sql=SUM, session=f"{number}.{turn}")
            assert (texts(reply["notes"])[:1], reply["warnings"]) == ([CENTS], [])
            assert (await call(agent, "memory_search", query="late batch"))["memories"]

    with pooler(postgres) as pooled:
        home.configure(store={key: pooled(url) for key, url in home.sections["store"].items()})
        async with home.agent() as agent:
            await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"])
            await asyncio.gather(*(work(agent, number) for number in range(4)))
        with home.runtime(Role.SERVER).store.transaction() as db:
            assert db.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
        found = examine(home.runtime())
    assert "through a pooler" in found[0].detail
    assert Health.FAILED not in {finding.health for finding in found}


def test_doctor_names_the_database_that_a_pooler_does_not_serve(home, runtime, postgres):
    with pooler(postgres, databases=runtime.store.url.database) as pooled:
        home.configure(store={key: pooled(url) for key, url in home.sections["store"].items()})
        daemon = examine(home.runtime())[-1]
    assert daemon.health is Health.FAILED
    assert f"{runtime.store.url.database}_dagster" in daemon.detail
    assert "pooler" in daemon.detail


@pytest.mark.slow
async def test_on_a_full_disk_queries_go_on_and_no_acknowledged_write_is_lost(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        home, saved = Home(disk / "home"), []
        home.database("shop", SHOP)
        try:
            async with home.agent() as agent:
                await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"])
                with filled(disk):
                    while not (
                        written := await agent.call_tool("memory_write", {"text": f"Fact {len(saved):999}."})
                    ).is_error:
                        saved.append(int(written.structured_content["id"]))
                    assert "is full" in written.structured_content["error"]["message"]
                    assert (await call(agent, "execute_query", sql=SUM))["rows"] == [[2150]]

                    EmbeddedPostgres(home.path).process().kill()  # as when its write-ahead log finds no room
                    assert (await call(agent, "execute_query", sql=SUM))["rows"] == [[2150]]
                assert await recovered(agent)
            with home.runtime().store.reading() as db:
                assert set(saved) <= set(db.exec_driver_sql("SELECT id FROM memory_records").scalars())
        finally:
            home.close()
            stop_home(home.path)
