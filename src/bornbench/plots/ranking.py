"""Models side by side: a panel for each score, and a row for each model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bornbench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Mark(NamedTuple):
    """A score, the half-width of its interval, and its floor or an exact sampler's score."""

    value: float
    margin: float
    perfect: float | None
    is_ranked: bool


@style.styled()
def ranking_figure(names: Sequence[str], scores: Mapping[str, Sequence[Mark | None]]) -> Figure:
    """`scores` has, under each panel's title, a mark or None for each of the `names`."""
    size = 2.5, 0.9 + 0.28 * len(names)
    columns = 4 if len(scores) <= 4 else 3
    figure, plots = style.panels(len(scores), columns, size, (1.3, 0.3), sharey=True)
    for plot, (title, marks) in zip(plots, scores.items(), strict=True):
        plot.set_title(title)
        _panel(plot, {row: mark for row, mark in enumerate(marks) if mark})
    plots[0].set_yticks(range(len(names)), [style.label(name, 34) for name in names])
    plots[0].set_ylim(len(names) - 0.5, -0.5)
    style.legend(figure)
    return figure


def _panel(plot: Axes, marks: Mapping[int, Mark]) -> None:
    for row, mark in marks.items():
        colour = style.BLUE if mark.is_ranked else style.GREY
        label = "score and 95% interval" if mark.is_ranked else "not ranked"
        plot.errorbar(mark.value, row, xerr=mark.margin, fmt="o", ms=4, color=colour, label=label)
        if mark.perfect is not None:
            label = "floor, or an exact sampler's score"
            plot.plot(mark.perfect, row, "|", ms=13, mew=1.5, color=style.RED, label=label)
    shown = [mark for mark in marks.values() if mark.is_ranked] or list(marks.values())
    least = min(max(abs(mark.value), mark.margin) or math.inf for mark in shown)
    if (most := max(abs(mark.value) for mark in marks.values())) > 30 * least:
        style.symlog_scale(plot, "x", 10 ** math.ceil(math.log10(max(least, most / 1000))))
        plot.autoscale_view()
        plot.tick_params(axis="x", labelsize=8)
    else:
        plot.locator_params(axis="x", nbins=4)
