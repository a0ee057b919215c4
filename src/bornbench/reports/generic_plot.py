"""A figure for any sweep: curves along a numeric axis if it has one, or else a row a setting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from bornbench.plots import style
from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.blocks import Plot, Row
from bornbench.reports.curves import curves
from bornbench.reports.estimates import VERDICT_FLAGS, mean
from bornbench.reports.generic import scores_among
from bornbench.reports.runs import (
    SIMULATOR,
    Run,
    as_number,
    finished,
    grouped,
    mean_of,
    ranked,
    values_of,
)
from bornbench.reports.tallies import tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_PANEL_ROWS = 6
_MAX_ROWS = 48
_MAX_DOTS = 50  # in a row


def overview(runs: Sequence[Run], metrics: Sequence[str]) -> list[Plot]:
    """The leading scores, if a key other than the seed varies."""
    axes = find_axes(runs)
    keys, scores = [key for key in axes if key != "seed"], scores_among(runs, metrics)
    scores = [score for score in scores if score not in VERDICT_FLAGS]  # the labels say those
    if not (keys and any(values_of(plotted(runs), score) for score in scores)):
        return []
    # A cost comes last in a headline, and says more than a third measure of quality.
    scores = [*scores[:2], scores[-1]] if len(scores) > 3 else scores
    spread = "Means over seeds, with 95% intervals. " if "seed" in axes else ""
    if x := _numeric_axis(runs, keys):
        draw = partial(_curves, runs, scores, x, [key for key in keys if key != x])
        return [Plot(f"Results against {x}", draw, spread)]
    rows = labelled(runs, keys)
    spread += "Small dots are single runs. " if "seed" in axes else ""
    spread += f"The first {_MAX_ROWS} of {len(rows):,} settings." if len(rows) > _MAX_ROWS else ""
    methods = labelled(runs, [key for key in keys if not is_instance_key(key)])
    draw = partial(_dots, dict(list(rows.items())[:_MAX_ROWS]), methods, scores)
    return [Plot("Results by setting", draw, spread)]


def plotted(runs: Sequence[Run]) -> list[Run]:
    """On a shared axis, a generator's score is a rank. A failed sampler's distances are not."""
    return [run if run.is_ranked or run.is_sampler else replace(run, metrics={}) for run in runs]


def named(name: str, runs: Sequence[Run]) -> str:
    """For an axis or a legend, with the verdicts of the runs if they have any."""
    if any(run.verdict or run.metrics.get("untrained") for run in runs):
        return f"{style.label(name)}: {tally(runs)}"
    return style.label(name)


def dot_row(plot: Axes, place: int, runs: Sequence[Run], metric: str, look: style.Look) -> None:
    """A mean, its interval and the single values, on one line."""
    runs = plotted(runs)
    if not (found := mean(runs, metric)):
        return
    values = values_of(runs, metric)
    if 1 < len(values) <= _MAX_DOTS:
        plot.plot(values, [place + 0.25] * len(values), ".", color=look["color"], ms=3, alpha=0.6)
    plot.plot(found.value, place, ms=6, **look)
    if found.is_doubtful:
        style.mark_doubtful(plot, found.value, place)
    if found.low is not None and found.high is not None:
        # An interval from few seeds would stretch the axis, or run off a logarithmic one.
        from matplotlib.lines import Line2D

        ends = [found.low, found.high]
        plot.add_artist(Line2D(ends, [place, place], color=look["color"], linewidth=1.4))


def _why_blank(runs: Sequence[Run], metric: str) -> str:
    if values_of(runs, SIMULATOR + metric):
        return "simulated"
    return "" if ranked(runs) else (finished(runs) or runs)[0].label


def _numeric_axis(runs: Sequence[Run], keys: Sequence[str]) -> str | None:
    """The one with most values, if the other axes leave few enough curves and panels."""
    counts = {}
    for key in keys:
        values = {run.params.get(key, "") for run in runs}
        others = [other for other in keys if other != key]
        series = grouped(runs, [other for other in others if not is_instance_key(other)])
        facets = grouped(runs, list(filter(is_instance_key, others)))
        fits = len(series) <= style.MAX_SERIES and len(facets) <= _MAX_PANEL_ROWS
        if fits and all(as_number(value) is not None for value in values):
            counts[key] = len(values)
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and (counts[best] > 2 or len(grouped(runs, keys)) > _MAX_ROWS) else None


def _curves(runs: Sequence[Run], metrics: Sequence[str], x: str, keys: Sequence[str]) -> Figure:
    series = labelled(runs, [key for key in keys if not is_instance_key(key)])
    facets = labelled(runs, list(filter(is_instance_key, keys)))
    cells = [(facet, metric) for facet in facets for metric in metrics]
    size = max(3.4, 6 / len(metrics)), 2.4
    figure, plots = style.panels(
        len(cells), len(metrics), size, (0, 1.1), sharex=True, sharey="col"
    )
    looks, places = style.looks(series), [float(run.params[x]) for run in runs]
    names = {name: named(name, members) for name, members in series.items()}
    for plot, (facet, metric) in zip(plots, cells, strict=True):
        inside = set(map(id, facets[facet]))
        rows: dict[str, list[Row]] = {
            name: [
                {"x": at, "y": mean(plotted(each), metric)}
                for (at,), each in grouped((r for r in members if id(r) in inside), [x]).items()
            ]
            for name, members in series.items()
        }
        curves(plot, rows, "x", "y", looks, names)
        plot.set(title=style.label(facet, 36), ylabel=style.label(metric, 30))
    for plot, metric in zip(plots[-len(metrics) :], metrics, strict=True):
        plot.set_xlabel(style.label(x))
        if style.spans_decades(values_of(runs, metric)):
            style.log_scale(plot, "y")
    if style.spans_decades(places):
        style.log_scale(plots[0], "x")
    style.legend(figure)
    return figure


def _dots(
    rows: dict[str, list[Run]], methods: dict[str, list[Run]], metrics: Sequence[str]
) -> Figure:
    looks = style.looks(methods)
    look_of = {id(run): looks[name] for name, members in methods.items() for run in members}
    names = [named(name, members) for name, members in rows.items()]
    size, pad = (
        (max(2.7, 4 / len(metrics)), 0.3 * len(rows)),
        (0.6 + 0.075 * max(map(len, names)), 1.2),
    )
    figure, plots = style.panels(len(metrics), len(metrics), size, pad, sharey=True)
    for plot, metric in zip(plots, metrics, strict=True):
        for place, members in enumerate(rows.values()):
            dot_row(plot, place, members, metric, look_of[id(members[0])])
            if (floor := mean_of(members, f"{metric}_floor")) is not None:
                plot.plot(floor, place, "|", color=style.GREY, ms=12, mew=1.5, label="floor")
            if not values_of(plotted(members), metric):
                across = plot.get_yaxis_transform()
                why = _why_blank(members, metric)
                plot.text(
                    0.5, place, why, color=style.GREY, transform=across, ha="center", va="center"
                )
        plot.set_xlabel(style.label(metric, 32))
        plot.margins(x=0.15)
        plot.locator_params("x", nbins=4)
        if style.spans_decades([v for each in rows.values() for v in values_of(each, metric)]):
            style.log_scale(plot, "x")
    plots[0].set_yticks(range(len(rows)), names)
    plots[0].set_ylim(len(rows) - 0.4, -0.6)
    style.legend(figure)
    return figure
