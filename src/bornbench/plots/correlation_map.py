"""The map of several data sets: CCI against QCLI."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bornbench.metrics.envelope import outline
from bornbench.metrics.placement import verdict
from bornbench.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LEGEND = 60
_MAX_NESTED = 6


@style.styled()
def map_figure(points: Mapping[str, Mapping[str, float]]) -> Figure:
    """Data sets' metrics, by name. Points carry numbers, so that their names cannot collide."""
    from matplotlib.figure import Figure

    height = max(5.2, 1 + 0.36 * min(len(points), _MAX_LEGEND))
    figure = Figure(figsize=(10, height))
    plot = figure.add_axes((0.07, 0.6 / height, 0.55, 1 - 1.3 / height))
    nulls: list[tuple[float, float]] = []
    looks = style.looks(points, ordered=True)
    for number, (name, metrics) in enumerate(points.items(), 1):
        colour = looks[name]["color"]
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
    _beside_fields(plot, points, looks)
    plot.set_title(
        "Stars are structured beyond a tree; diamonds have too few rows for CCI.\n"
        "Each point is tied to its null, a hollow square with bars of 2 standard deviations.",
        size=9,
    )
    return figure


def _beside_fields(
    plot: Any, points: Mapping[str, Mapping[str, float]], looks: Mapping[str, style.Look]
) -> None:
    """Each field's shuffled control, and one IQP envelope for each number of bits and rows."""
    envelopes = {}
    for number, (name, metrics) in enumerate(points.items(), 1):
        if "qcli_shuffled" in metrics:
            x, y = ([metrics[f"{key}_shuffled"], metrics[key]] for key in ("qcli", "cci"))
            ring = {"ms": 26, "mfc": "none", "markevery": [0], "color": looks[name]["color"]}
            plot.plot(x, y, "o-", lw=1, label=f"{number}, with its cells shuffled", **ring)
        if "in_envelope" in metrics:
            size = f"{metrics['n_bits']:.0f} bits, {metrics['shots']:,.0f} shots"
            envelopes[f"reached by IQP circuits: {size}"] = outline(metrics)
    for name, corners in envelopes.items():
        # The axis is not linear, so a straight side has to be drawn in many pieces.
        sides = np.linspace(corners[:-1], corners[1:], 200, axis=1).reshape(-1, 2)
        plot.fill(*sides.T, facecolor="#80808022", edgecolor="0.7", lw=0.8, label=name, zorder=0)
    if plot.get_legend_handles_labels()[0]:
        plot.legend(loc="lower left", fontsize=8, markerscale=0.4)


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
