"""The columns of a table as curves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from bornbench.plots import style
from bornbench.reports.blocks import PAPER, Published, Row
from bornbench.reports.estimates import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(
    plot: Axes,
    series: Mapping[str, Sequence[Row]],
    x: str,
    y: str,
    look_of: Mapping[str, style.Look],
    names: Mapping[str, str] | None = None,
) -> None:
    """One column of a table against another, with its intervals and any published figures.

    `names` are for the legend, in place of the series' own.
    """
    everything = [row for rows in series.values() for row in rows]
    ticks = sorted({float(str(row[x])) for row in everything})
    has_bars = any(getattr(row.get(y), "margin", 0) for row in everything)
    # Curves stand a little apart, so that their bars do not hide each other.
    room = min((b - a for a, b in pairwise(ticks)), default=0) if has_bars else 0
    step = room * min(0.05, 0.3 / max(1, len(series)))
    for number, (name, rows) in enumerate(series.items()):
        shift, look = step * (number - (len(series) - 1) / 2), look_of[name]
        ours = _points(rows, x, y, Estimate, shift)
        papers = _points(rows, x, y + PAPER, Published, shift)
        line = "--" if len(papers) == len(ours) else "none"
        _curve(plot, ours, label=names[name] if names else style.label(name), **look)
        if names and not ours:  # the legend then says why
            plot.plot([], [], label=names[name], **look)
        _curve(
            plot, papers, label=f"{style.label(name)}, paper", ls=line, mfc="white", ms=7, **look
        )
        if doubtful := [(place, each.value) for place, each in ours if each.is_doubtful]:
            style.mark_doubtful(plot, *zip(*doubtful, strict=True))
    if 0 < len(ticks) <= 8:
        plot.set_xticks(ticks, [f"{each:g}" for each in ticks])


def _points(rows: Sequence[Row], x: str, y: str, kind: type, shift: float) -> list[Any]:
    return [(float(str(row[x])) + shift, row[y]) for row in rows if isinstance(row.get(y), kind)]


def _curve(plot: Axes, points: Sequence[Any], **look: Any) -> None:
    from matplotlib.lines import Line2D

    if points:
        plot.plot([x for x, _ in points], [cell.value for _, cell in points], **look)
    bar = {"color": look["color"], "linewidth": 1, "alpha": 0.7}
    for x, y in points:
        if getattr(y, "is_ratio", False) and y.margin:  # its far end would stretch the axis
            plot.add_artist(Line2D([x, x], [y.low, y.high], **bar))
        elif y.margin:
            plot.vlines(x, y.value - y.margin, y.value + y.margin, **bar)
