"""A run's sessions, summed up by way and by question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from knowledge_pipeline.evaluation import intervals
from knowledge_pipeline.evaluation.intervals import Estimate
from knowledge_pipeline.evaluation.questions import GradedQuestion
from knowledge_pipeline.evaluation.sessions import Run, Trial
from knowledge_pipeline.evaluation.ways import Way


@dataclass(frozen=True)
class Figures:
    right: Estimate  # a share
    tokens: Estimate | None  # for one question; None if the model's server did not count them
    tool_calls: Estimate


@dataclass(frozen=True)
class Asked:
    line: int
    question: str
    expected: str
    sessions: dict[Way, list[Trial]]


@dataclass(frozen=True)
class Report:
    model: str
    ways: dict[Way, Figures]
    memory_on_minus: dict[Way, Figures]
    questions: list[Asked]
    problems: list[str]


@dataclass(frozen=True)
class _Means:
    """One value for each question."""

    right: list[float]
    tokens: list[float]
    tool_calls: list[float]


def summarize(model: str, questions: Sequence[GradedQuestion], run: Run) -> Report:
    by_line: dict[int, dict[Way, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for session in run.sessions:
        by_line[session.line][session.way].append(session)
    asked = [Asked(q.line, q.text, str(q.answer), dict(by_line[q.line])) for q in questions if q.line in by_line]
    counted = all(session.tokens is not None for session in run.sessions)
    means = {way: _means([question.sessions[way] for question in asked]) for way in Way}
    ways = {
        way: Figures(
            intervals.share(own.right), intervals.mean(own.tokens) if counted else None, intervals.mean(own.tool_calls)
        )
        for way, own in means.items()
    }
    on = means.pop(Way.MEMORY_ON)
    gains = {
        way: Figures(
            intervals.share_gain(on.right, other.right),
            intervals.mean_gain(on.tokens, other.tokens) if counted else None,
            intervals.mean_gain(on.tool_calls, other.tool_calls),
        )
        for way, other in means.items()
    }
    return Report(model, ways, gains, asked, run.problems)


def _means(repeats: Sequence[Sequence[Trial]]) -> _Means:
    return _Means(
        [fmean(session.right for session in sessions) for sessions in repeats],
        [fmean(session.tokens or 0 for session in sessions) for sessions in repeats],
        [fmean(len(session.steps) for session in sessions) for sessions in repeats],
    )
