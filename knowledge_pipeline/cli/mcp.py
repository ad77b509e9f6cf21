"""`mcp`."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from knowledge_pipeline.cli.terminal import UserOption, caller_of
from knowledge_pipeline.client.choice import open_line, team_line
from knowledge_pipeline.client.line import Line
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.home import default_home
from knowledge_pipeline.settings import Settings, load_settings

if TYPE_CHECKING:
    from socket import socket

    from knowledge_pipeline.actions.runtime import Runtime
    from knowledge_pipeline.server.workers import Shared

app = typer.Typer()
HousekeepingFlag = Annotated[bool, typer.Option(help="Start a background pass, if one is due.")]


@app.command()
def mcp(
    user: UserOption = None,
    persona: Annotated[str | None, typer.Option(help="Your persona. Left out: analyst.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Serve HTTP, with the review pages, to key holders.")] = False,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="With --http. Left out: `server.port`.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="With --http. Left out: `server.workers`.")] = None,
    housekeeping: HousekeepingFlag = True,
) -> None:
    """Serve MCP on standard input and output, as a client's configuration starts it."""
    if http and (user or persona):
        raise KnowledgeError(
            ErrorKind.INVALID, "On HTTP each caller's key says who they are. Drop --user and --persona."
        )
    if (port or workers) and not http:
        raise KnowledgeError(ErrorKind.INVALID, f"--{'port' if port else 'workers'} goes with --http.")
    if not http and (team := team_line(default_home().expanduser())):
        from knowledge_pipeline.integrations.memory_tools import MemoryTools
        from knowledge_pipeline.server.stdio import serve_stdio

        serve_stdio(MemoryTools(team).as_server())
        return
    settings = load_settings()
    if not http:
        with _server_runtime(settings, logging.WARNING) as runtime:
            from knowledge_pipeline.server.stdio import serve_stdio, stdio_server

            caller = caller_of(runtime, user, persona or "analyst")
            prepare_in_background(runtime, housekeeping)
            serve_stdio(stdio_server(runtime, caller))
        return

    from knowledge_pipeline.server.ports import listen
    from knowledge_pipeline.server.workers import Shared, serve_with_workers

    given = {"port": port or settings.server.port, "workers": workers or settings.server.workers}
    settings = settings.model_copy(update={"server": settings.server.model_copy(update=given)})
    with listen(settings.server.host, settings.server.port) as listener:
        if settings.server.workers > 1:
            serve_with_workers(_serve_http, settings, listener, housekeeping)
        else:
            _serve_http(settings, listener, Shared(), housekeeping)


def _serve_http(settings: Settings, listener: "socket", shared: "Shared", housekeeping: bool) -> None:
    with _server_runtime(settings, logging.INFO) as runtime:
        from knowledge_pipeline.server.http import serve_http

        runtime.questions = shared.questions
        prepare_in_background(runtime, housekeeping)
        serve_http(runtime, listener, shared.tally)


@contextmanager
def _server_runtime(settings: Settings, log_level: int) -> Iterator["Runtime"]:
    gc.disable()  # collecting among all that the imports make would slow the launch by a fifth
    import knowledge_pipeline.server.protocol  # noqa: F401
    from knowledge_pipeline.actions.runtime import Runtime
    from knowledge_pipeline.server.monitoring import log_as_json
    from knowledge_pipeline.store.database import Role

    gc.freeze()
    gc.set_threshold(20_000)  # a call makes thousands of objects, and nearly all are freed by its end
    gc.enable()
    log_as_json(log_level)
    with closing(Runtime(settings, Role.SERVER)) as runtime, suppress(KeyboardInterrupt):
        yield runtime


def serving_line(user: str | None, persona: str, connection: str | None, housekeeping: bool) -> Line:
    """Opens the line that the proxy uses. If memory runs in this process, it starts to get ready."""
    from knowledge_pipeline.client.local import LocalLine

    if isinstance(line := open_line(user, persona, lasts=True), LocalLine):
        line.caller.within(connection)
        prepare_in_background(line.runtime, housekeeping)
    return line


def prepare_in_background(runtime: "Runtime", housekeeping: bool) -> None:
    """Starts the store and loads the embedder, so that neither delays the first answer."""

    def prepare() -> None:
        try:
            runtime.store.prepare()
        except KnowledgeError as error:
            logging.getLogger(__name__).warning(error.message)
            return
        if housekeeping:
            from knowledge_pipeline.operations.refresh.housekeeping import launch_pass

            launch_pass(runtime)

    threading.Thread(target=prepare, name="prepare the store").start()
    if runtime.embedder:
        runtime.embedder.warm()
