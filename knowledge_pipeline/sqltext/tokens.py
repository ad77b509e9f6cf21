"""SQL as tokens, which sqlglot can give for far more statements than it can parse."""

import logging
from functools import cache, lru_cache
from typing import ClassVar

from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

SQLPP = "sqlpp"
STRINGS = frozenset({TokenType.STRING, *(kind for kind in TokenType if kind.name.endswith("_STRING"))})
_LONGEST_REMEMBERED = 8192
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # its warnings quote the statement, literals and all


class _SqlppTokenizer(Tokenizer):
    QUOTES: ClassVar = ["'", '"']
    IDENTIFIERS: ClassVar = ["`"]
    STRING_ESCAPES: ClassVar = ["\\"]
    IDENTIFIER_ESCAPES: ClassVar = ["\\"]
    VAR_SINGLE_TOKENS: ClassVar = {"$"}
    COMMENTS = ["--", "//", ("/*", "*/")]  # noqa: RUF012
    # A hint is a comment, and braces build records, not templates.
    KEYWORDS: ClassVar = {
        text: kind
        for text, kind in Tokenizer.KEYWORDS.items()
        if kind not in (TokenType.HINT, TokenType.BLOCK_START, TokenType.BLOCK_END)
    }


def tokenize(sql: str, dialect: str) -> tuple[Token, ...] | None:
    """None if a quote or comment is left open. The tokens are shared between callers: do not change them.

    Unlike sqlglot's own tokenizers, this reads on after EXPLAIN, SHOW and other commands.
    """
    return (_recent if len(sql) <= _LONGEST_REMEMBERED else _latest)(sql, dialect)


def nesting(word: str) -> int:
    """By how much the word changes the depth of brackets."""
    return _BRACKETS.get(word, 0)


@cache
def _tokenizer_class(dialect: str) -> type[Tokenizer]:
    base = _SqlppTokenizer if dialect == SQLPP else Dialect.get_or_raise(dialect).tokenizer_class
    return type("FullTokenizer", (base,), {"COMMANDS": set()})


def _scan(sql: str, dialect: str) -> tuple[Token, ...] | None:
    try:
        return tuple(_tokenizer_class(dialect)("" if dialect == SQLPP else dialect).tokenize(sql))
    except TokenError:
        return None


_recent = lru_cache(maxsize=128)(_scan)
_latest = lru_cache(maxsize=1)(_scan)
