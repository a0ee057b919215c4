"""Quantum-enhanced MCMC against classical chains as n grows: exact gaps, and measured rates."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bornbench.plots import style
from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.blocks import Cell, Plot, ReportTable
from bornbench.reports.estimates import (
    Estimate,
    estimate,
    estimate_of_mean,
    exponentiated,
    matched,
    paired,
    within,
)
from bornbench.reports.formats.cells import shown
from bornbench.reports.glossary import SHARE
from bornbench.reports.growth import Growth, Level, fit_growth, geometric_level, mean_level
from bornbench.reports.published import PaperColumns
from bornbench.reports.runs import Run, grouped, of_experiment, values_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_QUANTUM = "quantum_mcmc"
_RATES = {"step": "effective draws a step", "second": "effective draws a second"}
_FIT = "k is from a least-squares fit of 2^(-k n). Its interval covers the choice of instances."


class _Scaling(NamedTuple):
    """One sampler's figure by n."""

    cells: Mapping[int, Estimate]
    growth: Growth | None

    def row(self, name: str, sizes: Iterable[int]) -> dict[str, Cell]:
        row: dict[str, Cell] = {"sampler": name} | {f"n={n}": self.cells.get(n) for n in sizes}
        if self.growth:
            k = self.growth.exponent
            low, high = (None if end is None else -end for end in (k.high, k.low))
            row["k"] = replace(k, value=-k.value, low=low, high=high)
        return row


def gap_table(runs: Sequence[Run]) -> list[ReportTable]:
    """The mean gap of each chain by n, and its exponent beside the published one."""
    tables = []
    for model, samplers in _models(of_experiment(runs, "spectral_gap")):
        paper, rows = PaperColumns("gap_scaling"), []
        for name, own in samplers.items():
            row = _gaps(own).row(name, _sizes(samplers))
            rows.append(paper.row(row, own[0].params["sampler"], f"for {name}", own))
        notes = [_FIT, *paper.notes()]
        exponents = [f"{shown(row['k'])} for {row['sampler']}" for row in rows if "k" in row]
        finding = f"The gap falls as 2^(-k n), with k = {', '.join(exponents)}."
        title = f"Mean spectral gap of one step{model}"
        tables.append(ReportTable(title, rows, notes, finding if exponents else ""))
    return tables


def rate_tables(runs: Sequence[Run]) -> list[ReportTable]:
    """Effective draws a step and a second at the largest n, and over the quantum chain's."""
    notes = {
        "step": "A step is one proposal, one sweep, or one sweep of every replica. " + _FIT,
        "second": "Seconds are one core's for a classical chain, and the qpu's for a quantum one, "
        "whose draws are simulated without noise. Pilots and tuning are left out on both sides.",
    }
    tables = []
    for model, samplers in _models(_with_rates(runs)):
        quantum = next((name for name in samplers if name.startswith(_QUANTUM)), None)
        n = _sizes({quantum: samplers[quantum]} if quantum else samplers)[-1]
        for unit, words in _RATES.items():
            rows = {name: _rates(own, unit).row(name, [n]) for name, own in samplers.items()}
            finding = ""
            if quantum:
                largest = grouped(samplers[quantum], ["n"])[str(n),]
                ratios = {
                    name: ratio
                    for name, own in samplers.items()
                    if name != quantum and (ratio := paired(matched(own, largest), unit, True))
                }
                for name, ratio in ratios.items():
                    rows[name][f"over {quantum}"] = ratio
                if classical := [name for name in ratios if not name.startswith(_QUANTUM)]:
                    best = max(classical, key=lambda name: ratios[name].value)
                    finding = (
                        f"At n={n} the best classical chain, {best}, makes "
                        f"{shown(ratios[best])} times the {words} of {quantum}."
                    )
            title = f"{words.capitalize()}{model}, geometric mean over instances"
            tables.append(ReportTable(title, list(rows.values()), [notes[unit]], finding))
    return tables


def gap_plot(runs: Sequence[Run]) -> list[Plot]:
    """The mean gap against n."""
    plots = []
    for model, samplers in _models(of_experiment(runs, "spectral_gap")):
        panels = {"mean gap of one step": {name: _gaps(own) for name, own in samplers.items()}}
        caption = "Bars are 95% intervals over instances, and lines are the fits."
        plots.append(Plot(f"Spectral gap against n{model}", partial(_figure, panels), caption))
    return plots


def rate_plot(runs: Sequence[Run]) -> list[Plot]:
    """Effective draws a step and a second against n."""
    plots = []
    for model, samplers in _models(_with_rates(runs)):
        panels = {
            words: {name: _rates(own, unit) for name, own in samplers.items()}
            for unit, words in _RATES.items()
        }
        caption = "Geometric means over instances. A quantum chain's seconds are the qpu's."
        plots.append(Plot(f"Rates against n{model}", partial(_figure, panels), caption))
    return plots


def _models(runs: Sequence[Run]) -> Iterator[tuple[str, dict[str, list[Run]]]]:
    """For each family of models, words for a title and the runs of each sampler."""
    if not (runs := [run for run in runs if "n" in run.params]):
        return
    axes = [key for key in find_axes(runs) if key not in ("n", "seed", "experiment.instances")]
    methods = [key for key in axes if not is_instance_key(key) and key != "sampler"]
    families = [key for key in axes if is_instance_key(key) and key != "graph"]
    for model, own in labelled(runs, ["graph", *families]).items():
        yield f" on {model}", labelled(own, ["sampler", *methods])


def _sizes(samplers: Mapping[str, Sequence[Run]]) -> list[int]:
    return sorted({int(run.params["n"]) for runs in samplers.values() for run in runs})


def _gaps(runs: Sequence[Run]) -> _Scaling:
    """Runs of several instances may overlap, so a size takes its widest. Lone seeds are pooled."""
    rng, cells, levels = np.random.default_rng(0), {}, {}
    for (n,), own in grouped(runs, ["n"]).items():
        if not (own := [run for run in own if run.metrics.get("spectral_gap")]):
            continue
        widest = max(own, key=lambda run: int(run.params["experiment.instances"]))
        if (count := int(widest.params["experiment.instances"])) > 1:
            gap, error = widest.metrics["spectral_gap"], widest.metrics["spectral_gap_se"]
        else:
            gaps, count = values_of(own, "spectral_gap"), len(own)
            gap, error = float(np.mean(gaps)), float(np.std(gaps)) / math.sqrt(max(1, count - 1))
        cells[int(n)] = within(estimate_of_mean(gap, error, count), SHARE)
        levels[int(n)] = mean_level(gap, error, count, rng)
    return _Scaling(cells, fit_growth(levels))


def _with_rates(runs: Sequence[Run]) -> list[Run]:
    """The chains' runs, with only their rates a `step` and a `second`, if they passed."""
    found = []
    for run in of_experiment(runs, "ess"):
        if "sampler.thin" not in run.params:
            continue
        scores, rates = run.scores, {}
        if "ess_worst" in scores:
            counts = ("chains", "draws", "thin")
            steps = math.prod(
                scores.get(key, float(run.params[f"sampler.{key}"])) for key in counts
            )
            rates["step"] = scores["ess_worst"] / steps
        if rate := scores.get("ess_per_device_s" if run.simulated else "ess_per_s"):
            rates["second"] = rate
        found.append(replace(run, metrics=rates))
    return found


def _rates(runs: Sequence[Run], unit: str) -> _Scaling:
    rng, cells = np.random.default_rng(0), {}
    levels: dict[int, Level] = {}
    for (n,), own in grouped(runs, ["n"]).items():
        if values := values_of(own, unit):
            logs = estimate(list(map(math.log, values)))
            cells[int(n)] = replace(exponentiated(logs), wanted=len(own))
            levels[int(n)] = geometric_level(values, rng)
    if growth := fit_growth(levels):
        growth = growth._replace(exponent=replace(growth.exponent, wanted=len(runs)))
    return _Scaling(cells, growth)


def _figure(panels: Mapping[str, Mapping[str, _Scaling]]) -> Figure:
    figure, plots = style.panels(len(panels), 2, (4.75, 4.2), (1.5, 0))
    for plot, (words, series) in zip(plots, panels.items(), strict=True):
        for place, (name, look) in enumerate(style.looks(series).items()):
            cells, growth = series[name]
            shift = 0.05 * (place - (len(series) - 1) / 2)  # so that bars do not hide each other
            x, y = np.array(list(cells)) + shift, [cell.value for cell in cells.values()]
            plot.plot(x, y, linestyle="none", label=style.label(name), **look)
            if growth:
                plot.plot(x, list(map(growth.at, cells)), color=look["color"], linewidth=1)
            for at, cell in zip(x, cells.values(), strict=True):
                if cell.low and cell.high:
                    plot.vlines(at, cell.low, cell.high, color=look["color"], linewidth=1)
                if cell.is_doubtful:
                    style.mark_doubtful(plot, at, cell.value)
        sizes = sorted({n for each in series.values() for n in each.cells})
        plot.set(xlabel="variables, n", ylabel=words, xticks=sizes)
        if sizes:
            style.log_scale(plot, "y")
    style.legend(figure)
    return figure
