"""Who is signed in to the pages."""

from starlette.responses import Response

from knowledge_pipeline.web import signin
from knowledge_pipeline.web.rendering import counted
from knowledge_pipeline.web.visitors import Page, Visitor


def sign_ins(visitor: Visitor) -> Response:
    found = signin.list_sign_ins(visitor.runtime, visitor.caller, visitor.secret, visitor.offset)
    return visitor.render_rows("sign_ins.html", found.items, found=found)


def end(visitor: Visitor) -> Response:
    ended = signin.end_sign_ins(visitor.runtime, visitor.caller, visitor.ids("id"), visitor.text("email") or None)
    return visitor.report(f"Ended {counted(ended, 'sign-in')}.")


PAGES = (
    Page("/sign-ins", sign_ins, label="Sign-ins", section="Admin"),
    Page("/sign-ins/end", end, method="POST"),
)
