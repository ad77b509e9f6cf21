"""The statements of a `.sql` file."""

import re
from collections.abc import Iterator

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.importing.entries import Entry
from knowledge_pipeline.importing.lines import Account, Line, LineError, require_text
from knowledge_pipeline.warehouse.guard import MAX_SQL_BYTES
from knowledge_pipeline.warehouse.tokens import tokenize

MAX_SCRIPT = 50_000_000  # characters

# A tokenizer gives up on the whole file at one open quote. Here a quote ends where a new statement plainly starts.
_NEXT = r"(?!;[ \t]*\n\s*(?:(?:select|with|insert|update|delete|create|drop)\b|--|/\*|\Z))"
_PIECE = re.compile(
    rf"""(?P<blank> \s+ | --[^\n]* | //[^\n]* | /\*.*?\*/ )
    | (?P<end> ; | ^\\[^\n]* | ^go[ \t]*$ )
    | e'(?:\\.|''|{_NEXT}[^'])*+'? | (?P<quote>['"`]) (?:{_NEXT}(?!(?P=quote)).)*+ (?P=quote)?
    | (?P<tag>\$(?:[a-z_]\w*)?\$) .*? (?:(?P=tag)|\Z) | /\*.* | \w[\w$]* | .""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_TEMPLATE = re.compile(r"\{\{\s*(ref|source|config|var)\s*\(|\{%-?\s*(if|for|set|macro)\b")


def read_script(lines: Iterator[Line], dialect: str, account: Account) -> Iterator[Entry]:
    for line, sql in _statements(_whole(lines)):
        try:
            if len(sql) <= MAX_SQL_BYTES and tokenize(require_text(sql), dialect) is None:
                raise LineError("The statement leaves a quote or a comment open.")
            if _TEMPLATE.search(sql):
                raise LineError("The statement is a template. Import what dbt compiles it to, in target/compiled.")
        except LineError as error:
            account.fault(line, error)
        else:
            account.understood = True
            yield Entry(line, sql)


def _whole(lines: Iterator[Line]) -> str:
    parts, size = [], 0
    for _, text in lines:
        parts.append(text)
        if (size := size + len(text)) > MAX_SCRIPT:
            raise KnowledgeError(ErrorKind.TOO_LARGE, f"A script has at most {MAX_SCRIPT:,} characters. Split it.")
    return "".join(parts)


def _statements(script: str) -> Iterator[Line]:
    """Each with its first line, and without the comments before and after it."""
    line, counted = 1, 0
    start: int | None = None
    end = 0
    for piece in _PIECE.finditer(script):
        if piece["end"] and start is not None:
            yield line, script[start:end]
            start = None
        elif not (piece["end"] or piece["blank"]):
            if start is None:
                start = piece.start()
                line, counted = line + script.count("\n", counted, start), start
            end = piece.end()
    if start is not None:
        yield line, script[start:end]
