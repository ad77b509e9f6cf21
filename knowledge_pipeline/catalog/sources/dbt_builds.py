"""Finds the SQL with which dbt builds each table, and the keys that its tests and contracts declare."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.catalog.lineage.derivations import ColumnName, Link, TableName
from knowledge_pipeline.catalog.sources import dbt
from knowledge_pipeline.catalog.sources.dbt_artifacts import Node, Project
from knowledge_pipeline.catalog.sources.dbt_successors import successors
from knowledge_pipeline.catalog.sources.dbt_tests import QUOTES
from knowledge_pipeline.catalog.sources.dbt_versions import pointers
from knowledge_pipeline.sqltext.inventory import Inventory, Table

Columns = tuple[str, ...]


@dataclass(frozen=True)
class Build:
    table: Table
    sql: str = ""  # empty if it was not compiled, or is no SQL model
    parents: tuple[Table, ...] = ()
    keys: tuple[Columns, ...] = ()  # no two rows agree on one of these
    links: tuple[Columns, ...] = ()  # each points at a row of another table
    keeps_history: bool = False  # a snapshot, which holds several versions of each row that its SQL gives
    references: tuple[Link, ...] = ()
    successors: tuple[tuple[str, ColumnName], ...] = ()


def builds(project: Project, inventory: Inventory) -> list[Build]:
    """How each of the project's tables is built, for those that the warehouse has."""
    nodes = dbt.relations(project)
    tables = {key: table for key, node in nodes.items() if (table := dbt.locate(node, inventory))}
    tests = defaultdict(list)
    for test in project.nodes.values():
        # A test of only some rows proves nothing about a join to all of them.
        if test.test_metadata and not test.config.where:
            model = test.test_metadata.arguments.get("model")
            tests[test.attached_node or dbt.referenced(test, model, nodes)].append(test)
    found: dict[int, Build] = {}
    for key, table in tables.items():
        node, known = nodes[key], found.get(id(table), Build(table))  # a model may also be declared as a source
        claims = [(kind, _spelled(table, names)) for kind, names in _claims(node, tests[key])]
        parents = (tables[parent] for parent in sorted(dbt.built_from(node, project, nodes)) if parent in tables)
        found[id(table)] = Build(
            table,
            known.sql or (node.compiled_code if node.language == "sql" else ""),
            (*known.parents, *parents),
            _among(claims, ("unique", "unique_combination_of_columns", "primary_key"), known.keys),
            _among(claims, ("relationships", "foreign_key"), known.links),
            known.keeps_history or node.resource_type == "snapshot",
            (*known.references, *_references(table, tests[key], nodes, tables)),
            (*known.successors, *successors(key, nodes, tables)),
        )
    for key, view in pointers(nodes, tables, inventory).items():
        version = tables[key]
        sql = view.definition or f"SELECT * FROM {version.qualified_name}"
        found[id(view)] = replace(
            found[id(version)], table=view, sql=sql, parents=(version,), keeps_history=False, references=()
        )
    return list(found.values())


def _references(
    table: Table, tests: Sequence[Node], nodes: Mapping[str, Node], tables: Mapping[str, Table]
) -> Iterator[Link]:
    for test in sorted(tests, key=lambda test: test.name):
        if test.test_metadata and test.test_metadata.name == "relationships":
            arguments = test.test_metadata.arguments
            parent = tables.get(dbt.referenced(test, arguments.get("to"), nodes))
            columns = _spelled(table, [test.column_name or arguments.get("column_name")])
            if parent and columns and (keys := _spelled(parent, [arguments.get("field")])):
                yield Link(TableName.of(table), columns, TableName.of(parent), keys)


def _claims(node: Node, tests: Sequence[Node]) -> Iterator[tuple[str, Sequence[object]]]:
    """The name of each test and constraint, with its columns."""
    for constraint in node.constraints:
        yield constraint.type, constraint.columns
    for column in node.columns.values():
        yield from ((constraint.type, [column.name]) for constraint in column.constraints)
    for test in tests:
        if test.test_metadata:
            arguments = test.test_metadata.arguments
            several = arguments.get("combination_of_columns")
            one = test.column_name or arguments.get("column_name")
            yield test.test_metadata.name, several if isinstance(several, list) else [one]


def _spelled(table: Table, names: Sequence[object]) -> Columns:
    return table.spelled([str(name).strip(QUOTES) for name in names])


def _among(
    claims: Sequence[tuple[str, Columns]], kinds: Sequence[str], known: Sequence[Columns]
) -> tuple[Columns, ...]:
    return tuple(sorted({*known, *(columns for kind, columns in claims if kind in kinds and columns)}))
