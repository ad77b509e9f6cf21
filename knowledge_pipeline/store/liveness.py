"""Notice a store that has gone silent. A frozen server or a cut network gives no error, so a call would hang."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout

RECOVERY_PROBE_SECONDS = 30
_Result = TypeVar("_Result")


class SilenceError(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("it has gone silent")


class WatchedConnection(psycopg.Connection[Any]):
    """Calls `on_silence` after each `patience` seconds without a word from the server. If that raises, it closes."""

    patience = math.inf
    limit = math.inf  # seconds after which a statement is given up, even if the store answers others
    on_silence: Callable[[], None]

    def wait(self, gen: PQGen[_Result], *arguments: Any, **options: Any) -> _Result:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except SilenceError:
            self.close()
            raise

    def _watched(self, exchange: PQGen[_Result]) -> PQGen[_Result]:
        started = since = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                ready = yield awaited
                if not ready and time.monotonic() - since > self.patience:
                    if time.monotonic() - started > self.limit:
                        raise SilenceError
                    self.on_silence()
                    since = time.monotonic()
                awaited = exchange.send(ready)
        except StopIteration as done:
            result: _Result = done.value
            return result


class Liveness:
    """Tells a slow statement from a silent store, by asking on a new connection.

    Once the store is silent, calls fail at once, while one thread waits for it to answer again.
    """

    def __init__(self, patience: float, probe_seconds: int) -> None:
        self._patience, self._probe_seconds = patience, probe_seconds
        self._address: dict[str, Any] = {}
        self._probing = threading.Lock()
        self._answered_at = -math.inf
        self._waiter: threading.Thread | None = None

    def connect(self, address: dict[str, Any]) -> WatchedConnection:
        self.require()
        self._address = address
        try:
            return self._open(math.ceil(self._patience + self._probe_seconds), self._patience, self._doubt)
        except ConnectionTimeout:
            with self._probing:
                self._await_return()
            raise

    def require(self) -> None:
        if self._waiter:
            raise SilenceError

    def close(self) -> None:
        self._waiter = None

    def _open(self, seconds: int, patience: float, on_silence: Callable[[], None]) -> WatchedConnection:
        connection = WatchedConnection.connect(**{**self._address, "connect_timeout": seconds})
        connection.patience, connection.on_silence = patience, on_silence
        return connection

    def _doubt(self) -> None:
        with self._probing:
            if not self._waiter and time.monotonic() - self._answered_at > self._patience:
                if self._answers(self._probe_seconds):
                    self._answered_at = time.monotonic()
                else:
                    self._await_return()
        self.require()

    def _answers(self, seconds: int) -> bool:
        try:
            with self._open(seconds, seconds, _give_up) as connection:
                connection.execute("SELECT")  # a pooler admits a client whatever the server behind it does
        except (ConnectionTimeout, SilenceError):
            return False
        except psycopg.Error:
            pass  # a refusal is an answer, and each call gets its own at once
        return True

    def _await_return(self) -> None:
        def wait() -> None:
            while self._waiter is threading.current_thread():
                if self._answers(RECOVERY_PROBE_SECONDS):
                    self._waiter = None

        if not self._waiter:
            self._waiter = waiter = threading.Thread(target=wait, name="await the store", daemon=True)
            waiter.start()


def _give_up() -> None:
    raise SilenceError
