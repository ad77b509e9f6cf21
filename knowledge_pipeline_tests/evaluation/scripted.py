"""A stand-in for a language model: a script behind a loopback server that speaks Ollama's API and OpenAI's."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS, REPLY_TOKENS = 100, 10


@dataclass(frozen=True)
class Raw:
    """An HTTP response, in place of a chat reply."""

    status: int
    body: str


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "authorization": self.headers["Authorization"]})
        shape = {"/api/chat": _as_ollama, "/v1/chat/completions": _as_openai}.get(self.path)
        move = self.server.script(request) if shape else Raw(404, "404 page not found")
        if move is None:  # hang up
            return
        response = move if isinstance(move, Raw) else Raw(200, json.dumps(shape(move, self.server.counts)))
        self.send_response(response.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(response.body.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def scripted(script, counts=True):
    """`script(request)` gives a text, a list of (tool, arguments), or a Raw."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.counts, server.requests = script, counts, []
        address = f"http://127.0.0.1:{server.server_port}"
        server.urls = {"ollama": address, "openai": f"{address}/v1"}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def _as_ollama(move, counts):
    message = {"role": "assistant", "content": move if isinstance(move, str) else ""}
    if isinstance(move, list):
        message["tool_calls"] = [{"function": {"name": name, "arguments": given}} for name, given in move]
    usage = {"prompt_eval_count": PROMPT_TOKENS, "eval_count": REPLY_TOKENS} if counts else {}
    return {"model": "scripted", "message": message, "done": True, **usage}


def _as_openai(move, counts):
    message = {"role": "assistant", "content": move if isinstance(move, str) else None}
    if isinstance(move, list):
        message["tool_calls"] = [
            {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": _text(given)}}
            for number, (name, given) in enumerate(move)
        ]
    total = PROMPT_TOKENS + REPLY_TOKENS
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": REPLY_TOKENS, "total_tokens": total}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    return {"id": "chat", "object": "chat.completion", "choices": [choice], "usage": usage if counts else None}


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
