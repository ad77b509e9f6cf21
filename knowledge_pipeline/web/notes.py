"""The pages that are not only an admin's: My Knowledge, search, and one note."""

from typing import Any

from starlette.responses import Response

from knowledge_pipeline.actions import manage, review, search
from knowledge_pipeline.actions.dossier import dossier
from knowledge_pipeline.actions.review import PAGE
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.notes import LIVE, WRITTEN_KINDS, Kind, Status
from knowledge_pipeline.memory.reading import list_notes
from knowledge_pipeline.memory.records import SaveAction
from knowledge_pipeline.web.gate import STATUSES
from knowledge_pipeline.web.visitors import Page, Visitor


def mine(visitor: Visitor) -> Response:
    kind, caller, offset = visitor.choice("kind", Kind), visitor.caller, visitor.offset
    statuses = set(Status) - LIVE if visitor.text("retired") else LIVE
    with visitor.runtime.store.reading() as db:
        kinds = [kind] if kind else list(Kind)
        notes = list_notes(db, caller, owner=caller.user, statuses=statuses, kinds=kinds, limit=PAGE + 1, offset=offset)
    more = offset + PAGE if len(notes) > PAGE else None
    return visitor.render_rows("mine.html", notes, notes=notes[:PAGE], kinds=WRITTEN_KINDS, next_offset=more)


def find(visitor: Visitor) -> Response:
    """A person's browsing is no agent's use, so it records no delivery."""
    kind, stale = visitor.choice("kind", Kind), bool(visitor.text("stale"))
    query, subject = visitor.text("q"), visitor.text("subject")
    question = search.Question(query, subject, kinds=[kind] if kind else [], include_stale=stale, limit=PAGE)
    try:
        found = search.find(visitor.runtime, visitor.caller, question) if query or subject else None
    except KnowledgeError as error:
        return _again(visitor, error, "search.html", kinds=Kind, found=None)
    return visitor.render("search.html", kinds=Kind, found=found)


def show(visitor: Visitor) -> Response:
    return visitor.render("note.html", **_note(visitor))


def edit(visitor: Visitor) -> Response:
    runtime = visitor.runtime
    subjects = tuple(filter(None, map(str.strip, visitor.text("subjects").splitlines())))
    try:
        if not runtime.settings.memory.writes:
            raise KnowledgeError(ErrorKind.FORBIDDEN, "An edit is a new note, and `memory.writes` is off. Turn it on.")
        written = manage.update_note(
            runtime, visitor.caller, visitor.id, visitor.text("text"), subjects, visitor.text("reason") or None
        )
    except KnowledgeError as error:
        return _again(visitor, error, "note.html", **_note(visitor))
    if written.action is SaveAction.UNCHANGED:
        message = f"Note {written.id} already says this. Spacing and letter case do not make a new version."
    else:
        message = f"Saved as note {written.id}."
    warnings = written.warnings or []
    return visitor.report(" ".join([message, *warnings]), "warning" if warnings else "done", at=f"/notes/{written.id}")


def forget(visitor: Visitor) -> Response:
    forgotten = manage.forget_note(visitor.runtime, visitor.caller, visitor.id)
    return visitor.report(f"Forgot note {forgotten.id}. It is archived, and can be restored.")


def restore(visitor: Visitor) -> Response:
    return visitor.report(f"Restored note {manage.restore_note(visitor.runtime, visitor.caller, visitor.id).id}.")


def _note(visitor: Visitor) -> dict[str, Any]:
    runtime, caller = visitor.runtime, visitor.caller
    known = dossier(runtime, caller, visitor.id)
    undecided = "apply_knowledge" in caller.tools and known.note.live and not known.note.reviewed
    reviewing = review.review(runtime, caller, insight_ids=[visitor.id]) if undecided else None
    return {"dossier": known, "reviewing": reviewing}


def _again(visitor: Visitor, error: KnowledgeError, template: str, **values: object) -> Response:
    """The same form with what was typed in it, under the reason that it failed."""
    return visitor.render(template, STATUSES.get(error.kind, 400), notice=("error", error.message), **values)


PAGES = (
    Page("/mine", mine, "memory_manage", label="My Knowledge"),
    Page("/search", find, "memory_search", label="Search"),
    Page("/notes/{id}", show, "memory_search"),
    Page("/notes/{id}", edit, "memory_manage", "POST"),
    Page("/notes/{id}/forget", forget, "memory_manage", "POST"),
    Page("/notes/{id}/restore", restore, "memory_manage", "POST"),
)
