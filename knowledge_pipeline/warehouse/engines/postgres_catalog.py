"""Reads a Postgres catalog of any size in seven queries."""

from collections import defaultdict
from typing import Any

import psycopg

from knowledge_pipeline.warehouse.model import Column, Datatype, ForeignKey, Index, Inventory, Table

_KINDS = {"r": "table", "p": "table", "v": "view", "m": "materialized view", "f": "foreign table"}

_TABLES = """
    SELECT c.oid, n.nspname, c.relname, c.relkind, d.description,
           CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
      AND NOT (c.relispartition AND has_any_column_privilege(pg_partition_root(c.oid), 'SELECT'))
    ORDER BY n.nspname, c.relname
"""
_COLUMNS = """
    SELECT a.attrelid, a.attnum, a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, d.description,
           a.atttypid
    FROM pg_attribute a
    LEFT JOIN pg_description d ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
    WHERE a.attrelid IN (SELECT unnest(%s::oid[])) AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attrelid, a.attnum
"""
_FOREIGN_KEYS = """
    SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint WHERE contype = 'f' ORDER BY conname
"""
_INDEXES = """
    SELECT i.indrelid, c.relname, i.indisprimary, i.indisunique AND i.indpred IS NULL,
           ARRAY(SELECT coalesce(a.attname::text, pg_get_indexdef(i.indexrelid, place, true))
                 FROM generate_series(1, i.indnkeyatts) AS place
                 LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[place - 1]
                 ORDER BY place)
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid IN (SELECT unnest(%s::oid[]))
    ORDER BY c.relname
"""
_PARTITIONS = """
    SELECT pg_partition_root(oid)::oid, relname FROM pg_class
    WHERE relispartition AND relkind IN ('r', 'p', 'f') ORDER BY relname
"""
_ENUMS = """
    SELECT t.oid, t.typarray, n.nspname, t.typname,
           string_agg(quote_literal(e.enumlabel), ', ' ORDER BY e.enumsortorder)
    FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace JOIN pg_enum e ON e.enumtypid = t.oid
    GROUP BY 1, 2, 3, 4
"""


def read_catalog(connection: psycopg.Connection) -> Inventory:
    [(search_path, _)] = connection.execute("SELECT current_schemas(false), set_config('jit', 'off', true)")
    listed = {oid: rest for oid, *rest in connection.execute(_TABLES)}
    columns = _by_table(connection.execute(_COLUMNS, [list(listed)]))
    indexes = _by_table(connection.execute(_INDEXES, [list(listed)]))
    foreign_keys = _by_table(connection.execute(_FOREIGN_KEYS))
    partitions = _by_table(connection.execute(_PARTITIONS))
    enums = {
        oid: Datatype(schema, name, f"enum ({labels})")
        for plain, array, schema, name, labels in connection.execute(_ENUMS)
        for oid in (plain, array)
    }

    def names(oid: int, numbers: list[int]) -> tuple[str, ...]:
        numbered = {column[0]: column[1] for column in columns[oid]}
        return tuple(numbered[number] for number in numbers)

    tables = tuple(
        Table(
            schema,
            name,
            tuple(Column(*column[1:5]) for column in columns[oid]),
            _KINDS[kind],
            primary_key=next((tuple(parts) for _, primary, _, parts in indexes[oid] if primary), ()),
            foreign_keys=tuple(
                ForeignKey(names(oid, own), listed[target][0], listed[target][1], names(target, theirs))
                for own, target, theirs in foreign_keys[oid]
                if target in listed
            ),
            indexes=tuple(Index(index, tuple(parts), unique) for index, _, unique, parts in indexes[oid]),
            datatypes=tuple(dict.fromkeys(enums[column[5]] for column in columns[oid] if column[5] in enums)),
            comment=comment,
            partitioning=partitioning,
            partitions=tuple(partition for (partition,) in partitions[oid]),
        )
        for oid, (schema, name, kind, comment, partitioning) in listed.items()
    )
    return Inventory(tables, tuple(search_path))


def _by_table(rows: psycopg.Cursor) -> defaultdict[int, list[Any]]:
    grouped = defaultdict(list)
    for oid, *rest in rows.fetchall():
        grouped[oid].append(rest)
    return grouped
