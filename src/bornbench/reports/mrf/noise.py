"""Quantum samplers as a device's errors fall, with and without mitigation, beside uniform bits."""

from __future__ import annotations

from collections.abc import Sequence
from math import nan
from statistics import median
from typing import TYPE_CHECKING

from bornbench.plots import style
from bornbench.reports.axes import find_axes, labelled
from bornbench.reports.blocks import Plot, ReportTable, Row
from bornbench.reports.curves import curves
from bornbench.reports.estimates import Estimate, mean
from bornbench.reports.runs import Run, finished, grouped, of_experiment
from bornbench.reports.tallies import tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCALE, _ERRORS = "qpu.error_scale", "errors x"
_NOTE = (
    "Total variation from the model, beside that of as many exact draws and uniform bits. Readout "
    "mitigation corrects a histogram, so it does nothing for a chain, a verdict or an ESS. A "
    "chain's draws are correlated, so chance alone leaves it further off."
)


def table(runs: Sequence[Run]) -> list[ReportTable]:
    """For each model, a row for each sampler and scale of the errors."""
    return [
        ReportTable(
            f"TV under noise on {graph}", [row for rows in each.values() for row in rows], [_NOTE]
        )
        for graph, each in _series(runs).items()
    ]


def plot(runs: Sequence[Run]) -> list[Plot]:
    """A row of panels for each model: without mitigation, and with it."""
    models = _series(runs)

    def draw() -> Figure:
        figure, panels = style.panels(2 * len(models), 2, (4.75, 3.4))
        names = dict.fromkeys(name for series in models.values() for name in series)
        looks, remaining = style.looks(names, ordered=True), iter(panels)
        for graph, series in models.items():
            pair = next(remaining), next(remaining)
            pair[1].sharey(pair[0])
            for panel, column in zip(pair, ("unmitigated", "mitigated"), strict=True):
                curves(panel, series, _ERRORS, column, looks)
                for name, line in ("uniform bits", "--"), ("exact draws", ":"):
                    cells = (row[name] for rows in series.values() for row in rows)
                    level = median([c.value for c in cells if isinstance(c, Estimate)] or [nan])
                    panel.axhline(level, color=style.GREY, linestyle=line, label=name)
                style.log_scale(panel, "y")
                panel.set(title=f"{graph}, {column}", ylabel="total variation")
                panel.set_xlabel("errors, as a multiple of the device's")
                scales = sorted({float(str(r[_ERRORS])) for rows in series.values() for r in rows})
                panel.set_xscale("symlog", linthresh=min(filter(None, scales), default=1))
                panel.set_xticks(scales, [f"{scale:g}" for scale in scales])
                panel.set_xlim(1.3 * scales[-1] or 1, 0.75 * scales[0] or None)
        style.legend(figure)
        return figure

    return [Plot("Distance from the model as errors fall", draw, _NOTE)] if models else []


def _series(runs: Sequence[Run]) -> dict[str, dict[str, list[Row]]]:
    """The rows of each model and method."""
    runs = [run for run in of_experiment(runs, "ess") if _SCALE in run.params]
    keys = [key for key in find_axes(runs) if key not in ("graph", "seed", _SCALE)] or ["sampler"]
    return {
        graph: {
            name: [_row(name, *each) for each in reversed(grouped(method, [_SCALE]).items())]
            for name, method in list(labelled(members, keys).items())[: style.MAX_SERIES]
        }
        for (graph,), members in grouped(runs, ["graph"]).items()
        if finished(members)
    }


def _row(method: str, scale: tuple[str, ...], runs: Sequence[Run]) -> Row:
    return {
        "method": method,
        _ERRORS: scale[0],
        "unmitigated": mean(runs, "tv_unmitigated") or mean(runs, "tv"),
        "mitigated": mean(runs, "tv_mitigated"),
        "exact draws": mean(runs, "tv_floor"),
        "uniform bits": mean(runs, "tv_uniform"),
        "error-free shots": mean(runs, "error_free_chance"),
        "ESS per device second": mean(runs, "ess_per_device_s"),
        "runs": tally(runs),
    }
