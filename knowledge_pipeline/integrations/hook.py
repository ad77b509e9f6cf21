"""Answers a client's hook event. It only ever adds context, and tells the user when it could not."""

import json
import os
import sys
from collections.abc import Sequence

from knowledge_pipeline.integrations.events import Event, Json

HOOK_SECONDS = 15
_OPTIONS = ("--user", "--persona", "--connection")


def run_hook(arguments: Sequence[str]) -> None:
    """Answers the event on standard input. It never fails, since the status 2 of a usage error would stop the call."""
    event = Event(sys.stdin.buffer.read())
    if not (command := event.command()):
        return
    import threading

    from knowledge_pipeline.integrations.outages import Outage

    if (outage := Outage(event.session)).is_resting():
        return
    outcome: list[tuple[str | None, str | None]] = [(None, f"Memory did not answer within {HOOK_SECONDS} s.")]
    worker = threading.Thread(target=lambda: outcome.append(_consult(arguments, *command)), daemon=True)
    worker.start()
    worker.join(HOOK_SECONDS)
    context, failure = outcome[-1]
    message = f"knowledge-pipeline: your agent is working without the team's notes. {failure}"
    if answer := event.answer(context, message if outage.is_news(failure) else None):
        print(json.dumps(answer), flush=True)
    if worker.is_alive():
        os._exit(0)


def _consult(arguments: Sequence[str], command: str, given: Json) -> tuple[str | None, str | None]:
    """The context for the model, and what went wrong."""
    from knowledge_pipeline.client.choice import open_line
    from knowledge_pipeline.errors import KnowledgeError

    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    options = dict(zip(words[::2], words[1::2], strict=False))
    if len(words) % 2 or options.keys() - _OPTIONS:
        return None, f"The hook takes only {', '.join(_OPTIONS)}, each with a value. Mend it in the client's settings."
    try:
        with open_line(options.get("--user"), options.get("--persona", "analyst")) as line:
            reply = line.ask(command, connection=options.get("--connection"), **given)
    except KnowledgeError as error:
        return None, error.message
    except Exception as error:
        return None, f"The hook failed with {type(error).__name__}. `knowledge-pipeline doctor` may give the cause."
    return reply.get("text"), reply.get("failure")
