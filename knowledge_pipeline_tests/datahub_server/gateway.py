"""A server on loopback in front of DataHub, or of its stand-in, where a test can make requests go wrong."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@dataclass
class Request:
    target: str
    body: bytes
    forward: object  # call it for DataHub's answer

    @cached_property
    def written(self):
        """The name of the aspect, if this is a write."""
        return json.loads(self.body)["proposal"]["aspectName"] if "ingestProposal" in self.target else None


def forwarder(url):
    """A backend that is a live server."""

    def forward(method, target, headers, body):
        passed = {name: value for name, value in headers.items() if name.lower() not in ("host", "content-length")}
        answer = httpx.request(method, url.rstrip("/") + target, headers=passed, content=body, timeout=60)
        return answer.status_code, answer.content

    return forward


class Gateway(ThreadingHTTPServer):
    """`meddle` takes a Request and gives the status and body of the answer, or None to hang up."""

    def __init__(self, backend):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.backend = backend
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.meddle = None
        self.requests = []

    @property
    def writes(self):
        return [request.written for request in self.requests if request.written]

    def handle_error(self, request, client_address):
        """A client that was killed, or gave up, is expected."""


@contextmanager
def serving(backend):
    with Gateway(backend) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield gateway
        finally:
            gateway.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, body, partial(self.server.backend, self.command, self.path, self.headers, body))
        self.server.requests.append(request)
        if answer := self.server.meddle(request) if self.server.meddle else request.forward():
            status, content = answer
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
