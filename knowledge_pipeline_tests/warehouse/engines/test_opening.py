import socket
import subprocess
import sys
import textwrap
import tomllib
import traceback
from dataclasses import replace

import pytest

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.warehouse import engines
from knowledge_pipeline_tests.programs import ROOT
from knowledge_pipeline_tests.warehouse.engines.sites import LIMITS

PASSWORD = "s3cret-hunter2"
SERVERS = ["postgresql", "postgres", "postgresql+psycopg2", "trino", "asterixdb", "mysql", "clickhouse"]


def refusal(connect, url, limits=LIMITS):
    with pytest.raises(KnowledgeError) as caught:
        connect(url).query("SELECT 1", limits)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    return caught.value


@pytest.mark.parametrize("scheme", SERVERS)
def test_a_server_that_is_down_is_unavailable_and_its_password_is_not_shown(connect, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = refusal(connect, f"{scheme}://analyst:{PASSWORD}@127.0.0.1:{closed.getsockname()[1]}/shop")

    assert (error.kind, "`shop`" in error.message) == (ErrorKind.UNAVAILABLE, True)


@pytest.mark.parametrize("scheme", ["postgresql", "trino", "asterixdb", "mysql", "clickhouse"])
def test_a_server_that_never_answers_is_given_up_on(connect, scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://analyst@127.0.0.1:{silent.getsockname()[1]}/shop"

        assert refusal(connect, url, replace(LIMITS, seconds=0.2)).kind in (ErrorKind.UNAVAILABLE, ErrorKind.TIMEOUT)


@pytest.mark.parametrize(
    "url",
    [
        f"analyst:{PASSWORD}",
        f"postgresql://analyst:{PASSWORD}@127.0.0.1:port/shop",
        f"postgresql://analyst:half@{PASSWORD}@127.0.0.1/shop",
        f"postgresql://analyst:half@a/{PASSWORD}@127.0.0.1/shop",
        f"nosuch://analyst:{PASSWORD}@127.0.0.1/shop",
        f"trino://analyst:{PASSWORD}@127.0.0.1/too/many/parts",
        f"asterixdb://analyst:{PASSWORD}@127.0.0.1:99999",
        "sqlite://",
        "sqlite:///:memory:",
        "duckdb:///shop.duckdb?memory_mb=lots",
        "",
    ],
)
def test_a_url_that_cannot_work_is_refused_without_its_password(connect, url):
    assert refusal(connect, url).kind == ErrorKind.INVALID


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created_and_a_file_of_another_kind_is_left_alone(connect, tmp_path, scheme):
    assert "absent.db" in refusal(connect, f"{scheme}:///absent.db").message
    assert not list(tmp_path.iterdir())

    letter = tmp_path / "letter.db"
    letter.write_text("This is no database. " * 100)
    with pytest.raises(KnowledgeError) as caught:
        connect(f"{scheme}:///letter.db").discover()
    assert (caught.value.kind, letter.read_text()) == (ErrorKind.UNAVAILABLE, "This is no database. " * 100)


@pytest.mark.parametrize("engine", [engine for engine in engines.all_engines() if engine.driver])
def test_a_missing_driver_names_the_extra_to_install(connect, monkeypatch, engine):
    monkeypatch.setitem(sys.modules, engine.driver, None)

    assert f"knowledge-pipeline[{engine.engine}]" in refusal(connect, f"{engine.engine}:///shop").message
    assert engine.engine in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def test_another_package_adds_an_engine_and_a_broken_one_harms_no_other(tmp_path):
    (tmp_path / "acme.py").write_text(
        textwrap.dedent("""
        from knowledge_pipeline.warehouse.engines.sqlite import SQLite
        class Acme(SQLite):
            engine, errors = "acme", "unknown_column nobody knows (.+)"
    """)
    )
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    points = f"[{engines.GROUP}]\nacme = acme:Acme\nbroken = absent:Broken\n"
    (tmp_path / "acme-1.dist-info/entry_points.txt").write_text(points)
    script = """
        from knowledge_pipeline.warehouse import engines, failures
        print(engines.open_warehouse("a", "acme:///a.db", None).engine, failures.classify("nobody knows amont").name)
    """

    assert subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path) == b"acme amont\n"


def test_a_missing_driver_of_another_database_is_named(connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)

    assert "`pymysql`" in refusal(connect, f"mysql+pymysql://analyst:{PASSWORD}@127.0.0.1/shop").message


def test_no_driver_is_imported_before_a_url_names_it():
    script = "import sys, knowledge_pipeline.warehouse.engines; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"duckdb", "trino", "psycopg", "httpx", "ijson"} & set(loaded)
