"""`init`."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.terminal import UserOption, caller_of, open_runtime, progress_bar, say
from knowledge_pipeline.errors import ErrorKind, KnowledgeError

app = typer.Typer()


@app.command()
def init(
    url: Annotated[str | None, typer.Argument(help="Such as postgresql://user@host/db or sqlite:///shop.db.")] = None,
    name: Annotated[str | None, typer.Option(help="The connection's name. Left out: the database's.")] = None,
    user: UserOption = None,
) -> None:
    """Add a warehouse to the settings, turn writes on, make a key, and print a snippet for your MCP client."""
    from knowledge_pipeline.operations import setup

    if name and not url:
        raise KnowledgeError(ErrorKind.INVALID, "--name names the connection of a URL. Give the URL too.")
    with open_runtime() as runtime, progress_bar("Setting up"):
        settings, caller = runtime.settings, caller_of(runtime, user, "analyst")
        reached = setup.reach(settings, url, name) if url else None
        runtime.store.prepare()
        file = setup.write_settings(settings.home, reached)
        if reached:
            setup.keep_catalog(runtime, reached)
        key = setup.first_key(runtime, caller)
    if reached:
        say(f"Connection `{reached.name}` ({reached.engine}) has {len(reached.inventory.tables):,} datasets.")
    elif not settings.connections:
        say("There is no warehouse yet. Add one with `knowledge-pipeline init URL`.")
    say(f"The settings are in {file}, with writes on.\n\nPaste this into your MCP client's configuration:\n")
    say(setup.stdio_snippet(settings.home, caller.user))
    say(f"\n`knowledge-pipeline up` starts the Dagster UI, the review pages and MCP at {settings.server.url}/mcp.")
    if key:
        say(f"Your key for HTTP, shown only now:\n\n  Authorization: Bearer {key}")
    else:
        say("You have a key for HTTP already; `knowledge-pipeline keys create` makes another.")
