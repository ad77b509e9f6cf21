"""An engine's error as a class, the name that it is about, and its text without literals."""

import re
from dataclasses import dataclass
from enum import StrEnum

from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.sqltext.analysis import Statement
from knowledge_pipeline.sqltext.error_masking import mask_error

MAX_NAME = 128
_MAX_READ = 2000


class ErrorClass(StrEnum):
    UNKNOWN_TABLE = "unknown_table"
    UNKNOWN_COLUMN = "unknown_column"
    UNKNOWN_FUNCTION = "unknown_function"
    UNKNOWN_TYPE = "unknown_type"
    UNKNOWN_ALIAS = "unknown_alias"
    AMBIGUOUS_COLUMN = "ambiguous_column"
    MISSING_QUALIFIER = "missing_qualifier"
    TYPE_MISMATCH = "type_mismatch"
    BAD_VALUE = "bad_value"
    GROUPING = "grouping"
    SYNTAX = "syntax"
    PERMISSION = "permission"
    TIMEOUT = "timeout"
    REFUSED = "refused"
    UNAVAILABLE = "unavailable"
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class Failure:
    error_class: ErrorClass
    name: str = ""  # with its qualifier, if the engine gave one
    message: str = ""

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2].casefold()


# The first match wins, and its group is the name. In each class: SQLite, Postgres, DuckDB, Trino, AsterixDB.
_MESSAGES = (
    (ErrorClass.SYNTAX, r"ASX1001\b(?:.*<< Encountered (?:<?\w+>? )?\"([^\"]+)\")?"),
    (ErrorClass.UNKNOWN_TABLE, r"no such table: (.+)"),
    (ErrorClass.UNKNOWN_COLUMN, r"column \"?([^\"]+)\"? of relation .* does not exist"),
    (ErrorClass.UNKNOWN_TABLE, r"relation \"([^\"]+)\" does not exist"),
    (ErrorClass.UNKNOWN_TABLE, r"Table with name \"?([^\"]+?)\"? does not exist"),
    (ErrorClass.UNKNOWN_TABLE, r"Table '([^']+)' does(?: not|n't) exist"),
    (ErrorClass.UNKNOWN_TABLE, r"Cannot find dataset (?:with name )?(\S+)"),
    (ErrorClass.MISSING_QUALIFIER, r"(?:Catalog|Schema) must be specified when session"),
    (ErrorClass.MISSING_QUALIFIER, r"(?:Catalog|Schema)(?: with name)? \S+ (?:does not exist|not found)"),
    (ErrorClass.MISSING_QUALIFIER, r"Cannot find dataverse"),
    (ErrorClass.UNKNOWN_COLUMN, r"no such column: \"([^\"]+)\" - should this be"),
    (ErrorClass.UNKNOWN_COLUMN, r"no such column: (.+)"),
    (ErrorClass.UNKNOWN_COLUMN, r"cannot join using column (\S+)"),
    (ErrorClass.UNKNOWN_COLUMN, r"column \"?([^\"]+?)\"? (?:specified in USING clause )?does not exist"),
    (ErrorClass.UNKNOWN_COLUMN, r"Referenced column \"?([^\"]+?)\"? (?:was )?not found"),
    (ErrorClass.UNKNOWN_COLUMN, r"does not have a column named \"([^\"]+)\""),
    (ErrorClass.UNKNOWN_COLUMN, r"Column '([^']+)' cannot be resolved"),
    (ErrorClass.UNKNOWN_COLUMN, r"Unknown column '([^']+)'"),
    (ErrorClass.UNKNOWN_COLUMN, r"undefined identifier:? \"?([\w$]+)"),
    (ErrorClass.UNKNOWN_ALIAS, r"FROM-clause entry for table|Referenced table \S+ not found"),
    (ErrorClass.UNKNOWN_TYPE, r"\btype (?:with name )?\"?(\w+)\"? does not exist"),
    (ErrorClass.UNKNOWN_TYPE, r"Unknown type: (\w+)"),
    (ErrorClass.AMBIGUOUS_COLUMN, r"ambiguous column name: (.+)"),
    (ErrorClass.AMBIGUOUS_COLUMN, r"column (?:reference )?[\"']([^\"']+)[\"'] is ambiguous"),
    (ErrorClass.AMBIGUOUS_COLUMN, r"Ambiguous reference to column name \"([^\"]+)\""),
    (ErrorClass.AMBIGUOUS_COLUMN, r"ambiguous alias reference for identifier:? \"?([\w$]+)"),
    (ErrorClass.UNKNOWN_FUNCTION, r"no such function: (\S+)"),
    (ErrorClass.UNKNOWN_FUNCTION, r"function ([\w.]+)\(.*\) does not exist"),
    (ErrorClass.UNKNOWN_FUNCTION, r"Function with name \"?([\w.]+)\"? does not exist"),
    (ErrorClass.UNKNOWN_FUNCTION, r"Function '([^']+)' not registered"),
    (ErrorClass.UNKNOWN_FUNCTION, r"Cannot find function with (?:name|signature) ([\w.]+)"),
    (ErrorClass.TYPE_MISMATCH, r"wrong number of arguments to function (\w+)"),
    (ErrorClass.TYPE_MISMATCH, r"No function matches the given name and argument types '\"?(\w+)?"),
    (ErrorClass.TYPE_MISMATCH, r"Unexpected parameters \(.*\) for function (\w+)"),
    (ErrorClass.TYPE_MISMATCH, r"datatype mismatch|operator does not exist|cannot be matched|must be type"),
    (ErrorClass.TYPE_MISMATCH, r"cannot cast type|Cannot (?:compare|mix) values|Cannot apply operator|Cannot check if"),
    (ErrorClass.TYPE_MISMATCH, r"Type[ _]mismatch|must be the same type|Type incompatibility|must evaluate to"),
    (ErrorClass.BAD_VALUE, r"invalid input (?:syntax|value)|out of range|Conversion Error|INVALID_(?:CAST|LITERAL)"),
    (ErrorClass.BAD_VALUE, r"cannot be cast|Cannot cast|is not a valid|Invalid format|(?:division|divide) by zero"),
    (ErrorClass.GROUPING, r"column \"?([^\"]+?)\"? must appear in the GROUP BY"),
    (ErrorClass.GROUPING, r"'(?:([\w.]+)|.*)' must be an aggregate expression"),
    (ErrorClass.GROUPING, r"misuse of (?:aliased )?aggregate|aggregate functions are not allowed|contain aggregat"),
    (ErrorClass.SYNTAX, r"near \"([^\"]+)\": syntax error"),
    (ErrorClass.SYNTAX, r"syntax error at or near \"([^\"]+)\""),
    (ErrorClass.SYNTAX, r"(?:mismatched|extraneous) input '([^']+)'"),
    (ErrorClass.SYNTAX, r"unrecognized token: \"(:)"),
    (
        ErrorClass.SYNTAX,
        r"syntax[ _]error|Parser Error|incomplete input|unrecognized token|identifiers (?:must|are) not",
    ),
    (ErrorClass.PERMISSION, r"permission denied|Access Denied|not authorized"),
    (ErrorClass.TIMEOUT, r"statement timeout|timed out|exceeded (?:the )?maximum (?:execution )?time"),
    (ErrorClass.REFUSED, r"read-?only"),
    (ErrorClass.UNAVAILABLE, r"database is locked|terminating connection|connection (?:refused|reset)|user request"),
    (ErrorClass.UNAVAILABLE, r"No nodes available|server is still initializing"),
)
_PATTERNS = tuple((error_class, re.compile(pattern, re.IGNORECASE)) for error_class, pattern in _MESSAGES)
_OWN_CLASSES = {
    ErrorKind.TIMEOUT: ErrorClass.TIMEOUT,
    ErrorKind.UNAVAILABLE: ErrorClass.UNAVAILABLE,
    ErrorKind.INTERNAL: ErrorClass.UNAVAILABLE,
}


def classify(error: str, kind: ErrorKind = ErrorKind.QUERY_FAILED) -> Failure:
    """The name is the engine's own, so it may be a literal: store only what `masked_failure` gives."""
    if kind is not ErrorKind.QUERY_FAILED:
        return Failure(_OWN_CLASSES.get(kind, ErrorClass.REFUSED))
    line = _first_line(error)
    for error_class, pattern in _PATTERNS:
        if match := pattern.search(line):
            name = (match[1] if pattern.groups else None) or ""
            return Failure(error_class, name.strip("`") if len(name) <= MAX_NAME else "")
    return Failure(ErrorClass.OTHER)


def masked_failure(error: str, statement: Statement, kind: ErrorKind = ErrorKind.QUERY_FAILED) -> Failure:
    """Holds no name that the masked statement lacks."""
    failure = classify(error, kind)
    shown = {*re.findall(r"\w+|:", statement.masked.casefold()), *map(str.casefold, statement.names)}
    parts = failure.name.casefold().split(".")
    kept = [part for part in parts if part in shown]
    name = ".".join(kept) if kept[-1:] == parts[-1:] else ""
    # In a join, AsterixDB calls any bare name ambiguous, even one that no dataset has.
    is_unknown = "ASX1074" in error and all(column.casefold() != failure.word for _, column in statement.columns)
    error_class = ErrorClass.UNKNOWN_COLUMN if is_unknown and name else failure.error_class
    return Failure(error_class, name, mask_error(_first_line(error), statement))


def _first_line(error: str) -> str:
    """The rest is hints and an echo of the statement."""
    return error.strip()[:_MAX_READ].partition("\n")[0]
