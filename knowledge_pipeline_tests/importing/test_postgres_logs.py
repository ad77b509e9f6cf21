"""One real server writes the same sessions in every format, which are then wrapped as operators and clouds do."""

import csv
import io
import json
import re
from contextlib import suppress

import psycopg
import pytest

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.store.database import Role
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.importing.files import load_queries, stored
from knowledge_pipeline_tests.programs import eventually

SCHEMA = """
CREATE SCHEMA depot; CREATE SCHEMA "Depot B"; CREATE SCHEMA ana; CREATE ROLE ana LOGIN SUPERUSER;
CREATE TABLE parcels (id int); INSERT INTO parcels VALUES (1), (0);
CREATE TABLE depot.parcels (id int); CREATE TABLE "Depot B".parcels (id int); CREATE TABLE ana.parcels (id int);
CREATE ROLE bo LOGIN SUPERUSER; ALTER ROLE bo SET search_path = depot, public
"""
# What is sent, and the schema that the statement with that alias reads.
SENT = [
    ("SET search_path TO depot, public", None),
    ("SELECT id AS a\nFROM parcels WHERE id <> 987654", "depot"),
    ("BEGIN; SET LOCAL search_path = 'Depot B'", None),
    ("SELECT id AS b FROM parcels", "Depot B"),
    ("COMMIT", None),
    ("BEGIN", None),
    ("SET SCHEMA 'public'", None),
    ("ROLLBACK", None),
    ("SELECT id AS c FROM parcels", "depot"),
    ("RESET search_path; SELECT id AS d FROM parcels", "public"),
    (("SELECT set_config('search_path', %s, false)", ['"Depot B", depot']), None),
    (("SELECT id AS e FROM parcels WHERE id = %s", [987654]), "Depot B"),
    ("DISCARD ALL", None),
    ("PREPARE find (int) AS SELECT id AS f FROM parcels WHERE id = $1", None),
    ("EXECUTE find (987654)", "public"),
    ("PREPARE bad AS SELECT nope AS g FROM parcels", "public, failed"),
    ('BEGIN; DECLARE "c 1" NO SCROLL CURSOR WITH HOLD FOR SELECT id AS h FROM parcels; FETCH 1 IN "c 1"', "public"),
    ('FETCH FORWARD 100 FROM "c 1"', None),
    ("DECLARE c2 CURSOR FOR SELECT 1 / id AS i FROM parcels", None),
    ("FETCH ALL c2", "public, failed"),
    ("SELECT id AS aborted FROM parcels", None),
    ("ROLLBACK", None),
]
EXPECTED = [*(outcome for _, outcome in SENT if outcome), "ana", "depot"]
CSVLOG = (
    *("log_time", "user_name", "database_name", "process_id", "connection_from", "session_id", "session_line_num"),
    *("command_tag", "session_start_time", "virtual_transaction_id", "transaction_id", "error_severity"),
    *("sql_state_code", "message", "detail", "hint", "internal_query", "internal_query_pos", "context", "query"),
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = EmbeddedPostgres(tmp_path_factory.mktemp("logging"))
    try:
        server.start()
        with connect(server) as db:
            db.execute(SCHEMA)
            db.execute("ALTER SYSTEM SET logging_collector = on")
            db.execute("ALTER SYSTEM SET log_destination = 'csvlog,jsonlog,stderr'")
            db.execute("ALTER SYSTEM SET log_line_prefix = '%m:%r:%u@%d:[%p]:'")  # as on RDS
        (server.data / "pg_hba.conf").write_text("local all all trust\n")
        server.stop()
        server.start()
        yield server
    finally:
        server.stop()


def connect(server, user="knowledge", **options):
    return psycopg.connect(host=server.sockets, user=user, dbname="knowledge", autocommit=True, **options)


@pytest.fixture(scope="module")
def logs(server):
    """The sessions run twice: with each statement logged as it starts, and then as it ends."""
    for setting in ("-c log_statement=all", "-c log_min_duration_statement=0"):
        with connect(server, options=setting) as db:
            for sent, _ in SENT:
                with suppress(psycopg.Error):
                    db.execute(*sent) if isinstance(sent, tuple) else db.execute(sent)
        for user in ("ana", "bo"):
            with connect(server, user, options=setting) as db:
                db.execute(f"SELECT id AS z_{user} FROM parcels")
    files = {end: next(server.data.glob(f"log/*.{end}")) for end in ("csv", "json", "log")}
    eventually(lambda: all(file.read_text().count("z_bo") == 2 for file in files.values()))
    return {end: file.read_text() for end, file in files.items()}


def entries(logs):
    return re.split(r"\n(?!\t)", logs["log"].strip())


def operator(logs):
    rows = csv.reader(io.StringIO(logs["csv"]))
    lines = [{"logger": "postgres", "msg": "record", "record": dict(zip(CSVLOG, row, strict=False))} for row in rows]
    return [{"level": "info", "msg": "Starting the instance manager", "logging_pod": "db-1"}, *lines]


def azure(logs):
    for line in map(json.loads, logs["json"].splitlines()):
        prefix = f"{line['timestamp']} [{line['pid']}] [user={line.get('user')},db={line.get('dbname')},app=psql]"
        properties = {"errorLevel": line["error_severity"], "processId": line["pid"], "timestamp": line["timestamp"]}
        properties["message"] = f"{prefix} {line['error_severity']}:  {line['message']}"
        yield {
            "category": "PostgreSQLLogs",
            "properties": properties | {k: line.get(k) for k in ("detail", "statement")},
        }


def jsonl(values, prefix=""):
    return "".join(f"{prefix}{json.dumps(value)}\n" for value in values)


FORMS = {
    "csvlog": lambda logs: logs["csv"],
    "jsonlog": lambda logs: logs["json"],
    "plain": lambda logs: logs["log"],
    "CloudNativePG": lambda logs: jsonl(operator(logs)),
    "a node's log": lambda logs: jsonl(operator(logs), "2025-03-04T10:00:00.123456789Z stderr F "),
    "GKE": lambda logs: json.dumps([{"jsonPayload": line, "severity": "INFO"} for line in operator(logs)], indent=2),
    "Docker": lambda logs: jsonl({"log": line, "stream": "stderr"} for line in logs["log"].splitlines(keepends=True)),
    "shipped csvlog": lambda logs: jsonl({"log": line} for line in logs["csv"].splitlines()),
    "shipped twice": lambda logs: jsonl({"log": json.dumps(line), "log_processed": line} for line in operator(logs)),
    "Cloud SQL": lambda logs: jsonl({"textPayload": entry.replace("\n\t", "\n")} for entry in entries(logs)),
    "CloudWatch": lambda logs: json.dumps({"events": [{"message": entry} for entry in entries(logs)]}, indent=4),
    "Azure": lambda logs: jsonl([{"records": list(azure(logs))}]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_read_is_logged_once_on_the_table_that_its_session_meant(home, server, logs, form):
    home.configure(
        connections={"shop": {"url": server.url(Role.OWNER).set(drivername="postgresql").render_as_string()}}
    )
    account, said = load_queries(runtime := home.runtime(), FORMS[form](logs), "postgresql.log")

    events = stored(runtime, "query_events", "sql, reads, error", "substring(sql FROM ' AS (\\w+)'), at")
    found = [reads[0]["schema"] + (", failed" if error else "") for _, reads, error in events]
    assert (found[::2], found[1::2], said, account.faults) == (EXPECTED, EXPECTED, [], 0)
    assert events[0][0] == "SELECT id AS a FROM depot.parcels WHERE id <> ?" and "987654" not in str(events)
    assert load_queries(runtime, FORMS[form](logs), "again.log")[0].added == 0


def test_a_prepared_statement_older_than_the_log_is_taken_from_the_detail(runtime):
    log = """\
2024-03-01 09:00:00.000 UTC [7] LOG:  statement: EXECUTE big (5)
2024-03-01 09:00:00.000 UTC [8] LOG:  statement: COPY (SELECT name FROM customers) TO STDOUT
2024-03-01 09:00:00.000 UTC [7] DETAIL:  prepare: PREPARE big AS SELECT amount
\tFROM orders;
"""
    load_queries(runtime, log, "postgresql.log")
    assert stored(runtime, "query_events", "sql", "sql") == [
        ("SELECT amount FROM orders",),
        ("SELECT name FROM customers",),
    ]


def test_a_log_that_is_backwards_or_cut_short_is_refused_with_its_cause(runtime):
    lines = [{"textPayload": f"2024-03-01 09:00:0{second} UTC [7]: LOG:  statement: SELECT 1"} for second in (3, 2, 1)]
    with pytest.raises(KnowledgeError, match="oldest first"):
        load_queries(runtime, json.dumps(lines, indent=2), "logs.json")
    with pytest.raises(KnowledgeError, match="not JSON from line"):
        load_queries(runtime, json.dumps(lines[::-1], indent=2)[:-9], "logs.json")
    account, said = load_queries(runtime, jsonl(lines[::-1])[:-9], "logs.json")
    assert (account.added, said) == (2, ["line 3: It is not JSON. Was it cut short?"])
