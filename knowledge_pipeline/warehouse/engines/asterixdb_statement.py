"""What the outermost SELECT of a SQL++ statement asks for."""

from itertools import accumulate, groupby, takewhile

from sqlglot.tokenizer_core import Token, TokenType

from knowledge_pipeline.sqltext.tokens import SQLPP, nesting, tokenize

_AFTER_PROJECTION = {"FROM", "LET", "WHERE", "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCLUDE"}
_NO_RECORD = {"VALUE", "ELEMENT", "RAW"}

_Word = tuple[str, Token]


def lacks_limit(sql: str) -> bool:
    words = {word for word, _ in _from_select(sql)}
    return bool(words) and not words & {"LIMIT", "OFFSET"}


def projected_names(sql: str) -> list[str]:
    """The fields that it plainly names, as in `total`, `o.total` or `… AS total`."""
    projection = list(takewhile(lambda pair: pair[0] not in _AFTER_PROJECTION, _from_select(sql)[1:]))
    if projection and projection[0][0] in ("DISTINCT", "ALL"):
        del projection[0]
    if projection and projection[0][0] in _NO_RECORD:
        return []
    items = (list(item) for is_comma, item in groupby(projection, lambda pair: pair[0] == ",") if not is_comma)
    return [item[-1][1].text for item in items if _ends_in_name(item)]


def _ends_in_name(item: list[_Word]) -> bool:
    words, last = [word for word, _ in item], item[-1][1]
    if len(words) == 1:
        return last.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and not words[0].startswith("$")
    is_path = set(words[1::2]) == {"."} and words[-1] != "*"
    return is_path or words[-2] == "AS"


def _from_select(sql: str) -> list[_Word]:
    """The tokens outside all brackets, from the first such SELECT on. A quoted one keeps its quotes as a word."""
    tokens = tokenize(sql, SQLPP) or ()
    words = [sql[token.start : token.end + 1].upper().split()[0] for token in tokens]
    depths = accumulate(map(nesting, words))
    outermost = [(word, token) for word, token, depth in zip(words, tokens, depths, strict=True) if not depth]
    start = next((place for place, (word, _) in enumerate(outermost) if word == "SELECT"), None)
    return [] if start is None or words[0] == "EXPLAIN" else outermost[start:]
