"""`up`, `down` and `refresh`."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from knowledge_pipeline.cli.terminal import progress_bar, say
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.settings import default_home, load_settings

app = typer.Typer()


@app.command()
def up() -> None:
    """Start the Dagster UI and daemon, MCP over HTTP and the review pages, in the background."""
    from knowledge_pipeline.operations import services

    with progress_bar("Starting"):
        addresses = services.up(load_settings())
    say(f"Dagster UI:    {addresses.dagster}\nReview pages:  {addresses.pages}\nMCP:           {addresses.mcp}")
    say("`knowledge-pipeline down` stops them.")


@app.command()
def down() -> None:
    """Stop all that runs in the background for this home and its demo, the embedded store included."""
    from knowledge_pipeline.operations.services import stop_home

    say("Stopped." if stop_home(default_home().expanduser().resolve()) else "Nothing was running.")


@app.command()
def refresh(
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after this long.")] = None,
    at_launch: Annotated[bool, typer.Option("--at-launch", hidden=True)] = False,
) -> None:
    """Bring every asset up to date once. Needs no daemon, and waits for a pass that is already running."""
    from knowledge_pipeline.operations import refresh as passes

    if budget is not None and not budget > 0:
        raise KnowledgeError(ErrorKind.INVALID, "--budget is in seconds, and must be above 0.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar("Refreshing") as report:
            if at_launch:
                done = passes.refresh_if_due(load_settings(), budget)
            else:
                done = passes.refresh(load_settings(), budget, report if sys.stderr.isatty() else None)
    except KeyboardInterrupt:
        _abandon("Interrupted. What was finished is kept.", code=130)
    except KnowledgeError as error:
        if error.kind is ErrorKind.TIMEOUT:
            _abandon(f"Error: {error.message}", code=1)
        raise
    if done and done.finished_at:
        for warning in done.warnings:
            say(f"Warning: {warning}", style="yellow", stderr=True)
        say(f"Refreshed in {(done.finished_at - done.started_at).total_seconds():.1f} s.")


def _abandon(message: str, code: int) -> NoReturn:
    """Exit at once. An orderly exit would wait for the threads of the step that was cut off."""
    say(message, stderr=True)
    os._exit(code)
