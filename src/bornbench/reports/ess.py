"""Tables I and II of the MRF paper."""

from collections.abc import Sequence
from statistics import fmean, median

from bornbench.reports.published import published
from bornbench.reports.runs import Run, grouped, mean_of, table


def ess_ratios(runs: Sequence[Run], axes: Sequence[str]) -> str:
    title = "Table I. ESS per draw of amplitude encoding over each sampler's, instance by instance"
    sampler_keys = _sampler_keys(axes)
    instance_keys = [key for key in axes if key not in sampler_keys]
    quantum = [run for run in runs if run.params.get("sampler") == "amplitude"]
    references = grouped(filter(_converged, quantum), instance_keys)
    rows = []
    for label, members in _by_sampler(runs, axes).items():
        sampler = members[0].params["sampler"]
        ratios = [
            run.metrics["tau"] / fmean(each.metrics["tau"] for each in reference)
            for run in filter(_converged, members)
            if (reference := references.get(run.settings(instance_keys)))
        ]
        if sampler != "amplitude":
            spread = [each(ratios) if ratios else None for each in (fmean, median, min, max)]
            paper = published("ess_ratios").get(sampler)
            rows.append([label, *spread, f"{len(ratios)} of {len(members)}", paper])
    if not rows or not quantum:
        return "Table I needs sampler=amplitude and at least one other sampler."
    return table(title, ["sampler", "mean", "median", "min", "max", "converged", "paper"], rows)


def ess_rates(runs: Sequence[Run], axes: Sequence[str]) -> str:
    rows = [
        [
            label,
            *(
                mean_of(members, key)
                for key in ("ess_per_s", "ess_per_s_amortized", "ess_per_update")
            ),
            f"{sum(map(_converged, members))} of {len(members)}",
            published("ess_rates").get(members[0].params["sampler"]),
        ]
        for label, members in _by_sampler(runs, axes).items()
    ]
    headers = ["sampler", "sampling alone", "with set-up", "ESS per update", "converged", "paper"]
    return (
        table("Table II. ESS per second, mean over instances", headers, rows)
        + "\nThe paper's figures include set-up. Its three Gibbs rows are ESS per draw per second."
    )


def _converged(run: Run) -> bool:
    return run.metrics.get("converged") == 1


def _sampler_keys(axes: Sequence[str]) -> list[str]:
    return [key for key in axes if key.startswith(("sampler", "backend"))]


def _by_sampler(runs: Sequence[Run], axes: Sequence[str]) -> dict[str, list[Run]]:
    """One row for each sampler, or for each of its settings where those are swept."""
    keys = [key for key in _sampler_keys(axes) if key != "sampler"]
    scored = (run for run in runs if run.params["experiment"] == "ess")
    rows = {}
    for (sampler, *values), members in grouped(scored, ["sampler", *keys]).items():
        settings = [f"{key}={value}" for key, value in zip(keys, values, strict=True) if value]
        rows[" ".join([sampler, *settings])] = members
    return rows
