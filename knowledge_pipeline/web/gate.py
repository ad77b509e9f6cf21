"""What stands before every page: who is asking, whether a form is ours, and how a failure looks.

The server has checked Host and Origin by now.
"""

import hmac
import logging
from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import parse_qsl, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import Response

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import ErrorKind, KnowledgeError, trace_of
from knowledge_pipeline.identity.tokens import Authenticator
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.web import signin
from knowledge_pipeline.web.visitors import Exchange, Page, Visitor

MAX_FORM_BYTES = 256_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
STATUSES = {
    ErrorKind.FORBIDDEN: 403,
    ErrorKind.NOT_FOUND: 404,
    ErrorKind.CONFLICT: 409,
    ErrorKind.TOO_LARGE: 413,
    ErrorKind.RATE_LIMITED: 429,
    ErrorKind.INTERNAL: 500,
    ErrorKind.UNAVAILABLE: 503,
    ErrorKind.TIMEOUT: 504,
}
UNCHECKED = KnowledgeError(
    ErrorKind.UNAVAILABLE, "Your sign-in could not be checked just now. `knowledge-pipeline doctor` gives the cause."
)
Answer = Callable[[Exchange], Response]
log = logging.getLogger(__name__)


class Gate:
    def __init__(self, runtime: Runtime, pages: Sequence[Page]) -> None:
        self._runtime = runtime
        self._pages = pages
        self._authenticator = Authenticator(runtime)

    def endpoint(self, answer: Answer) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            exchange = Exchange(self._runtime, request, request.query_params)
            try:
                if request.method == "POST":
                    exchange = Exchange(self._runtime, request, await _form(request))
                response = await run_in_threadpool(answer, exchange)
            except KnowledgeError as error:
                # Whoever asks is not known yet, so is told no address.
                response = _failure(exchange, UNCHECKED if error.kind is ErrorKind.UNAVAILABLE else error)
            except Exception as error:
                log.error("The page %s failed with %s", request.url.path, trace_of(error))
                response = _failure(exchange, KnowledgeError(ErrorKind.INTERNAL, "See the server's log for the cause."))
            response.headers.update(HEADERS)
            return response

        return respond

    def guarded(self, page: Page) -> Answer:
        def answer(visitor: Visitor) -> Response:
            if page.tool not in visitor.caller.tools:
                message = f"The {visitor.caller.persona} persona may not do this. Ask an admin."
                raise KnowledgeError(ErrorKind.FORBIDDEN, message)
            return page.answer(visitor)

        return self.signed_in(answer)

    def signed_in(self, answer: Callable[[Visitor], Response]) -> Answer:
        def checked(exchange: Exchange) -> Response:
            posted = exchange.request.method == "POST"
            if not (visitor := self._visitor(exchange)):
                back = exchange.back() if posted else exchange.here
                return exchange.redirect("/sign-in" if back == "/" else f"/sign-in?{urlencode({'back': back})}")
            try:
                if posted and not hmac.compare_digest(visitor.text("csrf").encode(), visitor.csrf.encode()):
                    raise KnowledgeError(ErrorKind.FORBIDDEN, "That form is from another session. Reload its page.")
                return answer(visitor)
            except KnowledgeError as error:
                if posted and error.kind is not ErrorKind.FORBIDDEN:
                    return visitor.report(error.message, "error")
                return _failure(visitor, error)

        return checked

    def sign_in(self, exchange: Exchange) -> Response:
        try:
            if exchange.request.method == "POST":
                cookie = signin.open_by_credential(self._runtime, self._authenticator, exchange.text("credential"))
            elif exchange.request.method == "GET" and exchange.text("link"):
                cookie = signin.open_by_link(self._runtime, exchange.text("link"))
            else:
                return exchange.render("sign_in.html", back=exchange.back())
        except KnowledgeError as error:
            if error.kind is ErrorKind.UNAVAILABLE:
                raise
            if exchange.request.method == "GET" and self._visitor(exchange):  # a second click on the same link
                return exchange.redirect("/")
            notice = ("error", error.message)
            return exchange.render("sign_in.html", STATUSES.get(error.kind, 400), back=exchange.back(), notice=notice)
        response = exchange.redirect(exchange.back())
        exchange.set_cookie(response, "session", cookie, signin.SESSION_HOURS * 3600)
        return response

    def sign_out(self, visitor: Visitor) -> Response:
        signin.close_session(self._runtime, visitor.secret)
        response = visitor.redirect("/sign-in")
        visitor.set_cookie(response, "session", "", 0)
        return response

    def _visitor(self, exchange: Exchange) -> Visitor | None:
        scheme, _, secret = exchange.request.headers.get("authorization", "").partition(" ")
        caller: Caller | None = None
        if scheme.lower() == "bearer":
            caller = self._authenticator.authenticate(secret.strip())
        elif secret := exchange.cookie("session") or "":
            caller = signin.session_caller(self._runtime, self._authenticator, secret)
        if caller is None:
            return None
        navigation = [page for page in self._pages if page.label and page.tool in caller.tools]
        return Visitor(self._runtime, exchange.request, exchange.fields, caller, secret, navigation)


async def _form(request: Request) -> ImmutableMultiDict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            raise KnowledgeError(ErrorKind.TOO_LARGE, f"A form has at most {MAX_FORM_BYTES:,} bytes. Shorten the text.")
    return ImmutableMultiDict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def _failure(exchange: Exchange, error: KnowledgeError) -> Response:
    return exchange.render("failure.html", STATUSES.get(error.kind, 400), error=error)
