"""The first read-only layer: a check of the statement's tokens. The engine's own mode is the second."""

import re
from collections.abc import Sequence
from itertools import accumulate

from sqlglot.tokenizer_core import Token, TokenType

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.sqltext import vocabulary
from knowledge_pipeline.sqltext.ambiguity import may_be_read_otherwise
from knowledge_pipeline.sqltext.tokens import SQLPP, STRINGS, nesting, tokenize

MAX_SQL_BYTES = 256 * 1024
MAX_NESTING = 100

_LITERAL = "'"
_BEFORE_TABLE = ("FROM", "JOIN", "LATERAL", ",", ".", "(")
_EXPLAINABLE = (vocabulary.QUERY_VERBS | vocabulary.WRITE_VERBS | {"SHOW"}) - {"ANALYZE"}


def require_read(sql: str, dialect: str) -> str:
    """The statement without its semicolon, if it is a single read. Otherwise raises."""
    sql = sql.removeprefix("\ufeff")
    tokens = _read_tokens(sql, dialect)
    statement = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
    if not statement:
        raise KnowledgeError(ErrorKind.INVALID, "The SQL is empty. Send one SELECT statement.")
    start, end = 0, len(sql)
    for semicolon in (token for token in tokens if token.token_type == TokenType.SEMICOLON):
        if semicolon.start < statement[0].start:
            start = semicolon.end + 1
        elif semicolon.start > statement[-1].start:
            end = min(end, semicolon.start)
        else:
            raise _refusal("The SQL holds several statements")
    words = [_word(token) for token in statement]
    if max(accumulate(map(nesting, words))) > MAX_NESTING:
        raise KnowledgeError(ErrorKind.TOO_LARGE, f"The SQL is nested over {MAX_NESTING} deep. Flatten it with WITH.")
    _check_opening(words, dialect)
    if dialect == "snowflake":  # whose pipe chains statements of any kind
        for position in (position for position, word in enumerate(words) if word == "->>"):
            _check_opening(words[position + 1 : position + MAX_NESTING + 2], dialect)
    _check_clauses(words, dialect)
    _check_functions(statement, words, dialect)
    return sql[start:end]


def _read_tokens(sql: str, dialect: str) -> tuple[Token, ...]:
    if len(sql) > MAX_SQL_BYTES or len(sql.encode(errors="replace")) > MAX_SQL_BYTES:
        raise KnowledgeError(ErrorKind.TOO_LARGE, f"The SQL is over {MAX_SQL_BYTES // 1024} KB. Send less.")
    if re.search("[\0\ud800-\udfff]", sql):
        raise KnowledgeError(ErrorKind.INVALID, "The SQL holds a NUL or half a Unicode character. Remove it.")
    tokens = tokenize(sql, dialect)
    if tokens is None:
        raise KnowledgeError(ErrorKind.INVALID, "The SQL leaves a quote or a comment open. Close it.")
    if may_be_read_otherwise(sql, tokens, dialect):
        raise KnowledgeError(
            ErrorKind.INVALID,
            "The SQL has a comment, space, escape or continued string that could be read two ways. Write it plainly.",
        )
    return tokens


def _word(token: Token) -> str:
    """Quoted text never equals a keyword."""
    if token.token_type in STRINGS:
        return _LITERAL
    return f'"{token.text}' if token.token_type == TokenType.IDENTIFIER else token.text.upper()


def _check_opening(words: list[str], dialect: str) -> None:
    """In SQL++ any expression is a query, so there only the verbs of writes are ruled out."""
    first, *rest = [word for word in words if word != "("] or ["("]
    first = first.partition(" ")[0]
    if first in ("EXPLAIN", "DESCRIBE", "DESC", "SUMMARIZE"):
        if first == "EXPLAIN" or any(word != "." for word in rest[1::2]):  # more than a table's name
            subject = next((word for word in rest if word in _EXPLAINABLE), None)
            if subject in vocabulary.WRITE_VERBS or (subject is None and first == "EXPLAIN" and dialect != SQLPP):
                raise _refusal(f"{first} may only be given a query")
    elif first == "PRAGMA":
        name, *argument = (rest[2:] if rest[1:2] == ["."] else rest) or [""]
        if not vocabulary.is_reading_pragma(name, has_argument=bool(argument)):
            raise _refusal("This PRAGMA may change a setting or the file")
    elif first in vocabulary.WRITE_VERBS:
        raise _refusal(f"{first} is not a read")
    elif first not in vocabulary.QUERY_VERBS and first != "SHOW" and dialect != SQLPP:
        raise _refusal("The statement does not start like a read")


def _check_clauses(words: list[str], dialect: str) -> None:
    last_set = max((position for position, word in enumerate(words) if word == "SET"), default=-1)
    unpivots = dialect == "duckdb" and "UNPIVOT" in words
    effects = vocabulary.PHRASES_WITH_EFFECTS.get(dialect, {})
    for position, (before, word, after) in enumerate(zip(["", *words], words, [*words[1:], ""], strict=False)):
        if reason := effects.get(f"{word} {after}") or effects.get(word):
            raise _refusal(reason)
        if words[0] != "SHOW" and vocabulary.starts_write(before, word, after, dialect):
            raise _refusal(f"{word} is not a read")
        if before in (".", "AS"):
            continue
        if word == "INTO" and not (unpivots and after == "NAME"):
            raise _refusal("INTO writes a table or a file")
        if (word == "DELETE" and after == "FROM" and before not in ("SELECT", ",")) or (
            word == "UPDATE" and position < last_set
        ):
            raise _refusal(f"{word} is not a read")
        if word == "FOR" and vocabulary.ROW_LOCK.match(" ".join(words[position + 1 : position + 4])):
            raise _refusal("FOR UPDATE and FOR SHARE lock rows")


def _check_functions(tokens: Sequence[Token], words: list[str], dialect: str) -> None:
    unsafe, is_postgres = vocabulary.unsafe_functions(dialect), dialect in ("postgres", "redshift")
    for position, (before, token, after) in enumerate(zip(["", *words], tokens, [*words[1:], ""], strict=False)):
        # Postgres also calls f(x) as x.f, and has views over its own files.
        called = after == "(" or (is_postgres and (before == "." or token.text.lower().startswith("pg_")))
        is_operator = token.token_type == TokenType.GLOB and before not in _BEFORE_TABLE
        if not called or is_operator or words[position] == _LITERAL:
            continue
        name = token.text.lower()
        if unsafe.fullmatch(name):
            raise _refusal(f"{name} can write, signal, run other SQL or read the server's files")
        if name == "identifier" and _is_called(words[position + 1 : position + MAX_NESTING]):
            raise _refusal("IDENTIFIER hides which function is called")
        if dialect == "postgres" and re.fullmatch("crosstab[234]?", name):
            _check_nested_queries(tokens[position + 1 :], dialect, after)


def _is_called(words: list[str]) -> bool:
    """Whether the brackets that the words start with are followed by more, or do not close."""
    closed = next((at for at, depth in enumerate(accumulate(map(nesting, words))) if not depth), None)
    return closed is None or words[closed + 1 : closed + 2] == ["("]


def _check_nested_queries(tokens: Sequence[Token], dialect: str, opening: str) -> None:
    """crosstab runs its arguments, so each must be a plain string that holds a read."""
    for argument, separator in zip(tokens[1::2], tokens[2::2], strict=False):
        if opening != "(" or argument.token_type not in (TokenType.STRING, TokenType.HEREDOC_STRING):
            break
        require_read(argument.text, dialect)
        if separator.token_type == TokenType.R_PAREN:
            return
        if separator.token_type != TokenType.COMMA:
            break
    raise _refusal("crosstab may only be given plain strings")


def _refusal(reason: str) -> KnowledgeError:
    return KnowledgeError(
        ErrorKind.NOT_READ_ONLY,
        f"{reason}, and this connection is read-only. Send one SELECT, WITH, SHOW, DESCRIBE or EXPLAIN.",
    )
