"""Which rows refer to which: by a foreign key, a dbt `relationships` test, or a join that someone taught."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from knowledge_pipeline.catalog.lineage.derivations import ColumnName, Columns, Flow, Link, TableName
from knowledge_pipeline.catalog.lineage.graph import Lineage, kept_with_lineage
from knowledge_pipeline.catalog.lineage.models import copied_from, fed_by, feeding
from knowledge_pipeline.sqltext.inventory import Table

MAX_PATHS = 32  # from one table, since paths can multiply

Path = tuple[Link, ...]  # each link's parent is the child of the next
Spared = frozenset[ColumnName]  # what a cascade does not follow. A column with no name stands for its whole table


def keys_of(lineage: Lineage, table: Table) -> list[Columns]:
    """Many warehouses declare no keys. There a column named `id`, or after its table, is taken for one."""
    name = table.name.casefold()
    usual = ("id", f"{name}_id", f"{name.removesuffix('s')}_id")
    guessed: list[Columns] = [(column.name,) for column in table.columns if column.name.casefold() in usual]
    return [*lineage.grain(table).keys] or guessed[:1]


def likely_keys(lineage: Lineage, table: Table) -> list[Columns]:
    """`keys_of`, and those that dbt tests on the table's staging model, as it mostly does in place of the source."""
    name, keys = TableName.of(table), keys_of(lineage, table)
    copies = [child for child, flow in fed_by(lineage, name).items() if flow is Flow.KEPT]
    for child in () if lineage.grain(table).keys else copies:
        derivation = lineage.derivation(child)
        for key in derivation.recipe.keys if derivation and len(derivation.parents) == 1 else ():
            own = tuple(dict(copied_from(lineage, ColumnName(child, column))).get(name, "") for column in key)
            keys += [own] if all(own) and own not in keys else []
    return keys


@kept_with_lineage
def declared_links(lineage: Lineage) -> list[Link]:
    links: list[Link] = []
    for table in lineage.inventory.tables:
        derivation = lineage.derivation(TableName.of(table))
        links += derivation.recipe.references if derivation else ()
        for key in table.foreign_keys:
            if parent := lineage.inventory.find(key.table, key.schema, by_case=True):
                columns, keys = table.spelled(key.columns), parent.spelled(key.references or parent.primary_key)
                if columns and len(columns) == len(keys):
                    links.append(Link(TableName.of(table), columns, TableName.of(parent), keys))
    return list(dict.fromkeys(links))


@kept_with_lineage
def paths_to(
    lineage: Lineage, root: TableName, taught: tuple[Link, ...], spared: Spared
) -> dict[TableName, list[Path]]:
    """For each table, the ways by which its rows refer to rows of `root`, shortest first.

    A `taught` join overrules what is declared of its columns. No path takes a `spared` column. A table's references to
    itself are not followed.
    """
    overruled = {(link.child, link.columns, link.parent) for link in taught}
    declared = [link for link in declared_links(lineage) if (link.child, link.columns, link.parent) not in overruled]
    children: dict[TableName, list[Link]] = defaultdict(list)
    for link in (*taught, *declared):
        for each in () if is_spared(lineage, link.child, link.columns, spared) else _with_copies(lineage, link):
            children[each.parent].append(each)
    children[root] += [link for link in _onto(lineage, root, children) if link not in children[root]]
    found: Counter[TableName] = Counter()
    waiting: list[Path] = [()]
    for path in waiting:
        passed = {root, *(link.child for link in path)}
        for link in children[path[0].child if path else root]:
            if link.child not in passed and found[link.child] < MAX_PATHS:
                found[link.child] += 1
                waiting.append((link, *path))
    return _without_repeats(lineage, waiting[1:])


def is_spared(lineage: Lineage, table: TableName, columns: Columns, spared: Spared) -> bool:
    """Whether the table is, or one of these columns, or a copy of one in another layer."""
    origins = (_origin(lineage, ColumnName(table, name)) for name in ("", *columns))
    return bool(spared) and not {_origin(lineage, column) for column in spared}.isdisjoint(origins)


def _with_copies(lineage: Lineage, link: Link) -> Iterator[Link]:
    """What refers to a model's row also refers to the row upstream that it is a copy of."""
    sources = [dict(copied_from(lineage, ColumnName(link.parent, key))) for key in link.keys]
    for table in sources[0] if link.child != link.parent else ():
        if all(table in each for each in sources) and feeding(lineage, link.parent).get(table) is Flow.KEPT:
            yield link._replace(parent=table, keys=tuple(each[table] for each in sources))


def _onto(lineage: Lineage, model: TableName, children: Mapping[TableName, list[Link]]) -> Iterator[Link]:
    """And what refers to a row upstream also refers to the model's copy of it. People teach on marts."""
    table = lineage.table(model)
    for key in keys_of(lineage, table) if table else ():
        for copy in _with_copies(lineage, Link(TableName("", ""), (), model, key)):
            same = (link for link in children.get(copy.parent, ()) if link.keys == copy.keys)
            yield from (link._replace(parent=model, keys=key) for link in same)


def _without_repeats(lineage: Lineage, paths: Iterable[Path]) -> dict[TableName, list[Path]]:
    """dbt projects test one relationship in several layers. The path furthest upstream stands for the others."""

    def copies(path: Path) -> list[list[ColumnName]]:
        return [copied_from(lineage, ColumnName(link.child, name)) for link in path for name in link.columns]

    kept: dict[object, list[Path]] = defaultdict(list)
    for path in sorted(paths, key=lambda path: (len(path), sum(map(len, copies(path))))):
        same = kept[tuple(each[-1] for each in copies(path))]
        if not any(other[0].child in feeding(lineage, path[0].child) for other in same):
            same.append(path)
    by_table: dict[TableName, list[Path]] = defaultdict(list)
    for path in (path for same in kept.values() for path in same):
        by_table[path[0].child].append(path)
    return dict(by_table)


def _origin(lineage: Lineage, column: ColumnName) -> ColumnName:
    return copied_from(lineage, column)[-1] if column.name else column
