"""QCGM against size, ideal and noisy, beside rejection sampling and uniform bits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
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

_COLUMNS = {
    "fidelity": "fidelity",
    "of exact draws": "fidelity_floor",
    "of uniform bits": "fidelity_uniform",
    "success rate": "success_rate",
    "Z / 2^n": "success_rate_expected",
    "ESS per device second": "ess_per_device_s",
    "ESS per CPU second": "ess_per_s",
}
_NOTE = (
    "The fidelities beside a run's are those of as many exact draws and uniform bits. A failed run "
    "has no ESS, and a simulator's own speed is left out."
)
_CAPTION = (
    "Means over seeds, and on the right their 95% intervals. The infidelity of exact draws is "
    "that of a finite sample."
)


def table(runs: Sequence[Run]) -> list[ReportTable]:
    """A row for each size and method."""
    rows = [row for each in _series(runs).values() for row in each]
    rows.sort(key=lambda row: int(str(row["n"])))
    return [ReportTable("Post-selection by size, mean over seeds", rows, [_NOTE])] if rows else []


def plot(runs: Sequence[Run]) -> list[Plot]:
    """Fidelity, at the sizes where every method has one, and the success rate at all."""
    series = dict(list(_series(runs).items())[: style.MAX_SERIES])

    def draw() -> Figure:
        figure, (left, right) = style.panels(2, 2, (4.75, 4))
        looks = style.looks(series, ordered=True)
        sizes = [{row["n"] for row in rows if row["fidelity"]} for rows in series.values()]
        shared = set.intersection(*sizes)
        small = {
            name: [_infidelities(row) for row in rows if row["n"] in shared]
            for name, rows in series.items()
        }
        curves(left, small, "n", "fidelity", looks)
        floor = {"uniform bits": list(small.values())[-1]}
        curves(left, floor, "n", "of uniform bits", {"uniform bits": {"color": style.GREY}})
        curves(right, series, "n", "success rate", looks)
        left.set(xlabel="variables, n", ylabel="1 - fidelity")
        right.set(xlabel="variables, n", ylabel="success rate")
        for panel in (left, right) if shared else (right,):
            style.log_scale(panel, "y")
        style.legend(figure)
        return figure

    title = "Fidelity and success of post-selection by size"
    return [Plot(title, draw, _CAPTION)] if series else []


def _infidelities(row: Row) -> Row:
    """Without intervals, which would reach below zero on a logarithmic axis."""
    return {"n": row["n"]} | {
        header: replace(cell, value=1 - cell.value, low=None, high=None)
        for header in ("fidelity", "of uniform bits")
        if isinstance(cell := row[header], Estimate)
    }


def _series(runs: Sequence[Run]) -> dict[str, list[Row]]:
    """The rows of each method. A model from a file has no n, and so no row."""
    runs = [run for run in of_experiment(runs, "ess") if "n" in run.params]
    keys = [key for key in find_axes(runs) if key not in ("n", "seed")] or ["sampler"]
    return {
        name: [
            {"n": n, "method": name}
            | {header: mean(members, metric) for header, metric in _COLUMNS.items()}
            | {"runs": tally(members)}
            for (n,), members in grouped(each, ["n"]).items()
        ]
        for name, each in (labelled(runs, keys) if finished(runs) else {}).items()
    }
