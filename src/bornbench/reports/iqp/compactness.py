"""Error against size, for models of a flow and the controls."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bornbench.plots import style
from bornbench.reports.blocks import Plot, ReportTable
from bornbench.reports.estimates import mean
from bornbench.reports.iqp.sizes import CONTROL_MODELS, beside_control, size_table, stored
from bornbench.reports.iqp.turbulence import rows_of, studies
from bornbench.reports.runs import Run, finished, mean_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ERRORS = {
    "correlation": "1 - correlation",
    "pdf_js": "pdf_js",
    "spectrum_error": "spectrum_error",
}
_PAPER_SIZES = {"the paper's 31k": 31_180, "63k": 63_004}
_LEAST_ERROR = 1e-6  # for a logarithmic axis


def tables(runs: Sequence[Run]) -> list[ReportTable]:
    """Each model by size, beside the best control of that size."""
    found = []
    for title, members in studies(runs).items():
        rows = rows_of(members)
        finding = " ".join(
            f"The best of {model} is {name}: {beside_control(rows[name, count], 'correlation')}."
            for model, (name, count) in _best_rows(members).items()
        )
        found += size_table(title, rows, finding)
    return found


def plots(runs: Sequence[Run]) -> list[Plot]:
    """Three errors against the numbers stored."""
    caption = "Means over seeds. Controls are dashed or hollow. A DCGAN has no correlation."
    return [
        Plot(f"Error against size, on {title}", partial(_figure, members), caption)
        for title, members in studies(runs).items()
    ]


def _best_rows(runs: Sequence[Run]) -> dict[str, tuple[str, int]]:
    """Of each model that learns and follows time, by its correlation at the validation times."""
    rows = rows_of(runs)
    scores = {row: mean_of(each, "correlation_validation") for row, each in rows.items()}
    scored = {row: score for row, score in scores.items() if score is not None}
    best = {rows[row][0].params["model"]: row for row in sorted(scored, key=scored.__getitem__)}
    return {model: best[model] for model in sorted(best.keys() - CONTROL_MODELS)}


def _figure(runs: Sequence[Run]) -> Figure:
    rows = {row: each for row, each in rows_of(runs).items() if stored(each)}
    several = len({count for _, count in rows}) > 1
    curves: dict[str, list[list[Run]]] = {}
    for (_, count), each in sorted(rows.items(), key=lambda item: stored(item[1])):
        name = each[0].params["model"] + (f" ({count})" if several else "")
        curves.setdefault(name, []).append(finished(each))
    looks = style.looks(sorted(curves, key=lambda name: (_is_control(name), name)), ordered=True)
    figure, panels = style.panels(3, 3, (4, 4.3), sharex=True)
    for plot, (score, title) in zip(panels, _ERRORS.items(), strict=True):
        for name, look in looks.items():
            means = [(stored(each), got) for each in curves[name] if (got := mean(each, score))]
            errors = [1 - got.value if score == "correlation" else got.value for _, got in means]
            dashes: style.Look = {"linestyle": "--", "mfc": "none"} if _is_control(name) else {}
            heights = [max(error, _LEAST_ERROR) for error in errors]
            plot.plot([size for size, _ in means], heights, label=name, **look, **dashes)
        for size in _PAPER_SIZES.values():
            plot.axvline(size, color="0.5", linestyle=":", lw=1, label=" and ".join(_PAPER_SIZES))
        plot.set(xlabel="numbers stored", ylabel=f"{title} (lower is better)")
        style.log_scale(plot, "x")
        if any(mean(each, score) for each in rows.values()):
            style.log_scale(plot, "y")
    style.legend(figure)
    return figure


def _is_control(name: str) -> bool:
    return name.partition(" ")[0] in CONTROL_MODELS
