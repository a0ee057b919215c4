"""A flow model's size, and the best control of that size, as its runs logged them."""

import re
from collections.abc import Mapping, Sequence

from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.estimates import mean
from bornbench.reports.formats.cells import shown
from bornbench.reports.runs import Run, mean_of
from bornbench.reports.tallies import tally

CONTROL_MODELS = {"anchor_interpolation", "anchor_spline", "anchor_mean", "dct", "pod", "dmd"}

_SCORES = "correlation", "pdf_js"
_NOTE = (
    "Size is the numbers stored. For each score, the control is the best at the validation times "
    "of those that store no more, and its size follows its name."
)


def stored(runs: Sequence[Run]) -> int:
    """The mean size, or 0 if none was logged. Earlier releases logged only `n_params`."""
    return round(mean_of(runs, "stored_params") or mean_of(runs, "n_params") or 0)


def beside_control(runs: Sequence[Run], score: str) -> str:
    """The score and the size, and the same of the best control."""
    text = f"{score} {shown(mean(runs, score))} from {stored(runs):,} numbers"
    return f"{text}, {against_control(runs, score)}"


def against_control(runs: Sequence[Run], score: str) -> str:
    """A phrase that names the best control of the runs' size."""
    if not (value := mean(runs, f"{score}_best_control")):
        return "with no control of that size scored"
    return f"against {shown(value)} for {_control(runs, score)}, the best control within that size"


def size_table(
    title: str, rows: Mapping[tuple[str, int], Sequence[Run]], finding: str = ""
) -> list[ReportTable]:
    """By rising size. There is none unless a run scored a control of its size."""
    lines = []
    for (name, count), runs in sorted(rows.items(), key=lambda item: stored(item[1])):
        if mean(runs, "pdf_js_best_control"):
            line: dict[str, Cell] = {"model": name, "snapshots": count, "size": f"{stored(runs):,}"}
            for score in _SCORES:
                line[score] = mean(runs, score)
                line[f"control's {score}"] = mean(runs, f"{score}_best_control")
                line[f"control for {score}"] = _control(runs, score) or None
            lines.append(line | {"runs": tally(runs) if tally(runs) != str(len(runs)) else None})
    heading = f"Beside the best control of each size, on {title}"
    return [ReportTable(heading, lines, [_NOTE], finding)] if lines else []


def _control(runs: Sequence[Run], score: str) -> str:
    found = {
        f"{match[1]} ({size:,.0f})"
        for run in runs
        for key, size in run.metrics.items()
        if (match := re.fullmatch(rf"{score}_best_control_(\w+)_size", key))
    }
    return " or ".join(sorted(found))
