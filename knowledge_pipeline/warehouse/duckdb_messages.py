"""What passes between the DuckDB engine and its child process."""

from dataclasses import dataclass
from pathlib import Path

from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.warehouse.model import Limits

OUT_OF_MEMORY = 3  # the child's exit code


@dataclass(frozen=True, slots=True)
class Request:
    file: Path
    allowed_directories: tuple[str, ...]
    statements: tuple[str, ...]
    limits: Limits


@dataclass(frozen=True, slots=True)
class Refusal:
    kind: ErrorKind
    message: str
