"""A dbt model's text as SQL, near enough to tell what it reads."""

import re

_TAG = re.compile(r"\{\{(?P<value>.*?)(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)|\{#.*?(?:#\}|\Z)", re.DOTALL)
_OPENING = re.compile(r"\{\{-?\s*(?:ref|source|config|var)\s*\(|\{%-?\s*(?:if|for|set|macro)\b")
_RELATION = re.compile(r"""-?\s*(?:ref|source)\s*\((?:\s*['"][\w-]+['"]\s*,)?\s*['"](\w+)['"]""")


def is_template(text: str) -> bool:
    return bool(_OPENING.search(text))


def rendered(text: str) -> str:
    """With each `ref` and `source` as its name, any other value as NULL, and every line where it was."""

    def stand_in(tag: re.Match[str]) -> str:
        value = tag["value"]
        if value is None or value.lstrip("- \t\n").startswith("config"):
            word = ""
        else:
            word = relation[1] if (relation := _RELATION.match(value)) else "NULL"
        return word + "\n" * tag[0].count("\n")

    return _TAG.sub(stand_in, text) if is_template(text) else text
