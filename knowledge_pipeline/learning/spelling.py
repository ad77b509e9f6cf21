"""How alike two names are, to someone who guessed one and meant the other."""

import re
from functools import lru_cache

from rapidfuzz.distance import OSA

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_PLURAL = re.compile(r"(?<=ss)es$|(?<=[^su])s$|(?<=[xh])es$")


@lru_cache(maxsize=65_536)
def words(name: str) -> tuple[str, ...]:
    """`OrderItems` and `order_item` give the same."""
    return tuple(_PLURAL.sub("", re.sub("ies$", "y", word.casefold())) for word in _WORDS.findall(name)) or (name,)


def coverage(name: str, other: str) -> float:
    """The share of `name`'s words that `other` has, whole, cut short or mistyped."""
    own, others = words(name), words(other)
    if "".join(own) == "".join(others):
        return 1
    return sum(max(_likeness(word, candidate) for candidate in others) for word in own) / len(own)


def resemblance(name: str, other: str) -> float:
    return (coverage(name, other) + coverage(other, name)) / 2


@lru_cache(maxsize=65_536)
def _likeness(word: str, other: str) -> float:
    if word == other:
        return 1
    short, long = sorted((word, other), key=len)
    if len(short) >= 3 and (long.startswith(short) or long.endswith(short)):
        return 0.8
    similarity = OSA.normalized_similarity(word, other)
    if similarity >= 0.7:
        return similarity
    letters = iter(long)
    is_abbreviation = len(short) >= 2 and short[0] == long[0] and all(letter in letters for letter in short)
    return 0.5 if is_abbreviation else 0
