"""Turns a dbt project into annotations of the warehouse's tables: descriptions, tests, lineage and deprecation."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from knowledge_pipeline.catalog.annotations import Annotation, Source, Topic
from knowledge_pipeline.catalog.sources.dbt_artifacts import Described, Documented, Node, Project, Relation
from knowledge_pipeline.catalog.sources.dbt_metrics import definitions
from knowledge_pipeline.catalog.sources.dbt_tests import QUOTES, claim_of, constraint_text
from knowledge_pipeline.catalog.sources.dbt_versions import pointers
from knowledge_pipeline.catalog.subjects import Subject, column_subject, connection_subject, table_subject
from knowledge_pipeline.sqltext.inventory import Column, Inventory, Table

_RELATIONS = ("model", "seed", "snapshot", "source")
_LAYOUT = re.compile("partition|cluster|sortkey1|diststyle")  # sizes and dates would change the note every day


def annotate(project: Project, connection: str, inventory: Inventory, now: datetime) -> list[Annotation]:
    """One annotation for each table or column of the warehouse that the project says something about."""
    merged: dict[int, Annotation] = {}
    for found in _Reader(project, connection, inventory, now).annotations():
        known = merged.get(found.subject.id, found)  # a seed may also be declared as a source
        merged[found.subject.id] = replace(
            known,
            description=known.description or found.description,
            facts=tuple(sorted({*known.facts, *found.facts})),
            tags=tuple(sorted({*known.tags, *found.tags})),
            deprecation=known.deprecation or found.deprecation,
            topics=_merged((*known.topics, *found.topics)),
            entries=known.entries if known is found else (*known.entries, *found.entries),
        )
    return [one for one in merged.values() if one != Annotation(one.subject, Source.DBT)]


def relations(project: Project) -> dict[str, Node]:
    """The nodes that are tables or views."""
    return {
        key: node
        for key, node in sorted(project.nodes.items())
        if node.resource_type in _RELATIONS and node.config.materialized != "ephemeral"
    }


class _Reader:
    def __init__(self, project: Project, connection: str, inventory: Inventory, now: datetime) -> None:
        self._project, self._connection, self._now = project, connection, now
        self._relations = relations(project)
        found = {key: locate(node, inventory) for key, node in self._relations.items()}
        self._tables = {key: table for key, table in found.items() if table}
        self._pointers = pointers(self._relations, self._tables, inventory)

    def annotations(self) -> Iterator[Annotation]:
        tests = [node for _, node in sorted(self._project.nodes.items()) if node.resource_type == "test"]
        for tables in (self._tables, self._pointers):
            for key, table in tables.items():
                yield from self._of_relation(key, table)
            for test in tests if tables else ():
                yield from self._of_test(test, tables)
        for key, view in self._pointers.items():
            shown = f"It shows {self._name(key)}, version {self._relations[key].version} of that model."
            yield _fact(table_subject(self._connection, view), shown)
        for table, topic in definitions(self._project, self._tables):
            yield Annotation(table_subject(self._connection, table), Source.DBT, topics=(topic,))
        for subject, file, documented in self._holders():
            entries = ((file or "dbt", _storable(entry)) for entry in documented.knowledge)
            yield Annotation(subject, Source.DBT, entries=tuple(entries))

    def _holders(self) -> Iterator[tuple[Subject, str, Documented]]:
        """What has whole notes under `meta`, with its file. Those of an exposure are kept with the connection."""
        for key, table in self._tables.items():
            node = self._relations[key]
            yield table_subject(self._connection, table), node.described_in or node.original_file_path, node
            for column in node.columns.values():
                if column.knowledge not in ([], node.knowledge) and (subject := self._subject(table, column.name)):
                    yield subject, node.described_in, column
        for exposure in self._project.exposures if self._tables else ():
            yield connection_subject(self._connection), exposure.original_file_path, exposure

    def _of_relation(self, key: str, table: Table) -> Iterator[Annotation]:
        node, relation = self._relations[key], self._project.relations.get(key, Relation())
        subject = table_subject(self._connection, table)
        yield _documentation(subject, node)
        yield _observation(subject, relation.metadata, table.comment)
        yield _fact(subject, *self._lineage(node), *_layout(relation))
        if node.version and node.latest_version and not node.is_latest:
            yield _fact(subject, f"It is not the latest version of the model {node.name}.")
            for other, version in self._relations.items():
                if version.is_latest and (version.name, version.package_name) == (node.name, node.package_name):
                    yield _fact(subject, f"The latest version is {self._name(other)}.")
        if ends := node.deprecation_date:
            if ends.replace(tzinfo=ends.tzinfo or UTC) <= self._now:
                yield Annotation(subject, Source.DBT, deprecation=f"deprecated in dbt since {ends:%Y-%m-%d}")
            else:
                yield _fact(subject, f"It will be deprecated on {ends:%Y-%m-%d}.")
        for documented in node.columns.values():
            if subject_of := self._subject(table, documented.name):
                yield _placed(_documentation(subject_of, documented), documented.name)
        for described in relation.columns.values():
            if column := find_column(table, described.name):
                subject = column_subject(self._connection, table, column.name)
                yield _observation(subject, described, column.comment)
                if described.type and not column.type:
                    yield _fact(subject, f"Its type is {described.type}.")
            elif (struct := self._subject(table, described.name)) and described.name not in node.columns:
                yield _placed(_observation(struct, described, None), described.name)

    def _subject(self, table: Table, name: str) -> Subject | None:
        """The column of that name, or the struct that holds the field `column.field`."""
        column = find_column(table, name) or find_column(table, name.partition(".")[0])
        return column_subject(self._connection, table, column.name) if column else None

    def _lineage(self, node: Node) -> list[str]:
        parents = {self._name(key) for key in built_from(node, self._project, self._relations)}
        return [f"It is built from {', '.join(sorted(parents))}."] if parents else []

    def _of_test(self, test: Node, tables: Mapping[str, Table]) -> Iterator[Annotation]:
        arguments = _arguments(test)
        tested = test.attached_node or referenced(test, arguments.get("model"), self._relations)
        if not (table := tables.get(tested)):
            return
        named = test.column_name or str(arguments.get("column_name") or "")
        is_name = all(part.strip(QUOTES).isidentifier() for part in named.split("."))  # else it is an expression
        column = self._subject(table, named) if is_name or find_column(table, named) else None
        if is_name and not column:
            return
        parent = referenced(test, arguments["to"], self._relations) if "to" in arguments else ""
        claim = claim_of(test, arguments, "it" if column or not named else named, parent and self._name(parent))
        where = f" where {test.config.where}" if test.config.where else ""
        strength = "Expected, as a warning only" if test.config.severity.lower() == "warn" else "Tested"
        said = _fact(column or table_subject(self._connection, table), f"{strength}: {claim}{where}.")
        yield _placed(said, named) if column else said

    def _name(self, key: str) -> str:
        return self._tables[key].qualified_name if key in self._tables else table_name(self._relations[key])


def built_from(node: Node, project: Project, tables: Mapping[str, Node]) -> set[str]:
    """The keys of the `tables` that a node reads, directly or through ephemeral models."""
    parents, seen, waiting = set(), set(), list(node.depends_on.nodes)
    while waiting:
        if (key := waiting.pop()) in tables:
            parents.add(key)
        elif key in project.nodes and key not in seen:  # ephemeral, so look through it
            seen.add(key)
            waiting += project.nodes[key].depends_on.nodes
    return parents


def referenced(test: Node, jinja: object, tables: Mapping[str, Node]) -> str:
    """The node that a `ref(...)` or `source(...)` means, among the `tables` that the test depends on."""
    candidates = [key for key in test.depends_on.nodes if key in tables]
    names = re.findall(r"""['"]([^'"]+)['"]""", str(jinja or ""))
    named = [key for key in candidates if tables[key].name in names]
    same_source = [key for key in named if tables[key].source_name in (names[:-1] or [""])]
    return next(iter(same_source or named or (candidates if len(candidates) == 1 and not names else [])), "")


def _arguments(test: Node) -> dict[str, object]:
    return dict(test.test_metadata.arguments) if test.test_metadata else {}


def table_name(node: Node) -> str:
    return (node.identifier or node.alias or node.name).strip(QUOTES)


def locate(node: Node, inventory: Inventory) -> Table | None:
    """The warehouse's table for a node.

    It looks only in the node's schema, since a namesake elsewhere is another table.
    """
    name = table_name(node)
    table = inventory.find(name, ".".join(part.strip(QUOTES) for part in (node.database, node.schema_name) if part))
    return table if table and table.name.casefold() == name.casefold() else None


def find_column(table: Table, name: str) -> Column | None:
    return table.column(name.strip(QUOTES))


def _documentation(subject: Subject, documented: Documented) -> Annotation:
    flag = (documented.config.meta | documented.meta).get("deprecated")
    said = flag.strip() if isinstance(flag, str) else str(bool(flag))
    deprecated = said.lower() not in ("", "false", "no")
    why = "" if said.lower() in ("true", "yes") else f": {_clean(said)}"
    return Annotation(
        subject,
        Source.DBT,
        _clean(documented.description) or None,
        facts=tuple(_clean(fact) for constraint in documented.constraints if (fact := constraint_text(constraint))),
        tags=tuple(dict.fromkeys(map(_clean, (*documented.tags, *documented.config.tags)))),
        deprecation=f"deprecated in dbt{why}" if deprecated else None,
    )


def _placed(said: Annotation, name: str) -> Annotation:
    """Makes an annotation of a struct's field a topic, so that it neither describes nor deprecates the whole column."""
    subject = said.subject
    if name.strip(QUOTES).casefold() == subject.name.casefold():
        return said
    field = ".".join(part.strip(QUOTES) for part in name.split(".")[1:])
    path = ".".join(filter(None, (subject.schema, subject.table, subject.name, field)))
    text = " ".join(said.sentences())
    return Annotation(subject, Source.DBT, topics=(Topic(path.casefold(), f"{path}, from dbt", text),) if text else ())


def _merged(topics: Sequence[Topic]) -> tuple[Topic, ...]:
    """Joins the topics that share a key, such as a field's description and its tests."""
    merged: dict[str, Topic] = {}
    for topic in topics:
        known = merged.setdefault(topic.key, topic)
        if topic.text not in known.text:
            merged[topic.key] = known._replace(text=f"{known.text} {topic.text}")
    return tuple(merged.values())


def _observation(subject: Subject, described: Described, own_comment: str | None) -> Annotation:
    """A comment from dbt's catalog, unless our own read of the warehouse has one."""
    return Annotation(subject, Source.DBT, None if own_comment else _clean(described.comment) or None)


def _layout(relation: Relation) -> list[str]:
    return [
        f"{stat.label}: {stat.value}." for name, stat in relation.stats.items() if stat.include and _LAYOUT.search(name)
    ]


def _fact(subject: Subject, *facts: str) -> Annotation:
    return Annotation(subject, Source.DBT, facts=tuple(map(_clean, facts)))


def _storable(entry: object) -> object:
    return json.loads(re.sub(r"(\\\\)|\\u0000", r"\1", json.dumps(entry)))  # Postgres's JSON cannot hold a NUL


def _clean(text: str) -> str:
    return text.replace("\0", "").strip()
