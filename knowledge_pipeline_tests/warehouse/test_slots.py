import asyncio

import pytest

from knowledge_pipeline_tests.homes import call, failure
from knowledge_pipeline_tests.programs import eventually

pytestmark = pytest.mark.anyio


async def test_queries_past_the_cap_are_refused_while_memory_and_other_connections_answer(home, postgres_url):
    caps = {"max_concurrent": 2, "wait_seconds": 0.2, "timeout_seconds": 600}
    home.configure(connections={"slow": {"url": postgres_url}}, query=caps)
    store, sleep = home.runtime().store, {"sql": "SELECT pg_sleep(500)", "connection": "slow"}

    def sleeping():
        with store.reading() as db:
            return db.exec_driver_sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'").scalar()

    async with home.agent() as agent:
        slow = [asyncio.create_task(call(agent, "execute_query", **sleep)) for _ in range(2)]
        await asyncio.to_thread(eventually, lambda: sleeping() == 2)
        refused = await asyncio.gather(*(failure(agent, "execute_query", **sleep) for _ in range(5)))

        assert all("`slow` is busy with 2 queries" in reply["error"]["message"] for reply in refused)
        assert sleeping() == 2
        assert (await call(agent, "memory_write", text="The nightly load is slow."))["action"] == "created"
        assert (await call(agent, "execute_query", sql="SELECT 1", connection="shop"))["rows"] == [[1]]

        for task in slow:
            task.cancel()
        await asyncio.to_thread(eventually, lambda: not sleeping())
        assert (await call(agent, "execute_query", sql="SELECT 1", connection="slow"))["rows"] == [[1]]
