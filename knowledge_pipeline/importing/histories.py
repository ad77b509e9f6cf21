"""A warehouse's query history as a table. The column names are those of the common engines' history views."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from knowledge_pipeline.importing.entries import Entry
from knowledge_pipeline.importing.lines import Account, LineError
from knowledge_pipeline.importing.records import Columns, Record
from knowledge_pipeline.importing.times import Times

_MILLISECONDS = dict.fromkeys(
    ("duration_ms", "total_elapsed_time", "total_duration_ms", "query_duration_ms", "elapsed_ms", "milliseconds"), 1.0
) | {"elapsed_time": 0.001}  # Redshift's is in microseconds
COLUMNS: Columns = {
    "sql": ("query_text", "sql", "query", "statement_text", "statement", "sql_text", "querytxt", "query_string"),
    "session": ("session_id", "session", "session_info_session_id", "pid"),
    "user": ("user_name", "user", "user_email", "username", "executed_by", "usename", "user_id", "userid"),
    "database": ("database_name", "database", "datname", "dbname"),
    "at": (
        *("start_time", "started_at", "starttime", "query_start_time", "query_start", "creation_time", "created"),
        *("started", "timestamp", "event_time", "executed_at", "created_at", "time", "date", "end_time"),
    ),
    "status": ("execution_status", "status", "state", "query_state"),
    "error": ("error_message", "error_result_message", "error", "exception", "error_result", "error_code", "aborted"),
    "rows": ("rows_produced", "returned_rows", "produced_rows", "result_rows", "row_count", "rows"),
    "milliseconds": tuple(_MILLISECONDS),
}
_SUCCEEDED = re.compile(r"succe(ss(ful)?|eded)|finished|done|completed?|ok|", re.IGNORECASE)
_FAILED = re.compile(r"fail.*|error.*|incident|aborted|timed?[ _]?out", re.IGNORECASE)
_UNFINISHED = re.compile(r"running|queued|pending|planning|blocked|starting|returning|resuming.*|cancel.*", re.I)
_FALSE = ("0", "0.0", "false", "f", "no")
_GROUPED = re.compile(r"\d{1,3}([,.' ])\d{3}(?:\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")


def read_history(records: Iterator[Record], times: Times, account: Account) -> Iterator[Entry]:
    for record in records:
        try:
            entry = _entry(record, times, account)
        except LineError as error:
            account.fault(record.line, error)
            continue
        account.understood = True
        if entry:
            yield entry
        else:
            account.passed_over += 1


def _entry(record: Record, times: Times, account: Account) -> Entry | None:
    """None for a query whose outcome is not known."""
    sql, status, at, error = (record.text(COLUMNS[name]) for name in ("sql", "status", "at", "error"))
    if not sql:
        raise LineError("It has no statement in `query_text`, `sql` or `query`.")
    if _UNFINISHED.fullmatch(status) or record.values.get("type") == "QueryStart":  # ClickHouse logs both ends
        return None
    error = "" if error.lower() in _FALSE else error
    if _FAILED.fullmatch(status) or record.text(["success"]).lower() in _FALSE:
        error = error or "failed"
    elif not (error or _SUCCEEDED.fullmatch(status)):
        raise LineError(f"`{status[:50]}` is not a known status. Write success or failed.")
    rows, duration = _number(record, "rows", account), _number(record, "milliseconds", account)
    return Entry(
        record.line,
        sql,
        session=record.text(COLUMNS["session"]).removesuffix(".0"),  # as pandas writes a column with gaps
        user=record.text(COLUMNS["user"]).lower(),
        database=record.text(COLUMNS["database"]),
        at=times.read(at) if at else None,
        error=error or None,
        rows=None if rows is None else int(rows),
        milliseconds=duration,
    )


def _number(record: Record, field: str, account: Account) -> float | None:
    """Nothing is learned from these, so one that cannot be read is left out and its query is kept."""
    column, value = record.pick(COLUMNS[field]) or ("", None)
    if value is None:
        return None
    text = unicodedata.normalize("NFKC", str(value).strip())
    grouped = _GROUPED.fullmatch(text)
    # A duration's 1.234 is a fraction, as every engine writes it. A count has none.
    if grouped and (field == "rows" or grouped["fraction"] or text.count(".") != 1):
        text = text.replace(grouped[1], "")
    with suppress(ValueError):
        if 0 <= (number := float(text.replace(",", "."))) < 1e15:
            return number * _MILLISECONDS.get(column, 1)
    account.remark(f"Values of `{column}` that are not numbers were left empty.")
    return None
