"""Figs. 1 to 7 of the MRF paper. Its own figures are hollow, and their lines dashed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bornbench.plots import style
from bornbench.reports.axes import find_axes
from bornbench.reports.blocks import PAPER, Plot, Published, ReportTable, Row
from bornbench.reports.curves import curves
from bornbench.reports.estimates import estimate_with_repeats, fit_line
from bornbench.reports.generic_plot import named
from bornbench.reports.mrf import ess
from bornbench.reports.mrf.comparison import Column, ComparisonTable
from bornbench.reports.mrf.tables import TABLES, VQC, against_linear, gains_by_density
from bornbench.reports.runs import Run, rank
from bornbench.reports.tallies import weakest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BARS = "Bars are 95% intervals over seeds."
_VARIABLES = "variables, n"
_MAX_PANELS = 6
_BY_FAMILY = ComparisonTable(
    "", "", ["graph", "n", "ansatz"], [Column("fidelity", VQC, "fidelity")]
)


def ess_by_family(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 1."""
    series = dict(list(ess.against_amplitude(runs).items())[: style.MAX_SERIES])
    title = "Fig. 1. ESS per draw of amplitude encoding over each sampler's, by graph family"
    caption = "Each small dot is an instance. Large markers are means, with 95% intervals. "
    caption += "Failed runs are left out."
    return [Plot(title, partial(_ess_by_family, runs, series), caption)] if series else []


def ess_against_mixing(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 2."""
    chains = dict(list(ess.with_relaxation_times(runs).items())[:3])
    title = "Fig. 2. ESS ratio against the difficulty of mixing"
    caption = (
        "Each point is an instance on which the chain did not fail. The relaxation time is one "
        "over the exact spectral gap, and the line is fitted by least squares."
    )
    return [Plot(title, partial(_ess_against_mixing, chains), caption)] if chains else []


def vqc_scaling(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 3."""

    def draw(table: ReportTable) -> Figure:
        figure, (left, right) = style.panels(2, 2, (4.75, 4))
        series = _series(table, runs, "ansatz.depth")
        for plot, column in (left, "fidelity"), (right, "compression"):
            curves(plot, series, "n", column, style.looks(series, ordered=True))
        _fidelity_axes(left)
        right.set(xlabel=_VARIABLES, ylabel="compression: states per angle")
        style.log_scale(right, "y")
        style.legend(figure)
        return figure

    title = "Fig. 3. VQC fidelity and compression by size and depth"
    return [Plot(title, partial(draw, each), _BARS) for each in _sized(TABLES["vqc_scaling"](runs))]


def gain_against_density(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 4."""

    def draw() -> Figure:
        figure, plots = style.panels(len(series), 3, (4, 3.8), (1.5, 0), sharey=True)
        for plot, (name, look) in zip(plots, style.looks(series).items(), strict=True):
            x, y = gains_by_density(series[name])
            plot.axhline(0, color=style.GREY, linewidth=0.8)
            plot.plot(x, y, linestyle="none", alpha=0.75, **look)
            plot.set(title=style.label(name) + _trend(plot, x, y), xlabel="graph density")
        plots[0].set_ylabel("fidelity less that of linear")
        return figure

    series = dict(list(against_linear(runs).items())[:3])
    title = "Fig. 4. Gain over linear entanglement against graph density"
    caption = "Each point is an instance, and the line is fitted by least squares."
    return [Plot(title, draw, caption)] if series else []


def entanglement(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 5."""

    def draw(table: ReportTable) -> Figure:
        families = list(dict.fromkeys(table.column("graph")))[:_MAX_PANELS]
        size = max(2.25, 5 / len(families)), 3.7
        figure, plots = style.panels(len(families), _MAX_PANELS, size, (1, 0), sharey=True)
        series = _series(table, runs, "ansatz", "graph")
        for plot, family in zip(plots, families, strict=True):
            own = {name: [r for r in series[name] if r["graph"] == family] for name in series}
            curves(plot, own, "n", "fidelity", style.looks(series))
            plot.set(title=style.label(str(family)), xlabel=_VARIABLES)
        _fidelity_axes(plots[0])
        style.legend(figure)
        return figure

    title = "Fig. 5. VQC fidelity by size and entanglement strategy"
    return [Plot(title, partial(draw, table), _BARS) for table in _sized(_BY_FAMILY(runs))]


def vqc_vs_mps(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 6."""

    def draw(table: ReportTable) -> Figure:
        series: dict[str, list[Row]] = {
            f"{kind} {name}".strip(): [
                {"n": row["n"]}
                | {f"fidelity{end}": row.get(f"{kind} fidelity{end}") for end in ("", PAPER)}
                for row in rows
            ]
            for kind in ("VQC", "MPS")
            for name, rows in _series(table, runs).items()
        }
        return _fidelities(series, style.looks(series))

    title = "Fig. 6. VQC against MPS"
    return [Plot(title, partial(draw, table)) for table in _sized(TABLES["vqc_vs_mps"](runs))]


def mps_scaling(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 7."""

    def draw(table: ReportTable) -> Figure:
        series = _series(table, runs, "chi")
        return _fidelities(series, style.looks(series, ordered=True))

    title = "Fig. 7. MPS fidelity by size and bond dimension"
    return [Plot(title, partial(draw, each), _BARS) for each in _sized(TABLES["mps_scaling"](runs))]


def _fidelities(series: dict[str, list[Row]], looks: dict[str, style.Look]) -> Figure:
    """Beside the paper's, ours may be too close to 1 to tell apart, and get a second panel."""
    ours: dict[str, list[Row]] = {
        name: [{key: row.get(key) for key in ("n", "fidelity")} for row in rows]
        for name, rows in series.items()
    }
    has_paper = any(row.get(f"fidelity{PAPER}") for rows in series.values() for row in rows)
    panels = {"ours and the paper's": series, "ours, enlarged": ours} if has_paper else {"": ours}
    figure, plots = style.panels(len(panels), 2, (3, 4.2), (3.5, 0))
    for plot, (title, shown) in zip(plots, panels.items(), strict=True):
        curves(plot, shown, "n", "fidelity", looks)
        _fidelity_axes(plot)
        plot.set_title(title)
    style.legend(figure)
    return figure


def _ess_by_family(runs: Sequence[Run], series: dict[str, list[ess.Pair]]) -> Figure:
    figure, (plot,) = style.panels(1, 1, (9.5, 4.6))
    families = sorted(
        {run.params.get("graph", "") for each in series.values() for run, _ in each}, key=rank
    )
    groups = [*families, "all"] if len(families) > 1 else families
    printed = {row["sampler"]: row.get(f"mean{PAPER}") for row in ess.ess_ratios(runs)[0].rows}
    for number, (name, look) in enumerate(style.looks(series).items()):
        plot.plot(
            [], [], linestyle="none", label=named(name, [run for run, _ in series[name]]), **look
        )
        for place, group in enumerate(groups):
            x = place + 0.8 * ((number + 0.5) / len(series) - 0.5)
            pairs = [each for each in series[name] if group in ("all", each[0].params.get("graph"))]
            good = [ess.ess_ratio(pair) for pair in pairs if pair[0].is_ranked]
            if good:
                plot.plot([x - 0.04] * len(good), good, ".", color=look["color"], ms=3, alpha=0.5)
                found = estimate_with_repeats(good)
                margins = [[min(found.margin, 0.9 * found.value)], [found.margin]]
                plot.errorbar(x + 0.02, found.value, margins, ms=6, **look)
        if isinstance(paper := printed[name], Published):
            plot.plot(x + 0.09, paper.value, mfc="white", ms=7, **look)
    if any(printed.values()):
        plot.plot([], [], "o", color=style.GREY, mfc="white", ms=7, label="paper's mean")
    plot.axhline(1, color=style.GREY, linewidth=0.8)
    plot.set_xticks(range(len(groups)), list(map(style.label, groups)))
    plot.set(xlabel="graph family", ylabel="ESS ratio, amplitude over sampler")
    plot.grid(False, axis="x")
    for place in range(1, len(groups), 2):
        plot.axvspan(place - 0.5, place + 0.5, color="0.965", zorder=0)
    plot.set_xlim(-0.5, len(groups) - 0.5)
    style.log_scale(plot, "y")
    style.legend(figure)
    return figure


def _ess_against_mixing(chains: dict[str, list[ess.Pair]]) -> Figure:
    figure, plots = style.panels(len(chains), 3, (3.5, 4), (2.5, 0))
    families = {run.params.get("graph", "") for each in chains.values() for run, _ in each}
    for plot, (name, pairs) in zip(plots, chains.items(), strict=True):
        for family, look in style.looks(sorted(families)).items():
            own = [pair for pair in pairs if pair[0].params.get("graph", "") == family]
            points = [ess.relaxation_time(run) for run, _ in own], list(map(ess.ess_ratio, own))
            plot.plot(*points, linestyle="none", alpha=0.8, label=style.label(family), **look)
        x, y = [ess.relaxation_time(run) for run, _ in pairs], list(map(ess.ess_ratio, pairs))
        title = f"{style.label(name)} ({weakest(run for pair in pairs for run in pair)})"
        plot.set(title=title + _trend(plot, x, y), xlabel="relaxation time, in steps")
        plot.set_ylabel("ESS ratio, amplitude over sampler")
    style.legend(figure)
    return figure


def _trend(plot: Axes, x: Sequence[float], y: Sequence[float]) -> str:
    """Draws the fitted line, and gives the end of the panel's title."""
    if not (line := fit_line(x, y)):
        return ""
    ends = [min(x), max(x)]
    plot.plot(ends, [line.intercept + line.slope * end for end in ends], color="0.2", linewidth=1)
    return f": R² = {line.r_squared:.2g}"


def _sized(tables: Sequence[ReportTable]) -> list[ReportTable]:
    """A model from a file has no n to plot against."""
    return [table for table in tables if "n" in table.headers]


def _series(
    table: ReportTable, runs: Sequence[Run], key: str = "", panel: str = ""
) -> dict[str, list[Row]]:
    """The rows of each curve, by `key` and by whatever else splits the table."""
    keys = [each for each in [key, *find_axes(runs)] if each in table.headers]
    keys = [each for each in dict.fromkeys(keys) if each not in ("n", panel)]
    series: dict[str, list[Row]] = {}
    for row in table.rows:
        words = [
            f"{row[each]}" if each == "ansatz" else f"{each.rpartition('.')[2]} {row[each]}"
            for each in keys
            if row.get(each)
        ]
        if row.get("n"):
            series.setdefault(", ".join(words), []).append(row)
    return series


def _fidelity_axes(plot: Axes) -> None:
    low, high = plot.get_ylim()
    low = max(low, 0.0)
    plot.set(xlabel=_VARIABLES, ylabel="fidelity", ylim=(low, min(high, 1 + 0.04 * (1 - low))))
