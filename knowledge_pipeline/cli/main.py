"""The root command, and how any command fails."""

import importlib
import pkgutil
import sys

import typer

from knowledge_pipeline import cli
from knowledge_pipeline.errors import KnowledgeError

app = typer.Typer(
    name="knowledge-pipeline",
    help="Memory for data agents. Settings and data live in KNOWLEDGE_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for _found in pkgutil.iter_modules(cli.__path__):
    if _found.name != "main" and (
        _commands := getattr(importlib.import_module(f"{cli.__name__}.{_found.name}"), "app", None)
    ):
        app.add_typer(_commands)


def run() -> None:
    try:
        app()
    except KnowledgeError as error:
        sys.exit(f"Error: {error.message}")
