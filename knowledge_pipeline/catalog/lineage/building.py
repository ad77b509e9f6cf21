"""Keep a connection's stored lineage in step with its views and its dbt project."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from knowledge_pipeline.catalog import entities
from knowledge_pipeline.catalog.directory import Directory
from knowledge_pipeline.catalog.lineage.derivations import Derivation, Recipe, TableName
from knowledge_pipeline.catalog.lineage.deriving import METHOD, derive_all
from knowledge_pipeline.catalog.lineage.graph import DERIVATION, QUERIES, stored_derivations
from knowledge_pipeline.catalog.sources.annotating import stored_inventories
from knowledge_pipeline.catalog.sources.dbt_artifacts import read_project
from knowledge_pipeline.catalog.sources.dbt_builds import Build, builds
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.locks import take_turn


def refresh_lineage(settings: Settings, store: Store, directory: Directory, *, rebuild: bool = False) -> int:
    """Of every connection that was ever read. No warehouse is asked. Returns how many tables' SQL was parsed."""
    parsed = 0
    for name, inventory in stored_inventories(settings, store, directory).items():
        project = settings.connections[name].dbt
        try:
            dialect = directory.warehouse(name).dialect
        except KnowledgeError:  # the checks of `catalog_entities` report it
            continue
        try:
            built = builds(read_project(settings.home / project.expanduser()), inventory) if project else []
        except KnowledgeError:
            built = None
        with store.transaction() as db:
            parsed += _update(db, name, dialect, inventory, built, rebuild)
    return parsed


def _update(
    db: Connection, connection: str, dialect: str, inventory: Inventory, built: Sequence[Build] | None, rebuild: bool
) -> int:
    """`built` is None if dbt could not be read, so what it said stands."""
    take_turn(db, f"lineage of {connection}")
    said = None if built is None else {TableName.of(build.table): _recipe(build) for build in built}
    given = repr((METHOD, dialect, entities.fingerprint(inventory), said))
    version = hashlib.sha256(given.encode()).hexdigest()[:24]
    if not rebuild and version == entities.stored_versions(db, connection).lineage:
        return 0
    before = {name: DERIVATION.validate_json(text) for name, text in stored_derivations(db, connection).items()}
    derived = derive_all(inventory, dialect, _recipes(inventory, said, before), {} if rebuild else before)
    rows = [_row(name, found, name in derived.cyclic) for name, found in derived.derivations.items()]
    gone = before.keys() - derived.derivations.keys()
    scope = {"connection": connection}
    db.execute(QUERIES["upsert"], {**scope, "rows": json.dumps(rows)})
    db.execute(QUERIES["remove"], {**scope, "schemas": [n.schema for n in gone], "names": [n.name for n in gone]})
    db.execute(QUERIES["record_version"], {**scope, "version": version})
    return derived.parsed


def _recipe(build: Build) -> Recipe:
    parents = tuple(map(TableName.of, build.parents))
    return Recipe("", build.sql, parents, build.keys, build.links, build.keeps_history)


def _recipes(
    inventory: Inventory, said: Mapping[TableName, Recipe] | None, before: Mapping[TableName, Derivation]
) -> dict[TableName, Recipe]:
    """SQL that cannot be had just now is taken to be as it was.

    An engine may withhold a view's definition while a table is locked, and dbt compiles only the models that it runs.
    """
    recipes = {}
    for table in inventory.tables:
        name = TableName.of(table)
        old = before[name].recipe if name in before else Recipe()
        recipe = old if said is None else said.get(name, Recipe())
        if recipe.parents and recipe.parents == old.parents:
            recipe = replace(recipe, dbt_sql=recipe.dbt_sql or old.dbt_sql)
        recipe = replace(recipe, view_sql=table.definition or (old.view_sql if "view" in table.kind else ""))
        if recipe != Recipe() or "view" in table.kind:
            recipes[name] = recipe
    return recipes


def _row(name: TableName, derivation: Derivation, cyclic: bool) -> dict[str, object]:
    changed = [any(each.expression for each in inputs) for inputs in derivation.columns.values() if inputs]
    lacks_sql = not derivation.sql and (derivation.parents or derivation.recipe == Recipe())
    return {
        "schema_name": name.schema,
        "table_name": name.name,
        "problem": "unparsable" if derivation.unparsable else "cycle" if cyclic else "no SQL" if lacks_sql else None,
        "copied": changed.count(False),
        "derived": changed.count(True),
        "derivation": DERIVATION.dump_json(derivation).decode(),
    }
