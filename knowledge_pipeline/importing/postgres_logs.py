"""Postgres's csvlog and jsonlog, where one statement may take several lines: its text, then its duration or error."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from knowledge_pipeline.importing.entries import Entry
from knowledge_pipeline.importing.lines import Account, Line, LineError
from knowledge_pipeline.importing.records import SEPARATORS, Record, cells, csv_rows, json_records
from knowledge_pipeline.importing.times import Times

# Where csvlog has them, by jsonlog's names. Newer versions only add columns after these.
_CSVLOG = {
    "timestamp": 0,
    "user": 1,
    "dbname": 2,
    "session_id": 5,
    "error_severity": 11,
    "state_code": 12,
    "message": 13,
    "statement": 19,
    "application_name": 22,
}
_CSVLOG_WIDTH = 23
_SESSION_ID = re.compile(r"[0-9a-f]+\.[0-9a-f]+")
_JSONLOG = re.compile(r'\s*\{.*"error_severity"\s*:')
_RAN = re.compile(
    r"(?:duration: (\d{1,15}(?:\.\d+)?) ms\s*)?(?:(?:statement|execute (?!fetch from )[^:]+): (.*))?", re.DOTALL
)
_ABORTED = "25P02"  # refused for an earlier statement's error, so it says nothing of this one
_OURSELVES = "knowledge-pipeline"  # whose queries are logged already


def log_records(head: Sequence[Line], lines: Iterator[Line], account: Account) -> Iterator[Record] | None:
    """None if the file is no such log."""
    if any(_JSONLOG.match(text) for _, text in head):
        return json_records(lines, account)
    for _, text in head:
        for separator in SEPARATORS:
            row = cells(text, separator)
            if len(row) > 13 and _SESSION_ID.fullmatch(row[5]) and row[11].isupper():
                return _csvlog(lines, separator, account)
    return None


def read_log(records: Iterator[Record], times: Times, account: Account) -> Iterator[Entry]:
    running: dict[str, Entry] = {}  # each session's last statement, which may yet fail
    found = False
    for record in records:
        try:
            ended = list(_advance(running, record, times, account))
        except LineError as error:
            account.fault(record.line, error)
            continue
        account.understood, found = True, found or bool(ended)
        yield from ended
    yield from running.values()
    if not (found or running):
        account.remark("It holds no statement. Set `log_min_duration_statement = 0`, and `lc_messages` to English.")


def _advance(running: dict[str, Entry], record: Record, times: Times, account: Account) -> Iterator[Entry]:
    """The statements that this line shows to have ended."""
    session, severity, message = (record.text([name]) for name in ("session_id", "error_severity", "message"))
    if not severity:
        raise LineError("It has no `error_severity`, so it is not a line of a Postgres log.")
    failed = record.text(["statement"]) if severity in ("ERROR", "FATAL") else ""
    ran = _RAN.fullmatch(message) if severity == "LOG" else None
    if not (failed or ran) or record.text(["application_name"]) == _OURSELVES:
        account.passed_over += 1
        return
    last = running.get(session)
    if ran and not ran[2]:  # only a duration
        if last and ran[1]:
            yield replace(running.pop(session), milliseconds=float(ran[1]))
        return
    at = times.read(record.text(["timestamp"]))
    entry = Entry(record.line, ran[2] if ran else failed, session, record.text(["user"]), record.text(["dbname"]), at)
    running.pop(session, None)
    if last and last.sql == failed:
        entry = last
    elif last:
        yield last
    if ran and ran[1]:
        yield replace(entry, milliseconds=float(ran[1]))
    elif ran:
        running[session] = entry
    elif record.text(["state_code"]) == _ABORTED:
        account.passed_over += 1
    else:
        yield replace(entry, error=message)


def _csvlog(lines: Iterator[Line], separator: str, account: Account) -> Iterator[Record]:
    for number, row in csv_rows(lines, separator, account):
        if len(row) <= _CSVLOG["statement"]:
            account.fault(number, f"It has {len(row)} fields, and a line of csvlog at least {_CSVLOG_WIDTH}.")
        elif row[0].lower() != "log_time":  # the header of a table that the log was loaded into
            yield Record(number, {name: row[at] for name, at in _CSVLOG.items() if at < len(row)})
