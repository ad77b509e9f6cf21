"""Questions with known answers, and whether a model's answer is the known one."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from dateutil import parser

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.importing.lines import LineError
from knowledge_pipeline.importing.questions import COLUMNS, read_questions
from knowledge_pipeline.importing.records import Record

MAX_ANSWER = 200
_SIGNS = str.maketrans({"\u2212": "-"} | dict.fromkeys("$€£¥%'\u2019 "))
_DECIMAL_MARKS = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?", re.ASCII),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d{1,2})?", re.ASCII),
}
# Two numbers and a month, or three numbers, with a full year.
_DAY = re.compile(r"(?=.*\b\d{4}\b)(?=.*\d\D+\d)\w+[ /.,-]+\w+[ /.,-]+\d+(?:[ T]00:00(?::00)?)?")


@dataclass(frozen=True)
class GradedQuestion:
    line: int
    text: str
    answer: str | Decimal
    tolerance: Decimal = Decimal(0)

    def accepts(self, given: str) -> bool:
        """Only an answer's first number counts, so a list of guesses gains nothing."""
        if isinstance(self.answer, str):
            return _words(given) == _words(self.answer) or _days(given) == {self.answer}
        found = _DECIMAL_MARKS["."].search(re.sub("[$€£¥]", "", given.replace("\u2212", "-")))
        return found is not None and abs(Decimal(found[0].replace(",", "")) - self.answer) <= self.tolerance


@dataclass(frozen=True)
class _Written:
    line: int
    question: str
    answer: str
    tolerance: str


def load_questions(file: Path, encoding: str = "utf-8") -> list[GradedQuestion]:
    rows = read_questions(file, encoding, _written)
    # A number that reads only one way, such as 12.50 or 12,50, shows how the file means 1,250.
    readings = [_readings(text) for row in rows for text in (row.answer, row.tolerance)]
    marks = {mark for found in readings if len(found) == 1 for mark in found}
    try:
        return [_question(row, marks) for row in rows]
    except LineError as error:
        raise KnowledgeError(ErrorKind.INVALID, f"{file}: {error}") from None


def _written(record: Record, question: str) -> _Written:
    answer, tolerance = record.text(COLUMNS["answer"]), record.text(COLUMNS["tolerance"])
    if not _words(answer):
        raise LineError("It has no `answer`.")
    if max(len(answer), len(tolerance)) > MAX_ANSWER:
        raise LineError(f"An answer is one value, of at most {MAX_ANSWER} characters.")
    if len(days := _days(answer)) > 1:
        raise LineError(f"`{answer}` may be {' or '.join(sorted(days))}. Write the one that you mean.")
    if tolerance and not (_readings(tolerance) and _readings(answer)):
        raise LineError(
            "`tolerance` is a number or a percentage, such as 0.5 or 1%, beside an answer that is a number."
        )
    return _Written(record.line, question, days.pop() if days else answer, tolerance)


def _question(row: _Written, marks: set[str]) -> GradedQuestion:
    if not _readings(row.answer):
        return GradedQuestion(row.line, row.question, row.answer)
    answer = _number(row.line, row.answer, marks)
    if not row.tolerance:  # whatever rounds to the answer as it is written
        return GradedQuestion(row.line, row.question, answer, Decimal("0.5").scaleb(int(answer.as_tuple().exponent)))
    scale = answer / 100 if "%" in row.tolerance else 1
    return GradedQuestion(row.line, row.question, answer, abs(_number(row.line, row.tolerance, marks) * scale))


def _number(line: int, text: str, marks: set[str]) -> Decimal:
    found = _readings(text)
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if len(marks) == 1:
        return found[next(iter(marks))]
    if not marks and "," not in text:
        return found["."]
    raise LineError(f"line {line}: `{text}` may be {found['.']} or {found[',']}. Write every number as 1234.5.")


def _readings(text: str) -> dict[str, Decimal]:
    """The number that the text is, by each decimal mark that makes it one."""
    bare = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", unicodedata.normalize("NFKC", text).translate(_SIGNS))
    return {
        mark: Decimal(bare.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _DECIMAL_MARKS.items()
        if pattern.fullmatch(bare)
    }


def _days(text: str) -> set[str]:
    """Each day that the text may be, as 2024-01-31."""
    if not _DAY.fullmatch(text):
        return set()
    try:
        orders = (False,) if text[:4].isdigit() else (False, True)
        return {parser.parse(text, dayfirst=order, ignoretz=True).date().isoformat() for order in orders}
    except (ValueError, OverflowError):
        return set()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
