import asyncio
import itertools
import json
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from knowledge_pipeline.identity.keys import revoke_key
from knowledge_pipeline_tests.homes import ANALYST, COLLEAGUE, call, put, texts
from knowledge_pipeline_tests.programs import eventually, free_port
from knowledge_pipeline_tests.serving import http_agent, key_of, served

pytestmark = pytest.mark.anyio
CENTS, TOTAL = "The amount is in cents.", "SELECT sum(amount) FROM orders"
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def post(url, key=None, body=LIST, **headers):
    headers |= {"Accept": "application/json, text/event-stream"} | ({"Authorization": f"Bearer {key}"} if key else {})
    return httpx.post(f"{url}/mcp", json=body, headers=headers)


def test_only_a_key_in_force_gets_in(home):
    key = key_of(home)
    with served(home) as url:
        assert post(url, key).status_code == 200
        assert [post(url, wrong).status_code for wrong in (None, key[:-1], key[:11])] == [401, 401, 401]
        revoke_key(home.runtime(), key)
        refused = post(url, key)
        metadata = httpx.get(refused.headers["WWW-Authenticate"].split('"')[1]).json()
    assert refused.status_code == 401
    assert metadata["resource"] == f"{url}/mcp"
    with home.runtime().store.reading() as db:
        assert key[12:] not in db.exec_driver_sql("SELECT CAST(k AS text) FROM api_keys k").scalar()


def test_another_host_or_origin_is_turned_away_from_mcp_and_the_pages(home):
    key = key_of(home)
    home.configure(server={"public_url": "https://memory.example.com"})
    with served(home):
        url = f"http://127.0.0.1:{home.sections['server']['port']}"
        assert post(url, key, Host="other.example.com").status_code == 421
        assert post(url, key, Origin="https://other.example.com").status_code == 403
        assert post(url, key, Origin="null").status_code == 403
        assert httpx.get(f"{url}/sign-in", headers={"Host": "other.example.com"}).status_code == 421
        assert post(url, key, Origin=url).status_code == 200
        assert post(url, key, Host="memory.example.com", Origin="https://memory.example.com").status_code == 200


def test_a_person_past_their_rate_or_size_is_refused_and_others_are_not(home):
    home.configure(server={"calls_per_minute": 2})
    key, other = key_of(home), key_of(home, COLLEAGUE)
    with served(home) as url:
        # Five, so that three fall within one minute wherever it turns.
        assert 429 in [post(url, key).status_code for _ in range(5)]
        assert post(url, other).status_code == 200
        assert post(url, other, {**LIST, "params": {"cursor": "x" * 2_000_000}}).status_code == 413


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_two_servers_behind_one_address_give_one_briefing_and_no_note_twice(home, mode):
    put(home.runtime(), CENTS, "orders.amount")
    with served(home) as first, served(home) as second:
        ports = itertools.cycle([httpx.URL(first).port, httpx.URL(second).port])

        async def balance(request):
            request.url = request.url.copy_with(port=next(ports))

        async with http_agent(first, key_of(home), {"request": [balance]}, mode=mode) as agent:
            replies = await asyncio.gather(*(call(agent, "execute_query", sql=TOTAL, session="chat") for _ in range(8)))
    assert sum("briefing" in reply for reply in replies) == 1
    assert [text for reply in replies for text in texts(reply["notes"])] == [CENTS]


async def test_a_session_name_is_its_callers_alone_and_the_owner_is_the_same_on_both_transports(home):
    async with home.agent(ANALYST.upper()) as agent:
        await call(agent, "memory_write", text=CENTS)
        await call(agent, "list_datasets", session="shared")
    with served(home) as url:
        async with http_agent(url, key_of(home)) as same, http_agent(url, key_of(home, COLLEAGUE)) as other:
            assert texts((await call(same, "memory_manage", command="list"))["memories"]) == [CENTS]
            assert "briefing" not in await call(same, "list_datasets", session="shared")
            assert "briefing" in await call(other, "list_datasets", session="shared")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_clients_cancel_stops_the_query_on_the_engine(home, postgres_url, mode):
    home.configure(connections={"slow": {"url": postgres_url}}, query={"timeout_seconds": 600})

    store = home.runtime().store

    def sleeping():
        with store.reading() as db:
            return db.exec_driver_sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'").scalar()

    answered = asyncio.Event()

    async def note_answer(response):
        if b"pg_sleep" in response.request.content:
            answered.set()

    with served(home) as url:
        async with http_agent(url, key_of(home), {"response": [note_answer]}, mode=mode) as agent:
            asked = asyncio.create_task(call(agent, "execute_query", sql="SELECT pg_sleep(500)", connection="slow"))
            await asyncio.to_thread(eventually, sleeping, 30)
            asked.cancel()
            assert await asyncio.to_thread(eventually, lambda: not sleeping(), 30)
            if mode == "legacy":  # its request stays open, and the SDK's client fails if closed as the reply arrives
                await asyncio.wait_for(answered.wait(), 30)
            assert (await call(agent, "execute_query", sql="SELECT 1", connection="slow"))["rows"] == [[1]]


@pytest.mark.parametrize("revision", ["2025-03-26", "2025-11-25"])
def test_an_older_client_that_hangs_up_has_its_query_stopped(home, postgres_url, revision):
    home.configure(connections={"slow": {"url": postgres_url}}, query={"timeout_seconds": 600})
    store, arguments = home.runtime().store, {"sql": "SELECT pg_sleep(500)", "connection": "slow"}
    params = {"name": "execute_query", "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {"Authorization": f"Bearer {key_of(home)}", "MCP-Protocol-Version": revision}
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

    def sleeping():
        with store.reading() as db:
            return db.exec_driver_sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'").scalar()

    with served(home) as url:
        with closing(HTTPConnection(url.removeprefix("http://"))) as client:
            client.request("POST", "/mcp", body, headers)
            eventually(sleeping, 30)
        assert eventually(lambda: not sleeping(), 30)


async def test_health_readiness_and_metrics_need_no_key_and_hold_no_text(home):
    with served(home) as url:
        async with http_agent(url, key_of(home)) as agent:
            await call(agent, "memory_write", text=CENTS)
        assert [httpx.get(f"{url}/{route}").status_code for route in ("healthz", "readyz")] == [200, 200]
        metrics = httpx.get(f"{url}/metrics").text
    assert 'knowledge_tool_calls_total{outcome="ok",tool="memory_write"}' in metrics
    assert "cents" not in metrics


def test_without_its_store_a_server_is_alive_but_not_ready_and_lets_nobody_in(home):
    key, dead = key_of(home), f"postgresql://knowledge@127.0.0.1:{free_port()}/knowledge"
    home.configure(store={"url": dead, "server_url": dead})
    with served(home) as url:
        assert [httpx.get(f"{url}/{route}").status_code for route in ("healthz", "readyz")] == [200, 503]
        assert post(url, key).status_code == 503
