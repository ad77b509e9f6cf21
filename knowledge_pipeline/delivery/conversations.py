"""Opens a call in the conversation that it belongs to, and records what its reply hands over.

A connection is not a conversation: one process may serve every chat, or a new one each call.
So a call that names none is a conversation of its own, and its reply has a `session` with which to go on.
"""

import logging
import re
import secrets
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.sessions import Via, session_key
from knowledge_pipeline.actions.views import View
from knowledge_pipeline.delivery.briefing import briefing_due
from knowledge_pipeline.delivery.cautions import notices
from knowledge_pipeline.delivery.visits import SHOWN_BYTES, Delivering, Visit
from knowledge_pipeline.errors import KnowledgeError, trace_of
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.warehouse.cancel import Cancel

Reply = dict[str, Any]
_NAMED_SITTING = re.compile(r"chat-[0-9a-f]{10}-([0-9a-f]{8})")
_OWN_BYTES = 60  # of the fields that `close_visit` adds
logger = logging.getLogger(__name__)


def open_visit(
    runtime: Runtime,
    caller: Caller,
    session: str | None = None,
    conversation: str | None = None,
    cancel: Cancel | None = None,
    *,
    logs: bool = False,
) -> Visit:
    """Finds a call's conversation. `session` is the agent's name for it, and `conversation` the client's.

    A call that `logs` a statement and has neither joins the caller's sitting, and so does its conversation.
    """
    if conversation:
        ours = f"chat-{session_key(caller, conversation)[:10]}"
        name = ours if not session or session == ours else f"{ours} {session}"
    else:
        name = session or f"chat-{secrets.token_hex(5)}" + (f"-{_sitting(runtime, caller)[:8]}" if logs else "")
    sitting = _NAMED_SITTING.fullmatch(name)
    return Visit(
        runtime,
        caller,
        session_key(caller, name),
        cancel or Cancel(),
        handle=None if session else name,
        sitting=session_key(caller, f"sitting {sitting[1]}") if sitting else None,
        is_first=not (session or conversation),
    )


def close_visit(visit: Visit, answer: View, *, briefs: bool = True, lists: bool = False, beside: int = 0) -> Reply:
    """The answer as JSON values, with its `session`, its `briefing` and any notices. Its notes now count as delivered.

    `lists` says that the agent asked what there is. `beside` is the bytes of another tool's that go with it.
    """
    reply = answer.model_dump(mode="json")
    handed = answer.deliveries() if isinstance(answer, Delivering) else {}
    if not (visit.is_first or (isinstance(answer, Delivering) and answer.needs_no_notice)):
        with suppress(KnowledgeError), visit.runtime.store.reading() as db:  # untold, they only come later
            warnings, told = notices(db, visit, [*handed.get(Via.AMBIENT, ()), *handed.get(Via.ERROR, ())])
            handed |= told
            if warnings:
                reply["warnings"] = [*warnings, *(reply.get("warnings") or ())]
    room = SHOWN_BYTES - _OWN_BYTES - beside - len(to_json(reply))
    opening = {"session": visit.handle} if visit.handle else {}
    if briefs and (briefing := briefing_due(visit, reply.get("connection"), room, lists)):
        opening["briefing"], handed[Via.BRIEFING] = briefing.text, [note.id for note in briefing.notes]
        room -= len(to_json(briefing.text))
    if had := _record(visit, handed, shown=room >= 0):
        reply["notes"] = [note for note in reply["notes"] if int(note["id"]) not in had]
    return opening | reply


def _sitting(runtime: Runtime, caller: Caller) -> str:
    try:
        return runtime.ledger.running_session(caller, runtime.now())
    except KnowledgeError:  # a query can run while the store is down
        return session_key(caller, "")


def _record(visit: Visit, handed: dict[Via, list[int]], shown: bool) -> set[int]:
    """Records the deliveries. Returns the pushed notes that a simultaneous call handed over first.

    What the model may not be `shown` comes again, but the conversation is told if it stops holding.
    """
    had: set[int] = set()
    if visit.cancel.cancelled or not any(handed.values()):
        return had
    runtime = visit.runtime
    try:
        with suppress(KnowledgeError), runtime.store.reading() as db:  # unrecorded, they only come again
            for way, ids in handed.items():
                via = way if shown or way in (Via.SEARCH, Via.NOTICE) else Via.UNSURE
                new = runtime.ledger.deliver(db, visit.session, visit.caller, ids, via, runtime.now())
                had |= {*ids} - {*new} if via is Via.AMBIENT else set()
    except Exception as error:  # the reply is still worth sending
        logger.error("A call could not be recorded: %s", trace_of(error))
    return had
