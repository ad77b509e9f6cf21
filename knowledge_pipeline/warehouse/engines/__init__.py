"""One module for each engine, imported when a URL first names it."""

from importlib import import_module
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.warehouse.engines.base import Warehouse

_CLASSES = {
    "asterixdb": "asterixdb.AsterixDB",
    "duckdb": "duckdb.DuckDB",
    "postgres": "postgres.Postgres",
    "postgresql": "postgres.Postgres",
    "sqlite": "sqlite.SQLite",
    "trino": "trino.Trino",
}
_EXTRAS = ("duckdb", "trino")


def open_warehouse(name: str, url: str, base: Path) -> Warehouse:
    """Connects to nothing yet. A relative file path in `url` starts at `base`."""
    address = _parse(name, url)
    backend = address.get_backend_name()
    module, _, class_name = _CLASSES.get(backend, "generic.Generic").partition(".")
    try:
        engine: type[Warehouse] = getattr(import_module(f"{__name__}.{module}"), class_name)
    except ImportError:
        if backend not in _EXTRAS:
            raise
        raise KnowledgeError(
            ErrorKind.UNAVAILABLE,
            f"Connection `{name}` needs a driver. Run: pip install 'knowledge-pipeline[{backend}]'",
        ) from None
    return engine(name, address, base)


def _parse(name: str, url: str) -> URL:
    try:
        address = make_url(url.strip())
    except (ArgumentError, ValueError):
        address = None
    if address is None or _is_garbled(address):
        raise KnowledgeError(
            ErrorKind.INVALID,
            f"The URL of connection `{name}` cannot be read. Write it like postgresql://user:password@host:5432/db "
            "or sqlite:///path/to/file.db, with %40 for an @ in the password.",
        )
    return address.set(drivername=address.drivername.lower())


def _is_garbled(address: URL) -> bool:
    # An unescaped @ leaves the rest of the password in the host or database, which errors do show.
    stray = address.password is not None and "@" in f"{address.host}{address.database}"
    return stray or not 0 <= (address.port or 0) < 2**16
