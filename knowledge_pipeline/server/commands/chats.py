"""What a hook asks for outside a tool's call: when a conversation starts, is compacted, or gets a prompt."""

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.sessions import session_key
from knowledge_pipeline.delivery.ambient import notes_for_question
from knowledge_pipeline.delivery.consultation import CATALOG_PATIENCE_SECONDS
from knowledge_pipeline.delivery.conversations import close_visit, open_visit
from knowledge_pipeline.delivery.visits import Pushed, Visit
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.server.arguments import Name, OnConnection, Text
from knowledge_pipeline.server.calls import Reply
from knowledge_pipeline.server.commands.corrections import is_correction
from knowledge_pipeline.server.text import as_context
from knowledge_pipeline.server.tools import offered

REMINDER = (
    "If the user has just corrected or explained what their data means, save that now with capture_insight, "
    "so that nobody has to say it again."
)


class Chat(OnConnection):
    conversation: Name | None = None  # the client's id for it
    agent: Name | None = None  # a subagent, which knows nothing of what its parent was told

    def visit(self, runtime: Runtime, caller: Caller, *, logs: bool = False) -> Visit:
        if not caller.within(self.connection):
            message = "No connection is configured for you. Add one with `knowledge-pipeline init`."
            raise KnowledgeError(ErrorKind.NOT_FOUND, message)
        conversation = self.conversation and f"{self.conversation} {self.agent or ''}".strip()
        return open_visit(runtime, caller, conversation=conversation, logs=logs)

    def last_prompt(self, runtime: Runtime, caller: Caller) -> str | None:
        return runtime.questions(session_key(caller, self.conversation), None) if self.conversation else None


class Start(Chat):
    afresh: bool = False  # it goes on after a compaction


class Prompt(Chat):
    prompt: Text
    is_shown: bool = True  # whether the client passes our answer on to the model


def start(runtime: Runtime, caller: Caller, given: Start) -> Reply:
    """Gives the briefing."""
    visit = given.visit(runtime, caller)
    with runtime.store.reading() as db:  # which also makes an outage known
        if given.afresh:
            runtime.ledger.forget(db, visit.session)
    return {"text": as_context(close_visit(visit, Pushed(), lists=True))}


def compact(runtime: Runtime, caller: Caller, given: Chat) -> Reply:
    """Lets every note come again, since compaction drops what hooks have added."""
    with runtime.store.reading() as db:
        runtime.ledger.forget(db, given.visit(runtime, caller).session)
    return {}


def prompt(runtime: Runtime, caller: Caller, given: Prompt) -> Reply:
    """The definitions that the prompt asks for, and a reminder if it teaches something."""
    visit = given.visit(runtime, caller)
    if given.conversation:
        runtime.questions(session_key(caller, given.conversation), given.prompt)
    if not given.is_shown:
        return {}
    pushed, said = notes_for_question(visit, given.prompt), []
    if pushed.notes:
        said.append(as_context(close_visit(visit, pushed, briefs=False)))
    if any(tool.name == "capture_insight" for tool in offered(runtime.settings, caller)):
        catalogs = runtime.directory.survey(caller.connections, CATALOG_PATIENCE_SECONDS).inventories
        if is_correction(given.prompt, catalogs.values()):
            said.append(REMINDER)
    return {"text": "\n".join(said)}
