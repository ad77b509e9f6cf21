import pytest

from knowledge_pipeline_tests.homes import COLLEAGUE, STEWARD, call, failure, texts
from knowledge_pipeline_tests.programs import free_port

pytestmark = pytest.mark.anyio
ZONE = "Timestamps before March 2024 are UTC, after that America/Chicago."
CENTS = "The amount is in cents."
BY_DAY = "SELECT count(*) FROM orders WHERE created_at < '2024-03-01'"


async def capture(home, text=ZONE, subject="orders.created_at", **who):
    async with home.agent(**who) as agent:
        return await call(agent, "capture_insight", insight_text=text, category="data_quality", subjects=[subject])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_correction_reaches_the_next_session_once(home, mode):
    await capture(home)
    async with home.agent(mode=mode) as agent:
        result = await agent.call_tool("execute_query", {"sql": BY_DAY})
        handle = result.structured_content["session"]
        again = await call(agent, "execute_query", sql="SELECT max(created_at) FROM orders", session=handle)
        elsewhere = await call(agent, "execute_query", sql=BY_DAY, session="another conversation")
    assert result.structured_content["rows"] == [[1]]
    assert texts(result.structured_content["notes"]) == [ZONE]
    assert ZONE in result.content[0].text
    assert again["notes"] == []
    assert texts(elsewhere["notes"]) == [ZONE]


@pytest.mark.parametrize("tool", ["get_schema", "sample_dataset"])
async def test_a_table_comes_with_the_notes_on_its_columns_and_indexes(home, tool):
    await capture(home)
    await capture(home, "This index serves ranges of days.", "orders_by_day")
    await capture(home, "Regions were redrawn last year.", "customers.region")
    async with home.agent() as agent:
        reply = await call(agent, tool, dataset="ORDERS")
    assert set(texts(reply["notes"])) == {ZONE, "This index serves ranges of days."}
    assert len(reply["columns"]) == 6


async def test_a_colleagues_unreviewed_text_is_counted_until_it_is_approved(home):
    saved = await capture(home, user=COLLEAGUE)
    async with home.agent() as agent, home.agent(STEWARD, "admin") as steward:
        before = await call(agent, "execute_query", sql=BY_DAY)
        found = await agent.call_tool("memory_search", {"query": "timestamps"})
        await call(steward, "apply_knowledge", action="approve", insight_ids=[saved["id"]])
        after = await call(agent, "execute_query", sql=BY_DAY)
    assert (before["notes"], before["notes_omitted"]) == ([], 1)
    assert f"unreviewed, by {COLLEAGUE}" in found.content[0].text
    assert texts(after["notes"]) == [ZONE]


async def test_notes_past_the_budget_are_counted_and_come_with_a_later_result(home):
    home.configure(recall={"ambient_notes": 1})
    await capture(home)
    await capture(home, "Rows are stamped when the basket is paid.")
    async with home.agent() as agent:
        first, second = [await call(agent, "execute_query", sql=BY_DAY, session="chat") for _ in range(2)]
    assert (len(first["notes"]), first["notes_omitted"]) == (1, 1)
    assert len({*texts(first["notes"]), *texts(second["notes"])}) == 2


async def test_the_briefing_comes_once_with_the_callers_own_preferences(home):
    async with home.agent() as agent, home.agent(COLLEAGUE) as colleague:
        await call(agent, "remember_preference", text="Never use SELECT * here.")
        await call(colleague, "remember_preference", text="Show money in euros.")
        assert "briefing" not in await call(agent, "memory_search", query="orders")
        first = await failure(agent, "execute_query", sql="SELECT nothing FROM orders")
        second = await call(agent, "list_datasets", session=first["session"])
    assert all(part in first["briefing"] for part in ("shop", "orders", "sqlite", "Never use SELECT * here."))
    assert "euros" not in first["briefing"]
    assert "briefing" not in second


async def test_rows_past_max_rows_are_cut_and_said_to_be(home):
    async with home.agent() as agent:
        reply = await call(agent, "execute_query", sql="SELECT order_id FROM orders ORDER BY 1", max_rows=2)
    assert (reply["rows"], reply["truncated"]) == ([[1], [2]], True)


async def test_the_tables_of_a_statement_settle_its_connection(home):
    home.database("staff", "CREATE TABLE salaries (amount INTEGER); CREATE TABLE orders (id INTEGER)")
    async with home.agent() as agent:
        settled = await call(agent, "execute_query", sql="SELECT count(*) FROM salaries")
        unsettled = await failure(agent, "execute_query", sql="SELECT count(*) FROM orders")
        misspelt = await failure(agent, "execute_query", sql="SELECT count(*) FROM salary")
        listed = await call(agent, "list_datasets", filter="ord")
    assert settled["connection"] == "staff"
    choose = "Pass `connection`: one of shop, staff."
    assert unsettled["error"]["kind"] == "ambiguous"
    assert unsettled["error"]["message"] == f"Several connections have the statement's tables. {choose}"
    assert misspelt["error"]["message"] == f"The statement names no known table. {choose}"
    assert [(dataset["connection"], dataset["name"]) for dataset in listed["datasets"]] == [
        ("shop", "orders"),
        ("staff", "orders"),
    ]


async def test_with_writes_off_recall_works_and_nothing_is_recorded(home):
    await capture(home)
    home.configure(memory={"writes": False})
    async with home.agent() as agent:
        names = [tool.name for tool in (await agent.list_tools()).tools]
        first, second = [await call(agent, "execute_query", sql=BY_DAY, session="chat") for _ in range(2)]
        found = await call(agent, "memory_search", query="timestamps")
        refused = await failure(agent, "memory_write", text=CENTS)
    assert names[4:] == ["advise_query", "memory_search", "recall_insight"]
    assert (texts(first["notes"]), second["notes"], texts(found["memories"])) == ([ZONE], [], [ZONE])
    assert "writes = true" in refused["error"]["message"]
    with home.runtime().store.reading() as db:
        tables = ("query_events", "note_deliveries", "briefed_sessions")
        assert [db.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables] == [0, 0, 0]


async def test_with_the_store_down_a_query_still_runs_and_a_search_says_why_it_cannot(home):
    url = f"postgresql://knowledge:hunter2@127.0.0.1:{free_port()}/knowledge"
    home.configure(store={"url": url, "server_url": url})
    async with home.agent() as agent:
        result = await call(agent, "execute_query", sql=BY_DAY)
        refused = await failure(agent, "memory_search", query="timestamps")
    assert result["rows"] == [[1]]
    assert "notes may be missing" in result["warnings"][0]
    assert refused["error"]["kind"] == "unavailable"
    assert "store.url" in refused["error"]["message"]
    assert "hunter2" not in str([result, refused])


async def test_the_text_form_names_the_fields_of_datasets_and_columns_once(home):
    async with home.agent() as agent:
        listed = await agent.call_tool("list_datasets", {"filter": "customers"})
        schema = await agent.call_tool("get_schema", {"dataset": "customers"})
    assert 'datasets (name, connection, kind):\n["customers","shop","table"]' in listed.content[0].text
    assert "columns (name, type, nullable, primary_key):\n" in schema.content[0].text
    assert '\n["region","TEXT",true,false]' in schema.content[0].text


async def test_an_id_is_taken_back_as_the_text_form_shows_it(home):
    saved = await capture(home)
    shown = f"#{saved['id']}"
    async with home.agent() as agent:
        marked = await call(agent, "memory_manage", command="helpful", id=shown)
        await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"], links=[shown])
        linked = await call(agent, "memory_search", subject="orders.amount", follow_links=True)
        refused = await failure(agent, "memory_manage", command="helpful", id="the last one")
    assert marked["id"] == saved["id"]
    assert texts(linked["memories"]) == [CENTS, ZONE]
    assert refused["error"]["message"] == "`id`: must be an id from an earlier reply, such as 12."


@pytest.mark.parametrize("sql", ["Marmalade owes us how much", "CREATE USER reader IDENTIFIED BY marmalade"])
async def test_what_is_not_a_read_is_logged_without_its_words(home, sql):
    async with home.agent() as agent:
        assert (await failure(agent, "execute_query", sql=sql))["error"]["kind"] == "not_read_only"
    with home.runtime().store.reading() as db:
        [event] = db.exec_driver_sql("SELECT CAST(e AS text) FROM query_events e").scalars()
    assert "marmalade" not in event.lower()
