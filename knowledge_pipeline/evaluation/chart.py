"""A report as three bar charts."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.evaluation.intervals import Estimate
from knowledge_pipeline.evaluation.report import Report
from knowledge_pipeline.evaluation.ways import Way

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
COLOURS = {Way.DIRECT: "#c3c9d4", Way.MEMORY_OFF: "#8f9bb0", Way.MEMORY_ON: "#5b83ee"}


def require_drawable(file: Path) -> None:
    """Asked before a run, which may cost hours."""
    if not find_spec("matplotlib"):
        message = "A chart needs the `eval` extra: pip install 'knowledge-pipeline[eval]'."
        raise KnowledgeError(ErrorKind.UNAVAILABLE, message)
    if file.suffix.lower() not in FORMATS:
        raise KnowledgeError(ErrorKind.INVALID, f"A chart's name ends in one of {', '.join(FORMATS)}.")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise KnowledgeError(ErrorKind.INVALID, f"Cannot write in {file.parent}. Give --chart another folder.")


def draw(report: Report, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4), dpi=130, layout="constrained")
    figure.suptitle(f"{report.model}, {len(report.questions)} question(s), with 95% intervals", parse_math=False)
    right, tokens, calls = figure.subplots(1, 3)
    _bars(right, "Right answers", "{x:.0%}", {way: own.right for way, own in report.ways.items()})
    _bars(tokens, "Tokens a question", "{x:,.0f}", {way: own.tokens for way, own in report.ways.items()})
    _bars(calls, "Tool calls a question", "{x:.1f}", {way: own.tool_calls for way, own in report.ways.items()})
    right.set_ylim(0, 1.02)
    try:
        figure.savefig(file)
    except OSError as error:
        raise KnowledgeError(ErrorKind.UNAVAILABLE, f"Cannot write the chart to {file}: {error.strerror}.") from None


def _bars(axes: "Axes", title: str, form: str, estimates: Mapping[Way, Estimate | None]) -> None:
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.yaxis.set_major_formatter(form)
    for place, (way, estimate) in enumerate(estimates.items()):
        label = f"{way.label}\n{form.format(x=estimate.value) if estimate else 'not counted'}"
        axes.bar(label, estimate.value if estimate else 0, 0.65, color=COLOURS[way])
        if estimate and estimate.low is not None and estimate.high is not None:
            axes.plot([place, place], [estimate.low, estimate.high], color="#1b2230", marker="_", markersize=12)
    axes.set_ylim(bottom=0)
