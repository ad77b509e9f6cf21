"""MCP's conformance suite, for what we serve: tools, and no resources, prompts, logging, sampling or elicitation."""

import json

import pytest

from knowledge_pipeline_tests.serving import key_of, served

pytestmark = pytest.mark.slow
# The other tool scenarios call fixtures that return images, audio or progress, which no tool of ours does.
SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)


def with_bearer(key):
    """The suite has no option for a key, so one is added to each request on its way in."""

    def wrap(app):
        async def keyed(scope, receive, send):
            if scope["type"] == "http":
                scope["headers"] = [*scope["headers"], (b"authorization", f"Bearer {key}".encode())]
            await app(scope, receive, send)

        return keyed

    return wrap


def test_every_scenario_for_what_we_serve_passes(home, modules, node, tmp_path):
    with served(home, wrap=with_bearer(key_of(home))) as url:
        for scenario in SCENARIOS:
            node(modules / ".bin/conformance", "server", "--url", f"{url}/mcp", "--scenario", scenario, "-o", tmp_path)

    reports = [json.loads(file.read_text()) for file in tmp_path.rglob("checks.json")]
    assert len(reports) == len(SCENARIOS)
    assert all("SUCCESS" in [check["status"] for check in checks] for checks in reports)
    assert [check for checks in reports for check in checks if check["status"] not in ("SUCCESS", "INFO")] == []
