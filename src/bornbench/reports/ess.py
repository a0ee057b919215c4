"""Tables I and II of the MRF paper."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from bornbench.reports.published import is_like_the_paper, published
from bornbench.reports.runs import Run, grouped, mean_of, table

_RATES = ("ess_per_s", "ess_per_s_amortized", "ess_per_update")
_PAPER_SETTING = {"n": [8, 10, 12], "sampler.thin": 1}


def ess_ratios(runs: Sequence[Run], axes: Sequence[str]) -> str:
    runs, footnote = _comparable(runs, axes)
    instance_keys = _instance_keys(axes)
    quantum = [run for run in runs if run.params["sampler"] == "amplitude" and _converged(run)]
    references = grouped(quantum, instance_keys)
    rows = []
    for label, members in _by_sampler(runs, axes).items():
        paired = [run for run in members if run.settings(instance_keys) in references]
        paired = [run for run in paired if "tau" in run.metrics]  # counted draws have none
        if not paired or members[0].params["sampler"] == "amplitude":
            continue
        good = list(filter(_converged, paired))
        ratios, worst = (
            [tau(run) / fmean(map(tau, references[run.settings(instance_keys)])) for run in good]
            for tau in (_tau, _worst_tau)
        )
        failures = len(paired) - len(good)
        cells: list[Any] = [None] * 5
        if good:
            middle = median(ratios + [math.inf] * failures)
            mean, highest, worst_mean = (
                f">{value:.4g}" if failures else value
                for value in (fmean(ratios), max(ratios), fmean(worst))
            )
            cells = [
                mean,
                middle if middle < math.inf else highest,
                min(ratios),
                highest,
                worst_mean,
            ]
        rows.append([label, *cells, f"{len(good)} of {len(paired)}", _paper("ess_ratios", members)])
    if not rows:
        return f"Table I needs converged runs of sampler=amplitude, and another sampler.{footnote}"
    title = "Table I. ESS per draw of amplitude encoding over each sampler's, instance by instance"
    headers = ["sampler", "mean", "median", "min", "max", "worst variable", "converged", "paper"]
    return table(title, headers, rows) + footnote


def ess_rates(runs: Sequence[Run], axes: Sequence[str]) -> str:
    rows = []
    for label, members in _by_sampler(_comparable(runs, axes)[0], axes).items():
        backend = "backend" not in axes and members[0].params.get("backend")
        rows.append(
            [
                f"{label} ({backend})" if backend else label,
                *(mean_of(members, rate) for rate in _RATES),
                f"{sum(map(_converged, members))} of {len(members)}",
                _paper("ess_rates", members),
            ]
        )
    headers = ["sampler", "sampling alone", "with set-up", "ESS per update", "converged", "paper"]
    footnote = "\nThe paper's figures include set-up. Its Gibbs rows are ESS per draw per second."
    title = "Table II. ESS per second, mean over instances"
    return table(title, headers, rows) + footnote * any(row[-1] for row in rows)


def _converged(run: Run) -> bool:
    return run.metrics.get("converged") == 1


def _tau(run: Run) -> float:
    return run.metrics["tau"]


def _worst_tau(run: Run) -> float:
    ess = run.metrics["ess"]
    return _tau(run) * ess / run.metrics.get("ess_worst", ess)


def _paper(name: str, runs: Sequence[Run]) -> float | None:
    """Only beside the paper's kind of instance."""
    if all(is_like_the_paper(run, _PAPER_SETTING) for run in runs):
        return published(name).get(runs[0].params["sampler"])
    return None


def _comparable(runs: Sequence[Run], axes: Sequence[str]) -> tuple[list[Run], str]:
    """The finished ESS runs, less instances that never vary, and a line that says so."""
    keys = _instance_keys(axes)
    scored = [run for run in runs if run.params["experiment"] == "ess" and not run.error]
    still = {run.settings(keys) for run in scored if run.metrics.get("point_mass")}
    footnote = f"\nLeft out: {len(still)} instances with in effect one state." * bool(still)
    return [run for run in scored if run.settings(keys) not in still], footnote


def _instance_keys(axes: Sequence[str]) -> list[str]:
    return [key for key in axes if key in ("n", "seed") or key.startswith("graph")]


def _by_sampler(runs: Sequence[Run], axes: Sequence[str]) -> dict[str, list[Run]]:
    """One row for each sampler, or for each of its settings where those are swept."""
    keys = [key for key in axes if key not in ("experiment", "sampler", *_instance_keys(axes))]
    rows = {}
    for (sampler, *values), members in grouped(runs, ["sampler", *keys]).items():
        settings = [f"{key}={value}" for key, value in zip(keys, values, strict=True) if value]
        rows[" ".join([sampler, *settings])] = members
    return rows
