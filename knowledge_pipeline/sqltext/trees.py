"""SQL as a tree, for the questions that tokens cannot answer."""

from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import find_all_in_scope
from sqlglot.tokenizer_core import Token, TokenType

from knowledge_pipeline.sqltext.tokens import SQLPP, STRINGS, nesting, tokenize

# In pure Python the parser runs out of stack not far past this. Compiled, it goes on, and what walks its tree does.
MAX_DEPTH = 32
_PREFIXES = (TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE)


def grammar(dialect: str) -> str:
    """SQL++ quotes names and strings as MySQL does, which is near enough for its plainer statements."""
    return "mysql" if dialect == SQLPP else dialect


def parse(sql: str, dialect: str) -> exp.Expr | None:
    """None unless the text is one statement that sqlglot can read, nested at most MAX_DEPTH deep."""
    if _depth(tokenize(sql, dialect) or ()) > MAX_DEPTH:
        return None
    try:
        statements = sqlglot.parse(sql, read=grammar(dialect))
    except (SqlglotError, RecursionError):
        return None
    found = [statement for statement in statements if statement and not isinstance(statement, exp.Semicolon)]
    return found[0] if len(found) == 1 else None


def _depth(tokens: Sequence[Token]) -> int:
    """Of brackets, CASEs and runs of operators such as NOT NOT."""
    deepest = brackets = cases = run = 0
    for token in tokens:
        kind = token.token_type
        brackets += 0 if kind in STRINGS or kind is TokenType.IDENTIFIER else nesting(token.text)
        cases = max(0, cases + (kind is TokenType.CASE) - (kind is TokenType.END))
        run = run + 1 if kind in _PREFIXES else 0
        deepest = max(deepest, brackets + cases + run)
    return deepest


def query_of(statement: exp.Expr | None) -> exp.Query | None:
    """The statement if it is a query, or the query of a CREATE VIEW."""
    query = statement.expression if isinstance(statement, exp.Create) else statement
    return query if isinstance(query, exp.Query) else None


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
