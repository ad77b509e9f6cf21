"""MCP over HTTP, and clients for it."""

import threading
from contextlib import asynccontextmanager, contextmanager

import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from knowledge_pipeline.identity.keys import create_key
from knowledge_pipeline.server.http import http_app
from knowledge_pipeline.server.ports import listen
from knowledge_pipeline.store.database import Role
from knowledge_pipeline_tests.homes import ANALYST
from knowledge_pipeline_tests.programs import eventually, free_port


@contextmanager
def served(home, wrap=lambda app: app, certificate=None, **options):
    """Yields the address of a real server, on a thread of this process and with the store's narrow role."""
    home.configure(server={"port": free_port()})
    runtime = home.runtime(Role.SERVER, **options)
    app = wrap(http_app(runtime))
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=2, ssl_certfile=certificate)
    server = uvicorn.Server(config)
    thread = threading.Thread(
        target=server.run, args=([listen(runtime.settings.server.host, runtime.settings.server.port)],)
    )
    thread.start()
    try:
        eventually(lambda: server.started)
        yield runtime.settings.server.url
    finally:
        server.should_exit = True
        thread.join()


def key_of(home, user=ANALYST, persona="analyst"):
    runtime = home.runtime()
    return create_key(runtime, runtime.caller(user, persona)).key


@asynccontextmanager
async def http_agent(url, token, hooks=None, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, event_hooks=hooks) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client
