import json
import re
import socket
import stat

import pytest
from mcp import Client, StdioServerParameters

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.identity.keys import key_holder
from knowledge_pipeline.operations.setup import reach, write_settings
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline_tests.homes import ANALYST, COLLEAGUE, call
from knowledge_pipeline_tests.programs import free_port


@pytest.mark.anyio
async def test_init_keeps_the_file_makes_a_key_and_prints_a_snippet_that_works(home, tmp_path):
    (home.path / "shop.db").rename(tmp_path / "My Shop.db")
    home.sections.pop("connections")
    home.configure(memory={"writes": False})
    file = home.path / "knowledge.toml"
    file.write_text("# Ours.\n" + file.read_text())

    printed = home.run("init", "sqlite:///My Shop.db", "--user", ANALYST, cwd=tmp_path).stdout

    assert file.read_text().startswith("# Ours.\n")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert key_holder(home.runtime(), re.search(r"Bearer (\S+)", printed)[1]) == (ANALYST, "analyst")
    server = json.loads(printed[printed.index("{") : printed.rindex("}") + 1])["mcpServers"]["knowledge"]
    server["args"].append("--no-housekeeping")
    async with Client(StdioServerParameters(**server)) as agent:
        saved = await call(agent, "memory_write", text="The amount is in cents.", subjects=["orders.amount"])
    assert saved["subjects"] == ["my_shop.orders.amount"]


def test_a_warehouse_that_cannot_be_read_leaves_nothing_written_and_no_password_shown(home):
    before = (home.path / "knowledge.toml").read_text()
    done = home.run("init", f"postgresql://reader:hunter2@127.0.0.1:{free_port()}/sales", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Cannot read connection `sales`" in done.stderr
    assert "hunter2" not in done.stderr
    assert (home.path / "knowledge.toml").read_text() == before


def test_a_url_is_added_once_and_never_over_another(home, tmp_path):
    url = f"sqlite:///{home.path / 'shop.db'}"
    for _ in range(2):
        write_settings(tmp_path, reach(load_settings(tmp_path), url, None))
    assert list(load_settings(tmp_path).connections) == ["shop"]
    with pytest.raises(KnowledgeError, match="Pass --name"):
        reach(load_settings(tmp_path), "sqlite:////elsewhere/shop.db", None)


def test_a_files_path_is_told_from_a_url(home):
    file = home.path / "shop.db"
    with pytest.raises(KnowledgeError, match="Put sqlite:/// or duckdb:/// before it"):
        reach(load_settings(home.path), str(file), None)


def test_an_email_that_is_not_text_is_refused(runtime):
    with pytest.raises(KnowledgeError, match="is not an email address"):
        runtime.caller("a\udcff@example.com", "analyst")


def test_keys_are_made_listed_and_revoked(home, runtime):
    key = home.run("keys", "create", COLLEAGUE.upper(), "--persona", "viewer").stdout.strip()
    assert key_holder(runtime, key) == (COLLEAGUE, "viewer")
    home.run("keys", "revoke", key[:11])
    listed = home.run("keys", "list", "--json").stdout
    assert json.loads(listed)[0]["revoked_at"]
    assert key not in listed
    assert key_holder(runtime, key) is None


def test_http_on_a_taken_port_says_so(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = home.run("mcp", "--http", "--port", taken.getsockname()[1], check=False)
    assert done.returncode == 1
    assert "address already in use" in done.stderr
