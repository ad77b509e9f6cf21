"""`keys`."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.terminal import JsonFlag, open_runtime, print_json, print_table, say

app = typer.Typer()
keys = typer.Typer(help="API keys, for MCP over HTTP and the review pages.", no_args_is_help=True)
app.add_typer(keys, name="keys")


@keys.command()
def create(
    email: Annotated[str, typer.Argument(help="Whose key it is.")],
    persona: Annotated[str, typer.Option(help="What it may do.")] = "analyst",
    label: Annotated[str, typer.Option(help="What it is for.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Make a key and print it. Only its hash is stored, so it is not shown again."""
    from knowledge_pipeline.identity.keys import create_key

    with open_runtime() as runtime:
        made = create_key(runtime, runtime.caller(email, persona), label)
    if as_json:
        print_json(made)
    else:
        say(f"A key for {made.owner} ({made.persona}). Keep it: it is not shown again.", stderr=True)
        say(made.key)


@keys.command("list")
def list_(as_json: JsonFlag = False) -> None:
    """List the keys, without their secrets."""
    from knowledge_pipeline.identity.keys import list_keys

    with open_runtime() as runtime:
        found = list_keys(runtime)
    if as_json:
        print_json(found)
        return
    print_table(
        ["Id", "Owner", "Persona", "Label", "Made", "Revoked"],
        [
            (key.id, key.owner, key.persona, key.label, key.created_at.date(), key.revoked_at and key.revoked_at.date())
            for key in found
        ],
    )


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="The key's id, or the whole key.")]) -> None:
    """Revoke a key. Every server refuses it from its next request."""
    from knowledge_pipeline.identity.keys import revoke_key

    with open_runtime() as runtime:
        say(f"Revoked {revoke_key(runtime, key)}.")
