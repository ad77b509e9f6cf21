"""The notes that no agent is handed: stale ones, and archived ones."""

from starlette.responses import Response

from knowledge_pipeline.actions import decisions, review
from knowledge_pipeline.web.visitors import Page, Visitor


def stale(visitor: Visitor) -> Response:
    found = review.review_stale(visitor.runtime, visitor.caller, offset=visitor.offset)
    return visitor.render_rows("stale.html", found.notes, found=found)


def archived(visitor: Visitor) -> Response:
    found = review.list_archived(visitor.runtime, visitor.caller, visitor.offset)
    return visitor.render_rows("archived.html", found.notes, found=found)


def confirm(visitor: Visitor) -> Response:
    decided = decisions.confirm(visitor.runtime, visitor.caller, visitor.ids("id"))
    return visitor.report(decided.summary, "warning" if decided.warnings else "done")


PAGES = (
    Page("/stale", stale, label="Stale"),
    Page("/archived", archived, label="Archived"),
    Page("/confirm", confirm, method="POST"),
)
