"""The correlation map of several data sets, as a table and as a figure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from bornbench.reports.runs import Run, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LABEL = 48
_MAX_LEGEND = 60
_MAX_NESTED = 6
_FOOTNOTE = (
    "The null is as many rows of independent bits with the same means; +- is its standard\n"
    "deviation. Noise scores high on both axes, so structure can lie below it. Promising: the\n"
    "order spectrum differs from the null's, and the best tree misses some of the dependence."
)


def verdict_table(runs: Sequence[Run], axes: Sequence[str]) -> str:
    from bornbench.metrics.placement import against_null, null_text, verdict

    rows = []
    for label, run in _labelled(runs, axes):
        metrics = run.metrics
        row: list[Any] = [label, metrics["n_bits"], f"{metrics['shots']:,.0f}"]
        if metrics.get("judged_shots", metrics["shots"]) < metrics["shots"]:
            row[-1] += f" ({metrics['judged_shots']:,.0f} judged)"
        for name in "qcli", "cci":
            row += [metrics[name], null_text(metrics, name), against_null(metrics, name)]
        rows.append([*row, verdict(metrics)])
    if not rows:
        return "Correlation map: no finished runs."
    headers = ["data", "bits", "rows", "QCLI", "null", "QCLI is", "CCI", "null", "CCI is"]
    return f"{table('Correlation map', [*headers, 'verdict'], rows)}\n{_FOOTNOTE}"


def map_figure(runs: Sequence[Run], axes: Sequence[str]) -> Figure:
    """Points carry numbers and the names stand beside the map, where they cannot collide."""
    from matplotlib.figure import Figure

    from bornbench.metrics.placement import verdict

    points = _labelled(runs, axes)
    height = max(6.0, 1 + 0.36 * min(len(points), _MAX_LEGEND))
    figure = Figure(figsize=(11.5, height), dpi=110)
    plot = figure.add_axes((0.06, 0.6 / height, 0.56, 1 - 1.3 / height))
    nulls: list[tuple[float, float]] = []
    for number, (label, run) in enumerate(points, 1):
        metrics, colour = run.metrics, f"C{(number - 1) % 10}"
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
            name = label if len(label) <= _MAX_LABEL else f"{label[:20]}...{label[-25:]}"
            figure.text(0.66, y, name, size=9, parse_math=False)
            figure.text(0.66, y - 0.14 / height, verdict(metrics), size=8, color="0.35")
    plot.set_xscale("symlog", linthresh=0.01, linscale=0.5)
    plot.set_xticks([0, 0.01, 0.03, 0.1, 0.3, 1], ["0", "0.01", "0.03", "0.1", "0.3", "1"])
    plot.set(xlim=(-0.002, 1.3), ylim=(-0.05, 1.08), xlabel="QCLI (bits)", ylabel="CCI")
    plot.grid(color="0.92")
    plot.set_title(
        "Correlation map. Stars are promising; diamonds have too few rows for CCI.\n"
        "Each point is tied to its null, a hollow square with bars of 2 standard deviations.",
        size=10,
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


def _labelled(runs: Sequence[Run], axes: Sequence[str]) -> list[tuple[str, Run]]:
    """A file's name, or its path where names clash, and then any other swept keys."""
    placed = [run for run in runs if "qcli_verdict" in run.metrics]
    sources = [run.params.get("data.path", run.params["data"]) for run in placed]
    names = [PurePath(source).name for source in sources]
    if len(set(names)) < len(set(sources)):
        names = sources
    keys = [
        key
        for key in axes
        if key not in ("data", "data.path")
        and len({run.params[key] for run in placed if key in run.params}) > 1
    ]
    return [
        (" ".join([name, *(f"{key}={run.params[key]}" for key in keys if key in run.params)]), run)
        for name, run in zip(names, placed, strict=True)
    ]
