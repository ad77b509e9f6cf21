"""SQL as a tree, for the questions that tokens cannot answer."""

import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import Dialect, Parser, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import find_all_in_scope
from sqlglot.tokenizer_core import Token, TokenType

from knowledge_pipeline.sqltext.tokens import SQLPP, STRINGS, grammar, nesting, remembered, tokenize

# In pure Python the parser runs out of stack not far past this. Compiled, it goes on, and what walks its tree does.
MAX_DEPTH = 32
# On text or a tree that it did not expect, sqlglot raises more than its own errors.
UNFOLLOWABLE = (SqlglotError, RecursionError, LookupError, ValueError, TypeError, AttributeError)
_VALUE = ("VALUE", "ELEMENT", "RAW")
_PREFIXES = (TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE)

logger = logging.getLogger(__name__)


@remembered
def parse(sql: str, dialect: str) -> exp.Expr | None:
    """None unless the text is one statement that sqlglot can read, nested at most MAX_DEPTH deep.

    The tree is shared between callers: copy what you change.
    """
    tokens, engine = tokenize(sql, dialect), Dialect.get_or_raise(grammar(dialect))
    if not tokens or _depth(tokens) > MAX_DEPTH:
        return None
    if tokens[0].token_type in engine.tokenizer_class.COMMANDS:
        return exp.Command(this=tokens[0].text)
    logger.debug("Parsing %d characters", len(sql))
    try:
        statements = engine.parser().parse(_without_value(tokens) if dialect == SQLPP else list(tokens), sql)
    except UNFOLLOWABLE:
        return None
    found = [statement for statement in statements if statement and not isinstance(statement, exp.Semicolon)]
    return _plainer(found[0]) if len(found) == 1 else None


def _plainer(tree: exp.Expr) -> exp.Expr:
    """Undoes the spellings in which engines store their views."""
    for node in list(tree.find_all(exp.Anonymous, exp.Any, exp.All)):
        if isinstance(node, exp.Anonymous):
            if node.name.lower() == "count_star":  # DuckDB's, which sqlglot does not know for an aggregate
                node.replace(exp.Count(this=exp.Star()))
        elif (test := node.parent) and (plain := _as_in(test, node)):
            tree = plain if test is tree else tree
            test.replace(plain)
    return tree


def _as_in(test: exp.Expr, node: exp.Expr) -> exp.Expr | None:
    """`= ANY` and `<> ALL` as IN and NOT IN. Postgres stores its views so, and sqlglot reads Snowflake so."""
    listed, is_any = node.this.unnest(), isinstance(node, exp.Any)
    while isinstance(listed, exp.Cast):
        listed = listed.this.unnest()
    if not (isinstance(test, exp.EQ if is_any else exp.NEQ) and isinstance(listed, exp.Array | exp.Query)):
        return None
    among = (
        {"query": exp.Subquery(this=listed)} if isinstance(listed, exp.Query) else {"expressions": listed.expressions}
    )
    member = exp.In(this=test.this, **among)
    return member if is_any else exp.Not(this=member)


def _without_value(tokens: Sequence[Token]) -> list[Token]:
    """SQL++'s `SELECT VALUE x` reads what `SELECT x` does."""
    opens = (TokenType.SELECT, TokenType.DISTINCT)
    pairs = pairwise([tokens[-1], *tokens])
    return [
        one
        for before, one in pairs
        if not (before.token_type in opens and one.token_type is TokenType.VAR and one.text.upper() in _VALUE)
    ]


def _depth(tokens: Sequence[Token]) -> int:
    """Of brackets, CASEs, types such as ARRAY<ARRAY<INT>>, and runs of operators such as NOT NOT."""
    deepest = brackets = cases = types = run = 0
    for before, token in pairwise([tokens[-1], *tokens]):
        kind = token.token_type
        opens_type = kind is TokenType.LT and before.token_type in Parser.NESTED_TYPE_TOKENS
        types = max(0, types + opens_type - (kind is TokenType.GT))
        brackets += 0 if kind in STRINGS or kind is TokenType.IDENTIFIER else nesting(token.text)
        cases = max(0, cases + (kind is TokenType.CASE) - (kind is TokenType.END))
        run = run + 1 if kind in _PREFIXES else 0
        deepest = max(deepest, brackets + cases + types + run)
    return deepest


def query_of(statement: exp.Expr | None) -> exp.Query | None:
    """The statement if it is a query, or the query of a CREATE VIEW."""
    query = statement.expression if isinstance(statement, exp.Create) else statement
    return query if isinstance(query, exp.Query) else None


def span_of(node: exp.Expr) -> tuple[int, int] | None:
    """Where a name starts and ends in the text, with its qualifiers. None for what is no name."""
    parts = node.parts if isinstance(node, exp.Column | exp.Table) else [node]
    places = [part.meta for part in parts if part.meta.get("start") is not None]
    return (min(at["start"] for at in places), max(at["end"] for at in places) + 1) if places else None


def is_within(node: exp.Expr | None, outer: exp.Expr) -> bool:
    while node is not None and node is not outer:
        node = node.parent
    return node is outer


def is_constant(node: exp.Expr) -> bool:
    return not node.find(exp.Column, exp.Query, exp.Star, exp.Window)


def copied(node: exp.Expr) -> exp.Expr:
    """What an expression hands on unchanged: itself, without its alias, brackets, casts and constant fallbacks."""
    while isinstance(node, exp.Alias | exp.Paren | exp.Cast | exp.Collate) or (
        isinstance(node, exp.Coalesce) and all(map(is_constant, node.expressions))
    ):
        node = node.this
    return node


def aggregates(node: exp.Expr) -> Iterator[exp.Expr]:
    """The calls in an expression that make one value of a group's rows. Those of windows and subqueries do not."""
    for call in find_all_in_scope(node, exp.AggFunc):
        outer = call.parent
        while isinstance(outer, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
            outer = outer.parent
        scalar = isinstance(call, exp.Max | exp.Min) and call.expressions  # SQLite's max(a, b)
        if not scalar and not isinstance(outer, exp.Window):
            yield call


def conjuncts(node: exp.Expr) -> list[exp.Expr]:
    """The conditions that must all hold for this one to."""
    found, waiting = [], [node]
    while waiting:
        part = waiting.pop()
        if isinstance(part, exp.And | exp.Paren):
            waiting += part.iter_expressions()
        else:
            found.append(part)
    return found
