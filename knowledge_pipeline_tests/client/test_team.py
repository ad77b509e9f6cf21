"""A laptop that has only a key, and a real server."""

import asyncio
import json
import subprocess
import time
from contextlib import ExitStack

import pytest
from mcp import Client
from starlette.responses import Response

import knowledge_pipeline
from knowledge_pipeline.client.choice import team_line
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.integrations.memory_tools import MemoryTools
from knowledge_pipeline.integrations.outages import SLOW_SECONDS
from knowledge_pipeline_tests.homes import ANALYST, COLLEAGUE, COMMAND, Home, call, failure, put, texts
from knowledge_pipeline_tests.integrations.theirs import in_process, logged, proxied, text_of, their_server
from knowledge_pipeline_tests.serving import key_of, served

CENTS, SUM = "The amount is in cents.", "SELECT sum(amount) FROM orders"
EVENT = {"hook_event_name": "PostToolUse", "session_id": "a", "tool_name": "mcp__db__query", "tool_input": {"sql": SUM}}


@pytest.fixture
def server(home):
    """Closing it stops the server."""
    home.database("hr", "CREATE TABLE salaries (base int)", personas=["admin"])
    home.configure(personas={"guest": {"tools": ["list_datasets"]}})
    with ExitStack() as stack:
        stack.url = stack.enter_context(served(home))
        yield stack


@pytest.fixture
def laptop(home, server, tmp_path):
    laptop = Home(tmp_path / "laptop")
    laptop.run("init", "--team", server.url, input=key_of(home, COLLEAGUE))
    yield laptop
    assert not (laptop.path / "postgres").exists()


def test_the_key_says_who_calls_and_what_they_see(home, laptop):
    put(home.runtime(), "The founder draws two million.", "salaries.base", owner="root@example.com", persona="admin")
    laptop.run("capture", CENTS, "--subject", "orders.amount", "--user", ANALYST)
    found = json.loads(laptop.run("search", "--subject", "orders.amount", "--persona", "admin", "--json").stdout)
    assert [note["author"] for note in found["memories"]] == [COLLEAGUE]
    assert CENTS in laptop.run("advise", SUM).stdout and CENTS in laptop.run("hook", input=json.dumps(EVENT)).stdout
    assert "No connection is named `hr`" in laptop.run("search", "founder", "--connection", "hr", check=False).stderr
    assert logged(home.runtime()) == [(SUM, None)] and COLLEAGUE in laptop.run("doctor").stdout
    with knowledge_pipeline.connect(home=laptop.path) as memory:
        assert texts(memory.execute_query(SUM).notes) == [CENTS]


def test_a_persona_without_the_tool_cannot_use_its_command(home, laptop):
    (laptop.path / "team.key").write_text(key_of(home, COLLEAGUE, "guest"))
    for command, arguments in {"search": {"query": "a"}, "advise": {"sql": SUM}, "start": {}}.items():
        with pytest.raises(KnowledgeError, match="guest persona may not use"):
            team_line(laptop.path).ask(command, **arguments)


@pytest.mark.anyio
async def test_mcp_serves_the_teams_tools_and_a_capture_fails_clearly_while_it_is_down(laptop, server):
    fact = {"insight_text": CENTS, "category": "correction", "subjects": ["orders.amount"]}
    async with Client(MemoryTools(team_line(laptop.path)).as_server()) as agent:
        await call(agent, "capture_insight", **fact)
        assert texts((await call(agent, "execute_query", sql=SUM))["notes"]) == [CENTS]
    server.close()
    async with Client(MemoryTools(team_line(laptop.path)).as_server()) as agent:
        assert "capture_insight" in [tool.name for tool in (await agent.list_tools()).tools]
        assert "does not answer" in (await failure(agent, "capture_insight", **fact))["error"]["message"]


@pytest.mark.anyio
async def test_while_the_server_is_down_their_tool_works_and_they_are_told_once(home, laptop, server):
    server.close()
    async with proxied(laptop, in_process(their_server(home.path / "shop.db"))) as agent:
        results = [await agent.call_tool("run", {"statement": SUM}) for _ in range(2)]
    assert [("2150" in text_of(each), "does not answer" in text_of(each)) for each in results] == [(1, 1), (1, 0)]
    first, second = (laptop.run("hook", input=json.dumps(EVENT)).stdout for _ in range(2))
    assert "does not answer" in json.loads(first)["systemMessage"] and second == ""
    assert "does not answer" in laptop.run("capture", CENTS, check=False).stderr


def test_a_silent_server_is_asked_twice_and_then_only_after_a_rest(home, tmp_path):
    asked, laptop = [], Home(tmp_path / "laptop")

    def silent_twice(app):
        async def answer(scope, receive, send):
            asked.append(scope["type"] == "http")
            is_silent = sum(asked) in (1, 2)
            await asyncio.sleep(SLOW_SECONDS * is_silent)
            await (Response(status_code=504) if is_silent else app)(scope, receive, send)

        return answer

    def hook():
        return laptop.run("hook", input=json.dumps(EVENT)).stdout

    put(home.runtime(), CENTS, "orders.amount")
    with served(home, silent_twice) as url:
        laptop.configure(team={"url": url, "key": key_of(home)})
        (laptop.path / "knowledge.toml").chmod(0o600)
        assert "does not answer" in hook() and [hook() for _ in range(3)] == [""] * 3 and sum(asked) == 2
        [mark] = (laptop.path / "run").glob("*.told")
        mark.write_text(str(time.time()))  # the rest is over
        assert CENTS in hook() and not mark.exists()


def test_https_needs_a_certificate_that_the_laptop_trusts(home, tmp_path):
    pem, laptop = tmp_path / "server.pem", Home(tmp_path / "laptop")
    names = ["-subj", "/CN=team", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, "-keyout", pem, "-out", pem]
    subprocess.run(making, check=True, capture_output=True)
    put(home.runtime(), CENTS, "orders.amount")
    with served(home, certificate=pem) as url:
        team = {"KNOWLEDGE_TEAM__URL": url.replace("http:", "https:"), "KNOWLEDGE_TEAM__KEY": key_of(home)}

        def advise(**more):
            return subprocess.run(
                [*COMMAND, "advise", SUM], env=laptop.env | team | more, capture_output=True, text=True
            )

        assert "certificate verify failed" in advise().stderr
        assert CENTS in advise(SSL_CERT_FILE=str(pem)).stdout


def test_a_way_in_that_is_unsafe_or_wrong_is_refused(laptop, server):
    def refusal(*arguments, **options):
        return laptop.run(*arguments, check=False, **options).stderr

    assert "Plain HTTP" in refusal("init", "--team", "http://knowledge.invalid", input="kp_a_b")
    assert "key" in refusal("init", "--team", server.url, input="kp_a_b") and refusal("doctor") == ""
    assert "has no store" in refusal("export")
    with pytest.raises(KnowledgeError, match="over 2,000,000 bytes"):
        team_line(laptop.path).use("memory_write", text="a" * 2_000_001)
    (laptop.path / "team.key").chmod(0o644)
    assert "others can read it" in refusal("search", "cents")
