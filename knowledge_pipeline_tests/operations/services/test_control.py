import ipaddress
import json
import socket

import httpx
import psutil
import pytest

from knowledge_pipeline.operations.services.control import stop_home
from knowledge_pipeline.operations.services.processes import background_processes
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.homes import SHOP, Home
from knowledge_pipeline_tests.programs import eventually, free_port

RUNS = """{ runsOrError { ... on Runs { results { status repositoryOrigin { repositoryLocationName } } } } }"""


@pytest.fixture
def embedded_home(tmp_path):
    home = Home(tmp_path / "a home")
    home.database("shop", SHOP)
    home.configure(server={"port": free_port(), "dagster_port": free_port()})
    yield home
    stop_home(home.path)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("key", ["port", "dagster_port"])
def test_a_taken_port_is_named_and_nothing_is_started(embedded_home, key):
    with socket.create_server(("127.0.0.1", embedded_home.sections["server"][key])) as taken:
        done = embedded_home.run("up", check=False)
        assert f"port {taken.getsockname()[1]}" in done.stderr

    assert done.returncode == 1
    assert f"set `{key}`" in done.stderr
    assert not stop_home(embedded_home.path)


def test_down_stops_the_store_even_when_the_settings_are_broken(embedded_home):
    postgres = EmbeddedPostgres(embedded_home.path)
    postgres.start()
    (embedded_home.path / "knowledge.toml").write_text("[memory")

    assert embedded_home.run("down").stdout == "Stopped.\n"
    assert postgres.process() is None
    assert not stop_home(embedded_home.path)


@pytest.mark.slow
def test_up_serves_on_loopback_alone_and_down_leaves_no_process(embedded_home):
    home = embedded_home
    printed = home.run("up").stdout
    served = json.loads(home.run("status", "--json").stdout)["services"]
    assert all(address in printed for address in served.values())
    assert home.run("up").stdout == printed

    def runs():
        return httpx.post(f"{served['dagster']}/graphql", json={"query": RUNS}).json()["data"]["runsOrError"]["results"]

    eventually(lambda: any(run["status"] == "SUCCESS" for run in runs()), 240)  # a sensor saw the new warehouse
    assert httpx.post(served["mcp"], json={}).status_code == 401
    findings = {found["part"]: found["health"] for found in json.loads(home.run("doctor", "--json").stdout)}
    assert findings["daemon"] == "ok"

    postgres = EmbeddedPostgres(home.path).process()
    started = [*background_processes(home.path), postgres, *postgres.children()]
    ids = {process.pid for process in started}
    listeners = [line.laddr for line in psutil.net_connections() if line.pid in ids and line.status == "LISTEN"]
    assert sorted(address.port for address in listeners) == sorted(home.sections["server"].values())
    assert all(ipaddress.ip_address(address.ip).is_loopback for address in listeners)

    home.run("down")
    assert all(map(has_ended, started))
    assert not background_processes(home.path)
    assert not (home.path / "dagster" / ".telemetry").exists()
