"""`mcp --http --workers`, as a real process."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from sqlalchemy import text

from knowledge_pipeline.client.remote import RemoteLine
from knowledge_pipeline_tests.homes import COLLEAGUE, COMMAND
from knowledge_pipeline_tests.programs import eventually, free_port
from knowledge_pipeline_tests.serving import key_of

ARGUMENTS = {"name": "execute_query", "arguments": {"sql": "SELECT amount FROM orders"}}
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ARGUMENTS}
FISCAL = "The fiscal year starts in February."
HELD = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'knowledge_server' AND datname = current_database()"


def test_workers_that_the_stores_connections_cannot_serve_are_refused(home):
    done = home.run("mcp", "--http", "--port", free_port(), "--workers", "17", check=False)
    assert "17 workers need 68 connections" in done.stderr
    assert "goes with --http" in home.run("mcp", "--workers", "2", check=False).stderr


@pytest.mark.slow
def test_workers_share_limits_metrics_and_questions_and_are_replaced_and_end_with_their_parent(home, runtime):
    home.configure(server={"port": free_port(), "calls_per_minute": 40, "store_connections": 8})
    url, log = f"http://127.0.0.1:{home.sections['server']['port']}", home.path / "server.log"
    command = [*COMMAND, "mcp", "--http", "--no-housekeeping", "--workers", "2"]

    def ask(key):
        headers = {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}
        answer = httpx.post(f"{url}/mcp", json=CALL, headers=headers, timeout=60)
        return answer.status_code, answer.is_success and len(answer.json()["result"]["structuredContent"]["rows"])

    def workers():
        return [child for child in psutil.Process(server.pid).children() if "spawn_main" in " ".join(child.cmdline())]

    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    with log.open("w") as errors, subprocess.Popen(command, env=home.env, stderr=errors) as server:
        try:
            eventually(lambda: log.read_text().count("Serving MCP") == 2, 120)
            with ThreadPoolExecutor(16) as clients:
                answers = list(clients.map(ask, [key_of(home)] * 50))
            assert sorted(answers) == [(200, 3)] * 40 + [(429, False)] * 10
            assert re.search(r"knowledge_tool_calls_total\S+ 40.0", httpx.get(f"{url}/metrics").text)
            with runtime.store.reading() as db:
                assert db.scalar(text(HELD)) <= 8

            workers()[0].kill()
            eventually(lambda: log.read_text().count("Serving MCP") == 3, 120)
            assert ask(key_of(home, COLLEAGUE)) == (200, 3)

            line = RemoteLine(url, key_of(home, "cy@example.com"))
            line.use("capture_insight", insight_text=FISCAL, category="business_context", terms=["fiscal year"])
            line.ask("prompt", conversation="a", prompt="What were the sales this fiscal year?", is_shown=False)
            statement = {"conversation": "a", "sql": ["SELECT id FROM orders"], "outcome": {}}
            for number in range(2):  # each worker answers while the other is stopped
                workers()[number].suspend()
                assert FISCAL in str(line.ask("observe", agent=str(number), **statement)["knowledge"]["notes"])
                workers()[number].resume()
            left = workers()
        finally:
            server.kill()
    eventually(lambda: all(map(has_ended, left)))
