from datetime import timedelta

import pytest
from sqlalchemy import text

from knowledge_pipeline.operations.refresh import passes
from knowledge_pipeline.operations.refresh.housekeeping import launch_pass
from knowledge_pipeline.operations.refresh.passes import PassOutcome
from knowledge_pipeline.operations.services.processes import background_processes
from knowledge_pipeline.store.database import Role
from knowledge_pipeline_tests.homes import call, failure, texts
from knowledge_pipeline_tests.programs import eventually

pytestmark = pytest.mark.anyio


def record_a_pass(runtime):
    id = passes.begin(runtime.store, runtime.now(), at_launch=True)
    passes.finish(runtime.store, id, runtime.now(), PassOutcome.SUCCEEDED, [], [])


def test_with_writes_off_a_launch_starts_no_pass(home):
    home.configure(memory={"writes": False})

    assert not launch_pass(home.runtime(Role.SERVER))
    assert not background_processes(home.path)


async def test_a_pass_is_due_after_a_new_query_or_an_hour(home, runtime):
    record_a_pass(runtime)
    assert not launch_pass(home.runtime(Role.SERVER))
    assert passes.is_due(runtime.store, runtime.now() + timedelta(minutes=61))

    async with home.agent() as agent:
        await call(agent, "execute_query", sql="SELECT count(*) FROM orders")
    assert passes.is_due(runtime.store, runtime.now())


def test_a_store_that_is_down_does_not_fail_the_launch(home, caplog):
    home.configure(store={"url": f"postgresql://me:hunter2@/none?host={home.path}"})

    assert not launch_pass(home.runtime())
    assert "No housekeeping at this launch" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.slow
async def test_of_three_launches_one_runs_the_pass_and_it_learns_the_fix(home, runtime):
    async with home.agent() as agent:
        await failure(agent, "execute_query", sql="SELECT order_date FROM orders")
        await call(agent, "execute_query", sql="SELECT created_at FROM orders")

    assert sum(launch_pass(home.runtime(Role.SERVER)) for _ in range(3)) >= 1
    eventually(lambda: passes.last_pass(runtime.store) and not background_processes(home.path))

    with runtime.store.reading() as db:
        assert db.execute(text("SELECT at_launch, outcome FROM refresh_passes")).all() == [(True, "succeeded")]
    assert "at an MCP launch" in home.run("status").stdout
    async with home.agent() as agent:
        failed = await failure(agent, "execute_query", sql="SELECT order_date FROM orders", session="later")
    assert any("created_at" in note for note in texts(failed["notes"]))
