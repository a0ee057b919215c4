"""A verdict's ranking, as a table and a figure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bornbench.plots import style
from bornbench.reports.blocks import Block, Cell, Plot, ReportTable
from bornbench.reports.estimates import Estimate, exponentiated
from bornbench.reports.tallies import tally
from bornbench.reports.verdict.contest import Contest, Criterion
from bornbench.reports.verdict.difference import TAIL, quantile
from bornbench.reports.verdict.problems import CLASSICAL, CONTROL, OTHER, QUANTUM, Contender
from bornbench.reports.verdict.samplers import TIME, SamplerContest
from bornbench.reports.verdict.scaling import Scaling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {CLASSICAL: style.BLUE, QUANTUM: style.RED, CONTROL: style.GREY}
_SIDE_MARKERS = {CLASSICAL: "o", QUANTUM: "D", CONTROL: "s"}
_MARKERS = "os^vD<>*"
_MOST_ROWS = 16
_MOST_CURVES = 4  # a side
_ROWS = "Intervals are 95%, and each row's own: only the verdict's allows for picking the best."
_LEGEND = {
    "method": "A sampler or model, with the settings that tell it from its namesakes.",
    "side": "Quantum if it ran circuits or is a device's draws. A control cannot win.",
    "rank": "Only for a method that can win, which must have passed its checks on every seed.",
    "set-up (s)": "The part of those seconds that comes before the first draw.",
    "steps a draw": "For each effective draw. A step is a shot, or an update of each variable.",
    "growth k": "Sampling time grows as 2^(kn) with n variables.",
    "fit": "The sizes fitted. A bent curve is no exponential, and extrapolates badly.",
    "log-likelihood": "Of held-out rows, in nats a row. Higher is better.",
    "MMD²": "A distance from the held-out rows. Lower is better.",
    "worst pattern": "The largest error in the chance of a pattern of bits. Lower is better.",
    "classifier": "How often one tells generated rows from real ones. 0.5 is perfect.",
    "numbers": "How many the model stores.",
}


def blocks(contest: Contest, scaling: Scaling | None, problem: str) -> dict[str, Block]:
    """By the stem of their files."""
    gaps, found = _gaps(contest), dict[str, Block]()
    if scaling and scaling.trends:
        caption = (
            "Lower is faster. Points are geometric means over instances, with 95% intervals, for "
            "each side's leading samplers. Dashed lines are extrapolated, not measured."
        )
        draw = partial(_curves, scaling)
        found["figures/verdict"] = Plot(f"Time against size, up to {problem}", draw, caption)
    elif gaps:
        caption = f"Further left is better. {_ROWS} An open mark cannot win."
        draw = partial(_dots, contest, gaps)
        found["figures/verdict"] = Plot(f"Quantum and classical on {problem}", draw, caption)
    return found | {"tables/verdict": _table(contest, gaps, scaling, problem)}


class _Gaps(NamedTuple):
    """Each method's loss against the best classical one's, on the verdict's criterion."""

    criterion: Criterion
    reference: Contender
    values: Mapping[Contender, Estimate]


def _gaps(contest: Contest) -> _Gaps | None:
    if not (reference := contest.best(CLASSICAL) or contest.best(QUANTUM)):
        return None
    own = contest.differences(reference, reference)
    if not (criterion := contest.lead.criterion if contest.lead else next(iter(own), None)):
        return None
    values = {
        each: Estimate(0.0) if each is reference else found.estimate()
        for each in filter(contest.share_passed, contest.ranking)
        if (found := contest.difference(each, reference, criterion)) and math.isfinite(found.value)
    }
    if criterion.is_ratio:
        values = {each: exponentiated(gap) for each, gap in values.items()}
    return _Gaps(criterion, reference, values) if values else None


def _header(criterion: Criterion) -> str:
    if criterion == TIME:
        return "times slower"
    return "times the error" if criterion.is_ratio else "behind by"


def _table(
    contest: Contest, gaps: _Gaps | None, scaling: Scaling | None, problem: str
) -> ReportTable:
    rows = []
    for place, each in enumerate(contest.ranking, 1):
        row: dict[str, Cell] = {"method": each.name, "side": each.side}
        row["rank"] = str(place) if contest.can_win(each) else ""
        if gaps:
            row[_header(gaps.criterion)] = gaps.values.get(each) if contest.can_win(each) else None
        row |= contest.columns(each)
        if scaling and (trend := scaling.trends.get(each.name)):
            fit = trend.sampling
            row["growth k"] = fit.growth.exponent
            row["fit"] = f"n = {fit.sizes[0]} to {fit.sizes[-1]}{', bent' if fit.bend else ''}"
        rows.append(row | {"runs": tally(list(each.runs.values()))})
    legend = dict(_LEGEND)
    if isinstance(contest, SamplerContest):
        legend["seconds"] = (
            f"To {contest.target_ess:,g} effective draws, with set-up: the CPU's, plus the "
            "device's for a quantum sampler. A geometric mean over seeds; 'over' marks one that "
            "counts failed runs at the time they spent."
        )
    notes = [_ROWS]
    if gaps and gaps.criterion != TIME:  # one of several scores, so its header cannot say which
        notes.append(f"The column '{_header(gaps.criterion)}' compares {gaps.criterion.words}.")
    if gaps:
        legend[_header(gaps.criterion)] = (
            f"Against {gaps.reference.name} on the same seeds, in {gaps.criterion.words}."
        )
    return ReportTable(f"Ranking on {problem}", rows, notes, legend=legend)


@style.styled()
def _dots(contest: Contest, gaps: _Gaps) -> Figure:
    firsts = [each for side in OTHER for each in contest.of_side(side)[:1]]
    shown = [each for k, each in enumerate(contest.ranking) if k < _MOST_ROWS or each in firsts]
    figure, (plot,) = style.panels(1, 1, (6.4, 1.2 + 0.24 * len(shown)))
    criterion, marks = gaps.criterion, gaps.values
    if isinstance(contest, SamplerContest):
        marks = {each: level for each in shown if (level := contest.level(each))}
        plot.set_xlabel(f"seconds to {contest.target_ess:,g} effective draws, with set-up")
    else:
        plot.axvline(1 if criterion.is_ratio else 0, color=style.GREY, linewidth=0.8)
        how = "As a multiple of" if criterion.is_ratio else "How far behind"
        unit = f" ({criterion.unit.strip()})" if criterion.unit else ""
        plot.set_xlabel(
            f"{how} {style.label(gaps.reference.name, 30)},\nin {criterion.words}{unit}"
        )
    for row, each in enumerate(shown):
        colour = _COLOURS[each.side]
        if not (mark := marks.get(each)):
            lost = [run.label for run in each.runs.values() if not run.is_ranked]
            place: style.Look = {
                "transform": plot.get_yaxis_transform(),
                "ha": "right",
                "va": "center",
            }
            plot.text(0.99, row, lost[0] if lost else "no figure", color=colour, **place)
            continue
        if mark.low is not None and mark.high is not None:
            plot.hlines(row, mark.low, mark.high, color=colour, linewidth=1.2)
        fill = colour if contest.can_win(each) else "white"
        plot.plot(mark.value, row, _SIDE_MARKERS[each.side], color=colour, mfc=fill)
    for side in OTHER:
        plot.plot([], [], _SIDE_MARKERS[side], color=_COLOURS[side], label=side)
    plot.set_yticks(range(len(shown)), [style.label(each.name, 34) for each in shown])
    plot.set_ylim(len(shown) - 0.5, -0.5)
    if criterion.is_ratio:
        style.log_scale(plot, "x")
    style.legend(figure)
    return figure


@style.styled()
def _curves(scaling: Scaling) -> Figure:
    last, largest = scaling.contests[scaling.largest], scaling.largest
    crossover = scaling.crossover
    crosses = scaling.is_in_sight
    end = max(1.5 * largest, 1.15 * crossover.size if crossover and crosses else 0)
    figure, (plot,) = style.panels(1, 1, (6.4, 4.2))
    leading = [each.contender.name for each in scaling.leading()]
    for side in OTHER:
        ranked = [each.name for each in last.ranking if each.side == side]
        names = [name for name in ranked if name in scaling.levels]
        kept = list(dict.fromkeys([*names[:1], *(n for n in leading if n in names), *names]))
        for place, name in enumerate(kept[:_MOST_CURVES]):
            look: style.Look = {"color": _COLOURS[side], "alpha": 1 if place < 2 else 0.45}
            levels = scaling.levels[name]
            marker = _MARKERS[place + (_MOST_CURVES if side == QUANTUM else 0)]
            label = f"{style.label(name, 30)} ({side})"
            seconds = [2**each.log2 for each in levels.values()]
            plot.plot(list(levels), seconds, marker=marker, label=label, linewidth=1.2, **look)
            for n, level in levels.items():
                if level.instances > 1:
                    margin = quantile(TAIL, level.instances - 1) * level.copies.std()
                    plot.vlines(n, 2 ** (level.log2 - margin), 2 ** (level.log2 + margin), **look)
            if name in leading:
                beyond = np.linspace(largest, end)
                plot.plot(beyond, 2 ** scaling.trends[name].at(beyond)[0], "--", **look)
    if leading:
        plot.axvspan(largest, end, color="0.95", zorder=0, label="extrapolated")
    if crossover and crosses:
        plot.axvline(crossover.size, color="black", linestyle=":", label="crossover")
    plot.set(xlabel="variables", ylabel=f"seconds to {last.target_ess:,g} effective draws")
    plot.locator_params(axis="x", integer=True)
    style.log_scale(plot, "y")
    style.legend(figure)
    return figure
