"""Our marked blocks within people's Markdown.

    **Correction (insight 12):** Amounts are in cents. (knowledge-pipeline 12-3fa9c1)

The marks are visible words, since DataHub's editor drops HTML comments when a person saves. The code seals the
block's words, so an edit shows without our keeping them. A second code seals ingested text that we copied in.
"""

import hashlib
import re
from dataclasses import dataclass

SEPARATOR = "\n\n"
_BLOCK = re.compile(
    r"\*\*[A-Za-z ]{1,30} \(insight (?P<id>\d+)\):\*\*\s(?P<words>.*?)\s"
    r"\(knowledge-pipeline (?P=id)-(?P<seal>[0-9a-f]{6})(?:-(?P<copy>[0-9a-f]{6}))?\)",
    re.DOTALL,
)
_MARKDOWN = re.compile(r"[\\`*\[~]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_AUTOLINK = re.compile(r"\[([^\[\]]+)\]\((?:https?://|mailto:)?\1\)")


@dataclass(frozen=True)
class Author:
    """The insight that a mark belongs to."""

    insight_id: int
    salt: str  # tells it from the insight that has the same id in another store

    def seal(self, words: str) -> str:
        """The same after DataHub's editor, which escapes, respaces and links text that nobody touched."""
        return _code(self.salt + " ".join(_AUTOLINK.sub(r"\1", words.replace("\\", "")).split()))

    def mark(self, words: str) -> str:
        return f"knowledge-pipeline {self.insight_id}-{self.seal(words)}"

    def named_in(self, text: str) -> bool:
        """Whether any part of one of its marks is there."""
        return f"knowledge-pipeline {self.insight_id}-" in text or f"(insight {self.insight_id}):" in text


def add_block(edited: str, ingested: str, author: Author, heading: str, text: str) -> str:
    """Edited text hides the ingested, so the first block brings a copy of that along."""
    words = _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split())).replace("(knowledge-pipeline ", "(knowledge pipeline ")
    before = edited or ingested
    copy = f"-{_code(without_blocks(before))}" if before and (not edited or is_copy(edited)) else ""
    block = f"**{heading} (insight {author.insight_id}):** {words} ({author.mark(words)}{copy})"
    return SEPARATOR.join(filter(None, (before, block)))


def has_block(text: str, author: Author) -> bool:
    """Also if someone has since changed the words between its marks."""
    return any(int(block["id"]) == author.insight_id for block in _BLOCK.finditer(text))


def remove_block(text: str, author: Author) -> str:
    """Unless someone changed it. With the last block goes a copy of the ingested text that nobody changed."""
    for block in _BLOCK.finditer(text):
        if int(block["id"]) == author.insight_id and block["seal"] == author.seal(block["words"]):
            rest = _cut(text, block)
            return "" if block["copy"] == _code(rest) else rest
    return text


def without_blocks(text: str) -> str:
    for block in reversed(list(_BLOCK.finditer(text))):
        text = _cut(text, block)
    return text


def without_marks(text: str) -> str:
    return _BLOCK.sub(lambda block: re.sub(r"\\(.)", r"\1", block["words"]), text)


def is_copy(text: str) -> bool:
    """Whether all but the blocks is our copy of the ingested text."""
    rest = _code(without_blocks(text))
    return any(block["copy"] == rest for block in _BLOCK.finditer(text))


def _cut(text: str, block: re.Match[str]) -> str:
    before, after = text[: block.start()], text[block.end() :]
    if not before:
        return after.removeprefix(SEPARATOR)
    # Words that someone typed right behind the block keep their own paragraph.
    return before + after if after and not after.startswith("\n") else before.removesuffix(SEPARATOR) + after


def _code(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:6]
