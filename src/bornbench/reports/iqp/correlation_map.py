"""The correlation map of several data sets, and their order spectra."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from bornbench.reports import style
from bornbench.reports.axes import find_axes, labelled
from bornbench.reports.blocks import Cell, Plot, ReportTable
from bornbench.reports.iqp.arrays import arrays_of
from bornbench.reports.runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LEGEND = 60
_MAX_NESTED = 6
_MAX_SPECTRA = 24
_MAX_MARKERS = 40
_NOTE = (
    "The null is as many rows of independent bits with the same means, and sd is its standard "
    "deviation. Noise scores high on both axes, so structure can lie below it. Promising: the "
    "order spectrum differs from the null's, and the best tree misses some of the dependence."
)


def verdict_table(runs: Sequence[Run]) -> list[ReportTable]:
    from bornbench.metrics.placement import against_null, verdict

    rows, points = [], _placed(runs)
    for name, run in points.items():
        metrics = run.metrics
        row: dict[str, Cell] = {"data": name, "verdict": verdict(metrics)}
        row |= {"bits": metrics["n_bits"], "rows": metrics["shots"]}
        judged = metrics.get("judged_shots", metrics["shots"])
        row["judged"] = judged if judged < metrics["shots"] else None
        for figure in "qcli", "cci":
            upper = figure.upper()
            row |= {upper: metrics[figure], f"{upper} null": metrics[f"{figure}_null"]}
            row[f"{upper} sd"] = metrics[f"{figure}_null_sd"]
            row[f"{upper} is"] = against_null(metrics, figure)
        rows.append(row)
    promising = [name for name, run in points.items() if run.metrics["promising"]]
    finding = f"{len(promising)} of {len(rows)} data sets on the map are promising"
    finding += f": {', '.join(promising)}." if 0 < len(promising) <= 5 else "."
    return [ReportTable("Correlation map", rows, [_NOTE], finding)] * bool(rows)


def map_plot(runs: Sequence[Run]) -> list[Plot]:
    points = _placed(runs)
    return [Plot("The correlation map (Fig. 5)", partial(_map, points))] * bool(points)


def spectra(runs: Sequence[Run]) -> list[Plot]:
    points, wanted = _placed(runs), ("order_spectrum", "null_spectrum", "binomial")
    found = {
        name: (run, arrays)
        for name, run in list(points.items())[:_MAX_SPECTRA]
        if (arrays := arrays_of(run, "correlations.npz", *wanted))
    }
    caption = (
        "The share of Walsh power at each order. QCLI is the divergence of the data's from the "
        "binomial, and the null is what independent bits would give."
    )
    caption += f" {len(found)} of {len(points)} data sets are shown." * (len(found) < len(points))
    return [Plot("Order spectra (Fig. 2)", partial(_spectra, found), caption)] * bool(found)


def _spectra(found: Mapping[str, tuple[Run, Any]]) -> Figure:
    columns = min(3, len(found))
    rows = -(-len(found) // columns)
    figure, plots = style.panels(rows, columns, (max(5.5, 3.2 * columns), 0.7 + 2.4 * rows))
    for plot, (name, (run, (ours, null, binomial))) in zip(plots, found.items(), strict=False):
        marker = "o" if len(ours) <= _MAX_MARKERS else None
        plot.plot(binomial, color="0.8", linewidth=3.5, label="binomial")
        plot.plot(ours, color=style.BLUE, marker=marker, ms=3.5, label="data")
        plot.plot(null, "--", color=style.RED, label="null")
        title = f"{style.label(name, 34)}\nQCLI {run.metrics['qcli']:.3g}"
        plot.set(title=title, xlabel="order", ylabel="share of power")
        plot.locator_params("x", integer=True, nbins=6)
    for plot in plots[len(found) :]:
        plot.remove()
    style.legend(figure)
    return figure


def _map(points: Mapping[str, Run]) -> Figure:
    """Points carry numbers and the names stand beside the map, where they cannot collide."""
    from matplotlib.figure import Figure

    from bornbench.metrics.placement import verdict

    height = max(5.2, 1 + 0.36 * min(len(points), _MAX_LEGEND))
    figure = Figure(figsize=(10, height))
    plot = figure.add_axes((0.07, 0.6 / height, 0.55, 1 - 1.3 / height))
    nulls: list[tuple[float, float]] = []
    looks = style.looks(points, ordered=True)
    for number, (name, run) in enumerate(points.items(), 1):
        metrics, colour = run.metrics, looks[name]["color"]
        point, null = ((metrics[f"qcli{end}"], metrics[f"cci{end}"]) for end in ("", "_null"))
        spread = 2 * metrics["cci_null_sd"], 2 * metrics["qcli_null_sd"]
        plot.plot(*zip(point, null, strict=True), ":", color=colour, lw=1)
        plot.errorbar(*null, *spread, "none", color=colour, lw=1)
        # Sets of one size share a null, and noise lies on its own: nest the squares round a badge.
        size = 17 + 4 * min(sum(_close(null, other) for other in nulls), _MAX_NESTED)
        plot.plot(*null, "s", color=colour, mfc="none", ms=size, mew=1, clip_on=False)
        nulls.append(null)
        _badge(plot, point, number, metrics, colour)
        if number <= _MAX_LEGEND:
            y = 1 - (0.8 + 0.36 * (number - 1)) / height
            _badge(plot, (0.645, y - 0.03 / height), number, metrics, colour, figure.transFigure)
            figure.text(0.665, y, style.label(name), size=9)
            figure.text(0.665, y - 0.14 / height, verdict(metrics), size=8, color="0.35")
    plot.set_xscale("symlog", linthresh=0.01, linscale=0.5)
    plot.set_xticks([0, 0.01, 0.03, 0.1, 0.3, 1], ["0", "0.01", "0.03", "0.1", "0.3", "1"])
    plot.set(xlim=(-0.002, 1.3), ylim=(-0.05, 1.08), xlabel="QCLI (bits)", ylabel="CCI")
    plot.grid()
    plot.set_title(
        "Stars are promising; diamonds have too few rows for CCI.\n"
        "Each point is tied to its null, a hollow square with bars of 2 standard deviations.",
        size=9,
    )
    return figure


def _close(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return abs(one[0] - other[0]) < 0.002 + 0.05 * one[0] and abs(one[1] - other[1]) < 0.02


def _badge(
    plot: Any,
    at: tuple[float, float],
    number: int,
    metrics: Mapping[str, float],
    colour: str,
    transform: Any = None,
) -> None:
    shape = "*" if metrics["promising"] else "o" if metrics["cci_enough_rows"] else "D"
    size = {"*": 23, "o": 13, "D": 11}[shape]
    layer = {"transform": transform or plot.transData, "zorder": 3 + number, "clip_on": False}
    plot.plot(*at, shape, color=colour, ms=size, mec="white", mew=0.5, **layer)
    plot.text(*at, number, color="white", size=7, weight="bold", ha="center", va="center", **layer)


def _placed(runs: Sequence[Run]) -> dict[str, Run]:
    placed = [run for run in runs if "qcli_verdict" in run.metrics]
    keys = list(dict.fromkeys(["data", *find_axes(placed)]))
    return {name: members[0] for name, members in labelled(placed, keys).items()}
