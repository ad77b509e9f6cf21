"""Finds text that an engine may split into code, strings and comments otherwise than sqlglot does.

There the guard would check the wrong words, so it refuses the statement.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from knowledge_pipeline.sqltext import vocabulary
from knowledge_pipeline.sqltext.tokens import STRINGS

_BLANK = re.compile(r"(?:[ \t\r\n\f\v]|(?:--|//)[^\r\n]*)*")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
# Engines differ on whether comments nest, whether a lone CR ends one, and whether `--` needs a space after it.
_PLAIN_GAP = r"(?:[ \t\r\n\f\v]|(?:{dashes}|//|#)[^\r\n]*+(?:\r?\n|\Z)|/\*(?!M?!)(?:[^/*]|/(?!\*)|\*(?!/))*+\*/)*+"
_STRAY = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u2018-\u201f]")  # a space to SQL Server, or a quote to ClickHouse
# SQL Server starts a new word, and with it a new statement, wherever a number or a sum of money can end.
_WHOLE_WORD = re.compile(r"[^\W\d][\w$\s]*|\$\d+|[\d.]+(?:e[+-]?\d+)?|0x[\da-f]*|\W+", re.IGNORECASE)


def may_be_read_otherwise(sql: str, tokens: Sequence[Token], dialect: str) -> bool:
    if any(token.token_type is not TokenType.IDENTIFIER and token.text.upper() == "UESCAPE" for token in tokens):
        return True  # it changes what the name before it spells
    if dialect not in vocabulary.TESTED_DIALECTS:
        return not _is_plain(sql, tokens, dialect)
    if dialect not in ("postgres", "duckdb"):
        return False
    if _continues_escapes(tokens):
        return True
    if dialect == "duckdb":
        sql = re.sub(r"[^\S\r\n]", " ", sql)  # it takes any Unicode space for a space
    return not all(map(_is_blank, _gaps(sql, tokens)))


def _is_plain(sql: str, tokens: Sequence[Token], dialect: str) -> bool:
    """Whether it keeps to what every engine reads alike."""
    plain_gap = re.compile(_PLAIN_GAP.format(dashes=r"--(?!\S)" if dialect == "mysql" else "--"))
    for token in tokens:
        written = sql[token.start : token.end + 1]
        if token.token_type is TokenType.HINT:
            is_plain = bool(plain_gap.fullmatch(written) or not written.startswith("/*"))
        elif token.token_type in STRINGS or written[:1] in ('"', "`", "["):
            is_plain = True
        else:
            opens_comment = sql.startswith("//", token.start) and token.token_type is TokenType.SLASH
            is_glued = dialect == "tsql" and not _WHOLE_WORD.fullmatch(written)
            is_plain = not (_STRAY.search(written) or opens_comment or is_glued)
        if not is_plain:
            return False
    return not _continues_escapes(tokens) and all(map(plain_gap.fullmatch, _gaps(sql, tokens)))


def _continues_escapes(tokens: Sequence[Token]) -> bool:
    """Postgres reads a string on the line after E'…' with backslash escapes too."""
    pairs = ((first.token_type, second.token_type) for first, second in pairwise(tokens))
    return (TokenType.BYTE_STRING, TokenType.STRING) in pairs


def _gaps(sql: str, tokens: Sequence[Token]) -> list[str]:
    ends = [0, *(token.end + 1 for token in tokens)]
    starts = [*(token.start for token in tokens), len(sql)]
    return [sql[end:start] for end, start in zip(ends, starts, strict=True) if start > end]


def _is_blank(gap: str) -> bool:
    """Whether the text between two tokens is only spaces and whole, possibly nested, comments."""
    position = depth = 0
    while True:
        if not depth:
            position = blank.end() if (blank := _BLANK.match(gap, position)) else position
            if not gap.startswith("/*", position):
                return position == len(gap)
        edge = _COMMENT_EDGE.search(gap, position)
        if edge is None:
            return False
        depth += 1 if edge[0] == "/*" else -1
        position = edge.end()
