"""The pages, as one application. A module adds its own by listing them in `PAGES`."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.web import catalog, impact, notes, queue, withheld
from knowledge_pipeline.web.gate import Gate
from knowledge_pipeline.web.visitors import Exchange, Visitor

PAGES = (*queue.PAGES, *catalog.PAGES, *withheld.PAGES, *notes.PAGES, *impact.PAGES)  # as in the navigation


def pages(runtime: Runtime) -> Starlette:
    gate = Gate(runtime, PAGES)
    return Starlette(
        routes=[
            Route("/", gate.endpoint(gate.signed_in(_start))),
            Route("/sign-in", gate.endpoint(gate.sign_in), methods=["GET", "POST"]),
            Route("/sign-out", gate.endpoint(gate.signed_in(gate.sign_out)), methods=["POST"]),
            *(Route(page.path, gate.endpoint(gate.guarded(page)), methods=[page.method]) for page in PAGES),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/{unknown:path}", gate.endpoint(_unknown), methods=["GET", "POST"]),
        ]
    )


def _start(visitor: Visitor) -> Response:
    if not visitor.navigation:
        raise KnowledgeError(ErrorKind.FORBIDDEN, f"The {visitor.caller.persona} persona has no pages. Ask an admin.")
    return visitor.redirect(visitor.navigation[0].path)


def _unknown(exchange: Exchange) -> Response:
    raise KnowledgeError(ErrorKind.NOT_FOUND, "There is no page at this address.")
