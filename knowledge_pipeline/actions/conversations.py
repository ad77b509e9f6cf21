"""Open a call in the conversation that it belongs to, and close it once its reply is known.

A connection is not a conversation: one process may serve every chat, or a new one each call.
So a call that names none is a conversation of its own, and its reply has a `session` with which to go on.
"""

import re
import secrets
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.visits import SHOWN_BYTES, Visit, briefing_once
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.recall.sessions import Via, session_key
from knowledge_pipeline.warehouse.cancel import Cancel

Reply = dict[str, Any]
_NAMED_SITTING = re.compile(r"chat-[0-9a-f]{10}-([0-9a-f]{8})")
_OWN_BYTES = 60  # of the fields that `close_visit` adds


def open_visit(
    runtime: Runtime,
    caller: Caller,
    session: str | None = None,
    conversation: str | None = None,
    cancel: Cancel | None = None,
    *,
    logs: bool = False,
) -> Visit:
    """`session` is the agent's word for its conversation, and `conversation` the client's.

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
        outbox=[],
    )


def close_visit(visit: Visit, reply: Reply, *, briefs: bool = True, lists: bool = False, beside: int = 0) -> Reply:
    """The reply with its `session` and `briefing`. What it hands over is recorded, if the model is sure to see it.

    `lists` says that the agent asked what there is. `beside` is the bytes of another tool's that go with it.
    """
    room = SHOWN_BYTES - _OWN_BYTES - beside - len(to_json(reply))
    opening = {"session": visit.handle} if visit.handle else {}
    if briefs and (briefing := briefing_once(visit, reply.get("connection"), room, lists)):
        opening["briefing"] = briefing
        room -= len(to_json(briefing))
    if room >= 0 and not visit.cancel.cancelled and (had := _record(visit)) and "notes" in reply:
        reply = reply | {"notes": [note for note in reply["notes"] if int(note["id"]) not in had]}
    return opening | reply


def _sitting(runtime: Runtime, caller: Caller) -> str:
    try:
        return runtime.ledger.running_session(caller, runtime.now())
    except KnowledgeError:  # a query can run while the store is down
        return session_key(caller, "")


def _record(visit: Visit) -> set[int]:
    """Returns the pushed notes that a simultaneous call of the conversation handed over first."""
    had: set[int] = set()
    if visit.outbox:
        runtime = visit.runtime
        with suppress(KnowledgeError), runtime.store.reading() as db:  # unrecorded, they only come again
            for via, ids in visit.outbox:
                new = runtime.ledger.deliver(db, visit.session, visit.caller, ids, via, runtime.now())
                if via is Via.AMBIENT:
                    had |= {*ids} - {*new}
    return had
