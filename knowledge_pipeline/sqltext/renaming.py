"""The tables and columns that a filter or a check names, and the same text with one of them renamed.

It goes by tokens, so that it works where parsing does not, and leaves the rest as its author wrote it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.sqltext.tokens import SQLPP, STRINGS, tokenize

# Takes "x", `x` and [x] for names, so it serves for a text whose engine is not known.
_ANY_QUOTES = "sqlite"
_PLAIN = re.compile(r"[^\W\d]\w*")
_RESERVED = {"GROUP", "ORDER", "USER", "CHECK", "TO"}  # that the tokenizer takes for plain words
_BEFORE_A_TABLE = (TokenType.FROM, TokenType.JOIN)
_AFTER_THE_TABLES = (TokenType.SELECT, TokenType.WHERE, TokenType.ON, TokenType.GROUP_BY, TokenType.ORDER_BY)
_SYNTAX = {
    *(TokenType.SELECT, TokenType.FROM, TokenType.WHERE, TokenType.JOIN, TokenType.ON, TokenType.ALIAS, TokenType.AND),
    *(TokenType.OR, TokenType.NOT, TokenType.IN, TokenType.IS, TokenType.NULL, TokenType.TRUE, TokenType.FALSE),
    *(TokenType.CASE, TokenType.WHEN, TokenType.THEN, TokenType.ELSE, TokenType.END, TokenType.LIKE, TokenType.WITH),
    *(TokenType.BETWEEN, TokenType.LEFT, TokenType.RIGHT, TokenType.INNER, TokenType.CROSS, TokenType.LIMIT),
    *(TokenType.NUMBER, TokenType.HAVING, TokenType.UNION, TokenType.USING, TokenType.DISTINCT, *STRINGS),
}


@dataclass(frozen=True)
class _Path:
    """A name with its qualifiers, such as `shop.orders`."""

    tokens: tuple[Token, ...]
    is_table: bool
    alias: str | None

    @property
    def name(self) -> str:
        return self.tokens[-1].text.casefold()

    @property
    def qualifier(self) -> str | None:
        return self.tokens[-2].text.casefold() if len(self.tokens) > 1 else None


@dataclass(frozen=True)
class Names:
    """Case-folded."""

    tables: frozenset[str]
    columns: frozenset[tuple[str | None, str]]  # each with its table, if the text says which


@lru_cache(maxsize=4096)
def names_in(sql: str) -> Names:
    paths = list(_paths(sql))
    tables = _tables(paths)
    aliases = {path.alias for path in paths}
    columns = {(tables.get(path.qualifier or ""), path.name) for path in paths if not path.is_table}
    return Names(frozenset(tables.values()), frozenset(c for c in columns if c[0] or c[1] not in aliases))


def rename_column(sql: str, table: str, old: str, new: str, dialect: str, *, own: bool) -> str:
    """A bare name counts as the table's in a statement that reads it, and in a filter of its `own`."""
    paths = list(_paths(sql))
    tables, table = _tables(paths), table.casefold()
    if not own and table not in tables.values():
        return sql
    ours = [p for p in paths if not p.is_table and p.name == old.casefold()]
    return _rewritten(
        sql, [(p.tokens[-1], [new]) for p in ours if tables.get(p.qualifier or "", table) == table], dialect
    )


def rename_table(sql: str, old: Table, new: Table, dialect: str) -> str:
    """Where it is read, and where it qualifies a column. One that went to another schema is read with that."""
    was, now = ([*filter(None, table.schema.split(".")), table.name] for table in (old, new))
    changes: list[tuple[Token, Sequence[str]]] = []
    for path in _paths(sql):
        written = path.tokens if path.is_table else path.tokens[:-1]
        if written and all(a.text.casefold() == b.casefold() for a, b in zip(written[::-1], was[::-1], strict=False)):
            if path.is_table and len(written) == 1 and old.schema != new.schema:
                changes.append((written[0], now))
            else:
                changes += [(token, [name]) for token, name in zip(written[::-1], now[::-1], strict=False)]
    return _rewritten(sql, changes, dialect)


def _paths(sql: str) -> Iterator[_Path]:
    """Every name but those of functions and types."""
    tokens: Sequence[Token] = tokenize(sql, _ANY_QUOTES) or ()

    def kind(place: int) -> TokenType | None:
        return tokens[place].token_type if 0 <= place < len(tokens) else None

    def is_name(place: int) -> bool:
        word = kind(place) and kind(place) not in _SYNTAX and _PLAIN.fullmatch(tokens[place].text)
        return bool(word) or kind(place) is TokenType.IDENTIFIER

    listing_tables, end = False, -1
    for start in range(len(tokens)):
        if kind(start) in (*_BEFORE_A_TABLE, *_AFTER_THE_TABLES, TokenType.R_PAREN):
            listing_tables = kind(start) in _BEFORE_A_TABLE
        if start <= end or not is_name(start):
            continue
        end = start
        while kind(end + 1) is TokenType.DOT and is_name(end + 2):
            end += 2
        named = tuple(tokens[start : end + 1 : 2])
        if kind(start - 1) is TokenType.ALIAS:
            yield _Path(named, False, named[-1].text.casefold())
        elif listing_tables and kind(start - 1) in (*_BEFORE_A_TABLE, TokenType.COMMA):
            after = end + 1 + (kind(end + 1) is TokenType.ALIAS)
            alias, end = (tokens[after].text.casefold(), after) if is_name(after) else (None, end)
            yield _Path(named, True, alias)
        elif kind(start - 1) is not TokenType.DCOLON and kind(end + 1) not in (TokenType.L_PAREN, *STRINGS):
            yield _Path(named, False, None)


def _tables(paths: Sequence[_Path]) -> dict[str, str]:
    """By name and by alias."""
    return {key: path.name for path in paths if path.is_table for key in (path.name, path.alias) if key}


def _rewritten(sql: str, changes: Sequence[tuple[Token, Sequence[str]]], dialect: str) -> str:
    for token, names in sorted(changes, key=lambda change: -change[0].start):
        if [token.text] != names:
            spelled = ".".join(_spelled(name, token.token_type is TokenType.IDENTIFIER, dialect) for name in names)
            sql = sql[: token.start] + spelled + sql[token.end + 1 :]
    return sql


def _spelled(name: str, quoted: bool, dialect: str) -> str:
    """In quotes if the old name was, or if the engine would read it as a keyword or fold its case."""
    engine = Dialect.get_or_raise("mysql" if dialect == SQLPP else dialect)  # which quotes a name the same way
    plain = _PLAIN.fullmatch(name) and name.upper() not in engine.tokenizer_class.KEYWORDS.keys() | _RESERVED
    return exp.to_identifier(name, quoted or not plain or engine.case_sensitive(name)).sql(engine)
