"""Lineage of a SQLite script's tables and views, with no store."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from knowledge_pipeline.catalog.lineage.derivations import Recipe, TableName
from knowledge_pipeline.catalog.lineage.deriving import derive_all
from knowledge_pipeline.catalog.lineage.graph import DERIVATION, Lineage
from knowledge_pipeline.catalog.subjects import column_subject, table_subject
from knowledge_pipeline.warehouse.engines import open_warehouse


def inventory_of(script):
    with TemporaryDirectory() as folder:
        with closing(sqlite3.connect(Path(folder) / "shop.db")) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {script}")
        with closing(open_warehouse("shop", "sqlite:///shop.db", Path(folder))) as warehouse:
            return warehouse.discover()


def recipes_of(inventory):
    return {TableName.of(table): Recipe(table.definition) for table in inventory.tables if table.definition}


def lineage_of(inventory, dialect="sqlite", recipes=None):
    derived = derive_all(inventory, dialect, recipes or recipes_of(inventory), {})
    stored = {name: DERIVATION.dump_json(found).decode() for name, found in derived.derivations.items()}
    return Lineage("shop", inventory, stored)


def subject(lineage, name):
    table, _, column = name.partition(".")
    found = lineage.inventory.find(table)
    return column_subject("shop", found, column) if column else table_subject("shop", found)


def sources(lineage, name):
    """What is upstream, as text: `~` marks a changed value."""
    found = lineage.upstream(subject(lineage, name))
    return " ".join(sorted(f"{'~' * each.derived}{each.subject.table}.{each.subject.name}" for each in found))
