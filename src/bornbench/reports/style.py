"""The look that all figures share. A method has the same colour and marker in each."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from bornbench.reports.blocks import PAPER, Published, Row
from bornbench.reports.estimates import Estimate
from bornbench.reports.formats.cells import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours and three of Tol's, each with a marker of its own.
_LOOKS = [
    *(("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"), ("#D55E00", "v"), ("#CC79A7", "D")),
    *(("#56B4E9", "P"), ("#332288", "X"), ("#999933", "<"), ("#882255", ">"), ("#000000", "h")),
]
MAX_SERIES = len(_LOOKS)
BLUE, ORANGE, GREEN, RED = (colour for colour, _ in _LOOKS[:4])
_DOUBTFUL = "has failed, unconverged or unfinished runs"
GREY = "#777777"
_FAMILIES = [
    "amplitude gibbs block_gibbs tuned_block_gibbs parallel_tempering inverse_cdf sweep_gibbs "
    "junction_tree mps vqc",
    "clique linear full random",
    "iqp iqp_published rbm dcgan iqp_published_free independent iqp_graph",
    "chain barbell barbell_path erdos_renyi two_clique grid",
]
_KNOWN = {name: place for family in _FAMILIES for place, name in enumerate(family.split())}
_KNOWN |= {"VQC": 9, "entanglement": 9, "MPS": 8, "mps_scaling": 8}

Look = dict[str, Any]


def looks(names: Iterable[str], ordered: bool = False) -> dict[str, Look]:
    """By a name's first word, as far as two names do not clash. `ordered` goes by position."""
    names = list(dict.fromkeys(names))
    places: dict[str, int] = {}
    taken: set[int] = set()
    for number, name in sorted(enumerate(names), key=lambda each: _word(each[1]) not in _KNOWN):
        place = _KNOWN.get(_word(name), zlib.crc32(_word(name).encode(errors="replace")))
        place = number if ordered else place
        free = (each % MAX_SERIES for each in range(place, place + MAX_SERIES))
        places[name] = next((each for each in free if each not in taken), place)
        taken.add(places[name])
    return {
        name: dict(zip(("color", "marker"), _LOOKS[places[name] % MAX_SERIES], strict=True))
        for name in names
    }


def panels(
    rows: int, columns: int, size: tuple[float, float], **sharing: Any
) -> tuple[Figure, list[Axes]]:
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    plots = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for plot in plots:
        plot.grid()
    return figure, plots


def label(text: str, most: int = 44) -> str:
    """Short enough for an axis. A legend would hide one that starts with an underscore."""
    text = one_line(text)
    text = text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return " " * text.startswith("_") + text


def legend(figure: Figure) -> None:
    """One for all the panels, under them."""
    entries: dict[str, Any] = {}
    for plot in figure.axes:
        handles, names = plot.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
    entries = dict(sorted(entries.items(), key=lambda entry: entry[0] == _DOUBTFUL))
    if entries:
        fitting = figure.get_figwidth() / (0.7 + 0.075 * max(map(len, entries)))
        rows = -(-len(entries) // max(1, int(fitting)))
        columns = -(-len(entries) // rows)
        place: Any = "outside lower center"
        figure.legend(list(entries.values()), list(entries), loc=place, ncols=columns)


def log_scale(plot: Axes, which: str) -> None:
    """With plain labels, once the data are drawn. Matplotlib's own overprint on a short span."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    plot.set(**{f"{which}scale": "log"})
    axis = plot.xaxis if which == "x" else plot.yaxis
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_locator(NullLocator())
    if high < 3.5 * low:
        axis.set_major_locator(MaxNLocator(4))
    else:
        steps = (1, 2, 5) if high < 15 * low else (1, 3) if high < 300 * low else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter(lambda value, _: _tick(value))


def spans_decades(values: Sequence[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) > 30 * min(values)


def curves(
    plot: Axes,
    series: Mapping[str, Sequence[Row]],
    x: str,
    y: str,
    look_of: Mapping[str, Look],
    names: Mapping[str, str] | None = None,
) -> None:
    """One column of a table against another, with its intervals and any published figures.

    `names` are for the legend, in place of the series' own.
    """
    everything = [row for rows in series.values() for row in rows]
    ticks = sorted({float(str(row[x])) for row in everything})
    has_bars = any(getattr(row.get(y), "margin", 0) for row in everything)
    # Curves stand a little apart, so that their bars do not hide each other.
    room = min((b - a for a, b in pairwise(ticks)), default=0) * has_bars
    step = room * min(0.05, 0.3 / max(1, len(series)))
    for number, (name, rows) in enumerate(series.items()):
        shift, look = step * (number - (len(series) - 1) / 2), look_of[name]
        ours = _points(rows, x, y, Estimate, shift)
        papers = _points(rows, x, y + PAPER, Published, shift)
        line = "--" if len(papers) == len(ours) else "none"
        _curve(plot, ours, label=names[name] if names else label(name), **look)
        if names and not ours:  # the legend then says why
            plot.plot([], [], label=names[name], **look)
        _curve(plot, papers, label=f"{label(name)}, paper", ls=line, mfc="white", ms=7, **look)
        if doubtful := [(place, each.value) for place, each in ours if is_doubtful(each)]:
            mark_doubtful(plot, *zip(*doubtful, strict=True))
    if 0 < len(ticks) <= 8:
        plot.set_xticks(ticks, [f"{each:g}" for each in ticks])


def is_doubtful(mean: Estimate) -> bool:
    return bool(mean.unconverged) or mean.count < mean.wanted


def mark_doubtful(plot: Axes, x: Any, y: Any) -> None:
    plot.plot(x, y, "o", ms=12, mfc="none", mec="black", mew=0.8, label=_DOUBTFUL)


def _word(name: str) -> str:
    return name.partition(" ")[0]


def _points(rows: Sequence[Row], x: str, y: str, kind: type, shift: float) -> list[Any]:
    return [(float(str(row[x])) + shift, row[y]) for row in rows if isinstance(row.get(y), kind)]


def _curve(plot: Axes, points: Sequence[Any], **look: Any) -> None:
    if points:
        plot.plot([x for x, _ in points], [cell.value for _, cell in points], **look)
    if bars := [(x, y.value - y.margin, y.value + y.margin) for x, y in points if y.margin]:
        plot.vlines(*zip(*bars, strict=True), color=look["color"], linewidth=1, alpha=0.7)


def _tick(value: float) -> str:
    if 1e-3 <= value < 1e5:
        return f"{value:g}"
    digits, _, power = f"{value:.2e}".partition("e")
    return f"{float(digits):g}e{int(power)}"
