"""Make a home ready for a warehouse, and say how a client reaches it."""

import json
import re
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from sqlalchemy import make_url

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.catalog.entities import store_inventory
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.identity.keys import create_key, list_keys
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.settings import FILE_NAME, Settings
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.engines import open_warehouse

_FILE_ENGINES = ("sqlite", "duckdb")
_FILE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb")
_NAME = re.compile(r"[\w-]{1,64}")


@dataclass(frozen=True)
class Reached:
    name: str
    url: str
    engine: str
    inventory: Inventory


def reach(settings: Settings, url: str, name: str | None) -> Reached:
    """Read the warehouse, and choose its connection's name. Nothing is written."""
    if name is not None and not _NAME.fullmatch(name):
        raise KnowledgeError(ErrorKind.INVALID, "A connection's name is up to 64 letters, digits, _ and -.")
    if "://" not in url and url.lower().endswith(_FILE_SUFFIXES):
        raise KnowledgeError(ErrorKind.INVALID, "That is a path, not a URL. Put sqlite:/// or duckdb:/// before it.")
    open_warehouse(name or "new", url, Path.cwd())  # refuses a URL that cannot be read
    address = make_url(url.strip())
    url, stem = url.strip(), address.database or ""
    if address.get_backend_name().lower() in _FILE_ENGINES and stem not in ("", ":memory:") and not address.host:
        file = Path(stem.removeprefix("file:")).expanduser().absolute()  # servers start in other folders
        url, stem = address.set(database=str(file)).render_as_string(), file.stem
    known = {key: connection.address for key, connection in settings.connections.items()}
    if name is None:
        derived = "_".join(re.findall(r"[\w-]+", stem.lower()))[:64] or address.get_backend_name().lower()
        name = next((key for key in known if known[key] == url), derived)
    if known.get(name, url) != url:
        message = f"The connection `{name}` has another URL. Pass --name, or edit {settings.home / FILE_NAME}."
        raise KnowledgeError(ErrorKind.CONFLICT, message)
    with closing(open_warehouse(name, url, Path.cwd())) as warehouse:
        return Reached(name, url, warehouse.engine, warehouse.discover())


def keep_catalog(runtime: Runtime, reached: Reached) -> None:
    """So that the first briefing need not wait for a slow warehouse."""
    with runtime.store.transaction() as db:
        store_inventory(db, reached.name, reached.inventory, runtime.now())


def first_key(runtime: Runtime, holder: Caller) -> str | None:
    """None if the holder has a key in force already."""
    if any(key.owner == holder.user and not key.revoked_at for key in list_keys(runtime)):
        return None
    return create_key(runtime, holder, "made by init").key


def write_settings(home: Path, reached: Reached | None) -> Path:
    """Turn writes on and add the connection. The rest of the file stays, comments included."""
    file = home / FILE_NAME
    document = tomlkit.parse(file.read_text(encoding="utf-8-sig") if file.exists() else "")
    document.setdefault("memory", tomlkit.table())["writes"] = True
    if reached:
        document.setdefault("connections", tomlkit.table(is_super_table=True)).setdefault(
            reached.name, {"url": reached.url}
        )
    home.mkdir(parents=True, exist_ok=True)
    # A temporary file is its owner's alone, as one that may hold passwords should be.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.resolve().parent, delete=False) as draft:
        draft.write(tomlkit.dumps(document))
    Path(draft.name).replace(file.resolve())
    return file


def launch_arguments(user: str, persona: str = "analyst") -> list[str]:
    """For this interpreter, which a desktop client's PATH would not find."""
    return ["-P", "-m", "knowledge_pipeline", "mcp", "--user", user, "--persona", persona]


def stdio_snippet(home: Path, user: str) -> str:
    script = Path(sys.executable).with_name("knowledge-pipeline")
    command, arguments = (
        (script, ["mcp", "--user", user]) if script.exists() else (sys.executable, launch_arguments(user))
    )
    server = {"command": str(command), "args": arguments, "env": {"KNOWLEDGE_HOME": str(home)}}
    return json.dumps({"mcpServers": {"knowledge": server}}, indent=2)
