from contextlib import ExitStack, closing

import pytest

from knowledge_pipeline.warehouse.engines import open_warehouse
from knowledge_pipeline_tests.programs import program
from knowledge_pipeline_tests.warehouse.engines import servers, sites


@pytest.fixture
def sqlite_shop(tmp_path):
    return sites.sqlite_site(tmp_path)


@pytest.fixture
def duckdb_shop(tmp_path):
    return sites.duckdb_site(tmp_path)


@pytest.fixture
def postgres_shop(postgres_url):
    return sites.postgres_site(postgres_url)


@pytest.fixture(scope="session")
def trino_shop(tmp_path_factory):
    with servers.trino_server(program("trino-server"), tmp_path_factory.mktemp("trino")) as port:
        yield sites.trino_site(port)


@pytest.fixture(scope="session")
def asterixdb_shop(tmp_path_factory):
    with servers.asterixdb_server(program("asterixcc"), program("java"), tmp_path_factory.mktemp("asterixdb")) as port:
        yield sites.asterixdb_site(port)


@pytest.fixture(
    params=[
        "sqlite",
        "duckdb",
        "postgres",
        pytest.param("trino", marks=sites.ON_A_JVM),
        pytest.param("asterixdb", marks=sites.ON_A_JVM),
    ]
)
def site(request):
    return request.getfixturevalue(f"{request.param}_shop")


@pytest.fixture
def connect(tmp_path):
    with ExitStack() as opened:
        yield lambda url: opened.enter_context(closing(open_warehouse("shop", url, tmp_path)))


@pytest.fixture
def warehouse(site, connect):
    return connect(site.url)


@pytest.fixture
def unguarded(monkeypatch):
    """Turns the guard off, which leaves the engine's own read-only mode."""
    monkeypatch.setattr("knowledge_pipeline.warehouse.engines.base.require_read", lambda sql, dialect: sql)
