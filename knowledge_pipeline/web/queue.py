"""The review queue, and the decisions taken on it."""

from starlette.responses import Response

from knowledge_pipeline.actions import decisions, review
from knowledge_pipeline.actions.decisions import Decided
from knowledge_pipeline.memory.notes import Category, Confidence
from knowledge_pipeline.web.visitors import Page, Visitor


def queue(visitor: Visitor) -> Response:
    runtime, caller, subject = visitor.runtime, visitor.caller, visitor.text("subject")
    narrowed = visitor.choice("category", Category), visitor.choice("confidence", Confidence)
    waiting = review.bulk_review(runtime, caller, subject, visitor.offset, *narrowed)
    catalog = review.catalog_entry(runtime, caller, subject)
    return visitor.render_rows("queue.html", waiting.insights, queue=waiting, catalog=catalog)


def approve(visitor: Visitor) -> Response:
    ids, replaces = visitor.ids("id"), next(iter(visitor.ids("replaces")), None)
    return _report(visitor, decisions.approve(visitor.runtime, visitor.caller, ids, replaces, visitor.text("reason")))


def reject(visitor: Visitor) -> Response:
    ids = visitor.ids("id")
    return _report(visitor, decisions.reject(visitor.runtime, visitor.caller, ids, visitor.text("reason")))


def _report(visitor: Visitor, decided: Decided) -> Response:
    return visitor.report(decided.summary, "warning" if decided.warnings else "done")


PAGES = (
    Page("/queue", queue, label="Queue"),
    Page("/approve", approve, method="POST"),
    Page("/reject", reject, method="POST"),
)
