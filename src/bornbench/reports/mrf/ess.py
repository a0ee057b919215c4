"""Tables I and II of the MRF paper, and the trend in its Fig. 2."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bornbench.reports.axes import find_axes, instance_keys, is_instance_key, labelled
from bornbench.reports.blocks import Cell, Table
from bornbench.reports.estimates import (
    Estimate,
    estimate_with_repeats,
    fit_line,
    matched,
    mean,
    paired,
    reuses_draws,
)
from bornbench.reports.formats.cells import shown
from bornbench.reports.generic import tally, uneven_rows
from bornbench.reports.published import Beside, with_paper
from bornbench.reports.runs import Run, finished, grouped, of_experiment

_INSTANCES = ("graph", "n", "seed")
_FAIR_RATE = "ess_per_s_amortized"
_SIMULATORS = ("native", "aer", "aer_mps", "aer_noisy", "quimb")

Pair = tuple[Run, Run]  # a sampler's run, and amplitude encoding's on the same instance


def ess_ratios(runs: Sequence[Run]) -> list[Table]:
    runs, notes = _comparable(runs)
    beside, rows, means, said = Beside("ess_ratios"), [], {}, {}
    for name, pairs in against_amplitude(runs).items():
        members = [run for run, _ in pairs]
        row: dict[str, Cell] = {"sampler": name, **_ratio_cells(pairs), "runs": tally(members)}
        rows.append(beside.row(row, members[0].params["sampler"], f"for {name}", _all(pairs)))
        if isinstance(found := row.get("mean"), Estimate) and "sampler.thin" in members[0].params:
            means[name], said[name] = found, with_paper(rows[-1], "mean")
    if not rows:
        needs = "Table I needs converged runs of sampler=amplitude, and another sampler."
        return [Table(needs, [], notes)] * bool(runs)
    if any(getattr(row.get("mean"), "is_bound", False) for row in rows):
        notes.append("> leaves out unconverged runs, whose ratios rank above all the others.")
    if missed := sum(run.state != "finished" for run in runs if _is_quantum(run)):
        notes.append(f"Left out: {missed} runs of amplitude that did not finish or converge.")
    chains = sorted(means, key=lambda name: means[name].value)
    ends = [
        f"{said[name]} times that of {name} over {means[name].count} instances"
        for name in dict.fromkeys(chains[-1:] + chains[:1])
    ]
    finding = f"Amplitude encoding's ESS per draw is {', and '.join(ends)}." * bool(ends)
    title = "Table I. ESS per draw of amplitude encoding over each sampler's, instance by instance"
    return [Table(title, rows, [*notes, *beside.notes()], finding)]


def ess_rates(runs: Sequence[Run]) -> list[Table]:
    runs, notes = _comparable(runs)
    beside, rows = Beside("ess_rates"), []
    ratios: dict[str, Estimate] = {}
    samplers, rivals = _by_sampler(runs), against_amplitude(runs)
    for name, members in samplers.items():
        ratio = paired(rivals.get(name, []), _FAIR_RATE, ratio=True)
        row: dict[str, Cell] = {
            "sampler": name,
            "rate while sampling": mean(members, "ess_per_s"),
            "rate with set-up": mean(members, _FAIR_RATE),
            "over amplitude": ratio,
            "ESS per update": mean(members, "ess_per_update"),
            "runs": tally(members),
        }
        rows.append(beside.row(row, members[0].params["sampler"], f"for {name}", members))
        ratios |= {name: ratio} if ratio else {}
    finding = ""
    if ratios:
        # A chain that is stuck in one mode can be fast, and is not the one to name.
        name = max(ratios, key=lambda name: (not ratios[name].unconverged, ratios[name].value))
        backends = ", ".join(sorted({run.params.get("backend", "") for run in runs} - {""}))
        finding = (
            f"With set-up, the fastest of the other samplers, {name}, gives {shown(ratios[name])} "
            "times the ESS per second of amplitude encoding"
        ) + (f" on the {backends} simulator." if backends in _SIMULATORS else ".")
        notes.append(
            "'over amplitude' is the geometric mean of the ratio of rates with set-up, instance "
            "by instance." + f" Back end: {backends}." * bool(backends)
        )
    notes += uneven_rows(list(samplers.values()), [k for k in find_axes(runs) if k in _INSTANCES])
    title = "Table II. ESS per second, mean over instances"
    return [Table(title, rows, [*notes, *beside.notes()], finding)] * bool(finished(runs))


def ess_mixing(runs: Sequence[Run]) -> list[Table]:
    beside, rows = Beside("ess_mixing"), []
    for name, pairs in with_relaxation_times(runs).items():
        times = [relaxation_time(run) for run, _ in pairs]
        if line := fit_line(times, list(map(ess_ratio, pairs))):
            row: dict[str, Cell] = {"sampler": name, "slope": line.estimated_slope}
            row |= {"R²": line.r_squared, "instances": len(pairs)}
            members = [run for run, _ in pairs]
            rows.append(beside.row(row, members[0].params["sampler"], f"for {name}", members))
    title = "The trend in Fig. 2. ESS ratio on the relaxation time, by least squares"
    return [Table(title, rows, beside.notes())] * bool(rows)


def against_amplitude(runs: Sequence[Run]) -> dict[str, list[Pair]]:
    """By sampler. If amplitude encoding has several settings, the first is the reference.

    Draws that came as counts have no order, and so no ESS to compare.
    """
    runs = _comparable(runs)[0]
    quantum = [run for run in runs if _is_quantum(run) and run.state == "finished"]
    own_keys = [key for key in find_axes(quantum) if not is_instance_key(key)]
    reference = next(iter(grouped(quantum, own_keys).values()), [])
    used = set(map(id, reference))
    found = {
        name: matched([run for run in members if run.error or "tau" in run.metrics], reference)
        for name, members in _by_sampler(runs).items()
        if used.isdisjoint(map(id, members))
    }
    return {name: pairs for name, pairs in found.items() if pairs}


def with_relaxation_times(runs: Sequence[Run]) -> dict[str, list[Pair]]:
    """The converged chains whose spectral gap is known exactly."""
    found = {
        name: [
            (run, base)
            for run, base in pairs
            if run.state == "finished" and 0 < run.metrics.get("spectral_gap", 0) < 1
        ]
        for name, pairs in against_amplitude(runs).items()
    }
    return {name: pairs for name, pairs in found.items() if pairs}


def relaxation_time(run: Run) -> float:
    return 1 / run.metrics["spectral_gap"]


def ess_ratio(pair: Pair) -> float:
    return pair[0].metrics["tau"] / pair[1].metrics["tau"]


def _ratio_cells(pairs: Sequence[Pair]) -> dict[str, Cell]:
    good = [pair for pair in pairs if pair[0].state == "finished"]
    if not good:
        return dict.fromkeys(["mean", "median", "minimum", "maximum", "worst variable"])
    ratios, stuck = list(map(ess_ratio, good)), sum(run.unconverged for run, _ in pairs)
    worst = [_worst_tau(run) / _worst_tau(base) for run, base in good]
    middle = median(ratios + [math.inf] * stuck)

    def average(values: list[float]) -> Estimate:
        found = replace(estimate_with_repeats(values), wanted=len(pairs), is_bound=bool(stuck))
        return replace(found, low=None, high=None) if reuses_draws(pairs) else found

    highest = Estimate(max(ratios), is_bound=True) if stuck else max(ratios)
    return {
        "mean": average(ratios),
        "median": middle if middle < math.inf else highest,
        "minimum": min(ratios),
        "maximum": highest,
        "worst variable": average(worst),
    }


def _all(pairs: Sequence[Pair]) -> list[Run]:
    """The samplers' runs, each under its reference's keys too, as both must be like the paper's."""
    return [replace(run, params={**base.params, **run.params}) for run, base in pairs]


def _is_quantum(run: Run) -> bool:
    return run.params["sampler"] == "amplitude"


def _worst_tau(run: Run) -> float:
    ess = run.metrics["ess"]
    return run.metrics["tau"] * ess / run.metrics.get("ess_worst", ess)


def _comparable(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The ESS runs, less instances that never vary, and a note that says so."""
    scored = of_experiment(runs, "ess")
    keys = sorted(instance_keys(scored))
    if not (still := {run.settings(keys) for run in scored if run.metrics.get("point_mass")}):
        return scored, []
    kept = [run for run in scored if run.settings(keys) not in still]
    return kept, [f"Left out: {len(still)} instances with in effect one state."]


def _by_sampler(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """One row for each sampler, or for each of its settings and each file where those vary."""
    return labelled(
        runs, ["sampler", *(k for k in find_axes(runs) if k not in (*_INSTANCES, "sampler"))]
    )
