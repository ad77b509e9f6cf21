"""Post a message as Slack takes it. The URL is a secret, so no error or log holds it."""

import logging

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from knowledge_pipeline.errors import ErrorKind, KnowledgeError

ATTEMPTS = 4
TIMEOUT_SECONDS = 5
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 10
_PASSING = (408, 429)


def post(url: str, text: str) -> None:
    """It is tried again while the cause may pass."""
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each URL
    retrying = Retrying(
        stop=stop_after_attempt(ATTEMPTS), wait=_wait, retry=retry_if_exception(_may_pass), reraise=True
    )
    try:
        retrying(lambda: httpx.post(url, json={"text": text}, timeout=TIMEOUT_SECONDS).raise_for_status())
    except httpx.HTTPStatusError as error:
        cause = f"answered {error.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        cause = f"could not be reached ({type(error).__name__})"
    else:
        return
    message = f"The webhook {cause}. The digest will be sent again; check `notify.webhook_url`."
    raise KnowledgeError(ErrorKind.UNAVAILABLE, message)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in _PASSING
    return isinstance(error, httpx.TransportError)


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.response.headers.get("retry-after", "") if isinstance(error, httpx.HTTPStatusError) else ""
    seconds = float(asked) if asked.isdecimal() else FIRST_WAIT_SECONDS * 2.0 ** (state.attempt_number - 1)
    return min(seconds, LONGEST_WAIT_SECONDS)
