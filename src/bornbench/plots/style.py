"""The look that all figures share. A method has the same colour and marker in each."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours and three of Tol's, each with a marker of its own.
_LOOKS = [
    *(("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"), ("#D55E00", "v"), ("#CC79A7", "D")),
    *(("#56B4E9", "P"), ("#332288", "X"), ("#999933", "<"), ("#882255", ">"), ("#000000", "h")),
]
MAX_SERIES = len(_LOOKS)
COLOURS = [colour for colour, _ in _LOOKS]
BLUE, ORANGE, GREEN, RED = COLOURS[:4]
_DOUBTFUL = "has failed, unconverged or unfinished runs"
GREY = "#777777"
_FAMILIES = [
    "amplitude gibbs block_gibbs tuned_block_gibbs parallel_tempering inverse_cdf sweep_gibbs "
    "junction_tree mps vqc",
    "clique linear full random",
    "iqp iqp_published rbm dcgan iqp_published_free independent iqp_graph",
    "chain barbell barbell_path erdos_renyi two_clique grid",
    "sk dense_glass ea2d ea3d ferromagnet potts wishart heavy_hex",
]
_KNOWN = {name: place for family in _FAMILIES for place, name in enumerate(family.split())}
_KNOWN |= {"VQC": 9, "entanglement": 9, "MPS": 8, "mps_scaling": 8}
_RC: dict[Any, Any] = {
    "text.parse_math": False,  # a file's name may hold dollar signs
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}

Look = dict[str, Any]


@contextmanager
def styled() -> Iterator[None]:
    """Draw in the shared style. A user's matplotlibrc is set aside, as it might turn on TeX."""
    import matplotlib

    defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    with matplotlib.rc_context(defaults | _RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def looks(names: Iterable[str], ordered: bool = False) -> dict[str, Look]:
    """A colour and marker for each name: by its first word, or by position if `ordered`."""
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
    count: int,
    columns: int,
    size: tuple[float, float],
    pad: tuple[float, float] = (0, 0),
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` gridded panels. In inches, each has `size`, and the whole `pad` more."""
    from matplotlib.figure import Figure

    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((pad[0] + columns * size[0], pad[1] + rows * size[1]), layout="constrained")
    plots = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for plot in plots:
        plot.grid()
    for spare in plots[count:]:
        spare.remove()
    return figure, plots[:count]


def label(text: str, most: int = 44) -> str:
    """The text, short enough for an axis. A legend would hide one with a leading underscore."""
    text = "".join(character if character.isprintable() else " " for character in text)
    text = text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return f" {text}" if text.startswith("_") else text


def legend(figure: Figure) -> None:
    """Add one legend for all the panels, under them."""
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
    """Make a drawn axis logarithmic, with plain labels. Matplotlib's overprint on a short span."""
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
    axis.set_major_formatter(_tick)


def symlog_scale(plot: Axes, which: str, linear: float, **options: float) -> None:
    """Make an axis logarithmic beyond ±`linear`, with plain labels."""
    set_scale = plot.set_xscale if which == "x" else plot.set_yscale
    set_scale("symlog", linthresh=linear, **options)
    (plot.xaxis if which == "x" else plot.yaxis).set_major_formatter(_tick)


def spans_decades(values: Sequence[float]) -> bool:
    """Whether the values call for a logarithmic axis."""
    return bool(values) and min(values) > 0 and max(values) > 30 * min(values)


def mark_doubtful(plot: Axes, x: Any, y: Any) -> None:
    """Circle the means that include failed runs or lack some."""
    plot.plot(x, y, "o", ms=12, mfc="none", mec="black", mew=0.8, label=_DOUBTFUL)


def _word(name: str) -> str:
    return name.partition(" ")[0]


def _tick(value: float, position: float) -> str:
    if not value or 1e-3 <= abs(value) < 1e5:
        return f"{value:g}"
    digits, _, power = f"{value:.2e}".partition("e")
    return f"{float(digits):g}e{int(power)}"
