"""DataHub's names for datasets and their fields."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,]+),(.+),(\w+)\)", re.IGNORECASE)
_FIELD = re.compile(r"urn:li:schemaField:\((urn:li:dataset:\(.+\)),(.+)\)", re.IGNORECASE)


@dataclass(frozen=True)
class Urn:
    dataset: str  # the dataset's own URN
    platform: str
    name: str
    env: str
    column: str | None = None


def parse_urn(text: str) -> Urn | None:
    field = _FIELD.fullmatch(text)
    dataset = _DATASET.fullmatch(field[1] if field else text)
    if not dataset:
        return None
    column = column_name(unquote(field[2])) if field else None
    return Urn(dataset[0], dataset[1], unquote(dataset[2]), dataset[3], column)


@lru_cache(maxsize=10_000)
def column_name(field_path: str) -> str:
    """`[version=2.0].[type=struct].a.[type=string].b` is `a.b`."""
    return re.sub(r"\[\w+=[^\]]*\]\.?", "", field_path).rstrip(".")


def escape(name: str) -> str:
    """Encode the characters that DataHub reserves within a URN, and no others."""
    return re.sub("[,()\u241f]", lambda reserved: quote(reserved[0]), name)
