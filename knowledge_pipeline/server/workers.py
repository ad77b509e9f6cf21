"""Serves HTTP from several processes on one port.

The first process serves no request. It replaces a worker that dies, and keeps what all of them share in its memory.
"""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from typing import Any

from knowledge_pipeline.actions.sessions import LocalQuestions, Questions
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.identity.rates import LocalTally, Tally
from knowledge_pipeline.settings import MIN_STORE_CONNECTIONS, Settings

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # prometheus_client reads it as it is imported
START_SECONDS = 30
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What is not in the store: rate limits must hold while that is down, and a question is never stored."""

    tally: Tally = field(default_factory=LocalTally)
    questions: Questions = field(default_factory=LocalQuestions)


# Serves until SIGTERM. The flag says whether it may start a background pass.
Serve = Callable[[Settings, socket.socket, Shared, bool], None]


@dataclass(frozen=True)
class _Worker:
    process: BaseProcess
    started: float


def serve_with_workers(serve: Serve, settings: Settings, listener: socket.socket, housekeeping: bool) -> None:
    """Returns on SIGINT or SIGTERM, once every worker has ended."""
    with TemporaryDirectory(prefix="knowledge-pipeline-metrics-") as metrics:
        os.environ[METRICS_FOLDER] = metrics
        pool = _Pool(serve, share_of(settings), listener)
        for number in range(settings.server.workers):
            pool.add(housekeeping and not number)
        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, lambda *_: pool.stop())
        pool.run()


def share_of(settings: Settings) -> Settings:
    """One worker's settings: its part of the connections to the store, and of the queries that may run at once."""
    server, query = settings.server, settings.query
    connections = server.store_connections // server.workers
    if connections < MIN_STORE_CONNECTIONS:
        raise KnowledgeError(
            ErrorKind.INVALID,
            f"{server.workers} workers need {server.workers * MIN_STORE_CONNECTIONS} connections to the store. "
            "Use fewer workers, or raise `server.store_connections`.",
        )
    shares = {
        "server": server.model_copy(update={"store_connections": connections}),
        "query": query.model_copy(update={"max_concurrent": max(1, query.max_concurrent // server.workers)}),
    }
    return settings.model_copy(update=shares)


class _Pool:
    def __init__(self, serve: Serve, settings: Settings, listener: socket.socket) -> None:
        self._arguments = serve, settings, listener
        self._workers: dict[Connection, _Worker] = {}
        self._stopping = False
        self._failure: KnowledgeError | None = None

    def add(self, housekeeping: bool = False) -> None:
        ours, theirs = multiprocessing.Pipe()
        spawning = multiprocessing.get_context("spawn")
        process = spawning.Process(target=_work, args=(*self._arguments, theirs, housekeeping))
        process.start()
        theirs.close()
        self._workers[ours] = _Worker(process, time.monotonic())

    def stop(self) -> None:
        self._stopping = True
        for worker in self._workers.values():
            worker.process.terminate()

    def run(self) -> None:
        shared = Shared()
        while self._workers:
            ready = wait(list(self._workers))
            for line in [line for line in self._workers if line in ready]:
                try:
                    part, arguments = line.recv()
                    line.send(getattr(shared, part)(*arguments))
                except (EOFError, OSError):
                    self._replace(line)
        if self._failure:
            raise self._failure

    def _replace(self, line: Connection) -> None:
        line.close()
        worker = self._workers.pop(line)
        worker.process.join()
        code = worker.process.exitcode or 0
        if self._stopping:
            return
        if code > 0 and time.monotonic() < worker.started + START_SECONDS:  # the next would fail in the same way
            self._failure = KnowledgeError(ErrorKind.UNAVAILABLE, "A worker failed as it started. The log says why.")
            self.stop()
        else:
            log.warning("A worker ended with code %d. Starting another.", code)
            self.add()


def _work(serve: Serve, settings: Settings, listener: socket.socket, line: Connection, housekeeping: bool) -> None:
    turn = threading.Lock()

    def ask(part: str, *arguments: object) -> Any:
        with turn:
            line.send((part, arguments))
            return line.recv()

    threading.Thread(target=_end_with_parent, name="await the parent's end", daemon=True).start()
    serve(settings, listener, Shared(partial(ask, "tally"), partial(ask, "questions")), housekeeping)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
