"""ClickHouse's HTTP interface on loopback, in front of chDB, which is the same engine without its listeners.

usage: clickhouse_front.py PORT. chDB takes no id for a query, so the id goes into a comment and a KILL looks there.
"""

import re
import sys
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

NOT_SETTINGS = ("query", "query_id", "database", "client_protocol_version", "wait_end_of_query")


class Front(BaseHTTPRequestHandler):
    def do_POST(self):
        given = dict(parse_qsl(urlsplit(self.path).query))
        sql = given.get("query") or self.rfile.read(int(self.headers["Content-Length"])).decode()
        sql, shape = re.fullmatch(r"(.*?)(?:\n FORMAT (\w+))?", sql, re.DOTALL).groups("TabSeparated")
        sql = re.sub(r"^(KILL QUERY WHERE) query_id = ('.*')", r"\1 startsWith(query, '/* ' || \2)", sql)
        sql = f"/* {given['query_id']} */ {sql}" if "query_id" in given and "KILL" not in sql else sql
        settings = ", ".join(f"{name} = '{value}'" for name, value in given.items() if name not in NOT_SETTINGS)
        self.answered = False
        with closing(chdb.connect("data")) as session, suppress(ConnectionError):
            try:
                session.query(f"USE {given.get('database', 'default')}")
                if settings:
                    session.query(f"SET {settings}")
                if "system.numbers" in sql and "max(" not in sql:  # endless, so it must be streamed
                    with closing(session.send_query(sql, shape)) as stream:
                        for chunk in stream:
                            self.answer(200, chunk.bytes())
                else:
                    self.answer(200, session.query(sql, shape).bytes())
            except RuntimeError as error:
                self.answer(500, str(error).encode())

    def answer(self, status, data):
        if not self.answered:
            self.answered = True
            self.send_response(status)
            self.end_headers()
        self.wfile.write(data)


if __name__ == "__main__":
    keeps_it_running = chdb.connect("data")
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Front).serve_forever()
