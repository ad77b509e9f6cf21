"""What every provider's model does."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from enum import Enum, auto
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.errors import ErrorKind, KnowledgeError

Vectors = NDArray[np.float32]
Result = TypeVar("Result")


class Purpose(Enum):
    QUERY = auto()
    NOTE = auto()


class EmbeddingError(KnowledgeError):
    def __init__(self, message: str) -> None:
        super().__init__(ErrorKind.UNAVAILABLE, message)


class Model(Protocol):
    name: str
    retry_seconds: float  # between probes of a model that failed

    def embed(self, texts: Sequence[str], purpose: Purpose, seconds: float) -> Vectors:
        """A row for each text, or `EmbeddingError`. Waits on the network for `seconds` at most."""

    def close(self) -> None: ...


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this thread does not hold up the process's exit when it hangs."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="embedding", daemon=True).start()
    return future
