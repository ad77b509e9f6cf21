"""Both major versions of the official TypeScript client, on real servers."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from knowledge_pipeline_tests.homes import ANALYST, COLLEAGUE, COMMAND, STEWARD, texts
from knowledge_pipeline_tests.serving import key_of, served

pytestmark = pytest.mark.slow
PEOPLE = {"analyst": (ANALYST, "analyst"), "colleague": (COLLEAGUE, "analyst"), "steward": (STEWARD, "admin")}
CENTS = "Amounts are in cents."


def on_stdio(home, user, persona):
    arguments = [*COMMAND[1:], "mcp", "--user", user, "--persona", persona, "--no-housekeeping"]
    return {"command": COMMAND[0], "args": arguments, "env": {"KNOWLEDGE_HOME": str(home.path)}}


@pytest.mark.parametrize(
    ("sdk", "transport"), [(1, "stdio"), (1, "http"), (2, "stdio"), (2, "http"), (1, "mcp-remote")]
)
def test_a_correction_reaches_a_colleague_once_a_steward_approves(home, modules, node, sdk, transport):
    with ExitStack() as stack:
        url = transport != "stdio" and f"{stack.enter_context(served(home))}/mcp"

        def server(user, persona):
            if transport == "stdio":
                return on_stdio(home, user, persona)
            bearer = f"Bearer {key_of(home, user, persona)}"
            if transport == "http":
                return {"url": url, "headers": {"Authorization": bearer}}
            bridge = [str(modules / ".bin" / "mcp-remote"), url, "--header", "Authorization:${AUTH_HEADER}"]
            env = {"AUTH_HEADER": bearer, "MCP_REMOTE_CONFIG_DIR": str(home.path)}
            return {"command": str(modules / ".bin" / "node"), "args": bridge, "env": env}

        plan = {"modules": str(modules), "sdk": sdk, **{name: server(*who) for name, who in PEOPLE.items()}}
        seen = json.loads(node(Path(__file__).with_name("loop.mjs"), json.dumps(plan)))

    assert len(seen["tools"]) == 11 and "apply_knowledge" not in seen["tools"]
    assert (seen["before"]["rows"], seen["before"]["notes"]) == ([[2150]], [])
    assert seen["failed"]["isError"] and seen["failed"]["suggestions"][0] == "amount"
    assert seen["captured"]["status"] == "pending" and not seen["approved"]["isError"]
    assert texts(seen["after"]["notes"]) == [CENTS] and CENTS in seen["after"]["text"]
    assert "briefing" in seen["after"] and "briefing" not in seen["again"] and seen["again"]["notes"] == []
    assert texts(seen["nextChat"]["notes"]) == [CENTS]
    assert [(note["text"], note["trust"]) for note in seen["searched"]["memories"]] == [(CENTS, "reviewed")]
