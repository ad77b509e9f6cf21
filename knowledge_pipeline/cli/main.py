"""The root command, and how any command fails."""

import sys

import typer

from knowledge_pipeline.cli import (
    admin,
    demo,
    evaluate,
    impact,
    imports,
    init,
    keys,
    mcp,
    review,
    runs,
    search,
    services,
    status,
)
from knowledge_pipeline.errors import KnowledgeError

app = typer.Typer(
    name="knowledge-pipeline",
    help="Memory for data agents. Settings and data live in KNOWLEDGE_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
# In the order in which a user meets them, which `--help` keeps.
for module in (demo, init, services, mcp, runs, imports, search, review, status, impact, evaluate, keys, admin):
    app.add_typer(module.app)


def run() -> None:
    try:
        app()
    except KnowledgeError as error:
        sys.exit(f"Error: {error.message}")
