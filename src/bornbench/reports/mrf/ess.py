"""Tables I and II of the MRF paper, and the trend in its Fig. 2."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bornbench.reports.axes import find_axes, instance_keys, is_instance_key, labelled
from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.estimates import (
    Estimate,
    estimate_with_repeats,
    fit_line,
    matched,
    mean,
    reuses_draws,
    within,
)
from bornbench.reports.formats.cells import shown
from bornbench.reports.generic import uneven_rows
from bornbench.reports.glossary import POSITIVE
from bornbench.reports.published import PaperColumns, with_paper
from bornbench.reports.runs import Run, finished, grouped, of_experiment, values_of
from bornbench.reports.tallies import tally, weakest

_INSTANCES = ("graph", "n", "seed")
_FAIR_RATE = "ess_per_s_amortized"

Pair = tuple[Run, Run]  # a sampler's run, and amplitude encoding's on the same instance


def ess_ratios(runs: Sequence[Run]) -> list[ReportTable]:
    """Table I: ESS per draw, against amplitude encoding."""
    runs, notes = _comparable(runs)
    paper, rows, means, texts = PaperColumns("ess_ratios"), [], {}, {}
    verdicts: dict[str, str] = {}
    for name, pairs in against_amplitude(runs).items():
        members = [run for run, _ in pairs]
        row: dict[str, Cell] = {"sampler": name, **_ratio_cells(pairs), "runs": tally(members)}
        rows.append(paper.row(row, members[0].params["sampler"], f"for {name}", _all(pairs)))
        if isinstance(found := row.get("mean"), Estimate) and "sampler.thin" in members[0].params:
            means[name], texts[name] = found, with_paper(rows[-1], "mean")
            verdicts[name] = weakest(run for pair in pairs for run in pair)
    if not rows:
        needs = "Table I needs runs of sampler=amplitude that did not fail, and another sampler."
        return [ReportTable(needs, [], notes)] if runs else []
    notes.append(
        "ESS is that of the Hamming weight, as in the paper. 'worst series' uses ess_worst. "
        f"Runs of amplitude: {tally(list(filter(_is_quantum, runs)))}. An instance on which either "
        "run failed or did not finish is left out."
    )
    chains = sorted(means, key=lambda name: means[name].value)
    ends = [
        f"{texts[name]} times that of {name} over {means[name].count} instances ({verdicts[name]})"
        for name in dict.fromkeys(chains[-1:] + chains[:1])
    ]
    finding = f"Amplitude encoding's ESS per draw is {', and '.join(ends)}." if ends else ""
    title = "Table I. ESS per draw of amplitude encoding over each sampler's, instance by instance"
    return [ReportTable(title, rows, [*notes, *paper.notes()], finding)]


def ess_rates(runs: Sequence[Run]) -> list[ReportTable]:
    """Table II: ESS per second."""
    runs, notes = _comparable(runs)
    paper, rows, samplers = PaperColumns("ess_rates"), [], _by_sampler(runs)
    for name, members in samplers.items():
        hamming = list(map(_hamming_rates, members))
        label = f"{name} (simulator)" if any(run.simulated for run in members) else name
        row: dict[str, Cell] = {
            "sampler": label,
            "rate while sampling": mean(hamming, "ess_per_s"),
            "rate with set-up": mean(hamming, _FAIR_RATE),
            "ESS per update": mean(hamming, "ess_per_update"),
            "worst series, with set-up": mean(members, _FAIR_RATE),
            "runs": tally(members),
        }
        rows.append(paper.row(row, members[0].params["sampler"], f"for {label}", members))
    notes.append(
        "ESS is that of the Hamming weight, as in the paper. 'worst series' uses ess_worst, and "
        "only it ranks the samplers."
    )
    if backends := {run.params.get("backend", "") for run in runs if run.simulated} - {""}:
        notes.append(
            f"A simulator's rate is that of the back end ({', '.join(sorted(backends))}), and says "
            "nothing of a quantum device's."
        )
    notes += uneven_rows(list(samplers.values()), [k for k in find_axes(runs) if k in _INSTANCES])
    title = "Table II. ESS per second, mean over instances"
    table = ReportTable(title, rows, [*notes, *paper.notes()], _fastest(samplers))
    return [table] if finished(runs) else []


def ess_mixing(runs: Sequence[Run]) -> list[ReportTable]:
    """The slope of the ESS ratio on the relaxation time."""
    paper, rows, compared = PaperColumns("ess_mixing"), [], against_amplitude(runs)
    for name, pairs in with_relaxation_times(runs).items():
        times = [relaxation_time(run) for run, _ in pairs]
        if line := fit_line(times, list(map(ess_ratio, pairs))):
            row: dict[str, Cell] = {"sampler": name, "slope": line.estimated_slope}
            row |= {"R²": line.r_squared, "instances": len(pairs)}
            members = [run for run, _ in pairs]
            row["runs"] = tally([run for run, _ in compared[name]])
            rows.append(paper.row(row, members[0].params["sampler"], f"for {name}", members))
    title = "The trend in Fig. 2. ESS ratio on the relaxation time, by least squares"
    return [ReportTable(title, rows, paper.notes())] if rows else []


def against_amplitude(runs: Sequence[Run]) -> dict[str, list[Pair]]:
    """By sampler. If amplitude encoding has several settings, the first is the reference.

    Draws that came as counts have no order, and so no ESS to compare.
    """
    runs = _comparable(runs)[0]
    quantum = [run for run in runs if _is_quantum(run) and run.is_ranked]
    own_keys = [key for key in find_axes(quantum) if not is_instance_key(key)]
    reference = next(iter(grouped(quantum, own_keys).values()), [])
    used = set(map(id, reference))
    found = {
        name: matched(
            [run for run in members if not run.is_ranked or "tau" in run.metrics], reference
        )
        for name, members in _by_sampler(runs).items()
        if used.isdisjoint(map(id, members))
    }
    return {name: pairs for name, pairs in found.items() if pairs}


def with_relaxation_times(runs: Sequence[Run]) -> dict[str, list[Pair]]:
    """The chains that did not fail and whose spectral gap is known exactly."""
    found = {
        name: [
            (run, base)
            for run, base in pairs
            if run.is_ranked and 0 < run.metrics.get("spectral_gap", 0) < 1
        ]
        for name, pairs in against_amplitude(runs).items()
    }
    return {name: pairs for name, pairs in found.items() if pairs}


def relaxation_time(run: Run) -> float:
    """One over the spectral gap, in steps."""
    return 1 / run.metrics["spectral_gap"]


def ess_ratio(pair: Pair) -> float:
    """Amplitude encoding's ESS per draw over the sampler's."""
    return pair[0].metrics["tau"] / pair[1].metrics["tau"]


def _ratio_cells(pairs: Sequence[Pair]) -> dict[str, Cell]:
    good = [pair for pair in pairs if pair[0].is_ranked]
    if not good:
        return dict.fromkeys(["mean", "median", "minimum", "maximum", "worst series"])
    ratios = list(map(ess_ratio, good))
    worst = [_worst_tau(run) / _worst_tau(base) for run, base in good]

    def average(values: list[float]) -> Estimate:
        found = replace(within(estimate_with_repeats(values), POSITIVE), wanted=len(pairs))
        return replace(found, low=None, high=None) if reuses_draws(pairs) else found

    return {
        "mean": average(ratios),
        "median": median(ratios),
        "minimum": min(ratios),
        "maximum": max(ratios),
        "worst series": average(worst),
    }


def _hamming_rates(run: Run) -> Run:
    """The paper's rates, from `ess`. Those that a run logs come from `ess_worst`."""
    metrics, rates = run.metrics, {}
    if ess := run.scores.get("ess"):
        if seconds := metrics.get("sampling_seconds"):
            rates["ess_per_s"] = ess / seconds
        if seconds and "setup_seconds" in metrics:
            rates[_FAIR_RATE] = ess / (seconds + metrics["setup_seconds"])
        if per_update := run.scores.get("ess_per_update"):
            rates["ess_per_update"] = per_update * ess / metrics.get("ess_worst", ess)
    return Run(run.name, {}, rates)


def _fastest(samplers: dict[str, list[Run]]) -> str:
    """One that fails the hard instances has a mean over the easy ones, and is not ranked."""
    timed = {
        name: [run for run in members if values_of([run], _FAIR_RATE)]
        for name, members in samplers.items()
    }
    keys = sorted(instance_keys(run for each in timed.values() for run in each))
    covered = {name: {run.settings(keys) for run in each} for name, each in timed.items()}
    everywhere = set().union(*covered.values())
    rates = {
        name: rate
        for name, each in timed.items()
        if covered[name] == everywhere
        and all(run.verdict != "failed" for run in samplers[name])
        and (rate := mean(each, _FAIR_RATE))
    }
    if not rates:
        return ""
    name = max(rates, key=lambda name: rates[name].value)
    return (
        f"Simulators aside, the fastest sampler that failed no instance is {name}, with "
        f"{shown(rates[name])} effective draws a second by ess_worst, set-up included "
        f"({tally(timed[name])})."
    )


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
