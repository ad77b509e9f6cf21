"""MCP over streamable HTTP, beside the review pages and the routes that operators watch."""

import asyncio
import logging
import socket

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.identity.rates import LocalTally, Tally
from knowledge_pipeline.server.admission import METADATA_PATH, ORIGIN_KEY, Bearers, KnownHosts
from knowledge_pipeline.server.calls import Origin
from knowledge_pipeline.server.commands.route import commands_app
from knowledge_pipeline.server.hangups import UntilHangUp
from knowledge_pipeline.server.monitoring import monitoring_routes
from knowledge_pipeline.server.protocol import NAME, Context, build_server
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.web.app import pages

MAX_BODY_BYTES = 2_000_000
GRACE_SECONDS = 3
log = logging.getLogger(__name__)


def http_app(runtime: Runtime, tally: Tally | None = None) -> Starlette:
    server, tally = runtime.settings.server, tally or LocalTally()
    manager = StreamableHTTPSessionManager(
        build_server(runtime, _origin_of),
        stateless=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=MAX_BODY_BYTES,
    )
    mcp = KnownHosts(Bearers(UntilHangUp(StreamableHTTPASGIApp(manager)), runtime, tally), server)
    metadata = _resource_metadata(runtime.settings)
    routes = [
        Route("/mcp", mcp),
        Route("/mcp/", mcp),
        Route("/commands/{name}", KnownHosts(Bearers(commands_app(runtime), runtime, tally), server), methods=["POST"]),
        *(Route(METADATA_PATH + path, lambda request: JSONResponse(metadata)) for path in ("", "/mcp")),
        *monitoring_routes(runtime),  # a probe calls by any name
        Mount("/", KnownHosts(pages(runtime, tally), server)),
    ]
    return Starlette(routes=routes, lifespan=lambda app: manager.run())


def serve_http(runtime: Runtime, listener: socket.socket, tally: Tally) -> None:
    """Serves until SIGINT or SIGTERM."""
    # No access log: a sign-in link's address is a secret.
    config = uvicorn.Config(
        http_app(runtime, tally), log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=GRACE_SECONDS
    )
    log.info("Serving MCP at %s/mcp", runtime.settings.server.url)
    _RestingServer(config).run([listener])


class _RestingServer(uvicorn.Server):
    """Looks for a signal twice a second, not ten times as uvicorn does, so that it costs little when idle."""

    async def main_loop(self) -> None:
        while not await self.on_tick(0):
            await asyncio.sleep(0.5)


def _origin_of(context: Context) -> Origin:
    assert context.request is not None
    origin: Origin = context.request.scope[ORIGIN_KEY]
    return origin


def _resource_metadata(settings: Settings) -> dict[str, object]:
    """RFC 9728's metadata. The SDK's own route needs an authorization server, and with keys alone there is none."""
    oidc = settings.oidc
    issuers = {"authorization_servers": [oidc.issuer], "scopes_supported": oidc.client_scopes} if oidc else {}
    resource = f"{settings.server.url}/mcp"
    return {"resource": resource, "resource_name": NAME, "bearer_methods_supported": ["header"], **issuers}
