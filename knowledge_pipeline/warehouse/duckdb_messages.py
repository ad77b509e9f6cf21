"""What passes between the DuckDB engine and its child process."""

from dataclasses import dataclass

from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.warehouse.model import Limits

OUT_OF_MEMORY = 3  # the child's exit code


@dataclass(frozen=True, slots=True)
class Request:
    file: str
    allowed_directories: tuple[str, ...]
    statements: tuple[str, ...]
    limits: Limits


@dataclass(frozen=True, slots=True)
class Failure:
    kind: ErrorKind
    message: str
