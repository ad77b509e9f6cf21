"""One call of another tool that carried SQL: what memory adds to its result, and what memory learns from it."""

import logging
import re
import threading
from functools import cached_property
from itertools import islice

from cachetools import TTLCache
from pydantic import BaseModel

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.delivery.consultation import Manner
from knowledge_pipeline.delivery.conversations import Reply, close_visit
from knowledge_pipeline.delivery.query import FRESH_MILLISECONDS, advise_query, names_our_table, record_query
from knowledge_pipeline.delivery.visits import UNCONSULTED, Advice
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.importing.scripts import split_statements
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.server.arguments import Name, Text
from knowledge_pipeline.server.commands.chats import Chat
from knowledge_pipeline.server.text import HEADING, as_context, as_structured, worth_saying
from knowledge_pipeline.sqltext.templates import rendered
from knowledge_pipeline.warehouse.failures import ErrorClass, classify

MAX_STATEMENTS = 10
_COPY = re.compile(r"copy\s*\((.*)\)\s*to\b", re.IGNORECASE | re.DOTALL)
# After a longer query memory is asked again, since a note may have been withdrawn meanwhile.
_PREPARED: TTLCache[tuple[Caller, str | None], "Observation"] = TTLCache(1000, FRESH_MILLISECONDS / 1000)
_LOCK = threading.Lock()
log = logging.getLogger(__name__)


class Outcome(BaseModel):
    error: str | None = None  # what looks like one in the tool's output
    sql_failed: bool = False  # the tool said so itself
    milliseconds: float | None = None


class SqlCall(Chat):
    sql: list[str]
    question: Text | None = None
    outcome: Outcome | None = None  # left out unless the tool ran the SQL
    beside: int = 0  # the bytes of the tool's own result
    is_shown: bool = True  # whether the result has room for notes
    is_logged: bool = True  # the proxy logs with a second call, so that its result need not wait
    ticket: Name | None = None  # the same for `prepare` and `observe`


def prepare(runtime: Runtime, caller: Caller, given: SqlCall) -> Reply:
    """Chooses the notes while the other tool works, for `observe` to take if the SQL succeeds."""
    observation = Observation(runtime, caller, given)
    _ = observation.advice_if_it_runs
    with _LOCK:
        _PREPARED[caller, given.ticket] = observation
    return {}


def observe(runtime: Runtime, caller: Caller, given: SqlCall) -> Reply:
    """The `knowledge` for the result, its `text`, and any `failure` of memory that the user should hear of."""
    with _LOCK:
        observation = _PREPARED.pop((caller, given.ticket), None) if given.ticket else None
    observation = observation or Observation(runtime, caller, given)
    if (outcome := given.outcome) and outcome.error and not _is_about_sql(outcome):
        outcome = None
    reply = observation.reply(outcome, given.beside) if given.is_shown else {}
    if outcome and given.is_logged:
        observation.record(outcome)
    knowledge = {"about": HEADING} | as_structured(worth_saying(reply))
    failure = next((warning for warning in reply.get("warnings", ()) if warning.startswith(UNCONSULTED)), None)
    return {"knowledge": knowledge, "text": as_context(reply), "failure": failure}


def _is_about_sql(outcome: Outcome) -> bool:
    """A row may look like an error, and a shell's command may fail for another cause."""
    return outcome.sql_failed or classify(outcome.error or "").error_class is not ErrorClass.OTHER


class Observation:
    """A failure of memory becomes a warning in the reply, so that the other tool works whatever becomes of ours."""

    def __init__(self, runtime: Runtime, caller: Caller, given: SqlCall) -> None:
        self._visit = given.visit(runtime, caller, logs=True)
        self._connection, self._question = given.connection, given.question or given.last_prompt(runtime, caller)
        every = (sql for text in given.sql for _, sql in split_statements(rendered(text)))
        self._statements = [copy[1] if (copy := _COPY.match(sql)) else sql for sql in islice(every, MAX_STATEMENTS)]

    @cached_property
    def advice_if_it_runs(self) -> Advice:
        return self._advice(Outcome())

    def reply(self, outcome: Outcome | None, beside: int) -> Reply:
        """Text that names no table of ours gets nothing, not even the briefing."""
        advice = self.advice_if_it_runs if outcome and not outcome.error else self._advice(outcome)
        if not advice.connection:
            return advice.model_dump(mode="json")
        return close_visit(self._visit, advice, beside=beside)

    def record(self, outcome: Outcome) -> None:
        milliseconds = outcome.milliseconds if len(self._statements) == 1 else None
        for sql in self._at_fault(outcome.error) if outcome.error else self._statements:
            try:
                record_query(self._visit, sql, self._connection, outcome.error, milliseconds)
            except KnowledgeError as error:
                if error.is_outage:
                    log.warning("A statement was not logged. %s", error.message)
                    return

    def _advice(self, outcome: Outcome | None) -> Advice:
        replies = []
        error = outcome.error if outcome else None
        at_fault = self._at_fault(error) if error else []
        foresee = not outcome and len(self._statements) == 1
        # A failure on a table that we do not know still gets suggestions, if there is one catalog to take them from.
        explained = at_fault if len(self._visit.caller.within(self._connection)) == 1 else []
        for sql in self._statements:
            try:
                if sql in explained or names_our_table(self._visit, sql, self._connection):
                    about = (self._connection, self._question, error if sql in at_fault else None)
                    replies.append(advise_query(self._visit, sql, *about, Manner(foresee)))
            except KnowledgeError as failure:
                if failure.kind is not ErrorKind.INVALID:
                    replies.append(Advice.without_memory(failure, connection=""))
                if failure.is_outage:
                    break
        return Advice.merged(replies)

    def _at_fault(self, error: str) -> list[str]:
        """Of several statements, the first that has the name in the error."""
        if len(self._statements) == 1:
            return self._statements
        word = classify(error).word
        return [sql for sql in self._statements if word and word in sql.casefold()][:1]
